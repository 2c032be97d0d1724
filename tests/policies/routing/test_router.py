import json
from dataclasses import replace

import pytest

from pi_jev_demo.errors import InputError
from pi_jev_demo.jev.answers import Scope
from pi_jev_demo.policies.routing.router import Router
from pi_jev_demo.policies.routing.turn import (
    MAX_PROMPT_CHARS,
    Model,
    Price,
    RoutingSettings,
    Turn,
    resolve,
)

PRICE = Price(5, 25, 0.5, 6.25)
STRONG = Model("a/strong", 200_000, price=PRICE)
OWN = Model("a/own", 200_000, price=PRICE / 2)
CHEAP = Model("a/cheap", 200_000, price=PRICE / 3)
REQUEST = "Find out why the scheduler deadlocks under load and propose a fix"


@pytest.fixture
def route(judge):
    def route(prompt, settings=(), cheap=CHEAP, strong=STRONG, **turn):
        chosen = RoutingSettings(**{"cheap": "a/cheap", "strong": "a/strong", **dict(settings)})
        turn = {"current": OWN, "own": OWN, "models": (cheap, OWN, strong), **turn}
        return Router(judge, chosen)(Turn(prompt, **turn))

    return route


@pytest.mark.parametrize(
    ("score", "model"),
    [
        ("0", "a/cheap"),
        ("0.3", "a/cheap"),
        ("0.5", "a/cheap"),
        ("0.51", None),
        ("0.9", None),
        ("1", None),
        ("1.49", None),
        ("1.5", "a/strong"),
        ("2", "a/strong"),
    ],
)
def test_a_score_is_read_on_the_scale_from_0_to_2(route, score, model):
    decision = route(score)
    assert (decision.model, decision.notice) == (model, None)


def test_the_thresholds_are_settings(route):
    assert route("0.8", {"easy_max": 0.8}).model == "a/cheap"
    assert route("1.2", {"hard_min": 1.2}).model == "a/strong"
    assert route("2 0.3", {"min_confidence": 0.3}).model == "a/strong"


@pytest.mark.parametrize(
    ("prompt", "arguments", "why"),
    [
        ("2 0.59", {}, "unsure"),
        ("fail", {}, "the judge is unavailable"),
        ("0", {"settings": {"cheap": "a/typo"}}, "no model a/typo"),
        ("0", {"settings": {"cheap": "a/cheap:hihg"}}, "no model a/cheap:hihg"),
        ("0", {"cheap": replace(CHEAP, authenticated=False)}, "no credentials"),
        ("0", {"cheap": replace(CHEAP, images=False), "has_images": True}, "images"),
        ("2", {"strong": replace(STRONG, images=False), "has_images": True}, "images"),
        ("0", {"cheap": replace(CHEAP, context_window=32_000), "context_tokens": 25_000}, "room"),
    ],
)
def test_a_doubt_keeps_the_current_model_with_a_notice(route, prompt, arguments, why):
    decision = route(prompt, **arguments)
    assert (decision.model, decision.thinking, decision.outcome) == (None, None, "keep")
    assert why in decision.notice
    assert decision.judge == "live"


def test_an_abort_keeps_the_model_without_a_notice(route):
    with Scope().entered() as scope:
        scope.abort.set()
        decision = route("0")
    assert (decision.model, decision.notice) == (None, None)


def test_nothing_is_sent_for_a_blank_prompt_or_with_no_models_set(route, judge):
    assert route(" \n").judge is None
    assert route("0", {"cheap": None, "strong": None}).judge is None
    assert judge.states == []


def test_one_model_is_enough(route):
    assert route("2", {"cheap": None}).model == "a/strong"
    easy = route("0", {"cheap": None})
    assert (easy.model, easy.target, easy.notice) == (None, "cheap", None)


@pytest.mark.parametrize(
    ("ref", "model", "thinking"),
    [
        ("o/qwen:7b", "o/qwen:7b", None),
        ("o/qwen:7b:low", "o/qwen:7b", "low"),
        ("r/meta/llama:free", "r/meta/llama:free", None),
        ("o/x:high", "o/x:high", None),
        ("o/x:max", "o/x", "max"),
    ],
)
def test_an_id_may_hold_colons(ref, model, thinking):
    models = map(Model, ["o/qwen", "o/qwen:7b", "r/meta/llama:free", "o/x", "o/x:high"])
    assert resolve(ref, models) == (Model(model), thinking)


def test_the_thinking_level_applies_to_the_model_already_in_use(route):
    decision = route("2", {"strong": "a/strong:high"}, current=STRONG)
    assert (decision.model, decision.thinking) == ("a/strong", "high")
    assert route("2", current=STRONG).model is None


def test_the_middle_level_can_return_to_the_users_own_model(route):
    assert route("1", current=CHEAP).model is None
    assert route("1", {"middle": "own"}, current=CHEAP).model == "a/own"
    assert route("1 0.2", {"middle": "own"}, current=CHEAP).model is None


def test_a_downgrade_that_loses_more_than_it_saves_is_skipped(route):
    decision = route("0", current=STRONG, context_tokens=100_000)
    assert (decision.model, decision.target) == (None, "cheap")
    # Switch: (0.625 + 3 * 0.05 + 0.03) / 3. Stay: 4 * 0.05 + 0.03.
    assert "$0.268 for 4 requests, against $0.230" in decision.reason
    assert route("1", {"middle": "own"}, current=STRONG, context_tokens=100_000).model is None


@pytest.mark.parametrize(
    "change",
    [
        {"context_tokens": 2_000},
        {"idle_seconds": 300},
        {"settings": {"expected_requests": 6}},
        {"settings": {"cache_seconds": 0}},
        {"cheap": replace(CHEAP, price=PRICE / 5)},
        {"current": replace(STRONG, price=Price())},
        {"current": None},
    ],
)
def test_a_downgrade_is_made_when_the_cache_is_not_worth_keeping(route, change):
    assert route("0", **{"current": STRONG, "context_tokens": 100_000, **change}).model == "a/cheap"


@pytest.mark.parametrize(
    ("levels", "settings", "model"),
    [
        # A request saves (0.05 + 0.0075) * 2/3. The two writes cost 0.575 * 4/3: 20 requests.
        (["middle"] * 3, {}, None),
        (["hard", "middle", None, "easy", "middle", "middle"], {}, "a/cheap"),
        (["middle"] * 9 + ["hard", "middle"], {}, None),
        (["hard"] * 5, {"strong": None}, "a/cheap"),
        (["middle"] * 9, {"middle": "own"}, None),
        (["easy"] * 5, {"middle": "own"}, "a/cheap"),
    ],
)
def test_a_downgrade_that_will_outlast_its_prompt_pays_for_the_way_back_too(
    route, levels, settings, model
):
    turn = {"current": STRONG, "own": STRONG, "context_tokens": 100_000, "levels": tuple(levels)}
    assert route("0", settings, **turn).model == model


def test_a_run_of_ordinary_prompts_returns_to_the_users_own_model_in_the_end(route):
    turn = {"current": STRONG, "context_tokens": 100_000, "levels": ("middle", "easy") * 4}
    assert route("1", {"middle": "own"}, **turn).model == "a/own"


@pytest.mark.parametrize("idle_seconds", [0, 3600])
@pytest.mark.parametrize("price", [PRICE, PRICE / 0.5, Price(2.5, 12.5)])  # the last has no cache
def test_a_downgrade_that_saves_nothing_is_never_made(route, price, idle_seconds):
    turn = {"current": STRONG, "context_tokens": 100_000, "idle_seconds": idle_seconds}
    decision = route("0", cheap=replace(CHEAP, price=price), levels=("easy",) * 50, **turn)
    assert decision.model is None
    assert "a/cheap is no cheaper than a/strong" in decision.reason


def test_no_cache_holds_a_hard_prompt_back(route):
    cheaper = replace(STRONG, price=PRICE / 2.1)
    assert route("2", strong=cheaper, context_tokens=150_000).model == "a/strong"


def test_a_provider_without_cache_prices_charges_its_input_price():
    assert Price(2, 0).run(1_000_000, 3, cached=True) == 6


@pytest.mark.parametrize("prompt", ["yes, do it", "好的，就这么改吧"])
def test_a_short_follow_up_brings_the_request_before_it(prompt):
    assert Turn(prompt, ("older", REQUEST)).state == {"prompt": prompt, "previous_request": REQUEST}


def test_a_run_of_follow_ups_still_brings_the_request():
    state = Turn("go on", (REQUEST, "yes", "continue")).state
    assert state["previous_request"] == f"{REQUEST}\ncontinue"


@pytest.mark.parametrize("prompt", [REQUEST, "请找出调度器在高负载下死锁的原因，并给出修复方案"])
def test_a_full_request_stands_alone(prompt):
    assert Turn(prompt, ("older",)).state == {"prompt": prompt}


def test_a_long_prompt_is_sent_by_its_two_ends():
    sent = Turn(f"first {'log line ' * 100_000} last").state["prompt"]
    assert (sent[:5], sent[-4:]) == ("first", "last")
    assert len(sent) < MAX_PROMPT_CHARS + 10


def test_secrets_reach_neither_the_judge_nor_the_record(route, judge):
    key = "ghp_" + "a1B2" * 9
    decision = route(f"0 0.9 {key}", earlier=(f"use {key}",))
    assert key not in json.dumps([judge.states, decision.record()])
    assert "previous_request" in judge.states[0]


def test_the_record_says_where_the_prompt_went(route):
    record = route("2", {"strong": "a/strong:high"}).record()
    expected = {"kind": "route", "outcome": "strong", "routed_to": "a/strong", "thinking": "high"}
    assert record.items() >= expected.items()
    assert record["answers"]["difficulty"]["score"] == 2


@pytest.mark.parametrize(
    "bad",
    [
        {"cheap": "haiku"},
        {"cheap": 3},
        {"strong": "jev/auto:high"},
        {"easy_max": 1.5},
        {"hard_min": 2.1},
        {"min_confidence": float("nan")},
        {"min_confidence": "0.5"},
        {"expected_requests": 0},
        {"middle": "strong"},
    ],
)
def test_a_bad_setting_is_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        RoutingSettings(**bad)
