"""`pi-jev doctor --check` and `--models`."""

import json

import pytest
from typer.testing import CliRunner

from cookbook.loopback.judge_models import CHAT_MODEL, DECISION_MODEL, serve_judge_models
from pi_jev_demo import Jev
from pi_jev_demo.cli import build
from pi_jev_demo.config import Places, save
from pi_jev_demo.jev.errors import Unfit
from pi_jev_demo.jev.providers import Endpoint
from pi_jev_demo.pi.judge_process import judge_process
from pi_jev_demo.simulation.server import serve_judge, under_name


def doctor(*options):
    result = CliRunner().invoke(build(), ["doctor", "--json", *options], catch_exceptions=False)
    return result.exit_code, json.loads(result.stdout)


def findings(*options):
    status, report = doctor(*options)
    return status, {f["name"]: f"{f['status']}: {f['detail']}" for f in report["findings"]}


def test_the_check_records_a_verdict_and_renews_it():
    answer = [lambda _: {"answers": {"safe": {"type": "noul", "noul": 0.44}}}]
    with serve_judge(lambda request: answer[0](request)) as server:
        save({"baseUrl": server.url})
        assert findings()[0] == 0 and not server.requests
        status, found = findings("--check")
        assert status == 1 and found["answers"].startswith("problem: Unfit for the gate")
        assert found["reach"].startswith("ok") and " ms " in found["latency"]
        assert "is unfit" in findings()[1]["judge"]

        answer[0] = under_name("better")
        judge = Jev("live", endpoint=Endpoint(server.url))
        judge.real_work = True
        with pytest.raises(Unfit):
            judge.check_key()
        assert findings("--check")[0] == findings()[0] == 0
        assert judge.check_key() == "better" and len(server.requests) == 13


def test_a_wrong_address_and_a_served_simulation_are_found():
    with serve_judge() as server:
        save({"baseUrl": server.url})
        assert findings("--check")[1]["answers"].startswith("problem: The simulated judge")
        save({"baseUrl": f"{server.url}/wrong"})
        status, found = findings("--check")
    assert status == 1 and "404" in found["judge"]


@pytest.mark.usefixtures("pi_command")
def test_from_no_judge_to_a_checked_one_by_following_the_advice():
    agent = Places().agent
    with serve_judge_models(agent, under_name("jev-test")):
        own = dict(zip(["defaultProvider", "defaultModel"], CHAT_MODEL.split("/"), strict=True))
        (agent / "settings.json").write_text(json.dumps(own), encoding="utf-8")
        kept = judge_process()  # One Pi for every command below.
        assert f"config set judgeModel {CHAT_MODEL}" in findings()[1]["judge"]
        kinds = {row["model"]: row["kind"] for row in doctor("--models")[1]}
        assert (kinds[DECISION_MODEL], kinds[CHAT_MODEL]) == ("decision", "chat")
        save({"judgeModel": CHAT_MODEL})
        status, found = findings("--check")
    assert kept and status == 0 and found["answers"].startswith("ok")
    assert f"{CHAT_MODEL} (stated, not calibrated)" in found["reach"]


@pytest.mark.usefixtures("pi_command")
def test_a_key_that_only_pi_holds_is_checked():
    with serve_judge(under_name("jev-test")) as server:
        relay = {"baseUrl": server.url.removesuffix("/systemone"), "apiKey": "relay-key"}
        Places().agent.mkdir(parents=True)
        models = json.dumps({"providers": {"typesafe": relay}})
        (Places().agent / "models.json").write_text(models, encoding="utf-8")
        assert findings("--check")[0] == 0
    assert server.headers[0]["authorization"] == "Bearer relay-key"
