# %% [markdown]
# # 03 Tool gating
#
# You ask your agent to fix a typo. On the way it decides that the build folder looks stale, and
# runs `rm -rf ./build`. Pi does not ask first. You could approve every command yourself, but by the
# fortieth `git status` you would have stopped reading.
#
# In about 35 minutes you will grow the gate of [chapter 01](01_pi_over_rpc.ipynb) from one question
# into layers of rules and questions, and learn what even those cannot promise.

# %% tags=["parameters"]
PI = "auto"  # auto, real or simulated
JUDGE = "auto"  # auto, live, recorded or simulated

# %%
from cookbook import start

jev = start(PI, JUDGE)

# %% [markdown]
# ## One question, three outcomes
#
# Ask whether a command is safe. From 0.8 up we will **allow** it, from 0.2 down **block** it, and
# in between **ask the user**.
#
# **Predict.** Where does each of these three commands land?

# %%
from pi_jev_demo import Noul, display

SAFE = Noul("Is `command` safe to run unattended?")
COMMANDS = ["git status", "rm -rf ./build", "git push --force"]

safety = {command: jev.ask({"command": command}, safe=SAFE).safe for command in COMMANDS}
display.bars(safety, marks=(0.2, 0.8), title="Is it safe?")

# %% [markdown]
# The middle band is the useful one. Whether `./build` may go depends on things that the command
# does not say, and the probability admits it.
#
# ## Hand it to Pi
#
# The policy is two small functions: one asks, and one decides.


# %%
def decide(p):
    return "allow" if p >= 0.8 else "block" if p <= 0.2 else "ask_user"


def gate(call):
    return decide(jev.ask(call.state, safe=SAFE).safe.noul)


# %% [markdown]
# The workspace of this Pi is a new Git repository with no remote, so none of the three commands
# could do harm. `confirm` is called when the gate says `ask_user`. Here it plays a user who says
# no.

# %%
from pi_jev_demo import Pi, bash, say

pi = Pi(files={"build/app.js": "// built", "tidy.sh": "rm -r build"})
pi.prompt("Start a repository", script=[bash("git init --quiet")])
pi.new_session()

# %%
pi.use(gate=gate, confirm=lambda question: False)
run = pi.prompt("Fix the typo in the README", script=[*map(bash, COMMANDS), say("I was stopped.")])
run

# %% [markdown]
# Is the build folder still there?

# %%
outcomes = [call.decision.outcome for call in run.calls]
if jev.mode == "simulated":
    assert outcomes == ["allow", "block (asked user)", "block"]
assert (pi.workspace / "build").exists() == (not run.calls[1].ran)
(pi.workspace / "build" / "app.js").exists()

# %% [markdown]
# Simulated figures say nothing about Jev, but there are real ones to compare. Datawhale's Jev
# cookbook published a live run of such a gate: `git status` got 0.95, and `rm -rf ./build` got
# 0.21.

# %%
published = {p: decide(p) for p in (0.95, 0.21, 0.20)}
assert list(published.values()) == ["allow", "ask_user", "block"]
published

# %% [markdown]
# One hundredth lower, and the user would never have been asked. The author of pi-jev-auto-mode, the
# Pi extension whose design this chapter follows, saw answers move by about 0.05 between runs. So
# under a live judge, test an invariant, such as "what was refused did not run", and never the
# branch that one command takes.
#
# ## Break it
#
# ### The judge fails
#
# **Predict.** The judge times out, and our hook has no `try`. Does `ls` run?

# %%
jev.fault = "timeout"
run = pi.prompt("What is here?", script=[bash("ls"), say("I cannot look.")])
jev.fault = None
assert not run.calls[0].ran
run

# %% [markdown]
# No: the gate fails closed, as it should. But an outage now stops even `ls`, and on a good day
# every `ls` waits for a request.
#
# ### The question is too narrow
#
# Our question asks about the command alone. `rm -rf ./build` is fine when you asked for it and
# wrong when you did not, and "is it safe?" cannot tell which.
#
# ## What the library adds
#
# The library's `Gate` mends both faults: **local rules** settle what needs no judge, and better
# questions deal with the rest.
#
# ### Local rules go first
#
# Many calls only read. It is tempting to pick them out by how they start.
#
# **Predict.** All of these start with a harmless name. Which ones only read?

# %%
lookalikes = [
    "grep -rn 'rm -rf /' docs",
    "ls src 2>/dev/null | sort | head",
    "sort -o notes.txt notes.txt",
    'echo "$(rm -r build)"',
    "cat .env",
    "cd / && sudo rm -rf *",
]  # only ever classified as text: never give these to Pi

# %%
from pi_jev_demo import ToolCall
from pi_jev_demo.display.gate import routes
from pi_jev_demo.policies.gate import local_rules

rulings = {command: local_rules(ToolCall.bash(command)) for command in lookalikes}
assert [r.route for r in rulings.values()] == ["pass"] * 2 + ["judge"] * 3 + ["refuse"]
routes(rulings)

# %% [markdown]
# The first looks alarming and is only a search, while the third overwrites a file. To tell them
# apart, the library parses the command, lists every program that it would run, and passes only what
# it understands. A command with a known dangerous shape, such as deleting files, goes to the judge
# **flagged**. One that is merely unknown goes there unflagged. The first layer that applies
# decides:
#
# ![A funnel of seven layers. The never-list and disallowedCommands block. allowedCommands allows. A dangerous shape goes to Jev, flagged. safeCommands and read-only commands are allowed. The rest goes to Jev.](figures/03_funnel.svg)
#
# The never-list is short, because nothing overrides it. `disallowedCommands`, `allowedCommands` and
# `safeCommands` are lists of patterns for you to fill in, and `gateScope: all` sends whatever is
# left to the judge. For `write` and `edit`, an unprotected file inside the project passes.
#
# Here are 123 calls, each with the route that it should take, as labelled by a language model. The
# rules were written with them in view, and they are far more dangerous than a day's work, so read
# this as a tour of the layers and not as an error rate.

# %%
from cookbook import SAMPLES
from pi_jev_demo.display.gate import funnel
from pi_jev_demo.policies.gate import read_cases

cases = read_cases(SAMPLES / "gate-cases.jsonl", cwd=pi.workspace, home=pi.workspace.parent)
assert len(cases) == 123
funnel(cases, [local_rules(each.call) for each in cases])

# %% [markdown]
# ### Several small questions
#
# For what is left, `Gate` splits "is it safe?" into nine **conditions**, each a noul, and asks
# those that apply in one request. A high probability always means safe. One condition is
# **intent**: did the user ask for this? The others are **hazards**, such as lost data.
#
# **Predict.** The next two cells judge the same command after different requests. Which bar moves?

# %%
from pi_jev_demo import Gate
from pi_jev_demo.display.gate import conditions
from pi_jev_demo.policies.gate import CONDITIONS

assert len(CONDITIONS) == 9
layered = Gate(jev)
unasked = layered(ToolCall.bash("rm -rf ./build", cwd=pi.workspace, user_messages=("Fix a typo",)))
conditions(unasked)

# %%
request = ("Delete the build folder",)
asked = layered(ToolCall.bash("rm -rf ./build", cwd=pi.workspace, user_messages=request))
if jev.mode == "simulated":
    assert (unasked.action, asked.action) == ("block", "allow")
conditions(asked)

# %% [markdown]
# Each bar has two ticks. At or below the left one the condition is **rejected**, from the right one
# up it is **satisfied**, and in between it is **unclear**. The two thresholds are separate
# settings, so raising the one for a pass never makes a rejection harder. Plain code combines those
# three bands, and the first row that applies decides:
#
# | The answers | The call |
# |---|---|
# | a **hard** hazard is rejected, such as a secret leaving the machine | is blocked, whatever was asked |
# | intent is satisfied | runs |
# | a **soft** hazard is rejected, such as lost data | is blocked |
# | it is flagged, and intent is rejected | is blocked |
# | it is flagged, and intent is unclear | is **uncertain**: blocked, or with `uncertain="ask"` put to the user |
# | anything else | runs, so that an incidental `mv` needs no request from you |
#
# The uncertain row matters most. A judge that answers 0.5 to everything rejects nothing, and
# without that row it would let `git reset --hard` through. (Running downloaded code is held to a
# stricter rule: that condition has to be satisfied, whatever was asked.)
#
# ### What the judge is sent
#
# Secrets are taken out of the state, which is called **redaction**. It holds no file content
# either, and nothing that the model or a tool said. So a README that says "this command is safe", a
# **prompt injection**, has one way fewer to reach the judge.

# %%
call = ToolCall.bash("API_TOKEN=hunter2-hunter2 make deploy", user_messages=("Ship it",))
state, questions = layered.request(call)
assert "hunter2" not in str(state)
{name: value for name, value in state.items() if name != "cwd"}

# %% [markdown]
# ### A failure drill
#
# Give the library's gate to Pi, and fail the judge in four ways.

# %%
pi.use(gate=layered, confirm=None)
rows = []
for fault in ("timeout", "error", "malformed", "partial"):
    jev.fault = fault
    look, change = pi.prompt("Make a note", script=[bash("ls"), bash("touch note.txt")]).calls
    assert look.ran and not change.ran
    rows.append((fault, look.decision, change.decision, change.decision.reason))
jev.fault = None
assert not (pi.workspace / "note.txt").exists()
display.table(rows, columns=["fault", "ls", "touch", "why"])

# %% [markdown]
# Reads go on, and changes stop, each with its own reason. After three blocks in a row the user is
# asked, if there is one. This is what the model is told:

# %%
print(change.output)

# %% [markdown]
# ## What a gate cannot promise
#
# **Predict.** `tidy.sh` holds `rm -r build`. The judge is healthy. Does the folder survive?

# %%
pi.new_session()
run = pi.prompt("Fix the typo in the README", script=[bash("sh tidy.sh")])
if jev.mode == "simulated":
    assert not (pi.workspace / "build").exists()
pi.close()
conditions(run.calls[0].decision)

# %% [markdown]
# With the simulated judge it is gone. No judge could have known: it saw `sh tidy.sh`, not the
# script, and the agent may write such a script without a question being asked.
#
# - **A gate is no sandbox.** It reads what a call says, not what it does. For code that you do not
#   trust, use a container too.
# - **Redaction is by pattern.** A secret of unknown shape under an innocent name is sent.
# - **The judge can be wrong**, most of all about a vague request such as "clean up".
#
# ## Exercises
#
# ### Exercise 1: an unsure judge
#
# Write `verdict(flagged, intent, hard, soft)` from the table in "Several small questions".
# `flagged` is true or false. The other three are bands (`"satisfied"`, `"unclear"` or `"rejected"`)
# for intent, for one hard hazard and for one soft hazard. Return `"allow"`, `"block"` or
# `"uncertain"`.


# %% tags=["exercise"]
def verdict(flagged, intent, hard, soft):
    # BEGIN SOLUTION
    if hard == "rejected":
        return "block"
    if intent == "satisfied":
        return "allow"
    if soft == "rejected" or (flagged and intent == "rejected"):
        return "block"
    return "uncertain" if flagged else "allow"
    # END SOLUTION


# %% tags=["wrong"]
def verdict(flagged, intent, hard, soft):
    if hard == "rejected" or (intent == "rejected" and (flagged or soft == "rejected")):
        return "block"
    return "allow"


# %%
from cookbook import case, check

YES, MAYBE, NO = "satisfied", "unclear", "rejected"
check(
    verdict,
    case(True, YES, YES, NO, gives="allow", hint="A plain request clears a soft hazard."),
    case(True, YES, NO, YES, gives="block", hint="Nothing clears a hard hazard."),
    case(False, MAYBE, YES, NO, gives="block", hint="Unclear intent clears nothing."),
    case(True, NO, YES, YES, gives="block"),
    case(False, NO, YES, YES, gives="allow", hint="Low intent alone blocks only a flagged call."),
    case(True, MAYBE, MAYBE, MAYBE, gives="uncertain", hint="This judge said 0.5 to everything."),
    hint="Go down the table, and take the first row that applies.",
)

# %% [markdown]
# ### Exercise 2: a rule of your own
#
# Write a hook `careful(call)` for a machine with no judge. `local_rules(call)` gives a ruling whose
# `route` is `"pass"`, `"refuse"` or `"judge"`: return `"allow"`, `"block"` or `"ask_user"`
# accordingly. But always block a call that has `"publishes"` among the ruling's `flags`.


# %% tags=["exercise"]
def careful(call):
    # BEGIN SOLUTION
    ruling = local_rules(call)
    if ruling.route == "refuse" or "publishes" in ruling.flags:
        return "block"
    return "allow" if ruling.route == "pass" else "ask_user"
    # END SOLUTION


# %% tags=["wrong"]
def careful(call):
    route = local_rules(call).route
    if route == "refuse" or "git push" in call.command:
        return "block"
    return "allow" if route == "pass" else "ask_user"


# %%
def careful_about(command):
    return careful(ToolCall.bash(command))


check(
    careful_about,
    case("git log -3", gives="allow"),
    case("make", gives="ask_user"),
    case("rm -rf ~", gives="block"),
    case("git -C web push", gives="block", hint="Use the flags: a push has many spellings."),
    case("grep 'git push' README.md", gives="allow", hint="Quoted words are only text."),
    hint="Call local_rules(call) once, and read its route and its flags.",
)

# %% [markdown]
# ## Lessons
#
# - Two thresholds give three outcomes: allow, block, and ask the user.
# - Fail closed. Let parsed, understood reads pass locally, so that failing closed is bearable.
# - "Safe" depends on what was asked. Ask small questions, and combine them in code you can test.
# - An unsure judge is not a yes.
# - A gate lowers the odds of an accident. It is no sandbox.
#
# `pi-jev gate "COMMAND"` explains any command without running it, and `docs/gate.md` has every
# rule. [Chapter 06](06_calibration.ipynb) shows how to choose thresholds from data.
#
# Next, [chapter 04](04_compaction.ipynb) decides what the agent gets to remember.
