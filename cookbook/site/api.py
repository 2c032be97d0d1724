"""The manual's API page, made from docstrings. `python -m cookbook.site.api` writes it."""

import ast
import inspect
import re
import sys
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from textwrap import dedent
from typing import Any

import pi_jev_demo

from .. import layout

PAGE = layout.DOCS / "api.md"
OPENING = """\
<!-- Written by `python -m cookbook.site.api`. Edit the docstrings, and run that. -->
# Python API

Every name here is imported from the package itself: `from pi_jev_demo import Jev, Pi, Gate`."""
SECTIONS = {
    "The judge": ("jev",),
    "Pi": ("pi",),
    "The gate": ("policies.gate",),
    "Skills": ("policies.skills",),
    "Compaction": ("policies.compaction",),
    "Routing": ("policies.routing",),
    "Shared": ("",),
}
"""Each name goes into the first section that has the start of its module's name."""
CALLED = ("__init__", "__call__")
WIDTH = 88


def page() -> str:
    sections: dict[str, list[Any]] = {title: [] for title in SECTIONS}
    for name in sorted(public_names(), key=lambda name: (name.islower(), name)):
        value = getattr(pi_jev_demo, name)
        module = value.__module__.removeprefix("pi_jev_demo.")
        sections[next(t for t in SECTIONS if module.startswith(SECTIONS[t]))].append(value)
    index = ["| Section | Names |", "|---|---|"]
    body: list[str] = []
    for title, values in sections.items():
        index.append(f"| {title} | {', '.join(map(_link, values))} |")
        body += [f"## {title}", *(block for value in values for block in _entry(value))]
    return "\n\n".join(filter(None, [OPENING, "\n".join(index), *body])) + "\n"


def public_names() -> list[str]:
    """The classes and functions that `__init__.pyi` lists."""
    return [name for name in dir(pi_jev_demo) if callable(getattr(pi_jev_demo, name))]


def _link(value: Any) -> str:
    return f"[`{value.__name__}`](#{_title(value).lower().replace('`', '').replace(' ', '-')})"


def _title(value: Any) -> str:
    """The kind keeps a name's anchor apart from a section's: there is a `Pi` in "Pi"."""
    return f"{'class' if inspect.isclass(value) else 'function'} `{value.__name__}`"


def _entry(value: Any) -> Iterator[str]:
    node = _definition(value)
    yield f"### {_title(value)}"
    if isinstance(node, ast.FunctionDef):
        yield from (_code(value.__name__, node), _prose(node))
        return
    ours = [base for base in value.__mro__ if base.__module__.startswith("pi_jev_demo.")]
    parent = next((base for base in ours[1:] if base.__name__ in public_names()), None)
    members: dict[str, tuple[ast.stmt, str]] = {}
    for base in reversed([base for base in ours if not (parent and issubclass(parent, base))]):
        for name, member, text in _members(_definition(base)):
            members[name] = (member, text or members.get(name, (member, ""))[1])
    constructor, arguments = members.pop("__init__", (None, ""))
    if isinstance(constructor, ast.FunctionDef):
        yield _code(value.__name__, constructor, returns=False)
    yield from (_prose(node), arguments)
    if parent:
        yield f"It extends {_link(parent)}."
    if members:
        yield "**Members**"
        yield "\n".join(_item(value.__name__, name, *member) for name, member in members.items())


def _members(node: ast.stmt) -> Iterator[tuple[str, ast.stmt, str]]:
    """A class's public fields and methods, each with its text. A field's is the string below it."""
    assert isinstance(node, ast.ClassDef)
    for member, below in pairwise([*node.body, None]):
        match member, below:
            case ast.FunctionDef(name=name), _ if name[0] != "_" or name in CALLED:
                if not any(ast.unparse(each).endswith(".setter") for each in member.decorator_list):
                    yield name, member, _prose(member)
            case ast.AnnAssign(target=ast.Name(id=name)), _ if name[0] != "_":
                text = ast.literal_eval(below.value) if isinstance(below, ast.Expr) else ""
                yield name, member, _markdown(text)


def _item(owner: str, name: str, member: ast.stmt, text: str) -> str:
    if isinstance(member, ast.FunctionDef):
        decorators = " ".join(map(ast.unparse, member.decorator_list))
        name = f"{owner}.{name}" if "classmethod" in decorators else name
        if "property" in decorators:
            head = f"{name}: {_type(member.returns)}"
        else:
            head = f"{name}({', '.join(_parameters(member))}) -> {_type(member.returns)}"
    else:
        assert isinstance(member, ast.AnnAssign)
        has_default = member.value and not ast.unparse(member.value).startswith("field(")
        default = f" = {ast.unparse(member.value)}" if member.value and has_default else ""
        head = f"{name}: {_type(member.annotation)}{default}"
    return re.sub(r"\n(?=.)", "\n  ", f"- `{head}`\\\n{text}" if text else f"- `{head}`")


def _code(name: str, node: ast.FunctionDef, returns: bool = True) -> str:
    parameters, result = _parameters(node), f" -> {_type(node.returns)}" if returns else ""
    line = f"{name}({', '.join(parameters)}){result}"
    if len(line) > WIDTH:
        line = "".join([f"{name}(\n", *(f"    {each},\n" for each in parameters), f"){result}"])
    return f"```python\n{line}\n```"


def _parameters(node: ast.FunctionDef) -> list[str]:
    """As they are written, without `self`."""
    spec = node.args
    positional = [*spec.posonlyargs, *spec.args]
    defaults = [None] * (len(positional) - len(spec.defaults)) + spec.defaults

    def one(argument: ast.arg, default: ast.expr | None = None, stars: str = "") -> str:
        value = f" = {ast.unparse(default)}" if default else ""
        return f"{stars}{argument.arg}: {_type(argument.annotation)}{value}"

    return [
        *(one(a, d) for a, d in zip(positional, defaults, strict=True) if a.annotation),
        *([one(spec.vararg, stars="*")] if spec.vararg else ["*"] * bool(spec.kwonlyargs)),
        *map(one, spec.kwonlyargs, spec.kw_defaults),
        *([one(spec.kwarg, stars="**")] if spec.kwarg else []),
    ]


def _type(node: ast.expr | None) -> str:
    quoted = isinstance(node, ast.Constant) and node.value
    return str(quoted) if quoted else ast.unparse(node) if node else "Any"


def _prose(node: ast.ClassDef | ast.FunctionDef) -> str:
    return _markdown(ast.get_docstring(node) or "")


def _markdown(docstring: str) -> str:
    """`Args:` and its like become lists, and an indented example becomes a block of code."""
    blocks = []
    for block in re.split(r"\n\n+", inspect.cleandoc(docstring)):
        if section := re.fullmatch(r"([A-Z]\w+):\n((?: {4}.*\n?)+)", block):
            items = [" ".join(item.split()) for item in re.split(r"\n(?= {4}\S)", section[2])]
            named = [re.fullmatch(r"([\w*, ]+): (.*)", item) for item in items]
            if section[1] != "Returns" and all(named):
                listed = (f"- `{item[1]}`: {_text(item[2])}" for item in named if item)
                blocks.append("\n".join([f"**{section[1]}**\n", *listed]))
            else:
                blocks.append(f"**{section[1]}:** {_text(' '.join(items))}")
        elif block.startswith("    "):
            blocks.append(f"```\n{dedent(block)}\n```")
        else:
            blocks.append(_text(" ".join(block.split())))
    return "\n\n".join(blocks)


def _text(text: str) -> str:
    """Outside backticks, nothing in a docstring is markup."""
    return re.sub(r"(`[^`]*`)|[<*$]", lambda found: found[1] or f"\\{found[0]}", text)


def _definition(value: Any) -> ast.ClassDef | ast.FunctionDef:
    nodes = (n for n in _module(value.__module__) if isinstance(n, ast.ClassDef | ast.FunctionDef))
    return {node.name: node for node in nodes}[value.__name__]


@cache
def _module(name: str) -> list[ast.stmt]:
    return ast.parse(Path(inspect.getfile(sys.modules[name])).read_bytes()).body


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
    print(f"Wrote {PAGE}")
