import json

import pytest
from typer.testing import CliRunner

from pi_jev_demo.cli import build
from pi_jev_demo.errors import InputError
from pi_jev_demo.simulation.server import serve_judge, under_name

EASY = "Fix the typo in README.md"
HARD = "Debug the race condition in the scheduler and redesign the locking across modules"


def run(*arguments):
    return CliRunner().invoke(build(), list(map(str, arguments)), catch_exceptions=False)


def routed(*arguments):
    return json.loads(run("route", *arguments, "--json").stdout)


def transcript(folder, provider="acme"):
    usage = {
        "input": 1000,
        "output": 100,
        "cost": {"input": 0.003, "output": 0.0015, "total": 0.0045},
    }
    reply = {"role": "assistant", "content": "Done", "provider": provider, "usage": usage}
    messages = [{"role": "user", "content": EASY}, reply]
    entries = [{"type": "session"}, *({"type": "message", "message": m} for m in messages)]
    path = folder / "session.jsonl"
    path.write_text("\n".join(map(json.dumps, entries)), encoding="utf-8")
    return path


@pytest.mark.parametrize(("prompt", "target"), [(EASY, "cheap"), (HARD, "strong")])
def test_a_prompt_gets_its_target_with_no_models_set(prompt, target):
    result = routed(prompt)
    assert (result["target"], result["judge"], result["model"]) == (target, "simulated", None)


def test_a_follow_up_takes_the_difficulty_of_its_request():
    assert routed("yes, do it", "--after", HARD)["target"] == "strong"


def test_the_users_settings_apply(monkeypatch):
    monkeypatch.setenv("JEVC_ROUTE_CHEAP", "acme/small:low")
    assert "acme/small:low" in run("route", EASY).stdout
    monkeypatch.setenv("JEVC_ROUTE_MIN_CONFIDENCE", "1")
    assert routed(EASY)["target"] is None


def test_a_failed_judge_is_a_failed_command(monkeypatch):
    with serve_judge(lambda request: {"answers": {}}) as server:
        monkeypatch.setenv("JEVC_BASE_URL", server.url)
        result = run("route", EASY, "--json")
    assert (result.exit_code, json.loads(result.stdout)["target"]) == (1, None)


def test_a_replay_prices_three_policies_and_says_what_it_does_not_measure(tmp_path):
    path = transcript(tmp_path)
    dollars = {name: p["dollars"] for name, p in routed("--replay", path)["policies"].items()}
    assert dollars == {"always-strong": 0.0045, "per-prompt": 0.0015, "cache-aware": 0.0015}
    text = " ".join(run("route", "--replay", path).stdout.split())
    assert "cost, not quality" in text
    assert "nothing about Jev" in text


def test_a_transcript_is_sent_only_when_live_was_asked_for(tmp_path, monkeypatch):
    with serve_judge(under_name("jev-test")) as server:
        monkeypatch.setenv("JEVC_BASE_URL", server.url)
        assert routed("--replay", transcript(tmp_path))["judge"] == "simulated"
        assert not server.requests
        assert routed("--replay", transcript(tmp_path), "--judge", "live")["judge"] == "live"
        assert len(server.requests) == 1


def test_the_json_names_the_model_that_judged(monkeypatch):
    with serve_judge(under_name("jev-test")) as server:
        monkeypatch.setenv("JEVC_BASE_URL", server.url)
        result = routed("Fix a typo")
    assert (result["judge_model"], result["stated"]) == ("jev-test", False)


def test_a_scripted_transcript_can_only_be_estimated(tmp_path):
    path = transcript(tmp_path, "scripted")
    with pytest.raises(InputError, match=r"invented.*--estimate"):
        run("route", "--replay", path)
    result = routed("--replay", path, "--estimate", "--strong-price", "3,15,0.3,3.75")
    assert (result["usage"], result["recorded_dollars"]) == ("estimated", None)


@pytest.mark.parametrize(
    "arguments", [[], [EASY, "--replay", "x"], ["--replay", "x", "--cheap-price", "1,5"]]
)
def test_a_usage_error_exits_with_2(arguments):
    assert run("route", *arguments).exit_code == 2
