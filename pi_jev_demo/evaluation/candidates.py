"""What is scored: hooks, given in any of the forms that a notebook has at hand."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TypeAlias

from ..assembly import LibraryHook, assemble
from ..config import Config, Places
from ..errors import InputError
from ..jev.answers import Judge
from ..pi.hooks import BY_KIND, Hook, Hooks, check_hooks
from ..policies.gate.policy import Gate
from ..policies.routing.router import Router
from ..policies.routing.turn import RoutingSettings
from ..policies.skills import SkillPicker

Candidate: TypeAlias = Hook | Mapping[str, Hook | None] | Hooks | Judge

_POLICIES = {"gate": Gate, "skill": SkillPicker, "route": Router}


def hooks_of(name: str, candidate: Candidate, decisions: Collection[str]) -> Hooks:
    """The candidate's hooks, of which at least one is for `decisions`."""
    hooks = _as_hooks(name, candidate, decisions)
    if hooks.problem:
        raise InputError(f"{name} cannot be scored: {hooks.problem}")
    needed = [BY_KIND[decision].hook for decision in decisions]
    if not hooks.functions.keys() & needed:
        raise InputError(f"{name!r} has no hook for these cases. Give it {' or '.join(needed)}.")
    return hooks.using({h: _ready(hooks.functions[h]) for h in needed if h in hooks.functions})


def _ready(hook: Hook) -> Hook:
    """A library policy as itself, so that its settings and its requests can be seen."""
    hook = hook.policy if isinstance(hook, LibraryHook) else hook
    return replace(hook, settings=with_models(hook.settings)) if isinstance(hook, Router) else hook


def with_models(settings: RoutingSettings) -> RoutingSettings:
    """A router with no models rates no prompt, so it is given those of a notebook's Pi."""
    cheap, strong = settings.cheap or "scripted/cheap", settings.strong or "scripted/strong"
    return replace(settings, cheap=cheap, strong=strong)


def _as_hooks(name: str, candidate: Candidate, decisions: Collection[str]) -> Hooks:
    if isinstance(candidate, Hooks):
        return candidate
    if isinstance(candidate, Mapping):
        try:
            check_hooks(candidate)
            return Hooks().using(candidate)
        except TypeError as error:
            raise InputError(f"{name!r}: {error}") from None
    if not callable(candidate):
        if not hasattr(candidate, "ask"):
            raise InputError(f"{name!r} must be a hook, a dict of hooks or a judge.")
        return assemble(Config(Places()), candidate, switches=False)
    own = [decision for decision, policy in _POLICIES.items() if isinstance(candidate, policy)]
    hook, *others = (BY_KIND[decision].hook for decision in own or decisions)
    if others:
        raise InputError(
            f"The cases are for several decisions, so say which hook {name!r} is, as in "
            f"{{{name!r}: {{{hook!r}: …}}}}."
        )
    return Hooks({hook: candidate})
