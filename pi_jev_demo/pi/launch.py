"""Preparing a Pi's command line and environment inside its sandbox."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..policies.routing.settings import VIRTUAL_MODEL
from ..policies.skills import load_skills
from . import live
from .install import EXTENSION, PiCommand
from .sandbox import Sandbox
from .script import MODELS, PROVIDER
from .tools import Tool, declaration


@dataclass(frozen=True)
class Launch:
    model: str
    other_models: Sequence[str] = ()
    skills: Path | None = None
    session: Path | None = None
    tools: Sequence[Tool] = ()

    def __post_init__(self) -> None:
        known = [VIRTUAL_MODEL, *(f"{PROVIDER}/{model['id']}" for model in MODELS)]
        for ref in (self.model, *self.other_models):
            if ref not in known and ref.partition("/")[0] in (ref, "", "jev", PROVIDER):
                raise InputError(
                    f"No model is called {ref!r}. Give provider/id, or one of {known}."
                )

    @property
    def live_providers(self) -> set[str]:
        return {ref.partition("/")[0] for ref in (self.model, *self.other_models)} - {
            PROVIDER,
            "jev",
        }

    @property
    def default_model(self) -> str:
        """The first model that is not virtual."""
        physical = (ref for ref in (self.model, *self.other_models) if ref != VIRTUAL_MODEL)
        return next(physical, f"{PROVIDER}/default")

    def argv(self, pi: PiCommand, sandbox: Sandbox) -> list[str]:
        argv = [*pi.argv, "--mode", "rpc", "--jev-host", "--model", self.model]
        argv += ["--no-approve", "--no-skills", "--no-extensions"]
        argv += [
            "--extension",
            str(EXTENSION),
            "--extension",
            str(EXTENSION.with_name("scripted.ts")),
        ]
        if self.skills:
            argv += ["--skill", str(sandbox.add_skills(self.skills))]
            for problem in load_skills(self.skills)[1]:  # Over RPC, Pi skips these in silence.
                warnings.warn(problem, stacklevel=4)
        if self.session:
            argv += ["--session", str(sandbox.add_session(self.session))]
        return argv

    def environ(self, pi: PiCommand, sandbox: Sandbox) -> dict[str, str]:
        providers = self.live_providers
        tools = [declaration(function) for function in self.tools]
        for_scripted_ts = {"models": MODELS, "tools": tools, "live": bool(providers)}
        lent = live.lend(providers, pi, sandbox) if providers else {}
        return pi.environ(
            {**lent, **sandbox.environ(), "PI_JEV_LAUNCH": json.dumps(for_scripted_ts)}
        )

    def first_call_number(self) -> int:
        """Scripted calls are numbered, and must not repeat an id of the forked session."""
        return 1 + (self.session.read_bytes().count(b'"toolCall"') if self.session else 0)
