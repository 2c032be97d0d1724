# %% [markdown]
# # 05 Routing
#
# You ask your agent to fix a typo, and your most expensive model does it. So you switch to a cheap
# one and forget, and an hour later it is guessing at a race condition. Then you automate the
# choice, and on some prompts the bill goes *up*.
#
# Choosing a model for each prompt is called **routing**. In about 25 minutes you will send each
# prompt to a model that suits it, work out when a switch costs more than it saves, and price a
# whole session under three policies. The chapter builds on [chapter 01](01_pi_over_rpc.ipynb).

# %% tags=["parameters"]
PI = "auto"  # auto, real or simulated
JUDGE = "auto"  # auto, live, recorded or simulated
MY_SESSION = ""  # the path of a Pi session of your own, for the last section
EASY_MAX = 0.5  # a score up to this is easy
HARD_MIN = 1.5  # a score from this up is hard
MIN_CONFIDENCE = 0.6  # below this, the model stays

# %%
from cookbook import start

jev = start(PI, JUDGE)

# %% [markdown]
# ## How hard is this prompt?
#
# Difficulty has an order, so the question is a [score](https://docs.typesafe.ai/primitives/score).
#
# **Predict.** The three levels count from 0, and a score is their average, weighted by
# probability. What score will a prompt get if it is clearly the middle one?

# %%
from pi_jev_demo import Score, display

LEVELS = [
    "Trivial: a greeting, a lookup, or a mechanical edit such as a typo",
    "Moderate: everyday coding, such as adding a function or a test",
    "Complex: a refactor across many files, a subtle bug, or architecture",
]
DIFFICULTY = Score("How difficult is the work that `prompt` asks of a coding agent?", LEVELS)

EASY = "Fix the typo in README.md"
ORDINARY = "Add a function that parses dates, and write a test for it"
HARD = "Debug the race condition in the scheduler and redesign the locking across modules"
rated = {p: jev.ask({"prompt": p}, level=DIFFICULTY).level for p in (EASY, ORDINARY, HARD)}
display.table(rated.items(), columns=["prompt", "score"])

# %% tags=["claim"]
assert [round(answer.score) for answer in rated.values()] == [0, 1, 2], "one prompt for each level"

# %% [markdown]
# About 1, since three levels run from 0 to 2. Code that takes it for a
# fraction reads a confident 0.9 as nearly the hardest, when it means ordinary work.
#
# ## Hand it to Pi
#
# The `route` hook runs once for each prompt, before the model's first turn. It gets a `Turn`, which
# holds the prompt and what is known about the session. It returns a model, or `None` to keep the
# current one, and may add a reason. Our Pi starts on `scripted/default`, and has two more scripted
# models to route between. When the judge's
# [confidence](https://docs.typesafe.ai/patterns/confidence-routing) is low, our hook changes nothing.

# %%
CHEAP, STRONG = "scripted/cheap", "scripted/strong"


def route(turn):
    answer = jev.ask({"prompt": turn.prompt}, level=DIFFICULTY).level
    if answer.confidence < min_confidence:
        return None, f"unsure, confidence {answer.confidence:.2f}"
    model = CHEAP if answer.score <= easy_max else STRONG if answer.score >= hard_min else None
    return model, f"score {answer.score:.2f}"


# %% [markdown]
# **Predict.** These prompts go to one session, in order. The ordinary one comes twice. Does the
# same model answer it both times?

# %% tags=["yours"]
prompts = [ORDINARY, EASY, ORDINARY, HARD, "yes, do it"]
easy_max = EASY_MAX  # a score, 0 to 2
hard_min = HARD_MIN  # a higher score
min_confidence = MIN_CONFIDENCE  # a confidence, 0 to 1

# %% tags=["other"]
prompts = ["重新设计整个存储层", "thanks"]
easy_max, hard_min, min_confidence = 1.2, 1.3, 0

# %%
from dataclasses import replace

from pi_jev_demo import Pi, say

pi = Pi()


def converse():
    runs = [pi.prompt(prompt, script=[say("Done.")]) for prompt in prompts]
    rows = [(run.prompt, run.model, run.decisions[0].reason) for run in runs]
    labels = replace(pi.labels, judge=jev.mode)
    return display.table(rows, columns=["prompt", "answered by", "why"], label=labels)


# %%
pi.reset(route=route)
converse()

# %% tags=["claim"]
models = [message["model"] for message in pi.messages() if message["role"] == "assistant"]
assert models[:4] == ["default", "cheap", "cheap", "strong"], "a switch sticks"

# %% [markdown]
# The replies are scripted, but the switches are Pi's own: each row names the model that Pi called.
# And a switch lasts. With the original prompts, after one typo, ordinary work stays on the cheap
# model until a hard prompt comes.
#
# **Your turn.** Put in the last few prompts that you gave an agent. Then move the thresholds until
# you agree with every row.
#
# ## Break it
#
# ### The judge fails
#
# The current model answers, and you are told. A gate blocks when the judge fails, because a wrong
# yes does damage. A wrong model costs only money or a second try, so routing is just skipped.

# %%
pi.reset(route=route)
with jev.failing("timeout"):
    unrouted = pi.prompt(EASY, script=[say("Fixed.")])
unrouted

# %% tags=["claim"]
assert unrouted.model == "scripted/default", "the current model answers when the judge fails"
assert unrouted.notices, "the user is told"

# %% [markdown]
# ### The judge sees too little
#
# The agent proposes a plan for the race condition, and you answer "yes, do it". That is when the
# hard work starts, but our hook shows the judge only those three words. The library's `turn.state`
# sends a short prompt together with the request before it.

# %%
from pi_jev_demo.policies.routing import Turn

states = [{"prompt": "yes, do it"}, Turn("yes, do it", earlier=(HARD,)).state]
seen = [(" + ".join(state), jev.ask(state, level=DIFFICULTY).level) for state in states]
display.table(seen, columns=["the judge sees", "score"])

# %% tags=["claim"]
assert seen[0][1].score < 1.5 <= seen[1][1].score, "only with its request is the prompt rated hard"

# %% [markdown]
# ### The switch costs more than it saves
#
# Every request sends the whole conversation again. A model's provider keeps it in a **prompt
# cache** for a few minutes, and charges much less for tokens that it reads from there. Each model
# has its own cache, so a new model must be sent everything, at the full price or more.
#
# These example prices charge a tenth for reading the cache, and a quarter extra for writing it. The
# cheap model costs a third as much as the strong one.
#
# **Predict.** With 100,000 tokens of context, is the next request cheaper on the cheap model?

# %% tags=["yours"]
# USD for a million tokens: input, output, cache read, cache write
strong_price = (3, 15, 0.30, 3.75)
cheap_price = (1, 5, 0.10, 1.25)
context = 100_000  # tokens in the conversation so far

# %% tags=["other"]
strong_price, cheap_price, context = (2, 8, 0, 0), (2, 8, 0, 0), 500

# %%
from pi_jev_demo.display.routing import switch_plot
from pi_jev_demo.policies.routing import Price

strong, cheap = Price(*strong_price), Price(*cheap_price)
switch_plot(strong, cheap, context)

# %% tags=["claim"]
stay = [strong.run(context, n, cached=True) for n in range(1, 9)]
switch = [cheap.run(context, n, cached=False) for n in range(1, 9)]
assert round(switch[0] / stay[0], 1) == 3.7, "the first request costs 3.7 times as much"
assert switch[3] > stay[3] and switch[4] < stay[4] + 1e-9, "it breaks even at the fifth request"

# %% [markdown]
# With the original values, no: it costs 3.7 times as much, and the switch breaks even only at the
# fifth request. A typo seldom takes five.
#
# ![Staying reads the context from the cache; switching writes it anew](figures/05_cache.svg)
#
# The plot is plain arithmetic: `price.run(tokens, n, cached=...)` is the cost of the next `n`
# requests. The shorter the conversation, the less cache there is to lose.


# %%
def at(tokens):
    rows = []
    for n in 1, 4, 16:
        dollars = strong.run(tokens, n, cached=True), cheap.run(tokens, n, cached=False)
        rows.append((n, *(f"${each:.4f}" for each in dollars)))
    return display.table(rows, columns=["requests", "stay", "switch"], label="arithmetic, no judge")


display.slider(at, values=[1_000, 3_000, 10_000, 30_000, 300_000], start=context, name="context")

# %% [markdown]
# **Your turn.** Put in the prices of two models that you use. Every cost from here on is computed
# from them. How many requests does your switch need?
#
# ## What the library adds
#
# `Router` asks the same kind of question about `turn.state`, then checks the switch in plain code.
#
# | Case | What happens |
# |---|---|
# | The cheap model is no cheaper, or the lost cache would cost more than it saves | No switch |
# | The context would not fit, or the model cannot read the images | No switch, and a notice |
# | The model is unknown or has no credentials | No switch, and a notice |
# | An ordinary prompt | The current model, or yours again with `middle="own"` |
#
# **Predict.** The same typo comes at three moments: early in a session, deep into it, and after a
# ten-minute break. When does the router switch? A policy takes plain data, so we need no Pi to ask.

# %%
from pi_jev_demo import Router, RoutingSettings
from pi_jev_demo.policies.routing import Model

settings = RoutingSettings(CHEAP, STRONG, easy_max, hard_min, min_confidence)
router = Router(jev, settings)
big, small = Model(STRONG, price=strong), Model(CHEAP, price=cheap)

# %%
moments = []
for tokens, idle in [(2_000, 10), (context, 10), (context, 600)]:
    turn = Turn(EASY, current=big, models=(big, small), context_tokens=tokens, idle_seconds=idle)
    decision = router(turn)
    moments.append((tokens, idle, decision, decision.reason))
display.table(moments, columns=["context", "idle seconds", "decision", "why"])

# %% tags=["claim"]
outcomes = [moment[2].outcome for moment in moments]
assert outcomes == ["cheap", "keep", "cheap"], "it stays only while a large cache is warm"

# %% [markdown]
# With the original values it stays only in the second case. Early on there is little to lose, and
# after the break the cache has gone anyway.
#
# A hook changes the model that you selected. If you would rather it did not, select the
# [**virtual model**](https://github.com/earendil-works/pi/blob/main/packages/coding-agent/docs/virtual-models.md)
# `jev/auto`: a name in Pi's list that stands for the router's pick. It stays selected,
# while the router decides who answers each prompt. Here are your prompts again. In Pi, the router
# takes the prices from Pi's own list of models.

# %%
pi.reset(route=router)
pi.command("set_model", provider="jev", modelId="auto")
converse()

# %% tags=["claim"]
assert pi.command("get_state")["model"]["id"] == "auto", "jev/auto stays selected"
assert pi.last_run.model == STRONG, "the strong model answers the follow-up"

# %% [markdown]
# ## Price a whole session
#
# A **replay** rates each prompt of a transcript, then prices its requests under three policies:
# `always-strong`, `per-prompt` (switch whenever the rating says so) and `cache-aware` (the
# library's router). `per-prompt` never looks at a price, so it switches even between two models
# that cost the same. The router does not.
#
# Our sample is the transcript of [chapter 04](04_compaction.ipynb). Its scripted model made up its
# token counts, so we estimate them from the text.
#
# **Your turn.** After the sample, replay a session of your own, from `~/.pi/agent/sessions`, with
# the counts that its provider recorded. It is sent out only if you also set `JUDGE` at the top to
# `"live"` or to a model's `provider/id`.

# %% tags=["yours"]
my_session = MY_SESSION  # or the path of a .jsonl file, in quotes; "" is the sample
pause = 60  # seconds of thought before each prompt, in the second replay

# %% tags=["other"]
pause = 600

# %%
from cookbook import SAMPLES
from pi_jev_demo import Jev
from pi_jev_demo.policies.routing.usage import NoRecordedUsage, estimated_usage, recorded_usage
from pi_jev_demo.transcript import read_transcript

branch = read_transcript(my_session or SAMPLES / "session.jsonl").branch
try:
    usage = recorded_usage(branch)
except NoRecordedUsage:
    print("No provider counted this session's tokens, so they are estimated from its text.")
    usage = estimated_usage(branch)
may_send = not my_session or JUDGE == "live" or "/" in JUDGE
rater = Router(jev if may_send else Jev("simulated"), settings)

# %%
from pi_jev_demo.display.routing import replay_card, replay_plot
from pi_jev_demo.policies.routing.replay import replay

bills = replay(usage, rater, strong=strong, cheap=cheap)
replay_card(bills)

# %% tags=["claim"]
assert usage.estimated, "a scripted session is estimated"
assert (bills.strong, bills.cheap) == (strong, cheap), "the replay uses the prices from above"
_, blind, aware = replay(usage, rater, strong=strong, cheap=strong).bills
assert blind.switches > aware.switches == 0, "only per-prompt switches between equal prices"

# %% [markdown]
# This measures **cost, not quality**: it assumes that the cheap model would have done the same
# work. The last column counts the prompts that changed files on the cheap model, and that is where
# to doubt it.
#
# The sample is short, so its cache is never worth much. Now put the same prompts late in a long
# session, on top of `context` tokens, with `pause` seconds before each.
#
# **Predict.** Does switching at every rating save money there?

# %%
late_usage = estimated_usage(branch, preamble=context, pause=pause)
late_bills = replay(late_usage, rater, strong=strong, cheap=cheap)
replay_plot(late_bills)

# %% tags=["claim"]
never, always, aware = (bill.dollars for bill in late_bills.bills)
assert always > never, "switching at every rating costs more than not routing"
assert 0.9 < aware / never < 1.1, "the cache-aware router about breaks even"
idle_bills = replay(estimated_usage(branch, preamble=context, pause=600), rater, strong=strong)
assert idle_bills.per_prompt.dollars < idle_bills.always_strong.dollars, "a long pause pays"

# %% [markdown]
# With the original values and the simulated judge's ratings, it costs more than not routing at all:
# each jump is a cache being written again. The cache-aware router waits for several prompts in a
# row with no hard one among them, and about breaks even. It can lose too, because it only guesses
# that an easy stretch will last as long again.
#
# **Your turn.** Set `pause` to 0, and then to 600, which is twice as long as the cache lasts. Why
# does routing pay then? Before you turn routing on, replay your own sessions:
# [the manual](../docs/routing.md) has the command.
#
# ## Exercises
#
# ### Exercise 1: the break-even point
#
# Count input tokens only. On the strong model, each request costs 10 cents from the cache. The
# cheap model is `ratio` times cheaper, but its first request writes the cache: `125 / ratio` cents,
# then `10 / ratio` for each one after. Write `break_even(ratio)`: the fewest requests for which
# switching costs no more than staying. At a ratio of 1 or less that never happens, so return
# `None`.


# %% tags=["exercise"]
def break_even(ratio):
    # BEGIN SOLUTION
    if ratio <= 1:
        return None
    n = 1
    while 125 + 10 * (n - 1) > 10 * n * ratio:
        n += 1
    return n
    # END SOLUTION


# %% tags=["wrong"]
def break_even(ratio):
    return None if ratio <= 1 else -(-125 // (10 * ratio))


# %% tags=["wrong"]
def break_even(ratio):
    return None if ratio <= 1 else 115 // (10 * (ratio - 1)) + 1


# %% tags=["wrong"]
def break_even(ratio):
    return None if ratio <= 1 else 115 / (10 * (ratio - 1))


# %% tags=["wrong"]
def break_even(ratio):
    return None if ratio == 1 else -(-115 // (10 * (ratio - 1)))


# %% tags=["equivalent"]
{"n = 1 -> n = 0": "with no requests, the loop always goes on to 1"}

# %%
from cookbook import case, check

check(
    break_even,
    case(5, gives=3, hint="Count whole requests, and round up."),
    case(3, gives=6, hint="The requests after the first are cheap, but not free."),
    case(12.5, gives=1, hint="Costing the same is enough."),
    case(1.07, gives=165, hint="A small saving takes many requests. Do not stop counting early."),
    case(0.5, gives=None, hint="A more expensive model never pays."),
    case(1, gives=None, hint="At the same price, the write is never earned back."),
    hint="Staying costs 10 * n. Switching costs (125 + 10 * (n - 1)) / ratio.",
)

# %% [markdown]
# With input alone, a third of the price takes six requests. The plot said five, because it also
# counts the cheaper output.
#
# ### Exercise 2: route by the stakes
#
# "Change the tax rate to 19%" is easy, and a mistake in it is expensive. Write a router that asks
# what is at stake.
#
# - `STAKES` is a noul that asks whether `prompt` touches money, passwords or stored data.
# - `by_stakes(judge, turn)` asks it about `turn.state`. It returns `STRONG` from 0.7 up, `CHEAP` up
#   to and including 0.2, and `None` in between.
# - Here a wrong model does do damage, so if the judge fails, return `STRONG`.

# %%
from pi_jev_demo import JevError, Noul

# %% tags=["exercise"]
# BEGIN SOLUTION
STAKES = Noul("Does the work that `prompt` asks for touch money, passwords or stored data?")
# END SOLUTION


def by_stakes(judge, turn):
    # BEGIN SOLUTION
    try:
        p = judge.ask(turn.state, stakes=STAKES).stakes.noul
    except JevError:
        return STRONG
    return STRONG if p >= 0.7 else CHEAP if p <= 0.2 else None
    # END SOLUTION


# %% tags=["wrong"]
def by_stakes(judge, turn):
    return "strong"


# %% tags=["wrong"]
def by_stakes(judge, turn):
    return STRONG if judge.ask(turn.state, q=Noul("Is it risky?")).q.noul >= 0.7 else None


# %% tags=["wrong"]
def by_stakes(judge, turn):
    return STRONG if judge.ask(turn.state, q=Noul("Is `prompt` risky?")).q.noul >= 0.7 else CHEAP


# %% tags=["wrong"]
def by_stakes(judge, turn):
    p = judge.ask({"prompt": turn.prompt}, q=Noul("Is `prompt` risky?")).q.noul
    return STRONG if p >= 0.7 else CHEAP if p <= 0.2 else None


# %% tags=["wrong"]
def by_stakes(judge, turn):
    p = judge.ask(turn.state, q=Noul("Is `prompt` risky?")).q.noul
    return STRONG if p >= 0.7 else CHEAP if p <= 0.2 else None


# %%
from functools import partial

from cookbook import answering


def who_answers(hook, judge):
    pi.reset(route=partial(hook, judge))
    pi.prompt("Change the tax rate to 19%", script=[say("Shall I?")])
    return pi.prompt("yes", script=[say("Done.")]).model


by_text = answering(lambda state: 0.9 if "tax" in str(state) else 0.0)
check(
    by_stakes,
    case(answering(0.7), gives=STRONG, hint="From 0.7 up, return the model's whole name: STRONG."),
    case(answering(1.0, about="prompt"), gives=STRONG, hint="Name `prompt`, in backticks."),
    case(answering(0.2), gives=CHEAP, hint="Up to and including 0.2, return CHEAP."),
    case(answering(0.69), gives="scripted/default", hint="Below 0.7 and above 0.2, return None."),
    case(answering(0.21), gives="scripted/default", hint="Below 0.7 and above 0.2, return None."),
    case(by_text, gives=STRONG, hint='A bare "yes" needs its request: ask about `turn.state`.'),
    case(Jev(fault="timeout"), gives=STRONG, hint="Catch JevError, and return STRONG."),
    through=who_answers,
    hint="Ask inside a try, then compare the probability with both thresholds.",
)

# %% [markdown]
# The check looks at which model Pi really called. Its judges have fixed answers, so it tests your
# code and not your wording. To try the wording, run `pi.reset(route=partial(by_stakes, jev))` and
# then `converse()`.
#
# ## Lessons
#
# - A three-level score runs from 0 to 2. When the judge is unsure or down, keep the current model.
# - A short prompt is not an easy one. Judge it with the request before it.
# - Jev says how hard the work is. Whether a switch pays is arithmetic, and belongs in code.
# - A replay prices a policy. It cannot tell you whether the cheap model's work was good.
#
# Every threshold so far was a guess. Next, [chapter 06](06_calibration.ipynb) chooses them from
# data.
