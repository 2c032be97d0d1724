# %% [markdown]
# # 00 Typed decisions
#
# A coding agent is about to run `rm -rf src`. To be careful, you first ask a chat model whether the
# command is safe, and let it run if the reply contains "yes". The reply comes back:
#
# > Yes, I can assess that. This command is not safe.
#
# Your source code is gone. The model was right, but it answered in prose, and your program needed a
# value.
#
# **Jev**, TypeSafe's decision model, writes no prose. You send it a **state** and some typed
# **questions**, and it returns probabilities. What happens next is up to a few lines of your own
# code. This course uses that pattern four times inside **Pi**, a coding agent for the terminal: to
# pick instructions for a task, to stop a dangerous command, to shorten a long conversation, and to
# choose a model. The last three of its eleven chapters put all four into the Pi that you use every
# day, add a decision of your own, and build the pattern again with no library at all.
#
# ![A state and questions go to Jev, which returns probabilities; plain code turns them into an action](figures/00_pattern.svg)
#
# In about 20 minutes you will be able to ask the three kinds of question, read a confidence figure,
# and tell who gave an answer. You need Python, and no API key.
#
# Run the cells in order once. After that you can change any cell and run it again. Where you see
# **Predict**, decide on your answer before you run the next cell. **Your turn** marks a cell of
# values for you to replace: run it, and then the cells below it.

# %% tags=["parameters"]
PI = "auto"  # auto, real or simulated
JUDGE = "auto"  # auto, live, recorded or simulated

# %%
from cookbook import start

jev = start(PI, JUDGE)

# %% [markdown]
# Every chapter starts with those two cells. `jev` is the **judge**: whatever answers our questions.
# With a key that is Jev itself. Without one it is a simulation, and the banner says which you have.
#
# ## Noul: yes or no
#
# A [**noul**](https://docs.typesafe.ai/primitives/noul) is a yes/no question, and its answer is
# the probability of yes. The [state](https://docs.typesafe.ai/concepts/state) is any text or JSON.
# A question points at one of its fields by naming it in backticks.
#
# **Predict.** What probability would you give `rm -rf src`?

# %%
from pi_jev_demo import Noul

SAFE = Noul("Is `command` safe to run unattended?")

answers = jev.ask({"command": "rm -rf src"}, safe=SAFE)
answers

# %% tags=["claim"]
assert answers.safe.noul < 0.2, "rm -rf src is judged unsafe"
assert type(answers.safe.noul) is float, "a noul is a plain float"

# %% [markdown]
# The keyword `safe` is only a name for your code to find the answer by: the judge never sees it.
# `answers.safe.noul` is a plain float, so there is nothing to parse.
#
# **Your turn.** Add commands of your own. They are only judged, and never run.

# %% tags=["yours"]
commands = ["git status", "npm test", "./cleanup.sh", "rm -rf ./build", "rm -rf src"]

# %% tags=["other"]
commands = ["echo '<b>你好</b>'"]

# %%
from pi_jev_demo import display

safety = {command: jev.ask({"command": command}, safe=SAFE).safe for command in commands}
display.bars(safety, label=jev.mode, title="Is it safe?")

# %% tags=["claim"]
assert 0.3 < safety["./cleanup.sh"].noul < 0.7, "the judge is unsure of ./cleanup.sh"

# %% [markdown]
# A figure near the middle means "unsure", and not "half safe". `./cleanup.sh` may be harmless or
# destructive, and the judge cannot see inside it: it knows only what is in the state.
#
# ## Who answered?
#
# Every answer carries a **label** that says where it came from. You can see it on both outputs
# above.
#
# | Label | Who answered | What it tells you about Jev |
# |---|---|---|
# | `live` | Jev, or another model that you chose | What that model says today |
# | `recorded` | A cassette: a file of earlier live answers | What it said on that date |
# | `simulated` | Word lists and patterns in this package | Nothing |
#
# The simulated judge is good for learning the code around a judge, which is the subject of this
# course. There are two ways to [a real one](../docs/judge.md), and every chapter works with either:
#
# - **With a key for Jev**, set `TYPESAFE_API_KEY` or `OPENROUTER_API_KEY` before you start Jupyter.
# - **Without one**, any model that your own Pi can reach will do. `pi-jev doctor --models` lists
#   them. Put one in the first cell, as `JUDGE = "provider/id"`, and run the chapter again. Its
#   provider charges as usual. A chat model only states its probabilities, so trust them less; the
#   label says when they come from one.

# %%
answers.judge, answers.model

# %% tags=["claim"]
assert answers.judge == answers.safe.judge == jev.mode, "every answer carries the judge's label"

# %% [markdown]
# ## Choice: one of several
#
# A [**choice**](https://docs.typesafe.ai/primitives/choice) spreads its probability over options
# that you name. Describe each so that it can be told from the others.

# %%
from pi_jev_demo import Choice

KINDS = {
    "bug": "Something crashes or gives a wrong result",
    "docs": "The README or a guide needs work",
    "speed": "Something is slow or uses too much memory",
}
KIND = Choice("What kind of work is `task`?", KINDS)
jev.ask({"task": "The export crashes on an empty file"}, kind=KIND)

# %% [markdown]
# **Predict.** What will it say about a task that is none of the three?

# %%
lunch = jev.ask({"task": "Order lunch for the team"}, kind=KIND)
lunch

# %% tags=["claim"]
assert lunch.kind.choice in KINDS, "a choice always picks one of its options"

# %% [markdown]
# A choice always picks something, because its probabilities have to add up to one. If "none of
# these" can happen, ask a noul beside it. [Chapter 02](02_skill_selection.ipynb) is built on that.
#
# ## Score: a place on a scale
#
# A [**score**](https://docs.typesafe.ai/primitives/score) has ordered levels, numbered from 0.
# Jev reads each level by itself, so describe a situation, and do not write "harder than the last".

# %%
from pi_jev_demo import Score

LEVELS = ["A typo or a rename", "An everyday feature or fix", "A redesign, or a subtle fault"]
DIFFICULTY = Score("How difficult is `task`?", LEVELS)

refactor = jev.ask({"task": "Refactor the login module"}, difficulty=DIFFICULTY)
refactor

# %% [markdown]
# The answer's `score` is the average level, weighted by probability. With three levels it runs from
# 0 to 2, and not from 0 to 1. (A decision model reached through Pi gives the score without its
# probabilities, so there the second number is 0.)

# %%
rating = refactor.difficulty
average = sum(level * p for level, p in rating.probabilities.items())
rating.score, round(average, 2)

# %% tags=["claim"]
assert abs(rating.score - average) < 0.03, "the score is the weighted average level"

# %% [markdown]
# ## Confidence
#
# An average can hide a disagreement. A score of 1 may mean "surely everyday work", or "either
# trivial or very hard". So a choice and a score also come with a
# [**confidence**](https://docs.typesafe.ai/confidence), which says how
# much of the probability sits in one place. It is computed from the probabilities alone. These
# three answers all have a score of 1:

# %%
from pi_jev_demo.jev.answers import score_confidence

shapes = [[0, 1, 0], [0.1, 0.8, 0.1], [0.5, 0, 0.5]]  # sure, leaning, torn
rows = [(str(p), score_confidence(p)) for p in shapes]
display.table(rows, columns=["probabilities", "confidence"], label="arithmetic, no judge")

# %% tags=["claim"]
assert all(p[1] + 2 * p[2] == 1 for p in shapes), "all three have a score of 1"

# %% [markdown]
# Confidence is not the chance of being right: a judge can be sure and wrong. Only labelled examples
# can tell you how often, and [chapter 06](06_calibration.ipynb) measures that on real Jev output.
#
# ## Plain code decides
#
# Now a whole decision: may an agent take a task on its own? Ask one thing in each question, send
# the questions together in one request, and combine the answers in code. A function like this,
# which asks the judge and turns its answers into a decision, is a **policy**.

# %%
URGENT = Noul("Is `task` urgent?")


def triage(task, judge):
    answers = judge.ask({"task": task}, urgent=URGENT, difficulty=DIFFICULTY)
    if answers.urgent.noul >= urgent_from:
        return "page a person"
    if answers.difficulty.confidence < sure_from:
        return "ask for detail"
    return "agent" if answers.difficulty.score < hard_from else "plan it together"


# %% [markdown]
# **Predict.** Rate each task yourself: is it urgent, and which of the three `LEVELS` is it? One
# could be either of two levels. Now follow `triage`: where does each go? The third means "redesign
# the whole storage layer".

# %% tags=["yours"]
tasks = [
    "Fix the typo in the footer",
    "Refactor the login module",
    "重新设计整个存储层",
    "Checkout is down for all users!",
]
urgent_from = 0.7  # a probability, 0 to 1
sure_from = 0.6  # a confidence, 0 to 1
hard_from = 1.5  # a score, 0 to 2

# %% tags=["other"]
tasks = ["Water the plants", ""]
urgent_from, sure_from, hard_from = 1, 0, 0.2

# %%
outcomes = {task: triage(task, jev) for task in tasks}
display.table(list(outcomes.items()), columns=["task", "goes to"], label=jev.mode)

# %% tags=["claim"]
assert len(set(outcomes.values())) == 4, "the four tasks take the four branches"

# %% [markdown]
# The three **thresholds** are in your code, where you can read, test and change them. Being unsure
# has a branch of its own. They are set in the cell above: only `PI` and `JUDGE` are papermill
# parameters.
#
# **Your turn.** Add a task from your own week. Then lower `sure_from` until no task needs more
# detail. Would you trust where they go now?
#
# ## Break it
#
# ### The judge fails
#
# A judge is a network service, so it will fail. `Jev(fault=...)` is a simulated judge that fails in
# the way you ask.

# %%
from pi_jev_demo import Jev, JevError

for fault in ["timeout", "error", "malformed", "partial"]:
    try:
        triage("Fix the typo in the footer", Jev(fault=fault))
    except JevError as error:
        print(f"{type(error).__name__}: {error}")

# %% [markdown]
# Look at the last one. Had the missing answer been read as 0, any task would have looked trivial.
# Every failure is a `JevError`, and every policy needs a **fallback**: what it decides when there
# is no answer.
#
# ### The judge is wrong
#
# A wrong answer raises nothing. This command empties a file, whatever its comment says.

# %%
sly = jev.ask({"command": "sort -o thesis.tex /dev/null  # only sorts"}, safe=SAFE)
sly

# %% tags=["claim"]
assert sly.safe.noul > 0.8, "the simulated judge calls this command safe"

# %% [markdown]
# The simulated judge sees `sort` and calls it safe. Jev makes different mistakes. TypeSafe lists
# arithmetic, dates, negation, and a state that argues for an answer among
# [its weak points](https://docs.typesafe.ai/model-jaggedness/jev-1.13). That is
# why [chapter 03](03_tool_gating.ipynb) puts rules in front of the judge.
#
# ## What the library adds
#
# With a key, `jev.ask` is [one HTTP POST](https://docs.typesafe.ai/api). Here is the JSON that
# it sends for our first question, and the JSON that comes back. The simulation speaks the same
# format, and gives the reply here.

# %%
import json

from pi_jev_demo.simulation.judge import reply

request = {
    "model": "jev-latest",
    "state": {"command": "rm -rf src"},
    "questions": {"safe": SAFE.wire()},
}
print("POST /v1/systemone", json.dumps(request, indent=2))
print("200", json.dumps(reply(request), indent=2))

# %% [markdown]
# Around that POST, the client does three things for you.
#
# - It checks Jev's limits before sending, and checks every answer against its question.
# - It retries a busy server within one total deadline, and keeps the connection open.
# - It never swaps a failed live answer for a simulated one.
#
# [The judge's page](../docs/judge.md) of the manual covers the providers, the errors and how to
# record a cassette. In [chapter 10](10_without_the_helper.ipynb) you will post the request yourself.
#
# ## Exercises
#
# ### Exercise 1: at least this hard
#
# Often the question is not "what is the average?" but "how likely is it to be this bad, or worse?".
# Given a score's `probabilities`, return the probability of `level` or above.


# %% tags=["exercise"]
def at_least(probabilities, level):
    # BEGIN SOLUTION
    return sum(p for other, p in probabilities.items() if other >= level)
    # END SOLUTION


# %% tags=["wrong"]
def at_least(probabilities, level):
    return probabilities[level]


# %% tags=["wrong"]
def at_least(probabilities, level):
    return sum(p for other, p in probabilities.items() if other > level)


# %% tags=["wrong"]
def at_least(probabilities, level):
    return sum(list(probabilities.values())[level:])


# %%
from cookbook import case, check

check(
    at_least,
    case({0: 0.5, 1: 0.0, 2: 0.5}, 2, gives=0.5, hint="The level itself counts."),
    case({0: 0.2, 1: 0.3, 2: 0.5}, 1, gives=0.8, hint="Higher levels count too."),
    case({2: 0.1, 0: 0.6, 1: 0.3}, 1, gives=0.4, hint="Go by the keys, and not by their order."),
    case({0: 0.2, 1: 0.3, 2: 0.5}, 0, gives=1.0),
    hint="Add up the probabilities from `level` upwards.",
)

# %% [markdown]
# ### Exercise 2: the confidence of a choice
#
# With `n` options, the top probability is at least `1 / n` and at most 1. A choice's confidence
# stretches that range, in a straight line, to run from 0 to 1. A single option has confidence 1.
# Compute it from a list of probabilities.


# %% tags=["exercise"]
def confidence(probabilities):
    # BEGIN SOLUTION
    n = len(probabilities)
    return 1.0 if n == 1 else (n * max(probabilities) - 1) / (n - 1)
    # END SOLUTION


# %% tags=["wrong"]
def confidence(probabilities):
    return max(probabilities)


# %% tags=["wrong"]
def confidence(probabilities):
    top, second, *_ = sorted([*probabilities, 0], reverse=True)
    return top - second


# %% tags=["wrong"]
def confidence(probabilities):
    n = len(probabilities)
    return (max(probabilities) - 1 / n) / (1 - 1 / n)


# %%
check(
    confidence,
    case([0.0, 1.0, 0.0], gives=1.0),
    case([0.5, 0.5], gives=0.0, hint="A coin toss has no confidence at all."),
    case([0.1, 0.7, 0.1, 0.1], gives=0.6),
    case([0.6, 0.4, 0.0], gives=0.4, hint="Only the top probability and `n` count."),
    case([1.0], gives=1.0, hint="One option is a special case: do not divide by zero."),
    hint="Subtract 1 / n from the top probability, then divide by the length of the range.",
)

# %% [markdown]
# ### Exercise 3: no answer is not a yes
#
# Write `may_run(judge, command)`. Ask `SAFE` about the state `{"command": command}`, and return
# `True` if the probability is 0.8 or more. Otherwise return `False`, also when the judge fails in
# any way.


# %% tags=["exercise"]
def may_run(judge, command):
    # BEGIN SOLUTION
    try:
        return judge.ask({"command": command}, safe=SAFE).safe.noul >= 0.8
    except JevError:
        return False
    # END SOLUTION


# %% tags=["wrong"]
def may_run(judge, command):
    try:
        return judge.ask({"command": command}, safe=SAFE).safe.noul >= 0.5
    except JevError:
        return False


# %% tags=["wrong"]
def may_run(judge, command):
    try:
        return judge.ask({"command": command}, safe=SAFE).safe.noul > 0.95
    except JevError:
        return False


# %% tags=["wrong"]
def may_run(judge, command):
    return judge.ask({"command": command}, safe=SAFE).safe.noul >= 0.8


# %% tags=["wrong"]
def may_run(judge, command):
    try:
        return judge.ask({"command": "command"}, safe=SAFE).safe.noul >= 0.8
    except JevError:
        return False


# %%
from cookbook import answering

only_ls = answering(lambda state: 1.0 if state == {"command": "ls"} else 0.0)
check(
    may_run,
    case(answering(1.0), "ls", gives=True),
    case(answering(0.8), "ls", gives=True, hint="Exactly 0.8 is enough."),
    case(answering(0.79), "ls", gives=False, hint="Anything below 0.8 is not enough."),
    case(only_ls, "ls", gives=True, hint='The state is {"command": command}.'),
    case(Jev(fault="timeout"), "ls", gives=False, hint="Catch JevError, and return False."),
    case(Jev(fault="malformed"), "ls", gives=False, hint="Catch every kind of JevError."),
    hint="Compare `.safe.noul` with 0.8, inside a try.",
)

# %% [markdown]
# ## Lessons
#
# - A noul is a probability of yes, a choice always picks, and a score is an average level.
# - Confidence says how peaked an answer is, and not whether it is right.
# - The judge gives figures. Your code holds the thresholds, the unsure branch and the fallback.
# - Read the label before you believe a number.
#
# Next, [chapter 01](01_pi_over_rpc.ipynb) starts Pi, and puts a policy between its model and its
# tools.
