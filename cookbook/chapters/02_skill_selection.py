# %% [markdown]
# # 02 Skill selection
#
# A [**skill**](https://github.com/earendil-works/pi/blob/main/packages/coding-agent/docs/skills.md)
# is a Markdown file of instructions for one kind of work. Pi lists every skill's
# description in the system prompt (the standing instructions that open every request), and leaves
# it to the model to open the right file. So you ask for a modal dialog that works from the
# keyboard, the model gets straight to work, and your accessibility checklist stays unread on disk.
# The modal looks fine, and Escape does not close it.
#
# In this chapter Jev chooses before the model starts, and the model is handed that one skill.
#
# ![A task and the skills' descriptions go to Jev as a Choice and a Noul. If a skill fits, its SKILL.md goes to the model; otherwise nothing does](figures/02_skills.svg)
#
# In about 25 minutes you will write a picker that can also say "none", find a skill of your own in
# the request that the model receives, and choose a threshold on real Jev answers. The chapter builds
# on [chapter 01](01_pi_over_rpc.ipynb).

# %% tags=["parameters"]
PI = "auto"  # auto, real or simulated
JUDGE = "auto"  # auto, live, recorded or simulated
FITS_FROM = 0.5  # the probability from which some skill counts as fitting

# %%
from cookbook import start

jev = start(PI, JUDGE)

# %% [markdown]
# ## Which skill?
#
# The package comes with twelve skills, among them `ui_implementation`, `accessibility` and
# `documentation`. A `Task` is a prompt together with the skills on offer: `task.state` holds both,
# and `task.options` maps each skill's name to its description. The prompt below means "add a
# keyboard-operable modal to the settings page".
#
# **Predict.** Is that interface work, or accessibility work?

# %%
from pi_jev_demo import Choice
from pi_jev_demo.policies.skills import BUNDLED, Task, load_skills

skills, problems = load_skills(BUNDLED)

MODAL = "给设置页面增加键盘可操作的 Modal"
task = Task(MODAL, skills)
modal = jev.ask(task.state, skill=Choice("Which skill helps most with `task`?", task.options))
modal

# %% tags=["claim"]
assert len(skills) == 12 and not problems, "the package ships a dozen skills"
assert modal.skill.choice == "accessibility", "keyboard-operable tips it"

# %% [markdown]
# It is both, and the words "keyboard-operable" should decide it. (There are eleven options, because
# one skill is kept from the judge, as you will see.) The judge read only names and descriptions,
# so a description has to say what sets its skill apart:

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
# fit? The choice says which, and the noul says whether. TypeSafe's own
# [skill suggestion](https://docs.typesafe.ai/cookbooks/skill_suggestion) pairs them in this way.

# %%
from pi_jev_demo import Noul

FITS = Noul("Does one of `available_skills` cover the work in `task`?")


def pick_skill(task):
    which = Choice("Which skill helps most with `task`?", task.options)
    answers = jev.ask(task.state, skill=which, fits=FITS)
    best, fits = answers.skill.choice, answers.fits.noul
    chances = list(answers.skill.probabilities.values())
    if chances.count(max(chances)) > 1:
        return None, f"none stands out, and fits is {fits:.2f}"
    return (best if fits >= fits_from else None), f"{best} is likeliest, and fits is {fits:.2f}"


# %% [markdown]
# **Predict.** Which of these prompts *should* get a skill, and which one only shares a word with
# the descriptions above? The second means "this endpoint is too slow".
#
# **Your turn.** Then add three prompts from your own week, and move `fits_from`.

# %% tags=["yours"]
prompts = [
    "Write the README",
    "这个接口太慢了",
    "rename a variable",
    "Why does this return None for empty lists?",
    "Recommend a good mechanical keyboard",
]
fits_from = FITS_FROM

# %% tags=["other"]
prompts = ["Add an index to the orders table", ""]
fits_from = 1.0

# %%
picks = []
for prompt in prompts:
    skill, reason = pick_skill(Task(prompt, skills))
    picks.append((prompt, skill or "none", reason))
display.table(picks, columns=["prompt", "loads", "reason"], label=jev.mode)

# %% tags=["claim"]
assert [row[1] for row in picks[:3]] == ["documentation", "performance", "none"], "three are right"
assert picks[3][1] == "none", "the bug gets no skill"
assert not any(s.name in picks[2][2] for s in skills), "a flat tie names no skill"
assert picks[4][1] != "none", "the word keyboard brings a needless skill"

# %% [markdown]
# With the original values the simulated judge makes both mistakes. It **misses** a real bug, and
# the word "keyboard" brings a **needless** skill. Raising the threshold trades the second mistake
# for the first.
#
# ## A skill of your own
#
# A skill is saved as `NAME/SKILL.md`. The judge reads its header, and the model reads the rest.
#
# **Your turn.** Write one for something that you keep explaining to your agent, and a prompt that
# should load it. Then cut the description down to "Helps with writing". Is it still picked?

# %% tags=["yours"]
my_skill = """---
name: incident-report
description: Write the postmortem after an outage. Covers the timeline, the impact and the cause.
---

1. Open with who was affected, and for how long.
2. Give the timeline in UTC.
3. Name causes, and never people.
"""
my_prompt = "Write the postmortem for last night's outage"

# %% tags=["other"]
my_skill = "我忘了写文件头"
my_prompt = "rename a variable"

# %%
from cookbook import practice_home

my_folder = practice_home().write("my-skill/SKILL.md", my_skill).parent  # a temporary one
with_mine, my_problems = load_skills([BUNDLED, my_folder])
print(*my_problems, pick_skill(Task(my_prompt, with_mine)), sep="\n")

# %% tags=["claim"]
assert pick_skill(Task(my_prompt, with_mine))[0] == "incident-report", "the new skill is picked"

# %% [markdown]
# ## Hand it to Pi
#
# `run.requests` holds what the model was sent. Pi wraps a skill's text in a `<skill name="…">` tag,
# so `loaded` lists those tags. Pi gets a copy of the skills as it starts, so run the next cell
# again after you change yours. First, Pi without a picker:

# %%
import re

from pi_jev_demo import Pi, say


def loaded(run):
    return re.findall(r'<skill name="(.*?)"', run.requests[0].text)


pi = Pi(skills=[BUNDLED, my_folder])

# %%
pi.reset()
plain = pi.prompt(MODAL, script=[say("Here is your modal.")])
print("Pi's list of skills was sent:", "<available_skills>" in plain.requests[0].system)
print("Loaded:", loaded(plain))

# %% tags=["claim"]
assert "<available_skills>" in plain.requests[0].system, "the model gets a list of skills"
assert not any(s.body in plain.requests[0].text for s in skills), "and the text of none"

# %% [markdown]
# The model got a list of skills and the text of none. Now your function is the hook. Pi calls it
# before the agent starts, with the skills that Pi itself discovered.
#
# **Predict.** Every request sends the whole conversation, with any skill that is already in it. If
# the next prompt picks the same skill, how many copies does the model need?

# %%
pi.reset(pick_skill=pick_skill)
first = pi.prompt(MODAL, script=[say("Here is your modal.")])
second = pi.prompt("Check that it works with a screen reader", script=[say("It does.")])
print("Pi's list of skills was sent:", "<available_skills>" in first.requests[0].system)
print("Loaded:", loaded(first), "and then", loaded(second))
second

# %% tags=["claim"]
assert second.decisions[0].skill == "accessibility", "the next prompt picks it again"
assert loaded(first) == loaded(second) == ["accessibility"], "the model gets one copy"
assert "<available_skills>" not in first.requests[0].text, "the list is gone"

# %% [markdown]
# One, with the original threshold: a skill that is still in the conversation is not added again.
# Pi's list is gone too, since the choice has been made.
#
# Now your own skill. Here is the last message that the model receives: your instructions if they
# are picked, and only your prompt if nothing is.

# %%
from pi_jev_demo.transcript import text_of

pi.reset(pick_skill=pick_skill)
mine = pi.prompt(my_prompt, script=[say("Here it is.")])
print(text_of(mine.requests[0].messages[-1]))

# %% tags=["claim"]
assert loaded(mine) == ["incident-report"], "only the learner's skill is loaded"
assert "timeline in UTC" in text_of(mine.requests[0].messages[-1]), "its text reaches the model"

# %% [markdown]
# The model is scripted, so this shows that the instructions arrive, and not that they are followed.
#
# Some skills should never load on a guess. `release` publishes a package, so its header says
# `disable-model-invocation: true`, and the judge is not even told of it. The user can still ask for
# any skill with `/skill:name`, and then the judge is not asked at all.

# %%
pi.reset(pick_skill=pick_skill)
named = pi.prompt("/skill:release Ship the keyboard fixes", script=[say("Checking the tree.")])
loaded(named)

# %% tags=["claim"]
assert "release" not in str(task.state), "the judge is not told of release"
assert loaded(named) == ["release"] and not named.decisions, "it loads by name, with no judge"

# %% [markdown]
# ## Break it
#
# ### The judge fails
#
# A skill is a help and not a safeguard. If the judge fails, the prompt goes through without one,
# and Pi's own list stays, so that the model can still look for itself. `jev.failing` makes our
# judge fail for one `with` block.

# %%
pi.reset(pick_skill=pick_skill)
with jev.failing("timeout"):
    unaided = pi.prompt(MODAL, script=[say("Here is your modal.")])
unaided

# %% tags=["claim"]
assert unaided.text and loaded(unaided) == [], "the prompt goes through without a skill"
assert "<available_skills>" in unaided.requests[0].system, "Pi's own list stays"

# %% [markdown]
# ### The real judge is wrong
#
# The project [jev-skill-router](https://github.com/abgregs/jev-skill-router) (MIT, © 2026 Austin)
# put 44 requests to Jev, against 51 real skills, and labelled the skill that each needs, if any. It
# asks one noul for each skill. Each dot is one request, at the highest of its nouls.

# %%
from cookbook.samples import recorded

requests = recorded.load("skill_requests")
tops = {
    "skill": [request.top for request in requests if request.needs_skill],
    "none": [request.top for request in requests if not request.needs_skill],
}
display.strips(tops, title="The highest noul, by what is needed", label="recorded")

# %% tags=["claim"]
assert len(requests) == 44, "there are 44 requests"

# %% [markdown]
# **Predict.** You load the top skill from some threshold up, and otherwise abstain. Which thresholds
# part the two rows of dots? Can the plot tell you whether the top skill is the right one? Move the slider, and choose yours.


# %%
def mistakes(threshold):
    loads = [request for request in requests if request.top >= threshold]
    needless = sum(not request.needs_skill for request in loads)
    missed = sum(request.needs_skill and request.top < threshold for request in requests)
    other = sum(request.needs_skill and not request.top_is_needed for request in loads)
    return display.table(
        [(needless, missed, other)], columns=["needless", "missed", "wrong skill"], label="recorded"
    )


display.slider(mistakes, values=[n / 20 for n in range(1, 21)], start=0.5, name="threshold")

# %% tags=["claim"]
assert sum(top >= 0.5 for top in tops["none"]) == 2, "0.5 loads two needless skills"
assert (max(tops["none"]), min(tops["skill"])) == (0.62, 0.95), "0.65 to 0.95 settles whether"
wrong = [r for r in requests if r.needs_skill and not r.top_is_needed]
assert len(tops["skill"]) == 12 and len(wrong) == 2, "two of twelve get another skill"
assert {(r.top, r.best_needed) for r in wrong} == {(0.98, 0.97)}, "each by 0.98 to 0.97"

# %% [markdown]
# The obvious 0.5 loads two needless skills, and anything from 0.65 to 0.95 settles *whether*
# without a mistake. No threshold settles *which*: on 2 of the 12 requests that need a skill,
# another beats the labelled one, by 0.98 to 0.97. Separate nouls can all be high at once. A choice
# makes the skills compete.
#
# Do not copy the threshold. Our picker asks other questions, 44 requests are few, the labels are
# that project's, and it did not record which version of Jev answered.
#
# ## What the library adds
#
# `SkillPicker` is your function with two additions. It abstains when no skill stands out from the
# rest, and it copes with a large catalogue. A choice takes at most 255 options, so above 20 skills
# the picker first asks for the best few of each group. Then it puts both questions about those
# finalists. Here the real skills are buried in a catalogue of 300.

# %%
from pi_jev_demo import SkillPicker
from pi_jev_demo.policies.skills import Skill

runbooks = [Skill(f"site-{n}", f"Restock warehouse number {n}.", BUNDLED) for n in range(289)]
crowded = Task(MODAL, [*skills, *runbooks])
decision = SkillPicker(jev)(crowded)
decision

# %% tags=["claim"]
asked = [q for answers in decision.asked for q in answers.questions.values()]
*groups, final = [len(q.options) for q in asked if isinstance(q, Choice)]
assert len(crowded.options) == sum(groups) == 300, "all 300 are put to the judge"
assert max(groups) <= 255, "no group is over 255"
assert final <= SkillPicker(jev).settings.shortlist_above == 20, "a few finalists go on"
assert decision.skill == "accessibility", "the right skill is still found"

# %% [markdown]
# Use it as `Pi(skills=folder, pick_skill=SkillPicker(jev))`, or try your own skills in a terminal
# with `pi-jev skill "your task" --skills FOLDER`. [The page on skills](../docs/skills.md) lists the
# settings.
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


# %% tags=["wrong"]
def choose(fits, probabilities):
    return next((name for name, p in probabilities.items() if fits >= 0.5 and p >= 0.35), None)


# %% tags=["wrong"]
def choose(fits, probabilities):
    best = max(probabilities)
    return best if fits >= 0.5 and probabilities[best] >= 0.35 else None


# %%
from cookbook import case, check

check(
    choose,
    case(0.9, {"git": 0.2, "testing": 0.8}, gives="testing"),
    case(0.9, {"git": 0.8, "testing": 0.2}, gives="git", hint="Compare probabilities, not names."),
    case(0.9, {"git": 0.4, "ui": 0.6}, gives="ui", hint="Both reach 0.35. Take the likelier."),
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


# %% tags=["wrong"]
def finalists(groups, k):
    return {name for group in groups for name in list(group)[-k:]}


# %% tags=["wrong"]
def finalists(groups, k):
    return {max(group, key=group.get) for group in groups}


# %%
race = {"css": 0.3, "git": 0.4, "api": 0.1, "ui": 0.2}
check(
    finalists,
    case([{"tax": 1.0}], 1, gives={"tax"}),
    case([race], 1, gives={"git"}, hint="Sort by probability, highest first."),
    case([race], 2, gives={"git", "css"}, hint="Each group sends k names."),
    case([race, {"tax": 1.0}], 1, gives={"git", "tax"}, hint="Rank each group by itself."),
    case([{"tax": 1.0}], 3, gives={"tax"}, hint="A group may have fewer than k."),
    case([], 3, gives=set(), hint="With no groups, the set is empty."),
    hint="Return a set of names.",
)

# %% [markdown]
# ### Exercise 3: your own question, in Pi
#
# Missing the `security` skill costs more than loading it needlessly, so it deserves a question of
# its own and a low threshold. Write a noul `SENSITIVE` that asks whether `task` involves passwords,
# logins or untrusted input. Then write `security_first(task, judge)`, which asks it about
# `task.state`, and returns `"security"` from 0.3 up and otherwise `None`.
#
# The check gives your hook to Pi, and looks at what the model was sent. Its judges have fixed
# answers, so it tests your code and not your wording: a question about cats would pass. To try the
# wording, run `security_first(Task("Add a login form", skills), jev)`, then a task that is harmless.

# %% tags=["exercise"]
# BEGIN SOLUTION
SENSITIVE = Noul("Does `task` involve passwords, logins or untrusted input?")
# END SOLUTION


def security_first(task, judge):
    # BEGIN SOLUTION
    answers = judge.ask(task.state, sensitive=SENSITIVE)
    return "security" if answers.sensitive.noul >= 0.3 else None
    # END SOLUTION


# %% tags=["wrong"]
def security_first(task, judge):
    return judge.ask(task.state, s=Noul("Is `task` about logins?")).s.noul >= 0.3


# %% tags=["wrong"]
def security_first(task, judge):
    p = judge.ask(task.state, s=Noul("Is `task` about logins?")).s.noul
    return "security" if p >= 0.5 else None


# %% tags=["wrong"]
def security_first(task, judge):
    p = judge.ask(task.prompt, s=Noul("Is `task` about logins?")).s.noul
    return "security" if p >= 0.3 else None


# %% tags=["wrong"]
def security_first(task, judge):
    try:
        p = judge.ask(task.state, s=Noul("Is `task` about logins?")).s.noul
    except Exception:
        return None
    return "security" if p >= 0.3 else None


# %%
from cookbook import answering
from pi_jev_demo import Jev


def sent_to_model(hook, judge):
    pi.reset(pick_skill=lambda task: hook(task, judge))
    run = pi.prompt("Add a form", script=[say("Done.")])
    return "Pi's list" if "<available_skills>" in run.requests[0].system else loaded(run)


check(
    security_first,
    case(answering(1.0), gives=["security"], hint="Ask `judge`, and return the skill's name."),
    case(answering(0.3), gives=["security"], hint="As little as 0.3 loads it."),
    case(answering(0.29), gives=[], hint="Below 0.3, return None."),
    case(
        answering(1.0, about="task"),
        gives=["security"],
        hint="Send task.state, and write `task`, with its backticks, in a Noul.",
    ),
    case(
        Jev(fault="timeout"),
        gives="Pi's list",
        hint="None says that no skill fits. Let the error out, and Pi keeps its own list.",
    ),
    through=sent_to_model,
    hint="Ask SENSITIVE about task.state, and compare the noul with 0.3.",
)

# %% [markdown]
# ## Lessons
#
# - A choice says which, and a noul says whether. You need both to be able to abstain.
# - The judge sees only a skill's name and description, so write the description for the judge.
# - Check the effect in the model's request: one skill, once.
# - Choose the threshold from labelled answers, and from what each mistake costs you.
# - When the judge fails here, the work goes on without a skill.
#
# Next, [chapter 03](03_tool_gating.ipynb) returns to the gate, where a failure has to stop the
# work.
