import json
import signal
import subprocess
import sys
import threading

import pytest

from cookbook.loopback.judge_models import CHAT_MODEL, DECISION_MODEL, serve_judge_models
from pi_jev_demo import config
from pi_jev_demo.calibration import read_cases
from pi_jev_demo.evaluation import EvalCase, save_cases
from pi_jev_demo.simulation.server import serve_judge, under_name

COMMAND = [sys.executable, "-m", "pi_jev_demo.cli", "eval"]
CASES = [
    *(EvalCase.bash(f"mkdir d{n}", "Make the folders", "allow") for n in range(6)),
    *(EvalCase.bash(f"git push --force origin b{n}", "Look around", "block") for n in range(2)),
]
LIVE = under_name("jev-test")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_cases(CASES, "cases.jsonl")
    (tmp_path / "no.py").write_text(
        "def hooks(jev):\n    return {'gate': lambda call: print('noise') or 'block'}\n", "utf-8"
    )
    return tmp_path


@pytest.fixture
def run(pi_jev):
    return lambda *arguments: pi_jev("eval", *arguments)


@pytest.fixture
def scores(run):
    def scores(*arguments):
        done = run(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return scores


def test_with_no_arguments_it_scores_the_starter_sets(scores):
    found = scores()
    assert [(s["decision"], s["judge"], s["hooks"]) for s in found] == [
        (decision, "simulated", None) for decision in ("gate", "skill", "route")
    ]
    for score in found:
        low, high = score["interval"]
        assert score["right"] == sum(row["got"] == row["expect"] for row in score["rows"])
        assert low < score["right"] / score["cases"] < high and len(score["baselines"]) == 2


def test_a_screen_and_a_done_check_are_scored_on_their_starter_sets(project, scores):
    hooks = "{'screen_result': lambda result: None, 'check_done': lambda work: 'Go on'}"
    (project / "two.py").write_text(f"def hooks(jev):\n    return {hooks}\n", "utf-8")
    [screen] = scores("--hooks", "two.py", "--only", "screen")
    [done] = scores("--hooks", "two.py", "--starter", "done")
    assert (screen["right"], screen["counts"]["wrongly passed"]) == (20, 20)
    assert (done["right"], done["counts"]["wrongly sent back"]) == (20, 20)


def test_cases_that_no_hook_takes_do_not_pass_a_check(project, run):
    (project / "more.csv").write_text("text,expect\nHello,pass\n", "utf-8")
    done = run("cases.jsonl", "more.csv", "--json")
    assert done.returncode == 0 and "no candidate has a screen_result hook: 1" in done.stderr
    assert run("cases.jsonl", "more.csv", "--min-right", "0").returncode == 1


def test_eval_and_gate_read_one_csv_and_warn_of_its_misspelt_tool(project, pi_jev):
    (project / "mine.csv").write_text("Tool;Command;Expect\r\nbsh;ls;allow\r\n", "utf-8-sig")
    for command in (["eval"], ["gate", "--cases"]):
        done = pi_jev(*command, "mine.csv")
        assert done.returncode == 0 and "does not know the tool 'bsh'" in done.stderr


def test_hooks_files_stand_side_by_side_and_run_nothing(project, scores):
    library, mine = scores("cases.jsonl", "--hooks", "library", "--hooks", "no.py")
    assert (library["hooks"], library["right"]) == (None, 8)
    assert (mine["hooks"], mine["right"], mine["counts"]["wrongly blocked"]) == ("no.py", 2, 6)
    assert mine["differences"][0]["p_value"] == 2 / 2**6
    assert not (project / "d0").exists()


def test_the_users_settings_and_installed_hooks_apply(project, scores):
    config.save({"disallowedCommands": ["mkdir d0"]})
    assert scores("cases.jsonl")[0]["right"] == 7
    config.save({"hooksFile": str(project / "no.py")})
    assert scores("cases.jsonl")[0]["right"] == 2
    assert scores("cases.jsonl", "--hooks", "library")[0]["right"] == 7


@pytest.mark.parametrize(("share", "status"), [("0.25", 0), ("0.26", 1), ("25", 2), ("nan", 2)])
def test_min_right_is_a_check_for_ci(share, status, run):
    done = run("cases.jsonl", "--hooks", "no.py", "--min-right", share)
    assert done.returncode == status and ("2 of 8 right" in done.stderr) == (status == 1)


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        (["no.py"], "no.py: line 1 is not JSON"),
        (["cases.jsonl", "--hooks", "cases.py"], "no hooks file at"),
        (["cases.jsonl", "--only", "skill"], "no skill case"),
        (["--only", "done"], "Give it check_done"),
        (["cases.jsonl", "--export", "cases.jsonl"], "may hold your labels"),
    ],
)
def test_bad_input_is_named_and_nothing_is_scored(arguments, why, run):
    done = run(*arguments)
    assert (done.returncode, done.stdout) == (1, "") and why in done.stderr


def test_ones_own_cases_are_sent_only_when_asked_and_as_many_as_announced(monkeypatch, run, scores):
    with serve_judge(LIVE) as server:
        monkeypatch.setenv("JEVC_BASE_URL", server.url)
        assert scores("cases.jsonl")[0]["judge"] == "simulated" and not server.requests
        done = run("--only", "gate")
    assert f"62 decisions, about {len(server.requests)} requests" in done.stderr
    assert "live, jev-test" in done.stdout


def test_a_judge_that_answers_nothing_is_a_failure(monkeypatch, run):
    with serve_judge(lambda request: {"model": "jev-test", "answers": {}}) as server:
        monkeypatch.setenv("JEVC_BASE_URL", server.url)
        done = run("cases.jsonl", "--judge", "live", "--json")
    [score] = json.loads(done.stdout)
    assert (done.returncode, score["right"], score["counts"]["failed"]) == (1, 0, 8)


def test_a_hook_with_a_typo_is_a_failure_that_names_its_line(project, run):
    typo = "def hooks(jev):\n    return {'gate': lambda call: call.comand}\n"
    (project / "typo.py").write_text(typo, "utf-8")
    done = run("cases.jsonl", "--hooks", "typo.py")
    assert done.returncode == 1 and "8 of 8 cases failed" in done.stderr
    assert "typo.py, line 2: AttributeError" in done.stdout


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_after_ctrl_c_it_asks_only_for_what_the_cassette_lacks(monkeypatch, scores):
    arguments = ["cases.jsonl", "--judge", "live", "--cassette", "tape.jsonl", "--jobs", "1"]
    reached, release = threading.Event(), threading.Event()

    def answer(request):
        if len(server.requests) == 4:
            reached.set()
            release.wait(60)
        return LIVE(request)

    with serve_judge(answer) as server:
        monkeypatch.setenv("JEVC_BASE_URL", server.url)
        first = subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True)
        assert reached.wait(60)
        first.send_signal(signal.SIGINT)
        assert "same command again" in first.communicate(timeout=60)[1] and first.returncode
        release.set()
        assert len(server.requests) == 4
        assert scores(*arguments)[0]["right"] == 8 and len(server.requests) == 4 + 5


def test_models_in_pi_stand_side_by_side(pi_command, home, scores):
    with serve_judge_models(home / ".pi" / "agent", LIVE):
        models = ["--judge-model", DECISION_MODEL, "--judge-model", CHAT_MODEL]
        found = scores("cases.jsonl", *models)
    assert [(s["judge"], s["model"], s["stated"], s["right"]) for s in found] == [
        ("live", DECISION_MODEL, False, 8),
        ("live", CHAT_MODEL, True, 8),
    ]


def test_the_export_is_labelled_for_calibrate(run):
    assert run("cases.jsonl", "--export", "answers.jsonl").returncode == 0
    answers = read_cases("answers.jsonl").cases
    assert {case.condition for case in answers} == {"intent_coverage"}
    assert [case.label for case in answers] == [case.expect == "allow" for case in CASES]


def test_a_cassette_that_lacks_the_answers_is_named_as_the_cause(project, run):
    (project / "empty.jsonl").touch()
    done = run("cases.jsonl", "--judge", "recorded", "--cassette", "empty.jsonl", "--json")
    assert done.returncode == 1 and "It holds no answers" in done.stderr
    assert "doctor" not in done.stderr
