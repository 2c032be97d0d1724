# %% [markdown]
# # 04 Compaction
#
# An agent reads, early on, that the accountant's import accepts only four event names. An hour
# later the conversation no longer fits the model's **context window**, the most that it can be sent
# at once. So Pi
# [**compacts**](https://github.com/earendil-works/pi/blob/main/packages/coding-agent/docs/compaction.md)
# it: a model writes a summary to replace the old messages, and the four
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
MY_SESSION = ""  # the path of a Pi session of your own, for the last section
KEEP_FROM = 0.5  # the probability from which our hook keeps a result
BUDGET_SHARE = 1 / 3  # of the span, for the library's summary

# %%
from cookbook import start

jev = start(PI, JUDGE)

# %% [markdown]
# ## Which results still matter?
#
# The sample is a transcript of real Pi at work on a tea shop's stock code. The model was scripted,
# but every tool really ran. A transcript can hold abandoned attempts too, so we read its current
# [**branch**](https://github.com/earendil-works/pi/blob/main/packages/coding-agent/docs/session-format.md).
# The old messages that are to be compacted are the **span**. The newest, the **tail**,
# stay as they are.
#
# **Predict.** The next job is to write off damaged stock. Which will the agent need more: the
# operations page, or the log of a day's orders?

# %%
from cookbook import SAMPLES
from pi_jev_demo import Noul, display
from pi_jev_demo.policies.compaction import Span
from pi_jev_demo.transcript import read_transcript

SAMPLE = SAMPLES / "session.jsonl"
sample = Span.of(read_transcript(SAMPLE).branch)
page = next(call for call in sample.calls if "# Operations" in call.text)
log = next(call for call in sample.calls if "web_0001" in call.text)

NEEDED = Noul("Is `output` still needed for `task`?")
job = {"task": "Write off damaged stock, with an event name that the accountant's import knows"}
asked = {c.arguments: jev.ask({**job, "output": c.result}, q=NEEDED).q for c in (page, log)}
display.bars(asked, title="Still needed?")

# %% tags=["claim"]
assert asked[page.arguments].noul > asked[log.arguments].noul, "the judge favours the page"

# %% [markdown]
# The simulated judge favours the page, only because it shares words with the task. Why ask about
# tool calls, and not about the rest? Because that is where the room goes:

# %%
whole = sum(len(item.text) for item in sample.items)
in_calls = sum(len(call.text) for call in sample.calls) / whole
shares = {"tool calls": in_calls, "user and model": 1 - in_calls}
display.bars(shares, title="Share of the text", label="counted, no judge")

# %% tags=["claim"]
assert in_calls > 0.9, "the calls take over 90% of the text"

# %% [markdown]
# The calls take over 90% of the text. So we can afford to keep every word that the user and the
# model said, and choose only among the results. Nothing is reworded, so nothing is misquoted.
#
# ![The transcript holds the span and a recent tail. The summary keeps the words and some results, and jev_recall finds the others in the transcript.](figures/04_compaction.svg)
#
# ## Hand it to Pi
#
# Ask one question for each call, [all in a single request](https://docs.typesafe.ai/patterns/fan-out).
# A long span would not fit in the judge's
# state, so `describe` gives an excerpt of each call, with any secrets taken out.

# %%
from pi_jev_demo.policies.compaction import describe, summarize


def chances(calls, task):
    named = {f"t{n}": call for n, call in enumerate(calls, 1)}
    state = {"task": task, "calls": {t: describe(call) for t, call in named.items()}}
    questions = {t: Noul(f"Is `calls.{t}` still needed for `task`?") for t in named}
    answers = jev.ask(state, **questions)
    return {call.id: answers[t].noul for t, call in named.items()}


# %% [markdown]
# Plain code then gives each call a **form**: `keep` it whole, `truncate` its result to the first
# 300 characters, or `drop` it. `summarize` writes the span out in those forms. The `compact` hook
# gets a span, and returns that summary.


# %%
def form(p, threshold):
    return "keep" if p >= threshold else "truncate" if p >= threshold / 2 else "drop"


def compact(span):
    needed = chances(span.calls, span.instructions)
    return summarize(span, {id: form(p, keep_from) for id, p in needed.items()})


# %% [markdown]
# Open a copy of the sample in Pi, with that hook. `pi.compact(task)` is what typing `/compact` and
# the task would do. Unfold the summary to see how it begins. Size is counted in **tokens**,
# the pieces of words that a model reads. A scripted model's counts are made up, so take the two
# bars as a rough guide.
#
# **Your turn.** Run these values first. Then try a task such as "Speed up the order report", and
# see in the table which results stay.

# %% tags=["yours"]
task = "Write off damaged stock, with an audit event name that the accountant's import knows"
keep_from = KEEP_FROM  # a probability, 0 to 1

# %% tags=["other"]
task, keep_from = "给订单报表提速", 0.2

# %%
from pi_jev_demo import Pi

pi = Pi(session=SAMPLE, compact=compact)
compacted = pi.compact(task)
compacted

# %% tags=["claim"]
assert compacted.by == "hook", "Pi takes the hook's summary"
assert "Fix the typo in README.md" in compacted.summary, "the user's words stay as they were"

# %%
from pi_jev_demo.display.compaction import kept_and_cut

kept_and_cut(sample, compacted.summary, compacted.labels)

# %% [markdown]
# ## Break it
#
# ### The threshold does not know how much room there is
#
# **Predict.** Nothing in `form` looks at a size. How large is the summary once the threshold is
# below every answer? Move it from 0.5 to 0.2.

# %%
probabilities = chances(sample.calls, task)


def at(threshold):
    forms = {id: form(p, threshold) for id, p in probabilities.items()}
    tally = [list(forms.values()).count(name) for name in ("keep", "truncate", "drop")]
    row = (*tally, f"{len(summarize(sample, forms)) / whole:.0%}")
    return display.table([row], columns=["kept", "truncated", "dropped", "size"], label=jev.mode)


display.slider(at, values=[n / 10 for n in range(1, 10)], start=keep_from, name="keep_from")

# %% tags=["claim"]
assert min(probabilities.values()) >= 0.2, "a threshold of 0.2 keeps every call"

# %% [markdown]
# With the original task and the simulated judge, 0.2 keeps every call, and the "summary" is longer
# than the span. The size depends on where a judge's answers happen to lie, and Jev's lie low. This
# chapter's idea comes from the Pi extension [iefnaf/pi-jev](https://github.com/iefnaf/pi-jev). In
# its evaluation, a threshold of 0.5 preserved 4 of 60 results that were used later. So did choosing
# at random.
#
# ### The judge is wrong
#
# The event name for a write-off is in the middle of the operations page. At first we showed the
# judge the whole page, but `describe` shows only its start and its end.
#
# **Your turn.** `fact` is some text to look for in the summary. `query` is what the agent will
# search for in a moment. Try `web_0007` for both, an order in the log.

# %% tags=["yours"]
fact = "stock_written_off"
query = "accountant operations"

# %% tags=["other"]
fact, query = "Fix the typo", "nothing holds these words: zzz"

# %%
print("In the summary:", fact in compacted.summary)

# %% tags=["claim"]
assert len(summarize(sample, {})) > whole, "with every call kept, it is longer than the span"
assert fact in page.result, "the event name is on the page"
assert fact not in describe(page)["output"], "the judge does not see the event name"
assert fact not in compacted.summary, "the event name is cut"

# %% [markdown]
# With the original values the name is gone. Longer excerpts would help here, but no judge knows
# what the user will ask next. So make a wrong cut cheap.
#
# Compaction changes only what the model is sent, and the transcript still has everything. Whenever
# a `compact` hook is set, the agent has a `jev_recall` tool, which searches the transcript or reads
# one item by its id. Our scripted model searches, then reads the first call that was found.

# %%
import re

from pi_jev_demo import say, tool


def read_first_hit(request):
    hit = re.search(r"\[call (\S+)", request.messages[-1]["content"][0]["text"])
    return tool("jev_recall", id=hit[1]) if hit else say("No call holds those words.")


# %%
pi.reset(compact=compact)
pi.compact(task)
run = pi.prompt(task, script=[tool("jev_recall", query=query), read_first_hit, say("I read it.")])
print("Sent to the model in the end:", fact in run.requests[-1].text)
run

# %% tags=["claim"]
assert fact not in run.requests[0].text, "the model starts without the name"
assert fact in run.requests[-1].text, "recall brings the name back"
assert run.calls[1].output.endswith(page.result), "the result comes back byte for byte"

# %% [markdown]
# A result comes back byte for byte, and no command runs again. That matters when the file has
# changed since, or the command had effects.
#
# ### The judge fails
#
# A full context has to be compacted somehow, so a failure hands the job back to Pi. Its model then
# writes the summary, which here is one scripted line.

# %%
pi.reset(compact=compact)
with jev.failing("timeout"):
    fallen_back = pi.compact(task, script=[say("We worked on the tea shop's stock code.")])
fallen_back

# %% tags=["claim"]
assert fallen_back.by == "pi", "Pi writes the summary when the judge fails"

# %% [markdown]
# ## What the library adds
#
# `Compactor` has two strategies. `threshold` follows iefnaf/pi-jev, and is a more careful version
# of `form`. The default, `budget`, fixes the size first, and uses the judge only to put the results
# in order.
#
# | | Our hook | `budget` |
# |---|---|---|
# | Size | Whatever the threshold gives | Fills its room, and stops there |
# | A dropped edit | Vanishes, while the model's "I fixed it" stays | Leaves a **trace**, as every call does: one line, with its id |
# | The next compaction | Contains the last summary, so it only grows | Is written afresh from the transcript, within a quarter of the context window |
# | A long span | One request, however large | Batches, split again if the server finds one too large |
#
# **Your turn.** The default budget is a third of the span. How low can you set it before no result
# is left? The words and the traces always stay, so there is a **minimum**, and any lower share gives
# the same summary.

# %% tags=["yours"]
budget_share = BUDGET_SHARE  # of the span, 0 to 1

# %% tags=["other"]
budget_share = 1

# %%
from pi_jev_demo import CompactionSettings, Compactor
from pi_jev_demo.display.compaction import overview

pi.reset(compact=Compactor(jev, CompactionSettings(budget_share=budget_share)))
budgeted = pi.compact(task)
overview(budgeted.decision)

# %% tags=["claim"]
defaults, stats = CompactionSettings(), budgeted.details["stats"]
assert (defaults.budget_share, defaults.window_share) == (1 / 3, 1 / 4), "the default shares"
assert defaults.truncate_head_chars == 300, "truncating keeps 300 characters"
assert stats["tokensAfter"] <= stats["budgetTokens"], "the summary stays within its budget"
least = Compactor(jev, CompactionSettings(budget_share=0)).draft(sample).details["stats"]
assert least["budgetTokens"] == least["minimumTokens"] > 0, "a minimum holds"
assert all(call.id in budgeted.summary for call in sample.calls), "every call leaves a trace"

# %% [markdown]
# Those sizes are the span's alone, without the tail or Pi's own instructions.
#
# Each decision records the judge's answer for every call (`keepResult`) and the form that the call
# got. Pi stores this with the summary, so that you can find out later why something was cut.
# [The manual](../docs/compaction.md) has the other fields, and the settings.

# %%
FIELDS = ["recallId", "tool", "keepResult", "form", "reason"]
display.table(budgeted.decision.details.get("decisions", [])[:6], FIELDS, label=budgeted.labels)

# %% [markdown]
# ## Is the judge worth asking?
#
# A transcript holds its own answer key. Cut it somewhere, and look at what the agent wrote
# afterwards. A path or an identifier that it used, and that only an old tool call held, is a
# **later-used fact**. Count how many of those a summary keeps.
#
# A bigger summary keeps more, so every strategy gets the same size. One cut gives only a handful of
# facts, so we pool several, and call each a **window**. The two strategies are compared with five
# **baselines**, which ask no judge:
#
# | Baseline | What it keeps |
# |---|---|
# | `recency` | The newest results |
# | `random` | Results chosen by chance: the mean of 20 tries |
# | `heads only` | The start of every result |
# | `drop all` | No result at all |
# | `oracle` | The results that hold the facts: it has seen the answer key |
#
# **Predict.** The simulated judge rates a result by the words that it shares with the last prompts.
# The facts are used after those prompts, often for another job. Will `budget` beat `random`?
#
# **Your turn.** After the sample, measure a long session of your own, from `~/.pi/agent/sessions`.
# It is sent out only if you also set `JUDGE` at the top to `"live"` or to a model's `provider/id`.

# %% tags=["yours"]
my_session = MY_SESSION  # or the path of a .jsonl file, in quotes; "" is the sample

# %% tags=["other"]
my_session = SAMPLE

# %%
from pi_jev_demo import Jev
from pi_jev_demo.display.compaction import counts, curves
from pi_jev_demo.policies.compaction.comparison import compare

transcript = read_transcript(my_session or SAMPLE)
print(*transcript.warnings, sep="\n", end="")
may_send = not my_session or JUDGE == "live" or "/" in JUDGE
comparison = compare(transcript.branch, jev if may_send else Jev("simulated"))
curves(comparison)

# %%
counts(comparison)

# %% tags=["claim"]
third = comparison.at(1 / 3)
assert (comparison.facts, third["budget"].kept) == (48, 6), "budget keeps 6 of 48 facts"
assert round(third["random"].kept) == 12, "random keeps about 12"
assert third["oracle"].kept == 24, "the oracle keeps 24"
assert third["random"].interval.low < third["budget"].interval.high, "their intervals overlap"
assert all(
    point.kept < comparison.at(point.share)["random"].kept
    for point in comparison.points
    if point.policy == "budget"
), "budget is behind random at every size"

# %% [markdown]
# On the sample, **the simulated judge does worse than chance**. Look at the table's 33% column, the
# default size: `budget` keeps 6 of the 48 facts, where `random` keeps about 12 and the oracle 24.
# It is behind `random` at every other size too. Sharing words with the task is a poor sign of what
# will be needed later.
#
# Each **interval** shows how far a count could move on other sessions like this one. They overlap,
# so 48 facts do not prove `budget` worse. But nothing here would justify paying for this judge.
#
# None of this is evidence about Jev, for which you need a live judge and a session of your own. And
# the measure counts exact strings: a good paraphrase gets no credit, while a bare list of
# identifiers would score well and help nobody.
#
# ## Exercises
#
# ### Exercise 1: fill a budget
#
# Write `fill(results, room)`, the heart of `budget`. Each result is `(name, p, size)`, oldest
# first. Go from the highest `p` down, the newer first in a tie, and take each result that still
# fits. Return the set of names.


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
    return {name for name, _, size in results if size <= room}


# %% tags=["wrong"]
def fill(results, room):
    taken = set()
    for name, _, size in sorted(results, key=lambda result: result[1])[::-1]:
        if size > room:
            break
        taken.add(name)
        room -= size
    return taken


# %% tags=["wrong"]
def fill(results, room):
    taken = set()
    for name, _, size in sorted(results, key=lambda result: -result[1]):
        if size <= room:
            taken.add(name)
            room -= size
    return taken


# %% tags=["wrong"]
def fill(results, room):
    taken = set()
    for name, _, size in sorted(results, key=lambda result: result[1] / result[2])[::-1]:
        if size <= room:
            taken.add(name)
            room -= size
    return taken


# %%
from cookbook import case, check

check(
    fill,
    case([("a", 0.9, 60), ("b", 0.6, 60)], 100, gives={"a"}, hint="What you take uses up room."),
    case([("a", 0.6, 30), ("b", 0.9, 90), ("c", 0.7, 30)], 99, gives={"b"}, hint="Rank by p only."),
    case([("a", 0.02, 10), ("b", 0.01, 60)], 100, gives={"a", "b"}, hint="There is no threshold."),
    case([("a", 0.9, 40), ("b", 0.6, 60)], 100, gives={"a", "b"}, hint="An exact fit is a fit."),
    case([("a", 0.9, 500), ("b", 0.6, 60)], 100, gives={"b"}, hint="Skip one that is too big."),
    case([("b", 0.5, 70), ("a", 0.5, 60)], 100, gives={"a"}, hint="The newer one wins a tie."),
    case([("a", 0.5, 60), ("b", 0.5, 70)], 100, gives={"b"}, hint="The newer one wins a tie."),
    case([("a", 1.0, 1)], 0, gives=set()),
    hint="Sort the results, then walk down the list and keep count of the room that is left.",
)

# %% [markdown]
# ### Exercise 2: keep the rules
#
# "Is it needed for this task?" goes out of date with the next task. A rule, such as the four event
# names, does not. Write a question for that, and a hook around it.
#
# - `RULE` is a noul that asks whether `output` states a rule that later work must follow.
# - `keep_rules(judge, span)` asks it about `describe(call)`, for one call at a time. From 0.5 up
#   the call's form is `keep`, and below that `trace`. Return the summary, as `compact` does.

# %% tags=["exercise"]
# BEGIN SOLUTION
RULE = Noul("Does `output` state a rule or a limit that later work must follow?")
# END SOLUTION


def keep_rules(judge, span):
    # BEGIN SOLUTION
    rated = {call.id: judge.ask(describe(call), rule=RULE).rule.noul for call in span.calls}
    return summarize(span, {id: "keep" if p >= 0.5 else "trace" for id, p in rated.items()})
    # END SOLUTION


# %% tags=["wrong"]
def keep_rules(judge, span):
    return {call.id: "keep" for call in span.calls}


# %% tags=["wrong"]
def keep_rules(judge, span):
    rated = {c.id: judge.ask(describe(c), q=Noul("Is it a rule?")).q.noul for c in span.calls}
    return summarize(span, {id: "keep" if p >= 0.5 else "trace" for id, p in rated.items()})


# %% tags=["wrong"]
def keep_rules(judge, span):
    rated = {c.id: judge.ask(describe(c), q=Noul("Is `output` a rule?")).q.noul for c in span.calls}
    return summarize(span, {id: "keep" if p >= 0.5 else "drop" for id, p in rated.items()})


# %% tags=["wrong"]
def keep_rules(judge, span):
    p = judge.ask(describe(span.calls[0]), q=Noul("Is `output` a rule?")).q.noul
    return summarize(span, {call.id: "keep" if p >= 0.5 else "trace" for call in span.calls})


# %%
from functools import partial

from cookbook import answering
from pi_jev_demo import read

FILES = {"STYLE.md": "Some history. " * 50 + "No floats for money.", "ci.log": "Built 12 files."}
ALL = ["STYLE.md", "No floats", "ci.log", "Built 12"]


def sent_afterwards(hook, judge):
    pi.reset(FILES, compact=partial(hook, judge))
    pi.new_session()
    pi.prompt("Look around", script=[*map(read, FILES), say("Done.")])
    pi.compact()
    request = pi.prompt("Go on", script=[say("Yes.")]).requests[0]
    return [words for words in ALL if words in request.text]


by_text = answering(lambda state: 0.9 if "floats" in str(state) else 0.1)
check(
    keep_rules,
    case(answering(1.0), gives=ALL, hint="Keep a rule whole, and return `summarize(...)`."),
    case(answering(1.0, about="output"), gives=ALL, hint="Name `output` in RULE, in backticks."),
    case(answering(0.49), gives=ALL[::2], hint="Below 0.5, a trace keeps just the file's name."),
    case(answering(0.5), gives=ALL, hint="Exactly 0.5 is enough."),
    case(by_text, gives=ALL[:3], hint="Each call needs an answer of its own."),
    through=sent_afterwards,
    hint="Make a dict from each call's id to its form.",
)

# %% [markdown]
# The check has Pi read two files and compact with your hook. Its result is the phrases in `ALL`
# that the model is then sent. Its judges have fixed answers, so it tests your code and not your
# wording. To try the wording, run `jev.ask(describe(page), rule=RULE)`, and the same for `log`.
#
# ## Lessons
#
# - Tool calls fill the context. Keep the words as they are, and choose among the results.
# - Fix the size in code, and let the judge rank. A threshold controls neither size nor growth.
# - A judge rates what matters now. Leave a trace and a way back for what will matter later.
# - When the judge fails, Pi's own summary is better than none.
# - A judge can lose to chance. Compare them at equal size before you pay for one.
#
# Next, [chapter 05](05_routing.ipynb) decides which model gets that context, and what it costs to
# change.
