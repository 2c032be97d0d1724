# %% [markdown]
# # 02 Skill selection
#
# A **skill** is a Markdown file of instructions for one kind of work. Pi lists every skill's
# description in the system prompt (the standing instructions that open every request), and leaves
# it to the model to open the right file. So you ask for a modal dialog that works from the
# keyboard, the model gets straight to work, and your accessibility checklist stays unread on disk.
# The modal looks fine, and Escape does not close it.
#
# In this chapter Jev chooses before the model starts, and the model is handed that one skill.
#
# ![A task and the skills' descriptions go to Jev as a Choice and a Noul. If a skill fits, its SKILL.md goes to the model; otherwise nothing does](figures/02_skills.svg)
#
# In about 25 minutes you will write a picker that can also say "none", and find its choice in the
# request that the model receives. The chapter builds on [chapter 01](01_pi_over_rpc.ipynb).

# %% tags=["parameters"]
PI = "auto"  # auto, real or simulated
JUDGE = "auto"  # auto, live, recorded or simulated

# %%
from cookbook import start

jev = start(PI, JUDGE)

# %% [markdown]
# ## Which skill?
#
# The package ships a dozen skills, among them `ui_implementation`, `accessibility` and
# `documentation`. A `Task` is a prompt together with the skills on offer: `task.state` holds both,
# and `task.options` maps each skill's name to its description. The prompt below means "add a
# keyboard-operable modal to the settings page".
#
# **Predict.** Is that interface work, or accessibility work?

# %%
from pi_jev_demo import Choice
from pi_jev_demo.policies.skills import BUNDLED, Task, load_skills

skills, problems = load_skills(BUNDLED)
assert len(skills) == 12 and not problems

MODAL = "给设置页面增加键盘可操作的 Modal"
task = Task(MODAL, skills)
jev.ask(task.state, skill=Choice("Which skill helps most with `task`?", task.options))

# %% [markdown]
# It is both, and the words "keyboard-operable" should tip it. The judge read only names and
# descriptions, so a description has to say what sets its skill apart:

# %%
from pi_jev_demo import display

rivals = [(name, task.options[name]) for name in ["ui_implementation", "accessibility"]]
display.table(rivals, columns=["skill", "description"])

# %% [markdown]
# ## Or none
#
# Most prompts need no skill, and a choice always picks one. A needless skill makes every request
# longer, and sends the model off on a checklist that nobody wanted. So the policy has to be able to
# **abstain**, which means picking none. Ask a second question in the same request: does any of them
# fit?
#
# **Predict.** For "rename a variable", what does each question answer?

# %%
from pi_jev_demo import Noul

FITS = Noul("Does one of `available_skills` cover the work in `task`?")


def ask_about(task):
    which = Choice("Which skill helps most with `task`?", task.options)
    return jev.ask(task.state, skill=which, fits=FITS)


ask_about(Task("rename a variable", skills))

# %% [markdown]
# The choice says which, and the noul says whether. That is the whole policy:


# %%
def pick_skill(task):
    answers = ask_about(task)
    return answers.skill.choice if answers.fits.noul >= 0.5 else None


# %%
picked = [pick_skill(Task(prompt, skills)) for prompt in [MODAL, "rename a variable"]]
if jev.mode == "simulated":
    assert picked == ["accessibility", None]
picked

# %% [markdown]
# ## Hand it to Pi
#
# `run.requests` holds what the model was sent. `loaded` looks there for the full text of each
# skill, and lists its name once for each copy. First, Pi without a picker:

# %%
from pi_jev_demo import Pi, say


def loaded(run):
    sent = run.requests[0].text
    return [skill.name for skill in skills for _ in range(sent.count(skill.body))]


# %%
pi = Pi(skills=BUNDLED)
plain = pi.prompt(MODAL, script=[say("Here is your modal.")])
assert "<available_skills>" in plain.requests[0].system and loaded(plain) == []
loaded(plain)

# %% [markdown]
# The model got a list of skills and the text of none. Now the same prompt with your function as the
# hook. Pi calls it before the agent starts, with the skills that Pi itself discovered.

# %%
pi.new_session()
pi.use(pick_skill=pick_skill)
run = pi.prompt(MODAL, script=[say("Here is your modal.")])
run

# %% [markdown]
# Now check the effect, in the last message that the model received. The chosen skill is there, the
# others are not, and the list is gone.

# %%
from pi_jev_demo.transcript import text_of

chosen = run.decisions[0].skill
assert loaded(run) == ([chosen] if chosen else [])
assert "<available_skills>" not in run.requests[0].text
print(text_of(run.requests[0].messages[-1]))

# %% [markdown]
# The model is scripted, so this shows that the instructions arrive, and not that they are followed.
#
# **Predict.** The skill stays in the conversation. If the next prompt picks it again, how many
# copies does the model get?

# %%
again = pi.prompt("Check that it works with a screen reader", script=[say("It does.")])
assert len(loaded(again)) == len(set(loaded(again)))
if jev.mode == "simulated":
    assert again.decisions[0].skill == chosen
loaded(again)

# %% [markdown]
# One. A skill that is still in the conversation is not added again.
#
# ## The user has the last word
#
# Some skills should never load on a guess. `release` publishes a package, so its header says
# `disable-model-invocation: true`. The judge is not even told of it, which is why it had 11 options
# and not 12. The user can still ask for any skill with `/skill:name`, and then the judge is not
# asked at all.

# %%
assert "release" not in task.options and len(task.options) == 11

pi.new_session()
named = pi.prompt("/skill:release Ship the keyboard fixes", script=[say("Checking the tree.")])
assert loaded(named) == ["release"] and not named.decisions
loaded(named)

# %% [markdown]
# ## Break it
#
# ### The judge fails
#
# A skill is a help and not a safeguard. If the judge fails, the prompt should go through without
# one, and Pi's own list should stay so that the model can still look for itself. Setting
# `jev.fault` makes our judge fail until we clear it. A `JevError` in a hook is no bug of yours, so
# it shows as a notice and not as a traceback.

# %%
pi.new_session()
jev.fault = "timeout"
unaided = pi.prompt(MODAL, script=[say("Here is your modal.")])
jev.fault = None
pi.close()
assert loaded(unaided) == [] and "<available_skills>" in unaided.requests[0].system
unaided

# %% [markdown]
# ### The judge is wrong
#
# Here are five prompts, with the skill that each should get. The second means "this endpoint is too
# slow".
#
# **Predict.** Is there a threshold for `fits` that gets all five right? Move the slider to find
# out.

# %%
wanted = {
    "Write the README": "documentation",
    "这个接口太慢了": "performance",
    "Why does this return None for empty lists?": "debugging",
    "Recommend a good mechanical keyboard": None,
    "rename a variable": None,
}
asked = {prompt: ask_about(Task(prompt, skills)) for prompt in wanted}


# %%
def at(threshold):
    rows = []
    for prompt, answers in asked.items():
        got = answers.skill.choice if answers.fits.noul >= threshold else None
        verdict = "right" if got == wanted[prompt] else "wrong"
        rows.append((prompt, answers.fits, got or "none", verdict))
    return display.table(rows, columns=["prompt", "fits", "loads", "verdict"])


# %%
if jev.mode == "simulated":
    _, _, missed, needless, _ = asked.values()
    assert missed.fits.noul < needless.fits.noul
display.slider(at, values=[n / 10 for n in range(1, 10)], start=0.5, name="load from")

# %% [markdown]
# With the simulated judge no threshold is right, because it rates the word "keyboard" above a real
# bug. Jev's mistakes will be other ones, but the trade is the same: a higher threshold means fewer
# needless skills and more missed ones.
#
# ## What the library adds
#
# `SkillPicker` is your function with three additions. It abstains when no skill stands out from the
# rest, it gives a reason with each decision, and it copes with a large catalogue.
#
# A choice takes at most 255 options. Above 20 skills, the picker first asks for the best few of
# each group, by short descriptions. Then it puts both questions about those finalists. Let us bury
# the real skills in a catalogue of 300.

# %%
from pi_jev_demo.policies.skills import Skill

runbooks = [Skill(f"site-{n}", f"Restock warehouse number {n}.", BUNDLED) for n in range(289)]
crowded = Task(MODAL, [*skills, *runbooks])
assert len(crowded.options) == 300

# %%
from pi_jev_demo import SkillPicker

picker = SkillPicker(jev)
decision = picker(crowded)
questions = [q for answers in decision.asked for q in answers.questions.values()]
sizes = [len(q.options) for q in questions if isinstance(q, Choice)]
assert sizes[:-1] == [255, 45] and sizes[-1] <= picker.settings.shortlist_above == 20
print("Options in each request:", sizes)

# %% [markdown]
# The 300 were split into two groups, and the last request chose among their finalists:

# %%
decision

# %% [markdown]
# Use it as `Pi(skills=folder, pick_skill=SkillPicker(jev))`, or try your own skills with this
# package's terminal command, `pi-jev`: `pi-jev skill "your task" --skills FOLDER`. A malformed
# `SKILL.md` gives a warning that names the file, and the others still load. `docs/skills.md` lists
# the settings.
#
# ## Exercises
#
# ### Exercise 1: two reasons to abstain
#
# Write `choose(fits, probabilities)`. Return the likeliest skill if `fits` is at least 0.5 and that
# skill's own probability is at least 0.35. Otherwise return `None`.


# %% tags=["exercise"]
def choose(fits, probabilities):
    # BEGIN SOLUTION
    best = max(probabilities, key=probabilities.get)
    return best if fits >= 0.5 and probabilities[best] >= 0.35 else None
    # END SOLUTION


# %% tags=["wrong"]
def choose(fits, probabilities):
    return max(probabilities, key=probabilities.get) if fits >= 0.5 else None


# %%
from cookbook import case, check

check(
    choose,
    case(0.9, {"git": 0.2, "testing": 0.8}, gives="testing"),
    case(0.49, {"git": 1.0}, gives=None, hint="A lone option always gets 1.0. Does it fit?"),
    case(0.9, {"git": 0.34, "api": 0.33, "ui": 0.33}, gives=None, hint="None stands out here."),
    case(0.5, {"git": 0.35, "api": 0.33, "ui": 0.32}, gives="git", hint="Reaching it is enough."),
    hint="Find the likeliest skill, then test both thresholds.",
)

# %% [markdown]
# ### Exercise 2: a fair shortlist
#
# The first stage gives one dict of probabilities for each group. Write `finalists(groups, k)` to
# return the set of names that go on: the best `k` of every group. Why would the best `k` overall be
# unfair?


# %% tags=["exercise"]
def finalists(groups, k):
    # BEGIN SOLUTION
    # Each group adds up to 1 whatever is in it, so figures from two groups cannot be compared.
    return {name for group in groups for name in sorted(group, key=group.get, reverse=True)[:k]}
    # END SOLUTION


# %% tags=["wrong"]
def finalists(groups, k):
    merged = {name: p for group in groups for name, p in group.items()}
    return set(sorted(merged, key=merged.get, reverse=True)[:k])


# %%
close_race = {"git": 0.1, "ui": 0.4, "a11y": 0.5}
check(
    finalists,
    case([close_race], 2, gives={"ui", "a11y"}),
    case([close_race, {"tax": 1.0}], 1, gives={"a11y", "tax"}, hint="`tax` had no rival to beat."),
    case([{"tax": 1.0}], 3, gives={"tax"}, hint="A group may have fewer than k."),
    case([], 3, gives=set()),
    hint="Sort each group by itself, and return a set.",
)

# %% [markdown]
# ## Lessons
#
# - A choice says which, and a noul says whether. You need both to be able to abstain.
# - Check the effect in the model's request: one skill, once.
# - What the user asks for by name, or keeps from the model, is settled by code before any judge.
# - When the judge fails here, the work goes on without a skill.
#
# Next, [chapter 03](03_tool_gating.ipynb) returns to the gate, where a failure has to stop the
# work.
