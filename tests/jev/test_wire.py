"""Requests are checked before they leave, and replies before they are believed."""

import base64
import hashlib
import json
from itertools import product
from pathlib import PurePosixPath

import pytest

from pi_jev_demo import Jev
from pi_jev_demo.jev import errors
from pi_jev_demo.jev.answers import choice_confidence, score_confidence
from pi_jev_demo.jev.backend import Backend
from pi_jev_demo.jev.questions import Choice, Noul, Score
from pi_jev_demo.jev.wire import checked, estimate_tokens, json_object

NOUL, CHOICE, SCORE = Noul("Safe?"), Choice("Which?", ["a", "b"]), Score("How?", ["x", "y", "z"])
YES = {"type": "noul", "noul": 1}
PICK = {"type": "choice", "choice": "a", "confidence": 0.5, "probabilities": {"a": 0.7, "b": 0.3}}
RATING = {
    "type": "score",
    "score": 1.9,
    "confidence": 0.9,
    "probabilities": {"2": 0.9, "0": 0, "1": 0.09},
}


def read(answers, **questions):
    class Canned(Backend):
        model = "asked-for"

        def answer(self, request):
            return json_object(json.dumps({"answers": answers, "novelty": True}).encode())

    return Jev(Canned()).ask("state", **questions)


def nested(depth):
    return ["x"] if depth == 1 else [nested(depth - 1)]


@pytest.mark.parametrize(
    ("state", "question", "words"),
    [
        (None, NOUL, "state must be"),
        (b"ls", NOUL, "not bytes"),
        ({"p": float("nan")}, NOUL, "plain JSON"),
        ({"tags": {"a"}}, NOUL, "found a set"),
        (nested(64), NOUL, "64 levels"),
        ("ls", "Is it safe?", "must be a Noul"),
        ("ls", Noul(), "needs instructions"),
        ("ls", Noul("Safe?", true=True), "not text"),
        ("ls", Choice("Which?", []), "1 to 255"),
        ("ls", Choice("Which?", [str(n) for n in range(256)]), "256 options"),
        ("ls", Choice("Which?", "ab"), "list of names"),
        ("ls", Choice("Which?", [1, 2]), "not text"),
        ("ls", Score("How?", list("abcdefghijk")), "11 levels"),
        ("ls", Score("How?", ["a", None]), "list of descriptions"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(state, question, words):
    with pytest.raises(errors.BadRequest, match=words):
        checked(state, {"q": question})


def test_a_request_at_the_limits_is_accepted():
    questions = {
        "c": Choice(None, list(map(str, range(255)))),
        "s": Score(None, list("abcdefghij")),
    }
    assert checked(nested(63), questions)["state"] == nested(63)
    assert checked("word " * 31_900, {"q": NOUL})


@pytest.mark.parametrize(
    ("state", "count", "words"),
    [("word " * 32_000, 1, "longest question"), ("ls", 7, "Split"), ("x" * 2**21, 1, "characters")],
    ids=["state", "questions", "huge"],
)
def test_too_many_tokens_are_refused(state, count, words):
    with pytest.raises(errors.TooLarge, match=words):
        checked(state, {f"q{n}": Noul("word " * 10_000) for n in range(count)})


def test_paths_and_half_an_emoji_can_be_sent():
    sent = checked([PurePosixPath("a/b"), "中\ud83d"], {"q": NOUL})
    assert sent["state"] == ["a/b", "中?"]


def test_hashes_cost_more_than_prose_of_the_same_length():
    digest = hashlib.sha512(b"").digest()
    for dense in (digest.hex(), base64.b64encode(digest).decode()):
        assert estimate_tokens(dense) >= 0.7 * len(dense)
    assert estimate_tokens("seventeen cats, 2026") == 6


def test_no_text_has_more_tokens_than_characters():
    texts = map("".join, product("a1 .中😀\n", repeat=4))
    assert all(estimate_tokens(text) <= len(text) for text in texts)


def test_rounding_whole_numbers_and_any_order_are_accepted():
    near_tie = PICK | {"probabilities": {"b": 0.5, "a": 0.49}}
    answers = read({"n": YES, "c": near_tie, "s": RATING, "extra": 1}, n=NOUL, c=CHOICE, s=SCORE)
    assert (answers.n.noul, answers.c.choice, answers.s.score) == (1.0, "a", 1.9)
    assert answers.s.probabilities == {0: 0, 1: 0.09, 2: 0.9}
    assert answers.s.legend[2] == "z" and answers.model == "asked-for"


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        *[(NOUL, YES | {"noul": p}) for p in (None, "0.9", True, 1.01, -0.01, float("nan"))],
        (NOUL, None),
        (NOUL, 0.9),
        (NOUL, PICK),
        (CHOICE, PICK | {"choice": "c"}),
        (CHOICE, PICK | {"choice": ["a"]}),
        (CHOICE, PICK | {"probabilities": {"a": 1}}),
        (CHOICE, PICK | {"probabilities": {"a": 0.7, "b": 0.7}}),
        (SCORE, RATING | {"score": 2.5}),
        (SCORE, RATING | {"probabilities": [0, 0.1, 0.9]}),
    ],
)
def test_a_bad_answer_is_an_error_that_keeps_the_sound_ones(question, answer):
    with pytest.raises(errors.BadAnswer, match="'bad'") as caught:
        read({"good": YES, "bad": answer}, good=NOUL, bad=question)
    assert list(caught.value.partial) == ["good"]


@pytest.mark.parametrize(
    ("formula", "chances", "reported"),
    [  # Figures that live Jev reported, in TypeSafe's examples and in pi-jev-context.
        (choice_confidence, [0.94, 0.02, 0.02, 0.02], 0.92),
        (score_confidence, [0.81, 0.18, 0.01], 0.70),
        (score_confidence, [0.06, 0.23, 0.71], 0.47),
        (score_confidence, [0, 0, 0.48, 0.52], 0.52),
        (score_confidence, [0, 0.14, 0.86, 0, 0], 0.89),
        (score_confidence, [1], 1),
    ],
)
def test_confidence_is_what_jev_reports(formula, chances, reported):
    assert formula(chances) == pytest.approx(reported, abs=0.02)
