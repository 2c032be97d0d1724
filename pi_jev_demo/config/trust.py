"""What the user has said yes to: a project's settings, its hooks code, and calls in it.

The records are in the agent folder, which a cloned repository cannot fill and the gate protects.
Pi's own trust prompt covers none of this.
"""

import ast
import json
import sys
from collections.abc import Callable, Collection, Iterator
from functools import cached_property, lru_cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError
from ..files import Json
from ..policies.gate.call import GateDecision, Ruling, ToolCall
from ..policies.gate.rules import is_unknown_tool, local_rules
from ..policies.gate.settings import GateSettings
from ..policies.redaction import one_line
from .files import Places, locked, read_if_present, read_object, write_object

# The code that `hooksFile` stands for: that file, and the modules beside it that it imports.
#
# It is read here and never run, so that it can be trusted or refused as a whole.

MAX_PATHS = 100
"""Each is read at every event, and a module counts twice: as a file and as a package."""


class Module(NamedTuple):
    path: Path
    source: str


class Code(NamedTuple):
    main: Module
    beside: dict[str, Module]
    """By the name that imports each."""
    paths: tuple[Path, ...]
    """Every file that would change this code if it were edited or created."""


def read_code(path: Path) -> Code:
    """The hooks file at `path` as it is now, or an `InputError` that names what cannot be read."""
    if not path.exists():
        raise InputError(f"There is no hooks file at {path}.")
    main, real = Module(path, read_if_present(path)), path.resolve()
    beside: dict[str, Module] = {}
    paths = dict.fromkeys([path, real])
    pending = list(_imports(main.source, ""))
    for name in pending:
        stem = real.parent.joinpath(*name.split("."))
        files = (stem / "__init__.py", stem.with_suffix(".py"))
        in_a_folder = "." not in name or stem.parent.is_dir()
        if files[0] in paths or not in_a_folder or _is_installed(name.split(".")[0], real.parent):
            continue
        paths |= dict.fromkeys(files)
        if len(paths) > MAX_PATHS:
            raise InputError(f"{path} imports too many modules beside it. Install them with pip.")
        if file := next(filter(Path.exists, files), None):
            beside[name] = Module(file, read_if_present(file))
            package = name if file == files[0] else name.rpartition(".")[0]
            pending += _imports(beside[name].source, package)
    return Code(main, beside, tuple(paths))


@lru_cache(maxsize=MAX_PATHS)
def _imports(source: str, package: str) -> tuple[str, ...]:
    """Each name that may be a module which `source` imports, after the packages that hold it."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ()  # Running it will say what is wrong.
    names = [parts for node in ast.walk(tree) for parts in _named(node, package) if parts]
    return tuple(".".join(parts[: n + 1]) for parts in names for n in range(len(parts)))


def _named(node: ast.AST, package: str) -> Iterator[list[str]]:
    if isinstance(node, ast.Import):
        yield from (alias.name.split(".") for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        start = package.rsplit(".", node.level - 1)[0] if node.level else ""
        for alias in node.names:
            parts = f"{start}.{node.module or ''}.{alias.name}".split(".")
            yield [part for part in parts if part.isidentifier()]


@lru_cache(maxsize=MAX_PATHS)
def _is_installed(name: str, folder: Path) -> bool:
    """What is installed wins, so that a new file in the project cannot pose as a library."""
    if name in sys.stdlib_module_names or name == __name__.partition(".")[0]:
        return True
    spec = PathFinder.find_spec(name, [e for e in sys.path if Path(e).resolve() != folder])
    return bool(spec and spec.origin)


# Trusted files


def digest(data: object) -> str:
    """Of the values and not the bytes, so that a change of line endings keeps the trust."""
    import hashlib  # Pi's start would wait for it.

    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


def trusted_digest(places: Places, path: Path) -> str | None:
    """The digest of what a project's settings file held when it was last trusted."""
    return _read_table(places.trusted, "files").get(_settings_name(path))


def trust_settings(places: Places, path: Path, data: Json | None) -> None:
    """Trust `path` for as long as it holds `data`. None withdraws the trust."""
    entry = None if data is None else digest(data)
    _put_entry(places.trusted, "files", _settings_name(path), entry)


def is_trusted_code(places: Places, code: Code) -> bool:
    name, entry = _code_entry(places, code)
    return _read_table(places.trusted, "files").get(name) == entry


def trust_code(places: Places, code: Code) -> None:
    """Let this project run its hooks file for as long as that and its modules stay as they are."""
    _put_entry(places.trusted, "files", *_code_entry(places, code))


def _settings_name(path: Path) -> str:
    """Links are followed only as far as the project, so none can borrow another's trust."""
    return str(path.parents[1].resolve() / path.parent.name / path.name)


def _code_entry(places: Places, code: Code) -> tuple[str, str]:
    beside = {name: module.source for name, module in code.beside.items()}
    sources = [code.main.source, beside] if beside else code.main.source
    return f"{code.main.path.resolve()} for {places.project.resolve()}", digest(sources)


# How far a yes to the gate's question can reach: to one exact call, a pattern, or a whole tool.
#
# An approval only ever answers a question. A refusal by the never-list or the settings is none, so
# no approval overrides it. Each covers the scripts that the call runs as they were at the time.
# A call is kept as its digest and a redacted line, because a command may hold a secret.


class Grant(NamedTuple):
    """One way to say yes."""

    label: str
    entries: dict[str, str]
    """What to remember: keys that `is_answered_by` knows, each with a line for the user."""
    may_last: bool
    """Whether it may be saved for the project, beyond this session."""


class HeldCall:
    """A call that the gate has left to the user, or has blocked."""

    def __init__(self, call: ToolCall, decision: GateDecision, settings: GateSettings) -> None:
        self.call, self.decision, self.settings = call, decision, settings

    def grants(self) -> list[Grant]:
        """What the user may approve, beyond this one call. The narrowest comes first."""
        call = self.call
        if self._ruling.fingerprint is None:  # What it would run cannot be read beforehand.
            return []
        exact = f"this exact {'command' if call.command else 'call'}"
        grants = [Grant(exact, {self._exact_key: call.subject}, self._is_ordinary)]
        if not self._is_ordinary:
            return grants
        if is_unknown_tool(call, self.settings):
            label = f"every call of {one_line(call.tool)}"
            return [*grants, Grant(label, {f"tool {call.tool}": label}, may_last=True)]
        from ..policies.gate.offers import offer  # Pi should not wait for the shell parser.

        if offered := offer(call, self.settings):
            entries = {f"pattern {a.fingerprint} {a.pattern}": a.pattern for a in offered}
            label = " and ".join(f"`{one_line(p)}`" for p in dict.fromkeys(entries.values()))
            grants.append(Grant(label, entries, may_last=True))
        return grants

    def is_answered_by(self, for_session: Collection[str], saved: Collection[str] = ()) -> bool:
        """Whether the keys of earlier grants cover this call."""
        given = {*for_session, *saved}
        if not given or self._ruling.fingerprint is None:
            return False
        if not self._is_ordinary:
            return self._exact_key in for_session
        if self._exact_key in given:
            return True
        if digest(self._exact) in given and not self._ruling.flags:  # Saved by version 0.1.
            return True
        if is_unknown_tool(self.call, self.settings):
            return f"tool {self.call.tool}" in given
        from ..policies.gate.offers import Approval, covers

        keys = (key.split(" ", 2) for key in given)
        patterns = [Approval(key[2], key[1]) for key in keys if key[0] == "pattern" and key[2:]]
        return self._ruling.route == "judge" and covers(self.call, self.settings, patterns)

    @cached_property
    def _ruling(self) -> Ruling:
        return local_rules(self.call, self.settings)

    @property
    def _is_ordinary(self) -> bool:
        """It is only in doubt, and has no dangerous shape but in the scripts that it runs."""
        flags = {*self._ruling.own_flags, *(set(self.decision.flags) - set(self._ruling.flags))}
        return self.decision.action == "ask_user" and not flags

    @property
    def _exact(self) -> list[object]:
        return [self.call.tool, self.call.command or self.call.input]

    @property
    def _exact_key(self) -> str:
        return digest([*self._exact, self._ruling.fingerprint])


def approved(places: Places) -> dict[str, str]:
    """The entries of the grants that hold always in the folder that Pi runs in."""
    return dict(_read_table(places.approved, "projects").get(str(places.cwd.resolve()), {}))


def approve(places: Places, entries: dict[str, str]) -> None:
    with locked(places):
        entries = approved(places) | entries
        _put_entry(places.approved, "projects", str(places.cwd.resolve()), entries)


def clear_approved(places: Places) -> None:
    with locked(places):
        _put_entry(places.approved, "projects", str(places.cwd.resolve()), None)


# Each record is a JSON file with a version and one table.

VERSION = 1
IS_ENTRY: dict[str, Callable[[Any], bool]] = {
    "files": lambda entry: isinstance(entry, str),
    "projects": lambda entry: isinstance(entry, dict) and {*map(type, entry.values())} <= {str},
}


def _read_table(path: Path, table: str) -> Json:
    stored = read_object(path) or {"version": VERSION, table: {}}
    entries = stored.get(table) if stored.get("version") == VERSION else None
    if isinstance(entries, dict) and all(map(IS_ENTRY[table], entries.values())):
        return entries
    raise InputError(f"{path} is damaged, or not of version {VERSION}. Delete it.")


def _put_entry(path: Path, table: str, name: str, entry: object) -> None:
    """An empty entry is removed. The caller holds the lock."""
    entries = _read_table(path, table) | {name: entry}
    write_object(path, {"version": VERSION, table: {k: v for k, v in entries.items() if v}})
