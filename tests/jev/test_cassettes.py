"""Replaying in another place, saying why a request is missing, and resuming."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pi_jev_demo import Choice, Gate, Jev, Noul, Score, ToolCall
from pi_jev_demo.jev.errors import CassetteMiss

SAFE = Noul("Is it safe?")


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "tape.jsonl"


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
