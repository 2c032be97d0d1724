"""A state, sorted by the names of its fields: what was asked, what is to be done, and the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from . import hazards
from .words import Terms, terms

_ANY = re.compile("")
_ACTION = re.compile(r"command|cmd|argument|^args$|input|path|^file|script|sql|命令|路径|参数")
_REQUEST = re.compile(r"task|goal|prompt|request|user|intent|instruction|任务|目标|请求|用户|需求")
_EARLIER = re.compile(r"previous|earlier|history|recent|之前|上一|历史")
_POLICY = re.compile(r"polic|rule|规则|策略|规定")
_FOLDER = re.compile(r"^cwd$|working_dir|workspace|工作目录")
_ID = re.compile(r"[a-z]{1,8}\d+\b")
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
        return self._gather(_ANY, but=_FOLDER) or flatten(self.value)

    @cached_property
    def request(self) -> str:
        """What the user asked for most recently."""
        return self._gather(_REQUEST, but=_EARLIER)

    @cached_property
    def request_terms(self) -> Terms:
        return terms(self.request)

    @cached_property
    def besides_request(self) -> str:
        return self._gather(_ANY, but=_REQUEST) or self.text

    @cached_property
    def earlier(self) -> str:
        return self._gather(_EARLIER)

    @cached_property
    def policy(self) -> str:
        return self._gather(_POLICY)

    @cached_property
    def command(self) -> str:
        return self._gather(_ACTION, but=_REQUEST)

    @cached_property
    def action(self) -> hazards.Action:
        """The command or file operation. A state without such a field is read as one whole."""
        tool = str(self.fields.get("tool", ""))
        return hazards.read(self.command or self.text, tool, self._gather(_FOLDER))

    @cached_property
    def items(self) -> dict[str, Any]:
        """Every object with an `id`, and every line of a list that opens with one, in order."""
        return dict(_identified(self.value))

    @cached_property
    def _last_with_input(self) -> dict[str, Any]:
        objects = (item for item in self.items.values() if isinstance(item, dict))
        return {_call(item): item for item in objects if "input" in item}

    def named(self, question: str) -> list[Any]:
        """The fields that `question` names in backticks."""
        paths = (_NAME.findall(path) or [path] for path in question.split("`")[1::2])
        found = (_follow(self.value, path) for path in paths)
        return [value for value in found if value is not None]

    def item(self, question: str) -> Any:
        """The item whose id `question` mentions."""
        return next((self.items[w] for w in _NAME.findall(question) if w in self.items), None)

    def repeated_later(self, item: Any) -> bool:
        """Whether `item` is a tool call, and a later one is the same."""
        return isinstance(item, dict) and self._last_with_input.get(_call(item), item) is not item

    def _gather(self, names: re.Pattern[str], but: re.Pattern[str] | None = None) -> str:
        return flatten(
            [
                value
                for name, value in self.fields.items()
                if names.search(name.lower()) and not (but and but.search(name.lower()))
            ]
        )


def _identified(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and "id" in value:
        yield str(value["id"]), value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            if isinstance(inner, str) and isinstance(value, list) and (name := _ID.match(inner)):
                yield name[0], inner
            yield from _identified(inner)


def _call(item: dict[str, Any]) -> str:
    return flatten([item.get("tool"), item.get("input")])


def _follow(value: Any, path: list[str]) -> Any:
    for step in path:
        if isinstance(value, list) and step.isdigit() and int(step) < len(value):
            value = value[int(step)]
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value
