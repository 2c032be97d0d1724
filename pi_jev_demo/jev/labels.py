"""The label on every answer and decision: what kind of judge spoke, and which model."""

from collections.abc import Iterable
from typing import Literal, TypeAlias, cast

JudgeMode: TypeAlias = Literal["live", "recorded", "simulated"]

SIMULATED_MODEL = "offline-simulation"
"""How the simulated judge signs its answers, even when it is served over HTTP."""
STATED = "stated, not calibrated"
"""Said of a chat model's probabilities, which are numbers that it wrote."""


class _Label(str):
    """Equal to its mode, so that whatever passes a mode along passes the model's name too."""

    model: str | None = None
    stated = False


def label(mode: JudgeMode, model: str | None = None, stated: bool = False) -> JudgeMode:
    if model == SIMULATED_MODEL:
        return "simulated"
    named = _Label(mode)
    named.model, named.stated = model, stated
    return cast(JudgeMode, named)


def model_of(judge: str | None) -> str | None:
    return judge.model if isinstance(judge, _Label) else None


def is_stated(judge: str | None) -> bool:
    return isinstance(judge, _Label) and judge.stated


def model_in_full(judge: str | None) -> str | None:
    return f"{model_of(judge)} ({STATED})" if is_stated(judge) else model_of(judge)


def describe(judge: str) -> str:
    """The label in full: "simulated", "live, jev-1.14.0", "live, a/b (stated, not calibrated)"."""
    return ", ".join(filter(None, (judge, model_in_full(judge))))


def label_fields(judge: str | None) -> dict[str, object]:
    """The label in JSON, where a string has no room for the model."""
    return {"judge": judge, "judge_model": model_of(judge), "stated": is_stated(judge)}


def distinct(judges: Iterable[str | None]) -> list[str]:
    """Each label once. A set would not do, as labels that differ only in the model are equal."""
    return sorted({describe(judge): judge for judge in judges if judge}.values(), key=describe)


def least_real(judges: Iterable[JudgeMode | None]) -> JudgeMode | None:
    """The label for a result in which all of these had a say."""
    rank = ("simulated", "recorded", "live").index
    return min(filter(None, judges), key=lambda j: (rank(j), not is_stated(j)), default=None)
