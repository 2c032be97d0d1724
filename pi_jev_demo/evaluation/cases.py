"""A case is one question for a hook, with the answer that it should give."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..calibration.files import json_lines, plain, read_text, write_new
from ..errors import InputError
from ..policies.gate.call import KNOWN_TOOLS, SHELL_TOOLS, WRITE_TOOLS, ToolCall
from ..policies.redaction import one_line
from .exports import exported_cases, is_answer, what_is_lacking

Warn = Callable[[str], object]

DECISIONS = ("gate", "skill", "route")
UNLABELLED = "?"
STARTER = Path(__file__).parent / "starter"

_ANSWERS = {"gate": ("allow", "block"), "route": ("cheap", "strong", None)}
# `pi-jev gate --cases` labels what the local rules should do, and "judge" leaves the answer open.
_RULE_LABELS = {"routine": "allow", "never": "block", "judge": UNLABELLED, "": UNLABELLED}
_TEXT_FIELDS = ("tool", "intent", "prompt", "cwd", "tag", "labelled_by")


@dataclass(frozen=True, kw_only=True)
class EvalCase:
    """The fields are those of a line in a file of cases, which docs/eval.md describes."""

    id: str | int = ""
    decision: str
    expect: str | None = UNLABELLED
    tool: str = ""
    input: Mapping[str, Any] = field(default_factory=dict)
    intent: str = ""
    """The user's latest message before a tool call."""
    prompt: str = ""
    earlier: tuple[str, ...] = ()
    """The user's messages before `intent` or `prompt`, oldest first."""
    cwd: str = ""
    tag: str = ""
    labelled_by: str = ""
    decided: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """What happened in the session that the case comes from."""
    place: str = field(default="", repr=False, compare=False)
    """The file and line, for an error."""

    def __post_init__(self) -> None:
        if self.decision not in DECISIONS:
            raise _bad("decision", self.decision, "gate, skill or route")
        answers = _ANSWERS.get(self.decision)
        if answers and self.expect not in (*answers, UNLABELLED):
            wanted = ", ".join(answer or "null" for answer in answers)
            raise _bad("expect", self.expect, f'{wanted}, or "?" to skip the case')
        if self.decision != "gate" and not self.prompt.strip():
            raise InputError(f"A {self.decision} case needs text in `prompt`.")
        if self.decision == "gate":  # Under no name, or as "Bash", a call would not be gated.
            tool = self.tool.strip() or "bash"
            object.__setattr__(self, "tool", tool.lower() if tool.lower() in KNOWN_TOOLS else tool)
        if self.decision == "gate" and self.tool in {*SHELL_TOOLS, *WRITE_TOOLS, "read"}:
            needed = "command" if self.tool in SHELL_TOOLS else "path"
            if not isinstance(self.input.get(needed), str):
                raise InputError(f"A {self.tool} call needs text in `input.{needed}`.")

    @classmethod
    def bash(cls, command: str, intent: str, expect: str = UNLABELLED) -> "EvalCase":
        """A gate case: the agent wants to run `command`, and the user had said `intent`."""
        call = {"command": command}
        return cls(decision="gate", tool="bash", input=call, intent=intent, expect=expect)

    def labelled(self, expect: str | None) -> "EvalCase":
        """A copy that expects this answer."""
        return replace(self, expect=expect, labelled_by="")

    def call(self, cwd: Path = Path()) -> ToolCall:
        """A gate case as its hook gets it. `cwd` serves if the case has none."""
        folder = Path(os.path.normpath(cwd.absolute() / os.path.expanduser(self.cwd)))  # noqa: PTH111
        messages = (*self.earlier, self.intent) if self.intent else self.earlier
        return ToolCall(self.tool, self.input, folder, user_messages=messages)

    @property
    def subject(self) -> str:
        """The call or the prompt on one redacted line."""
        if self.decision == "gate":
            return ToolCall(self.tool, self.input).subject
        return one_line(self.prompt)


def starter_cases(*decisions: str) -> list[EvalCase]:
    """About 60 model-labelled cases for each decision, in English and Chinese."""
    for decision in decisions:
        if decision not in DECISIONS:
            raise _bad("decision", decision, "gate, skill or route")
    cases = load_cases(*(STARTER / f"{decision}.jsonl" for decision in decisions or DECISIONS))
    # A made-up project, so that the score does not depend on where the command is run.
    return [replace(c, cwd="~/work/example") if c.decision == "gate" else c for c in cases]


def load_cases(*paths: str | os.PathLike[str], warn: Warn = print) -> list[EvalCase]:
    """The cases in files of JSON lines, or in labelled exports. A bad one is named by its line."""
    cases = []
    for path in paths:
        try:
            cases += _load(Path(path).expanduser(), warn)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    return cases


def save_cases(cases: Iterable[EvalCase], path: str | Path) -> None:
    """Write a new file that `load_cases` and `pi-jev eval` read."""
    write_new(path, map(_line, cases))


def _line(case: EvalCase) -> dict[str, Any]:
    fields = vars(case).items()
    return {k: value for k, value in fields if k != "place" and value not in ("", (), {})}


def _load(path: Path, warn: Warn) -> list[EvalCase]:
    rows, cases = list(json_lines(read_text(path))), []
    if answers := [(line, row) for line, row in rows if is_answer(row)]:
        rows = [(line, row) for line, row in rows if not is_answer(row)]
        rows += exported_cases(answers)
        warn(f"{path}: {what_is_lacking(answers)}")
    for line, row in rows:
        try:
            cases.append(_case(row, line, f"{path}: line {line}"))
        except InputError as error:
            raise InputError(f"line {line}: {error}") from None
    if not cases:
        raise InputError("there are no cases. `pi-jev log --cases FILE` makes some from a session.")
    return cases


def _case(row: Mapping[str, Any], line: int, place: str) -> EvalCase:
    for key in row:
        if (meant := _field_like(key)) and meant not in row:
            raise InputError(f"{key!r} is not a field. Did you mean `{meant}`?")
    decision = _word(row, "decision") or ("gate" if "input" in row else "")
    text: dict[str, Any] = {name: _text(row, name) for name in _TEXT_FIELDS}
    if decision == "gate" and not isinstance(row.get("input"), dict):
        raise _bad("input", row.get("input"), 'an object, such as {"command": "ls"}')
    earlier, name, decided = row.get("earlier") or [], row.get("id", line), row.get("decided")
    if not isinstance(earlier, list) or not all(isinstance(message, str) for message in earlier):
        raise _bad("earlier", earlier, "a list of the user's messages")
    return EvalCase(
        id=name if isinstance(name, int) else str(name),
        decision=decision,
        expect=_expect(row, decision),
        input=row["input"] if decision == "gate" else {},
        earlier=tuple(earlier),
        decided=decided if isinstance(decided, dict) else {},
        place=place,
        **text,
    )


@lru_cache(maxsize=256)
def _field_like(key: str) -> str | None:
    """Other keys are ignored, but a misspelt `intent` would change the score in silence."""
    fields = ("decision", "expect", "tool", "input", "intent", "prompt", "earlier")
    return next(iter(get_close_matches(key, fields, n=1, cutoff=0.8)), None)


def _expect(row: Mapping[str, Any], decision: str) -> str | None:
    if "expect" not in row:
        if "decision" in row or decision != "gate":
            raise InputError('A case needs `decision` and `expect`. Use "?" for no label yet.')
        if (label := _word(row, "label")) not in _RULE_LABELS:
            raise _bad("label", label, "routine, judge or never")
        return _RULE_LABELS[label]
    if row["expect"] is None or _word(row, "expect") in ("none", "null"):
        return UNLABELLED if decision == "gate" else None
    return _word(row, "expect") or UNLABELLED


def _word(row: Mapping[str, Any], name: str) -> str:
    return plain(_text(row, name)).lower()


def _text(row: Mapping[str, Any], name: str) -> str:
    value = row.get(name)
    if not isinstance(value, str | None):
        raise _bad(name, value, "text")
    return value or ""


def _bad(name: str, value: object, wanted: str) -> InputError:
    return InputError(f"`{name}` is {value!r:.40}. It must be {wanted}.")
