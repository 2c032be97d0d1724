"""`/jev-auto-mode`: the verbs of pi-jev-auto-mode. Each saves to the user's own files."""

import os
from collections.abc import Mapping

from ..config import KEYS, Connection, Key, connect, lookup, save, verbs
from ..config.connection import store_key
from ..config.files import GATE_FILE, read_if_present, write_text
from ..errors import InputError
from ..jev.errors import JevError
from ..jev.judge import Jev, choose_backend
from ..jev.providers import choose_endpoint
from ..policies.gate.conditions import CONDITIONS
from ..policies.gate.settings import MAX_POLICY_CHARACTERS
from . import menu
from .context import HookContext

VERBS = {
    "status": "status: the gate's settings, and its judge",
    "on": "on: check tool calls",
    "off": "off: let every call run",
    "login": "login: check a TypeSafe key and store it",
    "logout": "logout: delete the stored key",
    "policy": "policy [edit|clear]: your own rules, in prose",
    "threshold": "threshold [edit | reset [CONDITION] | CONDITION PASS [REJECT]]",
    "uncertain": "uncertain [deny|ask|allow]: when the judge is unsure",
    "scope": "scope [all|matched]: which commands are judged",
    "display": "display [compact|full]: how records look",
}
SETTINGS = {"uncertain": "gate.uncertain", "scope": "gate.gateScope", "display": "gate.display"}


def run(context: HookContext, words: list[str], last: Mapping[str, float]) -> str | None:
    """`last` holds each condition's most recent probability."""
    match [word.lower() for word in words]:
        case [] | ["status"]:
            return _status(context)
        case ["on" | "off" as verb]:
            saved = verbs.change(KEYS["gate.enabled"], verb == "on", context.places)
            forced = verb == "off" and context.exchange.payload["forced"]
            return f"{saved} In this Pi, --jev-auto-mode keeps the gate on." if forced else saved
        case ["login"]:
            return _login(context)
        case ["logout"]:
            return _logout(context)
        case ["policy", *rest] if rest in ([], ["edit"], ["clear"]):
            return _policy(context, *rest)
        case ["threshold", *rest] if len(rest) <= 3:
            return _threshold(context, rest, last)
        case [verb] if verb in SETTINGS:
            return verbs.describe(context.config, KEYS[SETTINGS[verb]])
        case [verb, value] if verb in SETTINGS:
            return verbs.change(KEYS[SETTINGS[verb]], value, context.places)
    raise InputError("\n  ".join(["Usage: /jev-auto-mode", *VERBS.values()]))


def _status(context: HookContext) -> str:
    config = context.config
    usual = {"gate.enabled", *SETTINGS.values()}
    gates = [key for key in KEYS.values() if key.file == GATE_FILE]
    keys = [key for key in gates if key.name in usual or key.name in config.sources]
    note = f"{len(config.gate.policy):,} characters" if config.gate.policy else "none"
    return "\n".join(
        [
            f"The gate is {'on' if config.is_on('gate') else 'off'}.",
            verbs.columns([verbs.row(config, key) for key in keys]),
            f"Policy note: {note}",
            f"Judge: {verbs.judge_line(config, context.login)}",
            *config.notices,
            *config.hints,
        ]
    )


def _login(context: HookContext) -> str | None:
    connect(context.config)  # If the judge's address is in doubt, no key is asked for.
    options = context.config.options
    endpoint = choose_endpoint(
        provider=options.provider or "typesafe", url=options.base_url, model=options.model
    )
    if endpoint.provider != "typesafe":
        raise InputError(f"The provider is {endpoint.provider}. Use /login {endpoint.provider}.")
    if len(endpoint.key_variables) == 1:
        raise InputError(f"{endpoint.host} is not https, so only JEVC_API_KEY is sent to it.")
    key = (context.dialog("input", f"TypeSafe API key, for {endpoint.host}", "") or "").strip()
    if not key:
        return None
    try:
        with Jev(choose_backend("live", Connection(endpoint, key))) as judge:
            model = judge.within(10).check_key()
    except JevError as error:
        raise InputError(f"The key was not stored. {error}") from None
    store_key(context.places, key)
    winner = next((name for name in endpoint.key_variables if os.environ.get(name)), None)
    if options.judge_model:
        winner = "judgeModel"
    stored = f"{model} answered. The key is stored in {context.places.stored_key}."
    return f"{stored} {winner} is set, and is used first." if winner else stored


def _logout(context: HookContext) -> str | None:
    path = context.places.stored_key
    if not path.exists():
        return "No key is stored here. Pi's own /logout removes a key given to /login."
    if not context.dialog("confirm", "Delete the stored key?", str(path)):
        return None
    path.unlink()
    return f"Deleted. Judge: {verbs.judge_line(context.config, context.login)}"


def _policy(context: HookContext, action: str = "show") -> str | None:
    path = context.places.policy
    if action == "clear":
        if not context.dialog("confirm", "Delete the policy note?", str(path)):
            return None
        path.unlink(missing_ok=True)
        return "The policy note is deleted."
    note = read_if_present(path)
    if action == "show":
        return note.strip() or "There is no policy note. Write one: /jev-auto-mode policy edit"
    title = f"Your rules for the judge, in at most {MAX_POLICY_CHARACTERS:,} characters"
    edited = context.dialog("editor", title, note)
    if edited is None:
        return None
    write_text(path.resolve(), edited)
    return f"Saved in {path}."


def _threshold(context: HookContext, words: list[str], last: Mapping[str, float]) -> str | None:
    match words:
        case [] | ["list"]:
            return "\n".join(_table(context, last))
        case ["edit"]:
            heading, *rows = _table(context, last)
            if name := context.pick(f"  {heading}", dict(zip(rows, CONDITIONS, strict=True))):
                for key in _keys(name):
                    menu.edit(context, key, context.config.value(key))
            return None
        case ["reset", *names]:
            values = {key.name: None for name in names or CONDITIONS for key in _keys(name)}
        case [name, *numbers] if numbers:
            values = {k.name: k.parse(text) for k, text in zip(_keys(name), numbers, strict=False)}
        case _:
            raise InputError(f"Usage: /jev-auto-mode {VERBS['threshold']}")
    save(values, context.places)
    return "\n".join(_table(context.reloaded(), last))


def _keys(condition: str) -> tuple[Key, Key]:
    return lookup(f"thresholds.{condition}"), lookup(f"rejectThresholds.{condition}")


def _table(context: HookContext, last: Mapping[str, float]) -> list[str]:
    config = context.config
    rows = [["condition", "pass at", "reject at", "last"]]
    for name in CONDITIONS:
        bounds = [
            f"{config.value(key):g}" + (f" ({config.source(key)})" * (key.name in config.sources))
            for key in _keys(name)
        ]
        rows.append([name, *bounds, f"{last[name]:.2f}" if name in last else "-"])
    return verbs.columns(rows).split("\n")
