"""Choosing a mode and a server, and keeping them. The "live" judge is a server on loopback."""

import subprocess
import sys

import httpx
import numpy as np
import pytest

from pi_jev_demo import Choice, Gate, Jev, Noul, Score, ToolCall
from pi_jev_demo.errors import InputError
from pi_jev_demo.jev import errors
from pi_jev_demo.jev.answers import Answers, NoulAnswer, Scope
from pi_jev_demo.jev.providers import Endpoint, choose_endpoint, find_key
from pi_jev_demo.simulation.server import serve_judge, under_name

SAFE = Noul("Is it safe?")
KEY = "ts-test-0123456789"


@pytest.fixture
def server(monkeypatch):
    with serve_judge(under_name("jev-test")) as served:
        monkeypatch.setenv("JEVC_BASE_URL", served.url)
        monkeypatch.setenv("TYPESAFE_API_KEY", KEY)
        yield served


def test_without_a_key_the_judge_is_simulated_and_says_so():
    answers = Jev().ask("ls", safe=SAFE)
    assert (answers.judge, answers.safe.judge) == ("simulated", "simulated")
    assert answers.model == "offline-simulation"


def test_auto_is_live_when_it_can_be_unless_the_variable_says_otherwise(server, monkeypatch):
    assert Jev().ask("ls", safe=SAFE).judge == "live" and KEY not in repr(Jev())
    monkeypatch.setenv("PI_JEV_JUDGE", "Simulated")
    assert (Jev().mode, Jev("live").mode) == ("simulated", "live")


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"mode": "live"}, errors.NotConnected, "TYPESAFE_API_KEY"),
        ({"mode": "recorded"}, InputError, "PI_JEV_CASSETTE"),
        ({"cassette": "no-such.jsonl"}, InputError, "no-such.jsonl"),
        ({"mode": "real"}, InputError, "auto, live, recorded, simulated"),
        ({"fault": "slow"}, InputError, "timeout, error"),
    ],
)
def test_a_mode_that_cannot_be_had_names_the_fix(options, error, words):
    with pytest.raises(error, match=words):
        Jev(**options)


def test_a_failed_live_call_stays_a_failure(monkeypatch):
    with serve_judge(lambda _: httpx.Response(401)) as served:
        monkeypatch.setenv("JEVC_BASE_URL", served.url)
        jev = Jev()
        with pytest.raises(errors.Unauthorized):
            jev.ask("ls", safe=SAFE)
    assert jev.mode == "live"


@pytest.mark.parametrize(
    ("fault", "error", "sound"),
    [
        ("timeout", errors.Timeout, []),
        ("error", errors.Unavailable, []),
        ("malformed", errors.BadAnswer, []),
        ("partial", errors.BadAnswer, ["first"]),
    ],
)
def test_a_fault_fails_without_reaching_a_live_judge(fault, error, sound, server):
    jev = Jev()
    jev.fault = fault
    with pytest.raises(error) as caught:
        jev.ask("ls", first=SAFE, last=Choice("Which?", ["a", "b"]))
    assert list(getattr(caught.value, "partial", None) or []) == sound
    assert jev.mode == Jev(fault=fault).mode == "simulated" and not server.requests
    jev.fault = None
    assert jev.ask("ls", safe=SAFE).judge == "live"


def test_a_fault_lasts_one_block_and_says_that_it_was_staged():
    jev = Jev()
    quick = jev.within(1)
    with pytest.raises(errors.Timeout, match="staged"), jev.failing("timeout"):
        quick.ask("ls", safe=SAFE)
    assert jev.fault is None and quick.ask("ls", safe=SAFE).safe.noul > 0.5


def test_a_served_simulation_is_labelled_simulated_also_when_it_is_replayed(tmp_path):
    tape = tmp_path / "tape.jsonl"
    with serve_judge() as served:
        jev = Jev("live", endpoint=Endpoint(served.url), cassette=tape)
        decision = Gate(jev)(ToolCall.bash("rm -rf ./build"))
    assert (decision.judge, decision.asked[0].judge, jev.mode) == ("simulated",) * 3
    replayed = Gate(Jev("recorded", cassette=tape))(ToolCall.bash("rm -rf ./build"))
    assert (replayed.action, replayed.judge) == (decision.action, "simulated")


def test_a_function_is_a_stand_in_unless_it_is_declared_live():
    def mine(state, questions):
        return {"safe": 0.9, "which": {"a": 0.25, "b": 0.75}, "risk": [0, 0.5, 0.5]}

    questions = {"which": Choice("Which?", ["a", "b"]), "risk": Score("Risk?", list("xyz"))}
    answers = Jev(mine).ask("ls", safe=SAFE, **questions)
    assert (answers.safe.noul, answers.which.choice, answers.risk.score) == (0.9, "b", 1.5)
    assert (answers.judge, answers.model, answers.which.confidence) == ("simulated", "mine", 0.5)
    assert Jev(mine, live=True).ask("ls", safe=SAFE).judge == "live"


def test_a_function_may_return_numpys_numbers_and_arrays():
    given = {"safe": np.float32(0.5), "which": np.array([0.25, 0.75])}
    answers = Jev(lambda state, questions: given).ask(
        "ls", safe=SAFE, which=Choice("?", ["a", "b"])
    )
    assert (answers.safe.noul, answers.which.probabilities) == (0.5, {"a": 0.25, "b": 0.75})


def test_a_function_and_a_model_are_not_both_the_judge():
    with pytest.raises(InputError, match="not both"):
        Jev(lambda state, questions: {}, model="a/b")


NO_PROBABILITIES = [2, "0.9", True, float("nan"), np.True_, np.str_("0.9"), np.array([0.1, 0.9])]


@pytest.mark.parametrize("returned", [0.9, {}, *({"safe": p} for p in NO_PROBABILITIES)])
def test_a_function_is_checked_like_any_judge(returned):
    with pytest.raises(errors.BadAnswer, match=r"[Rr]eturn"):
        Jev(lambda state, questions: returned).ask("ls", safe=SAFE)


def test_the_answers_of_ones_own_judge_reach_the_hooks_scope():
    with Scope().entered() as scope:
        answers = Answers("ls", {"safe": SAFE}, {"safe": NoulAnswer(1, "live")}, "live", "mine")
    assert (scope.asked, scope.judges) == ([answers], ["live"])


def test_the_simulated_judge_loads_no_network_or_locking_library():
    code = (
        "import sys; from pi_jev_demo import Jev, Noul; Jev().ask('ls', safe=Noul('Safe?'))\n"
        "print(*{'httpx', 'tenacity', 'filelock'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


BOTH = {"TYPESAFE_API_KEY": "t", "OPENROUTER_API_KEY": "o"}


@pytest.mark.parametrize(
    ("environ", "host", "key"),
    [
        ({}, "api.typesafe.ai", None),
        (BOTH, "api.typesafe.ai", "t"),
        (BOTH | {"TYPESAFE_API_KEY": " "}, "openrouter.ai", "o"),
        (BOTH | {"JEVC_PROVIDER": "OpenRouter"}, "openrouter.ai", "o"),
        (BOTH | {"JEVC_API_KEY": "j"}, "api.typesafe.ai", "j"),
        ({"JEVC_PROVIDER": "typesafe", "OPENROUTER_API_KEY": "o"}, "api.typesafe.ai", None),
        (BOTH | {"JEVC_BASE_URL": "http://lan.invalid/v1/systemone"}, "lan.invalid", None),
        ({"JEVC_BASE_URL": "http://lan.invalid/x", "JEVC_API_KEY": "j"}, "lan.invalid", "j"),
    ],
)
def test_the_environment_chooses_a_host_and_its_key(environ, host, key):
    endpoint = choose_endpoint(environ)
    assert (endpoint.host, find_key(endpoint, environ)) == (host, key)


def test_our_variables_beat_settings_which_beat_the_sdks_variables():
    sdk = {"TYPESAFE_BASE_URL": "https://sdk.invalid/", "TYPESAFE_DEFAULT_MODEL": "sdk"}
    assert choose_endpoint(sdk) == Endpoint("https://sdk.invalid/v1/systemone", "sdk")
    assert choose_endpoint(sdk, model="file").model == "file"
    assert choose_endpoint(sdk | {"JEVC_MODEL": "ours"}, model="file").model == "ours"


@pytest.mark.parametrize(
    ("host", "loopback"),
    [("localhost", True), ("[::1]:80", True), ("127.0.0.2", True), ("127.0.0.1.invalid", False)],
)
def test_loopback_is_told_by_the_address(host, loopback):
    assert Endpoint(f"http://{host}/v1/systemone").is_loopback is loopback


@pytest.mark.parametrize(
    "url",
    [
        "localhost:80",
        "ftp://a/",
        "http://",
        "http://a:port/",
        "http://me:hunter2@a/",
        "http://a b",
        "http://a..b",
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(url):
    with pytest.raises(InputError, match="JEVC_BASE_URL") as caught:
        Endpoint(url)
    assert "hunter2" not in str(caught.value)


def test_an_unknown_provider_names_the_known_ones():
    with pytest.raises(InputError, match="typesafe or openrouter"):
        choose_endpoint({"JEVC_PROVIDER": "typesave"})
