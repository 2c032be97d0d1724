"""`/jev`: the verbs of `pi-jev config`, and with no verb a menu over the same table of keys."""

from typing import Any

from ..config import KEYS, Key, verbs
from ..errors import InputError
from ..policies.routing import THINKING_LEVELS
from .visit import Visit

PROJECT_FLAGS = ("-l", "--local", "--project")
MODEL_KEYS = ("routing.cheap", "routing.strong")
SECTIONS = ("General", "Skills", "Gate", "Compaction", "Routing")
UNSET = "(unset)"


def run(visit: Visit, words: list[str]) -> str | None:
    typed_config = words[:1] == ["config"]
    words, project = without_flag(words[typed_config:])
    if words[:1] == ["set"] and len(words) > 2:
        words[2:] = [_unquoted(" ".join(words[2:]))]
    if words or typed_config or not visit.exchange.payload["has_ui"]:
        return verbs.run(words, visit.places, project, visit.login)
    return _menu(visit, project)


def without_flag(words: list[str]) -> tuple[list[str], bool]:
    """Take out `-l`. In the middle of a value, as in `["ls -l -a"]`, it is part of the value."""
    ends = {0, 1, 2, len(words) - 1}
    kept = [word for i, word in enumerate(words) if not (word in PROJECT_FLAGS and i in ends)]
    return kept, len(kept) < len(words)


def _unquoted(value: str) -> str:
    """No shell has removed the quotes, and a pattern that kept them would never match."""
    quote = value[0]
    enclosed = quote in "'\"" and value.find(quote, 1) == len(value) - 1
    return value[1:-1] if enclosed else value


def _menu(visit: Visit, project: bool) -> str | None:
    while True:
        scope = f"Save to: {'this project' if project else 'all projects'} (switch)"
        options = [*SECTIONS, scope, "Show all values", "Done"]
        choice = visit.dialog("select", "Jev settings", options)
        if choice == scope:
            project = not project
        elif choice in SECTIONS:
            _section(visit, choice, project)
        elif choice == "Show all values":
            return verbs.overview(visit.afresh().config, visit.login)
        else:
            return None


def _section(visit: Visit, section: str, project: bool) -> None:
    keys = [key for key in KEYS.values() if key.section == section.lower()]
    while True:
        config = visit.afresh().config
        rows = [verbs.row(config, key) for key in keys]
        labels = verbs.columns(rows).split("\n")
        key = visit.pick(section, dict(zip(labels, keys, strict=True)))
        if key is None:
            return
        edit(visit, key, config.value(key), project)


def edit(visit: Visit, key: Key, current: Any, project: bool = False) -> None:
    """Ask for a value and save it. A refused one is explained, and the menu stays open."""
    text = _ask(visit, key, current)
    if text is None or not text.strip():
        return
    try:
        value = None if text.strip() in (UNSET, "unset") else key.parse(text)
        visit.exchange.notify(verbs.change(key, value, visit.places, project))
    except InputError as error:
        visit.exchange.notify(str(error), "error")


def _ask(visit: Visit, key: Key, current: Any) -> str | None:
    title = f"{key.name}: {key.help}"
    answer: str | None
    if key.name in MODEL_KEYS:
        answer = _pick_model(visit, title)
    elif options := values_of(key):
        answer = visit.dialog("select", title, [*options, UNSET])
    else:
        hint = f"Now {verbs.shown(current)}. Type {verbs.accepted(key)}, or unset."
        answer = visit.dialog("input", f"{title}\n{hint}", "")
    return answer


def values_of(key: Key) -> tuple[str, ...]:
    return ("true", "false") if key.kind is bool else key.choices


def _pick_model(visit: Visit, title: str) -> str | None:
    """A provider first, if there are several: Pi's list cannot be searched, and may be long."""
    models = {model["ref"]: model for model in visit.models()}
    providers = sorted({ref.partition("/")[0] for ref in models})
    if len(providers) > 1:
        provider = visit.dialog("select", title, providers)
        if provider is None:
            return None
        models = {ref: model for ref, model in models.items() if ref.startswith(f"{provider}/")}
    ref: str | None = visit.dialog("select", title, [*sorted(models), UNSET])
    if ref not in models or not models[ref]["reasoning"]:
        return ref
    levels = {"(leave as it is)": ref} | {level: f"{ref}:{level}" for level in THINKING_LEVELS}
    chosen: str | None = visit.pick(f"Thinking level for {ref}", levels)
    return chosen
