"""A stand-in for Jev: deterministic heuristics behind the real wire format.

It counts words and matches patterns. That is enough to reach every branch of a policy, and it says
nothing about how Jev would answer.
"""

import math
import re
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, get_args

from ...errors import InputError
from ...files import Json
from ...jev.answers import SIMULATED_MODEL, choice_confidence, score_confidence
from ...jev.backend import Backend, JudgeRequest
from ...jev.errors import Timeout, Unavailable
from ...jev.wire import estimate_tokens, to_json
from .measures import NEGATION, SENSES, find_sense, mentions, plain_question, subject
from .state import State, flatten
from .words import evidence, terms

Fault: TypeAlias = Literal["timeout", "error", "malformed", "partial"]

_SENTENCE = re.compile(r"(?<=[.?!])\s+|(?<=[。？！\n])")
_NONE_OF_THEM = re.compile(r"none|other|nothing|neither|unknown|no.skill|其[他它]|无|都不是")
_ENDS = dict.fromkeys(("yes", "true", "high", "是", "高"), 1.0)
_ENDS |= dict.fromkeys(("no", "false", "low", "否", "低"), 0.0)
_MIDDLE = re.compile(r"medium|moderate|somewhat|中")
MAX_SCALE_OPTIONS = 5
"""More options than this are a catalogue, and not the points of a scale."""


class Simulation(Backend):
    """The simulated judge, as a back end of `Jev`."""

    mode, model = "simulated", SIMULATED_MODEL

    def __str__(self) -> str:
        return "heuristics, not Jev"

    def answer(self, request: JudgeRequest) -> Json:
        return reply(request.wire)


class Faulty(Backend):
    """The simulated judge with a fault, which strikes at once and every time."""

    mode, model = "simulated", SIMULATED_MODEL

    def __init__(self, fault: Fault) -> None:
        if fault not in get_args(Fault):
            raise InputError(f"fault must be one of {', '.join(get_args(Fault))}, not {fault!r}.")
        self.fault = fault
        self.fix = "This fault was staged, with `jev.failing` or `fault=`."

    def __str__(self) -> str:
        return f"fault {self.fault}"

    def answer(self, request: JudgeRequest) -> Json:
        if self.fault == "timeout":
            raise Timeout(f"The simulated judge did not answer in time. {self.fix}")
        if self.fault == "error":
            raise Unavailable(f"The simulated judge answered HTTP 503: Overloaded. {self.fix}")
        body = reply(request.wire)
        if self.fault == "partial":
            body["answers"].popitem()
        else:
            for given in body["answers"].values():
                given[given["type"]] = "n/a"
        return body


def reply(request: Json) -> Json:
    """The JSON reply to a well-formed System One request."""
    state = State(request["state"])
    tokens = estimate_tokens(to_json({"model": SIMULATED_MODEL} | request))
    return {
        "model": SIMULATED_MODEL,
        "answers": {name: _answer(q, state) for name, q in request["questions"].items()},
        "usage": {"input_tokens": tokens, "output_tokens": 0},
    }


def _answer(question: dict[str, Any], state: State) -> dict[str, Any]:
    kind, asked = question["type"], flatten(question.get("instructions"))
    match kind:
        case "noul":
            return {"type": kind} | _noul(asked, question.get("criteria") or {}, state)
        case "choice":
            return {"type": kind} | _choice(asked, question["criteria"], state)
        case "score":
            return {"type": kind} | _score(asked, question["criteria"], state)
    raise ValueError(f"unknown question type {kind!r}")


def _noul(asked: str, criteria: dict[str, Any], state: State) -> dict[str, Any]:
    true, false = flatten(criteria.get("true")), flatten(criteria.get("false"))
    return {"noul": round(min(0.99, max(0.01, _chance(asked, true, false, state))), 2)}


def _chance(asked: str, true: str, false: str, state: State) -> float:
    main = _main_sentence(asked)
    for text, affirms in ((main, True), (true, True), (false, False), (asked, True)):
        if found := find_sense(text):
            sense, high = found
            value = sense.measure(state, asked or text)
            return value if high == affirms else 1 - value
    value = mentions(state, f"{main} {true}".strip() or false)
    negated = NEGATION.search(plain_question(main)) or not (main or true)
    return 1 - value if negated else value


def _choice(asked: str, options: dict[str, Any], state: State) -> dict[str, Any]:
    names = list(options)
    described = [flatten(text) for text in options.values()]
    chances = _on_a_scale(asked, names, state) or _by_words(asked, names, described, state)
    return {
        "choice": names[chances.index(max(chances))],
        "confidence": round(choice_confidence(chances), 2),
        "probabilities": {name: round(p, 2) for name, p in zip(names, chances, strict=True)},
    }


def _score(asked: str, levels: list[Any], state: State) -> dict[str, Any]:
    texts = [flatten(level) for level in levels]
    if found := find_sense(_main_sentence(asked)) or find_sense(texts[-1]):
        sense, rising = found
        first, last = (sense.lean(plain_question(text)) for text in (texts[0], texts[-1]))
        if first and last and first[1] != last[1]:  # the levels know best which way they run
            rising = last[1]
        value = sense.measure(state, asked)
        places = [level / max(1, len(texts) - 1) for level in range(len(texts))]
        chances = _around(value if rising else 1 - value, places)
    else:
        chances = _by_words(asked, [""] * len(texts), texts, state)
    return {
        "score": round(sum(level * p for level, p in enumerate(chances)), 2),
        "confidence": round(score_confidence(chances), 2),
        "legend": {str(level): text for level, text in enumerate(levels)},
        "probabilities": {str(level): round(p, 2) for level, p in enumerate(chances)},
    }


def _on_a_scale(asked: str, names: list[str], state: State) -> list[float] | None:
    """For options that name both ends of one sense, such as allow, ask and block."""
    if len(names) > MAX_SCALE_OPTIONS:
        return None
    places = [_ENDS.get(name.lower(), 0.5) for name in names]
    if {0, 1} <= set(places):
        return _around(_chance(asked, "", "", state), places)
    for sense in SENSES:
        texts = (plain_question(name.replace("_", " ")) for name in names)
        leans = (None if _MIDDLE.match(text) else sense.lean(text) for text in texts)
        places = [float(lean[1]) if lean else 0.5 for lean in leans]
        if {0, 1} <= set(places):
            return _around(sense.measure(state, asked), places)
    return None


def _by_words(asked: str, names: list[str], described: list[str], state: State) -> list[float]:
    options = [(terms(name), terms(text)) for name, text in zip(names, described, strict=True)]
    told = terms(subject(state, asked))
    found = evidence(told | state.action.gist if state.command else told, options)
    for index, name in enumerate(names):
        if _NONE_OF_THEM.fullmatch(name.lower()):
            found[index] = 1.0  # as good as one telling word
    return _softmax([3.5 * math.sqrt(1 + 2 * x) for x in found])


def _around(value: float, places: Sequence[float]) -> list[float]:
    """A bell over the places, from 0 to 1. A value between two of them splits its weight."""
    width = 0.4 / min(3, max(1, len(set(places)) - 1))
    return _softmax([-(((place - value) / width) ** 2) / 2 for place in places])


def _softmax(logits: Sequence[float]) -> list[float]:
    top = max(logits)
    weights = [math.exp(logit - top) for logit in logits]
    total = sum(weights)
    return [weight / total for weight in weights]


def _main_sentence(asked: str) -> str:
    sentences = _SENTENCE.split(asked)
    return next((s for s in sentences if s.endswith(("?", "？"))), sentences[0])
