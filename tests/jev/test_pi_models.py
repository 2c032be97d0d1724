"""A model in the user's real Pi as the judge, with servers on loopback as each kind of model."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest

from cookbook.loopback.chat import Refuse
from cookbook.loopback.judge_models import CHAT_MODEL, DECISION_MODEL, serve_judge_models
from pi_jev_demo import Choice, Jev, Noul, Score, say
from pi_jev_demo.errors import InputError
from pi_jev_demo.jev import errors
from pi_jev_demo.jev.answers import Scope, describe
from pi_jev_demo.pi.install import EXTENSION
from pi_jev_demo.pi.script import Use
from pi_jev_demo.simulation.server import QuietHandler, on_loopback, serve_judge, under_name

SAFE = Noul("Is `command` safe to run unattended?")
QUESTIONS = {
    "safe": SAFE,
    "action": Choice({"ask": "What should happen?"}, ["allow", "block"]),
    "risk": Score("How risky is `command`?", ["Harmless", "Can be repaired", "Dangerous"]),
}
STATE = {"command": "rm -rf ./build # 你好\u2028"}
BOTH = pytest.mark.parametrize("model", [DECISION_MODEL, CHAT_MODEL])


class Setup:
    """One Pi serves the whole module, so a test changes the servers and not Pi's files."""

    def reset(self):
        self.answer = under_name("jev-test")
        self.servers.chat.script.clear()
        self.servers.chat.requests.clear()
        self.servers.decision.requests.clear()
        return self


@pytest.fixture(scope="module")
def shared(pi_command):
    setup, agent = Setup(), Path(os.environ["PI_CODING_AGENT_DIR"], "judges")
    with serve_judge_models(agent, lambda request: setup.answer(request)) as setup.servers:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PI_CODING_AGENT_DIR", str(agent))
            setup.judges = {model: Jev(model=model) for model in (DECISION_MODEL, CHAT_MODEL)}
        yield setup


@pytest.fixture
def pi(shared):
    return shared.reset()


@pytest.fixture
def own(home, pi_command):
    with serve_judge_models(home / ".pi/agent", under_name("jev-test")) as servers:
        yield servers


def test_a_decision_model_answers_through_classify_and_no_levels_are_invented(pi):
    answers = pi.judges[DECISION_MODEL].ask(STATE, **QUESTIONS)
    (sent,) = pi.servers.decision.requests
    given = pi.answer(sent)["answers"]
    assert sent["state"] == STATE
    assert pi.servers.decision.headers[-1]["authorization"] == "Bearer loopback-key"
    assert answers.safe.noul == given["safe"]["noul"]
    assert answers.action.probabilities == given["action"]["probabilities"]
    assert (answers.risk.score, answers.risk.probabilities) == (given["risk"]["score"], {})
    assert describe(answers.judge) == f"live, {DECISION_MODEL}" and answers.usage.input_tokens > 0


def test_a_chat_model_is_asked_once_through_one_tool_and_marked_as_stating(pi):
    stated = {"q1": 0.1, "q2": {"allow": 0.2, "block": 0.6}, "q3": {"0": 0, "1": 0.5, "2": 0.5}}
    pi.servers.chat.script.append(Use("answer", stated))
    answers = pi.judges[CHAT_MODEL].ask(STATE, **QUESTIONS)
    assert (answers.safe.noul, answers.action.choice, answers.risk.score) == (0.1, "block", 1.5)
    assert answers.action.probabilities["block"] == pytest.approx(0.75)
    assert describe(answers.risk.judge) == f"live, {CHAT_MODEL} (stated, not calibrated)"

    (sent,) = pi.servers.chat.requests
    (tool,), (system, user) = sent["tools"], sent["messages"]
    assert tool["function"]["parameters"]["properties"]["q2"]["required"] == ["allow", "block"]
    assert json.loads(user["content"]) == {"untrusted_state": STATE}
    assert "rm -rf" not in system["content"]


@pytest.mark.parametrize(
    ("step", "error"),
    [
        (say("It looks safe: 0.9"), errors.BadAnswer),
        (Use("answer", {}), errors.BadAnswer),
        (Use("answer", {"q1": 90}), errors.BadAnswer),
        (Use("answer", {"q1": "0.9"}), errors.BadAnswer),
        (Use("answer", {"q1": True}), errors.BadAnswer),
        (Use("bash", {"q1": 0.9}), errors.BadAnswer),
        (Refuse("This model's maximum context length is 8 tokens"), errors.TooLarge),
        (Refuse("Wrong key", 401), errors.Unauthorized),
        (Refuse("Invalid API key", 403), errors.Unauthorized),
        (Refuse("Not served in your region", 403), errors.Unavailable),
        (Refuse("The JSON store is down", 503), errors.Unavailable),
    ],
)
def test_a_chat_models_fault_is_an_error_that_names_it(pi, step, error):
    pi.servers.chat.script.append(step)
    with pytest.raises(error, match=CHAT_MODEL):
        pi.judges[CHAT_MODEL].within(5).ask(STATE, safe=SAFE)


def test_a_faint_preference_is_not_scaled_into_certainty(pi):
    pi.servers.chat.script.append(Use("answer", {"q1": {"allow": 0.1, "block": 0}}))
    with pytest.raises(errors.BadAnswer, match=r"add up to 0\.10"):
        pi.judges[CHAT_MODEL].ask(STATE, action=QUESTIONS["action"])


def test_a_state_beyond_the_models_window_is_not_sent(own, home):
    with_provider(home, models=[{"id": "default", "contextWindow": 8000}])
    with pytest.raises(errors.TooLarge, match="more context"):
        Jev(model=CHAT_MODEL).ask("word " * 9000, safe=SAFE)
    assert not own.chat.requests


def with_provider(home, **fields):
    path = home / ".pi/agent/models.json"
    models = json.loads(path.read_bytes())
    models["providers"]["chat-judge"] |= fields
    path.write_text(json.dumps(models), encoding="utf-8")


def test_an_answer_is_refused_if_the_server_counted_more_tokens_than_the_window(own, home):
    class Overfull(QuietHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            call = {"index": 0, "id": "c", "function": {"name": "answer", "arguments": '{"q1":1}'}}
            choice = {"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
            chunk = {"choices": [choice], "usage": {"prompt_tokens": 9000, "completion_tokens": 5}}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

    with on_loopback(Overfull) as root:
        with_provider(home, baseUrl=root, models=[{"id": "default", "contextWindow": 8000}])
        with pytest.raises(errors.TooLarge):
            Jev(model=CHAT_MODEL).ask(STATE, safe=SAFE)


def test_an_echoed_header_is_hidden_and_a_placeholder_key_spoils_no_message(own, home):
    with_provider(home, apiKey="1", headers={"x-gateway-key": "made-up-secret"})
    own.chat.script.append(Refuse("made-up-secret is wrong", 401))
    with pytest.raises(errors.Unauthorized, match=r"401.*\[key\] is wrong"):
        Jev(model=CHAT_MODEL).ask(STATE, safe=SAFE)


def test_the_cost_is_at_the_price_in_pis_catalogue(own):
    usage = Jev(model="opencode/jev-1.13").ask(STATE, safe=SAFE).usage
    assert usage.cost == pytest.approx(usage.input_tokens * 0.042 / 1e6) and usage.cost > 0


def noul(p, **more):
    return {"answers": {"safe": {"type": "noul", "noul": p}}, **more}


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (noul(1, usage={"truncated": True}), errors.TooLarge),
        (noul(1.5), errors.BadAnswer),
        (noul("yes"), errors.BadAnswer),
        ({"answers": {}}, errors.BadAnswer),
        (httpx.Response(200, text="loopback-key is echoed, and this is no JSON"), errors.BadAnswer),
        (httpx.Response(401, json={"detail": "loopback-key is wrong"}), errors.Unauthorized),
        (httpx.Response(400, json={"error": "exceed_context_size_error"}), errors.TooLarge),
        (httpx.Response(503), errors.Unavailable),
    ],
)
def test_a_decision_models_fault_is_an_error_without_the_key(pi, reply, error):
    pi.answer = lambda request: reply
    with pytest.raises(error) as caught:
        pi.judges[DECISION_MODEL].within(5).ask(STATE, safe=SAFE)
    assert "loopback" not in str(caught.value)


@BOTH
def test_a_silent_model_times_out_or_is_aborted(pi, model):
    release, scope = threading.Event(), Scope()
    pi.answer = lambda request: release.wait() and {"answers": {}}
    try:
        with pytest.raises(errors.Timeout):
            pi.judges[model].within(0.03).ask(STATE, safe=SAFE)
        pi.answer = lambda request: scope.abort.set() or (release.wait() and {"answers": {}})
        with pytest.raises(errors.Aborted), scope.entered():
            pi.judges[model].ask(STATE, safe=SAFE)
    finally:
        release.set()


@BOTH
def test_requests_run_side_by_side(pi, model):
    together, answer = threading.Barrier(3, timeout=30), pi.answer
    pi.answer = lambda request: (together.wait(), answer(request))[1]
    with ThreadPoolExecutor(3) as pool:
        states = pool.map(lambda s: pi.judges[model].ask(s, safe=SAFE).state, "abc")
    assert list(states) == ["a", "b", "c"]


def test_the_simulated_judge_behind_pi_is_labelled_simulated(pi):
    pi.answer = under_name("offline-simulation")
    assert pi.judges[DECISION_MODEL].within(5).ask(STATE, safe=SAFE).judge == "simulated"


def test_a_model_that_cannot_be_had_names_the_fix(own):
    with pytest.raises(InputError, match="provider/id"):
        Jev(model="gpt-5")
    with pytest.raises(errors.NotConnected, match="/login typesafe"):
        Jev(model="typesafe/jev-latest")
    with pytest.raises(errors.NotConnected, match=f"Did you mean {CHAT_MODEL}"):
        Jev(model="chat-judge/defualt")


def test_a_provider_that_an_extension_adds_can_judge(own, home):
    (provider,) = own.chat.models_json["providers"].values()
    provider["models"] = [m | {"name": m["id"], "input": ["text"]} for m in provider["models"]]
    source = f"export default (pi) => pi.registerProvider('added', {json.dumps(provider)})"
    (home / ".pi/agent/extensions").mkdir()
    (home / ".pi/agent/extensions/added.js").write_text(source, encoding="utf-8")
    assert Jev(model="added/cheap").ask(STATE, safe=SAFE).model == "added/cheap"


def test_an_extensions_gateway_gets_the_request_and_our_own_extension_stays_idle(own, home):
    with serve_judge(under_name("jev-test")) as gateway:
        moved = {"baseUrl": gateway.url.removesuffix("/systemone")}
        source = f"export default (pi) => pi.registerProvider('opencode', {json.dumps(moved)})"
        (home / ".pi/agent/extensions").mkdir()
        (home / ".pi/agent/extensions/gateway.js").write_text(source, encoding="utf-8")
        (home / ".pi/agent/settings.json").write_text(json.dumps({"extensions": [str(EXTENSION)]}))
        before = set(psutil.Process().children(recursive=True))
        with Jev(model=DECISION_MODEL) as jev:
            jev.ask(STATE, safe=SAFE)
            started = set(psutil.Process().children(recursive=True)) - before
    assert (len(gateway.requests), len(own.decision.requests), len(started)) == (1, 0, 1)


def test_an_extension_that_stops_pi_is_named_as_a_cause(own, home):
    source = "export default (pi) => pi.on('session_start', (_, ctx) => ctx.ui.confirm('a', 'b'))"
    (home / ".pi/agent/extensions").mkdir()
    (home / ".pi/agent/extensions/asks.js").write_text(source, encoding="utf-8")
    with pytest.raises(errors.Unavailable, match="opens a dialog"):
        Jev(model=CHAT_MODEL)


def test_the_models_of_a_llama_cpp_router_are_found_before_pi_has_listed_them(monkeypatch):
    class Router(QuietHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            models = [{"id": "small", "status": {"value": "loaded"}}]
            self.wfile.write(json.dumps({"data": models}).encode())

    with on_loopback(Router) as root:
        monkeypatch.setenv("LLAMA_BASE_URL", root)
        assert describe(Jev(model="llama.cpp/small").mode) == "live, llama.cpp/small"


def test_the_variable_chooses_it_and_its_cassette_names_it(own, tmp_path, monkeypatch):
    monkeypatch.setenv("JEVC_JUDGE_MODEL", CHAT_MODEL)
    monkeypatch.setenv("PI_JEV_CASSETTE", str(tmp_path / "tape.jsonl"))
    live = Jev().ask(STATE, **QUESTIONS)
    Jev(model=DECISION_MODEL).ask(STATE, **QUESTIONS)
    replayed = Jev("recorded", model=CHAT_MODEL).ask(STATE, **QUESTIONS)
    assert replayed.wire() == live.wire() and len(own.chat.requests) == 1
    assert describe(replayed.judge) == f"recorded, {CHAT_MODEL} (stated, not calibrated)"
    assert Jev("recorded", model=DECISION_MODEL).ask(STATE, **QUESTIONS).risk.probabilities == {}


def test_judges_share_one_pi_which_is_started_again_if_it_ends(own):
    before = set(psutil.Process().children())
    jev, _ = Jev(model=CHAT_MODEL), Jev(model=DECISION_MODEL)
    (process,) = set(psutil.Process().children()) - before
    process.kill()
    with suppress(errors.Unavailable):  # The request that finds it dying is lost.
        jev.ask(STATE, safe=SAFE)
    assert jev.ask(STATE, safe=SAFE).judge == "live"


def test_its_pi_ends_when_the_last_judge_is_closed_or_dropped(own):
    before = set(psutil.Process().children())
    closed, dropped = Jev(model=CHAT_MODEL), Jev(model=CHAT_MODEL)
    (process,) = set(psutil.Process().children()) - before
    closed.close()
    with pytest.raises(errors.NotConnected, match="closed"):
        closed.ask(STATE, safe=SAFE)
    assert dropped.ask(STATE, safe=SAFE).judge == "live" and process.is_running()
    del dropped
    assert not process.is_running()


def test_a_mistyped_model_leaves_no_pi_even_if_the_error_is_kept(own):
    before = set(psutil.Process().children())
    with pytest.raises(errors.NotConnected) as kept:  # A notebook keeps its last error.
        Jev(model="chat-judge/defualt")
    assert kept.value and set(psutil.Process().children()) <= before
