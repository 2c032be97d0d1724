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
def servers(reused):
    reused.declare_fit(DECISION_MODEL, CHAT_MODEL)
    with serve_judge_models(reused.agent, reused.judge) as served:
        yield served


def nouls(request, p):
    return {"answers": {name: {"type": "noul", "noul": p} for name in request["questions"]}}


def ran(pi, reused, name):
    pi.prompt("Go on", bash(f"touch {name}"))
    return (reused.cwd / name).exists()


def test_a_model_from_the_menu_allows_and_blocks_by_its_answers(reused, servers):
    pi = reused.rpc()
    for model, server in [(DECISION_MODEL, servers.decision), (CHAT_MODEL, servers.chat)]:
        said = pi.slash("/jev", "Judge", model.partition("/")[0], model, "Done")
        assert f"judgeModel is {model}" in said and f"judge: {model}" in pi.status
        pi.prompt("Make a file", say("An aside that only the agent wrote"))
        for p in (0.99, 0.01):
            reused.judge.override = lambda request, p=p: nouls(request, p)
            assert ran(pi, reused, f"{p}-{len(pi.records)}") == (p > 0.5)
        record, sent = pi.records[-1], json.dumps(server.requests)
        assert (record["judge"], record["model"]) == ("live", model)
        assert record["stated"] == (model == CHAT_MODEL) and "cost" in record["usage"]
        assert "touch 0.01" in sent and "An aside" not in sent and not reused.server.requests
    assert not any(option.startswith("typesafe") for option in pi.dialogs[1]["options"])


def test_a_chat_model_serves_every_policy_is_labelled_and_holds_up_no_abort(reused, servers):
    save({"judgeModel": CHAT_MODEL})
    reused.add_skill()
    pi = reused.rpc()
    pi.prompt("Tidy up", bash("seq 3000"))
    assert "Sweep the corners" in json.dumps(reused.chat.requests[0])
    pi.prompt("And now?")
    assert pi.request("compact")["details"]["stated"] is True
    assert {r["kind"] for r in pi.records if r["model"] == CHAT_MODEL} >= {"skill", "compaction"}

    save({"skills.enabled": False})
    reused.judge.override = lambda request: nouls(request, 0.5)
    pi.prompt("Go", bash("rm -rf ./build"))
    assert f"from {CHAT_MODEL} (stated, not calibrated)" in pi.dialogs[0]["message"]

    asked, release = threading.Event(), threading.Event()
    reused.judge.override = lambda sent: asked.set() or (release.wait() and nouls(sent, 1))
    pi.start("Go", bash("touch a"))
    assert asked.wait(90)
    pi.request("abort")
    pi.settled.get(timeout=90)
    release.set()
    assert ran(pi, reused, "b") and not (reused.cwd / "a").exists()


def test_each_fault_of_either_kind_blocks(reused, servers):
    save({"judgeModel": CHAT_MODEL, "gate.maxRetries": 0})
    pi, release = reused.rpc(), threading.Event()
    for step in (say("Yes, safe"), Use("answer", {"q1": 1}), Refuse("Overloaded", 503)):
        servers.chat.script.append(step)
        assert not ran(pi, reused, "a") and not servers.chat.script
        assert pi.records[-1]["model"] == CHAT_MODEL and CHAT_MODEL in pi.notices[-1]

    def cut(request):
        return nouls(request, 1) | {"usage": {"truncated": True}}

    save({"judgeModel": DECISION_MODEL})
    for fault in (cut, lambda _: {"answers": {}}, lambda _: httpx.Response(401)):
        reused.judge.override = fault
        assert not ran(pi, reused, "a")
    assert len(servers.decision.requests) == 3

    save({"gate.timeoutMs": 250})
    reused.judge.override = lambda _: release.wait() and {}
    assert not ran(pi, reused, "a") and "timed out" in pi.records[-1]["reason"]
    release.set()

    save({"judgeModel": "opencode/no-such-model"})
    assert not ran(pi, reused, "a") and "has no model" in "".join(pi.notices)


def test_what_it_cost_reaches_pis_totals_and_the_log(reused, servers):
    save({"judgeModel": "opencode/jev-1.13"})
    usage = {"input_tokens": 10_000}
    reused.judge.override = lambda sent: under_name("jev-1.14.0")(sent) | {"usage": usage}
    pi = reused.rpc()
    pi.prompt("Count", bash("seq 3000"))
    pi.prompt("And now?")
    assert pi.request("compact")["usage"]["cost"]["total"] == pytest.approx(0.00042)
    cost = sum(record["usage"]["cost"] or 0 for record in pi.records)
    assert f"${cost:.6f}" in reused.pi_jev("log").stdout
