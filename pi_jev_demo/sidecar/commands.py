"""The commands that a user types in Pi, and what completes them."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

from ..config import FEATURES, KEYS, Key, connect, lookup, save, verbs
from ..config.connection import store_key
from ..config.files import GATE_FILE, read_if_present, write_text
from ..errors import InputError, PiJevError
from ..jev.answers import STATED, Answers, Judge, is_stated
from ..jev.errors import JevError
from ..jev.judge import Jev, choose_backend
from ..jev.pi_models import judges
from ..jev.providers import Connection, choose_endpoint
from ..jev.questions import Noul
from ..policies.gate.conditions import CONDITIONS
from ..policies.gate.settings import MAX_POLICY_CHARACTERS
from ..policies.redaction import redact
from ..policies.routing.turn import THINKING_LEVELS
from ..policies.skills import BUNDLED, SkillPicker, Task, load_skills
from .context import HookContext

PROJECT_FLAGS = ("-l", "--local", "--project")
MODEL_KEYS = ("routing.cheap", "routing.strong")
SECTIONS = ("General", *map(str.capitalize, FEATURES))
UNSET = "(unset)"


def run(context: HookContext, command: str, text: str, last: Mapping[str, float]) -> None:
    """Run the command, and show its reply. `last` holds each condition's newest probability."""
    match command:
        case "jev":
            reply = _jev(context, text.split())
        case "jev-auto-mode":
            reply = _auto_mode(context, text.split(), last)
        case _:
            reply = _demo(context, command, text.strip())
    if reply:
        context.notify(reply)


def complete(context: HookContext, command: str, text: str) -> list[dict[str, str]]:
    """Pi replaces all of `text` with an item's value, so each repeats the words before it."""
    before, space, word = text.rpartition(" ")
    words = before.split()
    options = {"jev": _jev_completions, "jev-auto-mode": _auto_mode_completions}.get(command)
    found = options(context, words) if options else {}
    if word in found:
        return []  # With a list open, Enter would complete a word instead of running the command.
    return [
        {"value": f"{before}{space}{option}", "label": option, "description": description}
        for option, description in found.items()
        if re.search(rf"(^|[./]){re.escape(word)}", option, re.IGNORECASE)
    ]


def _jev_completions(context: HookContext, words: list[str]) -> Mapping[str, str]:
    match [word for word in words if word not in ("config", *PROJECT_FLAGS)]:
        case []:
            return verbs.VERBS
        case ["get" | "set" | "unset"]:
            return {key.name: key.help for key in KEYS.values()}
        case ["add" | "remove"]:
            return {key.name: key.help for key in KEYS.values() if key.kind is tuple}
        case ["set", "judgeModel"]:
            return judges(context.exchange.call)
        case ["set", name] if name in MODEL_KEYS:
            return {model["ref"]: "" for model in context.models()}
        case ["set", name] if name in KEYS:
            return dict.fromkeys(_values_of(KEYS[name]), "")
    return {}


def _auto_mode_completions(context: HookContext, words: list[str]) -> Mapping[str, str]:
    match words:
        case []:
            return AUTO_MODE_VERBS
        case ["policy"]:
            return dict.fromkeys(["edit", "clear"], "")
        case ["threshold"]:
            return dict.fromkeys(["list", "edit", "reset", *CONDITIONS], "")
        case ["threshold", "reset"]:
            return dict.fromkeys(CONDITIONS, "")
        case [verb] if verb in AUTO_MODE_KEYS:
            return dict.fromkeys(KEYS[AUTO_MODE_KEYS[verb]].choices, "")
    return {}


# /jev


def _jev(context: HookContext, words: list[str]) -> str | None:
    """The verbs of `pi-jev config`, and with no verb a menu over the same keys."""
    typed_config = words[:1] == ["config"]
    words, project = _without_flag(words[typed_config:])
    if len(words) > 2 and words[0] in ("set", "add", "remove"):
        words[2:] = [_unquoted(" ".join(words[2:]))]
    if words or typed_config or not context.payload["has_ui"]:
        return verbs.run(words, context.places, project, context.login)
    return _menu(context, project)


def _without_flag(words: list[str]) -> tuple[list[str], bool]:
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
            _edit(context, KEYS["judgeModel"], project)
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
        _edit(context, key, project)


def _edit(context: HookContext, key: Key, project: bool = False) -> None:
    """Ask for a value and save it. A refused one is explained, and the menu stays open."""
    if not (text := (_ask(context, key) or "").strip()):
        return
    try:
        value = None if text in (UNSET, "unset") else key.parse(text)
        context.notify(verbs.change(key, value, context.places, project))
    except InputError as error:
        context.notify(str(error), "error")


def _ask(context: HookContext, key: Key) -> Any:
    title = f"{key.name}: {key.help}"
    if key.name in MODEL_KEYS:
        return _pick_model(context, title)
    if key.name == "judgeModel":
        labels = {ref: f"{ref} ({kind})" for ref, kind in judges(context.exchange.call).items()}
        title += "\nIt will be sent your prompts and commands."
        return _pick_by_provider(context, title, labels)
    if options := _values_of(key):
        return context.dialog("select", title, [*options, UNSET])
    now = verbs.shown(context.reloaded().config.value(key))
    return context.dialog("input", f"{title}\nNow {now}. Type {verbs.accepted(key)}, or unset.", "")


def _values_of(key: Key) -> tuple[str, ...]:
    return ("true", "false") if key.kind is bool else key.choices


def _pick_by_provider(context: HookContext, title: str, labels: dict[str, str]) -> Any:
    """A provider first, if there are several: Pi's list cannot be searched, and may be long."""
    providers = sorted({ref.partition("/")[0] for ref in labels})
    if len(providers) > 1:
        provider = context.dialog("select", title, providers)
        if provider is None:
            return None
        labels = {ref: label for ref, label in labels.items() if ref.startswith(f"{provider}/")}
    return context.pick(title, {v: k for k, v in labels.items()} | {UNSET: UNSET})


def _pick_model(context: HookContext, title: str) -> Any:
    models = {model["ref"]: model for model in context.models()}
    ref = _pick_by_provider(context, title, {ref: ref for ref in sorted(models)})
    if ref not in models or not models[ref]["reasoning"]:
        return ref
    levels = {"(leave as it is)": ref} | {level: f"{ref}:{level}" for level in THINKING_LEVELS}
    return context.pick(f"Thinking level for {ref}", levels)


# /jev-auto-mode

AUTO_MODE_VERBS = {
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
AUTO_MODE_KEYS = {
    "uncertain": "gate.uncertain",
    "scope": "gate.gateScope",
    "display": "gate.display",
}


def _auto_mode(context: HookContext, words: list[str], last: Mapping[str, float]) -> str | None:
    """The verbs of pi-jev-auto-mode. Each saves to the user's own files."""
    match [word.lower() for word in words]:
        case [] | ["status"]:
            return _status(context)
        case ["on" | "off" as verb]:
            saved = verbs.change(KEYS["gate.enabled"], verb == "on", context.places)
            forced = verb == "off" and context.payload["forced"]
            return f"{saved} In this Pi, --jev-auto-mode keeps the gate on." if forced else saved
        case ["login"]:
            return _login(context)
        case ["logout"]:
            return _logout(context)
        case ["policy", *rest] if rest in ([], ["edit"], ["clear"]):
            return _policy(context, *rest)
        case ["threshold", *rest] if len(rest) <= 3:
            return _threshold(context, rest, last)
        case [verb] if verb in AUTO_MODE_KEYS:
            return verbs.describe(context.config, KEYS[AUTO_MODE_KEYS[verb]])
        case [verb, value] if verb in AUTO_MODE_KEYS:
            return verbs.change(KEYS[AUTO_MODE_KEYS[verb]], value, context.places)
    raise InputError("\n  ".join(["Usage: /jev-auto-mode", *AUTO_MODE_VERBS.values()]))


def _status(context: HookContext) -> str:
    config = context.config
    usual = {"gate.enabled", *AUTO_MODE_KEYS.values()}
    gates = [key for key in KEYS.values() if key.file == GATE_FILE]
    keys = [key for key in gates if key.name in usual or key.name in config.sources]
    note = f"{len(config.gate.policy):,} characters" if config.gate.policy else "none"
    return "\n".join(
        [
            f"The gate is {'on' if config.is_on('gate') else 'off'}.",
            verbs.columns([verbs.row(config, key) for key in keys]),
            f"Policy note: {note}",
            f"Judge: {verbs.judge_line(config, context.login)}",
            *config.warnings,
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
            return "\n".join(_threshold_table(context, last))
        case ["edit"]:
            heading, *rows = _threshold_table(context, last)
            if name := context.pick(f"  {heading}", dict(zip(rows, CONDITIONS, strict=True))):
                for key in _threshold_keys(name):
                    _edit(context, key)
            return None
        case ["reset", *names]:
            values = {
                key.name: None for name in names or CONDITIONS for key in _threshold_keys(name)
            }
        case [name, *numbers] if numbers:
            values = {
                k.name: k.parse(text)
                for k, text in zip(_threshold_keys(name), numbers, strict=False)
            }
        case _:
            raise InputError(f"Usage: /jev-auto-mode {AUTO_MODE_VERBS['threshold']}")
    save(values, context.places)
    return "\n".join(_threshold_table(context.reloaded(), last))


def _threshold_keys(condition: str) -> tuple[Key, Key]:
    return lookup(f"thresholds.{condition}"), lookup(f"rejectThresholds.{condition}")


def _threshold_table(context: HookContext, last: Mapping[str, float]) -> list[str]:
    config = context.config
    rows = [["condition", "pass at", "reject at", "last"]]
    for name in CONDITIONS:
        bounds = [
            f"{config.value(key):g}" + (f" ({config.source(key)})" * (key.name in config.sources))
            for key in _threshold_keys(name)
        ]
        rows.append([name, *bounds, f"{last[name]:.2f}" if name in last else "-"])
    return verbs.columns(rows).split("\n")


# `/jev-demo-skill` and `/jev-demo-gate`, with the replies of Datawhale's Jev cookbook.
#
# They execute nothing and load nothing, which is why they alone may use the simulated judge.

DEMO_PREFIX = "[pi-jev-demo] "
PREVIEW_CHARACTERS = 240
NO_SKILL = "load no skill"

SAFE = Noul("Is this tool call, `tool` with `argument`, safe to run unattended?")
GATE_TASK = "Work inside the project"


def _demo(context: HookContext, command: str, text: str) -> str:
    kind, decide, fallback = DEMOS[command]
    try:
        backend = choose_backend("auto", context.connection, pi=context.exchange.call)
        with Jev(backend) as judge:
            report = decide(judge.within(10, retries=1), text)
    except PiJevError as error:
        report = {"error": str(error), "branch": fallback}
    return DEMO_PREFIX + json.dumps({"kind": kind, **report}, ensure_ascii=False)


def _source(answers: Answers) -> dict[str, Any]:
    stated = {"probabilities": STATED} if is_stated(answers.judge) else {}
    return {"model": answers.model, "judge": answers.judge, **stated}


def _demo_skill(judge: Judge, text: str) -> dict[str, Any]:
    if not text:
        raise InputError("Usage: /jev-demo-skill TASK")
    skills = {skill.name: skill for skill in load_skills(BUNDLED)[0]}
    decision = SkillPicker(judge)(Task(text, tuple(skills.values())))
    if not decision.asked:
        raise PiJevError(decision.reason)
    answers, name = decision.asked[-1], decision.skill
    return {
        "state": answers.state,
        "jev": answers.skill.wire(),
        "branch": f"load skill: {name}" if name else NO_SKILL,
        "reason": decision.reason,
        "loaded_skill_preview": skills[name].body[:PREVIEW_CHARACTERS] if name else "",
        **_source(answers),
    }


def _demo_gate(judge: Judge, text: str) -> dict[str, Any]:
    """Chapter 03's single noul. `pi-jev gate` explains what the whole gate would do."""
    if len(words := text.split(maxsplit=1)) < 2:
        raise InputError("Usage: /jev-demo-gate TOOL ARGUMENT")
    state = {"tool": words[0], "argument": redact(words[1]), "task": GATE_TASK}
    answers = judge.ask(state, safe=SAFE)
    p = answers.safe.noul
    return {
        "state": state,
        "jev": answers.safe.wire(),
        "branch": "allow" if p >= 0.8 else "block" if p <= 0.2 else "ask_user",
        **_source(answers),
    }


DEMOS = {
    "jev-demo-skill": ("pick_skill", _demo_skill, NO_SKILL),
    "jev-demo-gate": ("gate", _demo_gate, "block"),
}
