"""The client against a server played by hand, which can do what the real one never does."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from pi_jev_demo.remote import Client, RemoteError
from pi_jev_demo.remote.transport import Connection, pipe


def snapshot(seq, *texts):
    return {
        "type": "session_snapshot",
        "session": "s1",
        "status": "running",
        "labels": {"pi": "real", "judge": "live", "model": "live"},
        "folder": "",
        "seq": seq,
        "transcript": [{"role": "user", "text": text} for text in texts],
        "draft": "",
    }


def delta(seq, text):
    message = {"role": "user", "text": text}
    return {"type": "session_delta", "session": "s1", "seq": seq, "message": message}


@pytest.fixture
def ends():
    near, far = pipe()
    server = Connection(far)
    server.send({"type": "hello_ok", "version": 1, "sessions": []})
    with ThreadPoolExecutor() as pool, Client(lambda: near, "t") as client:
        assert server.receive() == {"type": "hello", "version": 1, "token": "t", "snapshots": False}
        yield client, server, pool


def test_replies_are_paired_by_id_whatever_their_order(ends):
    client, server, pool = ends
    asked = {name: pool.submit(client.request, "abort", session=name) for name in "ab"}
    for command in [server.receive(), server.receive()][::-1]:
        server.send({"type": "reply", "id": command["id"], "session": command["session"]})
    assert [reply.result().session for reply in asked.values()] == ["a", "b"]


def test_a_gap_asks_once_for_a_snapshot_which_replaces_everything(ends):
    client, server, pool = ends
    attaching = pool.submit(client.attach, "s1")
    id = server.receive()["id"]
    server.send(snapshot(1, "a"))
    server.send({"type": "reply", "id": id})
    session = attaching.result()

    for event in [delta(2, "b"), delta(2, "b"), delta(4, "d"), delta(5, "e")]:
        server.send(event)
    assert server.receive(timeout=60)["type"] == "attach"
    assert [message.text for message in session.transcript] == ["a", "b"]

    server.send(snapshot(5, *"ABCDE"))
    server.send(delta(6, "f"))
    session.wait(lambda session: session.state.seq == 6)
    assert "".join(message.text for message in session.transcript) == "ABCDEf"
    with pytest.raises(RemoteError, match="No whole frame"):
        server.receive(timeout=0.05)


@pytest.mark.parametrize(
    ("last", "code"),
    [
        (None, "disconnected"),
        ({"type": "error", "code": "shutdown", "message": "Stopping."}, "shutdown"),
        ({"type": "reply"}, "bad_message"),
    ],
)
def test_a_command_in_flight_fails_with_the_reason_the_connection_ended(ends, last, code):
    client, server, pool = ends
    listing = pool.submit(client.sessions)
    server.receive()
    if last:
        server.send(last)
    server.close()
    assert listing.exception(60).code == code


def test_an_oversize_prompt_is_refused_without_losing_the_connection(ends):
    client, *_ = ends
    with pytest.raises(RemoteError, match="1,048,576 bytes"):
        client.request("prompt", session="s1", text="请" * 400_000)
    assert client.error is None
