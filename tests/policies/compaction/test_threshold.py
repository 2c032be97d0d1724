import pytest

from pi_jev_demo.jev.errors import TooLarge
from pi_jev_demo.policies.compaction.compactor import Compactor
from pi_jev_demo.policies.compaction.plan import json_tokens
from pi_jev_demo.policies.compaction.span import CompactionSettings
from pi_jev_demo.policies.compaction.threshold import fit

THRESHOLD = CompactionSettings(strategy="threshold")


def answering(result, call, staleness=(4, 1)):
    values = {"result": result, "call": call, "staleness": staleness}
    return lambda name, state: values[name.partition("_")[0]]


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ((None, 0.0), {"action": "keep", "missing": True, "keepResult": 1}),
        ((0.0, None), {"action": "keep", "missing": True, "keepCall": 1}),
        ((1.7, 0.0), {"action": "keep", "missing": True}),
        ((0.5, 0.0), {"action": "keep", "reason": "kept"}),
        ((0.4, 0.0, (1.0, 0.5)), {"action": "keep", "guarded": True}),
        ((0.39, 0.0, (0.0, 1.0)), {"action": "drop_call"}),
        ((0.45, 0.0, (1.01, 1.0)), {"action": "drop_call"}),
        ((0.45, 0.0, (0.0, 0.49)), {"action": "drop_call"}),
        ((0.45, 0.0, None), {"action": "drop_call"}),
        ((0.49, 0.5), {"action": "drop_result", "reason": "result_dropped"}),
        ((0.49, 0.49), {"action": "drop_call", "reason": "call_dropped"}),
    ],
)
def test_the_table(log, judge, answers, expected):
    decision = Compactor(judge(answering(*answers)), THRESHOLD).draft(log.work(1).span())
    assert decision.details["decisions"][0].items() >= expected.items()
    whole, traced = "job output 0\n" * 100 in decision.summary, "run job 0" in decision.summary
    assert (whole, traced) == (expected["action"] == "keep", expected["action"] != "drop_call")


def test_the_call_at_a_split_turn_keeps_its_head(log, judge):
    log.work(2).call("last " * 500, command="tail")
    decision = Compactor(judge(answering(0, 0)), THRESHOLD)(log.span())
    reasons = [call["reason"] for call in decision.details["decisions"]]
    assert reasons == ["call_dropped", "call_dropped", "boundary"]
    assert "last " * 60 + "\n[end" in decision.summary
    assert "tool call x2" in decision.summary
    expected = {"calls": 3, "kept": 0, "resultsDropped": 1, "callsDropped": 2, "boundary": 1}
    assert decision.details["stats"].items() >= expected.items()
    assert decision.details["engine"] == "jev"


@pytest.mark.parametrize(("length", "whole"), [(420, True), (421, False)])
def test_a_result_barely_longer_than_its_head_is_left_alone(log, judge, length, whole):
    span = log.call("x" * length, command="ls").span()
    assert (
        "x" * length in Compactor(judge(answering(0, 1)), THRESHOLD).draft(span).summary
    ) is whole


def test_a_call_without_a_result_is_not_judged_and_stays(log, judge):
    span = log.call(None, command="sleep 9").span()
    assert "sleep 9" in Compactor(asked := judge(), THRESHOLD).draft(span).summary
    assert asked.requests == []


def test_earlier_summaries_and_branch_summaries_are_carried(log, judge):
    log.work(1, "old").compacted("The story so far").entry(type="branch_summary", summary="Tried X")
    summary = Compactor(judge(answering(0, 0)), THRESHOLD)(log.work(3).span()).summary
    assert summary.index("The story so far") < summary.index("Tried X")


def test_a_summary_that_has_grown_past_the_cap_is_left_to_pi(log, judge):
    span = log.compacted("x" * 9000).work(3).span(context_window=8000)
    decision = Compactor(judge(answering(0, 0)), THRESHOLD)(span)
    assert decision.summary is None
    assert "25% of the model's window" in decision.notice


def test_the_state_shrinks_stage_by_stage_and_never_loses_a_call(log):
    for number in range(12):
        log.user(f"Request {number}. " + "Some more words. " * 60)
        log.call("SECRET OUTPUT", command=f"echo {number} " + "long " * 300)
    span, limit, stages = log.span(), 7000, []
    with pytest.raises(TooLarge, match="budget"):
        while True:
            state, stage = fit(span, limit)
            assert json_tokens(state) <= limit
            assert all(f"t{number}" in str(state) for number in range(1, 13))
            assert "SECRET" not in str(state)
            stages.append(stage)
            limit = json_tokens(state) - 30
    assert list(dict.fromkeys(stages)) == [
        *("inputs<=1000", "inputs<=200", "inputs<=60", "texts abridged", "texts left out"),
        *("calls on one line", "messages left out", "calls merged"),
    ]
    assert "Request 0." in state["history"][0]["text"]
