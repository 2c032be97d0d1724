"""What a user can change about the gate."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ...errors import InputError
from .conditions import CONDITIONS

MAX_POLICY_CHARACTERS = 8_000
MAX_ENTRIES = 200
MAX_ENTRY_CHARACTERS = 300

_LISTS = (
    "safe_commands",
    "allowed_commands",
    "disallowed_commands",
    "extra_protected_paths",
    "gated_tools",
)
_CHOICES = {"uncertain": ("deny", "ask", "allow"), "gate_scope": ("all", "matched")}


@dataclass(frozen=True)
class GateSettings:
    safe_commands: tuple[str, ...] = ()
    """Patterns that pass unless the command has a dangerous shape."""
    allowed_commands: tuple[str, ...] = ()
    """Patterns that pass even with a dangerous shape."""
    disallowed_commands: tuple[str, ...] = ()
    extra_protected_paths: tuple[str, ...] = ()
    """With a slash, part of a path. Without, the name of a file or folder."""
    gated_tools: tuple[str, ...] = ()
    """Patterns for further tools, such as `mcp__*`, whose every call is judged."""
    uncertain: Literal["deny", "ask", "allow"] = "deny"
    gate_scope: Literal["all", "matched"] = "all"
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """By condition: satisfied at or above this."""
    reject_thresholds: Mapping[str, float] = field(default_factory=dict)
    """By condition: rejected at or below this."""
    max_state_characters: int = 120_000
    policy: str = ""
    """The user's own rules, in prose, for the judge."""

    def __post_init__(self) -> None:
        for name in _LISTS:
            object.__setattr__(self, name, _entries(name, getattr(self, name)))
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
        for name, p in _by_condition("thresholds", self.thresholds):
            if not 0.5 < p <= 1:
                raise InputError(f"thresholds: {name} must be above 0.5 and at most 1, not {p}.")
        for name, p in _by_condition("reject_thresholds", self.reject_thresholds):
            if not 0 <= p <= 0.5:
                raise InputError(f"reject_thresholds: {name} must be from 0 to 0.5, not {p}.")
        size = self.max_state_characters
        if not isinstance(size, int) or not 1_000 <= size <= 1_000_000:
            raise InputError(f"max_state_characters must be from 1000 to 1000000, not {size!r}.")
        if not isinstance(self.policy, str) or len(self.policy) > MAX_POLICY_CHARACTERS:
            raise InputError(f"policy must be text of at most {MAX_POLICY_CHARACTERS} characters.")

    def bounds(self, condition: str) -> tuple[float, float]:
        """A condition's pass and reject thresholds. Neither moves with the other."""
        default = CONDITIONS[condition]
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
    return tuple(entry.strip() for entry in entries)


def _by_condition(name: str, table: object) -> list[tuple[str, float]]:
    if not isinstance(table, Mapping):
        raise InputError(f"{name} must map conditions to numbers.")
    for condition, p in table.items():
        if condition not in CONDITIONS:
            raise InputError(f"{name}: {condition!r} is not one of {', '.join(CONDITIONS)}.")
        if isinstance(p, bool) or not isinstance(p, int | float):
            raise InputError(f"{name}: {condition} must be a number, not {p!r}.")
    return list(table.items())
