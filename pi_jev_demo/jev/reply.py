"""Read a reply strictly: an answer that is not what was asked for is an error, never a 0."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from .answers import Answer, Answers, ChoiceAnswer, JudgeMode, NoulAnswer, ScoreAnswer, Usage
from .errors import BadAnswer
from .questions import Choice, Content, Noul, Question

FLOAT_TAIL = 1e-6
_FIX = "Try again; if it repeats, check the judge's URL and model."


def decode(
    body: bytes,
    state: Content,
    questions: Mapping[str, Question],
    *,
    judge: JudgeMode,
    model: str,
    ms: float,
) -> Answers:
    reply = json_object(body)
    given = reply.get("answers")
    if not isinstance(given, dict):
        raise BadAnswer(f"The judge's reply is not a JSON object with `answers`. {_FIX}")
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
        model=reply["model"] if isinstance(reply.get("model"), str) else model,
        usage=_usage(reply.get("usage")),
        ms=ms,
        recorded_on=reply.get("recorded_on") if judge == "recorded" else None,
    )
    if faults:
        more = f" ({len(faults)} of {len(questions)} answers are unusable)" if faults[1:] else ""
        raise BadAnswer(
            f"The judge's answer to {faults[0]}{more}. {_FIX}", answers if sound else None
        )
    return answers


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
    confidence = _number(given.get("confidence"), "`confidence`")
    if isinstance(question, Choice):
        chances = _distribution(given.get("probabilities"), question.options)
        if not isinstance(given.get("choice"), str) or given["choice"] not in chances:
            raise ValueError("chooses something that was not an option")
        return ChoiceAnswer(given["choice"], confidence, chances, judge)
    legend = dict(enumerate(question.levels))
    chances = _distribution(given.get("probabilities"), map(str, legend))
    score = _number(given.get("score"), "`score`", top=len(legend) - 1)
    return ScoreAnswer(score, confidence, dict(enumerate(chances.values())), legend, judge)


def _number(value: object, what: str, top: int = 1) -> float:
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


def _usage(given: object) -> Usage:
    counts = given if isinstance(given, dict) else {}
    names = ("input_tokens", "output_tokens")
    return Usage(**{name: counts[name] for name in names if isinstance(counts.get(name), int)})
