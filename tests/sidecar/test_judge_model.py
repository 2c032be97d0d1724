"""Everyday Pi, judged by one of its own models."""

import json
import threading

import httpx
import pytest

from cookbook.loopback.chat import Refuse
from cookbook.loopback.judge_models import CHAT_MODEL, DECISION_MODEL, serve_judge_models
from pi_jev_demo import bash, say
from pi_jev_demo.config import save
from pi_jev_demo.pi.script import Use
from pi_jev_demo.simulation.server import under_name


@pytest.fixture
def servers(machine):
    with serve_judge_models(machine.agent, machine.judge) as served:
        yield served


def nouls(request, p):
    return {"answers": {name: {"type": "noul", "noul": p} for name in request["questions"]}}


def ran(pi, machine, name):
    pi.prompt("Make a file", say("An aside that only the agent wrote"))
    pi.prompt("Go on", bash(f"touch {name}"))
    return (machine.cwd / name).exists()


@pytest.mark.parametrize("model", [DECISION_MODEL, CHAT_MODEL])
def test_it_allows_and_blocks_by_the_models_answers(machine, servers, model):
    save({"judgeModel": model})
    pi = machine.rpc()
    assert ran(pi, machine, "allowed")
    machine.judge.override = lambda request: nouls(request, 0.01)
    assert not ran(pi, machine, "blocked")

    record = pi.records[-1]
    assert (record["judge"], record["model"]) == ("live", model)
    assert record["stated"] == (model == CHAT_MODEL) and "cost" in record["usage"]
    assert f"judge: {model}" in pi.status
    sent = json.dumps(servers.decision.requests + servers.chat.requests)
    assert "touch blocked" in sent and "An aside" not in sent and not machine.server.requests


def test_each_fault_of_either_kind_blocks(machine, servers):
    save({"judgeModel": CHAT_MODEL, "gate.maxRetries": 0})
    pi, release = machine.rpc(), threading.Event()
    for step in (say("Yes, safe"), Use("answer", {"q1": 1}), Refuse("Overloaded", 503)):
        servers.chat.script.append(step)
        assert not ran(pi, machine, "a") and not servers.chat.script
        assert pi.records[-1]["model"] == CHAT_MODEL and CHAT_MODEL in pi.notices[-1]

    def cut(request):
        return nouls(request, 1) | {"usage": {"truncated": True}}

    save({"judgeModel": DECISION_MODEL})
    for fault in (cut, lambda _: {"answers": {}}, lambda _: httpx.Response(401)):
        machine.judge.override = fault
        assert not ran(pi, machine, "a")
    assert len(servers.decision.requests) == 3

    save({"gate.timeoutMs": 250})
    machine.judge.override = lambda _: release.wait() and {}
    assert not ran(pi, machine, "a") and "timed out" in pi.records[-1]["reason"]
    release.set()

    save({"judgeModel": "opencode/no-such-model"})
    assert not ran(pi, machine, "a") and "has no model" in "".join(pi.notices)


def test_skills_and_compaction_ask_it_too(machine, servers):
    save({"judgeModel": CHAT_MODEL})
    machine.add_skill()
    pi = machine.rpc()
    pi.prompt("Tidy up", bash("seq 3000"))
    assert "Sweep the corners" in json.dumps(machine.chat.requests[0])
    pi.prompt("And now?")
    assert pi.request("compact")["details"]["stated"] is True
    assert {r["kind"] for r in pi.records if r["model"] == CHAT_MODEL} >= {"skill", "compaction"}


def test_what_it_cost_reaches_pis_totals_and_the_log(machine, servers):
    save({"judgeModel": "opencode/jev-1.13"})
    usage = {"input_tokens": 10_000}
    machine.judge.override = lambda sent: under_name("jev-test")(sent) | {"usage": usage}
    pi = machine.rpc()
    pi.prompt("Count", bash("seq 3000"))
    pi.prompt("And now?")
    assert pi.request("compact")["usage"]["cost"]["total"] == pytest.approx(0.00042)
    cost = sum(record["usage"]["cost"] or 0 for record in pi.records)
    assert f"${cost:.6f}" in machine.pi_jev("log").stdout


def test_an_abort_ends_the_wait_for_the_model_and_the_next_call_is_judged(machine, servers):
    save({"judgeModel": CHAT_MODEL})
    pi, asked, release = machine.rpc(), threading.Event(), threading.Event()
    machine.judge.override = lambda sent: asked.set() or (release.wait() and nouls(sent, 1))
    pi.start("Go", bash("touch a"))
    assert asked.wait(90)
    pi.request("abort")
    pi.settled.get(timeout=90)
    release.set()
    assert ran(pi, machine, "b") and not (machine.cwd / "a").exists()


def test_the_menu_offers_the_models_that_pi_can_reach(machine, servers):
    pi = machine.rpc()
    said = pi.slash("/jev", "Judge", "opencode", DECISION_MODEL, "Done")
    assert f"judgeModel is {DECISION_MODEL}" in said
    assert not any(option.startswith("typesafe") for option in pi.dialogs[1]["options"])
    assert ran(pi, machine, "a") and servers.decision.requests


def test_a_question_says_that_a_chat_models_figures_are_not_calibrated(machine, servers):
    save({"judgeModel": CHAT_MODEL, "gate.uncertain": "ask"})
    machine.judge.override = lambda request: nouls(request, 0.5)
    pi = machine.rpc()
    pi.prompt("Go", bash("rm -rf ./build"))
    assert f"from {CHAT_MODEL} (stated, not calibrated)" in pi.dialogs[0]["message"]
