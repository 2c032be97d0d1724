"""Preparing a Pi's command line and environment inside its sandbox."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..decisions import VIRTUAL_MODEL
from ..errors import InputError
from .install import EXTENSION, PiCommand
from .sandbox import Sandbox
from .script import MODELS, PROVIDER


@dataclass(frozen=True)
class Launch:
    model: str
    other_models: Sequence[str] = ()
    skills: Sequence[Path] = ()
    session: Path | None = None
    tools: Sequence[Callable[..., Any]] = ()
    workspace: Path | None = None
    """A folder of the user's. None gives a temporary one."""
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        known = [VIRTUAL_MODEL, *(f"{PROVIDER}/{model['id']}" for model in MODELS)]
        for ref in (self.model, *self.other_models):
            if ref not in known and ref.partition("/")[0] in (ref, "", "jev", PROVIDER):
                raise InputError(
                    f"No model is called {ref!r}. Give provider/id, or one of {known}."
                )

    @property
    def extensions(self) -> Sequence[str | Path]:
        """They go on the command line, because Pi is told to load none from its settings."""
        if not isinstance(paths := self.settings.get("extensions", ()), list | tuple):
            raise InputError('settings: "extensions" must be a list of paths.')
        return paths

    @property
    def live_providers(self) -> set[str]:
        providers = {ref.partition("/")[0] for ref in (self.model, *self.other_models)}
        return providers - {PROVIDER, "jev"}

    @property
    def default_model(self) -> str:
        """The first model that is not virtual."""
        physical = (ref for ref in (self.model, *self.other_models) if ref != VIRTUAL_MODEL)
        return next(physical, f"{PROVIDER}/default")

    def argv(self, pi: PiCommand, sandbox: Sandbox) -> list[str]:
        argv = [*pi.argv, "--mode", "rpc", "--jev-host", "--model", self.model]
        argv += ["--no-approve", "--no-skills", "--no-extensions"]
        for extension in (EXTENSION, EXTENSION.with_name("scripted.ts"), *self.extensions):
            argv += ["--extension", _extension(extension)]
        for folder in self.skills:
            argv += ["--skill", str(sandbox.add_skills(folder))]
        if self.session:
            argv += ["--session", str(sandbox.add_session(self.session))]
        return argv

    def environ(self, pi: PiCommand, sandbox: Sandbox) -> dict[str, str]:
        providers, tools, variables = self.live_providers, [], {}
        if self.tools:
            from .tools import declaration

            tools = [declaration(function) for function in self.tools]
        if providers:
            from .live import copy_credentials

            variables = copy_credentials(providers, pi, sandbox)
        for_scripted_ts = {"models": MODELS, "tools": tools, "live": bool(providers)}
        return pi.environ(
            {**variables, **sandbox.environ(), "PI_JEV_LAUNCH": json.dumps(for_scripted_ts)}
        )

    def skill_problems(self) -> list[str]:
        """Over RPC, Pi skips a faulty skill in silence."""
        if not self.skills:
            return []
        from ..policies.skills import load_skills

        return list(load_skills(self.skills)[1])

    def first_call_number(self) -> int:
        """Scripted calls are numbered, and must not repeat an id of the forked session."""
        return 1 + (self.session.read_bytes().count(b'"toolCall"') if self.session else 0)


def _extension(source: str | Path) -> str:
    if str(source).startswith("builtin:"):
        return str(source)
    if not (path := Path(source).expanduser().absolute()).exists():
        raise InputError(f"settings: there is no extension at {path}.")
    return str(path)
