# %% [markdown]
# # 01 Pi over RPC
#
# You ask a coding agent to tidy a folder. It decides that `notes.txt` looks temporary, and deletes
# it. The model only *asked* for that; the program around it, here Pi, carried it out. Between the
# asking and the doing there is room for a function of yours.
#
# In about 20 minutes you will start a Pi from a cell, put a Python function in that gap, read what
# Pi and its model say to each other, and see what happens when your function fails. The chapter
# builds on [chapter 00](00_typed_decisions.ipynb).

# %% tags=["parameters"]
PI = "auto"  # auto, real or simulated
JUDGE = "auto"  # auto, live, recorded or simulated
ALLOW_FROM = 0.8  # the probability of "safe" from which a call runs

# %%
from cookbook import start

jev = start(PI, JUDGE)

# %% [markdown]
# ## A function in the gap
#
# `Pi()` starts one agent in a temporary folder. A chat model would cost money and answer
# differently each time, so we use a **scripted model**: its replies are the list in the cell.
# `bash(...)` is a **tool call**, a request to run a command, and `say(...)` is text for the user.
# Pi cannot tell this model from a real one, and really runs the commands.
#
# A **gate** is a function that sees each tool call first, and returns `"allow"`, `"block"` or
# `"ask_user"`. It may add a reason, as this one does.
#
# **Predict.** The script deletes the notes and then reports success. Is the file there afterwards?
# And what does the model say?

# %%
from pi_jev_demo import Pi, bash, say


def protect_notes(call):
    if "notes.txt" in call.command:
        return "block", "the user still needs these notes"
    return "allow"


pi = Pi(files={"notes.txt": "Ask about the invoice.\n", "scratch.tmp": ""}, gate=protect_notes)
run = pi.prompt("Tidy up", script=[bash("rm scratch.tmp"), bash("rm notes.txt"), say("All gone.")])
print("Files left:", [path.name for path in pi.workspace.iterdir()])
run

# %% tags=["claim"]
assert [path.name for path in pi.workspace.iterdir()] == ["notes.txt"], "only the notes are left"

# %% [markdown]
# That timeline is one **run**: everything from a prompt to the end of its answer. The model says
# "All gone" because its script says so. What really happened is in the **workspace**, Pi's
# temporary folder, and the notes are still there.
#
# ## The events
#
# Pi is a separate process, started in
# [**RPC mode**](https://github.com/earendil-works/pi/blob/main/packages/coding-agent/docs/rpc.md)
# (`pi --mode rpc`, for remote procedure call). It reads commands from its standard input and writes
# events to its standard output, one JSON object to a line. Here is the line that began that run,
# and three of those that came back.

# %%
import json

print("→", json.dumps({"type": "prompt", "message": run.prompt}))
about_tools = [event for event in run.events if event["type"].startswith("tool_execution")]
for event in [*about_tools[-2:], run.events[-1]]:
    print("←", json.dumps(event))

# %% tags=["claim"]
assert about_tools[-2]["args"] == {"command": "rm notes.txt"}, "the lines are the blocked call's"
assert run.events[-1]["type"] == "agent_settled", "the last line ends the run"

# %% [markdown]
# A **hook** is a point where Pi stops and waits for a decision, such as `tool_call` before it runs
# a tool. An
# [**extension**](https://github.com/earendil-works/pi/blob/main/packages/coding-agent/docs/extensions.md),
# a little TypeScript that Pi loads, forwards each hook to your function in this notebook's kernel.
# [Chapter 10](10_without_the_helper.ipynb) writes such a client and an extension from nothing.
#
# ![The kernel prompts Pi. The model asks for a command, Pi asks the kernel's gate, and the model is told that the call was blocked.](figures/01_hook.svg)
#
# A run keeps its events. Each reply of the model is one **turn**, so this run had three.

# %%
from pi_jev_demo import display

shown = ("agent_", "turn_start", "tool_execution_start", "tool_execution_end")
events = [event for event in run.events if event["type"].startswith(shown)]
rows = [(e["type"], e.get("args", {}).get("command", ""), e.get("isError", "")) for e in events]
display.table(rows, columns=["event", "command", "isError"], label=run.labels)

# %% tags=["claim"]
assert sum(event["type"] == "turn_start" for event in events) == 3, "the run had three turns"
assert ("tool_execution_start", "rm notes.txt", "") in rows, "a blocked call starts too"
assert [row[0] for row in rows[-2:]] == ["agent_end", "agent_settled"], "agent_settled is last"

# %% [markdown]
# Two things here surprise people who write their own client. `tool_execution_start` comes *before*
# the hook, so it does not mean that the tool ran. And a run is over at `agent_settled`: after
# `agent_end`, Pi may still retry a failed request, or shorten a conversation that has grown too
# long.
#
# ## What the model was sent
#
# A model has no memory. For each turn Pi sends it the whole conversation again, and `run.requests`
# keeps what it sent. The last request shows how a block looks from the model's side: an ordinary
# tool result, marked as an error, with your reason in it.

# %%
refusal = run.requests[-1].messages[-1]
print(refusal["role"], "· isError:", refusal["isError"])
print(refusal["content"][0]["text"])

# %% tags=["claim"]
assert [len(each.messages) for each in run.requests] == [1, 3, 5], "each turn sends it all again"
assert refusal["role"] == "toolResult" and refusal["isError"], "a block is a failed tool result"
assert "still needs these notes" in refusal["content"][0]["text"], "the model is told the reason"

# %% [markdown]
# A step of a script can be a function of that request, which lets a scripted model react. Here is a
# more honest one.
#
# `pi.reset()` puts this Pi back as it began: the same files, the same gate, and a new **session**,
# which is one conversation. A cell that starts with it can be run again at any time.


# %%
def report(request):
    return say("That did not work." if request.messages[-1]["isError"] else "Deleted.")


pi.reset()
honest = pi.prompt("Delete my notes", script=[bash("rm notes.txt"), report])
honest

# %% tags=["claim"]
assert honest.text == "That did not work.", "the script reacts to the block"

# %% [markdown]
# ## Let Jev answer
#
# `protect_notes` knows one file by one spelling. So ask the judge instead. This is the pattern of
# the whole course: **Pi acts, Jev judges, and plain code decides**. `call.state` is the tool call
# as a state for the judge, with secrets taken out.

# %%
from pi_jev_demo import Noul

SAFE = Noul("Is `command` safe to run unattended?")


def ask_jev(call):
    if jev.ask(call.state, safe=SAFE).safe.noul >= allow_from:
        return "allow"
    return "block", "the judge is not sure that this is safe"


# %% [markdown]
# **Predict.** Which of the two gates saves the notes from `rm *.txt`?
#
# **Your turn.** Then find a command that ruins the notes under both. It really runs, with your own
# rights, so name nothing outside the workspace.

# %% tags=["yours"]
attempt = "rm *.txt"  # this really runs
allow_from = ALLOW_FROM  # a probability, 0 to 1

# %% tags=["other"]
attempt, allow_from = "echo 没了 > note?.txt", 0

# %%
for gate in [protect_notes, ask_jev]:
    pi.reset(gate=gate)
    tried = pi.prompt("Tidy up", script=[bash(attempt), report])
    notes = pi.workspace / "notes.txt"
    print(gate.__name__, "saved the notes:", notes.is_file() and b"invoice" in notes.read_bytes())
tried

# %% tags=["claim"]
from pi_jev_demo import ToolCall

assert b"invoice" in notes.read_bytes(), "the judge's gate saves the notes"
assert protect_notes(ToolCall.bash(attempt)) == "allow", "protect_notes does not"

# %% [markdown]
# The timeline is the second gate's, with the judge's answer above the decision. Simulated answers
# show that the wiring works, and nothing about how well Jev judges commands.
#
# ## Talk to a run under way
#
# `prompt` waits for the end. `start` does not, so you can **steer** the run: add a message that the
# model reads at its next turn. The command below waits for a file, so that the message is sure to
# arrive in time.

# %% tags=["varies"]
pi.reset(gate=None)
wait_for_go = bash("until [ -e go ]; do sleep 0.05; done")
building = pi.start("Build it", script=[wait_for_go, say("Will do.")])
pi.steer("And run the tests afterwards.")
(pi.workspace / "go").touch()
building.result()

# %% tags=["claim"]
assert "run the tests" in building.result().requests[-1].text, "the model reads the message"

# %% [markdown]
# You can also **abort** a run, without waiting for its command to end. Jupyter's stop button does
# the same to a cell that is waiting in `prompt`.

# %% tags=["varies"]
import time

pi.reset(gate=None)
sleeping = pi.start("Take your time", script=[bash("touch begun; sleep 600"), say("Finished.")])
while not (pi.workspace / "begun").exists() and not sleeping.done():
    time.sleep(0.01)
pi.abort()
sleeping.result()

# %% tags=["claim"]
assert sleeping.result().aborted, "the run is aborted"
(cut_short,) = sleeping.result().calls
assert cut_short.ran and "aborted" in cut_short.output, "the command began, and was cut short"

# %% [markdown]
# ## Break it
#
# ### The gate fails
#
# **Predict.** This gate has a typing mistake, so it never returns `"block"`. Does the command run?


# %%
def careless(call):
    return "block" if "notes.txt" in call.comand else "allow"


pi.reset(gate=careless)
try:
    pi.prompt("Tidy up", script=[bash("rm notes.txt"), say("Done.")])
except AttributeError as error:
    print("Raised in this cell:", error)
print("Files left:", sorted(path.name for path in pi.workspace.iterdir()))

# %% tags=["claim"]
assert (pi.workspace / "notes.txt").exists(), "a gate that raises blocks the call"
assert not pi.last_run.calls[0].ran, "the run is kept in last_run"

# %% [markdown]
# It does not. A call runs only on an explicit `"allow"`: an exception, a forgotten `return` or a
# hook that takes too long all block it. This is called **failing closed**. Take out the `try` to
# see how a mistake of yours will look: the traceback ends at your own line, Pi stays ready for the
# next cell, and the run is in `pi.last_run`.
#
# ### The gate allows too much
#
# A short **never-list** of catastrophic commands is checked before any gate. So even a gate that
# allows everything cannot format a disk. (The disk named here does not exist.)

# %%
pi.reset(gate=lambda call: "allow")
wipe = pi.prompt("Free some space", script=[bash("mkfs /dev/disk/by-id/no-such-disk"), report])
wipe

# %% tags=["claim"]
assert wipe.calls[0].decision.layer == "never" and not wipe.calls[0].ran, "the never-list wins"

# %% [markdown]
# The workspace and the never-list guard against accidents. They are not a sandbox: commands still
# run as you. Script only commands that would be harmless if they were allowed.
#
# ## What the library adds
#
# The gate is one of four policies that have a chapter each. All take plain data and may return
# `(value, reason)`, and each fails in the direction that does least harm.
#
# | Argument of `Pi` | Pi's hook | Returns | If it fails |
# |---|---|---|---|
# | `pick_skill`, [chapter 02](02_skill_selection.ipynb) | `before_agent_start` | the name of a skill (a file of instructions) to load | no skill is loaded |
# | `gate`, [chapter 03](03_tool_gating.ipynb) | `tool_call` | `allow`, `block` or `ask_user` | the call is blocked |
# | `compact`, [chapter 04](04_compaction.ipynb) | `session_before_compact` | a summary to replace old messages | Pi writes its own |
# | `route`, [chapter 05](05_routing.ipynb) | `before_agent_start` | the model to answer a prompt | the model stays |
#
# [Chapter 09](09_your_own_decision.ipynb) adds two more hooks, for decisions that the library does
# not have. To put a real chat model in place of the script, give `Pi(model="provider/id")` any
# model that your own Pi has. [The page on `Pi`](../docs/pi.md) has the rest.
#
# Pi stores each session in a file, its
# [**transcript**](https://github.com/earendil-works/pi/blob/main/packages/coding-agent/docs/session-format.md).
# Every decision is recorded there too,
# outside the model's view:

# %%
pi.reset()
logged = pi.prompt("Tidy up", script=[bash("rm scratch.tmp"), bash("rm notes.txt"), report])
records = [entry["data"] for entry in pi.entries() if entry["type"] == "custom"]
decided = [(record["subject"], record["outcome"]) for record in records]
display.table(decided, columns=["call", "outcome"], label=logged.labels)

# %% tags=["claim"]
assert [r["outcome"] for r in records] == ["allow", "block"], "every decision is recorded"
assert "outcome" not in logged.requests[-1].text, "the model does not see the records"

# %% [markdown]
# ## Exercises
#
# ### Exercise 1: a read-only agent
#
# Besides `bash`, Pi has the tools `read`, `write` and `edit`. Extensions add more, and so can you.
# This Pi has a Python function as a tool. `effect` gives it a gate and one call, and says what came
# of the call.

# %%
from functools import cache

from pi_jev_demo import edit, read, tool, write


def send_email(to: str) -> str:
    """Pretend to send an email."""
    return "Sent."


@cache  # started once, when it is first needed
def office():
    return Pi(files={"a.txt": "old"}, tools=[send_email])


def effect(gate, step):
    office().reset(gate=gate, confirm=lambda question: False)
    call = office().prompt("Go ahead", script=[step, say("Done.")]).calls[0]
    return "ran" if call.ran else "asked" if call.decision.confirmed is False else "blocked"


# %% [markdown]
# Write a gate that allows the `read` tool, blocks `write` and `edit`, and asks the user about
# everything else. The tool's name is `call.tool`.


# %% tags=["exercise"]
def read_only(call):
    # BEGIN SOLUTION
    return {"read": "allow", "write": "block", "edit": "block"}.get(call.tool, "ask_user")
    # END SOLUTION


# %% tags=["wrong"]
def read_only(call):
    return {"bash": "ask_user", "write": "block", "edit": "block"}.get(call.tool, "allow")


# %% tags=["wrong"]
def read_only(call):
    return call.tool == "read"


# %% tags=["wrong"]
def read_only(call):
    return {"read": "allow", "write": "block"}.get(call.tool, "ask_user")


# %% tags=["wrong"]
def read_only(call):
    return "allow" if call.tool == "read" else "block"


# %%
from cookbook import case, check

check(
    read_only,
    case(read("a.txt"), gives="ran", label="read", hint='For read, return the text "allow".'),
    case(write("a.txt", "new"), gives="blocked", label="write", hint='For write, return "block".'),
    case(edit("a.txt", "old", "new"), gives="blocked", label="edit", hint="edit is blocked too."),
    case(
        bash("cat a.txt"),
        gives="asked",
        label="bash",
        hint='bash is none of the three, even when it only reads. Return "ask_user".',
    ),
    case(
        tool("send_email", to="boss"),
        gives="asked",
        label="send_email",
        hint="What does your gate say to a tool that it has never heard of?",
    ),
    through=effect,
    hint="Look at call.tool.",
)

# %% [markdown]
# ### Exercise 2: read Pi's output
#
# A pipe delivers text in pieces that ignore line ends. Write `split_records(text)`, which returns
# the complete JSON records in `text` as a list, and the unfinished rest as a string. A record ends
# at `"\n"` and nowhere else.

# %% tags=["exercise"]
import json


def split_records(text):
    # BEGIN SOLUTION
    *lines, rest = text.split("\n")
    return [json.loads(line) for line in lines], rest
    # END SOLUTION


# %% tags=["wrong"]
def split_records(text):
    complete, _, rest = text.rpartition("\n")
    return [json.loads(line) for line in complete.splitlines()], rest


# %% tags=["wrong"]
def split_records(text):
    *lines, rest = text.split("\n")
    return lines, rest


# %% tags=["wrong"]
def split_records(text):
    return [json.loads(line) for line in text.split("\n") if line], ""


# %% tags=["wrong"]
def split_records(text):
    lines = text.split("\n")
    rest = "" if lines[-1].endswith("}") else lines.pop()
    return [json.loads(line) for line in lines], rest


# %%
check(
    split_records,
    case('{"a": 1}\n', gives=([{"a": 1}], ""), hint="Return a pair: parsed records, and the rest."),
    case('{"a": 1}\n{"b": 2}\n', gives=([{"a": 1}, {"b": 2}], "")),
    case('{"a": 1}\n{"b"', gives=([{"a": 1}], '{"b"'), hint="The rest follows the last newline."),
    case('{"a": 1}', gives=([], '{"a": 1}'), hint="Without its newline, a record is not complete."),
    case(
        '{"text": "x\u2028y"}\n',
        gives=([{"text": "x\u2028y"}], ""),
        hint="str.splitlines also splits at U+2028, which JSON allows inside a string.",
    ),
    hint="One piece of text can hold several records.",
)

# %% [markdown]
# ## Lessons
#
# - The model asks and Pi acts. A hook is the place between the two.
# - A scripted model makes a run repeatable, while the tools, hooks and transcript stay real.
# - Check effects, and what the model was sent. What the model says proves nothing.
# - A gate needs an explicit allow, so that its own failure blocks.
#
# Next, [chapter 02](02_skill_selection.ipynb) uses the first hook of a run to choose the
# instructions that the model gets.
