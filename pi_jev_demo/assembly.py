"""From the user's settings and a judge to `Hooks`. Every host builds its hooks here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from .config import Config, trust
from .config.files import GATE_FILE
from .config.keys import HOOKS_FILE, Options
from .config.trust import Code, HeldCall, read_code
from .errors import InputError
from .files import Json
from .jev.answers import Judge, Scope, TimeLimits, current_scope
from .jev.backend import Backend, JudgeRequest
from .jev.errors import NotConnected
from .jev.judge import Jev
from .pi.confirmation import Confirmation
from .pi.hooks import BY_HOOK, Hook, Hooks
from .policies import user_settings
from .policies.gate.policy import Gate
from .policies.gate.settings import GateSettings
from .policies.routing.turn import split_thinking
from .policies.skills import SkillPicker

FEATURE_OF = {"pick_skill": "skills", "gate": "gate", "compact": "compaction", "route": "routing"}
"""The hooks that the library has a policy for, and the section of the settings for each."""


def assemble(
    config: Config,
    judge: Judge,
    *,
    live_only: bool = False,
    connected: bool = True,
    switches: bool = True,
) -> Hooks:
    """The hooks that `config` asks for. It never raises: a `problem` blocks every tool call.

    Args:
        live_only: For real work. A judge that is not live, or is unfit, counts as none.
        connected: False if `judge` is known not to answer. Of the library's policies only the
            gate is then on, for its local rules.
        switches: False gives the features that are switched off too, for trying them out.
    """
    if live_only and judge.mode != "live":
        judge, connected = NO_JUDGE, False
    hooks = Hooks(live_only=live_only, default_model=_default_model(config))
    try:
        config, own = _with_own_hooks(config, judge)
    except InputError as error:
        return replace(hooks, problem=str(error))
    functions: dict[str, Hook] = {}
    for hook in dict.fromkeys([*own, *BY_HOOK]):
        feature = FEATURE_OF.get(hook)
        if switches and feature and not config.is_on(feature):
            continue
        has_work = not switches or feature in config.features  # Routing needs a target.
        if hook in own or (feature and has_work and (connected or hook == "gate")):
            functions[hook] = ConfiguredHook(hook, config, judge, own.get(hook))
    return replace(
        hooks, functions=functions, rules=config.gate, approved=partial(_is_approved, config)
    )


@dataclass(frozen=True)
class ConfiguredHook:
    """A hook that runs under the user's settings and time limits, as does any policy in it."""

    hook: str
    config: Config
    judge: Judge
    own: Hook | None
    """From the user's hooks file. None stands for the library's policy."""

    @property
    def policy(self) -> Any:
        """Everyday Pi assembles for each event, and should import only the policy that it needs."""
        return self.own or library_policy(self.hook, self.config, self.judge)

    def __call__(self, question: Any) -> Any:
        scope = replace(current_scope.get() or Scope(), limits=_time_limits(self.hook, self.config))
        with scope.entered(), user_settings.applied(self.config.settings):
            return self.policy(question)


def library_policy(hook: str, config: Config, judge: Judge) -> Any:
    """The library's policy for a hook, with the user's settings and its time limits."""
    if isinstance(judge, Jev):
        limits = _time_limits(hook, config)
        judge = judge.within(limits.attempt, limits.retries)
    match hook:
        case "gate":
            return Gate(judge, config.gate)
        case "pick_skill":
            return SkillPicker(judge, config.skills)
        case "route":
            from .policies.routing.router import Router  # Few sessions need these two.

            return Router(judge, config.routing)
    from .policies.compaction.compactor import Compactor

    return Compactor(judge, config.compaction)


def own_hooks(config: Config, judge: Judge) -> Mapping[str, Hook]:
    """Those in the user's hooks file, as it is now. A project's runs only as it was trusted."""
    return _with_own_hooks(config, judge)[1] if config.hooks_file else {}


def gate_settings(config: Config) -> GateSettings:
    """The user's, with the files that configure the gate among the protected ones."""
    return _with_protected_paths(config, _hooks_code(config)).gate


def _with_own_hooks(config: Config, judge: Judge) -> tuple[Config, Mapping[str, Hook]]:
    code = _hooks_code(config)
    config = _with_protected_paths(config, code)
    if not code:
        return config, {}
    if config.source(HOOKS_FILE) == "project" and not trust.is_trusted_code(config.places, code):
        what = f"{code.main.path}{', or a module that it imports,' if code.beside else ''}"
        raise InputError(
            f"{what} has changed since this project was trusted. Read it, then run "
            "`pi-jev trust`; or `pi-jev trust --revoke`, to work without it."
        )
    from .hooks_file import current_hooks  # Most users have no such file.

    settings = {kind: value for kind, value in config.settings.items() if kind is not Options}
    return config, current_hooks(code, judge, settings)


def _hooks_code(config: Config) -> Code | None:
    return read_code(config.hooks_file) if config.hooks_file else None


def _with_protected_paths(config: Config, code: Code | None) -> Config:
    if why := config.unreadable.get(GATE_FILE):
        raise InputError(f"the gate's settings cannot be read: {why}")
    paths = list(code.paths if code else ())
    if ".pi" not in config.places.agent.parts:  # The gate knows Pi's usual folder.
        paths.append(config.places.agent)
    if not paths:
        return config
    protected = (*config.gate.extra_protected_paths, *(path.as_posix() for path in paths))
    return config.using(replace(config.gate, extra_protected_paths=protected))


def _is_approved(config: Config, asked: Confirmation) -> bool:
    try:
        saved = trust.approved(config.places)
    except InputError:
        return False  # The user is asked instead.
    return HeldCall(asked.call, asked.decision, config.gate).is_answered_by((), saved)


def _time_limits(hook: str, config: Config) -> TimeLimits:
    match hook:
        case "gate":
            return TimeLimits(config.options.timeout_ms / 1000, config.options.max_retries)
        case "pick_skill" | "route":  # They hold up the prompt.
            return TimeLimits(5.0, retries=0)
        case "compact":
            return TimeLimits(20.0, retries=2)
    return TimeLimits()


def _default_model(config: Config) -> str | None:
    """Where `jev/auto` starts: a routing target, without its thinking level."""
    ref = config.routing.strong or config.routing.cheap
    return ref and split_thinking(ref)[0]


class _NoBackend(Backend):
    def answer(self, request: JudgeRequest) -> Json:
        raise NotConnected("Only a live judge decides about real work.")


NO_JUDGE = Jev(_NoBackend())
