"""What a user can change about the gate."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from ...errors import InputError
from .call import KNOWN_TOOLS
from .conditions import CONDITIONS, Condition, check_choice, check_pass_at, check_reject_at

MAX_POLICY_CHARACTERS = 8_000
MAX_ENTRIES = 200
MAX_ENTRY_CHARACTERS = 300

_COMMAND_LISTS = ("safe_commands", "allowed_commands", "disallowed_commands")
_LISTS = (*_COMMAND_LISTS, "extra_protected_paths", "gated_tools", "shell_tools", "read_only_tools")
# Command patterns that start like these can never match. {start: why, and the fix}
_MISTAKES = {
    r"(?i)(?!(?:bash|powershell|shell|shelltool|run_shell_command)\()\w+\(.+\)$": (
        "it is not about Bash. Write a command as git push*, put a file in extraProtectedPaths, "
        "and a tool in gatedTools"
    ),
    r"\^|[\w.-]+\\s[+*]": "it is a regular expression. Use only * and ?, as in git push*",
    r"[\w.-]*[\u00a0\u200b]": "it has a no-break or zero-width space. Type it again",
}
_CHOICES = {
    "uncertain": ("deny", "ask", "allow"),
    "gate_scope": ("all", "matched"),
    "no_judge": ("ask", "deny"),
}


@dataclass(frozen=True)
class GateSettings:
    """The gate's command lists and thresholds, and what becomes of a call that the judge doubts."""

    safe_commands: tuple[str, ...] = ()
    """Patterns that pass unless the command has a dangerous shape."""
    allowed_commands: tuple[str, ...] = ()
    """Patterns that pass even with a dangerous shape."""
    disallowed_commands: tuple[str, ...] = ()
    """Patterns that are refused, whatever the judge or the user says."""
    extra_protected_paths: tuple[str, ...] = ()
    """With a slash, part of a path. Without, the name of a file or folder."""
    gated_tools: tuple[str, ...] = ()
    """Patterns for tools whose every call is judged, even if it would pass."""
    uncertain: Literal["deny", "ask", "allow"] = "ask"
    """What becomes of a call that the judge doubts. "ask" blocks where nobody can answer."""
    gate_scope: Literal["all", "matched"] = "all"
    """With "matched", a call that has no dangerous shape passes unjudged."""
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """By condition: satisfied at or above this."""
    reject_thresholds: Mapping[str, float] = field(default_factory=dict)
    """By condition: rejected at or below this."""
    max_state_characters: int = 120_000
    """A call whose request would be longer is blocked unsent."""
    policy: str = ""
    """The user's own rules, in prose, for the judge."""
    shell_tools: tuple[str, ...] = ()
    """Further tools that run bash, each with the argument that holds it: `exec_command:cmd`."""
    no_judge: Literal["ask", "deny"] = "ask"
    """For real work with no live judge: what becomes of a call that needs one."""
    read_only_tools: tuple[str, ...] = ()
    """Patterns for further tools that only read, such as `mcp__docs__*`. They pass unjudged."""

    def __post_init__(self) -> None:
        for name in _LISTS:
            object.__setattr__(self, name, _entries(name, getattr(self, name)))
        for name, choices in _CHOICES.items():
            check_choice(name, getattr(self, name), choices)
        _check_thresholds("thresholds", self.thresholds, check_pass_at)
        _check_thresholds("reject_thresholds", self.reject_thresholds, check_reject_at)
        size = self.max_state_characters
        if not isinstance(size, int) or not 1_000 <= size <= 1_000_000:
            raise InputError(f"max_state_characters must be from 1000 to 1000000, not {size!r}.")
        if not isinstance(self.policy, str) or len(self.policy) > MAX_POLICY_CHARACTERS:
            raise InputError(f"policy must be text of at most {MAX_POLICY_CHARACTERS} characters.")

    def never_matching(self) -> Iterator[tuple[str, str, str]]:
        """Each command pattern that can never match: its list, itself, and what to tell the user.

        Such a pattern is no error, so that it cannot take the rest of its list out of use.
        """
        for name in _COMMAND_LISTS:
            for entry in getattr(self, name):
                if why := next((w for s, w in _MISTAKES.items() if re.match(s, entry)), None):
                    yield name, entry, f"{entry!r:.60} can never match, because {why}."

    def command_argument(self, tool: str) -> str | None:
        """The argument that holds the command, if the tool is in `shell_tools`."""
        for name, _, argument in (entry.partition(":") for entry in self.shell_tools):
            if name.lower() == tool.lower():
                return argument or "command"
        return None

    def bounds(self, condition: str, own: Condition | None = None) -> tuple[float, float]:
        """A condition's pass and reject thresholds. Neither moves with the other."""
        default = own or CONDITIONS[condition]
        return (
            self.thresholds.get(condition, default.pass_at),
            self.reject_thresholds.get(condition, default.reject_at),
        )


def _entries(name: str, entries: object) -> tuple[str, ...]:
    if not isinstance(entries, list | tuple) or len(entries) > MAX_ENTRIES:
        raise InputError(f"{name} must be a list of at most {MAX_ENTRIES} strings.")
    for entry in entries:
        one_line = isinstance(entry, str) and len(entry.strip().splitlines()) == 1
        if not one_line or len(entry) > MAX_ENTRY_CHARACTERS:
            raise InputError(
                f"{name}: each entry must be one line of 1 to {MAX_ENTRY_CHARACTERS} characters, "
                f"not {entry!r:.60}."
            )
        if name == "shell_tools":
            _check_shell_tool(entry.strip())
    return tuple(entry.strip() for entry in entries)


def _check_shell_tool(entry: str) -> None:
    named = re.fullmatch(r"([\w.-]+)(?::[\w-]+)?", entry)
    if not named or named[1].lower() in KNOWN_TOOLS:
        raise InputError(
            f"shell_tools: {entry!r:.60} must name a tool that is not Pi's own, and its argument, "
            "as in exec_command:cmd."
        )


def _check_thresholds(name: str, table: object, check: Callable[[str, object], None]) -> None:
    if not isinstance(table, Mapping):
        raise InputError(f"{name} must map conditions to numbers.")
    for condition, p in table.items():
        if condition not in CONDITIONS:
            raise InputError(
                f"{name}: {condition!r} is not one of {', '.join(CONDITIONS)}. "
                "A condition of your own takes its thresholds as Condition(pass_at=, reject_at=)."
            )
        check(f"{name}: {condition}", p)


DEFAULTS = GateSettings()
