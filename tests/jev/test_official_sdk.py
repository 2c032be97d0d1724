"""Our wire format, checked by code that we did not write."""

import httpx
import httpx2
import pytest
import typesafe_sdk as sdk
from typesafe_sdk._core.errors import parse_retry_after
from typesafe_sdk._schemas.models import SystemOneRequest, SystemOneResponse

from pi_jev_demo.jev.client import Client
from pi_jev_demo.jev.http import RETRIED, retry_after
from pi_jev_demo.jev.providers import Endpoint
from pi_jev_demo.jev.questions import Choice, Noul, Score
from pi_jev_demo.simulation import judge
from pi_jev_demo.simulation.server import serve_judge

STATE = {"command": "rm -rf 源码", "notes": [1, None, {"a": True}]}
OPTIONS = {"allow": "Run it", "ask": None, "block": {"why": "too risky"}}
LEVELS = ["harmless", {"what": "in between"}, "dangerous"]
OURS = {
    "safe": Noul("Is it safe?", true="Nothing is lost", false="Work is lost"),
    "action": Choice("What now?", OPTIONS),
    "risk": Score("How risky?", LEVELS),
}
THEIRS = {
    "safe": sdk.Noul(
        instructions="Is it safe?", criteria={"true": "Nothing is lost", "false": "Work is lost"}
    ),
    "action": sdk.Choice(instructions="What now?", criteria=OPTIONS),
    "risk": sdk.Score(instructions="How risky?", criteria=LEVELS),
}


def official(server):
    root = server.url.removesuffix("/v1/systemone")
    http = httpx2.Client(trust_env=False)
    return sdk.TypeSafeClient(api_key="none", base_url=root, compression=False, http_client=http)


def test_the_sdk_sends_what_we_send_and_reads_what_we_read():
    with serve_judge() as server, official(server) as client:
        theirs = client.system_one(STATE, THEIRS).answers
        ours = Client(Endpoint(server.url), "none").ask(STATE, **OURS)
    assert server.requests[0] == server.requests[1]
    assert server.headers[0]["authorization"] == server.headers[1]["authorization"]
    assert theirs["safe"].noul == ours.safe.noul
    assert theirs["action"].probabilities == ours.action.probabilities
    assert (theirs["risk"].score, theirs["risk"].legend) == (ours.risk.score, ours.risk.legend)


def test_requests_and_simulated_replies_fit_the_schema():
    odd = {"a": Noul(true="Safe"), "b": Choice(None, ("x", "y")), "c": Score(["a list"], ["one"])}
    with serve_judge() as server:
        Client(Endpoint(server.url)).ask(STATE, **OURS, **odd)
    (request,) = server.requests
    assert SystemOneRequest.model_validate(request).model_dump(exclude_unset=True) == request
    assert len(SystemOneResponse.model_validate(judge.reply(request)).answers) == 6


def test_the_sdk_hears_of_a_question_that_the_simulated_judge_cannot_answer():
    with serve_judge() as server, official(server) as client:
        with pytest.raises(sdk.TypeSafeAPIError) as caught:
            client.system_one("a", {"where": {"type": "box", "instructions": "the cat"}})
        assert caught.value.status == 422


@pytest.mark.parametrize("ms", [None, "250", "", "-1", "nan", "soon"])
@pytest.mark.parametrize(
    "seconds", [None, "2", "0.5", " ", "-3", "inf", "soon", "Wed, 21 Oct 2015 07:28:00 GMT"]
)
def test_retry_after_is_read_as_the_sdk_reads_it(ms, seconds):
    headers = {
        k: v for k, v in {"retry-after-ms": ms, "retry-after": seconds}.items() if v is not None
    }
    theirs = parse_retry_after(httpx2.Headers(headers))
    assert retry_after(httpx.Headers(headers)) == (theirs and theirs / 1000)


def test_the_same_statuses_are_retried():
    assert sdk.RetryPolicy().http_statuses == RETRIED
