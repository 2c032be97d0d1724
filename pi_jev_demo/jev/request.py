"""Turn a state and its questions into a request that is within Jev's limits."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from . import limits
from .errors import BadRequest, TooLarge
from .questions import Choice, Content, Noul, Question, Score

MAX_CHARACTERS = 16 * limits.MAX_REQUEST_TOKENS
"""Longer requests are refused without counting their tokens."""


def checked(state: Content, questions: Mapping[str, Question]) -> dict[str, Any]:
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
    if len(text) > limits.MAX_STATE_TOKENS:  # a shorter text cannot have too many tokens
        _check_size(text, state, wire)
    return dict(json.loads(text.encode(errors="replace")))  # Pi can cut a surrogate pair in half


def encode(model: str, state: Content, questions: Mapping[str, Question]) -> bytes:
    """The body of a System One request, for a client of one's own."""
    return to_json({"model": model} | checked(state, questions)).encode()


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
            if not 1 <= len(options) <= limits.MAX_OPTIONS:
                return f"has {len(options)} options; a Choice takes 1 to {limits.MAX_OPTIONS}"
            if not all(isinstance(name, str) and name for name in options):
                return "has an option whose name is empty or not text"
            texts = [instructions, *(options.values() if isinstance(options, Mapping) else ())]
        case Score(instructions, levels):
            if not isinstance(levels, list | tuple) or None in levels:
                return "needs its levels as a list of descriptions, lowest first"
            if not 1 <= len(levels) <= limits.MAX_LEVELS:
                return f"has {len(levels)} levels; a Score takes 1 to {limits.MAX_LEVELS}"
            texts = [instructions, *levels]
        case _:
            return f"must be a Noul, a Choice or a Score, not {type(question).__name__}"
    if not all(text is None or _is_content(text) for text in texts):
        return "has instructions or a description that is not text, a dict or a list"
    return None


def _check_nesting(value: object, depth: int = 1) -> None:
    if isinstance(value, str) or not _is_content(value):
        return
    if depth > limits.MAX_NESTING:
        raise BadRequest(f"The request nests more than {limits.MAX_NESTING} levels. Flatten it.")
    for inner in value.values() if isinstance(value, Mapping) else value:  # type: ignore[attr-defined]
        _check_nesting(inner, depth + 1)


def _check_size(text: str, state: Content, questions: Mapping[str, Any]) -> None:
    if len(text) > MAX_CHARACTERS:
        raise TooLarge(
            f"The request has {len(text):,} characters, far more than the limit of "
            f"{limits.MAX_REQUEST_TOKENS:,} tokens. Send a smaller state."
        )
    shared = limits.estimate_tokens(to_json(state))
    each = [limits.estimate_tokens(to_json(question)) for question in questions.values()]
    if shared + max(each) > limits.MAX_STATE_TOKENS:
        raise TooLarge(
            f"The state and the longest question come to about {shared + max(each):,} tokens; "
            f"the limit is {limits.MAX_STATE_TOKENS:,}. Send a smaller state."
        )
    if shared + sum(each) > limits.MAX_REQUEST_TOKENS:
        raise TooLarge(
            f"The state and the questions come to about {shared + sum(each):,} tokens; "
            f"the limit is {limits.MAX_REQUEST_TOKENS:,}. Split the questions between requests."
        )
