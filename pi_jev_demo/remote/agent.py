"""What each session of a server is: which Pi, with which model and policies, working where."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from ..assembly import assemble
from ..config import Config
from ..errors import InputError
from ..files import Json, agent_dir
from ..jev.answers import Judge
from ..jev.fitness import why_unfit
from ..jev.judge import Jev
from ..pi.agent import Pi
from ..pi.launch import Launch, user_default_model
from ..pi.script import Script
from ..policies.compaction.compactor import Compactor
from ..policies.gate.call import GateDecision, ToolCall
from ..policies.gate.policy import Gate
from ..policies.gate.settings import GateSettings
from ..policies.routing.router import Router
from ..policies.routing.turn import RoutingSettings
from ..policies.skills import BUNDLED, SkillPicker
from .scripted import FILES, calculate, reply

PI_SETTINGS = {"compaction": {"keepRecentTokens": 20_000}}
"""Pi's own default, where a notebook's Pi keeps next to nothing."""


class AdvisoryGate(Gate):
    """Local rules decide as ever. Whatever they leave to the judge, a person decides."""

    def __call__(self, call: ToolCall) -> GateDecision:
        decision = super().__call__(call)
        if decision.judge is None:
            return decision
        advice = f"{decision.reason}, but here a {decision.judge} judge only advises"
        return replace(decision, action="ask_user", reason=advice)


@dataclass(frozen=True)
class Agent:
    """What each session of a `Server` runs."""

    judge: Judge
    """The one that the policies in `options` ask. Its mode becomes the session's label."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Keyword arguments for `Pi`, but for `on_event` and `confirm`, which are the session's."""
    script: Script = ()
    """The scripted model's part in every run."""

    def launch(self, on_event: Callable[[Json], None], confirm: Callable[[str], bool | None]) -> Pi:
        return Pi(**{"settings": PI_SETTINGS, **self.options}, on_event=on_event, confirm=confirm)

    @classmethod
    def scripted(cls, judge: Judge | None = None, pi: str | None = None) -> Self:
        """A calculator in a temporary folder, under the four policies. It reads no settings."""
        judge = judge or Jev()
        routing = RoutingSettings(cheap="scripted/cheap", strong="scripted/strong")
        options = {
            "mode": pi,
            "files": FILES,
            "tools": [calculate],
            "skills": BUNDLED,
            "pick_skill": SkillPicker(judge),
            # It only advises, so that there is a question to try.
            "gate": AdvisoryGate(judge, GateSettings(read_only_tools=("calculate",))),
            "compact": Compactor(judge),
            "route": Router(judge, routing),
        }
        return cls(judge, options, reply)

    @classmethod
    def live(cls, judge: Judge, config: Config, model: str | None = None) -> Self:
        """The user's model, skills and settings, in the folder that `config` was loaded for."""
        model = model or user_default_model()
        if not model or not Launch(model).live_providers:
            raise InputError(
                "Name one of your Pi's chat models with --model PROVIDER/ID, or set a default "
                "in Pi. Or try --scripted, which needs no key."
            )
        if config.unreadable:
            raise InputError(f"Fix your settings first: {' '.join(config.unreadable.values())}")
        skills = agent_dir() / "skills"
        routed = "routing" in config.features and judge.mode == "live"
        targets = (config.routing.cheap, config.routing.strong) if routed else ()
        if isinstance(judge, Jev):
            judge.real_work = True
        options = {
            "mode": "real",
            "model": model,
            "other_models": [ref for ref in targets if ref],
            "workspace": config.places.cwd,
            "skills": skills if skills.is_dir() else None,
            "assembly": lambda: assemble(config, judge, live_only=True, connected=not unfit(judge)),
        }
        return cls(judge, options)


def unfit(judge: Judge) -> str | None:
    """Why the judge counts as none, if it is known to have failed its fitness check."""
    return why_unfit(str(judge.backend)) if isinstance(judge, Jev) else None
