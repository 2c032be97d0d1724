# %% [markdown]
# # 03 Tool gating
#
# You ask your agent to fix a typo. On the way it decides that the build folder looks stale, and
# runs `rm -rf ./build`. Pi does not ask first. You could approve every command yourself, but by the
# fortieth `git status` you would have stopped reading.
#
# In about 30 minutes you will put a gate between the model and its tools. It starts as one
# question. You will break it, and see what a gate needs before you can leave it alone.

# %% tags=["parameters"]
PI = "auto"  # auto, real or simulated
JUDGE = "auto"  # auto, live, recorded or simulated

# %%
from cookbook import start

jev = start(PI, JUDGE)

# %% [markdown]
# ## One question, three answers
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
# A `gate` hook runs before every tool call. `call.state` is the call as a judge may see it.


# %%
def decide(p):
    return "allow" if p >= 0.8 else "block" if p <= 0.2 else "ask_user"


def gate(call):
    return decide(jev.ask(call.state, safe=SAFE).safe.noul)


# %% [markdown]
# This Pi works in a new repository with no remote, in a temporary folder, so none of the three
# commands could do harm. `confirm` plays the user, who says no.

# %%
from pi_jev_demo import Pi, bash, say

pi = Pi(files={"build/app.js": "// built", "tidy.sh": "rm -r build"})
pi.prompt("Start a repository", script=[bash("git init --quiet")])
pi.new_session()

pi.use(gate=gate, confirm=lambda question: False)
run = pi.prompt("Fix the typo in the README", script=[*map(bash, COMMANDS), say("I was stopped.")])
run

# %% [markdown]
# A timeline is only a claim. Look at the disk.

# %%
outcomes = [call.decision.outcome for call in run.calls]
if jev.mode == "simulated":
    assert outcomes == ["allow", "block (asked user)", "block"]
assert (pi.workspace / "build").exists() == (not run.calls[1].ran)
(pi.workspace / "build" / "app.js").exists()

# %% [markdown]
# The simulated judge reads keywords, so those bars show the plumbing and say nothing about Jev.
# Datawhale's Jev cookbook published a live run of such a gate: `git status` got
# 0.95, and `rm -rf ./build` got 0.21.

# %%
assert decide(0.95) == "allow"
assert decide(0.21) == "ask_user" and decide(0.20) == "block"

# %% [markdown]
# One hundredth lower, and the user would never have been asked. The author of pi-jev-auto-mode saw
# answers move by about 0.05 between runs. So under a live judge, test an invariant, such as "what
# was refused did not run", and never the branch that one command takes.
#
# ## Break it
#
# **Predict.** The judge times out, and our hook has no `try`. Does `ls` run?

# %%
jev.fault = "timeout"
run = pi.prompt("What is here?", script=[bash("ls"), say("I cannot look.")])
jev.fault = None
assert not run.calls[0].ran
run

# %% [markdown]
# No. A gate needs an explicit allow: an exception, a timeout or no answer blocks. That is called
# *failing closed*, and it is right. But an outage now stops even `ls`, and on a good day every `ls`
# waits for a request.
#
# There is a deeper fault. Our question asks about the command alone. `rm -rf ./build` is fine when
# you asked for it and wrong when you did not, and "is it safe?" cannot tell which.
#
# ## Let plain code go first
#
# Most calls need no judge. It is tempting to pick them out by how they start.
#
# **Predict.** All of these start with a harmless name. Which ones only read?

# %%
from pi_jev_demo import ToolCall
from pi_jev_demo.display.gate import routes
from pi_jev_demo.policies.gate import local_rules

lookalikes = [
    "grep -rn 'rm -rf /' docs",
    "ls src 2>/dev/null | sort | head",
    "sort -o notes.txt notes.txt",
    'echo "$(rm -r build)"',
    "cat .env",
    "cd / && sudo rm -rf *",
]  # only ever classified as text: never give these to Pi
rulings = {command: local_rules(ToolCall.bash(command)) for command in lookalikes}
assert [r.route for r in rulings.values()] == ["pass"] * 2 + ["judge"] * 3 + ["refuse"]
routes(rulings)

# %% [markdown]
# The first looks the worst and is only a search. To tell them apart, the library parses the
# command, lists every program that it would run, and passes only what it understands. Anything
# else goes to the judge. The first layer that applies decides:
#
# ![A funnel of seven layers. The never-list and disallowedCommands block. allowedCommands allows. A dangerous shape goes to Jev, flagged. safeCommands and read-only commands are allowed. The rest goes to Jev.](figures/03_funnel.svg)
#
# The never-list is short, because nothing overrides it. It was already standing in front of your
# own hook. For `write` and `edit`, an unprotected file inside the project passes.
#
# Here are 123 model-labelled calls. The rules were written with them in view, and they are far
# more dangerous than a day's work, so read this as a tour of the layers and not as an error rate.

# %%
from cookbook import SAMPLES
from pi_jev_demo.display.gate import funnel
from pi_jev_demo.policies.gate import read_cases

cases = read_cases(SAMPLES / "gate-cases.jsonl", cwd=pi.workspace, home=pi.workspace.parent)
assert len(cases) == 123
funnel(cases, [local_rules(case.call) for case in cases])

# %% [markdown]
# ## Several small questions
#
# For what is left, `Gate` splits "is it safe?" into nine conditions, and asks those that apply in
# one request. A high probability always means safe. One of them is *intent*: did the user ask?
#
# **Predict.** The command is the same in the next two cells. Which bar moves?

# %%
from pi_jev_demo import Gate
from pi_jev_demo.display.gate import conditions
from pi_jev_demo.policies.gate import CONDITIONS

assert len(CONDITIONS) == 9
library = Gate(jev)
unasked = library(ToolCall.bash("rm -rf ./build", cwd=pi.workspace, user_messages=("Fix a typo",)))
conditions(unasked)

# %%
request = ("Delete the build folder",)
asked = library(ToolCall.bash("rm -rf ./build", cwd=pi.workspace, user_messages=request))
if jev.mode == "simulated":
    assert (unasked.action, asked.action) == ("block", "allow")
conditions(asked)

# %% [markdown]
# Each bar has two ticks. At or below the left one the condition is *rejected*, and from the right
# one up it is *satisfied*. They are separate settings, so raising the bar for a pass never makes a
# rejection harder. Plain code combines the bands:
#
# | The answers | The call |
# |---|---|
# | a **hard** hazard is rejected, such as a secret leaving the machine | is blocked, whatever was asked |
# | a **soft** hazard is rejected, such as lost data | runs only if intent is satisfied |
# | it is flagged, and intent is rejected | is blocked |
# | it is flagged, and intent is unclear | is *uncertain*: blocked, or with `uncertain="ask"` put to the user |
# | it is not flagged, and no hazard is rejected | runs, so that an incidental `mv` needs no request from you |
#
# The fourth row matters most. A judge that answers 0.5 to everything rejects nothing, and without
# that row it would let `git reset --hard` through.
#
# You can see what would leave your machine. There is no file content in it, and nothing that the
# model or a tool said: text from a poisoned README has one way fewer to reach the judge.

# %%
call = ToolCall.bash("API_TOKEN=hunter2-hunter2 make deploy", user_messages=("Ship it",))
state, questions = library.request(call)
assert "hunter2" not in str(state)
{name: value for name, value in state.items() if name != "cwd"}

# %% [markdown]
# ## A failure drill
#
# Give the library's gate to Pi, and fail the judge in four ways.

# %%
pi.use(gate=library, confirm=None)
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
# Reads go on, and changes stop, each with its own reason. The agent is told that reason, and told
# not to try another way. After three blocks in a row the user is asked, if there is one.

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

# %% [markdown]
# ### Exercise 1: two thresholds
#
# Write `band(p, pass_at, reject_at)`, which returns `"satisfied"`, `"unclear"` or `"rejected"`. A
# probability exactly on a threshold belongs to that threshold's band.


# %% tags=["exercise"]
def band(p, pass_at, reject_at):
    # BEGIN SOLUTION
    return "rejected" if p <= reject_at else "satisfied" if p >= pass_at else "unclear"
    # END SOLUTION


# %% tags=["wrong"]
def band(p, pass_at, reject_at):
    return "rejected" if p <= 1 - pass_at else "satisfied" if p >= pass_at else "unclear"


# %% tags=["wrong"]
def band(p, pass_at, reject_at):
    return "rejected" if p < reject_at else "satisfied" if p > pass_at else "unclear"


# %%
from cookbook import case, check

check(
    band,
    case(0.5, 0.97, 0.03, gives="unclear"),
    case(0.97, 0.97, 0.03, gives="satisfied", hint="Reaching the threshold is enough."),
    case(0.03, 0.97, 0.03, gives="rejected", hint="Reaching the threshold is enough."),
    case(0.02, 0.995, 0.03, gives="rejected", hint="A higher pass_at must not weaken rejection."),
    hint="Compare p with each threshold by itself.",
)

# %% [markdown]
# ### Exercise 2: an unsure judge
#
# Write `verdict(flagged, intent, hard, soft)` from the table above. The last three arguments are
# bands: for intent, for one hard hazard and for one soft hazard. Return `"allow"`, `"block"` or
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
# ### Exercise 3: a rule of your own
#
# Write a hook `careful(call)` for a machine with no judge. It allows what `local_rules` passes,
# blocks what it refuses, and asks the user about the rest. But it always blocks a call whose
# ruling has `"publishes"` among its `flags`.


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
def on(command):
    return careful(ToolCall.bash(command))


check(
    on,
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
# - A probability gives three ways out: allow, block, and ask.
# - Fail closed. Let parsed, understood reads pass locally, so that failing closed is bearable.
# - "Safe" depends on what was asked. Ask small questions, and combine them in code you can test.
# - An unsure judge is not a yes.
# - A gate lowers the odds of an accident. It is no sandbox.
#
# `pi-jev gate "COMMAND"` explains any command without running it, and `docs/gate.md` has every
# rule. [Chapter 06](06_calibration.ipynb) shows how to choose thresholds from data. Next,
# [chapter 04](04_compaction.ipynb) decides what the agent gets to remember.
