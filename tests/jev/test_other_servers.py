"""Servers with other limits and habits than Jev's, played by transports written from their docs."""

import json

import httpx
import pytest

from pi_jev_demo import Choice, Gate, Noul, Score, ToolCall
from pi_jev_demo.jev import errors
from pi_jev_demo.jev.client import Client
from pi_jev_demo.jev.providers import Endpoint

SAFE = Noul("Is it safe?")


def server(answer):
    def handle(request):
        client.sent.append(json.loads(request.content))
        reply = answer(client.sent[-1])
        return reply if isinstance(reply, httpx.Response) else httpx.Response(200, json=reply)

    client = Client(Endpoint("http://localhost/"), retries=0, transport=httpx.MockTransport(handle))
    client.sent = []
    return client


def ollama(request):
    """An option's odds are its number, and a noul's probability is its number in thousandths."""
    questions = request["questions"]
    sizes = [len(q["criteria"]) for q in questions.values() if q["type"] == "choice"]
    if len(questions) > 64 or not all(2 <= size <= 26 for size in sizes):
        return httpx.Response(400, json={"error": "too many"})

    def answer(question):
        if question["type"] == "noul":
            return {"type": "noul", "noul": int(question["instructions"]) / 1000}
        total = sum(map(int, question["criteria"]))
        return {
            "type": "choice",
            "probabilities": {o: int(o) / total for o in question["criteria"]},
        }

    answers = {name: answer(question) for name, question in questions.items()}
    return {"answers": answers, "usage": {"input_tokens": 10}}


def test_too_many_questions_are_sent_in_parts_and_the_limit_is_remembered():
    judge, questions = server(ollama), {f"q{n}": Noul(str(n)) for n in range(150)}
    answers = judge.ask("state", **questions)
    assert [answers[name].noul for name in questions] == [n / 1000 for n in range(150)]
    assert (len(judge.sent), answers.usage.input_tokens) == (1 + 3, 30)
    judge.ask("state", **questions)
    assert len(judge.sent) == 4 + 3


@pytest.mark.parametrize("count", [1, 27, 255])
def test_a_choice_of_any_size_keeps_its_odds(count):
    options = [str(n) for n in range(1, count + 1)]
    answer = server(ollama).ask("state", pick=Choice("Which?", options)).pick
    total = count * (count + 1) / 2
    assert answer.choice == str(count)
    assert answer.probabilities == pytest.approx(
        {option: int(option) / total for option in options}
    )


def test_a_choice_that_overflows_the_context_is_asked_in_groups_and_a_long_state_is_not():
    def llama_cpp(request):
        longest = max(len(json.dumps(question)) for question in request["questions"].values())
        if len(request["state"]) + longest > 500:
            return httpx.Response(400, json={"error": {"type": "exceed_context_size_error"}})
        return ollama(request)

    judge, options = server(llama_cpp), [str(n) for n in range(1, 81)]
    assert judge.ask("state", pick=Choice("Which?", options)).pick.choice == "80"
    judge.sent.clear()
    with pytest.raises(errors.TooLarge):
        judge.ask("x" * 500, **{f"q{n}": Noul(str(n)) for n in range(100)})
    assert len(judge.sent) == 1


def test_a_state_that_was_read_in_part_allows_nothing():
    def laya(request):
        answers = {name: {"type": "noul", "noul": 1} for name in request["questions"]}
        return {"answers": answers, "usage": {"truncated": True}}

    with pytest.raises(errors.TooLarge, match="only part"):
        server(laya).ask("ls", safe=SAFE)
    assert Gate(server(laya))(ToolCall.bash("mkdir x")).action == "block"


@pytest.mark.parametrize("said", [{"confidence": 0.53}, {}])
def test_confidence_is_by_jevs_formula_whatever_the_server_reports(said):
    answers = {
        "pick": {"type": "choice", "choice": "a", "probabilities": {"a": 0.9, "b": 0.1}} | said,
        "rate": {"type": "score", "score": 0.1, "probabilities": {"0": 0.9, "1": 0.1}} | said,
    }
    got = server(lambda _: {"answers": answers}).ask(
        "state", pick=Choice("Which?", ["a", "b"]), rate=Score("How?", ["x", "y"])
    )
    assert (got.pick.confidence, got.rate.confidence) == pytest.approx((0.8, 0.8))


def test_a_noul_with_one_side_described_sends_no_null():
    judge = server(lambda _: {"answers": {"q": {"type": "noul", "noul": 1}}})
    judge.ask("state", q=Noul(true="It only reads"))
    assert "null" not in json.dumps(judge.sent)


@pytest.mark.parametrize(
    ("status", "error", "kind", "words"),
    [
        (400, {"type": "exceed_context_size_error"}, errors.TooLarge, "smaller state"),
        (403, {"message": "Region not served"}, errors.Unavailable, "Region not served. It does"),
    ],
)
def test_a_refusal_is_not_blamed_on_the_key(status, error, kind, words):
    with pytest.raises(kind, match=words):
        server(lambda _: httpx.Response(status, json={"error": error})).ask("ls", safe=SAFE)
