"""Reading the settings: the environment beats the project, which beats the user's own file.

What cannot be used is named in `notices`, and never loosens the gate.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias, cast

from ..errors import InputError
from ..policies.compaction.span import CompactionSettings
from ..policies.gate.conditions import CONDITIONS
from ..policies.gate.settings import MAX_POLICY_CHARACTERS, GateSettings
from ..policies.routing.turn import RoutingSettings
from ..policies.skills import SkillSettings
from . import trust
from .files import FILES, GATE_FILE, JEV_FILE, Places, read_if_present, read_object
from .keys import HOOKS_FILE, KEYS, OWNERS, Key, Options, camel, suggestion

Source: TypeAlias = Literal["default", "global", "project", "env", "--jev-auto-mode"]

FEATURES = ("skills", "gate", "compaction", "routing")
RETIRED_KEY, RETIRED_VARIABLE = "compaction.preserveRecentMessages", "JEVC_PRESERVE_RECENT"
RETIRED = "has no effect: Pi's own keepRecentTokens decides what stays."
MAX_UNKNOWN = 5
CONSEQUENCE = {GATE_FILE: "every tool call is blocked", JEV_FILE: "the judge is not asked"}


@dataclass
class Config:
    """The settings in force, and where each came from."""

    places: Places
    settings: dict[type, Any] = field(default_factory=lambda: {kind: kind() for kind in OWNERS})
    sources: dict[str, Source] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    """About values that are sound, but do less here than in the original extensions."""
    ignored: dict[str, list[str]] = field(default_factory=dict)
    """By file name, the keys that an untrusted project may not set as it asks."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """By file name, why one of its vital settings is not known."""

    @property
    def options(self) -> Options:
        return cast(Options, self.settings[Options])

    @property
    def skills(self) -> SkillSettings:
        return cast(SkillSettings, self.settings[SkillSettings])

    @property
    def gate(self) -> GateSettings:
        return cast(GateSettings, self.settings[GateSettings])

    @property
    def compaction(self) -> CompactionSettings:
        return cast(CompactionSettings, self.settings[CompactionSettings])

    @property
    def routing(self) -> RoutingSettings:
        return cast(RoutingSettings, self.settings[RoutingSettings])

    @property
    def hooks_file(self) -> Path | None:
        name = self.options.hooks_file
        return self.places.named(name, self.source(HOOKS_FILE) == "project") if name else None

    def with_hooks_file(self, path: Path | None) -> "Config":
        """These settings, with a file that the user has named in place of the setting's."""
        name = str(path.expanduser().absolute()) if path else None
        sources = {key: s for key, s in self.sources.items() if key != HOOKS_FILE.name}
        return replace(self, sources=sources).using(replace(self.options, hooks_file=name))

    def using(self, settings: object) -> "Config":
        """A copy with these settings in place of those of their class."""
        return replace(self, settings={**self.settings, type(settings): settings})

    def value(self, key: Key) -> Any:
        return key.read(self.settings[key.owner])

    def source(self, key: Key) -> Source:
        return self.sources.get(key.name, "default")

    @property
    def warnings(self) -> list[str]:
        return self.notices + self.hints

    def is_on(self, feature: str) -> bool:
        """`disabled` is pi-jev's switch, and pi-jev never governed the gate."""
        switched_on: bool = getattr(self.options, feature)
        return switched_on and (feature == "gate" or not self.options.disabled)

    @property
    def features(self) -> list[str]:
        """The library's policies that are at work. Routing has none until it has a target."""
        idle = () if self.routing.cheap or self.routing.strong else ("routing",)
        return [feature for feature in FEATURES if self.is_on(feature) and feature not in idle]


class Layer(NamedTuple):
    source: Source
    values: Mapping[Key, Any]
    trusted: bool = True


def load(places: Places | None = None, environ: Mapping[str, str] = os.environ) -> Config:
    """The settings in force, by default in the current folder. It never raises."""
    config = Config(places or Places())
    for name in FILES:
        own, project = config.places.file(name), config.places.file(name, project=True)
        _add_file(config, own, "global")
        if project != own and os.path.lexists(project):
            _add_file(config, project, "project")
    _add_environment(config, environ)
    _add_policy(config)
    _skip_never_matching(config)
    for name, names in config.ignored.items():
        path = config.places.file(name, project=True)
        config.notices.append(
            f"{path} is not trusted, so it cannot run code, choose a model or loosen the gate. "
            f"Ignored: {', '.join(names)}. Read it, then run `pi-jev trust`."
        )
    config.hints.extend(_hints(config))
    return config


def add_layer(config: Config, layer: Layer) -> dict[Key, str]:
    """Apply the values that are sound, and return what is wrong with each of the others."""
    pending, errors = dict(layer.values), {}
    for _ in range(2):  # A value such as easyMax may be in range only once its partner has moved.
        errors = {
            key: why for key in pending if (why := _add_value(config, layer, key, pending[key]))
        }
        pending = {key: pending[key] for key in errors}
    return errors


def values_in(data: Mapping[str, Any], path: Path) -> dict[Key, Any]:
    """What a file sets. A null is as good as no entry."""
    found = {where: value for where, value in _flatten(data, path) if value is not None}
    return {key: found[key.path] for key in _keys_of(path.name) if key.path in found}


@cache
def _keys_of(name: str) -> list[Key]:
    return [key for key in KEYS.values() if key.file == name]


def _flatten(data: Mapping[str, Any], path: Path) -> Iterator[tuple[tuple[str, ...], Any]]:
    sections = {key.path[0] for key in _keys_of(path.name) if len(key.path) > 1}
    for first, value in data.items():
        if first not in sections:
            yield (first,), value
        elif isinstance(value, dict):
            yield from (((first, second), inner) for second, inner in value.items())
        elif value is not None:
            raise InputError(f"{path}: {first} must be an object, between {{ and }}.")


def _add_value(config: Config, layer: Layer, key: Key, value: Any) -> str | None:
    settings = config.settings[key.owner]
    try:
        changed = key.apply(settings, value)
        if not layer.trusted and key.untrusted:
            users, asked = key.read(settings), key.read(changed)
            allowed = key.untrusted(users, asked)
            granted = set(asked) <= set(allowed) if key.kind is tuple else asked == allowed
            if not granted:
                config.ignored.setdefault(key.file, []).append(key.name)
            if allowed == users:
                return None
            changed = key.apply(settings, allowed)
    except InputError as error:
        return str(error)
    config.settings[key.owner] = changed
    config.sources[key.name] = layer.source
    return None


def _add_file(config: Config, path: Path, source: Source) -> None:
    digest = _trusted_digest(config, path) if source == "project" else None
    was_trusted = source == "global" or digest is not None
    try:
        data = read_object(path)
        values = values_in(data, path)
    except InputError as error:
        _fall_back(config, Layer(source, {}, was_trusted), str(error), _keys_lost_with(path))
        return
    # An edit must not switch the hooks off. Their code has a trust of its own, or it blocks.
    hooks = {HOOKS_FILE: values.pop(HOOKS_FILE)} if was_trusted and HOOKS_FILE in values else {}
    trusted = source == "global" or digest == trust.digest(data)
    layers = Layer(source, values, trusted), Layer(source, hooks)
    for layer in layers:
        for key, why in add_layer(config, layer).items():
            _fall_back(config, layer, f"{path}: {why}", [key])
    config.notices.extend(_unknown_keys(data, path))


def _keys_lost_with(unreadable: Path) -> list[Key]:
    """The keys that the file may have set. Few files set `hooksFile`, whose loss blocks all."""
    keys = _keys_of(unreadable.name)
    with suppress(InputError):
        if HOOKS_FILE.name in read_if_present(unreadable):
            return keys
    return [key for key in keys if key != HOOKS_FILE]


def _trusted_digest(config: Config, path: Path) -> str | None:
    try:
        return trust.trusted_digest(config.places, path)
    except InputError as error:
        config.notices.append(str(error))
        return None


def _add_environment(config: Config, environ: Mapping[str, str]) -> None:
    texts = {key: environ.get(key.variable, "") for key in KEYS.values() if key.variable}
    layer = Layer("env", {key: key.parse(text) for key, text in texts.items() if text.strip()})
    for key, why in add_layer(config, layer).items():
        _fall_back(config, layer, f"{key.variable}: {why}", [key])
    if environ.get(RETIRED_VARIABLE):
        config.notices.append(f"{RETIRED_VARIABLE} {RETIRED}")


def _add_policy(config: Config) -> None:
    path = config.places.policy
    try:
        note = read_if_present(path).strip()
    except InputError as error:
        config.unreadable.setdefault(GATE_FILE, str(error))
        config.notices.append(f"{error} Until that is fixed, {CONSEQUENCE[GATE_FILE]}.")
        return
    if len(note) > MAX_POLICY_CHARACTERS:
        config.notices.append(f"{path}: only the first {MAX_POLICY_CHARACTERS:,} characters count.")
    config.settings[GateSettings] = replace(config.gate, policy=note[:MAX_POLICY_CHARACTERS])


def _skip_never_matching(config: Config) -> None:
    for name, entry, problem in config.gate.never_matching():
        key = KEYS[f"gate.{camel(name)}"]
        path = config.places.file(GATE_FILE, project=config.source(key) == "project")
        config.notices.append(f"{path}: {camel(name)}: {problem} The other entries still apply.")
        others = [other for other in config.value(key) if other != entry]
        config.settings[GateSettings] = key.apply(config.gate, others)


def _fall_back(config: Config, layer: Layer, why: str, lost: list[Key]) -> None:
    """Use the strictest values in place of `lost` ones, and say why."""
    strictest = {key: key.strictest for key in lost if key.strictest is not None}
    add_layer(config, Layer(layer.source, strictest))
    # An untrusted project has no say over the judge or the hooks, so nothing is lost there.
    vital = [key for key in lost if key.vital and (layer.trusted or key.file == GATE_FILE)]
    if stopped := {GATE_FILE if key == HOOKS_FILE else key.file for key in vital}:
        config.unreadable = dict.fromkeys(sorted(stopped), why) | config.unreadable
        effects = [effect for name, effect in CONSEQUENCE.items() if name in stopped]
        why += f" Until that is fixed, {' and '.join(effects)}."
    elif len(lost) == 1:
        why += f" {lost[0].name} is {json.dumps(config.value(lost[0]))} for now."
    config.notices.append(why)


def _hints(config: Config) -> Iterator[str]:
    """Each ends once the user has set the key that it names, to any value."""
    if "compaction.strategy" not in config.sources:
        for name in ("compaction.keepThreshold", "compaction.borderline"):
            if config.value(KEYS[name]) != KEYS[name].default:
                yield f"{name} has no effect until you set compaction.strategy to threshold."
    for name, p in config.gate.thresholds.items():
        condition, reject = CONDITIONS[name], f"gate.rejectThresholds.{name}"
        if p < condition.pass_at and reject not in config.sources:
            yield (
                f"{name} passes at {p:g}, and is still rejected only up to {condition.reject_at:g}."
                f" To block as pi-jev-auto-mode did, set {reject} to {1 - p:g}."
            )


def _unknown_keys(data: Mapping[str, Any], path: Path) -> list[str]:
    known = {key.path for key in _keys_of(path.name)}
    names = [".".join(found) for found, _ in _flatten(data, path) if found not in known]
    return [
        f"{path}: {name} {RETIRED}"
        if name == RETIRED_KEY
        else f"{path}: {name!r:.60} is not a setting of this file. {suggestion(name)}"
        for name in [name for name in names if not name.startswith(("$", "_", "/"))][:MAX_UNKNOWN]
    ]
