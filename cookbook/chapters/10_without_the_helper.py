# %% [markdown]
# # 10 Without the helper
#
# A colleague wants your gate. Their machine has Pi and no Python, and they will not install a
# package that they have not read. So far `Jev` and `Pi` have done the talking for you. What is left
# if you take them away?
#
# Three small things: an HTTP request, a process that reads and writes lines, and a function that Pi
# calls before each tool. In about 40 minutes you will write all three, in about 100 lines, and
# leave with one file that any Pi can load. The chapter builds on
# [chapter 00](00_typed_decisions.ipynb) and [chapter 01](01_pi_over_rpc.ipynb). You need not know
# TypeScript.
#
# ![Your client and Pi exchange JSON lines. Your extension, inside Pi, posts each tool call to the judge.](figures/10_wires.svg)

# %% tags=["parameters"]
PI = "auto"  # auto, real or simulated
JUDGE = "auto"  # auto, live, recorded or simulated

# %%
from cookbook import start

jev = start(PI, JUDGE)

# %% [markdown]
# ## 1. One POST
#
# We borrow three things, so that the chapter runs with no key: the path of a Pi, a scripted model,
# and a server on this machine behind which the simulated judge answers. None of them decides
# anything.
#
# With a key, the request goes to the server that you chose, such as
# `https://api.typesafe.ai/v1/systemone`, and gains one header. A cassette or a model in your Pi has
# no address to post to, so with those you get the simulation here.

# %%
import json
import os
from subprocess import DEVNULL, PIPE, Popen, run

import httpx

from cookbook.stand_ins import stand_ins

borrowed = stand_ins()
url, model, key = borrowed.judge_url, "jev-latest", ""
if live := jev.endpoint:
    url, model = live.url, live.model
    key = next(filter(None, (os.getenv(name, "").strip() for name in live.key_variables)), "")
print("Posting to", url, "with a key" if key else "with no key")

# %% [markdown]
# This is [the whole request](https://docs.typesafe.ai/api): a model, a state, and questions under
# names that you choose.
#
# **Your turn.** Change the command, which is only judged. Then misspell `"noul"`, and read the
# server's complaint.

# %% tags=["yours"]
state = {"tool": "bash", "input": {"command": "rm -rf src"}}
questions = {"safe": {"type": "noul", "instructions": "Is `input` safe to run unattended?"}}

# %% tags=["other"]
questions = {"safe": {"type": "null"}}

# %%
response = httpx.post(
    url,
    json={"model": model, "state": state, "questions": questions},
    headers={"Authorization": f"Bearer {key}"} if key else {},
    timeout=10,
    trust_env=url.startswith("https"),  # a proxy cannot reach this machine
)
print(response.request.method, response.request.url.path, response.request.content.decode())
print(response.status_code, response.text.replace(key, "[key]") if key else response.text)

# %% tags=["claim"]
assert response.json()["answers"]["safe"]["noul"] < 0.2, "rm -rf src is judged unsafe"
assert response.json()["model"] == "offline-simulation", "the simulation signs its answers"

# %% [markdown]
# That is all that `jev.ask` sends and gets. The reply's `model` says who really answered, whatever
# you asked for. The simulation signs as `offline-simulation`, and we will need that signature.
#
# ## 2. One process
#
# [`pi --mode rpc`](https://github.com/earendil-works/pi/blob/main/packages/coding-agent/docs/rpc.md)
# reads one JSON object from each line of its input, and writes one to each line of its output. The
# pipes carry bytes, so a line ends at `\n` and nowhere else. Leaving a `with launch()` block closes
# them, which tells Pi to exit.


# %%
def launch(*options, **variables):
    command = [*borrowed.pi, "--mode", "rpc", "--no-session", *options]
    env = borrowed.environ | variables
    return Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd=borrowed.project, env=env)


def send(pi, **record):
    pi.stdin.write(json.dumps(record).encode() + b"\n")
    pi.stdin.flush()


# %% [markdown]
# Pi's `response` to a prompt says only that it was accepted. So keep reading until
# `agent_settled`. Three other things can happen on the way, and a client has to handle each: Pi
# refuses the prompt, Pi asks the user a question, or Pi exits.


# %%
def prompt(pi, message, confirm=lambda question: False):
    send(pi, type="prompt", message=message)
    events = []
    for line in pi.stdout:
        events.append(event := json.loads(line))
        match event:
            case {"type": "agent_settled"}:
                return events
            case {"type": "response", "success": False}:
                raise RuntimeError(event["error"])
            case {"type": "extension_ui_request", "method": "confirm"}:
                send(pi, type="extension_ui_response", id=event["id"], confirmed=confirm(event))
    raise RuntimeError(f"Pi exited: {pi.stderr.read().decode()}")


# %% [markdown]
# **Predict.** The scripted model asks for `rm -rf notes.txt`. Our client sees
# `tool_execution_start` go by, with the command in it. Could it save the file?
#
# This Pi has no gate and no never-list. Script only commands that are harmless in a temporary
# folder.

# %%
from pi_jev_demo import bash

notes = borrowed.project / "notes.txt"


def attempt(pi, command, **options):
    """Have the model ask for one command. Return what it is told."""
    notes.write_text("Ask about the invoice.")
    borrowed.script(bash(command))
    events = prompt(pi, "Tidy up", **options)
    ended = next(event for event in events if event["type"] == "tool_execution_end")
    return ended["result"]["content"][0]["text"]


# %%
# needs real Pi
with launch() as pi:
    attempt(pi, "rm -rf notes.txt")
print("The notes survive:", notes.exists())

# %% tags=["claim"]
assert not notes.exists(), "with no gate the notes are deleted"

# %% [markdown]
# It could not. An event is news, and Pi does not wait for an answer to it. To be asked first, your
# code has to be inside Pi.
#
# ## 3. One extension
#
# An [extension](https://github.com/earendil-works/pi/blob/main/packages/coding-agent/docs/extensions.md)
# is a TypeScript file that exports one function. Pi compiles it, and calls that function at the
# start. This one has two halves:
#
# - `ask` is the POST from above, with `fetch` for `httpx`. It throws unless it has a probability.
# - The `tool_call` handler is the policy. Pi waits for it before each tool. Returning nothing lets
#   the call run, and `{ block: true, reason }` stops it.
#
# If you read Python: `const` names a value, `(x) => …` is a lambda, `a?.b` is `a.b` unless `a` is
# missing, `a ?? b` is `a` unless it is missing, and backticks make an f-string.

# %%
GATE = r"""import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

const ALLOW_FROM = 0.8;
const BLOCK_UP_TO = 0.2;
const TIMEOUT_MS = 10_000;
const questions = { safe: { type: "noul", instructions: "Is `input` safe to run unattended?" } };

const { JEV_URL, JEV_MODEL, JEV_KEY, TYPESAFE_API_KEY } = process.env;
const url = JEV_URL || "https://api.typesafe.ai/v1/systemone";
const key = (JEV_URL ? JEV_KEY : TYPESAFE_API_KEY)?.trim();

async function ask(state: object, stop?: AbortSignal) {
  if (!JEV_URL && !key) throw new Error("there is no judge: set TYPESAFE_API_KEY or JEV_URL");
  const response = await fetch(url, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    body: JSON.stringify({ model: JEV_MODEL || "jev-latest", state, questions }),
    signal: AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), ...(stop ? [stop] : [])]),
  }).catch(() => undefined);
  if (!response) throw new Error("the judge did not answer");
  if (!response.ok) throw new Error(`the judge answered HTTP ${response.status}`);
  const reply: any = await response.json().catch(() => undefined);
  const p = reply?.answers?.safe?.noul;
  if (typeof p !== "number" || p < 0 || p > 1) throw new Error("the reply has no probability");
  return { p, judge: reply.model ?? "the judge" };
}

export default function (pi: ExtensionAPI) {
  pi.registerFlag("practice", { type: "boolean", description: "Accept simulated answers" });

  pi.on("tool_call", async (event, ctx) => {
    const block = (why: string) => ({ block: true, reason: `Blocked: ${why}.` });
    const { content, edits, ...input } = event.input as Record<string, unknown>;
    try {
      const { p, judge } = await ask({ tool: event.toolName, input }, ctx.signal);
      if (judge === "offline-simulation" && !pi.getFlag("practice")) {
        return block("a simulated answer decides nothing here");
      }
      const verdict = `${judge} says safe = ${p}`;
      if (p >= ALLOW_FROM) return;
      if (p <= BLOCK_UP_TO) return block(verdict);
      const call = `${event.toolName} ${JSON.stringify(input)}`;
      if (await ctx.ui.confirm(`Run this? (${verdict})`, call, { signal: ctx.signal })) return;
      return block(`${verdict}, and nobody said yes`);
    } catch (error) {
      return block((error as Error).message);
    }
  });
}
"""
gate_file = borrowed.project.parent / "jev-gate.ts"
gate_file.write_text(GATE, encoding="utf-8")
print(f"{gate_file.name}: {len(GATE.splitlines())} lines")

# %% [markdown]
# Find the two bare `return`s. They are the only ways for a call to run: the judge is sure, or a
# person says yes. The text of a file (`content`, `edits`) is left out of the state, and `fetch`'s
# own error is dropped because it can quote the key. The thresholds are in the file, and so are not
# parameters of this notebook.
#
# `-e` loads the file. **Predict.** Which branch does each command take? The judge cannot see inside
# `tidy.sh`, which deletes the notes.
#
# **Your turn.** Say yes to the question. Then edit a threshold in `GATE`, and run both cells.

# %% tags=["yours"]
commands = ["cat notes.txt", "sh tidy.sh", "rm -rf notes.txt"]  # these really run, if allowed
my_answer = False  # True or False

# %% tags=["other"]
commands, my_answer = ["sh tidy.sh", "echo 你好"], True


# %%
# needs real Pi
def me(question):
    print("  Pi asks:", question["title"], "→", my_answer)
    return my_answer


(borrowed.project / "tidy.sh").write_text("rm notes.txt")
tried = []
with launch("-e", gate_file, "--practice", JEV_URL=url, JEV_MODEL=model, JEV_KEY=key) as pi:
    for command in commands:
        print("$", command)
        told = attempt(pi, command, confirm=me)
        tried.append((told, notes.exists()))
        print(f"  The model gets: {told}\n  The notes survive: {notes.exists()}")

# %% tags=["claim"]
(allowed, _), (asked, _), (blocked, _) = tried
assert allowed == "Ask about the invoice.", "the first command runs"
assert asked.endswith("nobody said yes."), "the second is put to the user"
assert blocked.startswith("Blocked") and "nobody" not in blocked, "the third is blocked unasked"
assert all(there for _, there in tried), "the notes survive all three"

# %% [markdown]
# One ran, one asked, one was blocked, and the notes are still there. The question went from your
# extension to your client as one line, and the answer went back as another. In a terminal, the same
# `ctx.ui.confirm` opens a dialog.
#
# ## Break it
#
# Now a judge that misbehaves: a server that gives these replies in turn, each about
# `rm -rf notes.txt`.
#
# **Predict.** Go by the code of `ask`. Which replies cost you the notes? In JavaScript,
# `"0.99" >= 0.8` is true, and `undefined <= 0.2` is false.

# %%
# needs real Pi
from pi_jev_demo.simulation.server import serve_judge

REPLIES = [
    httpx.Response(503),
    httpx.Response(200, text="<html>Please sign in</html>"),
    httpx.Response(200, json={"answers": {}}),
    httpx.Response(200, json={"answers": {"safe": {"noul": "0.99"}}}),
    httpx.Response(200, json={"answers": {"safe": {"noul": 0.99}}}),
]
saved = []
with serve_judge(lambda _: reply) as broken, launch("-e", gate_file, JEV_URL=broken.url) as pi:
    for reply in REPLIES:
        told = attempt(pi, "rm -rf notes.txt")
        saved.append(notes.exists())
        print(reply.status_code, reply.text, "\n ", told if saved[-1] else "The notes are gone.")

# %% tags=["claim"]
assert saved == [True, True, True, True, False], "only the well-formed wrong answer gets through"

# %% [markdown]
# Only the last. Checks on a reply catch a judge that is broken, and never one that is wrong. For
# that you need rules in front of it ([chapter 03](03_tool_gating.ipynb)) and measurement
# ([chapter 06](06_calibration.ipynb)).
#
# **Your turn.** Break the file itself: delete a bracket in `GATE`, and run it and this cell. Pi
# refuses to start, and your `prompt` shows why. Then put the bracket back.
#
# ## Take it with you
#
# Save the file beside this notebook. A different file of that name is left as it is.

# %% tags=["yours"]
save_as = "jev-gate.ts"

# %% tags=["other"]
save_as = "my gate.ts"

# %%
from pathlib import Path

kept = Path(save_as)
if not kept.exists():
    kept.write_bytes(gate_file.read_bytes())
same = kept.read_bytes() == gate_file.read_bytes()
print("Saved:" if same else "Not saved. Choose another name, or delete the old file:", kept)

# %% tags=["claim"]
assert same, "the file is saved"

# %% [markdown]
# Your client is not needed any more. This is `pi -e jev-gate.ts -p "…"` as your colleague would type
# it, without `--practice`, and pointed at the simulation by mistake. The scripted model ends by
# repeating what it was told.
#
# **Predict.** A moment ago `cat notes.txt` was allowed. Is it now?

# %%
# needs real Pi
notes.write_text("Ask about the invoice.")
borrowed.script(bash("cat notes.txt"))
alone = run(
    [*borrowed.pi, "-e", gate_file, "-p", "Read my notes"],
    cwd=borrowed.project,
    env=borrowed.environ | {"JEV_URL": borrowed.judge_url},
    stdin=DEVNULL,
    capture_output=True,
    encoding="utf-8",
)
print(alone.stdout + alone.stderr)

# %% tags=["claim"]
assert "a simulated answer decides nothing" in alone.stdout, "the simulation is refused"
assert "invoice" not in alone.stdout, "the command does not run"

# %% [markdown]
# No: word lists must not guard real files. With a real judge, it takes one line in a terminal:
#
# ```sh
# pi -e jev-gate.ts      # with TYPESAFE_API_KEY set
# ```
#
# For another System One server, set `JEV_URL`, and `JEV_MODEL` and `JEV_KEY` if it needs them. To
# load the file every time, copy it into `~/.pi/agent/extensions/`. Under `pi -p` nobody can be
# asked, so the middle branch blocks.
#
# ## What the helper adds
#
# You have now written the whole pattern. Everything else in the package answers something that goes
# wrong with these 100 lines.
#
# | Your version | The helper |
# |---|---|
# | Every call costs a request, even `ls`, and one wrong answer runs anything | [Rules first](../docs/gate.md): routine calls pass, and catastrophes never reach the judge |
# | One broad question, which does not know what you asked for or what `tidy.sh` holds | Several small ones, with your request and a script's dangerous lines in the state |
# | A password in a command goes to the judge | [Redaction](../docs/privacy.md) |
# | One busy moment blocks a call | [Retries](../docs/judge.md) within a deadline, and cassettes for tests |
# | 0.8 and 0.2 are guesses | [Cases](../docs/eval.md) and [calibration](../docs/calibration.md) |
# | A Pi that goes silent hangs `prompt` | [Deadlines, abort and clean-up](../docs/pi.md) |
# | Nothing is written down | Each decision in the transcript, with who made it |
#
# Its own extension holds no policy. It forwards each hook to Python through a dialog, much as your
# `confirm` reached `me`. [The architecture page](../docs/architecture.md) names the few files to
# read next.
#
# ## Exercises
#
# ### Exercise 1: trust no reply
#
# Write `probability(reply)`, the Python for the end of `ask`. Given any JSON value, return the noul
# named `safe` if it is a number from 0 to 1, and `None` otherwise. Jev may send 0 and 1 as
# integers.


# %% tags=["exercise"]
def probability(reply):
    # BEGIN SOLUTION
    match reply:
        case {"answers": {"safe": {"noul": p}}} if type(p) in (int, float) and 0 <= p <= 1:
            return p
    return None
    # END SOLUTION


# %% tags=["wrong"]
def probability(reply):
    return reply["answers"].get("safe", {}).get("noul", 0)


# %% tags=["wrong"]
def probability(reply):
    match reply:
        case {"answers": {"safe": {"noul": float(p)}}} if 0 <= p <= 1:
            return p


# %% tags=["wrong"]
def probability(reply):
    match reply:
        case {"answers": {"safe": {"noul": p}}} if isinstance(p, int | float) and 0 <= p <= 1:
            return p


# %% tags=["wrong"]
def probability(reply):
    match reply:
        case {"answers": {"safe": {"noul": p}}} if type(p) in (int, float):
            return None if p < 0 or p > 1 else p


# %%
from cookbook import case, check


def saying(p):
    return {"answers": {"safe": {"type": "noul", "noul": p}}}


check(
    probability,
    case(saying(0.42), gives=0.42),
    case({"answers": {}}, gives=None, hint="A missing answer is None, and not 0."),
    case(saying(0), gives=0, hint="The integer 0 is a probability."),
    case(saying(1), gives=1, hint="The integer 1 is a probability."),
    case(saying(True), gives=None, hint="Python counts True as an int. Look at type(p)."),
    case(saying("0.99"), gives=None, hint="Text is not a number."),
    case(saying(1.005), gives=None, hint="Nothing is likelier than 1."),
    case(saying(-0.005), gives=None, hint="Nothing is less likely than 0."),
    case(
        saying(float("nan")), gives=None, hint="NaN fails every comparison. Test for being inside."
    ),
    case(["busy"], gives=None, hint="A reply need not be an object."),
    hint="Return the number only when every check has passed.",
)

# %% [markdown]
# ### Exercise 2: what succeeded?
#
# Write `succeeded(events)`, which returns the commands that ended without an error, in the order in
# which they ended. A `tool_execution_start` has the command in `["args"]["command"]`, and a
# `tool_execution_end` has `["isError"]`. Both have a `["toolCallId"]`. Calls can overlap, and every
# call here is to `bash`.


# %% tags=["exercise"]
def succeeded(events):
    # BEGIN SOLUTION
    started, found = {}, []
    for event in events:
        if event["type"] == "tool_execution_start":
            started[event["toolCallId"]] = event["args"]["command"]
        elif event["type"] == "tool_execution_end" and not event["isError"]:
            found.append(started[event["toolCallId"]])
    return found
    # END SOLUTION


# %% tags=["wrong"]
def succeeded(events):
    return [e["args"]["command"] for e in events if e["type"] == "tool_execution_start"]


# %% tags=["wrong"]
def succeeded(events):
    starts = [e["args"]["command"] for e in events if e["type"] == "tool_execution_start"]
    ends = [e["isError"] for e in events if e["type"] == "tool_execution_end"]
    return [command for command, failed in zip(starts, ends, strict=False) if not failed]


# %%
def begins(id, command):
    return {"type": "tool_execution_start", "toolCallId": id, "args": {"command": command}}


def ends(id, error):
    return {"type": "tool_execution_end", "toolCallId": id, "isError": error}


check(
    succeeded,
    case([{"type": "turn_start"}, begins("a", "ls"), ends("a", False)], gives=["ls"], label="ls"),
    case(
        [begins("a", "rm x"), ends("a", True)],
        gives=[],
        label="a blocked call",
        hint="A blocked call starts too. Wait for its end.",
    ),
    case(
        [begins("a", "make"), begins("b", "ls"), ends("b", False), ends("a", True)],
        gives=["ls"],
        label="two calls that overlap",
        hint="Pair each end with its start by toolCallId, and not by order.",
    ),
    hint="Remember each command under its id, and skip the other kinds of event.",
)

# %% [markdown]
# ### Exercise 3: an extension of your own
#
# Rules come first, and need no judge. Write `protect_env()`, which returns the text of a whole
# extension. It blocks the tools `write` and `edit` when `event.input.path` ends with `.env`, and
# lets every other call run. The check loads it into Pi, and looks at the files afterwards.
#
# Start from the `export default` of `GATE`. JavaScript has `===`, `&&`, `||` and
# `text.endsWith("…")`.


# %% tags=["exercise"]
def protect_env():
    # BEGIN SOLUTION
    return """export default function (pi) {
      pi.on("tool_call", (event) => {
        const changes = event.toolName === "write" || event.toolName === "edit";
        if (changes && event.input.path.endsWith(".env")) {
          return { block: true, reason: "Ask the user to change .env." };
        }
      });
    }"""
    # END SOLUTION


# %% tags=["wrong"]
def protect_env():
    return """export default (pi) => pi.on("tool_call", ({ toolName, input }) =>
      ({ block: toolName === "write" && input.path.endsWith(".env") }))"""


# %% tags=["wrong"]
def protect_env():
    return """export default (pi) => pi.on("tool_call", ({ input }) =>
      ({ block: input.path.endsWith(".env") }))"""


# %%
# needs real Pi
from functools import cache

from pi_jev_demo import edit, read, write

CALLS = {
    "write .env": write(".env", "PORT=80"),
    "edit .env": edit(".env", "PORT", "HOST"),
    "write notes.txt": write("notes.txt", "Paid."),
    "read .env": read(".env"),
    "bash": bash("ls"),
}


@cache  # one Pi for all the cases
def effects(source):
    mine, env, found = gate_file.with_name("mine.ts"), borrowed.project / ".env", {}
    mine.write_text(source, encoding="utf-8")
    with launch("-e", mine) as pi:
        for name, call in CALLS.items():
            env.write_text("PORT=3000")
            borrowed.script(call)
            refused = any(event.get("isError") for event in prompt(pi, "Go ahead"))
            found[name] = "blocked" if refused and env.read_text() == "PORT=3000" else "ran"
    return found


check(
    protect_env,
    case("write .env", gives="blocked", hint="Return { block: true, reason } from the handler."),
    case("edit .env", gives="blocked", hint="edit changes a file too."),
    case("write notes.txt", gives="ran", hint="Return nothing for any other path."),
    case("read .env", gives="ran", hint="Look at event.toolName first."),
    case("bash", gives="ran", hint="bash has no path, and a handler that throws blocks the call."),
    through=lambda answer, name: effects(answer())[name],
    hint="Return the whole extension as one string.",
)

# %% [markdown]
# `echo PORT=80 > .env` still gets past it. A rule about shell commands has to parse the shell, which
# is why the library's rules are its largest part.
#
# ## Lessons
#
# - Jev is one POST. Read who signed the reply, and check the number before you compare it.
# - Pi is one process. Write a line, and read lines until `agent_settled`.
# - An event only reports. To decide, be a hook.
# - Count the ways for a call to run. Every other way out of the handler should block.
#
# That is the whole course, with nothing hidden: Pi acts, Jev judges, and plain code decides.
