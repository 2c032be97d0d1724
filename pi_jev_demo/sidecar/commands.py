"""The commands that a user types in Pi, and what completes them."""

import re
from collections.abc import Mapping

from ..config import KEYS, verbs
from ..jev.pi_models import judges
from ..policies.gate.conditions import CONDITIONS
from . import auto_mode, demo, menu
from .context import HookContext


def run(context: HookContext, command: str, text: str, last: Mapping[str, float]) -> None:
    """Run the command, and show its reply. `last` holds each condition's newest probability."""
    match command:
        case "jev":
            reply = menu.run(context, text.split())
        case "jev-auto-mode":
            reply = auto_mode.run(context, text.split(), last)
        case _:
            reply = demo.run(context, command, text.strip())
    if reply:
        context.exchange.notify(reply)


def complete(context: HookContext, command: str, text: str) -> list[dict[str, str]]:
    """Pi replaces all of `text` with an item's value, so each repeats the words before it."""
    before, space, word = text.rpartition(" ")
    words = before.split()
    options = {"jev": _after_jev, "jev-auto-mode": _after_auto_mode}.get(command)
    found = options(context, words) if options else {}
    if word in found:
        return []  # With a list open, Enter would complete a word instead of running the command.
    return [
        {"value": f"{before}{space}{option}", "label": option, "description": description}
        for option, description in found.items()
        if re.search(rf"(^|[./]){re.escape(word)}", option, re.IGNORECASE)
    ]


def _after_jev(context: HookContext, words: list[str]) -> Mapping[str, str]:
    match [word for word in words if word not in ("config", *menu.PROJECT_FLAGS)]:
        case []:
            return verbs.VERBS
        case ["get" | "set" | "unset"]:
            return {key.name: key.help for key in KEYS.values()}
        case ["add" | "remove"]:
            return {key.name: key.help for key in KEYS.values() if key.kind is tuple}
        case ["set", menu.JUDGE_KEY]:
            return judges(context.exchange.call)
        case ["set", name] if name in menu.MODEL_KEYS:
            return {model["ref"]: "" for model in context.models()}
        case ["set", name] if name in KEYS:
            return dict.fromkeys(menu.values_of(KEYS[name]), "")
    return {}


def _after_auto_mode(context: HookContext, words: list[str]) -> Mapping[str, str]:
    match words:
        case []:
            return auto_mode.VERBS
        case ["policy"]:
            return dict.fromkeys(["edit", "clear"], "")
        case ["threshold"]:
            return dict.fromkeys(["list", "edit", "reset", *CONDITIONS], "")
        case ["threshold", "reset"]:
            return dict.fromkeys(CONDITIONS, "")
        case [verb] if verb in auto_mode.SETTINGS:
            return dict.fromkeys(KEYS[auto_mode.SETTINGS[verb]].choices, "")
    return {}
