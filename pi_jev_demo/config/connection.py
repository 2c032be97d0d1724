"""Which live judge the settings name, and the key for it."""

import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

from ..errors import InputError
from ..files import Json, read_pi_file
from ..jev.errors import NotConnected
from ..jev.providers import ANY_KEY, PROVIDERS, Connection, Endpoint, choose_endpoint
from .files import JEV_FILE, Places, read_if_present, read_object, write_text
from .layers import Config

Login: TypeAlias = Callable[[str], str | None]
"""The key that Pi's own /login holds for a provider."""

JEV_ITSELF = (
    "For Jev itself, use /login typesafe in Pi, or set TYPESAFE_API_KEY; to pay for it with your "
    "OpenRouter key, run `pi-jev config set provider openrouter`."
)
HOW_TO_CONNECT = (
    "Any model in your Pi can be the judge: use /jev in Pi, or `pi-jev config set judgeModel "
    f"PROVIDER/ID`. {JEV_ITSELF}"
)
GATE_ALONE = {
    "ask": "The gate asks you about what its local rules cannot pass.",
    "deny": "The gate blocks what its local rules cannot pass.",
}
GATE_OFF = "The gate is off."
SCREEN_ALONE = "Your screen withholds every tool result that it would ask the judge about."
PI_LOGIN = "Pi's /login"


def connect(
    config: Config, login: Login = lambda _: None, environ: Mapping[str, str] = os.environ
) -> Connection:
    """The chosen model in Pi, or else the chosen provider's server: by default TypeSafe's."""
    if why := config.unreadable.get(JEV_FILE):
        raise NotConnected(f"Not connected to Jev: {why}")
    options = config.options
    if options.judge_model:
        return Connection.through_pi(options.judge_model)
    model = options.model or _auto_mode_model(config, environ)
    url = environ.get("JEVC_BASE_URL", "").strip() or options.base_url
    endpoint = choose_endpoint(
        environ, provider=options.provider or _provider(url, environ), url=url, model=model
    )
    for source, key in _keys(endpoint, config, login, environ):
        if not (key and key.strip()):
            continue
        if source == PI_LOGIN and (relay := _relay(endpoint.provider, config.places)):
            if endpoint.url == PROVIDERS[endpoint.provider].url:
                return Connection(replace(endpoint, url=relay), key.strip(), "Pi's models.json")
            if endpoint.url != relay:
                continue  # The relay's key is for no other server.
        return Connection(endpoint, key.strip(), source)
    return Connection(endpoint)


def _provider(url: str | None, environ: Mapping[str, str]) -> str:
    """The provider, when the user has named none. A key kept for chat never chooses one."""
    for name, provider in PROVIDERS.items():
        if url and Endpoint(url).host == Endpoint(provider.url).host:
            return name
    if environ.get(ANY_KEY, "").strip():  # It is meant for a judge, and the others tell whose.
        return choose_endpoint(environ, url=url).provider
    return "typesafe"


def _auto_mode_model(config: Config, environ: Mapping[str, str]) -> str | None:
    """The model chosen for pi-jev-auto-mode. TypeSafe never replaces another provider."""
    if config.options.provider or config.options.base_url:
        return None
    provider = environ.get("JEV_AUTO_MODE_PROVIDER", "").strip()
    if provider not in ("", "typesafe"):
        raise NotConnected(
            f"JEV_AUTO_MODE_PROVIDER is {provider!r:.40}, which only pi-jev-auto-mode knows, so no "
            "judge is asked. Set judgeModel to a model in Pi, or baseUrl to your own server."
        )
    return environ.get("JEV_AUTO_MODE_MODEL", "").strip() or None


def _relay(provider: str, places: Places) -> str | None:
    """Where Pi itself sends this provider's key, if models.json says."""
    root = _definition(provider, places).get("baseUrl")
    return f"{root.rstrip('/')}/systemone" if isinstance(root, str) else None


def _definition(provider: str, places: Places) -> Json:
    """The provider's entry in Pi's models.json. Pi does without a broken file too, and says so."""
    path = places.agent / "models.json"
    with suppress(InputError):
        if provider in (text := read_if_present(path)):
            match _parsed(path, text):
                case {"providers": dict(providers)} if isinstance(providers.get(provider), dict):
                    return dict(providers[provider])
    return {}


@lru_cache(maxsize=1)
def _parsed(path: Path, text: str) -> Json:
    """Once for each `text`: every judged call needs the file, and JSON with comments is slow."""
    return read_pi_file(path)


def _keys(
    endpoint: Endpoint, config: Config, login: Login, environ: Mapping[str, str]
) -> Iterator[tuple[str, str | None]]:
    yield from ((name, environ.get(name)) for name in endpoint.key_variables)
    if endpoint.key_variables == (ANY_KEY,):
        return  # The provider's own key would cross a network in clear text.
    if endpoint.provider == "typesafe":
        yield "/jev-auto-mode login", read_if_present(config.places.stored_key)
    yield PI_LOGIN, login(endpoint.provider)


def saved_login(places: Places) -> Login:
    """Outside Pi, its files tell whether there is a login. Only Pi can resolve the key."""

    def login(name: str) -> str | None:
        held = name in read_object(places.agent / "auth.json")
        return "held by Pi" if held or "apiKey" in _definition(name, places) else None

    return login


def advice_to_connect(places: Places) -> str:
    """The quickest way to a live judge, for a user who has none."""
    settings = {}
    with suppress(InputError):
        settings = read_object(places.agent / "settings.json")
    provider, model = settings.get("defaultProvider"), settings.get("defaultModel")
    if not (provider and model) or provider == "jev":
        return f"{HOW_TO_CONNECT} `pi-jev doctor --models` lists your models."
    ref = f"{provider}/{model}"
    return (
        f"Your Pi's own model can be the judge, at its usual price: run `pi-jev config set "
        f"judgeModel {shlex.quote(ref)}`, then `pi-jev doctor --check`. `pi-jev doctor --models` "
        f"lists the others. {JEV_ITSELF}"
    )


def without_a_judge(config: Config, screens: bool) -> str:
    """What the features that are on do while no judge is connected."""
    skipped = [feature for feature in config.features if feature != "gate"]
    sentences = [
        "No judge is connected.",
        f"These are skipped: {', '.join(skipped)}." if skipped else "",
        GATE_ALONE[config.gate.no_judge] if config.is_on("gate") else GATE_OFF,
        SCREEN_ALONE if screens else "",
    ]
    return " ".join(filter(None, sentences))


def store_key(places: Places, key: str) -> None:
    places.stored_key.parent.mkdir(parents=True, exist_ok=True)
    places.stored_key.parent.chmod(0o700)
    write_text(places.stored_key, f"{key}\n", mode=0o600)
