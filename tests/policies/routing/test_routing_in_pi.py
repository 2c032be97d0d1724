"""The router in a running Pi, judged by which model answered."""

import base64
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from pi_jev_demo import Router, RoutingSettings, bash, say
from pi_jev_demo.errors import InputError
from pi_jev_demo.policies.routing.usage import recorded_usage
from pi_jev_demo.transcript import read_transcript

CHEAP, DEFAULT, STRONG = "scripted/cheap", "scripted/default", "scripted/strong"
EASY, MIDDLE, HARD = "0", "0.9", "2"
PIXEL = base64.b64encode(
    bytes.fromhex(
        "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489"
        "0000000d4944415478da63f8cfc0f01f00050001ff56c72f0d0000000049454e44ae426082"
    )
).decode()

real_pi_only = pytest.mark.parametrize("pi_mode", ["real"], indirect=True)


@pytest.fixture
def router(judge):
    return lambda **more: Router(
        judge, RoutingSettings(**{"cheap": CHEAP, "strong": STRONG} | more)
    )


@pytest.fixture
def pi(shared_pi, router):
    select(shared_pi, DEFAULT)
    shared_pi.use(route=router())
    yield shared_pi
    select(shared_pi, DEFAULT)


def select(pi, ref):
    provider, name = ref.split("/")
    pi.command("set_model", provider=provider, modelId=name)


def answerers(pi, *prompts):
    return [pi.prompt(prompt, script=[say("Done")]).model for prompt in prompts]


def test_each_level_is_answered_by_its_model_and_leaves_a_record(pi):
    assert answerers(pi, MIDDLE, EASY, MIDDLE, HARD) == [DEFAULT, CHEAP, CHEAP, STRONG]
    records = [e["data"] for e in pi.entries() if e.get("customType") == "pi-jev-decision"]
    assert [record["routed_to"] for record in records] == [None, CHEAP, None, STRONG]


def test_the_middle_level_returns_to_the_model_that_the_user_chose_last(pi, router):
    pi.use(route=router(middle="own"))
    assert answerers(pi, EASY, MIDDLE) == [CHEAP, DEFAULT]
    select(pi, STRONG)
    assert answerers(pi, EASY, MIDDLE) == [CHEAP, STRONG]


@pytest.mark.parametrize(
    ("prompt", "cheap"), [("fail", CHEAP), ("0 0.1", CHEAP), (EASY, "no/such")]
)
def test_a_fallback_still_answers_and_tells_the_user(pi, router, prompt, cheap):
    pi.use(route=router(cheap=cheap))
    run = pi.prompt(prompt, script=[say("Done")])
    assert (run.model, run.text) == (DEFAULT, "Done")
    assert any("Keeping the current model" in notice for notice in run.notices)


def test_a_follow_up_is_judged_with_the_prompt_before_it(pi, judge):
    answerers(pi, HARD, MIDDLE)
    assert judge.states[-1] == {"prompt": MIDDLE, "previous_request": HARD}


def test_a_long_context_stays_on_its_cache(pi, router):
    pi.use(route=router(expected_requests=1))
    pi.prompt(HARD, script=[say("a long answer " * 10_000)])
    run = pi.prompt(EASY, script=[say("Done")])
    assert run.model == STRONG
    assert "lose a cache" in run.decisions[0].reason
    pi.use(route=router(cache_seconds=0))
    assert answerers(pi, EASY) == [CHEAP]


@real_pi_only
@pytest.mark.parametrize(("kind", "model"), [("cache_warm", STRONG), ("other", CHEAP)])
def test_a_cache_that_real_pi_refreshed_is_still_warm(pi, router, tmp_path, kind, model):
    def ago(seconds):
        return (datetime.now(UTC) - timedelta(seconds=seconds)).isoformat()

    pi.use(route=router(expected_requests=1))
    reply = pi.prompt(HARD, script=[say("a long answer " * 10_000)]).messages[-1]
    transcript = read_transcript(pi.session_file)
    old = [entry | {"timestamp": ago(1000)} for entry in transcript.branch]
    refresh = {"type": "usage", "id": "refresh", "parentId": old[-1]["id"], "timestamp": ago(30)}
    refresh |= {"kind": kind, **{name: reply[name] for name in ("provider", "model", "usage")}}
    session = tmp_path / "idle.jsonl"
    lines = (json.dumps(entry) + "\n" for entry in [transcript.header, *old, refresh])
    session.write_text("".join(lines), encoding="utf-8")
    pi.command("switch_session", sessionPath=str(session))
    select(pi, STRONG)
    assert answerers(pi, EASY) == [model]


def test_a_run_of_easy_prompts_leaves_the_cache_in_the_end(pi, router):
    pi.use(route=router(expected_requests=1))
    pi.prompt(HARD, script=[say("a long answer " * 10_000)])
    models = answerers(pi, *[EASY] * 20)
    assert (models[0], models[-1]) == (STRONG, CHEAP)


@pytest.mark.parametrize(("window", "model"), [(128_000, CHEAP), (32_000, STRONG)])
def test_after_a_compaction_the_cache_is_gone_but_the_context_must_still_fit(
    pi, router, window, model
):
    def route(turn):
        models = tuple(replace(model, context_window=window) for model in turn.models)
        return router(expected_requests=1)(replace(turn, models=models))

    pi.use(route=route, compact=lambda span: "a long summary " * 10_000)
    assert answerers(pi, HARD, HARD) == [STRONG, STRONG]
    pi.compact()
    assert answerers(pi, EASY) == [model]


def test_the_virtual_model_routes_each_prompt_and_stays_selected(pi, judge):
    select(pi, "jev/auto")
    run = pi.prompt(HARD, script=[bash("echo one"), bash("echo two"), say("Done")])
    assert [request.model for request in run.requests] == [STRONG] * 3
    assert len(judge.states) == 1
    assert answerers(pi, EASY, MIDDLE, "fail") == [CHEAP] * 3
    assert pi.command("get_state")["model"]["id"] == "auto"


@real_pi_only
@pytest.mark.parametrize(("model", "after"), [(DEFAULT, CHEAP), ("jev/auto", STRONG)])
def test_only_the_virtual_model_routes_a_steering_message_in_real_pi(pi, model, after):
    def steer(request):
        pi.steer(HARD)
        return bash("echo one")

    select(pi, model)
    run = pi.prompt(EASY, script=[steer, say("Done")])
    assert [request.model for request in run.requests] == [CHEAP, after]


def test_the_virtual_model_answers_a_first_prompt_when_the_judge_fails(pi):
    select(pi, "jev/auto")
    run = pi.prompt("fail", script=[say("Done")])
    assert (run.model, run.text) == (DEFAULT, "Done")


def test_what_pi_logs_for_a_scripted_model_is_refused_by_the_replay(pi):
    answerers(pi, EASY)
    with pytest.raises(InputError, match="invented"):
        recorded_usage(read_transcript(pi.session_file).branch)


@real_pi_only
@pytest.mark.parametrize("model", [DEFAULT, "jev/auto"])
def test_real_pi_applies_the_thinking_level_and_keeps_images_from_a_text_model(pi, router, model):
    select(pi, model)
    pi.use(route=router(strong=f"{STRONG}:high"))
    assert pi.prompt(HARD, script=[say("Done")]).messages[-1]["thinkingLevel"] == "high"
    image = {"type": "image", "data": PIXEL, "mimeType": "image/png"}
    # `Pi.prompt` takes only text.
    activity = pi._link.begin(iter([say("A dot")]), "prompt", message=EASY, images=[image])
    activity.done.result(60)
    assert [request.model for request in activity.requests] == [STRONG]
    assert "images" in activity.decisions[0].notice
