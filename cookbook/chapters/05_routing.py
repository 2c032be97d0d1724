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
MY_SESSION = ""  # the full path of one of your own Pi sessions

# %%
from cookbook import start

jev = start(PI, JUDGE)

# %% [markdown]
# ## How hard is this prompt?
#
# Difficulty has an order, so the question is a score.
#
# **Predict.** There are three levels. What score will a prompt get if it is plainly the middle one?

# %%
from pi_jev_demo import Score, display

DIFFICULTY = Score(
    "How difficult is the work that `prompt` asks of a coding agent?",
    [
        "Trivial: a greeting, a lookup, or a mechanical edit such as a typo",
        "Moderate: everyday coding, such as adding a function or a test",
        "Complex: a refactor across many files, a subtle bug, or architecture",
    ],
)
EASY = "Fix the typo in README.md"
ORDINARY = "Add a function that parses dates, and write a test for it"
HARD = "Debug the race condition in the scheduler and redesign the locking across modules"

rated = {p: jev.ask({"prompt": p}, level=DIFFICULTY).level for p in (EASY, ORDINARY, HARD)}
if jev.mode == "simulated":
    assert round(rated[ORDINARY].score) == 1
display.table({"prompt": p, "score": a, "confidence": a.confidence} for p, a in rated.items())

# %% [markdown]
# About 1. A score is the average level, so three levels run from 0 to 2. Code that takes it for a
# fraction reads a confident 0.9 as nearly the hardest, when it means ordinary work.
#
# ## Hand it to Pi
#
# The `route` hook runs once for each prompt, before the model starts. It gets a `Turn`, which holds
# the prompt and what is known about the session. It returns a model, or `None` to keep the current
# one. Besides `scripted/default`, our Pi has two scripted models to route between.


# %%
def route(turn):
    answer = jev.ask({"prompt": turn.prompt}, level=DIFFICULTY).level
    if answer.confidence < 0.6:
        return None
    if answer.score <= 0.5:
        return "scripted/cheap"
    return "scripted/strong" if answer.score >= 1.5 else None


# %%
from pi_jev_demo import Pi, say

pi = Pi(route=route)
pi.prompt(EASY, script=[say("Fixed.")])

# %% [markdown]
# The reply is scripted, but the switch is Pi's own: the name beside it is the model that Pi called.
#
# **Predict.** The session began on `scripted/default`. Which model answers an ordinary prompt now?


# %%
def converse(*prompts):
    return [pi.prompt(prompt, script=[say("Done.")]) for prompt in prompts]


runs = converse(ORDINARY, HARD)
if jev.mode == "simulated":
    assert [run.model for run in runs] == ["scripted/cheap", "scripted/strong"]
display.table([(r.prompt, r.model) for r in runs], ["prompt", "answered by"], runs[0].labels)

# %% [markdown]
# A switch sticks. After one typo, ordinary work stays on the cheap model until a hard prompt comes.
#
# ## Break it
#
# ### The judge fails
#
# The current model answers and you are told. A gate fails closed because a wrong yes does damage. A
# wrong model costs only money or a second try, so routing steps aside.

# %%
jev.fault = "timeout"
run = pi.prompt(EASY, script=[say("Fixed.")])
jev.fault = None
assert run.model == runs[-1].model and run.notices
run

# %% [markdown]
# ### The judge sees too little
#
# The agent proposes a plan for the race condition, and you answer "yes, do it". Our hook shows the
# judge three words, with nothing hard in them. The library's `Turn.state` sends a short prompt
# together with the request before it.

# %%
from pi_jev_demo.policies.routing import Turn

states = [Turn("yes, do it").state, Turn("yes, do it", earlier=(HARD,)).state]
alone, in_context = (jev.ask(state, level=DIFFICULTY).level for state in states)
if jev.mode == "simulated":
    assert alone.score < 1.5 <= in_context.score
display.table([("alone", alone), ("with the request", in_context)], columns=["judged", "score"])

# %% [markdown]
# ### The switch costs more than it saves
#
# Every request sends the whole conversation again. A model's provider keeps it in a **prompt
# cache** for a few minutes, and charges much less for tokens that it reads from there. Each model
# has its own cache, so a new model must be sent everything at the full price or more.
#
# Take a model at USD 5 per million input tokens, with cache reads at a tenth of that and cache
# writes at 1.25 times. These are example prices, and what follows is plain arithmetic.
# `price.run(context, n, cached)` is the cost of the next `n` requests.
#
# **Predict.** With 100,000 tokens of context, is the next request cheaper on a model at a third of
# the price?

# %%
from pi_jev_demo.policies.routing import Price

strong = Price(input=5, output=25, cache_read=0.5, cache_write=6.25)
cheap = strong / 3

# %%
from pi_jev_demo.display.routing import switch_plot

stay = [strong.run(100_000, n, cached=True) for n in range(1, 9)]
switch = [cheap.run(100_000, n, cached=False) for n in range(1, 9)]
assert round(switch[0] / stay[0], 1) == 3.7
assert switch[3] > stay[3] and round(switch[4], 4) <= round(stay[4], 4)
switch_plot(strong, cheap, context=100_000)

# %% [markdown]
# No: it costs 3.7 times as much, and the switch breaks even only at the fifth request. A typo
# seldom takes five.
#
# ![Staying reads the context from the cache; switching writes it anew](figures/05_cache.svg)
#
# The answer changes with the gap in price:


# %%
def at(ratio):
    other = strong / ratio
    rows = [
        (n, strong.run(100_000, n, cached=True), other.run(100_000, n, cached=False))
        for n in (1, 4, 16)
    ]
    return display.table(rows, ["requests", "stay, USD", "switch, USD"], "arithmetic, no judge")


display.slider(at, values=[1.5, 2, 3, 4, 5, 8, 12, 20], start=3, name="price ratio")

# %% [markdown]
# ## What the library adds
#
# `Router` asks the same kind of question, then checks the switch in plain code.
#
# | Case | What happens |
# |---|---|
# | Losing the cache would cost more than the switch is expected to save | no switch to the cheap model |
# | The context would not fit, or the model cannot read the images | no switch, and a notice |
# | The model is unknown or has no credentials | no switch, and a notice |
# | An ordinary prompt | the current model, or yours again with `middle="own"` |
# | A model named as `provider/id:high` | also sets how long it thinks before answering |
#
# Here is the same easy prompt at three moments of a session. A policy takes plain data, so no Pi is
# needed to try it.

# %%
from pi_jev_demo import Router, RoutingSettings
from pi_jev_demo.policies.routing import Model

big, small = Model("acme/big", price=strong), Model("acme/small", price=cheap)
router = Router(jev, RoutingSettings(cheap=small.ref, strong=big.ref))

# %%
rows = []
for tokens, idle in [(2_000, 10), (100_000, 10), (100_000, 600)]:
    turn = Turn(EASY, current=big, models=(big, small), context_tokens=tokens, idle_seconds=idle)
    decision = router(turn)
    rows.append((tokens, idle, decision, decision.reason))
if jev.mode == "simulated":
    assert [row[2].outcome for row in rows] == ["cheap", "keep", "cheap"]
display.table(rows, columns=["context", "idle seconds", "decision", "why"])

# %% [markdown]
# Early on there is little to lose, and after a ten-minute break the cache has gone anyway.
#
# The hook changes the model that you selected. If you would rather it did not, select the **virtual
# model** `jev/auto`: a name in Pi's list of models that stands for the router's pick. It stays
# selected, while the same policy decides who answers each prompt. The requests that follow tool
# calls stay on that model and its cache.

# %%
settings = RoutingSettings(cheap="scripted/cheap", strong="scripted/strong")
pi.use(route=Router(jev, settings))
pi.new_session()
pi.command("set_model", provider="jev", modelId="auto")
runs = converse(EASY, HARD, "yes, do it")
assert pi.command("get_state")["model"]["id"] == "auto"
pi.close()

# %%
if jev.mode == "simulated":
    assert [run.model for run in runs] == ["scripted/cheap", "scripted/strong", "scripted/strong"]
rows = [(run.prompt, run.model, run.decisions[0].reason) for run in runs]
display.table(rows, ["prompt", "answered by", "why"], runs[0].labels)

# %% [markdown]
# ## Price a whole session
#
# A **replay** rates each prompt of a transcript, then prices its requests under three policies:
# `always-strong`, `per-prompt` (switch whenever the rating says so) and `cache-aware` (the
# library's router).
#
# Our sample is the transcript of [chapter 04](04_compaction.ipynb). Its scripted model made up its
# token counts, so we estimate them from the text, at the example prices. Set `MY_SESSION` at the
# top to replay a session of your own, with the counts and prices that its provider recorded. It is
# sent to a live judge only if you also set `JUDGE = "live"`.

# %%
from cookbook import SAMPLES
from pi_jev_demo.policies.routing.usage import estimated_usage, recorded_usage
from pi_jev_demo.transcript import read_transcript

sample = read_transcript(SAMPLES / "session.jsonl").branch

# %%
from pi_jev_demo import Jev
from pi_jev_demo.display.routing import replay_card, replay_plot
from pi_jev_demo.policies.routing.replay import replay

if MY_SESSION:
    judge = jev if JUDGE == "live" else Jev("simulated")
    result = replay(recorded_usage(read_transcript(MY_SESSION).branch), Router(judge), ratio=3)
else:
    result = replay(estimated_usage(sample), Router(jev), strong=strong, ratio=3)
replay_card(result)

# %% [markdown]
# This measures **cost, not quality**: it assumes that the cheap model would have done the same
# work. The last column counts the prompts that changed files on the cheap model, and that is where
# to doubt it.
#
# The sample is short and was played in seconds, so its cache is never worth much.
#
# **Predict.** Put the same prompts late in a long session, on top of 100,000 tokens, with a minute
# of thought before each. Does switching at every rating still save money?


# %%
def late(pause=60, ratio=3):
    usage = estimated_usage(sample, preamble=100_000, pause=pause)
    return replay(usage, Router(jev), strong=strong, ratio=ratio)


bills = late()
if jev.mode == "simulated":
    assert bills.per_prompt.dollars > bills.always_strong.dollars > bills.cache_aware.dollars
replay_plot(bills)

# %% [markdown]
# With the simulated judge's ratings it costs more than not routing at all: each jump is a cache
# being written again. The cache-aware router waits for several prompts in a row with no hard one
# among them, and about breaks even.
#
# It can lose too. It expects an easy stretch to last as long again, which is only a guess. Try
# `replay_plot(late(pause=0))`, then `replay_plot(late(ratio=5))`. Before you turn routing on,
# replay your own sessions with `pi-jev route --replay FILE`.
#
# ## Exercises
#
# ### Exercise 1: back to your own model
#
# With our hook, ordinary work stayed on the cheap model. Write `answered_by(ratings)` for a policy
# that goes back to the user's own. Each rating is one prompt's `(score, confidence)`. A score up to
# and including 0.5 means `"cheap"`, one from 1.5 means `"strong"`, and one in between means
# `"own"`. A confidence below 0.6 keeps whichever model is in use. The session starts on `"own"`.
# Return the list of models that answer.


# %% tags=["exercise"]
def answered_by(ratings):
    # BEGIN SOLUTION
    model, models = "own", []
    for score, confidence in ratings:
        if confidence >= 0.6:
            model = "cheap" if score <= 0.5 else "strong" if score >= 1.5 else "own"
        models.append(model)
    return models
    # END SOLUTION


# %% tags=["wrong"]
def answered_by(ratings):  # takes "unsure" for "ordinary"
    return [
        "own" if confidence < 0.6 or 0.5 < score < 1.5 else "cheap" if score <= 0.5 else "strong"
        for score, confidence in ratings
    ]


# %%
from cookbook import case, check

check(
    answered_by,
    case([(0.1, 0.9), (1.0, 0.9)], gives=["cheap", "own"]),
    case([(0.9, 0.85)], gives=["own"], hint="The scale runs from 0 to 2, so 0.9 is ordinary."),
    case([(0.5, 0.6), (1.5, 0.6)], gives=["cheap", "strong"], hint="Reaching a threshold counts."),
    case([(2.0, 0.9), (1.0, 0.1)], gives=["strong", "strong"], hint="Unsure is not ordinary."),
    case([(0.0, 0.59)], gives=["own"], hint="Look at the confidence first."),
    hint="Carry the current model through a loop, and change it only on a confident rating.",
)

# %% [markdown]
# ### Exercise 2: the break-even point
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
def break_even(ratio):  # forgets that the later requests are not free
    return None if ratio <= 1 else -(-125 // (10 * ratio))


# %%
check(
    break_even,
    case(5, gives=3),
    case(3, gives=6, hint="The requests after the first are cheap, but not free."),
    case(12.5, gives=1, hint="Costing the same is enough."),
    case(2, gives=12),
    case(1, gives=None, hint="At the same price, the write is never earned back."),
    hint="Staying costs 10 * n. Switching costs (125 + 10 * (n - 1)) / ratio.",
)

# %% [markdown]
# With input alone, a third of the price takes six requests. The plot said five, because it also
# counts the cheaper output.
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
