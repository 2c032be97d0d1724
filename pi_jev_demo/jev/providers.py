"""Where a live judge is, and which key it takes."""

import ipaddress
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from ..errors import InputError

ANY_KEY = "JEVC_API_KEY"
"""The variable whose key goes to whichever endpoint is chosen."""
JUDGE_MODEL = "JEVC_JUDGE_MODEL"


class Provider(NamedTuple):
    url: str
    model: str
    key_variable: str


PROVIDERS = {
    "typesafe": Provider("https://api.typesafe.ai/v1/systemone", "jev-latest", "TYPESAFE_API_KEY"),
    "openrouter": Provider(
        "https://openrouter.ai/api/v1/systemone", "~typesafe/jev-latest", "OPENROUTER_API_KEY"
    ),
}


@dataclass(frozen=True)
class Endpoint:
    """A System One server. It holds no key, so it is safe to print."""

    url: str
    """The whole address, usually ending in /v1/systemone."""
    model: str = "jev-latest"
    provider: str = "typesafe"

    def __post_init__(self) -> None:
        if self.provider not in PROVIDERS:
            raise _unknown(self.provider)
        if not _is_plain_url(self.url):
            # The value is not repeated: it may hold a password.
            raise InputError(
                "The judge's URL (JEVC_BASE_URL, or the baseUrl setting) must look like "
                "https://HOST/v1/systemone, with no user name or password in it."
            )

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc

    @property
    def name(self) -> str:
        return f"{self.model} at {self.host}"

    @property
    def is_loopback(self) -> bool:
        """A server on this machine, which needs no key."""
        name = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(name).is_loopback
        except ValueError:
            return name == "localhost"

    @property
    def key_variables(self) -> tuple[str, ...]:
        """Where to look for a key. A provider's own key never crosses a network in clear text."""
        if urlsplit(self.url).scheme == "https" or self.is_loopback:
            return (ANY_KEY, PROVIDERS[self.provider].key_variable)
        return (ANY_KEY,)


@dataclass(frozen=True)
class Connection:
    """The live judge that the user has chosen, and the key for it."""

    endpoint: Endpoint
    key: str | None = field(default=None, repr=False)
    source: str | None = None
    """Where the key came from."""
    model: str | None = None
    """A `provider/id` in the user's Pi, which is then asked in place of the endpoint."""

    @classmethod
    def through_pi(cls, model: str) -> "Connection":
        return cls(choose_endpoint({}), model=checked_model(model))

    @property
    def name(self) -> str:
        """The judge, as its back end prints it and as its verdict of fitness is kept."""
        return self.model or self.endpoint.name

    @property
    def usable(self) -> bool:
        return bool(self.model or self.key) or self.endpoint.is_loopback

    def __str__(self) -> str:
        if self.model:
            return f"{self.model}, through Pi and with Pi's credentials"
        key = f"key from {self.source}" if self.key else "no key"
        return f"{self.name}, {key}"


def checked_model(model: str) -> str:
    if not (isinstance(model, str) and re.fullmatch(r"[^/\s]+/\S.*", model.strip())):
        raise InputError(
            f"The judge model must be the provider/id of a model in your Pi, not {model!r:.60}. "
            "`pi-jev doctor --models` lists them."
        )
    return model.strip()


def choose_endpoint(
    environ: Mapping[str, str] = os.environ,
    *,
    provider: str | None = None,
    url: str | None = None,
    model: str | None = None,
) -> Endpoint:
    """The environment wins, then the arguments, then the first provider whose key is set."""

    def variable(name: str) -> str:
        return environ.get(name, "").strip()

    url = variable("JEVC_BASE_URL") or url
    with_key = (name for name in providers_for(url) if variable(PROVIDERS[name].key_variable))
    provider = (variable("JEVC_PROVIDER") or provider or next(with_key, "typesafe")).lower()
    if provider not in PROVIDERS:
        raise _unknown(provider)
    model = variable("JEVC_MODEL") or model
    if provider == "typesafe":  # the official SDK's variables
        root = variable("TYPESAFE_BASE_URL").rstrip("/")
        url = url or (root and f"{root}/v1/systemone")
        model = model or variable("TYPESAFE_DEFAULT_MODEL")
    default = PROVIDERS[provider]
    return Endpoint(url or default.url, model or default.model, provider)


def providers_for(url: str | None) -> list[str]:
    """Those that a key alone may choose. A local server is not OpenRouter, unless the user says."""
    return ["typesafe"] if url and Endpoint(url).is_loopback else list(PROVIDERS)


def find_key(endpoint: Endpoint, environ: Mapping[str, str] = os.environ) -> str | None:
    keys = (environ.get(name, "").strip() for name in endpoint.key_variables)
    return next(filter(None, keys), None)


def _unknown(provider: str) -> InputError:
    return InputError(
        f"Unknown judge provider {provider!r}. Use {' or '.join(PROVIDERS)}, "
        "or give another server's address in JEVC_BASE_URL."
    )


def _is_plain_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        addressed = bool((parts.hostname or "").encode("idna")) and parts.port != 0
    except ValueError:
        return False
    unbroken = url.isprintable() and " " not in url
    return addressed and unbroken and parts.scheme in ("http", "https") and "@" not in parts.netloc
