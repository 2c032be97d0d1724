"""Retries, errors and keys, with only the transport swapped."""

import json
import traceback
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from threading import Event

import httpx
import pytest

from pi_jev_demo.errors import InputError
from pi_jev_demo.jev import errors
from pi_jev_demo.jev.answers import Scope
from pi_jev_demo.jev.client import Client
from pi_jev_demo.jev.http import retry_after
from pi_jev_demo.jev.providers import Endpoint
from pi_jev_demo.jev.questions import Noul

ENDPOINT = Endpoint("https://judge.invalid/v1/systemone")
KEY = "ts-test-0123456789"
SAFE = Noul("Is it safe?")
OK = {"model": "jev-1.14.0", "answers": {"safe": {"type": "noul", "noul": 0.9}}}


class Waits(Event):
    """An abort signal that notes each wait and skips it."""

    def __init__(self):
        super().__init__()
        self.seconds = []

    def wait(self, timeout=None):
        self.seconds.append(timeout)


@pytest.fixture(autouse=True)
def scope():
    with Scope(abort=Waits()).entered() as entered:
        yield entered


def client(*replies, key=KEY, endpoint=ENDPOINT, **options):
    """A client that gets these replies, the last one for ever, and the requests that it sent."""
    sent = []

    def handle(request):
        sent.append(request)
        reply = replies[min(len(sent), len(replies)) - 1]
        if isinstance(reply, Exception):
            raise reply
        return reply if isinstance(reply, httpx.Response) else httpx.Response(200, json=reply)

    return Client(endpoint, key, transport=httpx.MockTransport(handle), **options), sent


def test_an_answer_is_labelled_and_collected_by_the_scope(scope):
    judge, sent = client(OK)
    answers = judge.ask("ls", safe=SAFE)
    assert (answers.safe.noul, answers.judge, answers.model) == (0.9, "live", "jev-1.14.0")
    assert scope.asked == [answers]
    assert sent[0].headers["authorization"] == f"Bearer {KEY}"
    assert json.loads(sent[0].content)["model"] == "jev-latest"


def test_space_around_a_key_is_dropped():
    judge, sent = client(OK, key=" first\n")
    judge.ask("ls", safe=SAFE)
    assert sent[0].headers["authorization"] == "Bearer first"


@pytest.mark.parametrize("key", [None, " ", "two words", "密钥", "a\r\nb"])
def test_nothing_is_sent_without_a_usable_key(key):
    judge, sent = client(OK, key=key)
    with pytest.raises(errors.NotConnected):
        judge.ask("ls", safe=SAFE)
    assert not sent


def test_loopback_needs_no_key():
    judge, sent = client(OK, key=None, endpoint=Endpoint("http://localhost:11434/v1/systemone"))
    judge.ask("ls", safe=SAFE)
    assert "authorization" not in sent[0].headers


@pytest.mark.parametrize(
    "failure",
    [*map(httpx.Response, (408, 429, 500, 529)), httpx.ConnectError("no"), httpx.ReadTimeout("")],
)
def test_a_passing_failure_is_retried_with_backoff(failure, scope):
    judge, sent = client(failure, failure, OK)
    assert judge.ask("ls", safe=SAFE).safe.noul == 0.9
    assert [r.headers.get("x-typesafe-retry-count") for r in sent] == [None, "1", "2"]
    first, second = scope.abort.seconds
    assert 0.375 <= first <= 0.5 and 0.75 <= second <= 1


def test_backoff_stops_growing_and_retries_run_out(scope):
    judge, sent = client(httpx.Response(503), retries=6)
    with pytest.raises(errors.Unavailable, match="503"):
        judge.ask("ls", safe=SAFE)
    assert len(sent) == 7 and 3.75 <= max(scope.abort.seconds) <= 5


def test_the_server_sets_the_wait(scope):
    judge, _ = client(httpx.Response(429, headers={"retry-after": "7"}), OK)
    judge.ask("ls", safe=SAFE)
    assert scope.abort.seconds == [7]


def test_a_wait_past_the_deadline_is_not_started(scope):
    judge, sent = client(httpx.Response(429, headers={"retry-after": "31"}), OK)
    with pytest.raises(errors.Unavailable, match="rate limit"):
        judge.ask("ls", safe=SAFE)
    assert len(sent) == 1 and not scope.abort.seconds


def test_retry_after_may_be_a_date():
    soon = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    assert 3000 < retry_after(httpx.Headers({"retry-after": soon})) <= 3600


def detail(status, value):
    return httpx.Response(status, json={"detail": value})


@pytest.mark.parametrize(
    ("response", "error", "words"),
    [
        (detail(401, {"message": "Bad key"}), errors.Unauthorized, "Bad key.*TYPESAFE_API_KEY"),
        (detail(403, {"error_type": "authentication_error"}), errors.Unauthorized, "the key"),
        (httpx.Response(403, html="<h1>Blocked</h1>"), errors.Unavailable, "key is not at fault"),
        (httpx.Response(402), errors.Unauthorized, "out of credit"),
        (detail(400, {"error_type": "max_tokens_exceeded"}), errors.TooManyTokens, "smaller"),
        (httpx.Response(413), errors.TooLarge, "smaller"),
        (detail(400, "Too many levels"), errors.BadRequest, "Too many levels"),
        (detail(422, [{"loc": ["body", 1], "msg": "No"}]), errors.BadRequest, "body.1: No"),
        (httpx.Response(400, json={"error": {"message": "Odd"}}), errors.BadRequest, "Odd"),
        (httpx.Response(404), errors.BadRequest, "/v1/systemone"),
        (httpx.Response(302, headers={"location": "/elsewhere"}), errors.BadRequest, "URL"),
        (httpx.Response(200, html="<h1>Log in</h1>"), errors.BadAnswer, "not a JSON object"),
        (httpx.Response(200, content=b" " * 9 * 2**20), errors.BadAnswer, "bytes"),
    ],
)
def test_a_lasting_failure_names_its_fix_and_is_not_retried(response, error, words, scope):
    judge, sent = client(response)
    with pytest.raises(error, match=words) as caught:
        judge.ask("ls", safe=SAFE)
    assert caught.type is error and len(sent) == 1 and not scope.asked


@pytest.mark.parametrize(
    "echo", [detail(401, f"\x1b[2J{'x' * 185} {KEY}"), httpx.RemoteProtocolError(f"bad: {KEY}")]
)
def test_a_key_that_the_server_echoes_stays_out_of_the_error(echo):
    judge, _ = client(echo)
    with pytest.raises(errors.JevError) as caught:
        judge.ask("ls", safe=SAFE)
    shown = "".join(traceback.format_exception(caught.value)) + repr(judge)
    assert KEY[:7] not in shown and "\x1b" not in shown


def test_an_aborted_scope_sends_nothing(scope):
    judge, sent = client(OK)
    scope.abort.set()
    with pytest.raises(errors.Aborted):
        judge.ask("ls", safe=SAFE)
    assert not sent


def test_check_key_asks_a_real_question():
    judge, _ = client({"model": "jev-1.14.0", "answers": {"greeting": OK["answers"]["safe"]}})
    assert judge.check_key() == "jev-1.14.0"
    with pytest.raises(errors.Unauthorized):
        client(httpx.Response(401))[0].check_key()


@pytest.mark.parametrize("options", [{"timeout": 0}, {"deadline": float("nan")}, {"retries": -1}])
def test_impossible_timing_is_refused(options):
    with pytest.raises(InputError):
        client(OK, **options)


def test_a_socks_proxy_and_any_no_proxy_are_accepted(monkeypatch):
    monkeypatch.setenv("all_proxy", "socks5://127.0.0.1:1080")
    monkeypatch.setenv("https_proxy", "")
    monkeypatch.setenv("no_proxy", "fc00::/7,[::1]")
    Client(ENDPOINT, KEY).close()


def test_a_proxy_that_cannot_be_used_names_the_variables(monkeypatch):
    monkeypatch.setenv("https_proxy", "gopher://proxy.invalid")
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(errors.NotConnected, match="HTTPS_PROXY"):
        Client(ENDPOINT, KEY)
