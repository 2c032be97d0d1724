"""Read a reply strictly: an answer that is not what was asked for is an error, never a 0."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

from .answers import (
    Answer,
    Answers,
    ChoiceAnswer,
    NoulAnswer,
    ScoreAnswer,
    Usage,
    choice_confidence,
    score_confidence,
)
from .backend import Backend, Json
from .errors import BadAnswer, TooLarge
from .labels import JudgeMode, label
from .questions import Choice, Content, Noul, Question

FLOAT_TAIL = 1e-6
CONFIDENCE_ROUNDING = 0.02
"""How far Jev's confidence can be from the one that its rounded probabilities give."""


def read_reply(
    reply: Json,
    state: Content,
    questions: Mapping[str, Question],
    mode: JudgeMode,
    model: str,
    fix: str = Backend.fix,
    ms: float = 0.0,
) -> Answers:
    """The labelled answers in a reply. `model` is the one that was asked for."""
    given = reply.get("answers")
    if not isinstance(given, dict):
        raise BadAnswer(f"The judge's reply is not a JSON object with `answers`. {fix}")
    model = reply["model"] if isinstance(reply.get("model"), str) else model
    judge = label(mode, model, reply.get("stated") is True)
    sound, faults = {}, []
    for name, question in questions.items():
        try:
            sound[name] = _answer(given.get(name), question, judge)
        except ValueError as fault:
            faults.append(f"{name!r} {fault}")
    answers = Answers(
        state,
        dict(questions),
        sound,
        judge,
        model,
        usage_of(reply),
        ms=ms,
        recorded_on=reply.get("recorded_on") if mode == "recorded" else None,
    )
    if faults:
        more = f" ({len(faults)} of {len(questions)} answers are unusable)" if faults[1:] else ""
        raise BadAnswer(
            f"The judge's answer to {faults[0]}{more}. {fix}", answers if sound else None
        )
    return answers


def decode(
    body: bytes,
    state: Content,
    questions: Mapping[str, Question],
    *,
    judge: JudgeMode,
    model: str,
    ms: float,
) -> Answers:
    """The answers in the body of a System One reply, for a client of one's own."""
    return read_reply(whole(json_object(body)), state, questions, judge, model, ms=ms)


def whole(reply: Json) -> Json:
    """The reply, unless the server says that it cut the state, whose end may be what matters."""
    if isinstance(usage := reply.get("usage"), dict) and usage.get("truncated"):
        raise TooLarge(
            "The judge read only part of the state. Send less, or use a model with more context."
        )
    return reply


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


def json_object(body: bytes) -> dict[str, Any]:
    """The body as a JSON object; empty if it is anything else."""
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _answer(given: object, question: Question, judge: JudgeMode) -> Answer:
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
