"""The wire, as a client in another language meets it."""

import re
import struct
import time
from pathlib import Path
from typing import get_args
from unittest.mock import ANY

import pytest

from pi_jev_demo.errors import InputError
from pi_jev_demo.remote import RemoteError, Server, messages
from pi_jev_demo.remote.framing import Code
from pi_jev_demo.remote.session import REST_SECONDS


def test_a_raw_client_gets_a_sum_worked_out(serve, pi_mode):
    rig = serve(pi_mode)
    raw = rig.raw(hello=False)
    assert raw.hello() == {"type": "hello_ok", "version": 1, "server": ANY, "sessions": []}

    raw.send(type="create", id="a")
    created, snapshot, reply = raw.until(id="a")
    assert (created["type"], snapshot["type"]) == ("session_created", "session_snapshot")
    assert created["labels"] == {"pi": pi_mode, "judge": "simulated", "model": "scripted"}
    assert (snapshot["seq"], snapshot["transcript"]) == (0, [])
    assert reply == {"type": "reply", "id": "a", "session": "s1"}

    raw.send(type="prompt", id=2, session="s1", text="请计算 1 + 2")
    deltas = [m for m in raw.until(status="idle") if m["type"] == "session_delta"]
    assert [delta["seq"] for delta in deltas] == list(range(1, len(deltas) + 1))
    user, call, result, answer = transcript = [d["message"] for d in deltas if "message" in d]
    assert [m["role"] for m in transcript] == ["user", "tool_call", "tool_result", "assistant"]
    assert (user["text"], call["input"]) == ("请计算 1 + 2", {"expression": "1 + 2"})
    assert (result["text"], result["call_id"]) == ("3", call["call_id"])
    assert answer["text"] == "1 + 2 = 3"
    if pi_mode == "real":  # the simulated Pi does not stream
        assert "".join(delta.get("draft", "") for delta in deltas) == answer["text"]
    assert {(d["kind"], d["judge"]) for d in user["decisions"]} == {
        ("route", "simulated"),
        ("skill", "simulated"),
    }

    late = rig.raw(hello=False)
    assert [(s["session"], s["status"]) for s in late.hello()["sessions"]] == [("s1", "idle")]
    late.send(type="attach", id=1, session="s1")
    snapshot = late.read()
    assert (snapshot["transcript"], snapshot["seq"]) == (transcript, len(deltas))


def test_a_client_that_ignores_deltas_sees_each_question_and_the_end_of_each_run(serve):
    rig = serve()
    raw, quiet = rig.raw(), rig.client()
    raw.send(type="create", id=1)
    raw.until(id=1)
    heard = []
    follower = quiet.attach("s1")
    quiet.watch(heard.append)

    def pushed():
        return raw.until(type="session_snapshot")[-1]

    raw.send(type="prompt", id=2, session="s1", text="请计算 1 + 2")
    assert [m["text"] for m in pushed()["transcript"]] == ["请计算 1 + 2", "", "3", "1 + 2 = 3"]
    raw.send(type="prompt", id=3, session="s1", text="clean up")
    raw.send(type="answer", id=4, session="s1", question=pushed()["question"]["id"], allow=False)
    last = pushed()
    assert last["status"] == "idle"

    quiet.sessions()  # whatever was pushed to it has come by now
    assert last["transcript"] == [message.wire() for message in follower.transcript]
    assert not any(isinstance(event, messages.Snapshot) for event in heard)


def test_runs_in_quick_succession_share_one_snapshot(serve, monkeypatch):
    raw = serve().raw()
    raw.send(type="create", id=0)
    raw.until(id=0)
    # However slow the machine, these are quick.
    monkeypatch.setattr("pi_jev_demo.remote.session.REST_SECONDS", 600)
    for id in range(5):
        raw.send(type="prompt", id=id, session="s1", text="1 + 2")
        assert "session_snapshot" not in [m["type"] for m in raw.until(status="idle")]
    monkeypatch.setattr("pi_jev_demo.remote.session.REST_SECONDS", 0)
    raw.send(type="prompt", id=5, session="s1", text="1 + 2")
    raw.until(status="running")
    assert len(raw.until(type="session_snapshot")[-1]["transcript"]) == 6 * 4


def test_no_snapshot_brings_a_closed_session_back(serve):
    raw = serve().raw()
    raw.send(type="create", id=1)
    raw.send(type="close", id=2, session="s1")
    raw.until(id=2)
    time.sleep(2 * REST_SECONDS)
    raw.send(type="list", id=3)
    assert raw.read() == {"type": "reply", "id": 3, "sessions": []}


@pytest.mark.parametrize(
    ("first", "code"),
    [
        ({"type": "hello", "version": 1, "token": "wrong"}, "bad_token"),
        ({"type": "hello", "version": 1, "token": "口令"}, "bad_token"),
        ({"type": "hello", "version": 1}, "bad_token"),
        ({"type": "hello", "version": 1, "token": None}, "bad_message"),
        ({"type": "hello", "version": True, "token": "test-token"}, "bad_message"),
        ({"type": "hello", "version": 2, "token": "test-token"}, "unsupported_version"),
        ({"type": "create", "id": 1}, "hello_required"),
        ({"type": "hello", "version": 1, "token": "x" * 5000}, "frame_too_large"),
    ],
)
def test_a_bad_first_frame_gets_an_error_and_a_close_and_nothing_after_it_runs(serve, first, code):
    rig = serve()
    raw = rig.raw(hello=False)
    raw.socket.sendall(raw.frame(**first) + raw.frame(type="create", id=1))
    error = raw.read()
    assert (error["type"], error["code"]) == ("error", code)
    assert raw.read() is None
    assert rig.client().sessions() == []


def test_a_server_will_not_start_without_a_token():
    with pytest.raises(InputError, match="token"):
        Server(" ")


def test_frames_may_come_a_byte_at_a_time_or_all_at_once(serve):
    rig = serve()
    for size in (1, 10_000):
        raw = rig.raw(hello=False)
        stream = raw.frame(type="hello", version=1, token=rig.token)
        stream += b"".join(raw.frame(type="list", id=id) for id in (0, "二", 3))
        for start in range(0, len(stream), size):
            raw.socket.sendall(stream[start : start + size])
            time.sleep(0.001)
        assert [raw.read().get("id") for _ in range(4)] == [None, 0, "二", 3]


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"\xff\xff\xff\xff", "frame_too_large"),
        (struct.pack(">I", 2_000_000) + b" " * 2_000_000, "frame_too_large"),
        (b"\x00\x00\x00\x02{x", "bad_frame"),
        (b"\x00\x00\x00\x09{", "timeout"),
    ],
    ids=["length", "length and body", "json", "half a frame"],
)
def test_a_broken_frame_ends_that_connection_alone(serve, data, code):
    rig = serve(stall_seconds=0.2 if code == "timeout" else 60)
    bystander, raw = rig.client(), rig.raw()
    raw.socket.sendall(data)
    assert raw.read()["code"] == code
    assert raw.read() is None
    assert bystander.sessions() == []


def test_an_invalid_command_gets_an_error_with_its_id_and_the_connection_stays(serve):
    raw = serve().raw()
    raw.send(type="dance", id=1)
    raw.send(type="prompt", id=2, session="nope", text="hi")
    raw.send(type="list")
    raw.send(type="list", id=4)
    assert [(m.get("id"), m.get("code")) for m in raw.until(id=4)] == [
        (1, "bad_message"),
        (2, "unknown_session"),
        (None, "bad_message"),
        (4, None),
    ]


def test_silence_is_a_fault_only_before_the_handshake(serve):
    rig = serve(hello_seconds=1, stall_seconds=0.2)
    watcher, silent = rig.client(), rig.raw(hello=False)
    assert silent.read()["code"] == "timeout"
    assert silent.read() is None
    assert watcher.sessions() == []


def test_silent_connections_cannot_keep_a_client_out(serve):
    rig = serve(handshakes=3, clients=1, hello_seconds=60)
    oldest, *_ = [rig.raw(hello=False) for _ in range(3)]
    assert rig.client().sessions() == []
    assert oldest.read() is None
    with pytest.raises(RemoteError, match="full: 1 clients"):
        rig.client()


def test_the_manual_names_every_message_field_and_error_code():
    manual = (Path(__file__).parents[2] / "docs" / "remote.md").read_text(encoding="utf-8")
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`+([^`]+)`+", manual))))
    wire = {*get_args(Code), *get_args(messages.Status), *get_args(messages.Role)}
    for model in vars(messages).values():
        if isinstance(model, type) and issubclass(model, messages.WireModel):
            wire |= set(model.model_fields)
            if "type" in model.model_fields:
                wire |= set(get_args(model.model_fields["type"].annotation))
    assert wire - words == set()
