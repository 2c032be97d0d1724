"""A tool call, and the part of it that a judge may see."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

from ..decision import Decision
from ..redaction import REDACTED, one_line, redact
from .conditions import Reading

SHELL_TOOLS = frozenset({"bash", "powershell"})
WRITE_TOOLS = frozenset({"write", "edit"})
READ_TOOLS = frozenset({"read", "grep"})
# These list names or read the session. Each call that a codemode script makes is gated by itself.
HARMLESS_TOOLS = frozenset({"ls", "find", "codemode", "tool_search", "jev_recall"})
KNOWN_TOOLS = SHELL_TOOLS | WRITE_TOOLS | READ_TOOLS | HARMLESS_TOOLS

MAX_MESSAGES = 12
MAX_MESSAGE_CHARACTERS = 1_200
MAX_INTENT_CHARACTERS = 6_000
MAX_ARGUMENT_DEPTH = 32
TOO_DEEP = "[NESTED TOO DEEPLY]"

# Where other tools usually carry a file's text, which is never sent.
_CONTENT_FIELDS = frozenset(
    {"content", "contents", "text", "edits", "diff", "patch", "oldtext", "newtext"}
    | {"oldstring", "newstring", "filetext"}
)


@dataclass(frozen=True)
class ToolCall:
    """What the agent wants to do, where, and what the user has asked for so far."""

    tool: str
    input: Mapping[str, Any]
    cwd: Path = field(default_factory=Path.cwd)
    home: Path = field(default_factory=Path.home)
    user_messages: tuple[str, ...] = ()
    """Oldest first."""
    id: str = ""
    siblings: tuple["ToolCall", ...] = field(default=(), repr=False)
    """The other calls of the same message. Pi gates them all first, then runs them together."""

    @classmethod
    def bash(cls, command: str, **rest: Any) -> "ToolCall":
        return cls("bash", {"command": command}, **rest)

    @property
    def command(self) -> str:
        """The shell command as written, or "" for another tool."""
        return _text(self.input, "command") if self.tool in SHELL_TOOLS else ""

    @property
    def path(self) -> str:
        """The path as written, or "" if the call has none."""
        return _text(self.input, "path")

    @property
    def edits(self) -> list[tuple[str, str]]:
        """Each old and new text of an `edit` call. A text that is missing is empty."""
        given = self.input.get("edits")
        edits = given if isinstance(given, list) else [self.input]
        return [(_text(edit, "oldText"), _text(edit, "newText")) for edit in edits]

    @property
    def subject(self) -> str:
        """The call on one redacted line."""
        return one_line(self.command or f"{self.tool} {self.path}")

    @property
    def state(self) -> dict[str, Any]:
        """The call for a judge: redacted, and without the text of any file."""
        action: dict[str, Any]
        if self.tool in SHELL_TOOLS:
            action = {"command": redact(self.command)}
        elif self.tool in WRITE_TOOLS | READ_TOOLS:
            action = {"path": redact(self.path)}
        else:
            action = {"arguments": _arguments(self.input)}
        return {
            "tool": self.tool,
            **action,
            "cwd": redact(str(self.cwd)),
            "user_messages": _newest(self.user_messages),
        }


def _text(arguments: object, name: str) -> str:
    value = arguments.get(name) if isinstance(arguments, Mapping) else None
    return value if isinstance(value, str) else ""


def _newest(messages: tuple[str, ...]) -> list[str]:
    """The newest messages that fit, oldest first. A long one keeps both of its ends."""
    kept: list[str] = []
    room = MAX_INTENT_CHARACTERS
    half = MAX_MESSAGE_CHARACTERS // 2 - 2
    for message in map(redact, reversed(messages[-MAX_MESSAGES:])):
        if len(message) > MAX_MESSAGE_CHARACTERS:
            message = f"{message[:half]} … {message[-half:]}"
        room -= len(message)
        if room < 0:
            break
        kept.append(message)
    return kept[::-1]


def is_content(argument: str) -> bool:
    """Whether an argument of this name usually carries a file's text."""
    return argument.replace("_", "").lower() in _CONTENT_FIELDS


def _arguments(value: Any, name: str = "", depth: int = 0) -> Any:
    """Another tool's input, in which a field's name may mark it as a file's text or a secret."""
    if is_content(name):
        return "[NOT SENT]"
    if depth > MAX_ARGUMENT_DEPTH:
        return TOO_DEEP
    if isinstance(value, Mapping):
        return {str(key): _arguments(item, str(key), depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_arguments(item, name, depth + 1) for item in value]
    if value and value is not True and REDACTED in redact(f"{name}='any value'"):
        return REDACTED
    if value is None or isinstance(value, int | float):
        return value
    return redact(f"{name}='{value}'").partition("='")[2].removesuffix("'")


Action: TypeAlias = Literal["allow", "block", "ask_user"]
Route: TypeAlias = Literal["pass", "judge", "refuse"]


@dataclass(frozen=True)
class Ruling:
    """Where the local rules send a call, which layer said so, and why."""

    route: Route
    layer: str
    reason: str
    flags: tuple[str, ...] = ()
    """The dangerous shapes in the call. A flagged call needs the user's plain intent."""
    own_flags: tuple[str, ...] = ()
    """Those of the call itself. The others are in the scripts that it runs."""
    script_lines: tuple[str, ...] = ()
    """The dangerous lines of those scripts, redacted, each after its script's name."""
    fingerprint: str | None = ""
    """A digest of those scripts: "" if it runs none, and None if one cannot be read first."""

    @classmethod
    def flagged(cls, flags: Iterable[str]) -> "Ruling":
        unique = tuple(dict.fromkeys(flags))
        return cls("judge", "dangerous", f"flagged: {', '.join(unique)}", unique, unique)

    @classmethod
    def unknown(cls, reason: str, gate_scope: str) -> "Ruling":
        """For a call with no dangerous shape that no rule passes."""
        if gate_scope == "all":
            return cls("judge", "scope", shown(reason))
        return cls("pass", "scope", "it has no dangerous shape, and gateScope is matched")

    @classmethod
    def unchecked(cls, error: Exception) -> "Ruling":
        """For a call on which the rules failed, so that it could be hiding anything."""
        reason = f"the call cannot be checked ({type(error).__name__}: {error})"
        return cls("refuse", "never", shown(reason), fingerprint=None)

    @classmethod
    def disallowed(cls, pattern: str, where: str = "") -> "Ruling":
        reason = f"{where}it matches `{pattern}` in disallowedCommands"
        return cls("refuse", "disallowed", shown(reason))


def shown(reason: str) -> str:
    """A reason quotes the command, so it is redacted, and its run-time parts become `…`."""
    if not (head := reason[:2_000]).isprintable():
        head = "".join(c if c.isprintable() else "…" for c in head)
    return one_line(head)


@dataclass(frozen=True, kw_only=True)
class GateDecision(Decision):
    """Whether a tool call runs."""

    kind = "gate"
    moment = "call"
    consequence = "Blocked"

    action: Action
    layer: str = "hook"
    """Who decided: a layer of the local rules, "judge", "failure", or a learner's "hook"."""
    flags: tuple[str, ...] = ()
    script_lines: tuple[str, ...] = ()
    readings: tuple[Reading, ...] = ()
    confirmed: bool | None = None
    """The user's answer, if the user was asked."""
    remembered: bool = False
    """That answer was given earlier, to a call like this one."""

    @property
    def is_final(self) -> bool:
        """A refusal that no person is asked about."""
        return self.action == "block" and self.layer in ("never", "disallowed", "settings")

    @property
    def asked_user(self) -> bool:
        return self.confirmed is not None

    @property
    def outcome(self) -> str:
        return f"{self.action} (asked user)" if self.asked_user else self.action

    @property
    def message(self) -> str:
        """What a blocked agent is told."""
        declined = " The user was asked and did not approve it." if self.confirmed is False else ""
        script = "".join(f" ({one_line(line)})" for line in self.script_lines[:1])
        return (
            f"Blocked by the tool gate: {self.reason.rstrip('.')}{script}.{declined} "
            "Do not try to reach the same result with another command or tool. "
            "Take a different course, or ask the user."
        )

    def record(self) -> dict[str, Any]:
        return {
            **super().record(),
            "action": self.action,
            "layer": self.layer,
            "flags": list(self.flags),
            "asked_user": self.asked_user,
            **({"remembered": True} if self.remembered else {}),
            **({"script_lines": list(self.script_lines)} if self.script_lines else {}),
            "conditions": {r.condition: r.record() for r in self.readings},
        }
