"""Transcripts here are made up, with round numbers, so that each bill can be checked on paper."""

import pytest

from pi_jev_demo.errors import InputError, PiJevError
from pi_jev_demo.policies.routing.replay import replay
from pi_jev_demo.policies.routing.router import Router
from pi_jev_demo.policies.routing.turn import Price
from pi_jev_demo.policies.routing.usage import PREAMBLE_TOKENS, estimated_usage, recorded_usage

RATES = {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3.75}
EASY, MIDDLE, HARD = "0", "1", "2"


def user(text):
    return {"role": "user", "content": text}


def reply(at, read=0, write=0, *, uncached=0, output=0, **fields):
    usage = {"input": uncached, "output": output, "cacheRead": read, "cacheWrite": write}
    cost = {kind: tokens * RATES[kind] / 1e6 for kind, tokens in usage.items()}
    usage["cost"] = cost | {"total": sum(cost.values())}
    message = {"role": "assistant", "provider": "p", "model": "m", "content": []}
    return message | {"timestamp": at * 1000, "usage": usage} | fields


def branch(*items):
    entries = (item if "type" in item else {"type": "message", "message": item} for item in items)
    return [entry | {"id": str(n)} for n, entry in enumerate(entries)]


@pytest.fixture
def priced(judge):
    return lambda *items, **prices: replay(recorded_usage(branch(*items)), Router(judge), **prices)


def each(bill):
    return pytest.approx([charge.dollars for charge in bill.charges])


def test_always_strong_comes_to_what_pi_recorded(priced):
    result = priced(
        user(HARD),
        reply(0, 500, 10_000, uncached=7, output=200),
        reply(5, 10_500, 3_000, output=90),
        user(EASY),
        reply(9, 0, 0, stopReason="aborted"),
        reply(900, 0, 14_000, output=10),
    )
    assert result.strong == Price(3, 15, 0.3, 3.75)
    assert result.always_strong.dollars == pytest.approx(result.usage.dollars)
    assert result.always_strong.switches == 0


def test_a_switch_pays_for_the_context_again_and_a_quick_return_does_not(priced, judge):
    result = priced(
        *(user(HARD), reply(0, 0, 100_000)),
        *(user(EASY), reply(10, 100_000, 2_000)),
        *(user(HARD), reply(20, 102_000, 2_000)),
    )
    assert each(result.always_strong) == [0.375, 0.0375, 0.0381]
    assert each(result.per_prompt) == [0.375, 0.1275, 0.03 + 0.015]
    assert result.cache_aware.charges == result.always_strong.charges
    assert (result.per_prompt.switches, result.per_prompt.cheap_prompts) == (2, 1)
    assert len(judge.states) == 3


def test_a_late_return_finds_the_cache_gone(priced):
    result = priced(
        *(user(HARD), reply(0, 0, 100_000)),
        *(user(EASY), reply(200, 100_000)),
        *(user(HARD), reply(400, 100_000)),
    )
    assert each(result.per_prompt) == [0.375, 0.125, 0.375]


def test_a_compaction_ends_the_other_models_cache_too(priced):
    result = priced(
        *(user(HARD), reply(0, 0, 100_000)),
        *(user(EASY), reply(10, 0, 20_000)),
        *(user(HARD), reply(20, 20_000)),
    )
    assert result.per_prompt.charges[2].dollars == pytest.approx(0.075)


def test_the_cache_aware_policy_downgrades_after_a_pause_and_counts_edits_at_risk(priced):
    edit = [{"type": "toolCall", "id": "1", "name": "edit", "arguments": {}}]
    result = priced(
        *(user(HARD), reply(0, 0, 100_000)),
        *(user(EASY), reply(600, 0, 100_000)),
        *(user(MIDDLE), reply(610, 100_000, content=edit)),
    )
    assert each(result.cache_aware) == [0.375, 0.125, 0.01]
    assert (result.cache_aware.cheap_prompts, result.cache_aware.cheap_edits) == (2, 1)


def session(*levels):
    """Four requests to a prompt, over a warm 100,000 tokens, with 100 seconds between prompts."""
    yield from (user(HARD), reply(0, 0, 100_000))
    for number, level in enumerate(levels, 1):
        yield user(level)
        yield from (reply(100 * number + n, 100_000, output=300) for n in range(4))


def test_the_cache_aware_policy_takes_a_long_easy_stretch_and_declines_short_ones(priced):
    long = priced(*session(*[EASY, MIDDLE] * 15, HARD))
    assert long.cache_aware.switches == 2
    assert long.cache_aware.dollars < 0.75 * long.always_strong.dollars
    short = priced(*session(*[EASY, MIDDLE, MIDDLE, HARD] * 8))
    assert short.cache_aware.dollars == short.always_strong.dollars < short.per_prompt.dollars


@pytest.mark.parametrize("ledger", [recorded_usage, estimated_usage])
def test_after_a_compaction_there_is_no_cache_to_protect(judge, ledger):
    said = [{"type": "text", "text": "y" * 400_000}]
    start = user(HARD), reply(0, 0, 100_000, content=said)
    compaction = {"type": "compaction", "summary": "s", "firstKeptEntryId": "1"}
    end = user(EASY), reply(10, 0, 90_000)
    bills = (
        replay(ledger(branch(*items)), Router(judge), strong=Price(3, 15, 0.3, 3.75)).cache_aware
        for items in ([*start, *end], [*start, compaction, *end])
    )
    assert [bill.cheap_prompts for bill in bills] == [0, 1]


def test_the_cache_aware_policy_never_switches_between_equal_prices(priced):
    result = priced(*session(*[EASY] * 15, HARD), ratio=1)
    assert result.cache_aware.charges == result.always_strong.charges


def test_the_users_own_switch_is_not_charged_to_always_strong(priced):
    result = priced(
        *(user(HARD), reply(0, 0, 100_000), reply(1, 100_000)),
        *(user(HARD), reply(10, uncached=100_000, model="other")),
        strong=Price(3, 15, 0.3, 3.75),
    )
    assert result.always_strong.charges[1].dollars == pytest.approx(0.03)


def test_prices_can_be_given(priced):
    session = user(EASY), reply(0, 0, 1_000_000)
    assert priced(*session, ratio=5).per_prompt.dollars == pytest.approx(0.75)
    assert priced(*session, cheap=Price(0.2, 1)).per_prompt.dollars == pytest.approx(0.2)
    with pytest.raises(InputError, match="at least 1"):
        priced(*session, ratio=float("nan"))


@pytest.mark.parametrize(
    ("message", "why"),
    [
        (reply(0, 0, 100, provider="scripted"), "invented"),
        (reply(0, 0, 100, provider="mine", api="faux:17:x"), "invented"),
        (reply(0), "no token usage"),
        (reply(0, usage=None), "no token usage"),
        (reply(0, usage={"input": "many"}), "'many' as usage.input"),
        (reply(0, usage={"input": 100}), "--strong-price"),
    ],
)
def test_usage_that_cannot_be_priced_is_refused(priced, message, why):
    with pytest.raises(InputError, match=why):
        priced(user(EASY), message)


def test_a_failing_judge_stops_the_replay(priced):
    with pytest.raises(PiJevError, match="prompt 2: the judge is unavailable"):
        priced(user(EASY), reply(0, 0, 100), user("fail"), reply(1, 100))


def test_an_estimate_counts_the_text_and_never_the_scripted_usage():
    said = {"provider": "scripted", "content": [{"type": "text", "text": "y" * 400}]}
    usage = estimated_usage(
        branch(
            *(user("x" * 4000), reply(0, 7, 7, **said)),
            *(user("x" * 40), reply(1, 7, 7, **said)),
            {"type": "compaction", "summary": "s" * 200, "firstKeptEntryId": "2"},
            *(user("x" * 40), reply(2, 7, 7, **said)),
        )
    )
    requests = [request for prompt in usage.prompts for request in prompt.requests]
    assert [r.sent - PREAMBLE_TOKENS for r in requests] == [1000, 1110, 50 + 110 + 10]
    assert [r.reusable for r in requests] == [0, requests[0].sent, 0]
    assert (usage.estimated, usage.dollars, usage.price) == (True, None, None)


def test_an_estimate_can_suppose_a_longer_context_and_a_slower_user():
    session = branch(user("x" * 40), reply(0), user("x" * 40), reply(1))
    [quick] = estimated_usage(session, preamble=500, pause=60).prompts[1].requests
    [slow] = estimated_usage(session, preamble=500, pause=600).prompts[1].requests
    assert (quick.sent, quick.reusable, slow.reusable) == (520, 510, 0)


def test_a_cache_that_pi_refreshed_is_not_given_up(priced):
    before, after = (user(HARD), reply(0, 0, 100_000)), (user(EASY), reply(600, 100_000, 100))
    refresh = {"type": "usage", "kind": "cache_warm", "timestamp": "1970-01-01T00:09:30.000Z"}
    assert priced(*before, *after).cache_aware.switches == 1
    assert priced(*before, refresh, *after).cache_aware.switches == 0


@pytest.mark.parametrize("usage", [recorded_usage, estimated_usage])
@pytest.mark.parametrize(("status", "edits"), [("ok", True), ("error", False)])
def test_an_edit_inside_a_codemode_script_counts(usage, status, edits):
    result = {"role": "toolResult", "nestedCalls": {"calls": [{"name": "edit", "status": status}]}}
    (prompt,) = usage(branch(user(EASY), reply(0, 0, 100), result)).prompts
    assert prompt.requests[0].edits == edits
