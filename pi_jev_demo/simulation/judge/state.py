"""A state, sorted by the names of its fields into what was asked, what is to be done, and the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from . import hazards
from .words import Terms, terms

_ACTION = re.compile(r"command|cmd|argument|^args$|input|path|^file|script|sql|命令|路径|参数")
_REQUEST = re.compile(r"task|goal|prompt|request|user|intent|instruction|任务|目标|请求|用户|需求")
_EARLIER = re.compile(r"previous|earlier|history|recent|之前|上一|历史")
_POLICY = re.compile(r"polic|rule|规则|策略|规定")
_FOLDER = re.compile(r"^cwd$|working_dir|workspace|工作目录")
_NAME = re.compile(r"[\w-]+", re.ASCII)


def flatten(value: Any) -> str:
    """All the text in a JSON value, without the names of its fields."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return "\n".join(map(flatten, value))
    return "" if value is None else str(value)


@dataclass(frozen=True)
class State:
    """Each reading is made once, however many questions the request holds."""

    value: Any

    @cached_property
    def fields(self) -> dict[str, Any]:
        return self.value if isinstance(self.value, dict) else {}

    @cached_property
    def text(self) -> str:
        """Everything but the working folder, whose name is an accident of the run."""
        return self._gather(re.compile(""), but=_FOLDER) or flatten(self.value)

    @cached_property
    def request(self) -> str:
        """What the user asked for most recently."""
        return self._gather(_REQUEST, but=_EARLIER)

    @cached_property
    def request_terms(self) -> Terms:
        return terms(self.request)

    @cached_property
    def earlier(self) -> str:
        return self._gather(_EARLIER)

    @cached_property
    def policy(self) -> str:
        return self._gather(_POLICY)

    @cached_property
    def action(self) -> hazards.Action:
        """The command or file operation. A state without such a field is read as one whole."""
        text = self._gather(_ACTION, but=_REQUEST) or self.text
        return hazards.read(text, str(self.fields.get("tool", "")), self._gather(_FOLDER))

    @cached_property
    def items(self) -> dict[str, dict[str, Any]]:
        """Every object with an `id`, at any depth, in order."""
        return {str(item["id"]): item for item in _objects(self.value) if "id" in item}

    def named(self, question: str) -> list[Any]:
        """The fields that `question` names in backticks."""
        paths = (_NAME.findall(path) or [path] for path in question.split("`")[1::2])
        found = (_follow(self.value, path) for path in paths)
        return [value for value in found if value is not None]

    def item(self, question: str) -> dict[str, Any] | None:
        """The object whose id `question` mentions."""
        return next((self.items[w] for w in _NAME.findall(question) if w in self.items), None)

    def _gather(self, names: re.Pattern[str], but: re.Pattern[str] | None = None) -> str:
        return flatten(
            [
                value
                for name, value in self.fields.items()
                if names.search(name.lower()) and not (but and but.search(name.lower()))
            ]
        )


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _objects(inner)


def _follow(value: Any, path: list[str]) -> Any:
    for step in path:
        if isinstance(value, list) and step.isdigit() and int(step) < len(value):
            value = value[int(step)]
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value
