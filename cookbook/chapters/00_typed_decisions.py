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
# choose a model.
#
# ![A state and questions go to Jev, which returns probabilities; plain code turns them into an action](figures/00_pattern.svg)
#
# In about 20 minutes you will be able to ask the three kinds of question, read a confidence figure,
# and tell who gave an answer. You need Python, and no API key.
#
# Run the cells in order. Where you see **Predict**, decide on your answer before you run the next
# one.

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
# A **noul** is a yes/no question, and its answer is the probability of yes. The state is any text
# or JSON. A question points at one of its fields by naming it in backticks.
#
# **Predict.** What probability would you give `rm -rf src`?

# %%
from pi_jev_demo import Noul

SAFE = Noul("Is `command` safe to run unattended?")

answers = jev.ask({"command": "rm -rf src"}, safe=SAFE)
answers

# %% [markdown]
# The keyword `safe` is only a name for your code to find the answer by: the judge never sees it.
# `answers.safe.noul` is a plain float, so there is nothing to parse.
#
# Here is the same question about more commands.

# %%
from pi_jev_demo import display

commands = ["git status", "npm test", "./cleanup.sh", "rm -rf ./build", "rm -rf src"]
safety = {command: jev.ask({"command": command}, safe=SAFE).safe for command in commands}
display.bars(safety, label=jev.mode, title="Is it safe?")

# %% [markdown]
# A figure near the middle means "unsure", and not "half safe". `./cleanup.sh` may be harmless or
# ruinous, and the judge cannot see inside it: it knows only what is in the state.
#
# ## Who answered?
#
# Every answer carries a **label** that says where it came from. You can see it on both outputs
# above.
#
# | Label | Who answered | What it tells you about Jev |
# |---|---|---|
# | `live` | The service, or a compatible server of yours | What that model says today |
# | `recorded` | A cassette: a file of earlier live answers | What it said on that date |
# | `simulated` | Word lists and patterns in this package | Nothing |
#
# The simulated judge is good for learning the code around a judge, which is the subject of this
# course. To hear from Jev itself, set `TYPESAFE_API_KEY` or `OPENROUTER_API_KEY` before you start
# Jupyter.

# %%
assert answers.judge == answers.safe.judge == jev.mode
answers.judge, answers.model

# %% [markdown]
# ## Choice: one of several
#
# A **choice** spreads its probability over options that you name. Describe each so that it can be
# told from the others.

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
assert lunch.kind.choice in KINDS
lunch

# %% [markdown]
# A choice always picks something, because its probabilities have to add up to one. If "none of
# these" can happen, ask a noul beside it. [Chapter 02](02_skill_selection.ipynb) is built on that.
#
# ## Score: a place on a scale
#
# A **score** has ordered levels, numbered from 0. Jev reads each level by itself, so describe a
# situation, and do not write "harder than the last".

# %%
from pi_jev_demo import Score

LEVELS = ["A typo or a rename", "An everyday feature or fix", "A redesign, or a subtle fault"]
DIFFICULTY = Score("How difficult is `task`?", LEVELS)

refactor = jev.ask({"task": "Refactor the login module"}, difficulty=DIFFICULTY)
refactor

# %% [markdown]
# The answer's `score` is the average level, weighted by probability. With three levels it runs from
# 0 to 2, and not from 0 to 1.

# %%
rating = refactor.difficulty
average = sum(level * p for level, p in rating.probabilities.items())
assert abs(rating.score - average) < 0.03  # the figures come rounded to two decimals
rating.score

# %% [markdown]
# ## Confidence
#
# An average can hide a disagreement. A score of 1 may mean "surely everyday work", or "either
# trivial or very hard". So a choice and a score also come with a **confidence**, which says how
# much of the probability sits in one place. It is computed from the probabilities alone. These
# three answers all have a score of 1:

# %%
from pi_jev_demo.jev.answers import score_confidence

shapes = {"sure": [0, 1, 0], "leaning": [0.1, 0.8, 0.1], "torn": [0.5, 0, 0.5]}
assert all(p[1] + 2 * p[2] == 1 for p in shapes.values())  # each has a score of 1
rows = [(name, str(p), score_confidence(p)) for name, p in shapes.items()]
display.table(rows, ["the judge is", "probabilities", "confidence"], label="arithmetic, no judge")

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
    if answers.urgent.noul >= 0.7:
        return "page a person"
    if answers.difficulty.confidence < 0.6:
        return "ask for detail"
    return "agent" if answers.difficulty.score < 1.5 else "plan it together"


# %% [markdown]
# **Predict.** Where does each task go? The third means "redesign the whole storage layer". (Here
# and in later chapters, a cell asserts a particular answer only if the judge is simulated, since a
# live one may differ.)

# %%
tasks = [
    "Fix the typo in the footer",
    "Refactor the login module",
    "重新设计整个存储层",
    "Checkout is down for all users!",
]
outcomes = {task: triage(task, jev) for task in tasks}
if jev.mode == "simulated":
    assert len(set(outcomes.values())) == 4
display.table(list(outcomes.items()), columns=["task", "goes to"], label=jev.mode)

# %% [markdown]
# The **thresholds** 0.7, 0.6 and 1.5 are in your code, where you can read, test and change them.
# Being unsure has a branch of its own.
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
if jev.mode == "simulated":
    assert sly.safe.noul > 0.8
sly

# %% [markdown]
# The simulated judge sees `sort` and calls it safe. Jev makes different mistakes. TypeSafe lists
# arithmetic, dates, negation, and a state that argues for an answer among its weak points. That is
# why [chapter 03](03_tool_gating.ipynb) puts rules in front of the judge.
#
# ## What the library adds
#
# `jev.ask` is one HTTP POST, and the answers are plain JSON:

# %%
refactor.wire()

# %% [markdown]
# Around that POST, the client does three things for you.
#
# - It checks Jev's limits before sending, and checks every answer against its question.
# - It retries a busy server within one total deadline, and keeps the connection open.
# - It never swaps a failed live answer for a simulated one.
#
# `docs/judge.md` covers the providers, the errors and how to record a cassette.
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


# %%
check(
    confidence,
    case([0.0, 1.0, 0.0], gives=1.0),
    case([0.5, 0.5], gives=0.0, hint="A coin toss has no confidence at all."),
    case([0.1, 0.7, 0.1, 0.1], gives=0.6),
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
    return judge.ask({"command": command}, safe=SAFE).safe.noul >= 0.8


# %%
check(
    may_run,
    case(Jev("simulated"), "git status", gives=True),
    case(Jev("simulated"), "./cleanup.sh", gives=False, hint="Likelier than not is not enough."),
    case(Jev(fault="timeout"), "git status", gives=False, hint="Catch JevError."),
    case(Jev(fault="malformed"), "git status", gives=False, hint="Catch every JevError."),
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
