"""Choosing a mode, keeping it, and cassettes. The "live" judge here is a server on loopback."""

import json
import subprocess
import sys
import tempfile
from dataclasses import replace

import httpx
import pytest

from pi_jev_demo import Choice, Jev, Noul, Score
from pi_jev_demo.errors import InputError
from pi_jev_demo.jev import errors
from pi_jev_demo.simulation.server import serve_judge

SAFE = Noul("Is it safe?")
KEY = "ts-test-0123456789"


@pytest.fixture
def server(monkeypatch):
    with serve_judge() as served:
        monkeypatch.setenv("JEVC_BASE_URL", served.url)
        monkeypatch.setenv("TYPESAFE_API_KEY", KEY)
        yield served


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "课堂" / "class.jsonl"


def test_without_a_key_the_judge_is_simulated_and_says_so():
    answers = Jev().ask("ls", safe=SAFE)
    assert (answers.judge, answers.safe.judge) == ("simulated", "simulated")
    assert answers.model == "offline-simulation"


def test_auto_is_live_when_it_can_be_unless_the_variable_says_otherwise(server, monkeypatch):
    assert Jev().ask("ls", safe=SAFE).judge == "live" and KEY not in repr(Jev())
    monkeypatch.setenv("PI_JEV_JUDGE", "Simulated")
    assert (Jev().mode, Jev("live").mode) == ("simulated", "live")


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"mode": "live"}, errors.NotConnected, "TYPESAFE_API_KEY"),
        ({"mode": "recorded"}, InputError, "PI_JEV_CASSETTE"),
        ({"cassette": "no-such.jsonl"}, InputError, "no-such.jsonl"),
        ({"mode": "real"}, InputError, "auto, live, recorded, simulated"),
        ({"fault": "slow"}, InputError, "timeout, error"),
    ],
)
def test_a_mode_that_cannot_be_had_names_the_fix(options, error, words):
    with pytest.raises(error, match=words):
        Jev(**options)


def test_a_failed_live_call_stays_a_failure(monkeypatch):
    with serve_judge(lambda _: httpx.Response(401)) as served:
        monkeypatch.setenv("JEVC_BASE_URL", served.url)
        jev = Jev()
        with pytest.raises(errors.Unauthorized):
            jev.ask("ls", safe=SAFE)
    assert jev.mode == "live"


@pytest.mark.parametrize(
    ("fault", "error", "sound"),
    [
        ("timeout", errors.Timeout, []),
        ("error", errors.Unavailable, []),
        ("malformed", errors.BadAnswer, []),
        ("partial", errors.BadAnswer, ["first"]),
    ],
)
def test_a_fault_fails_without_reaching_a_live_judge(fault, error, sound, server):
    jev = Jev()
    jev.fault = fault
    with pytest.raises(error) as caught:
        jev.ask("ls", first=SAFE, last=Choice("Which?", ["a", "b"]))
    assert list(getattr(caught.value, "partial", None) or []) == sound
    assert jev.mode == Jev(fault=fault).mode == "simulated" and not server.requests
    jev.fault = None
    assert jev.ask("ls", safe=SAFE).judge == "live"


def test_a_class_replays_what_one_person_recorded(server, tape, monkeypatch):
    state = {"command": f"echo {KEY} 你好"}
    questions = {"n": SAFE, "c": Choice("Which?", ["a", "b"]), "s": Score("Risk?", [KEY, "high"])}
    live = Jev(cassette=tape).ask(state, **questions)
    assert KEY not in tape.read_text(encoding="utf-8")

    monkeypatch.delenv("JEVC_BASE_URL")
    monkeypatch.delenv("TYPESAFE_API_KEY")
    monkeypatch.setenv("PI_JEV_CASSETTE", str(tape))
    replayed = Jev().ask(state, **questions)
    assert (replayed.wire(), replayed.model) == (live.wire(), live.model)
    assert (replayed.judge, replayed.n.judge) == ("recorded", "recorded")
    assert replayed.recorded_on == json.loads(tape.read_bytes())["recorded_on"]
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("state", "question"), [("ls -a", SAFE), ("ls", replace(SAFE, true="Yes"))]
)
def test_another_state_or_question_is_a_miss(state, question, server, tape):
    Jev(cassette=tape).ask("ls", safe=SAFE)
    with pytest.raises(errors.CassetteMiss, match=r"class\.jsonl has no answer to 'safe'"):
        Jev("recorded", cassette=tape).ask(state, safe=question)


def test_a_recording_replays_in_another_machines_temporary_folder(server, tape, monkeypatch):
    jev = Jev(cassette=tape)
    with monkeypatch.context() as linux:
        linux.setattr(tempfile, "gettempdir", lambda: "/tmp")
        jev.ask({"cwd": "/tmp/pi-jev-a1_b/home/project"}, safe=SAFE)
    player = Jev("recorded", cassette=tape)
    with monkeypatch.context() as windows:
        windows.setattr(tempfile, "gettempdir", lambda: "C:/Users/李 明/Temp")
        assert player.ask({"cwd": r"C:\Users\李 明\Temp\pi-jev-zz9\home\project"}, safe=SAFE)
        with pytest.raises(errors.CassetteMiss):
            player.ask({"cwd": r"C:\Users\李 明\Temp\pi-jev-zz9\home\other"}, safe=SAFE)


def test_several_processes_record_at_once(server, tape):
    code = (
        "import sys; from pi_jev_demo import Jev, Noul; jev = Jev(cassette=sys.argv[1])\n"
        "for n in range(15): jev.ask([sys.argv[2], n], safe=Noul('Is it safe?'))"
    )
    writers = [subprocess.Popen([sys.executable, "-c", code, tape, name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    player = Jev("recorded", cassette=tape)
    assert all(player.ask([name, n], safe=SAFE) for name in "abc" for n in range(15))


def test_a_cassette_saved_by_an_editor_still_plays_and_records(server, tape):
    Jev(cassette=tape).ask("ls", safe=SAFE)
    tape.write_bytes(b"\xef\xbb\xbf\r\n" + tape.read_bytes().strip())
    Jev(cassette=tape).ask("pwd", safe=SAFE)
    assert all(Jev("recorded", cassette=tape).ask(state, safe=SAFE) for state in ("ls", "pwd"))


@pytest.mark.parametrize("mode", ["live", "recorded"])
@pytest.mark.parametrize(("text", "words"), [("\nmy notes", "line 2"), ('{"version":2}', "newer")])
def test_another_kind_of_file_is_refused_and_left_alone(mode, text, words, server, tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=words):
        Jev(mode, cassette=path)
    assert path.read_text(encoding="utf-8") == text


def test_simulated_answers_are_never_recorded(tape):
    Jev("simulated", cassette=tape).ask("ls", safe=SAFE)
    assert not tape.exists()
