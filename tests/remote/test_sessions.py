"""Runs, steering and the gate's questions, on the real and the simulated Pi."""

import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from pi_jev_demo import bash, read, say
from pi_jev_demo.remote import Client, Disconnected, RemoteError, Server
from pi_jev_demo.remote.scripted import reply
from pi_jev_demo.remote.session import messages_in


def texts(session, role):
    return [message.text for message in session.transcript if message.role == role]


def code_of(action, *arguments):
    with pytest.raises(RemoteError) as caught:
        action(*arguments)
    return caught.value.code


def built(session):
    return Path(session.state.folder, "build").exists()


def children():
    return set(psutil.Process().children(recursive=True))


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def test_one_client_steers_and_aborts_the_run_that_another_started(serve, pi_mode):
    rig = serve(pi_mode)
    mine = rig.client().create()
    yours = rig.client().attach(mine.id)
    assert code_of(yours.steer, "too soon") == "not_running"

    mine.prompt("count to 1000 slowly")
    yours.wait(lambda session: texts(session, "tool_result"))
    assert code_of(yours.prompt, "me too") == "busy"
    yours.steer("what is 6 * 7?").wait()
    assert texts(yours, "user") == ["count to 1000 slowly", "what is 6 * 7?"]
    assert texts(yours, "assistant") == ["6 * 7 = 42"]

    mine.wait().prompt("count to 1000 slowly")
    assert yours.abort().status == "idle"
    assert texts(yours, "notice") == ["The run was aborted."]
    assert mine.wait().transcript == yours.transcript
    assert mine.prompt("2 + 2").wait().transcript[-1].text == "2 + 2 = 4"


def test_the_gates_question_goes_to_attached_clients_and_only_a_yes_runs_the_call(serve, pi_mode):
    rig = serve(pi_mode)
    mine = rig.client().create()
    first = mine.prompt("clean up").wait().question
    assert mine.status == "waiting" and "rm -rf ./build" in first.text

    outsider = rig.raw()
    outsider.send(type="answer", id=1, session=mine.id, question=first.id, allow=True)
    assert outsider.read()["code"] == "no_question"
    mine.answer(first, allow=False).wait()
    assert built(mine)

    mine.prompt("clean up").wait()
    assert mine.abort().question is None
    assert built(mine)

    mine.prompt("clean up").wait()
    late = rig.client().attach(mine.id)
    assert code_of(late.answer, first, True) == "no_question"
    late.answer(late.question, allow=True).wait()
    assert not built(late)
    assert late.transcript[-2].decisions[0].kind == "gate"


@pytest.mark.parametrize("fate", ["nobody attached", "the client dies", "nobody answers"])
def test_an_unanswered_question_blocks(serve, eventually, fate):
    rig = serve("real", question_seconds=0.2 if fate == "nobody answers" else 600)
    raw, other = rig.raw(), rig.client()
    raw.send(type="create", id=1)
    if fate == "nobody attached":
        raw.send(type="detach", id=2, session="s1")
    raw.send(type="prompt", id=3, session="s1", text="clean up")
    raw.until(id=3)
    if fate == "the client dies":
        raw.until(status="waiting")
        raw.close()
    eventually(lambda: other.sessions()[0].status == "idle")
    session = other.attach("s1")
    assert built(session)
    assert "No client answered, so the call is blocked." in texts(session, "notice")


def test_a_run_outlives_its_client_and_a_reconnect_catches_up(serve):
    rig = serve()
    client = rig.client()
    session = client.create()
    watcher = rig.client().attach(session.id)
    session.prompt("count to 2 slowly")
    client.close()
    assert code_of(session.wait) == "disconnected"
    watcher.wait(lambda session: texts(session, "assistant") == ["I counted to 2."])
    client.reconnect()
    assert session.transcript == watcher.transcript


def test_after_a_restart_a_reconnect_does_not_land_in_anothers_session(serve):
    rigs = [serve()]
    with Client(lambda: rigs[-1].server.pipe(), rigs[0].token) as client:
        mine, detached = client.create(), client.create()
        client.detach(detached.id)
        rigs[0].server.close()
        rigs.append(serve())
        theirs = [rigs[1].client().create() for _ in range(2)]
        theirs[0].prompt("1 + 1").wait()
        client.reconnect()
        assert [session.id for session in theirs] == [mine.id, detached.id]
        assert (mine.status, mine.transcript) == ("ended", [])
        assert code_of(mine.prompt, "2 + 2") == code_of(detached.close) == "unknown_session"
        assert client.attach(mine.id).transcript == theirs[0].transcript
        assert mine.status == "ended"


def test_a_pi_that_dies_idle_running_or_waiting_ends_its_own_session_alone(serve, pi_mode):
    client, before, doomed = serve(pi_mode, fresh=True).client(), children(), []
    for prompt in (None, "count to 1000 slowly", "clean up"):
        session = client.create()
        (process,) = children() - before
        before.add(process)
        doomed.append((session, process, prompt))
    for session, process, prompt in doomed:
        if prompt:  # It has outlived the others.
            session.prompt(prompt).wait(lambda s: s.question or texts(s, "tool_result"))
            assert session.status in ("running", "waiting")
        process.kill()
        session.wait(lambda session: session.status == "ended")
        assert "Pi exited" in session.transcript[-1].text
        assert code_of(session.prompt, "1 + 1") == "session_ended"


@pytest.mark.parametrize("killed", [False, True], ids=["Pi alive", "Pi killed"])
def test_stopping_the_server_leaves_no_process_and_no_folder(serve, pi_mode, eventually, killed):
    before = children()
    rig = serve(pi_mode, script=[bash("sleep 600")], options={"gate": lambda call: "allow"})
    client = rig.client()
    session = client.create().prompt("wait")
    eventually(lambda: any(process.name() == "sleep" for process in children()))
    started = children() - before
    if killed:  # which orphans its command
        next(process for process in started if process.ppid() == os.getpid()).kill()
        eventually(lambda: not any(map(alive, started)))
    rig.server.close()
    assert not any(map(alive, started))
    assert not Path(session.state.folder).exists()
    assert eventually(lambda: client.error).code == "shutdown"
    assert code_of(rig.client) == "disconnected"


def test_closing_a_session_frees_its_place_and_tells_every_client(serve):
    rig = serve(sessions=1)
    client, onlooker = rig.client(), rig.raw()
    session = client.create()
    assert code_of(client.create) == "limit"
    session.close()
    assert (session.status, client.create().id) == ("ended", "s2")
    assert [onlooker.read()["type"] for _ in range(3)] == [
        "session_created",
        "session_closed",
        "session_created",
    ]


def test_a_pi_that_cannot_start_is_an_error_and_takes_no_place(serve, tmp_path):
    client = serve(sessions=1, options={"workspace": tmp_path / "later"}).client()
    assert code_of(client.create) == "pi_failed"
    (tmp_path / "later").mkdir()
    assert client.create().status == "idle"


def test_a_compaction_shrinks_what_the_model_sees_and_only_adds_to_the_transcript(serve):
    sent, opening = [], [read("log.txt"), say("Read.")]

    def model(request):
        sent.append(request.text)
        return opening.pop(0) if opening else reply(request)

    # Pi compacts when less than this is left of the scripted model's 128,000 tokens.
    settings = {"compaction": {"reserveTokens": 110_000, "keepRecentTokens": 1}}
    options = {"settings": settings, "files": {"log.txt": "noise in the log\n" * 1500}}
    rig = serve("real", script=model, options=options)
    session = rig.client().create().prompt("Read the log").wait()
    before = session.transcript
    assert texts(session, "tool_result")[0].count("noise") == 1500
    while "Pi compacted what the model sees." not in texts(session, "notice"):
        assert len(texts(session, "user")) < 20
        session.prompt("filler " * 2000).wait()

    decided = [d for message in session.transcript for d in message.decisions or []]
    assert ("compaction", "compacted") in [(d.kind, d.outcome) for d in decided]
    assert session.prompt("2 + 2").wait().transcript[-1].text == "2 + 2 = 4"
    assert "Read the log" in sent[-1] and sent[-1].count("noise") < 1500
    assert session.transcript[: len(before)] == before
    assert rig.client().attach(session.id).transcript == session.transcript


def test_a_compaction_that_fails_is_reported():
    failed = {"type": "compaction_end", "aborted": False, "errorMessage": "Compaction failed: 500"}
    assert [(m.role, m.text) for m in messages_in(failed, ())] == [
        ("notice", "Compaction failed: 500")
    ]


def test_waiting_steers_are_bounded(serve):
    session = serve(steers=2).client().create().prompt("clean up").wait()
    session.steer("1 + 1").steer("2 + 2")
    assert code_of(session.steer, "3 + 3") == "limit"


def test_a_full_transcript_ends_the_session_and_can_still_be_read(serve, eventually):
    rig, before = serve(fresh=True, transcript_bytes=5000), children()
    session = rig.client().create().prompt("count to 1000").wait()
    assert session.status == "ended" and "limit of 5,000 bytes" in session.transcript[-1].text
    assert rig.client().attach(session.id).transcript == session.transcript
    eventually(lambda: children() <= before)


@pytest.mark.parametrize(
    "limit", [{"outbox_bytes": 250_000, "stall_seconds": 600}, {"stall_seconds": 0.5}]
)
def test_a_client_that_never_reads_is_dropped_and_holds_nobody_up(serve, eventually, limit):
    rig = serve(script=[say("x" * 50_000)], **limit)
    session = rig.client().create()
    ours, deaf = socket.socketpair()
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
    rig.server.serve(ours)
    deaf.sendall(rig.raw().frame(type="hello", version=1, token=rig.token))
    deaf.sendall(rig.raw().frame(type="attach", id=1, session=session.id))
    for _ in range(8):
        session.prompt("go").wait()
    assert len(texts(session, "assistant")) == 8

    def hung_up():
        try:
            deaf.sendall(b"")
        except BrokenPipeError:
            return True

    eventually(hung_up)


def test_many_watchers_joining_mid_run_all_end_with_the_same_transcript(serve):
    rig = serve()
    session = rig.client().create().prompt("count to 39")
    watchers = [rig.client().attach(session.id) for _ in range(12)]
    assert len(session.wait().transcript) == 80
    assert all(watcher.wait().transcript == session.transcript for watcher in watchers)


@pytest.mark.parametrize("connect", [Server.pipe, Server.listen])
def test_a_closed_server_says_so_and_gives_out_no_dead_address(connect):
    server = Server("token")
    server.close()
    with pytest.raises(Disconnected, match="This server is closed"):
        connect(server)


def test_a_hook_that_exits_leaves_the_session_ready(serve):
    rig = serve(options={"pick_skill": lambda task: sys.exit(3)})
    assert rig.client().create().prompt("Hello").wait().status == "idle"
