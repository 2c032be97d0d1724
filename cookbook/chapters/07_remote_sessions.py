# %% [markdown]
# # 07 Remote sessions
#
# You give Pi a long job on the build machine and close your laptop. Pi's standard input closes with
# it, and the job is gone. Had it lived, it would have stopped at the gate's first question, with
# nobody there to answer. A colleague who wanted to watch could only have looked over your shoulder.
#
# The cure is to let a **server** hold the sessions, while **clients** come and go.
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


greeting = frame({"text": "你好"})
assert greeting[3] == 17 and len(greeting[4:].decode()) == 13
greeting

# %% [markdown]
# It is 17, because the length counts bytes. The reader keeps what it gets until a frame is whole,
# and only then decodes it. Here two frames arrive in three pieces, and the first cut falls inside
# 你.

# %%
from pi_jev_demo.remote.framing import Decoder

stream = greeting + frame({"text": "bye"})
decoder = Decoder()
for piece in stream[:14], stream[14:23], stream[23:]:
    print(f"{len(piece):2} bytes ->", list(decoder.feed(piece)))

# %% [markdown]
# ## The handshake
#
# Whoever can talk to this server can run commands as its user, so the first frame must be a `hello`
# with the server's **access token**, a shared secret. It also names a version, so that a mismatch
# fails at once.
#
# `Agent.scripted` tells the server what to start for each session. `server.pipe()` is a connection
# in memory that behaves like a socket, and `Connection` puts frames on it.

# %%
import secrets

from pi_jev_demo.remote import Agent, Server

token = secrets.token_urlsafe()
server = Server(token, Agent.scripted(jev))

# %%
from pi_jev_demo.remote.transport import Connection

wire = Connection(server.pipe())
wire.send({"type": "hello", "version": 1, "token": token})
wire.receive()

# %% [markdown]
# ## Paired replies
#
# From now on the server may speak at any time, so the next frame need not be your answer. Each
# command therefore has an `id`, and its reply repeats it. Whatever else arrives is an **event**.

# %%
from itertools import count

ids, events = count(1), []


def request(type, **fields):
    id = next(ids)
    wire.send({"type": type, "id": id, **fields})
    while (message := wire.receive()).get("id") != id:
        events.append(message)
    return message


# %%
print("reply: ", request("create"))
print("events:", [event["type"] for event in events])
assert len(events) == 2

# %% [markdown]
# The server has started a Pi with our four policies, and two events came ahead of the reply. Its
# scripted model follows a few rules: it hands arithmetic to a calculator tool, counts when told to,
# and runs `rm -rf ./build` for "clean up".
#
# ## Pushed snapshots
#
# The reply to `prompt` says only that a run has begun. Each change then arrives as an event. Once
# the session is idle again, the server pushes a **snapshot**: the whole session as it stands. Our
# first prompt means "please calculate 1 + 2".


# %%
def run(text):
    events.clear()
    request("prompt", session="s1", text=text)
    while events[-1].get("status") != "idle":
        events.append(wire.receive())
    return [event for event in events if event["type"] == "session_delta"], wire.receive()


_, snapshot = run("请计算 1 + 2")

# %%
from pi_jev_demo import display
from pi_jev_demo.pi.run import Labels

rows = [(m["role"], m.get("input", m["text"])) for m in snapshot["transcript"]]
assert [role for role, _ in rows] == ["user", "tool_call", "tool_result", "assistant"]
assert rows[2][1] == "3"
display.table(rows, ["role", "content"], Labels(**snapshot["labels"]), title=snapshot["type"])

# %% [markdown]
# A snapshot is authoritative. A client throws away what it had and keeps this, so it cannot stay
# wrong. Why not push one on every event, and be done?
#
# ## Why deltas
#
# The events during a run are **deltas**: each carries one change, such as a new message. Let the
# model count to 49, which adds 100 messages, and weigh those deltas against a snapshot for each.
#
# **Predict.** With ten times the messages, how many times the bytes does each way take?

# %%
deltas, snapshot = run("count to 49")
news = [delta for delta in deltas if "message" in delta]
said = [delta["message"] for delta in news]
len(said)


# %%
def cost(n):
    snapshots = ({"transcript": said[:upto]} for upto in range(1, n + 1))
    return sum(len(frame(d)) for d in news[:n]), sum(len(frame(s)) for s in snapshots)


few, many = cost(10), cost(100)
assert len(news) == 100 and 8 < many[0] / few[0] < 12 and many[1] / few[1] > 40
display.table([(10, *few), (100, *many)], ["messages", "bytes as deltas", "bytes as snapshots"])

# %% [markdown]
# Snapshots send every old message again, so their total grows with the square of the transcript:
# here by more than 40 times. The deltas' total grows about tenfold, in step with the messages.
#
# The price is that one missed delta leaves a client wrong for good. So deltas are numbered. A
# snapshot says which number it includes, and a client that sees a gap asks for a new snapshot.

# %%
numbers = [delta["seq"] for delta in deltas]
assert numbers == list(range(numbers[0], snapshot["seq"] + 1))
news[2]

# %% [markdown]
# ## Two clients, one session
#
# The library's `Client` is `request` and that rule together, with a thread that reads. We move to
# TCP, and nothing above the bytes changes. A laptop creates a session, and a desktop watches it
# through a `LiveView`, which redraws in place: keep it in sight while you run the next cells. (If
# you are only reading, it shows how they ended.)

# %% tags=["varies"]
from pi_jev_demo.remote import Client, LiveView

address = server.listen("127.0.0.1:0")  # any free port
laptop, desktop = Client(address, token), Client(address, token)
on_laptop = laptop.create()
on_desktop = desktop.attach(on_laptop.id)
view = LiveView(on_desktop)

# %% [markdown]
# The laptop starts something long, and goes to sleep. The desktop waits for the first result, then
# steers the run.
#
# **Predict.** What does the laptop see when it wakes?

# %% tags=["varies"]
on_laptop.prompt("count to 100 slowly")
laptop.close()

on_desktop.wait(lambda session: any(m.role == "tool_result" for m in session.transcript))
on_desktop.steer("Stop. What is 6 * 7?").wait()

laptop.reconnect()
assert on_laptop.transcript == on_desktop.transcript
on_laptop.transcript[-1]

# %% [markdown]
# It sees everything. The server kept no backlog for it: one snapshot was enough.
#
# The gate's question is part of the session too, so every attached client sees it, and the first
# answer counts. A scripted session asks the user about any call that reaches the judge, so "clean
# up" gives us a question to try.

# %% tags=["varies"]
on_laptop.prompt("clean up")
question = on_desktop.wait(lambda session: session.question).question
print(question.text)

on_desktop.answer(question, allow=False).wait()
view.stop()

# %% [markdown]
# ## Break it
#
# ### Nobody answers
#
# **Predict.** Both clients leave, and the agent tries `rm -rf ./build` again. Does it run?

# %% tags=["varies"]
import time

for client in laptop, desktop:
    client.detach(on_laptop.id)
laptop.request("prompt", session=on_laptop.id, text="clean up")
while laptop.sessions()[-1].status != "idle":
    time.sleep(0.1)

# %% tags=["varies"]
from pathlib import Path

on_laptop = laptop.attach(on_laptop.id)
assert Path(on_laptop.state.folder, "build").exists()
[message.text for message in on_laptop.transcript if message.role == "notice"]

# %% [markdown]
# No answer is not a yes: the gate fails closed here as it did in
# [chapter 03](03_tool_gating.ipynb).
#
# ### A client gets the protocol wrong
#
# Each of these gets an error, and loses its connection.

# %%
mistakes = {
    "a wrong token": frame({"type": "hello", "version": 1, "token": "guess"}),
    "no hello": frame({"type": "list", "id": 1}),
    "bad JSON": b"\x00\x00\x00\x01{",
    "a web browser": b"GET / HTTP/1.1\r\n\r\n",
}

# %%
for mistake, data in mistakes.items():
    stranger = Connection(server.pipe())
    stranger.write(data)
    print(f"{mistake}:", "[{code}] {message}".format(**stranger.receive()))
    stranger.close()

assert int.from_bytes(b"GET ", "big") > 10**9
assert desktop.sessions()  # the others noticed nothing

# %% [markdown]
# Read as a length, `GET ` is more than a gigabyte. The server refuses it from those 4 bytes alone,
# before it has stored any of the body.
#
# ## Differential rendering
#
# A terminal has the network's problem: to repaint everything on each event is slow, and flickers.
# The cure is the same. Draw the whole screen in memory, compare it with the last one, and write
# only the lines that differ. `\x1b[3;1H` moves the cursor to row 3, and `\x1b[K` erases the rest of
# the line.


# %%
def repaint(old, new):
    rows = enumerate(zip(old, new, strict=True), 1)
    return "".join(f"\x1b[{row};1H{now}\x1b[K" for row, (was, now) in rows if was != now)


before = ["s1 running", "user   请计算 1 + 2", "result 3", "model  1 + …"]
after = ["s1 running", "user   请计算 1 + 2", "result 3", "model  1 + 2 = 3"]
repaint(before, after)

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
# `docs/remote.md` has every message and limit. Closing the server stops every Pi that it holds.

# %%
server.close()

# %% [markdown]
# ## Exercises
#
# ### Exercise 1: take frames off a buffer
#
# Write `unframe(data)`. It returns a list of the messages in the whole frames at the start of
# `data`, and the bytes left over.


# %% tags=["exercise"]
def unframe(data):
    # BEGIN SOLUTION
    messages = []
    while len(data) >= (end := 4 + int.from_bytes(data[:4], "big")):
        messages.append(json.loads(data[4:end]))
        data = data[end:]
    return messages, data
    # END SOLUTION


# %% tags=["wrong"]
def unframe(data):
    end = 4 + int.from_bytes(data[:4], "big")
    return ([json.loads(data[4:end])], data[end:]) if len(data) >= end else ([], data)


# %%
from cookbook import case, check

one, two = frame("你好"), frame([2])
check(
    unframe,
    case(b"", gives=([], b"")),
    case(one, gives=(["你好"], b""), hint="A frame that ends with the data is whole."),
    case(one[:3], gives=([], one[:3]), hint="Even the length can arrive in pieces."),
    case(one[:-1], gives=([], one[:-1]), hint="Decode nothing until the last byte is there."),
    case(
        one + two + one[:6], gives=(["你好", [2]], one[:6]), hint="One read can hold many frames."
    ),
    hint="Read the length, and take the frame only if that many bytes follow it.",
)

# %% [markdown]
# ### Exercise 2: follow a session
#
# Write `follow(events)`, which returns the transcript that a client should show after these events.
# An event is `("snapshot", seq, messages)` or `("delta", seq, message)`, and the first is a
# snapshot. Apply a delta only if it is the next in number. A snapshot replaces everything.


# %% tags=["exercise"]
def follow(events):
    # BEGIN SOLUTION
    seq, transcript = 0, []
    for kind, number, content in events:
        if kind == "snapshot":
            seq, transcript = number, list(content)
        elif number == seq + 1:
            seq, transcript = number, [*transcript, content]
    return transcript
    # END SOLUTION


# %% tags=["wrong"]
def follow(events):
    seq, transcript = 0, []
    for kind, number, content in events:
        if kind == "snapshot":
            seq, transcript = number, list(content)
        elif number > seq:
            seq, transcript = number, [*transcript, content]
    return transcript


# %%
first = ("snapshot", 5, ("a",))
b, d, e = ("delta", 6, "b"), ("delta", 8, "d"), ("delta", 9, "e")
check(
    follow,
    case([first, b], gives=["a", "b"], hint="Count on from the snapshot's number; return a list."),
    case([first, b, b], gives=["a", "b"], hint="A delta that you already have changes nothing."),
    case([first, b, d, e], gives=["a", "b"], hint="After a gap, only a snapshot can help."),
    case([first, d, ("snapshot", 8, ("x",)), e], gives=["x", "e"]),
    hint="A snapshot sets both the transcript and the number.",
)

# %% [markdown]
# ### Exercise 3: a screen that grows and shrinks
#
# `repaint` needs two screens of the same height. Write `changes(old, new)` for any two. It returns
# `(row, text)` for each row that must be written, counting from 1. To erase a row, write `""`.


# %% tags=["exercise"]
def changes(old, new):
    # BEGIN SOLUTION
    from itertools import zip_longest

    rows = enumerate(zip_longest(old, new, fillvalue=""), 1)
    return [(row, now) for row, (was, now) in rows if was != now]
    # END SOLUTION


# %% tags=["wrong"]
def changes(old, new):
    return [(row, now) for row, now in enumerate(new, 1) if old[row - 1 : row] != [now]]


# %%
check(
    changes,
    case(["a", "b"], ["a", "b"], gives=[]),
    case(["a", "b"], ["b", "b"], gives=[(1, "b")], hint="Compare by position, from row 1."),
    case(["a"], ["a", "b"], gives=[(2, "b")]),
    case(["a", "b"], ["a"], gives=[(2, "")], hint="What you do not erase stays on the screen."),
    case(["a", ""], ["a"], gives=[], hint="A blank row needs no erasing."),
    hint="Treat the shorter screen as if it ended in blank rows.",
)

# %% [markdown]
# ## Lessons
#
# - A stream has no message boundaries. Send a length, and check it before you trust it.
# - Ids pair replies with commands, which leaves the server free to push events.
# - Snapshots make a client right, deltas keep it cheap, and numbers tell it which it needs.
# - A question that nobody answers is a no.
#
# Next, [chapter 08](08_take_it_home.ipynb) puts the four policies into the Pi that you use every
# day.
