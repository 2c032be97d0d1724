"""A Pi's command line and environment, with the keys of its live models and no others."""

import json
import os
import re
import subprocess
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError, PiUnavailable
from ..files import Json, agent_dir, read_pi_file
from ..policies.routing.turn import VIRTUAL_MODEL
from ..policies.skills import load_skills
from .install import EXTENSION, PiCommand
from .sandbox import Sandbox
from .script import MODELS, PROVIDER

NETWORK_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS", "SSL_CERT_")
AMBIENT_VARIABLES = {
    "amazon-bedrock": "AWS_",
    "azure": "AZURE_",
    "cloudflare-ai-gateway": "CLOUDFLARE_",
    "cloudflare-workers-ai": "CLOUDFLARE_",
    "google-vertex": "GOOGLE_",
}
"""Providers that need more than one key, and the prefix of the variables that hold the rest."""


def user_default_model() -> str | None:
    """The `provider/id` that the user's own Pi starts with."""
    settings = _user_file("settings.json")
    provider, model = settings.get("defaultProvider"), settings.get("defaultModel")
    return f"{provider}/{model}" if provider and model else None


def copy_credentials(providers: Collection[str], pi: PiCommand, sandbox: Sandbox) -> dict[str, str]:
    """Write the providers into the sandbox, and return the variables that they need."""
    defined = _user_file("models.json").get("providers", {})
    definitions = {name: defined[name] for name in providers if name in defined}
    credentials = {name: _credential(name, pi) for name in providers}
    for definition in definitions.values():
        definition.pop("apiKey", None)  # It is resolved, among the credentials.
    sandbox.add_config("models.json", {"providers": definitions})
    sandbox.add_config("auth.json", {name: found for name, found in credentials.items() if found})
    prefixes = (
        *NETWORK_VARIABLES,
        *(AMBIENT_VARIABLES[p] for p in providers if p in AMBIENT_VARIABLES),
    )
    mentioned = set(re.findall(r"\$\{?(\w+)", json.dumps(definitions)))
    return {
        name: value
        for name, value in os.environ.items()
        if name.upper().startswith(prefixes) or name in mentioned
    }


def _credential(provider: str, pi: PiCommand) -> Json | None:
    """The user's own Pi resolves the key, wherever it is kept, and renews a login that is due."""
    subscription = _user_file("auth.json").get(provider, {}).get("type") == "oauth"
    verb = ["print-bearer-token", "--min-expiry", "30m"] if subscription else ["print-api-key"]
    done = subprocess.run(
        [*pi.argv, "auth", *verb, "--provider", provider],
        env=pi.environ({**os.environ, "PI_OFFLINE": "1"}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    if done.returncode and provider in AMBIENT_VARIABLES:
        return None
    if done.returncode:
        raise PiUnavailable(
            f"Your Pi has no credentials for the provider {provider!r}. Run `pi auth login "
            f"{provider}`, set its API key variable, or leave `model` out to use the scripted one."
        )
    stored: Json = _user_file("auth.json").get(provider, {})
    if subscription:  # A copy that refreshed the login could revoke the user's own.
        return stored | {"refresh": ""}
    return stored | {"type": "api_key", "key": done.stdout.strip()}


def _user_file(name: str) -> Json:
    return read_pi_file(agent_dir() / name)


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
            variables = copy_credentials(providers, pi, sandbox)
        for_scripted_ts = {
            "models": MODELS,
            "tools": tools,
            "live": bool(providers),
            "plan": str(sandbox.plan),
        }
        return pi.environ(
            {**variables, **sandbox.environ(), "PI_JEV_LAUNCH": json.dumps(for_scripted_ts)}
        )

    def skill_problems(self) -> list[str]:
        """Over RPC, Pi skips a faulty skill in silence."""
        if not self.skills:
            return []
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
