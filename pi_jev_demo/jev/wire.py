"""Jev's JSON: a request is checked before it leaves, and a reply before it is believed.

An answer that is not what was asked for is an error, and never a 0.
"""

import json
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..files import Json
from .answers import (
    Answer,
    ChoiceAnswer,
    JudgeMode,
    NoulAnswer,
    ScoreAnswer,
    Usage,
    choice_confidence,
    score_confidence,
)
from .errors import BadRequest, TooLarge
from .questions import Choice, Content, Noul, Question, Score

MAX_OPTIONS = 255
MAX_LEVELS = 10
MAX_NESTING = 64
MAX_STATE_TOKENS = 32_000
"""For the state together with the longest question."""
MAX_REQUEST_TOKENS = 64_000
"""For the state together with all the questions."""
MAX_CHARACTERS = 16 * MAX_REQUEST_TOKENS
"""Longer requests are refused without counting their tokens."""


def checked(state: Content, questions: Mapping[str, Question]) -> Json:
    """The state and the questions in plain JSON, or a `BadRequest` that says what is wrong."""
    if not _is_content(state):
        raise BadRequest(f"The state must be text, a dict or a list, not {type(state).__name__}.")
    if not questions:
        raise BadRequest('Ask at least one question: ask(state, safe=Noul("Is it safe?")).')
    for name, question in questions.items():
        if fault := _fault(question):
            raise BadRequest(f"Question {name!r} {fault}.")
    wire = {name: question.wire() for name, question in questions.items()}
    request = {"state": state, "questions": wire}
    _check_nesting(request)
    text = to_json(request)
    if len(text) > MAX_STATE_TOKENS:  # a shorter text cannot have too many tokens
        _check_size(text, state, wire)
    return dict(json.loads(text.encode(errors="replace")))  # Pi can cut a surrogate pair in half


def to_json(value: Any) -> str:
    try:
        return json.dumps(
            value, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=plain
        )
    except (TypeError, ValueError) as error:
        raise BadRequest(f"The state and questions must be plain JSON: {error}.") from None


def plain(value: object) -> object:
    """For `json.dumps`: a path as text, and any mapping as an object."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"found a {type(value).__name__}; give text, numbers, lists and dicts")


def _is_content(value: object) -> bool:
    return isinstance(value, str | Mapping | list | tuple)


def _fault(question: object) -> str | None:
    """What the server would say against this question."""
    texts: list[object]
    match question:
        case Noul(instructions, true, false):
            if not (instructions or true or false):
                return "needs instructions, or a description of true or false"
            texts = [instructions, true, false]
        case Choice(instructions, options):
            if isinstance(options, str) or not isinstance(options, Mapping | Sequence):
                return "needs its options as a list of names, or a dict of name to description"
            if not 1 <= len(options) <= MAX_OPTIONS:
                return f"has {len(options)} options; a Choice takes 1 to {MAX_OPTIONS}"
            if not all(isinstance(name, str) and name for name in options):
                return "has an option whose name is empty or not text"
            texts = [instructions, *(options.values() if isinstance(options, Mapping) else ())]
        case Score(instructions, levels):
            if not isinstance(levels, list | tuple) or None in levels:
                return "needs its levels as a list of descriptions, lowest first"
            if not 1 <= len(levels) <= MAX_LEVELS:
                return f"has {len(levels)} levels; a Score takes 1 to {MAX_LEVELS}"
            texts = [instructions, *levels]
        case _:
            return f"must be a Noul, a Choice or a Score, not {type(question).__name__}"
    if not all(text is None or _is_content(text) for text in texts):
        return "has instructions or a description that is not text, a dict or a list"
    return None


def _check_nesting(value: object, depth: int = 1) -> None:
    if isinstance(value, str) or not _is_content(value):
        return
    if depth > MAX_NESTING:
        raise BadRequest(f"The request nests more than {MAX_NESTING} levels. Flatten it.")
    for inner in value.values() if isinstance(value, Mapping) else value:  # type: ignore[attr-defined]
        _check_nesting(inner, depth + 1)


def _check_size(text: str, state: Content, questions: Mapping[str, Any]) -> None:
    if len(text) > MAX_CHARACTERS:
        raise TooLarge(
            f"The request has {len(text):,} characters, far more than the limit of "
            f"{MAX_REQUEST_TOKENS:,} tokens. Send a smaller state."
        )
    shared = estimate_tokens(to_json(state))
    each = [estimate_tokens(to_json(question)) for question in questions.values()]
    if shared + max(each) > MAX_STATE_TOKENS:
        raise TooLarge(
            f"The state and the longest question come to about {shared + max(each):,} tokens; "
            f"the limit is {MAX_STATE_TOKENS:,}. Send a smaller state."
        )
    if shared + sum(each) > MAX_REQUEST_TOKENS:
        raise TooLarge(
            f"The state and the questions come to about {shared + sum(each):,} tokens; "
            f"the limit is {MAX_REQUEST_TOKENS:,}. Split the questions between requests."
        )


def estimate_tokens(text: str) -> int:
    """Guess the token count, since Jev's tokenizer is not public. Never more than `len(text)`.

    The rates are pi-jev's: a token per six letters, half a token per digit, 0.9 per other visible
    character. Runs that mix letters and digits cost more, because hashes and base64 split finely.
    """
    runs = re.findall("[A-Za-z0-9]+", text)
    others = sum(map(len, text.split())) - sum(map(len, runs))
    return math.ceil(sum(map(_run_tokens, runs)) + 0.9 * others)


def _run_tokens(run: str) -> float:
    if run.isalpha():
        return math.ceil(len(run) / 6)
    return len(run) * (0.5 if run.isdigit() else 0.75)


# The reply.

FLOAT_TAIL = 1e-6
CONFIDENCE_ROUNDING = 0.02
"""How far Jev's confidence can be from the one that its rounded probabilities give."""


def from_probabilities(given: Mapping[str, Any], questions: Mapping[str, Question]) -> Json:
    """Answers in System One's form, from nothing but their probabilities. None is checked."""

    def answer(value: Any, question: Question) -> Json:
        if isinstance(question, Noul):
            return {"type": "noul", "noul": value}
        if isinstance(value, list):
            names = (
                question.options if isinstance(question, Choice) else range(len(question.levels))
            )
            value = dict(zip(names, value, strict=True)) if len(value) == len(names) else None
        chances = {str(k): p for k, p in value.items()} if isinstance(value, dict) else None
        return {"type": question.wire()["type"], "probabilities": chances}

    return {name: answer(given[name], q) for name, q in questions.items() if name in given}


def usage_of(reply: Json) -> Usage:
    given = reply["usage"] if isinstance(reply.get("usage"), dict) else {}
    kinds = {"input_tokens": (int,), "output_tokens": (int,), "cost": (int, float)}
    known = (name for name, kind in kinds.items() if type(given.get(name)) in kind)
    return Usage(**{name: given[name] for name in known if 0 <= given[name] < math.inf})


def json_object(body: bytes) -> Json:
    """The body as a JSON object; empty if it is anything else."""
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def read_answer(given: object, question: Question, judge: JudgeMode) -> Answer:
    """One answer of a reply, or a `ValueError` that completes "The answer to X ..."."""
    if given is None:
        raise ValueError("is missing")
    kind = question.wire()["type"]
    if not isinstance(given, dict) or given.get("type") != kind:
        raise ValueError(f"is not a {kind}")
    if isinstance(question, Noul):
        return NoulAnswer(_number(given.get("noul"), "`noul`"), judge)
    if isinstance(question, Choice):
        chances = _distribution(given.get("probabilities"), question.options)
        choice = given.get("choice", max(chances, key=chances.__getitem__))
        if not isinstance(choice, str) or choice not in chances:
            raise ValueError("chooses something that was not an option")
        confidence = _confidence(given, choice_confidence(list(chances.values())))
        return ChoiceAnswer(choice, confidence, chances, judge)
    legend = dict(enumerate(question.levels))
    top = len(legend) - 1
    if given.get("probabilities") == {} and "score" in given:
        confidence = _number(given.get("confidence"), "`confidence`")
        return ScoreAnswer(_number(given["score"], "`score`", top), confidence, {}, legend, judge)
    levels = list(_distribution(given.get("probabilities"), map(str, legend)).values())
    mean = sum(level * p for level, p in enumerate(levels)) / sum(levels)
    score = _number(given.get("score", mean), "`score`", top)
    confidence = _confidence(given, score_confidence(levels))
    return ScoreAnswer(score, confidence, dict(enumerate(levels)), legend, judge)


def _confidence(given: Json, by_formula: float) -> float:
    """Always by Jev's formula, for which thresholds are set. Other servers report an entropy."""
    said = given.get("confidence")
    if isinstance(said, float) and 0 <= said <= 1 and abs(said - by_formula) <= CONFIDENCE_ROUNDING:
        return said
    return by_formula


def _number(value: Any, what: str, top: int = 1) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(f"has no number for {what}")
    if not -FLOAT_TAIL <= value <= top + FLOAT_TAIL:  # NaN fails this too
        raise ValueError(f"has {what} outside 0 to {top}")
    return float(min(max(value, 0), top))


def _distribution(given: object, names: Iterable[str]) -> dict[str, float]:
    if not isinstance(given, dict):
        raise ValueError("has no `probabilities`")
    chances = {name: _number(given.get(name), f"the probability of {name!r}") for name in names}
    total = sum(chances.values())
    rounding = max(0.02, 0.005 * len(chances))  # each figure comes rounded to two decimals
    if abs(total - 1) > rounding + FLOAT_TAIL:
        raise ValueError(f"has probabilities that add up to {total:.2f}")
    return chances
