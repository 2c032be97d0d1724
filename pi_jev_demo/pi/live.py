"""Giving a sandboxed Pi the definition and the key of a live model's provider, and no other."""

import json
import os
import re
import subprocess
from collections.abc import Collection
from pathlib import Path

from ..errors import InputError
from .channel import Json
from .errors import PiUnavailable
from .install import PiCommand
from .sandbox import Sandbox

NETWORK_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS", "SSL_CERT_")
AMBIENT_VARIABLES = {
    "amazon-bedrock": "AWS_",
    "azure": "AZURE_",
    "cloudflare-ai-gateway": "CLOUDFLARE_",
    "cloudflare-workers-ai": "CLOUDFLARE_",
    "google-vertex": "GOOGLE_",
}
"""Providers that need more than one key, and the prefix of the variables that hold the rest."""

STRING_OR_EXTRA = re.compile(r'("(?:\\.|[^"\\])*")|//.*|,(?=(?:\s|//.*)*+[}\]])')
"""Pi allows comments and trailing commas in its files. Strings are matched to be left alone."""


def user_agent_dir() -> Path:
    return Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser()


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
    return read_pi_file(user_agent_dir() / name)


def read_pi_file(path: Path) -> Json:
    if not path.exists():
        return {}
    try:
        content: Json = json.loads(STRING_OR_EXTRA.sub(r"\1", path.read_text(encoding="utf-8-sig")))
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    return content
