"""Every setting, as data. Defaults and ranges belong to the classes that the settings fill."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, Literal, get_args, get_origin

from ..errors import InputError
from ..jev.providers import JUDGE_MODEL, PROVIDERS, Endpoint, checked_model
from ..policies.compaction.span import CompactionSettings
from ..policies.gate.conditions import CONDITIONS
from ..policies.gate.settings import GateSettings
from ..policies.routing.turn import RoutingSettings
from ..policies.skills import SkillSettings
from .files import GATE_FILE, JEV_FILE

UNCERTAIN = ("deny", "ask", "allow")
BOOLEANS = {"true": True, "yes": True, "on": True, "1": True}
BOOLEANS |= {"false": False, "no": False, "off": False, "0": False}
KINDS: dict[type, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    tuple: 'a list, such as ["npm test", "make *"]',
}


@dataclass(frozen=True)
class Options:
    """The settings that belong to no policy: the judge, the switches, and the gate's client."""

    provider: str | None = None
    model: str | None = None
    base_url: str | None = None
    disabled: bool = False
    skills: bool = True
    compaction: bool = True
    routing: bool = True
    gate: bool = True
    timeout_ms: int = 4000
    max_retries: int = 1
    display: Literal["compact", "full"] = "compact"
    judge_model: str | None = None
    hooks_file: str | None = None

    def __post_init__(self) -> None:
        if self.base_url is not None:
            Endpoint(self.base_url)
        if self.judge_model is not None:
            checked_model(self.judge_model)
        for name, low, high in (("timeout_ms", 250, 60_000), ("max_retries", 0, 5)):
            if not low <= (value := getattr(self, name)) <= high:
                raise InputError(f"{name} must be from {low} to {high}, not {value}.")


@dataclass(frozen=True, eq=False)
class Key:
    """One setting."""

    name: str
    """As typed in a command. Without "gate.", it is also the path within its file."""
    owner: type[Any]
    field: str
    help: str
    variable: str | None = None
    untrusted: Callable[[Any, Any], Any] | None = None
    """Given the user's value and an untrusted project's, the one to use. None: the project's."""
    strictest: Any = None
    """What stands in for a value that cannot be read, where the next layer's could be looser."""
    vital: bool = False
    """Nothing can stand in for it: the gate blocks, or the judge is not asked, until it is read."""
    entry: str | None = None
    """The condition, for a key that is one entry in a table of thresholds."""

    @property
    def section(self) -> str:
        return self.name.partition(".")[0] if "." in self.name else "general"

    @property
    def file(self) -> str:
        return GATE_FILE if self.section == "gate" else JEV_FILE

    @cached_property
    def path(self) -> tuple[str, ...]:
        return tuple(self.name.removeprefix("gate.").split("."))

    @property
    def choices(self) -> tuple[str, ...]:
        if self.name == "provider":
            return tuple(PROVIDERS)
        return get_args(self._type) if get_origin(self._type) is Literal else ()

    @cached_property
    def kind(self) -> type:
        if self.entry or self.choices:
            return float if self.entry else str
        # `tuple[str, ...]` is a tuple, and `str | None` is text.
        candidates = (self._type, get_origin(self._type), *get_args(self._type))
        kinds: list[type] = [kind for kind in candidates if kind in KINDS]
        return kinds[0]

    @cached_property
    def _type(self) -> Any:
        return next(field.type for field in fields(self.owner) if field.name == self.field)

    @property
    def default(self) -> Any:
        return self.read(self.owner())

    def read(self, settings: Any) -> Any:
        if self.entry:
            return settings.bounds(self.entry)[self.field == "reject_thresholds"]
        return getattr(settings, self.field)

    def apply(self, settings: Any, value: Any) -> Any:
        """A copy of `settings` with this value, or an `InputError` in the file's own spelling."""
        value = self._checked(value)
        if self.entry:
            value = {**getattr(settings, self.field), self.entry: value}
        try:
            return replace(settings, **{self.field: value})
        except InputError as error:
            names = "|".join(field.name for field in fields(settings))
            raise InputError(re.sub(rf"\b({names})\b", lambda m: camel(m[0]), str(error))) from None

    def parse(self, text: str) -> Any:
        """The value that a person means by `text`. What fits no type is left for `apply`."""
        text = text.strip()
        try:
            if self.kind is tuple:
                return json.loads(text) if text.startswith("[") else [text]
            return BOOLEANS[text.lower()] if self.kind is bool else self.kind(text)
        except (KeyError, ValueError, RecursionError):
            return text

    def _checked(self, value: Any) -> Any:
        if isinstance(value, str) and self.kind is str:
            value = value.strip().lower() if self.choices else value.strip()
        if self.kind is int and isinstance(value, float) and value.is_integer():
            value = int(value)
        accepted = {float: (int, float), tuple: (list, tuple)}.get(self.kind, (self.kind,))
        if type(value) not in accepted or value == "" or value not in (self.choices or [value]):
            wanted = " or ".join(self.choices) or KINDS[self.kind]
            raise InputError(f"{self.path[-1]} must be {wanted}, not {value!r:.60}.")
        for entry in value if self.kind is tuple else ():
            if not str(entry).isprintable():  # A pasted no-break space would never match.
                raise InputError(f"{self.path[-1]}: {entry!r:.60} has an invisible character.")
        return value


def camel(name: str) -> str:
    return re.sub("_([a-z])", lambda match: match[1].upper(), name)


# Rules for `Key.untrusted`, beside `min` and `max`


def _keep_own(user: Any, project: Any) -> Any:
    return user


def _intersection(user: tuple[str, ...], project: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(entry for entry in project if entry in user)


def _union(user: tuple[str, ...], project: tuple[str, ...]) -> tuple[str, ...]:
    return (*project, *(entry for entry in user if entry not in project))


def _stricter(user: str, project: str) -> str:
    return min(user, project, key=UNCERTAIN.index)


def _wider_scope(user: str, project: str) -> str:
    return "all" if "all" in (user, project) else "matched"


# The table


def _judge(field: str, help: str, variable: str) -> Key:
    return Key(camel(field), Options, field, help, variable, untrusted=_keep_own, vital=True)


def _switch(section: str, help: str) -> Key:
    """A project may switch a feature off. Switching one on would send the user's text away."""
    return Key(f"{section}.enabled", Options, section, help, untrusted=min)


def _section(section: str, owner: type[Any]) -> Callable[..., Key]:
    def key(field: str, help: str, variable: str | None = None, **rest: Any) -> Key:
        return Key(f"{section}.{camel(field)}", owner, field, help, variable, **rest)

    return key


def _thresholds(field: str, help: str, strictest: float) -> list[Key]:
    key = partial(Key, owner=GateSettings, field=field, help=help, strictest=strictest)
    return [key(f"gate.{camel(field)}.{name}", untrusted=max, entry=name) for name in CONDITIONS]


_skills = _section("skills", SkillSettings)
_compaction = _section("compaction", CompactionSettings)
_routing = _section("routing", RoutingSettings)
_gate = _section("gate", GateSettings)
_gate_option = _section("gate", Options)

# fmt: off
_TABLE = [
    _judge("judge_model", "provider/id of any model in Pi, to be the judge", JUDGE_MODEL),
    _judge("provider", "Who serves the judge; unset, TypeSafe", "JEVC_PROVIDER"),
    _judge("model", "The judge's model; unset, the provider's latest Jev", "JEVC_MODEL"),
    _judge("base_url", "The whole URL of a System One endpoint", "JEVC_BASE_URL"),
    Key("disabled", Options, "disabled", "Switch off skills, compaction and routing; not the gate",
        "JEVC_DISABLED", untrusted=max),
    Key("hooksFile", Options, "hooks_file", "A Python file of your own hooks",
        untrusted=_keep_own, vital=True),

    _switch("skills", "Pick a skill for each prompt"),
    _skills("min_fit", "Load nothing if the probability that a skill fits is lower"),
    _skills("min_probability", "Load nothing if the chosen skill's probability is lower"),
    _skills("shortlist_above", "A larger catalogue is shortlisted first"),
    _skills("shortlist", "Skills that each group sends to the second stage"),

    _switch("compaction", "Compact by choosing tool results, in place of Pi's summary"),
    _compaction("strategy", "Rank results for a budget, or apply pi-jev's thresholds",
                untrusted=_keep_own),  # It decides what text is sent.
    _compaction("budget_share", "budget: the share of the span that its summary may take"),
    _compaction("window_share", "The share of the model's window that the summary may take"),
    _compaction("keep_threshold", "threshold: keep from this probability", "JEVC_KEEP_THRESHOLD"),
    _compaction("borderline", "threshold: how far below that a fresh result is still kept",
                "JEVC_BORDERLINE"),
    _compaction("truncate_head_chars", "Characters left of a truncated result",
                "JEVC_TRUNCATE_HEAD"),
    _compaction("min_reduction", "Use Pi's summary if ours frees less", "JEVC_MIN_REDUCTION"),
    _compaction("max_state_tokens", "The largest state sent", "JEVC_MAX_STATE_TOKENS"),
    _compaction("max_request_tokens", "The largest request sent", "JEVC_MAX_REQUEST_TOKENS"),

    _switch("routing", "Pick a model for each prompt, once a target is set"),
    _routing("cheap", "provider/id[:thinking] for easy prompts",
             "JEVC_ROUTE_CHEAP", untrusted=_keep_own),
    _routing("strong", "provider/id[:thinking] for hard prompts",
             "JEVC_ROUTE_STRONG", untrusted=_keep_own),
    _routing("easy_max", "A level up to this is easy, on a scale of 0 to 2", "JEVC_ROUTE_EASY_MAX"),
    _routing("hard_min", "A level from this is hard", "JEVC_ROUTE_HARD_MIN"),
    _routing("min_confidence", "Keep the model below this confidence", "JEVC_ROUTE_MIN_CONFIDENCE"),
    _routing("middle", "A prompt that is neither keeps the current model, or returns to your own"),
    _routing("expected_requests", "Requests over which a downgrade must pay for the lost cache"),
    _routing("cache_seconds", "How long an unused prompt cache lasts; 0 ignores the cache"),

    Key("gate.enabled", Options, "gate", "Check tool calls", untrusted=max, strictest=True),
    _gate("uncertain", "What happens when the judge is unsure",
          untrusted=_stricter, strictest="deny"),
    _gate("no_judge", "What happens to a call that needs a judge, when there is none",
          untrusted=_stricter, strictest="deny"),
    _gate("gate_scope", "Judge every unknown command, or only dangerous shapes",
          untrusted=_wider_scope, strictest="all"),
    _gate("safe_commands", "Patterns that pass unless they have a dangerous shape",
          untrusted=_intersection, strictest=()),
    _gate("allowed_commands", "Patterns that pass even with a dangerous shape",
          untrusted=_intersection, strictest=()),
    _gate("disallowed_commands", "Patterns that are always blocked", untrusted=_union, vital=True),
    _gate("extra_protected_paths", "Further names, or parts of paths, that go to the judge",
          untrusted=_union, vital=True),
    _gate("gated_tools", "Patterns for tools to judge even when the local rules would pass them",
          untrusted=_union, vital=True),
    _gate("read_only_tools", "Patterns for further tools that only read, such as mcp__docs__*",
          untrusted=_intersection, strictest=()),
    _gate("shell_tools", "Further tools that run bash, each as tool:argument",
          untrusted=_keep_own, vital=True),  # A project could name a harmless argument.
    _gate("max_state_characters", "A larger request is blocked unsent", untrusted=min),
    _gate_option("timeout_ms", "Time allowed for each attempt", untrusted=min),
    _gate_option("max_retries", "Further attempts after a failure", untrusted=min),
    _gate_option("display", "Records on one line, or with their probabilities"),
    *_thresholds("thresholds", "Satisfied at or above this", strictest=1.0),
    *_thresholds("reject_thresholds", "Rejected at or below this", strictest=0.5),
]
# fmt: on

KEYS: Mapping[str, Key] = {key.name: key for key in _TABLE}
HOOKS_FILE = KEYS["hooksFile"]
OWNERS = tuple(dict.fromkeys(key.owner for key in _TABLE))


def lookup(name: str) -> Key:
    """The key of this name, in any letter case. The gate's keys may go without "gate."."""
    folded = {known.lower(): key for known, key in KEYS.items()}
    if key := folded.get(name.lower()) or folded.get(f"gate.{name.lower()}"):
        return key
    raise InputError(f"{name!r:.60} is not a setting. {suggestion(name)}")


def suggestion(name: str) -> str:
    import difflib

    short = {known.removeprefix("gate.").lower(): known for known in KEYS}
    close = difflib.get_close_matches(name.lower().removeprefix("gate.")[:100], short, 1, 0.7)
    return f"Did you mean {short[close[0]]}?" if close else "`pi-jev config keys` lists them."
