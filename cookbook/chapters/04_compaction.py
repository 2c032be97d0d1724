# %% [markdown]
# # 04 Compaction
#
# An agent reads, early on, that the accountant's import accepts only four event names. An hour
# later the conversation no longer fits the model's **context window**, the most that it can be sent
# at once. So Pi **compacts** it: a model writes a summary to replace the old messages, and the four
# names become "read the operations page". Asked now to write off damaged stock, the agent makes up
# a fifth.
#
# In about 30 minutes you will replace that summary with the conversation itself, minus the tool
# results that Jev thinks are no longer needed. Then you will let the agent read back what was cut,
# and measure whether the judge does any better than chance. The chapter builds on
# [chapter 01](01_pi_over_rpc.ipynb).

# %% tags=["parameters"]
PI = "auto"  # auto, real or simulated
JUDGE = "auto"  # auto, live, recorded or simulated
MY_SESSION = ""  # the full path of one of your own Pi sessions

# %%
from cookbook import start

jev = start(PI, JUDGE)

# %% [markdown]
# ## Which results still matter?
#
# The sample is a transcript of real Pi at work on a tea shop's stock code. The model was scripted,
# but every tool really ran. A transcript can hold abandoned attempts too, so we read its current
# **branch**. The old messages that are to be compacted are the **span**; the newest, the tail, stay
# as they are.
#
# **Predict.** The next job is to write off damaged stock. Which will the agent need more: the
# operations page, or the log of a day's orders?

# %%
from cookbook import SAMPLES
from pi_jev_demo import Noul, display
from pi_jev_demo.policies.compaction import Span
from pi_jev_demo.transcript import read_transcript

SAMPLE = SAMPLES / "session.jsonl"
TASK = "Write off damaged stock, with an audit event name that the accountant's import knows"
span = Span.of(read_transcript(SAMPLE).branch, instructions=TASK)
page = next(call for call in span.calls if "# Operations" in call.text)
log = next(call for call in span.calls if "web_0001" in call.text)

NEEDED = Noul("Is `output` still needed for `task`?")
asked = {c.arguments: jev.ask({"task": TASK, "output": c.result}, q=NEEDED).q for c in (page, log)}
display.bars(asked, title="Still needed?")

# %% [markdown]
# The simulated judge favours the page, only because it shares words with the task. Why ask about
# tool calls, and not about the rest? Because that is where the room goes:

# %%
in_calls = sum(len(call.text) for call in span.calls)
in_all = sum(len(item.text) for item in span.items)
assert len(span.calls) == 46 and in_calls / in_all > 0.9
if jev.mode == "simulated":
    assert asked[page.arguments].noul > asked[log.arguments].noul
shares = {"tool calls": in_calls / in_all, "user and model": 1 - in_calls / in_all}
display.bars(shares, title="Share of the text", label="counted, no judge")

# %% [markdown]
# The 46 calls take over 90% of the text. So we can afford to keep every word that the user and the
# model said, and choose only among the results. Nothing is reworded, so nothing is misquoted.
#
# ![The transcript holds the span and a recent tail. The summary keeps the words and some results, and jev_recall finds the others in the transcript.](figures/04_compaction.svg)
#
# ## Hand it to Pi
#
# Ask one question for each call, all in a single request. A long span would not fit in the judge's
# state, so `describe` gives a redacted excerpt of each call.

# %%
from pi_jev_demo.policies.compaction import describe, summarize


def chances(span):
    calls = {f"t{n}": describe(call) for n, call in enumerate(span.calls, 1)}
    questions = {t: Noul(f"Is `calls.{t}` still needed for `task`?") for t in calls}
    answers = jev.ask({"task": span.instructions, "calls": calls}, **questions)
    return {call.id: answers[t].noul for t, call in zip(calls, span.calls, strict=True)}


# %% [markdown]
# Plain code then gives each call a form: `keep` it whole, `truncate` its result to the first 300
# characters, or `drop` it. `summarize` writes the span out in those forms.


# %%
def form(p, keep_from=0.5):
    return "keep" if p >= keep_from else "truncate" if p >= keep_from / 2 else "drop"


def compact(span):
    return summarize(span, {id: form(p) for id, p in chances(span).items()})


# %% [markdown]
# Open a copy of the sample in Pi, with that function as its hook. `pi.compact(TASK)` is what typing
# `/compact` and the task would do. Unfold the summary to see what the model gets. Size is counted
# in **tokens**, the pieces of words that a model reads. A scripted model's counts are made up, so
# read those two bars as a rough guide.

# %%
from pi_jev_demo import Pi

pi = Pi(session=SAMPLE, compact=compact)
compacted = pi.compact(TASK)
assert compacted.by == "hook" and "Fix the typo in README.md" in compacted.summary
compacted

# %% [markdown]
# ## Break it
#
# ### The threshold does not know how much room there is
#
# **Predict.** Move the threshold from 0.5 to 0.2. Does the summary grow a little, or a lot?

# %%
probabilities = chances(span)


def at(keep_from):
    forms = {id: form(p, keep_from) for id, p in probabilities.items()}
    tally = [list(forms.values()).count(name) for name in ("keep", "truncate", "drop")]
    row = (*tally, f"{len(summarize(span, forms)) / in_all:.0%} of the span")
    return display.table([row], ["kept", "truncated", "dropped", "summary"], label=jev.mode)


# %%
if jev.mode == "simulated":
    assert min(probabilities.values()) >= 0.2
display.slider(at, values=[n / 10 for n in range(1, 10)], start=0.5, name="keep from")

# %% [markdown]
# With the simulated judge, 0.2 keeps every call, and nothing is compacted at all. The size depends
# on where a judge's answers happen to lie, and Jev's lie low. This chapter's idea comes from the Pi
# extension [iefnaf/pi-jev](https://github.com/iefnaf/pi-jev). In its evaluation, a threshold of 0.5
# preserved 4 of 60 results that were used later. So did choosing at random.
#
# ### The judge is wrong
#
# The event name for a write-off is in the middle of the operations page. At first we showed the
# judge the whole page, but `describe` shows only its start and its end.

# %%
survived = "stock_written_off" in compacted.summary
if jev.mode == "simulated":
    assert not survived
print("The event name is in the summary:", survived)

# %% [markdown]
# Longer excerpts would help here, but no judge knows what the user will ask next. So make a wrong
# cut cheap. Compaction changes only what the model is sent, and the transcript still has
# everything. Whenever a `compact` hook is set, the agent has a `jev_recall` tool, which searches
# the transcript or reads one item by its id. Our scripted model searches, then takes the id from
# what came back.

# %%
import re

from pi_jev_demo import say, tool


def read_first_hit(request):
    hits = request.text.rpartition("found, newest first")[2]
    return tool("jev_recall", id=re.search(r"\[call (\S+)", hits)[1])


# %%
search = tool("jev_recall", query="accountant operations")
run = pi.prompt(TASK, script=[search, read_first_hit, say("The name is stock_written_off.")])
assert run.calls[1].output.endswith(page.result)
run

# %% [markdown]
# The result came back byte for byte, and no command ran again. That matters when the file has
# changed since, or the command had effects.
#
# ### The judge fails
#
# A full context has to be compacted somehow, so a failure hands the job back to Pi.

# %%
jev.fault = "timeout"
fallen_back = pi.compact(TASK, script=[say("We worked on the tea shop's stock code.")])
jev.fault = None
pi.close()
assert fallen_back.by == "pi"
fallen_back

# %% [markdown]
# ## What the library adds
#
# `Compactor` has two strategies. `threshold` follows iefnaf/pi-jev, and is a more careful version
# of `form`. The default, `budget`, fixes the size first, at a third of the span, and uses the judge
# only to put the results in order.
#
# | | Our hook | `budget` |
# |---|---|---|
# | Size | Whatever the threshold gives | Fills its room, and stops there |
# | A dropped edit | Vanishes, while the model's "I fixed it" stays | Leaves a **trace**, as every call does: one line, with its id |
# | The next compaction | Contains the last summary, so it only grows | Is written afresh from the transcript, within a quarter of the context window |
# | A long span | One request, however large | Batches, a few at a time, split again if the server finds one too large |

# %%
from pi_jev_demo import CompactionSettings, Compactor

defaults = CompactionSettings()
assert (defaults.budget_share, defaults.window_share) == (1 / 3, 1 / 4)
assert defaults.truncate_head_chars == 300
with Pi(session=SAMPLE, compact=Compactor(jev, defaults)) as pi:
    budgeted = pi.compact(TASK)

# %%
from pi_jev_demo.display.compaction import overview

details = budgeted.details
assert details["stats"]["tokensAfter"] <= details["stats"]["budgetTokens"]
assert all(call.id in budgeted.summary for call in span.calls)
overview(budgeted.decision)

# %% [markdown]
# Pi stores `details` with the summary, in the transcript. It records the judge's answer for each
# call (`keepResult`) and the form that the call got, so that you can find out later why something
# was cut.

# %%
columns = ["recallId", "tool", "keepResult", "form", "reason"]
display.table(details["decisions"][:8], columns, label=details["judge"])

# %% [markdown]
# ## Is the judge worth asking?
#
# A transcript holds its own answer key. Cut it somewhere, and look at what the agent wrote
# afterwards. A path or an identifier that it used, and that only an old tool call held, is a
# **later-used fact**. Count how many of those a summary keeps.
#
# A bigger summary keeps more, so every strategy gets the same size. One cut gives only a handful of
# facts, so we pool several; each is called a **window**. The two strategies meet five rivals that
# ask no judge:
#
# | Rival | What it keeps |
# |---|---|
# | `recency` | The newest results |
# | `random` | Results chosen by chance |
# | `heads only` | The start of every result |
# | `drop all` | No result at all |
# | `oracle` | The results that hold the facts: it has seen the answer key |
#
# Set `MY_SESSION` at the top to measure your own session; it is sent to a live judge only if you
# also set `JUDGE = "live"`.
#
# **Predict.** Will `budget` beat `random`?

# %%
from pi_jev_demo import Jev
from pi_jev_demo.display.compaction import counts, curves
from pi_jev_demo.policies.compaction.comparison import compare

judge = Jev("simulated") if MY_SESSION and JUDGE != "live" else jev
transcript = read_transcript(MY_SESSION or SAMPLE)
comparison = compare(transcript.branch, judge)
assert MY_SESSION or (comparison.facts, comparison.windows) == (48, 5)
print(*transcript.warnings, sep="\n", end="")
curves(comparison)

# %%
if jev.mode == "simulated" and not MY_SESSION:
    half = comparison.at(0.5)
    assert half["budget"].interval.low < half["random"].interval.high
    assert half["random"].interval.low < half["budget"].interval.high
counts(comparison)

# %% [markdown]
# The gap between `oracle` and `random` is about what a judge could win. An **interval** is the
# range of true shares that a count is compatible with. On the sample, with the simulated judge,
# `budget` does not beat `random`: their intervals overlap, and 48 facts in 5 windows cannot tell
# them apart. That says nothing about Jev, and the sample was scripted. With a key, run this on a
# long session of your own, here or with `pi-jev compact FILE --compare --judge live`.
#
# The measure counts exact strings. It gives no credit for a good paraphrase, and a bare list of
# identifiers would score well while helping nobody.
#
# ## Exercises
#
# ### Exercise 1: never lose a change
#
# If an edit vanishes from the summary, the agent no longer knows that it made it. Write
# `safer_form(p, tool, is_error)`: `keep` from 0.5 up, `truncate` from 0.25 up, and below that
# `drop`, except that an `edit`, a `write` or any call that failed gets `trace`.


# %% tags=["exercise"]
def safer_form(p, tool, is_error):
    # BEGIN SOLUTION
    if p >= 0.25:
        return "keep" if p >= 0.5 else "truncate"
    return "trace" if is_error or tool in ("edit", "write") else "drop"
    # END SOLUTION


# %% tags=["wrong"]
def safer_form(p, tool, is_error):
    if is_error or tool in ("edit", "write"):
        return "trace"
    return "keep" if p >= 0.5 else "truncate" if p >= 0.25 else "drop"


# %%
from cookbook import case, check

check(
    safer_form,
    case(0.5, "read", False, gives="keep", hint="0.5 itself is enough."),
    case(0.25, "read", False, gives="truncate", hint="0.25 itself is enough."),
    case(0.24, "bash", False, gives="drop"),
    case(0.0, "write", False, gives="trace"),
    case(0.1, "edit", False, gives="trace"),
    case(0.1, "bash", True, gives="trace"),
    case(0.9, "edit", False, gives="keep", hint="A trace is the least that an edit gets."),
    hint="Look at p first, and at the call only when it would be dropped.",
)

# %% [markdown]
# ### Exercise 2: fill a budget
#
# Write `fill(results, room)`. Each result is `(name, p, size)`, oldest first. Go from the highest
# `p` down, the newer first in a tie, and take each result that still fits. Return the set of names.


# %% tags=["exercise"]
def fill(results, room):
    # BEGIN SOLUTION
    taken = set()
    for name, _, size in sorted(results, key=lambda result: result[1])[::-1]:
        if size <= room:
            taken.add(name)
            room -= size
    return taken
    # END SOLUTION


# %% tags=["wrong"]
def fill(results, room):
    taken = set()
    for name, _, size in sorted(results, key=lambda result: result[1])[::-1]:
        if size > room:
            break
        taken.add(name)
        room -= size
    return taken


# %%
check(
    fill,
    case([("a", 0.9, 60), ("b", 0.2, 60)], 100, gives={"a"}),
    case([("a", 0.02, 40), ("b", 0.01, 60)], 100, gives={"a", "b"}, hint="An exact fit is a fit."),
    case(
        [("a", 0.9, 500), ("b", 0.2, 60)], 100, gives={"b"}, hint="Go on past one that is too big."
    ),
    case([("a", 0.5, 60), ("b", 0.5, 60)], 100, gives={"b"}, hint="The newer one wins a tie."),
    case([("a", 1.0, 1)], 0, gives=set()),
    hint="Only the order of the probabilities matters. There is no threshold.",
)

# %% [markdown]
# ## Lessons
#
# - Tool calls fill the context. Keep the words as they are, and choose among the results.
# - Fix the size in code, and let the judge rank. A threshold controls neither size nor growth.
# - A judge rates what matters now. Leave a trace and a way back for what will matter later.
# - When the judge fails, Pi's own summary is better than none.
# - Compare at equal size, against chance, with intervals.
#
# Next, [chapter 05](05_routing.ipynb) decides which model gets that context, and what it costs to
# change.
