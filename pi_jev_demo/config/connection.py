"""Which live judge the settings name, and the key for it."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from ..jev.errors import NotConnected
from ..jev.providers import ANY_KEY, PROVIDERS, Endpoint, choose_endpoint
from .files import JEV_FILE, Places, read_object, read_text, write_text
from .layers import Config

Login: TypeAlias = Callable[[str], str | None]
"""The key that Pi's own /login holds for a provider."""

HOW_TO_CONNECT = "Use /login typesafe or /jev-auto-mode login in Pi, or set TYPESAFE_API_KEY."


@dataclass(frozen=True)
class Connection:
    endpoint: Endpoint
    key: str | None = field(default=None, repr=False)
    source: str | None = None
    """Where the key came from."""

    @property
    def usable(self) -> bool:
        return self.key is not None or self.endpoint.is_loopback

    def __str__(self) -> str:
        key = f"key from {self.source}" if self.key else "no key"
        return f"{self.endpoint.model} at {self.endpoint.host}, {key}"


def connect(
    config: Config, login: Login = lambda _: None, environ: Mapping[str, str] = os.environ
) -> Connection:
    """The chosen provider, or else the first that has a key."""
    if why := config.unreadable.get(JEV_FILE):
        raise NotConnected(f"Not connected to Jev: {why}")
    options = config.options
    endpoints = [
        choose_endpoint(environ, provider=name, url=options.base_url, model=options.model)
        for name in ([options.provider] if options.provider else PROVIDERS)
    ]
    if environ.get(ANY_KEY, "").strip():  # It fits any provider, so it must not choose one.
        named = choose_endpoint(environ, provider=options.provider).provider
        endpoints = [endpoint for endpoint in endpoints if endpoint.provider == named]
    for endpoint in endpoints:
        for source, key in _keys(endpoint, config, login, environ):
            if key and key.strip():
                return Connection(endpoint, key.strip(), source)
    return Connection(endpoints[0])


def _keys(
    endpoint: Endpoint, config: Config, login: Login, environ: Mapping[str, str]
) -> Iterator[tuple[str, str | None]]:
    yield from ((name, environ.get(name)) for name in endpoint.key_variables)
    if endpoint.key_variables == (ANY_KEY,):
        return  # The provider's own key would cross a network in clear text.
    if endpoint.provider == "typesafe":
        yield "/jev-auto-mode login", read_text(config.places.stored_key)
    # A login made for chat is not offered to another server unless the user chose its provider.
    if endpoint.provider == "typesafe" or config.options.provider or not config.options.base_url:
        yield "Pi's /login", login(endpoint.provider)


def saved_login(places: Places) -> Login:
    """Outside Pi, its auth.json tells whether there is a login. Only Pi can resolve the key."""
    return lambda name: "held by Pi" if name in read_object(places.agent / "auth.json") else None


def store_key(places: Places, key: str) -> None:
    places.stored_key.parent.mkdir(parents=True, exist_ok=True)
    places.stored_key.parent.chmod(0o700)
    write_text(places.stored_key, f"{key}\n", mode=0o600)
