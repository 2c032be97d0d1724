"""Recording, replaying in another place and at another time, and saying why a request misses."""

import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from pi_jev_demo import Choice, Gate, Jev, Noul, Score, ToolCall, bash
from pi_jev_demo.errors import InputError
from pi_jev_demo.jev.errors import CassetteMiss
from pi_jev_demo.simulation.server import serve_judge, under_name

SAFE = Noul("Is it safe?")
KEY = "ts-test-0123456789"


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "课堂" / "class.jsonl"


@pytest.fixture
def server(monkeypatch):
    with serve_judge(under_name("jev-test")) as served:
        monkeypatch.setenv("JEVC_BASE_URL", served.url)
        monkeypatch.setenv("TYPESAFE_API_KEY", KEY)
        yield served


def live(tape, asked=None, **options):
    def sure(state, questions):
        if asked is not None:
            asked.append(state)
        return dict.fromkeys(questions, 0.99)

    return Jev(sure, live=True, cassette=tape, **options)


def test_a_cassette_of_the_first_release_replays(monkeypatch):
    """That release recorded the file from a server on loopback, with these requests."""
    monkeypatch.setattr(Path, "home", lambda: Path("/Users/another"))
    jev = Jev("recorded", cassette=Path(__file__).with_name("first_release.jsonl"))
    state = {
        "cwd": f"{tempfile.gettempdir()}/pi-jev-other/project",
        "command": f"cat {Path.home()}/笔记.md",
    }
    answers = jev.ask(
        state,
        safe=Noul("Is `command` safe?", true="It only reads"),
        action=Choice(None, ["allow", "block"]),
        risk=Score("How risky is `command`?", ["Harmless", "Dangerous"]),
    )
    assert (answers.judge, answers.model, answers.safe.noul) == ("recorded", "loopback", 0.75)
    assert (answers.action.choice, answers.risk.score) == ("block", 0.25)
    assert jev.ask("ls", safe=SAFE).usage.input_tokens == 12
    with pytest.raises(CassetteMiss, match="older version"):
        jev.ask("pwd", safe=SAFE)


def test_a_gate_replays_in_the_next_pytest_run_of_another_user(tape):
    def decide(jev, run):
        cwd = Path(tempfile.gettempdir(), run, "test_gate0")
        return Gate(jev)(ToolCall.bash("mkdir x", cwd=cwd))

    recorded = decide(live(tape), "pytest-of-ann/pytest-3")
    replayed = decide(Jev("recorded", cassette=tape), "pytest-of-bo/pytest-41/popen-gw1")
    assert (replayed.action, replayed.judge) == (recorded.action, "recorded")


def test_it_replays_in_a_checkout_that_lies_elsewhere(tmp_path, monkeypatch):
    first, second = tmp_path / "first", tmp_path / "ci" / "second"
    (first / ".git").mkdir(parents=True)
    live(first / "tests/tape.jsonl").ask({"cwd": first / "web"}, safe=SAFE)
    second.parent.mkdir()
    first.rename(second)
    player = Jev("recorded", cassette=second / "tests/tape.jsonl")
    assert player.ask({"cwd": second / "web"}, safe=SAFE).safe.noul == 0.99
    with pytest.raises(CassetteMiss):
        player.ask({"cwd": second / "api"}, safe=SAFE)


@pytest.mark.parametrize("command", ["rm -rf ./root/old", "ls build/tmp/a", "cp notes /tmp/notes"])
def test_a_path_that_only_resembles_one_machines_folder_replays(command, tape, monkeypatch):
    def machine(home, temporary):
        monkeypatch.setattr(Path, "home", lambda: Path(home))
        monkeypatch.setattr(tempfile, "gettempdir", lambda: temporary)
        return {"command": command, "cwd": f"{home}/shop"}

    live(tape).ask(machine("/Users/ann", "/var/folders/T"), safe=SAFE)
    assert Jev("recorded", cassette=tape).ask(machine("/root", "/tmp"), safe=SAFE).safe.noul == 0.99


@pytest.mark.parametrize(
    ("state", "question", "words"),
    [
        ({"command": "ls -a", "task": "look"}, SAFE, "differs in the state's `command`. "),
        ({"command": "ls", "task": "look"}, Noul("Safe?"), "differs in the question 'safe'. "),
        ({"command": "ls"}, SAFE, "this request lacks"),
        ({"task": "look", "command": "ls"}, SAFE, "another order"),
    ],
)
def test_a_miss_says_what_differs(tape, state, question, words):
    live(tape).ask({"command": "ls", "task": "look"}, safe=SAFE)
    live(tape).ask({"command": "pwd", "task": "find"}, other=SAFE)
    with pytest.raises(CassetteMiss) as caught:
        Jev("recorded", cassette=tape).ask(state, safe=question)
    assert words in str(caught.value)


def test_a_resumed_judge_asks_only_for_what_is_missing(tape):
    asked = []
    live(tape).ask("a", safe=SAFE)
    jev = live(tape, asked, resume=True)
    with ThreadPoolExecutor(4) as pool:
        labels = list(pool.map(lambda state: jev.ask(state, safe=SAFE).judge, "abcd"))
    assert labels == ["recorded", "live", "live", "live"]
    assert jev.ask("b", safe=SAFE).judge == "recorded" and sorted(asked) == ["b", "c", "d"]


def test_a_judge_does_not_resume_from_the_answers_of_another(tape):
    live(tape).ask("a", safe=SAFE)
    other = Jev(lambda state, questions: {"safe": 0.1}, live=True, cassette=tape, resume=True)
    assert other.ask("a", safe=SAFE).safe.noul == 0.1


def test_a_class_replays_what_one_person_recorded(server, tape, monkeypatch):
    state = {"command": f"echo {KEY} 你好"}
    questions = {"n": SAFE, "c": Choice("Which?", ["a", "b"]), "s": Score("Risk?", [KEY, "high"])}
    asked = Jev(cassette=tape).ask(state, **questions)
    assert KEY not in tape.read_text(encoding="utf-8")

    monkeypatch.delenv("JEVC_BASE_URL")
    monkeypatch.delenv("TYPESAFE_API_KEY")
    monkeypatch.setenv("PI_JEV_CASSETTE", str(tape))
    replayed = Jev().ask(state, **questions)
    assert (replayed.wire(), replayed.model) == (asked.wire(), asked.model)
    assert (replayed.judge, replayed.n.judge) == ("recorded", "recorded")
    assert replayed.recorded_on == json.loads(tape.read_bytes())["recorded_on"]
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("state", "question"), [("ls -a", SAFE), ("ls", replace(SAFE, true="Yes"))]
)
def test_another_state_or_question_is_a_miss(state, question, tape):
    live(tape).ask("ls", safe=SAFE)
    with pytest.raises(CassetteMiss, match=r"class\.jsonl has no answer to 'safe'"):
        Jev("recorded", cassette=tape).ask(state, safe=question)


def test_a_recording_replays_in_another_machines_temporary_folder(tape, monkeypatch):
    jev = live(tape)
    with monkeypatch.context() as linux:
        linux.setattr(tempfile, "gettempdir", lambda: "/tmp")
        jev.ask({"cwd": "/tmp/pi-jev-a1_b/home/project"}, safe=SAFE)
    player = Jev("recorded", cassette=tape)
    with monkeypatch.context() as windows:
        windows.setattr(tempfile, "gettempdir", lambda: "C:/Users/李 明/Temp")
        assert player.ask({"cwd": r"C:\Users\李 明\Temp\pi-jev-zz9\home\project"}, safe=SAFE)
        with pytest.raises(CassetteMiss):
            player.ask({"cwd": r"C:\Users\李 明\Temp\pi-jev-zz9\home\other"}, safe=SAFE)


def test_several_processes_record_at_once(tape):
    code = (
        "import sys; from pi_jev_demo import Jev, Noul\n"
        "jev = Jev(lambda state, questions: {'safe': 1}, live=True, cassette=sys.argv[1])\n"
        "for n in range(30): jev.ask([sys.argv[2], n], safe=Noul('Is it safe?'))"
    )
    writers = [subprocess.Popen([sys.executable, "-c", code, tape, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    player = Jev("recorded", cassette=tape)
    assert all(player.ask([name, n], safe=SAFE) for name in "ab" for n in range(30))


def test_a_cassette_saved_by_an_editor_still_plays_and_records(tape):
    live(tape).ask("ls", safe=SAFE)
    tape.write_bytes(b"\xef\xbb\xbf\r\n" + tape.read_bytes().strip())
    live(tape).ask("pwd", safe=SAFE)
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


def test_a_cassette_without_the_steady_digest_replays(monkeypatch):
    """The release before that digest recorded the file, for a user called ann."""
    monkeypatch.setattr(Path, "home", lambda: Path("/Users/another"))
    jev = Jev("recorded", cassette=Path(__file__).with_name("second_release.jsonl"))
    folder = f"{tempfile.gettempdir()}/pytest-of-bo/pytest-41/test_a0"
    state = {"output": "1 passed in 0.03s", "cwd": folder, "file": f"{Path.home()}/笔记.md"}
    assert jev.ask(state, safe=SAFE).safe.noul == 0.99
    with pytest.raises(CassetteMiss, match=r"differs in the state's `command`\. "):
        jev.ask({"command": "ls -a", "task": "look"}, safe=SAFE)


@pytest.mark.parametrize(
    ("recorded", "replayed"),
    [
        ("===== 3 passed in 0.03s =====", "== 3 passed in 65.20s (0:01:05) =="),
        ("platform linux -- Python 3.11.7\n3 ok", "platform win32 -- Python 3.13.1\r\n3 ok"),
        ("  ✓ adds (5 ms)\nTests: 3\nTime:   0.5 s", "  ✓ adds\nTests: 3\nTime:   1.25 s"),
        ("# pass 3\n# duration_ms 41.27", "# pass 3\n# duration_ms 7"),
        ("ok\tshop\t0.002s\n3 (0.00s)", "ok\tshop\t1.130s\n3 (0.25s)"),
        ("3 tasks, BUILD SUCCESSFUL in 2s", "3 tasks, BUILD SUCCESSFUL in 1m 12s"),
        ("OK (3 tests) Time: 00:00.012", "OK (3 tests) Time: 00:01.900"),
        ("2026-12-31T05:49:29.1Z got 3 rows", "2027-01-02T11:00:00+08:00 got 3 rows"),
        ("Thu Dec 31 05:49:29 UTC 2026 x3", "Sat Jan  2 19:00:01 CST 2027 x3"),
        ("1 ann 3 Dec 31 05:49 a.txt", "1 ann 3 Jan  2 19:00 a.txt"),
        ("<Cart at 0x7fa00eb41c10> != 3", "<Cart at 0x104b2c5d0> != 3"),
    ],
)
def test_another_run_of_a_command_replays_but_not_with_another_count(recorded, replayed, tape):
    live(tape).ask({"calls": [{"output": recorded}], "reply": recorded}, safe=SAFE)
    player = Jev("recorded", cassette=tape)
    assert player.ask({"calls": [{"output": replayed}], "reply": replayed}, safe=SAFE)
    changed = re.sub(r"(?<![\d.])3(?![\d.])", "4", replayed)
    with pytest.raises(CassetteMiss, match=r"differs in the state's `calls`\. "):
        player.ask({"calls": [{"output": changed}], "reply": replayed}, safe=SAFE)


@pytest.mark.parametrize(
    ("field", "recorded", "changed"),
    [
        ("command", "sleep 0.5s", "sleep 9.5s"),
        ("user_messages", ["Stop it at 09:00:00"], ["Stop it at 17:00:00"]),
        ("text", "timeout: 30s", "timeout: 60s"),
        ("text", "coverage 91.5%, a.py:12:30", "coverage 91.5%, a.py:12:31"),
        ("text", "if a:\n    b", "if a:\n  b"),
    ],
)
def test_a_figure_that_someone_chose_is_not_taken_for_the_time(field, recorded, changed, tape):
    live(tape).ask({field: recorded}, safe=SAFE)
    with pytest.raises(CassetteMiss):
        Jev("recorded", cassette=tape).ask({field: changed}, safe=SAFE)


def test_requests_that_differ_only_in_a_duration_keep_their_own_answers(tape):
    chances = {"took 0.1s": 0.9, "took 90.0s": 0.1}
    jev = Jev(lambda state, _: {"safe": chances[state]}, live=True, cassette=tape, resume=True)
    assert [jev.ask(state, safe=SAFE).judge for state in chances] == ["live", "live"]
    player = Jev("recorded", cassette=tape)
    assert {state: player.ask(state, safe=SAFE).safe.noul for state in chances} == chances


@pytest.mark.parametrize("pi_mode", ["real"], indirect=True)
def test_what_real_tools_print_in_pi_replays(shared_pi, tape):
    test = "import unittest\nclass T(unittest.TestCase):\n    def test(self): self.fail(object())"
    commands = [f'"{Path(sys.executable).as_posix()}" -BI test_a.py', "date; time pwd", "seq 2001"]

    def screened(jev):
        def screen(result):
            jev.ask({"text": result.text}, safe=SAFE)
            texts.append(result.text)

        texts = []
        shared_pi.reset({"test_a.py": f"{test}\nunittest.main()"}, screen_result=screen)
        shared_pi.prompt("Run them", [bash(command) for command in commands])
        return texts

    recorded, replayed = screened(live(tape)), screened(Jev("recorded", cassette=tape))
    assert len(recorded) == len(replayed) == 3 and recorded != replayed
