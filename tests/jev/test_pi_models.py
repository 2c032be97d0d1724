"""A model in the user's real Pi as the judge, with servers on loopback as each kind of model."""

import json
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest

from cookbook.loopback.chat import Refuse
from cookbook.loopback.judge_models import CHAT_MODEL, DECISION_MODEL, serve_judge_models
from cookbook.loopback.llama import LLAMA_MODEL, serve_llama
from pi_jev_demo import Choice, Jev, Noul, Score, say
from pi_jev_demo.cli.doctor import doctor
from pi_jev_demo.errors import InputError
from pi_jev_demo.jev import errors
from pi_jev_demo.jev.answers import Scope, describe
from pi_jev_demo.pi.install import EXTENSION
from pi_jev_demo.pi.judge_process import judge_process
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


EXTENSION_OF_THE_USERS = """export default (pi) => {
  pi.registerProvider("added", %s);
  pi.registerProvider("typesafe", %s);
  pi.on("before_provider_request", (event) => ({ ...event.payload, hooked: true }));
}"""


class Overfull(QuietHandler):
    """A chat server that counts 9,000 tokens in any request, and answers all the same."""

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        call = {"index": 0, "id": "c", "function": {"name": "answer", "arguments": '{"q1":1}'}}
        choice = {"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
        chunk = {"choices": [choice], "usage": {"prompt_tokens": 9000, "completion_tokens": 5}}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())


def furnish(agent, servers, overfull, gateway, stopped):
    """Give the Pi every provider that the tests use, and our own extension."""
    providers = json.loads((agent / "models.json").read_bytes())["providers"]
    chat, small = providers["chat-judge"], [{"id": "4k", "contextWindow": 4096}]
    providers |= {
        "small": chat | {"models": small},
        "overfull": chat | {"baseUrl": overfull, "models": small},
        "relayed": chat | {"apiKey": "1", "headers": {"x-gateway-key": "made-up-secret"}},
        "anthropic": {"baseUrl": servers.chat.url, "apiKey": "none"},
        "opencode-go": providers["opencode"]
        | {"models": [{"id": "chat", "api": chat["api"], "baseUrl": servers.chat.url}]},
        "ollama": chat | {"baseUrl": f"{os.environ['LLAMA_BASE_URL']}/v1", "models": small},
        "stopped": chat | {"baseUrl": stopped, "models": small},
    }
    added = chat | {"models": [m | {"name": m["id"], "input": ["text"]} for m in chat["models"]]}
    moved = {"baseUrl": gateway.url.removesuffix("/systemone"), "apiKey": "gateway-key"}
    (agent / "theirs.js").write_text(
        EXTENSION_OF_THE_USERS % (json.dumps(added), json.dumps(moved))
    )
    (agent / "models.json").write_text(json.dumps({"providers": providers}))
    extensions = [str(EXTENSION), str(agent / "theirs.js")]
    (agent / "settings.json").write_text(json.dumps({"extensions": extensions}))


@pytest.fixture(scope="module")
def shared(pi_command):
    """One Pi serves the whole module, so a test changes the servers and not Pi's files."""
    setup, agent = SimpleNamespace(), Path(os.environ["PI_CODING_AGENT_DIR"], "judges")
    with on_loopback(QuietHandler) as stopped:
        pass
    with (
        serve_judge_models(agent, lambda request: setup.answer(request)) as setup.servers,
        serve_judge(under_name("jev-test")) as setup.gateway,
        on_loopback(Overfull) as overfull,
        serve_llama() as llama,
    ):
        before = set(psutil.Process().children(recursive=True))
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PI_CODING_AGENT_DIR", str(agent))
            patch.setenv("LLAMA_BASE_URL", llama)
            furnish(agent, setup.servers, overfull, setup.gateway, stopped)
            setup.call = judge_process()
            setup.first_found = describe(Jev(model=LLAMA_MODEL).mode)
            setup.judges = {model: Jev(model=model) for model in (DECISION_MODEL, CHAT_MODEL)}
        setup.started = set(psutil.Process().children(recursive=True)) - before
        yield setup


@pytest.fixture
def pi(shared, monkeypatch):
    for module in ("pi.judge_process", "cli.doctor"):
        monkeypatch.setattr(f"pi_jev_demo.{module}.judge_process", lambda: shared.call)
    shared.answer = under_name("jev-test")
    for used in (shared.servers.chat.script, shared.servers.chat.requests):
        used.clear()
    shared.servers.decision.requests.clear()
    return shared


@pytest.fixture
def own(home, pi_command):
    """For a test that starts a Pi of its own."""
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
        *((Use("answer", {"q1": p}), errors.BadAnswer) for p in (None, "", "high", "nan")),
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


def test_a_chat_models_number_may_be_in_quotes(pi):
    pi.servers.chat.script.append(Use("answer", {"q1": "0.9", "q2": {"allow": ".2", "block": 0.6}}))
    answers = pi.judges[CHAT_MODEL].ask(STATE, safe=SAFE, action=QUESTIONS["action"])
    assert (answers.safe.noul, answers.action.probabilities["allow"]) == (0.9, pytest.approx(0.25))


def test_opencode_go_gets_the_session_that_it_requires(pi):
    for model, server in (("chat", pi.servers.chat), ("jev-1.14", pi.servers.decision)):
        Jev(model=f"opencode-go/{model}").ask(STATE, safe=SAFE)
        assert server.headers[-1]["x-opencode-session"]


def test_a_model_thinks_as_little_as_it_can(pi):
    for model in ("claude-sonnet-5-5", "claude-haiku-4-5"):
        pi.servers.chat.script.append(Refuse("Only the request is of interest"))
        with pytest.raises(errors.BadRequest):
            Jev(model=f"anthropic/{model}").ask(STATE, safe=SAFE)
    always_thinks, need_not = pi.servers.chat.requests
    assert set(re.findall(r'"effort": "(\w+)"', json.dumps(always_thinks))) == {"low"}
    assert need_not["thinking"] == {"type": "disabled"}


def test_a_small_window_keeps_room_for_the_answer_and_is_never_overfilled(pi):
    judge = Jev(model="small/4k")
    judge.ask(STATE, **QUESTIONS)
    with pytest.raises(errors.TooLarge, match="window is 4,096 tokens"):
        judge.ask("word " * 4000, safe=SAFE)
    (sent,) = pi.servers.chat.requests
    assert 1000 < sent.get("max_tokens", sent.get("max_completion_tokens")) < 2048
    with pytest.raises(errors.TooLarge):
        Jev(model="overfull/4k").ask(STATE, safe=SAFE)


def test_an_echoed_header_is_hidden_and_a_placeholder_key_spoils_no_message(pi):
    pi.servers.chat.script.append(Refuse("made-up-secret is wrong", 401))
    with pytest.raises(errors.Unauthorized, match=r"401.*\[key\] is wrong"):
        Jev(model="relayed/default").ask(STATE, safe=SAFE)


def test_a_faint_preference_is_not_scaled_into_certainty(pi):
    pi.servers.chat.script.append(Use("answer", {"q1": {"allow": 0.1, "block": 0}}))
    with pytest.raises(errors.BadAnswer, match=r"add up to 0\.10"):
        pi.judges[CHAT_MODEL].ask(STATE, action=QUESTIONS["action"])


def test_the_cost_is_at_the_price_in_pis_catalogue(pi):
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


def test_a_model_that_cannot_be_had_names_the_fix(pi):
    with pytest.raises(InputError, match="provider/id"):
        Jev(model="gpt-5")
    with pytest.raises(errors.NotConnected, match="/login vercel-ai-gateway"):
        Jev(model="vercel-ai-gateway/typesafe-ai/jev")
    with pytest.raises(errors.NotConnected, match=f"Did you mean {CHAT_MODEL}"):
        Jev(model="chat-judge/defualt")


def test_the_variable_chooses_it_and_its_cassette_names_it(pi, tmp_path, monkeypatch):
    monkeypatch.setenv("JEVC_JUDGE_MODEL", CHAT_MODEL)
    monkeypatch.setenv("PI_JEV_CASSETTE", str(tmp_path / "tape.jsonl"))
    live = Jev().ask(STATE, **QUESTIONS)
    Jev(model=DECISION_MODEL).ask(STATE, **QUESTIONS)
    replayed = Jev("recorded", model=CHAT_MODEL).ask(STATE, **QUESTIONS)
    assert replayed.wire() == live.wire() and len(pi.servers.chat.requests) == 1
    assert describe(replayed.judge) == f"recorded, {CHAT_MODEL} (stated, not calibrated)"
    assert Jev("recorded", model=DECISION_MODEL).ask(STATE, **QUESTIONS).risk.probabilities == {}


def test_an_extensions_providers_are_used_but_not_its_request_hooks(pi):
    assert Jev(model="added/cheap").ask(STATE, safe=SAFE).model == "added/cheap"
    assert "hooked" not in pi.servers.chat.requests[0]  # As docs/privacy.md says.
    Jev(model="typesafe/jev-latest").ask(STATE, safe=SAFE)
    assert len(pi.gateway.requests) == 1


def test_our_own_extension_stays_idle_in_the_judges_pi(pi):
    (process,) = pi.started
    assert not process.children()


def test_a_llama_cpp_model_is_found_before_pi_has_listed_it_and_takes_a_long_choice(pi):
    assert pi.first_found == f"live, {LLAMA_MODEL}"
    options = [f"skill-{n}" for n in range(63)]
    answer = Jev(model=LLAMA_MODEL).ask(STATE, pick=Choice("Which?", options)).pick
    assert answer.choice == "skill-0" and list(answer.probabilities) == options


def test_doctor_lists_local_models_and_says_what_is_wrong_with_their_servers(pi, capsys):
    doctor(models=True)
    listed, warnings = capsys.readouterr()
    assert re.search(rf"{LLAMA_MODEL} +decision model, on this machine", listed)
    assert re.search("ollama/4k +chat model.*on this machine", listed)
    assert "The ollama server also has small. To use one, add it" in warnings
    assert "The stopped server did not list" in warnings and len(warnings.splitlines()) == 2


@pytest.mark.parametrize(
    ("model", "signed", "requests"),
    [(DECISION_MODEL, "jev-1.13.0", 1), (DECISION_MODEL, "kev", 7), (CHAT_MODEL, "jev-1.13.0", 7)],
)
def test_only_the_servers_own_signature_spares_the_fitness_check(pi, model, signed, requests):
    pi.answer = under_name(signed)
    with Scope(real_work=True).entered():
        pi.judges[model].ask(STATE, safe=SAFE)
    assert len(pi.servers.chat.requests + pi.servers.decision.requests) == requests


def test_judges_share_one_pi_which_restarts_and_ends_with_the_last_of_them(own):
    before = set(psutil.Process().children())
    closed, dropped = Jev(model=CHAT_MODEL), Jev(model=DECISION_MODEL)
    with pytest.raises(errors.NotConnected) as kept:  # A notebook keeps its last error.
        Jev(model="chat-judge/defualt")
    (process,) = set(psutil.Process().children()) - before
    process.kill()
    with suppress(errors.Unavailable):  # The request that finds it dying is lost.
        closed.ask(STATE, safe=SAFE)
    closed.close()
    with pytest.raises(errors.NotConnected, match="closed"):
        closed.ask(STATE, safe=SAFE)
    assert dropped.ask(STATE, safe=SAFE).judge == "live"
    del dropped
    assert kept.value and set(psutil.Process().children()) <= before


def test_an_extension_that_stops_pi_is_named_as_a_cause(own, home):
    source = "export default (pi) => pi.on('session_start', (_, ctx) => ctx.ui.confirm('a', 'b'))"
    (home / ".pi/agent/extensions").mkdir()
    (home / ".pi/agent/extensions/asks.js").write_text(source, encoding="utf-8")
    with pytest.raises(errors.Unavailable, match="opens a dialog"):
        Jev(model=CHAT_MODEL)


def test_an_error_in_models_json_is_named_as_the_cause(home, pi_command, capsys):
    (home / ".pi/agent").mkdir(parents=True)
    (home / ".pi/agent/models.json").write_text('{"providers": {"mine": {"apiKey": made-up}}}')
    kept = judge_process()  # One Pi for both.
    with pytest.raises(errors.NotConnected, match=r"error in its models\.json"):
        Jev(model="mine/small")
    doctor(models=True)
    warning = capsys.readouterr().err
    assert kept and "error in its models.json" in warning and "made-up" not in warning
