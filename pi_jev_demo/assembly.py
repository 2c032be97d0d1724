"""From the user's settings and a judge to `Hooks`. Every host builds its hooks here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from .config import Config, trust
from .config.files import GATE_FILE
from .config.keys import HOOKS_FILE
from .errors import InputError
from .files import Json
from .jev.answers import Judge
from .jev.backend import Backend, JudgeRequest
from .jev.errors import NotConnected
from .jev.judge import Jev
from .pi.hooks import BY_HOOK, Hook, Hooks
from .policies.gate.policy import Gate
from .policies.gate.settings import GateSettings
from .policies.routing.router import Router
from .policies.routing.turn import split_thinking
from .policies.skills import SkillPicker

FEATURE_OF = {"pick_skill": "skills", "gate": "gate", "compact": "compaction", "route": "routing"}
"""The hooks that the library has a policy for, and the section of the settings for each."""
PROMPT_LIMITS = (5.0, 0)
"""Skills and routing hold up the prompt, so a request gets five seconds and no retry."""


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
        live_only: For real work. A judge that is not live counts as none.
        connected: False if `judge` is known not to answer. Of the library's policies only the
            gate is then on, for its local rules.
        switches: False gives the features that are switched off too, for trying them out.
    """
    if live_only and judge.mode != "live":
        judge, connected = NO_JUDGE, False
    hooks = Hooks(live_only=live_only, default_model=_default_model(config))
    try:
        rules, own = gate_settings(config), own_hooks(config, judge)
    except InputError as error:
        return replace(hooks, problem=str(error))
    functions: dict[str, Hook] = {}
    for hook in BY_HOOK:
        feature = FEATURE_OF.get(hook)
        if switches and feature and not config.is_on(feature):
            continue
        has_work = not switches or feature in config.features  # Routing needs a target.
        if hook in own:
            functions[hook] = own[hook]
        elif feature and has_work and (connected or hook == "gate"):
            functions[hook] = LibraryHook(hook, config, judge)
    return replace(hooks, functions=functions, rules=rules)


def own_hooks(config: Config, judge: Judge) -> Mapping[str, Hook]:
    """Those in the user's hooks file, as it is now. A project's runs only as it was trusted."""
    if not (path := config.hooks_file):
        return {}
    from .hooks_file import current_hooks, read_source

    source = read_source(path)
    is_projects = config.source(HOOKS_FILE) == "project"
    # Checked again, because the file may have changed since the settings were loaded.
    if is_projects and not trust.trusts_code(config.places, path, source):
        raise InputError(f"{path} has changed since it was trusted. Read it, then `pi-jev trust`.")
    return current_hooks(path, source, judge)


def library_policy(hook: str, config: Config, judge: Judge) -> Any:
    """The library's policy for a hook, with the user's settings and its time limits."""

    def within(seconds: float, retries: int) -> Judge:
        return judge.within(seconds, retries) if isinstance(judge, Jev) else judge

    match hook:
        case "gate":
            timely = within(config.options.timeout_ms / 1000, config.options.max_retries)
            return Gate(timely, gate_settings(config))
        case "pick_skill":
            return SkillPicker(within(*PROMPT_LIMITS), config.skills)
        case "route":
            return Router(within(*PROMPT_LIMITS), config.routing)
    from .policies.compaction.compactor import Compactor  # Few sessions need it.

    return Compactor(within(20.0, 2), config.compaction)


def gate_settings(config: Config) -> GateSettings:
    """The user's, with the files that configure the gate among the protected ones."""
    if why := config.unreadable.get(GATE_FILE):
        raise InputError(f"the gate's settings cannot be read: {why}")
    paths = [config.hooks_file, config.hooks_file.resolve()] if config.hooks_file else []
    if ".pi" not in config.places.agent.parts:  # The gate knows Pi's usual folder.
        paths.append(config.places.agent)
    if not paths:
        return config.gate
    protected = (*config.gate.extra_protected_paths, *{path.as_posix() for path in paths})
    return replace(config.gate, extra_protected_paths=protected)


@dataclass(frozen=True)
class LibraryHook:
    """Everyday Pi assembles for each event, and should import only the policy that it needs."""

    hook: str
    config: Config
    judge: Judge

    @property
    def policy(self) -> Any:
        return library_policy(self.hook, self.config, self.judge)

    def __call__(self, question: Any) -> Any:
        return self.policy(question)


def _default_model(config: Config) -> str | None:
    """Where `jev/auto` starts: a routing target, without its thinking level."""
    ref = config.routing.strong or config.routing.cheap
    return ref and split_thinking(ref)[0]


class _Absent(Backend):
    def answer(self, request: JudgeRequest) -> Json:
        raise NotConnected("Only a live judge decides about real work.")


NO_JUDGE = Jev(_Absent())
