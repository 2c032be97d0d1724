"""`/jev`: the verbs of `pi-jev config`, and with no verb a menu over the same table of keys."""

from typing import Any

from ..config import FEATURES, KEYS, Key, verbs
from ..errors import InputError
from ..jev.pi_models import judges
from ..policies.routing.turn import THINKING_LEVELS
from .context import HookContext

PROJECT_FLAGS = ("-l", "--local", "--project")
MODEL_KEYS = ("routing.cheap", "routing.strong")
JUDGE_KEY = "judgeModel"
SECTIONS = ("General", *map(str.capitalize, FEATURES))
UNSET = "(unset)"


def run(context: HookContext, words: list[str]) -> str | None:
    typed_config = words[:1] == ["config"]
    words, project = without_flag(words[typed_config:])
    if len(words) > 2 and words[0] in ("set", "add", "remove"):
        words[2:] = [_unquoted(" ".join(words[2:]))]
    if words or typed_config or not context.exchange.payload["has_ui"]:
        return verbs.run(words, context.places, project, context.login)
    return _menu(context, project)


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


def _menu(context: HookContext, project: bool) -> str | None:
    while True:
        scope = f"Save to: {'this project' if project else 'all projects'} (switch)"
        model = context.reloaded().config.options.judge_model
        judge = f"Judge: {model or 'choose a model in Pi'}"
        options = [*SECTIONS, judge, scope, "Show all values", "Done"]
        choice = context.dialog("select", "Jev settings", options)
        if choice == scope:
            project = not project
        elif choice == judge:
            edit(context, KEYS[JUDGE_KEY], model, project)
        elif choice in SECTIONS:
            _section(context, choice, project)
        elif choice == "Show all values":
            return verbs.overview(context.reloaded().config, context.login)
        else:
            return None


def _section(context: HookContext, section: str, project: bool) -> None:
    keys = [key for key in KEYS.values() if key.section == section.lower()]
    while True:
        config = context.reloaded().config
        rows = [verbs.row(config, key) for key in keys]
        labels = verbs.columns(rows).split("\n")
        key = context.pick(section, dict(zip(labels, keys, strict=True)))
        if key is None:
            return
        edit(context, key, config.value(key), project)


def edit(context: HookContext, key: Key, current: Any, project: bool = False) -> None:
    """Ask for a value and save it. A refused one is explained, and the menu stays open."""
    text = _ask(context, key, current)
    if text is None or not text.strip():
        return
    try:
        value = None if text.strip() in (UNSET, "unset") else key.parse(text)
        context.exchange.notify(verbs.change(key, value, context.places, project))
    except InputError as error:
        context.exchange.notify(str(error), "error")


def _ask(context: HookContext, key: Key, current: Any) -> str | None:
    title = f"{key.name}: {key.help}"
    answer: str | None
    if key.name in MODEL_KEYS:
        answer = _pick_model(context, title)
    elif key.name == JUDGE_KEY:
        answer = _pick_judge(context, title)
    elif options := values_of(key):
        answer = context.dialog("select", title, [*options, UNSET])
    else:
        hint = f"Now {verbs.shown(current)}. Type {verbs.accepted(key)}, or unset."
        answer = context.dialog("input", f"{title}\n{hint}", "")
    return answer


def values_of(key: Key) -> tuple[str, ...]:
    return ("true", "false") if key.kind is bool else key.choices


def _pick_by_provider(context: HookContext, title: str, labels: dict[str, str]) -> str | None:
    """A provider first, if there are several: Pi's list cannot be searched, and may be long."""
    providers = sorted({ref.partition("/")[0] for ref in labels})
    if len(providers) > 1:
        provider = context.dialog("select", title, providers)
        if provider is None:
            return None
        labels = {ref: label for ref, label in labels.items() if ref.startswith(f"{provider}/")}
    ref: str | None = context.pick(title, {v: k for k, v in labels.items()} | {UNSET: UNSET})
    return ref


def _pick_judge(context: HookContext, title: str) -> str | None:
    labels = {ref: f"{ref} ({kind})" for ref, kind in judges(context.exchange.call).items()}
    return _pick_by_provider(
        context, f"{title}\nIt will be sent your prompts and commands.", labels
    )


def _pick_model(context: HookContext, title: str) -> str | None:
    models = {model["ref"]: model for model in context.models()}
    ref = _pick_by_provider(context, title, {ref: ref for ref in sorted(models)})
    if ref is None or ref not in models or not models[ref]["reasoning"]:
        return ref
    levels = {"(leave as it is)": ref} | {level: f"{ref}:{level}" for level in THINKING_LEVELS}
    chosen: str | None = context.pick(f"Thinking level for {ref}", levels)
    return chosen
