"""A model from the user's own Pi, played by a server on loopback."""

import json
import threading

import pytest

from cookbook.loopback.chat import serve_chat
from pi_jev_demo import Gate, Jev, Pi, bash, say
from pi_jev_demo.errors import NeedsRealPi, PiUnavailable
from pi_jev_demo.jev.providers import Endpoint
from pi_jev_demo.simulation.server import serve_judge


@pytest.fixture
def model(home, monkeypatch):
    monkeypatch.setenv("MINE_KEY", "my-own-key")
    monkeypatch.setenv("OPENAI_API_KEY", "another-key")
    with serve_chat() as chat:
        (provider,) = chat.models_json["providers"].values()
        providers = {
            "mine": provider | {"apiKey": "$MINE_KEY"},
            "other": provider | {"apiKey": "another-key"},
        }
        text = f'// Pi allows comments\n{{"providers": {json.dumps(providers)}, // and commas\n}}'
        (home / ".pi/agent").mkdir(parents=True)
        (home / ".pi/agent/models.json").write_text(text, encoding="utf-8-sig")
        yield chat


def test_a_live_model_brings_its_own_key_and_no_other(model):
    model.script.extend([bash("env; cat ~/.pi/agent/models.json"), say("Hello from afar")])
    with Pi("real", model="mine/cheap", confirm=lambda question: True) as pi:
        run = pi.prompt("Who is there?")
    assert (run.text, run.model, run.labels.model) == ("Hello from afar", "mine/cheap", "live")
    assert model.headers[0]["authorization"] == "Bearer my-own-key"
    assert "Who is there?" in run.requests[0].text
    assert "baseUrl" in run.calls[0].output
    assert "another-key" not in run.calls[0].output
    assert "my-own-key" not in run.calls[0].output


def test_only_a_live_judge_or_a_person_vouches_for_a_live_models_call(model):
    def everything_is_fine(request):
        return {"answers": {name: {"type": "noul", "noul": 1} for name in request["questions"]}}

    with serve_judge(everything_is_fine) as server, Pi("real", model="mine/cheap") as pi:
        live = Gate(Jev("live", endpoint=Endpoint(server.url)))
        for gate in (None, lambda call: "allow", Gate(Jev("simulated")), live):
            pi.use(gate=gate)
            model.script.extend([bash("ls"), bash("touch made")])
            run = pi.prompt("Please touch a file called made")
            assert [call.ran for call in run.calls] == [True, gate is live]
            assert (pi.workspace / "made").exists() == (gate is live)


def test_a_router_can_switch_to_another_live_model(model):
    with Pi("real", model="mine/cheap", route=lambda turn: "mine/strong") as pi:
        pi.prompt("Think hard")
    assert [request["model"] for request in model.requests] == ["strong"]


def test_an_abort_before_the_run_starts_sends_the_model_nothing(model):
    entered, release = threading.Event(), threading.Event()

    def route(turn):
        entered.set()
        release.wait()

    with Pi("real", model="mine/cheap", route=route) as pi:
        for inside_the_hook in (True, False):
            pending = pi.start("Never mind")
            if inside_the_hook:
                entered.wait()
            pi.abort()
            assert pending.result().aborted
        release.set()
        assert pi.prompt("Now").text == "Done"
    assert len(model.requests) == 1


def test_a_model_that_cannot_be_had_names_the_fix():
    with pytest.raises(PiUnavailable, match="pi auth login openai"):
        Pi("real", model="openai/gpt-5")
    with pytest.raises(NeedsRealPi):
        Pi("simulated", model="openai/gpt-5")
