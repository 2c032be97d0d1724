# %% [markdown]
# # 07 Remote sessions
#
# You give Pi a long job on the build machine and close your laptop. Pi's standard input closes with
# it, and the job is gone. Had it lived, it would have stopped at the gate's first question, with
# nobody there to answer. A colleague who wanted to watch could only have looked over your shoulder.
#
# The fix is to let a **server** hold the sessions, while **clients** come and go.
#
# ![Two clients send commands to one server, which holds the Pi sessions and pushes each client a snapshot and then numbered deltas](figures/07_remote.svg)
#
# In about 30 minutes you will build up the protocol from its bytes, drive one session from two
# clients, and redraw a screen by its differences. The chapter builds on
# [chapter 01](01_pi_over_rpc.ipynb).

# %% tags=["parameters"]
PI = "auto"  # auto, real or simulated
JUDGE = "auto"  # auto, live, recorded or simulated

# %%
from cookbook import start

jev = start(PI, JUDGE)

# %% [markdown]
# ## Frames
#
# A socket carries bytes, not messages. One read may return half a message, or three. So each
# message travels as a **frame**: its length in 4 bytes, big-endian, then its JSON in UTF-8.
#
# **Predict.** `{"text":"你好"}` has 13 characters. What length does its frame announce?

# %%
import json


def frame(message):
    body = json.dumps(message, ensure_ascii=False, separators=(",", ":")).encode()
    return len(body).to_bytes(4, "big") + body


frame({"text": "你好"})

# %% tags=["claim"]
assert frame({"text": "你好"})[:4] == b"\x00\x00\x00\x11", "the frame announces 17 bytes"

# %% [markdown]
# It is `\x11`, or 17, because the length counts bytes. The reader keeps what it gets until a frame
# is whole, and only then decodes it.
#
# **Your turn.** With these values the first read ends inside 你. Can you find a size of read that
# loses or damages a message?

# %% tags=["yours"]
messages = [{"text": "你好"}, {"text": "bye"}, [1, 2]]
read_size = 14  # bytes, at least 1

# %% tags=["other"]
messages, read_size = ["🍵", None], 1

# %%
from pi_jev_demo.remote.framing import Decoder

stream, decoder = b"".join(map(frame, messages)), Decoder()
for at in range(0, len(stream), read_size):
    piece = stream[at : at + read_size]
    print(f"{len(piece):3} bytes ->", list(decoder.feed(piece)))

# %% tags=["claim"]
assert stream[read_size - 1 : read_size + 2] == "你".encode(), "the first read ends inside 你"
for size in range(1, len(stream) + 1):
    pieces = [stream[at : at + size] for at in range(0, len(stream), size)]
    found = [message for piece in pieces for message in decoder.feed(piece)]
    assert found == messages, "no size of read loses a message"

# %% [markdown]
# There is none, and so nothing above this layer has to think about bytes.
#
# ## The handshake
#
# Whoever can talk to this server can run commands as its user. So the first frame must be a `hello`
# with the server's **access token**, a shared secret. It also names a version, so that a mismatch
# fails at once.
#
# An `Agent` says what the server starts for each session: here a Pi with our four policies and a
# scripted model. `server.pipe()` is a socket to it that needs no address, and `Connection` puts
# frames on that. Each cell has a server of its own, and the end of the `with` block stops it and
# closes its sessions. To save you a launch in each cell, `ReusingAgent` keeps the Pi of a closed
# session, and resets it for the next.

# %%
import secrets

from cookbook.reuse import ReusingAgent
from pi_jev_demo.remote import Server
from pi_jev_demo.remote.transport import Connection

token, agent = secrets.token_urlsafe(), ReusingAgent.scripted(jev)


def connect(server):
    wire = Connection(server.pipe())
    wire.send({"type": "hello", "version": 1, "token": token})
    return wire, wire.receive()


# %%
with Server(token, agent) as server:
    wire, welcome = connect(server)
welcome

# %% tags=["claim"]
assert welcome["type"] == "hello_ok" and welcome["server"], (
    "the server accepts us, and names itself"
)

# %% [markdown]
# The reply's `server` field is new at every start. So a client that comes back can tell that the
# server was restarted, and that its sessions are gone.
#
# ## Paired replies
#
# From now on the server may speak at any time, so the next frame need not be your answer. Each
# command therefore has an `id`, and its reply repeats it. Whatever else arrives is an **event**.

# %%
from itertools import count

from pi_jev_demo.remote import RemoteError

ids = count(1)


def request(wire, type, **fields):
    id, events = next(ids), []
    wire.send({"type": type, "id": id, **fields})
    while (message := wire.receive()).get("id") != id:
        events.append(message)
    if message["type"] == "error":
        raise RemoteError(message["code"], message["message"])
    return message, events


# %%
with Server(token, agent) as server:
    wire, _ = connect(server)
    reply, ahead = request(wire, "create")
[event["type"] for event in ahead], reply

# %% tags=["claim"]
assert len(ahead) == 2, "two events come ahead of the reply"

# %% [markdown]
# The server has a session now, and two events came ahead of the reply.
#
# ## Pushed snapshots
#
# The reply to `prompt` says only that a run has begun. Each change then arrives as an event. Once
# the session comes to rest, the server pushes a **snapshot**: the whole session as it stands.


# %%
def events_of(text):
    with Server(token, agent) as server:
        wire, _ = connect(server)
        session = request(wire, "create")[0]["session"]
        _, events = request(wire, "prompt", session=session, text=text)
        while events[-1]["type"] != "session_snapshot":
            events.append(wire.receive())
    return events


# %% [markdown]
# **Your turn.** The scripted model knows three things. It hands arithmetic to a calculator tool,
# counts when told "count to 3", and tries `rm -rf ./build` for "clean up". This prompt means
# "please calculate 1 + 2". Try the other two: in what state does each leave the session?

# %% tags=["yours"]
prompt = "请计算 1 + 2"

# %% tags=["other"]
prompt = "clean up"

# %%
from pi_jev_demo import display
from pi_jev_demo.pi.run import Labels

snapshot = events_of(prompt)[-1]
rows = [(m["role"], m.get("input", m["text"])) for m in snapshot["transcript"]]
labels = Labels(**snapshot["labels"])
display.table(rows, columns=["role", "content"], label=labels, title=snapshot["status"])

# %% tags=["claim"]
assert [role for role, _ in rows] == ["user", "tool_call", "tool_result", "assistant"], "one call"
assert rows[2][1] == "3", "the calculator gives 3"

# %% [markdown]
# A client that gets a snapshot throws away what it had and keeps this, so it cannot stay wrong. Why
# not push one on every event, and be done?
#
# ## Why deltas
#
# The events during a run are **deltas**: each carries one change, such as a new message. Let the
# model count, which adds two messages for each number, and compare the size of those deltas with a
# snapshot for each.
#
# **Predict.** With ten times the messages, how many times the bytes does each way take?

# %% tags=["yours"]
count_to = 49  # 49 makes 100 messages; the model stops at 1000

# %% tags=["other"]
count_to = 0

# %%
*deltas, counted = events_of(f"count to {count_to}")
news = [delta for delta in deltas if "message" in delta]


def cost(n):
    snapshots = ({"transcript": counted["transcript"][:upto]} for upto in range(1, n + 1))
    return n, sum(len(frame(d)) for d in news[:n]), sum(len(frame(s)) for s in snapshots)


costs = [cost(len(news) // 10), cost(len(news))]
display.table(costs, columns=["messages", "bytes as deltas", "bytes as snapshots"], label=labels)

# %% tags=["claim"]
few, many = costs
assert (few[0], many[0]) == (10, 100), "counting to 49 makes 100 messages"
assert 8 < many[1] / few[1] < 12, "the deltas grow about tenfold"
assert many[2] / few[2] > 40, "the snapshots grow more than 40 times"
assert [d["seq"] for d in deltas] == list(range(1, counted["seq"] + 1)), "deltas are numbered"

# %% [markdown]
# Snapshots send every old message again, so their total grows with the square of the transcript:
# from 10 messages to 100, by more than 40 times. The deltas' total grows about tenfold, in step
# with the messages.
#
# **Your turn.** Count to 199. How many times more bytes do the snapshots take then?
#
# The price is that one missed delta leaves a client wrong from then on. So each has a number,
# `seq`. A snapshot says which number it includes, and a client that sees a gap asks for a new
# snapshot.

# %%
print("The snapshot includes deltas up to", counted["seq"])
deltas[-2:]

# %% [markdown]
# ## Two clients, one session
#
# The library's `Client` is `request` and that rule together, with a thread that reads. We move to
# TCP, and nothing above the bytes changes.
#
# A laptop starts a long job, and goes to sleep. A desktop attaches to the session, waits for a
# result, and **steers** the run with a message. `LiveView` shows the desktop's screen, and redraws
# it in place while the cell runs.
#
# **Predict.** What does the laptop have when it wakes?

# %% tags=["yours"]
steer = "Stop. What is 6 * 7?"

# %% tags=["other"]
steer = "停，请清理"

# %% tags=["varies"]
from pi_jev_demo.remote import Client, LiveView

with Server(token, agent) as server:
    address = server.listen("127.0.0.1:0")  # any free port
    laptop, desktop = Client(address, token), Client(address, token)
    on_laptop = laptop.create().prompt("count to 100 slowly")
    laptop.close()

    on_desktop = desktop.attach(on_laptop.id)
    view = LiveView(on_desktop)
    on_desktop.wait(lambda session: any(m.role == "tool_result" for m in session.transcript))
    on_desktop.steer(steer).wait()
    view.stop()

    asleep = len(on_laptop.transcript)
    laptop.reconnect()
    awake, watching = on_laptop.transcript, on_desktop.transcript
print("Messages on the laptop, asleep and awake:", asleep, len(awake))

# %% tags=["claim"]
assert asleep < len(awake) and awake == watching, "the laptop catches up with the desktop"
assert awake[-1].text.endswith("42"), "the steer changes the run's course"

# %% [markdown]
# It has everything. The server kept no backlog for it: one snapshot was enough.
#
# **Your turn.** Steer the run somewhere else, such as "count to 3".
#
# ### A question for whoever is there
#
# The gate's question is part of the session too, so every attached client sees it, and the first
# answer counts. A scripted session asks about any call that reaches the judge. Here the laptop asks
# for a clean-up, and the desktop answers.
#
# **Your turn.** Allow it, and see what is left. The folder is a temporary one.

# %% tags=["yours"]
allow = False  # True or False

# %% tags=["other"]
allow = True

# %%
from pathlib import Path


def folders(session):
    return sorted(path.name for path in Path(session.state.folder).iterdir())


# %% tags=["varies"]
with Server(token, agent) as server:
    laptop, desktop = Client(server.pipe, token), Client(server.pipe, token)
    on_laptop = laptop.create().prompt("clean up").wait()

    on_desktop = desktop.attach(on_laptop.id)
    print(on_desktop.question.text)
    left = folders(on_desktop.answer(on_desktop.question, allow).wait())
print("Left in the folder:", left)

# %% tags=["claim"]
assert left == ["build", "src"], "a no from the other client keeps the folder"

# %% [markdown]
# ## Break it
#
# ### Nobody answers
#
# **Predict.** The only client sees the question, and leaves without answering. Does
# `rm -rf ./build` run?

# %% tags=["varies"]
import time

with Server(token, agent) as server:
    laptop = Client(server.pipe, token)
    abandoned = laptop.create().prompt("clean up").wait()
    laptop.detach(abandoned.id)
    while laptop.sessions()[0].status != "idle":  # a list needs no attachment
        time.sleep(0.02)
    abandoned = laptop.attach(abandoned.id)
    untouched = folders(abandoned)
untouched, [message.text for message in abandoned.transcript if message.role == "notice"][:1]

# %% tags=["claim"]
assert untouched == ["build", "src"], "with nobody to answer, the call is blocked"

# %% [markdown]
# No answer is not a yes: the gate fails closed here as it did in
# [chapter 03](03_tool_gating.ipynb). A client that stays and says nothing has two minutes.
#
# ### A client gets the protocol wrong
#
# Each of these first frames gets an error, and loses its connection.

# %%
MISTAKES = [
    frame({"type": "hello", "version": 1, "token": "guess"}),
    frame({"type": "list", "id": 1}),  # no hello
    b"\x00\x00\x00\x01{",  # not JSON
    b"GET / HTTP/1.1\r\n\r\n",  # a web browser
]
with Server(token, agent) as server:
    refusals = []
    for mistake in MISTAKES:
        wire = Connection(server.pipe())
        wire.write(mistake)
        refusals.append(wire.receive())
display.table([(r["code"], r["message"]) for r in refusals], columns=["error", "message"])

# %% tags=["claim"]
assert all(refusal["type"] == "error" for refusal in refusals), "each mistake gets an error"
assert int.from_bytes(b"GET ", "big") > 10**9, "as a length, GET is over a gigabyte"
assert refusals[-1]["code"] == "frame_too_large", "the browser is refused for its length"

# %% [markdown]
# Read as a length, `GET ` is more than a gigabyte. The server refuses it from those 4 bytes alone,
# before it has stored any of the body.
#
# ## Differential rendering
#
# A terminal has the network's problem: to repaint everything on each event is slow, and flickers.
# The fix is the same. Draw the whole screen in memory, compare it with the last one, and write only
# the lines that differ. `\x1b[3;1H` moves the cursor to row 3, and `\x1b[K` erases the rest of the
# line.
#
# **Your turn.** Put a new line at the top of `after`. Why is so much written then?

# %% tags=["yours"]
before = ["s1", "user   请计算 1 + 2", "result 3", "model  1 + …", "working…"]
after = ["s1", "user   请计算 1 + 2", "result 3", "model  1 + 2 = 3"]

# %% tags=["other"]
before, after = [], ["s1"]

# %%
from itertools import zip_longest


def repaint(old, new):
    pairs = enumerate(zip_longest(old, new, fillvalue=""), 1)
    return [f"\x1b[{row};1H{now}\x1b[K" for row, (was, now) in pairs if was != now]


repaint(before, after)

# %% tags=["claim"]
assert len(repaint(before, after)) == 2, "one row is rewritten, and one is erased"

# %% [markdown]
# ## What the library adds
#
# - **A terminal view.** `pi-jev attach` leaves the comparing to prompt_toolkit, which also copes
#   with a resize and with characters two columns wide. Try `pi-jev serve --scripted --attach`.
# - **A queue for each client.** One that stops reading is disconnected, and holds nobody up.
# - **Limits** on sessions, frames and waiting, and a check of every message's fields.
# - **Your own model**, in your own folder, with `pi-jev serve`. Nothing is encrypted, so the server
#   stays on loopback and you reach it through SSH.
#
# [The manual](../docs/remote.md) has every message and limit.
#
# ## Exercises
#
# ### Exercise 1: take frames off a buffer
#
# Write `unframe(data)`, the heart of `Decoder`. It returns a list of the messages in the whole
# frames at the start of `data`, and the bytes left over.


# %% tags=["exercise"]
def unframe(data):
    # BEGIN SOLUTION
    found = []
    while len(data) >= (end := 4 + int.from_bytes(data[:4], "big")):
        found.append(json.loads(data[4:end]))
        data = data[end:]
    return found, data
    # END SOLUTION


# %% tags=["wrong"]
def unframe(data):
    end = 4 + int.from_bytes(data[:4], "big")
    return ([json.loads(data[4:end])], data[end:]) if len(data) >= end else ([], data)


# %% tags=["wrong"]
def unframe(data):
    found = []
    while len(data) >= 4:
        end = 4 + int.from_bytes(data[:4], "big")
        found.append(json.loads(data[4:end]))
        data = data[end:]
    return found, data


# %% tags=["wrong"]
def unframe(data):
    found = []
    while len(data) >= 4 and len(data) >= (end := 4 + data[3]):
        found.append(json.loads(data[4:end]))
        data = data[end:]
    return found, data


# %%
from cookbook import case, check

one, two, long = frame("你好"), frame([2]), frame("x" * 300)
check(
    unframe,
    case(b"", gives=([], b"")),
    case(one, gives=(["你好"], b""), hint="A frame that ends with the data is whole."),
    case(one[:3], gives=([], one[:3]), hint="Even the length can arrive in pieces."),
    case(one[:-1], gives=([], one[:-1]), hint="Decode nothing until the last byte is there."),
    case(one + two + one[:6], gives=(["你好", [2]], one[:6]), hint="A read can hold many frames."),
    case(long[:99], gives=([], long[:99]), hint="All 4 bytes make up the length."),
    hint="Read the length, and take the frame only if that many bytes follow it.",
)

# %% [markdown]
# ### Exercise 2: follow a session
#
# Write `follow(events)`, which returns, as a list, the transcript that a client should show after
# these events. An event is `("snapshot", seq, messages)` or `("delta", seq, message)`, where
# `messages` is a tuple, and the first is a snapshot. Apply a delta only if it is the next in
# number. A snapshot replaces everything.


# %% tags=["exercise"]
def follow(events):
    # BEGIN SOLUTION
    seq, transcript = None, []
    for kind, number, content in events:
        if kind == "snapshot":
            seq, transcript = number, list(content)
        elif number == seq + 1:
            seq, transcript = number, [*transcript, content]
    return transcript
    # END SOLUTION


# %% tags=["wrong"]
def follow(events):
    for kind, number, content in events:
        if kind == "snapshot":
            seq, transcript = number, list(content)
        elif number > seq:
            seq, transcript = number, [*transcript, content]
    return transcript


# %% tags=["wrong"]
def follow(events):
    for kind, number, content in events:
        if kind == "snapshot":
            seq, transcript = number, list(content)
        elif number == seq + 1:
            transcript = [*transcript, content]
    return transcript


# %% tags=["wrong"]
def follow(events):
    transcript = []
    for kind, number, content in events:
        if kind == "snapshot":
            seq, transcript = number, [*transcript, *content]
        elif number == seq + 1:
            seq, transcript = number, [*transcript, content]
    return transcript


# %%
first, fresh = ("snapshot", 5, ("a",)), ("snapshot", 8, ("x", "y"))
b, c, d, e = (("delta", seq, text) for seq, text in zip(range(6, 10), "bcde", strict=True))
check(
    follow,
    case([first, b], gives=["a", "b"], hint="Count on from the snapshot's number; return a list."),
    case([first, b, c], gives=["a", "b", "c"], hint="Each delta moves the number on."),
    case([first, b, c, b], gives=["a", "b", "c"], hint="Skip a delta that you already have."),
    case([first, b, d, e], gives=["a", "b"], hint="After a gap, only a snapshot can help."),
    case([first, d, fresh, e], gives=["x", "y", "e"], hint="A snapshot replaces all that you had."),
    hint="A snapshot sets both the transcript and the number.",
)

# %% [markdown]
# ### Exercise 3: stay until the end
#
# A run may ask any number of questions. Write `attend(session, allows)`, a client that stays until
# the run ends and answers each question with `allows(question.text)`.
#
# `session.wait()` returns the session once the run has ended or has a question. `session.question`
# is `None` if there is none, and `session.answer(question, allow)` answers it.


# %% tags=["exercise"]
def attend(session, allows):
    # BEGIN SOLUTION
    while question := session.wait().question:
        session.answer(question, allows(question.text))
    # END SOLUTION


# %% tags=["wrong"]
def attend(session, allows):
    question = session.wait().question
    session.answer(question, allows(question.text)).wait()


# %% tags=["wrong"]
def attend(session, allows):
    while question := session.wait().question:
        session.answer(question, False)


# %%
from dataclasses import replace

from pi_jev_demo import Jev, bash, say

SCRIPT = [bash("rm -rf ./src"), bash("rm -rf ./build"), say("Done.")]
tidier = replace(ReusingAgent.scripted(Jev("simulated")), script=SCRIPT)


def left_afterwards(answer, folder):
    with Server(token, tidier) as server:
        session = Client(server.pipe, token).create().prompt("Tidy up")
        answer(session, lambda text: f"rm -rf ./{folder}" in text)
        return session.status, folders(session)


check(
    attend,
    case(
        "other",
        gives=("idle", ["build", "src"]),
        label="session, no to everything",
        hint="Wait, pass on what `allows` says, and wait again, until no question is left.",
    ),
    case(
        "build",
        gives=("idle", ["src"]),
        label="session, yes to ./build only",
        hint="Call `allows` with the text of each question.",
    ),
    through=left_afterwards,
    hint="Loop for as long as `session.wait().question` is not None.",
)

# %% [markdown]
# The check runs a Pi that tries to delete two folders, and looks at the session's status and at
# which folders are left.
#
# ## Lessons
#
# - A stream has no message boundaries. Send a length, and check it before you trust it.
# - Ids pair replies with commands, which leaves the server free to push events.
# - Snapshots make a client right, deltas keep it cheap, and numbers tell it which it needs.
# - A question that nobody answers is a no.
#
# Next, [chapter 08](08_take_it_home.ipynb) puts the four policies into the Pi that you use every
# day.
