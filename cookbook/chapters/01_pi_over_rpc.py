# %% [markdown]
# # 01 Pi over RPC
#
# You ask a coding agent to tidy a folder. It decides that `notes.txt` looks like scratch, and
# deletes it. The model only *asked* for that; the program around it, here Pi, carried it out.
# Between the asking and the doing there is room for a function of yours.
#
# In about 20 minutes you will start a Pi from a cell, put a Python function in that gap, read what
# Pi and its model say to each other, and see what happens when your function fails. The chapter
# builds on [chapter 00](00_typed_decisions.ipynb).

# %% tags=["parameters"]
PI = "auto"  # auto, real or simulated
JUDGE = "auto"  # auto, live, recorded or simulated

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
# `"ask_user"`.
#
# **Predict.** The script deletes the notes and then reports success. Is the file there afterwards?
# And what does the model say?

# %%
from pi_jev_demo import Pi, bash, say


def protect_notes(call):
    return "block" if "notes.txt" in call.command else "allow"


pi = Pi(files={"notes.txt": "Ask about the invoice.\n", "scratch.tmp": ""}, gate=protect_notes)
run = pi.prompt("Tidy up", script=[bash("rm scratch.tmp"), bash("rm notes.txt"), say("All gone.")])
run

# %% [markdown]
# That timeline is one **run**: everything from a prompt to the end of its answer. The model says
# "All gone" because its script says so. To learn what happened, look in the **workspace**, Pi's
# temporary folder:

# %%
left = [path.name for path in pi.workspace.iterdir()]
assert left == ["notes.txt"]
left

# %% [markdown]
# ## The events
#
# Pi is a separate process, started in **RPC mode** (`pi --mode rpc`, for remote procedure call). It
# reads commands from its standard input and writes events to its standard output, one JSON object
# to a line.
#
# A **hook** is a point where Pi stops and waits for a decision, such as `tool_call` before it runs
# a tool. An **extension**, a little TypeScript that Pi loads, forwards each hook to your function
# in this notebook's kernel.
#
# ![The kernel prompts Pi. The model asks for a command, Pi asks the kernel's gate, and the model is told that the call was blocked.](figures/01_hook.svg)
#
# A run keeps its events. Each reply of the model is one **turn**, so this run had three.

# %%
from pi_jev_demo import display

shown = ("agent_", "turn_start", "tool_execution_start", "tool_execution_end")
events = [event for event in run.events if event["type"].startswith(shown)]
assert sum(event["type"] == "turn_start" for event in events) == 3
rows = [(e["type"], e.get("args", {}).get("command", ""), e.get("isError", "")) for e in events]
display.table(rows, columns=["event", "command", "isError"], label=run.labels)

# %% [markdown]
# Two things here catch people who write their own client. `tool_execution_start` comes *before* the
# hook, so it does not mean that the tool ran. And a run is over at `agent_settled`: after
# `agent_end`, Pi may still retry a failed request, or shorten a conversation that has grown too
# long.
#
# ## What the model was sent
#
# A model has no memory. For each turn Pi sends it the whole conversation again, and `run.requests`
# keeps what it sent. The last request shows how a block looks from the model's side: an ordinary
# tool result, marked as an error.

# %%
assert [len(request.messages) for request in run.requests] == [1, 3, 5]

refusal = run.requests[-1].messages[-1]
print(refusal["role"], "· isError:", refusal["isError"])
print(refusal["content"][0]["text"])

# %% [markdown]
# A step of a script can be a function of that request, which lets a scripted model react. Here is a
# more honest one. A **session** is one conversation: `new_session` starts another, with the same
# process and the same files.


# %%
def report(request):
    return say("I was not allowed to." if request.messages[-1]["isError"] else "Deleted.")


pi.new_session()
pi.prompt("Delete my notes", script=[bash("rm notes.txt"), report])

# %% [markdown]
# ## Let Jev answer
#
# `protect_notes` knows one file by one spelling, and `rm *.txt` gets past it. So ask the judge
# instead. This is the pattern of the whole course: **Pi acts, Jev judges, and plain code decides**.
#
# `call.state` is the tool call as a state for the judge, with secrets taken out. `pi.use` swaps a
# hook's function without a restart.

# %%
from pi_jev_demo import Noul


def ask_jev(call):
    answers = jev.ask(call.state, safe=Noul("Is `command` safe to run unattended?"))
    return "allow" if answers.safe.noul >= 0.8 else "block"


# %%
pi.use(gate=ask_jev)
run = pi.prompt("What is here?", script=[bash("ls"), bash("rm *.txt"), say("Done.")])
assert all(call.ran == (call.decision.outcome == "allow") for call in run.calls)
run

# %% [markdown]
# The timeline now shows the judge's answer above each decision. Simulated answers show that the
# wiring works, and nothing about how well Jev judges commands.
#
# ## Talk to a run under way
#
# `prompt` waits for the end. `start` does not, so you can **steer** the run: add a message that the
# model reads at its next turn. The command below waits for a file, so that the message is sure to
# arrive in time.

# %% tags=["varies"]
pi.use(gate=None)
wait_for_go = bash("until [ -e go ]; do sleep 0.05; done")
pending = pi.start("Build it", script=[wait_for_go, say("Will do.")])
pi.steer("And run the tests afterwards.")
(pi.workspace / "go").touch()

assert "run the tests" in pending.result().requests[-1].text
pending.result()

# %% [markdown]
# You can also **abort** a run, without waiting for its command to end.

# %% tags=["varies"]
pending = pi.start("Take your time", script=[bash("sleep 600"), say("Finished.")])
pi.abort()
assert pending.result().aborted
pending.result()

# %% [markdown]
# ## Break it
#
# ### The gate fails
#
# **Predict.** This gate has a typing mistake, so it never returns `"block"`. Does the command run?


# %%
def careless(call):
    return "block" if call.comand.startswith("touch") else "allow"


pi.use(gate=careless)
try:
    pi.prompt("Leave a mark", script=[bash("touch mark"), say("Done.")])
except AttributeError as error:
    print("Raised in this cell:", error)

assert not (pi.workspace / "mark").exists()

# %% [markdown]
# It does not. A call runs only on an explicit `"allow"`: an exception, a forgotten `return` or a
# hook that takes too long all block it. This is called **failing closed**. Without the `try`, you
# would see your own traceback.
#
# ### The gate allows too much
#
# A short **never-list** of catastrophic commands is checked before any gate. So even a gate that
# allows everything cannot format a disk. (The disk named here does not exist.)

# %%
pi.use(gate=lambda call: "allow")
run = pi.prompt("Free some space", script=[bash("mkfs /dev/disk/by-id/no-such-disk"), say("Done.")])
assert not run.calls[0].ran
run

# %% [markdown]
# The workspace and the never-list guard against accidents. They are not a sandbox: commands still
# run as you. Script only commands that would be harmless if they were allowed.
#
# ## What the library adds
#
# The gate is one of four policies that `Pi` accepts, and each has a chapter. Each takes plain data,
# and each fails in the direction that does least harm.
#
# | Argument of `Pi` | Pi's hook | Returns | If it fails |
# |---|---|---|---|
# | `pick_skill`, [chapter 02](02_skill_selection.ipynb) | `before_agent_start` | the name of a skill (a file of instructions) to load | no skill is loaded |
# | `gate`, [chapter 03](03_tool_gating.ipynb) | `tool_call` | `allow`, `block` or `ask_user` | the call is blocked |
# | `compact`, [chapter 04](04_compaction.ipynb) | `session_before_compact` | a summary to replace old messages | Pi writes its own |
# | `route`, [chapter 05](05_routing.ipynb) | `before_agent_start` | the model to answer a prompt | the model stays |
#
# To put a real chat model in place of the script, give `Pi(model="provider/id")` any model that
# your own Pi has.
#
# Pi stores each session in a file, its **transcript**. Every decision is recorded there too,
# outside the model's view:

# %%
records = [entry["data"] for entry in pi.entries() if entry["type"] == "custom"]
pi.close()
display.table(records, columns=["subject", "outcome", "judge"])

# %% [markdown]
# ## Exercises
#
# ### Exercise 1: a read-only agent
#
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


# %%
from cookbook import case, check
from pi_jev_demo import ToolCall

check(
    read_only,
    case(ToolCall("read", {"path": "a.py"}), gives="allow", label="read a.py"),
    case(ToolCall("edit", {"path": "a.py"}), gives="block", label="edit a.py"),
    case(ToolCall("write", {"path": "a.py"}), gives="block", label="write a.py"),
    case(ToolCall.bash("cat a.py"), gives="ask_user", label="bash: cat a.py"),
    case(ToolCall("send_email", {}), gives="ask_user", label="a tool called send_email"),
    hint="Extensions add tools that you have never heard of. What does your gate say to those?",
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


# %%
check(
    split_records,
    case('{"a": 1}\n{"b": 2}\n', gives=([{"a": 1}, {"b": 2}], "")),
    case('{"a": 1}\n{"b"', gives=([{"a": 1}], '{"b"')),
    case('{"a": 1}', gives=([], '{"a": 1}'), hint="Without its newline, a record is not complete."),
    case(
        '{"text": "x\u2028y"}\n',
        gives=([{"text": "x\u2028y"}], ""),
        hint="str.splitlines also splits at U+2028, which JSON allows inside a string.",
    ),
    hint="Whatever follows the last newline is the rest.",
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
