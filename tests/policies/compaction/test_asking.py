import json
import threading
from dataclasses import replace

import httpx
import pytest

from pi_jev_demo import Jev
from pi_jev_demo.errors import InputError
from pi_jev_demo.jev.answers import Scope
from pi_jev_demo.jev.wire import estimate_tokens, to_json
from pi_jev_demo.policies.compaction.compactor import Compactor
from pi_jev_demo.policies.compaction.plan import CONCURRENCY
from pi_jev_demo.policies.compaction.span import CompactionSettings

SMALL = CompactionSettings(max_state_tokens=500, max_request_tokens=600)
PATIENCE = 30


@pytest.fixture(params=["budget", "threshold"])
def settings(request):
    return CompactionSettings(strategy=request.param)


def low(name, state):
    return 0.1


def too_many_tokens():
    return httpx.Response(400, json={"detail": {"error_type": "max_tokens_exceeded"}})


def test_batches_respect_both_budgets_and_ask_everything_once(log, judge, settings):
    limits = replace(settings, max_state_tokens=1500, max_request_tokens=2500)
    decision = Compactor(asked := judge(low), limits)(log.work(40).span())
    assert len(asked.requests) > 2
    assert all(estimate_tokens(to_json(r["state"])) <= 1500 for r in asked.requests)
    assert all(estimate_tokens(to_json(r)) <= 2500 for r in asked.requests)
    names = [name for r in asked.requests for name in r["questions"] if "result" in name]
    assert sorted(names) == sorted(f"result_t{number}" for number in range(1, 41))
    assert decision.record()["usage"]["input_tokens"] == 100 * len(asked.requests)


def test_a_low_request_limit_or_threshold_works_when_set_alone(log, judge, settings):
    span = log.work(40).span()
    limits = replace(settings, max_request_tokens=2500)
    assert Compactor(asked := judge(low), limits)(span).summary
    assert all(estimate_tokens(to_json(r)) <= 2500 for r in asked.requests)
    eager = CompactionSettings(strategy="threshold", keep_threshold=0.05)
    assert Compactor(judge(low), eager).draft(span).details["stats"]["kept"] == 40


def test_batches_run_side_by_side_up_to_a_bound(log, judge):
    together, slots = threading.Barrier(CONCURRENCY), threading.Semaphore(CONCURRENCY)

    def meet(request):
        assert slots.acquire(blocking=False)
        together.wait(PATIENCE)
        slots.release()

    one_each = replace(SMALL, max_state_tokens=300)
    decision = Compactor(judge(before=meet), one_each)(log.work(3 * CONCURRENCY).span())
    assert decision.details["stats"]["requests"] == 3 * CONCURRENCY


@pytest.mark.parametrize("cause", ["failure", "abort"])
def test_a_failure_or_an_abort_ends_the_batches_under_way_and_to_come(log, judge, cause):
    scope, release, answered = Scope(), threading.Event(), []

    def hang(request):
        if "result_t1" in request["questions"]:
            if cause == "failure":
                return httpx.Response(500)
            scope.abort.set()
        release.wait(PATIENCE)
        return answered.append(request)

    with scope.entered():
        decision = Compactor(asked := judge(before=hang), SMALL)(log.work(60).span())
    assert (decision.summary, answered) == (None, [])
    assert len(asked.requests) <= CONCURRENCY
    assert "500" in decision.notice if cause == "failure" else decision.notice is None
    release.set()


def test_a_too_many_tokens_reply_splits_the_batch(log, judge, settings):
    picky = judge(low, lambda r: too_many_tokens() if len(r["questions"]) > 6 else None)
    span = log.work(20).span()
    decision = Compactor(picky, settings)(span)
    assert decision.summary == Compactor(judge(low), settings)(span).summary
    assert decision.details["stats"]["requests"] > 3


def test_a_state_that_the_server_finds_too_large_is_fitted_again(log, judge):
    picky = judge(low, lambda r: too_many_tokens() if len(str(r["state"])) > 4000 else None)
    span = log.work(3).say("Many words. " * 500).work(3, "rest").span()
    decision = Compactor(picky, CompactionSettings(strategy="threshold"))(span)
    assert decision.details["stats"]["stateStage"] == "texts abridged"


def test_a_server_that_refuses_every_size_is_not_asked_for_ever(log, judge, settings):
    asked = judge(before=lambda request: too_many_tokens())
    assert Compactor(asked, settings)(log.work(64).span()).summary is None
    assert len(asked.requests) <= 14


@pytest.mark.parametrize("fault", ["timeout", "error", "malformed"])
def test_a_failure_hands_over_to_pi_with_a_notice(log, settings, fault):
    decision = Compactor(Jev(fault=fault), settings)(log.work(9).span())
    assert (decision.summary, decision.judge) == (None, "simulated")
    assert "Pi's own summary" in decision.notice


def test_too_little_saved_hands_over_to_pi(log, judge, settings):
    decision = Compactor(judge(low), settings)(log.user("word " * 9000).work(1).span())
    assert decision.summary is None
    assert "less than 15%" in decision.notice


def test_an_empty_span_is_left_to_pi_in_silence(log, judge, settings):
    decision = Compactor(judge(), settings)(log.span())
    assert (decision.summary, decision.notice) == (None, None)


def test_secrets_and_private_commands_are_not_sent(log, judge, settings):
    key = "ghp_" + "a1B2" * 9
    log.user(f"Use {key}").say(f"Using {key}")
    log.call("." * 190 + f" {key} " + "." * 900, command=f"curl -H 'X: {key}' example.com")
    log.message("bashExecution", command="cat diary", output="dear diary", excludeFromContext=True)
    span = log.work(9).span(instructions=f"Keep {key}")
    decision = Compactor(asked := judge(low), settings)(span)
    sent = json.dumps(asked.requests)
    assert "curl" in sent
    assert "a1B2" not in sent + json.dumps([decision.details, decision.record()])
    assert "diary" not in sent + decision.summary
    assert f"Use {key}" in decision.summary, "the agent's own context is not redacted"


def test_the_audit_lists_files_across_rounds_and_estimates_the_context(log, judge):
    log.compacted("Earlier", {"readFiles": ["a.py", "b.py"], "modifiedFiles": ["c.py"]})
    log.call("ok", "edit", path="b.py").call("no", "write", error=True, path="d.py").work(9)
    decision = Compactor(judge())(log.span())
    assert decision.details["readFiles"] == ["a.py"]
    assert decision.details["modifiedFiles"] == ["b.py", "c.py"]
    stats = decision.details["stats"]
    assert decision.tokens_after(stats["tokensBefore"] + 500) == stats["tokensAfter"] + 500
    assert decision.tokens_after(1) == stats["tokensAfter"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("strategy", "mask"),
        ("keep_threshold", 1.1),
        ("keep_threshold", "0.5"),
        ("borderline", 1.6),
        ("budget_share", float("nan")),
        ("window_share", 0),
        ("truncate_head_chars", 1.5),
        ("min_reduction", True),
        ("max_state_tokens", 0),
        ("max_request_tokens", 64_000),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(InputError, match=name):
        CompactionSettings(**{name: value})
