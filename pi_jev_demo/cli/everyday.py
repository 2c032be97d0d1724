"""The commands for everyday Pi: `install`, `uninstall`, `config`, `trust` and `log`."""

import json
import os
import re
import shlex
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..assembly import NO_JUDGE, own_hooks
from ..case_files import check_new, write_new
from ..config import (
    FEATURES,
    KEYS,
    Config,
    Places,
    connect,
    load,
    lookup,
    save,
    trust_project,
    verbs,
)
from ..config.connection import advice_to_connect, saved_login, without_a_judge
from ..config.files import read_object
from ..config.keys import HOOKS_FILE
from ..config.trust import read_code
from ..errors import InputError, PiJevError
from ..evaluation.cases import DECISIONS, UNLABELLED, EvalCase, save_cases
from ..evaluation.sessions import Decided, distinct_cases, read_decisions
from ..files import Json
from ..jev.answers import STATED, Usage
from ..jev.fitness import why_unfit
from ..jev.wire import usage_of
from ..pi.hooks import BY_KIND
from ..pi.install import users_pi
from ..policies.gate.conditions import CONDITIONS
from ..sidecar import registration
from .options import JsonOption, LocalOption, emit_json, say, settings, warn

# Installing


def install(
    project: LocalOption = False,
    hooks_file: Annotated[
        Path | None, typer.Option("--hooks", help="Also use this Python file of your own hooks.")
    ] = None,
) -> None:
    """Add skill selection, the gate, compaction and routing to your everyday Pi."""
    if hooks_file:  # A broken one would block every call, so it is tried first.
        own_hooks(load().with_hooks_file(hooks_file), NO_JUDGE)
    pi, places = users_pi(say), Places()
    record = registration.install(pi, places, project)
    if hooks_file:
        save({"hooksFile": str(hooks_file)}, project=project)
    typed = shutil.which("pi")
    start = "pi" if typed and Path(typed).samefile(pi.argv[0]) else shlex.join(pi.standalone)
    undo = "pi-jev uninstall -l" if project else "pi-jev uninstall"
    lines = [
        f"Installed for {_scope(project)}, in {places.agent / registration.FOLDER}.",
        f"Pi {pi.version} loads it, and its Python answers.",
        *([f"It is on in {_where(record)}."] if project else []),
        "",
        disclosure(settings()),
        "",
        f"Start Pi with `{start}`. /jev has the settings, and `{undo}` undoes this.",
    ]
    say(*lines)


def uninstall(project: LocalOption = False) -> None:
    """Take the extension out of Pi. The settings, policy note and stored key stay."""
    places, scope = Places(), _scope(project)
    was_on = registration.is_registered(places, project)
    record = registration.uninstall(places, project)
    lines = [f"Uninstalled for {scope}." if was_on else f"It was not installed for {scope}."]
    if record.everywhere or record.projects:
        rest = "`pi-jev uninstall`" if record.everywhere else "`pi-jev uninstall -l` there"
        lines.append(f"It is still on in {_where(record)}. To end that, run {rest}.")
    say(*lines, f"Your settings stay in {places.agent}.")


def _scope(project: bool) -> str:
    return "this project" if project else "all projects"


def _where(record: registration.Record) -> str:
    return "every project" if record.everywhere else f"{', '.join(record.projects)} and below"


# What is sent, and where. `docs/privacy.md` has the limits.

SENT = {
    "skills": "each prompt, and the names and descriptions of your skills",
    "gate": "a command or path that local rules cannot pass, your recent prompts and policy note",
    "compaction": "recent prompts, and the two ends of each tool call's input and output",
    "routing": "each prompt, once routing.cheap or routing.strong is set",
}
SENT_BY_THRESHOLD = "the text of the conversation, and the start of each tool call's input"
THROUGH_PI = (
    "That model's provider receives this, and charges for it as usual. "
    f"A chat model's probabilities are {STATED}."
)


def disclosure(config: Config) -> str:
    """The judge, what each feature sends to it, and what happens while there is none."""
    sent = dict(SENT)
    if config.compaction.strategy == "threshold":
        sent["compaction"] = SENT_BY_THRESHOLD
    rows = [(f"  {f}", sent[f] if config.is_on(f) else "nothing: it is off") for f in FEATURES]
    if config.hooks_file:
        rows.append(("  your hooks", f"what {config.hooks_file} chooses; redacting is up to it"))
    login = saved_login(config.places)
    lines = [
        f"Judge: {verbs.judge_line(config, login)}",
        "Sent to the judge, after secrets of known shapes are redacted:",
        verbs.columns(rows),
    ]
    with suppress(PiJevError):  # The first line has said why.
        connection = connect(config, login)
        why = why_unfit(connection.name) if connection.usable else advice_to_connect(config.places)
        if why:
            screens = "screen_result" in own_hooks(config, NO_JUDGE)
            lines += [without_a_judge(config, screens), why]
        elif connection.model:
            lines.append(THROUGH_PI)
    return "\n".join(lines)


# Settings


def config_command(
    words: Annotated[list[str] | None, typer.Argument(metavar="[VERB] [KEY] [VALUE]")] = None,
    project: LocalOption = False,
    as_json: JsonOption = False,
) -> None:
    """Show the settings and where each comes from, or change one."""
    places = Places()
    text = verbs.run(words or [], places, project, saved_login(places))
    config = settings()
    if as_json:
        names = [word for word in words or [] if word not in (*verbs.VERBS, "help", "clear")]
        named = [lookup(names[0])] if names else KEYS.values()
        emit_json({k.name: {"value": config.value(k), "source": config.source(k)} for k in named})
    else:
        say(text)
    if config.unreadable and not (verbs.VERBS.keys() - {"get"}) & set(words or []):
        raise typer.Exit(1)


def trust(
    revoke: Annotated[bool, typer.Option("--revoke", help="Stop trusting them.")] = False,
) -> None:
    """Trust this project's .pi/jev*.json and its hooks file, as they are now."""
    places = Places()
    files = trust_project(places, trusted=not revoke)
    if not files:
        raise InputError(f"There is no jev.json or jev-auto-mode.json in {places.project / '.pi'}.")
    for path, values in files.items():
        heading = f"No longer trusted: {path}" if revoke else f"Trusted until it changes: {path}"
        lines = [f"  {key.name} = {verbs.shown(value)}" for key, value in values.items()]
        if isinstance(values.get(HOOKS_FILE), str):
            code = read_code(places.named(values[HOOKS_FILE], project=True))
            lines += [f"  which imports {module.path}" for module in code.beside.values()]
            lines.append("  That is code, and will run as you. If it changes, calls are blocked.")
        say(heading, *lines)
    settings()


# The log

Only = StrEnum("Only", list(BY_KIND))  # type: ignore[misc]


def log(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="SESSIONS",
            help="Pi sessions, or folders of them. By default, this folder's newest session.",
        ),
    ] = None,
    only: Annotated[
        Only | None, typer.Option(case_sensitive=False, help="Only this decision's records.")
    ] = None,
    cases: Annotated[
        Path | None,
        typer.Option(help="Write each distinct decision to this new file, for `pi-jev eval`."),
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(help="Write the gate's answers to this new file, for `pi-jev calibrate`."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List the decisions in Pi's sessions with their totals, or write them out to be labelled."""
    for new in filter(None, (cases, export)):
        check_new(new)
    paths = paths or [_newest_session(Places())]
    decided = [pair for pair in read_decisions(paths, warn) if only in (None, pair[0]["kind"])]
    if cases:
        say(_write_cases(decided, cases), err=as_json)
    if export:
        say(_export(decided, export), err=as_json)
    if as_json:
        for record, _ in decided:
            emit_json(record)
    elif not (cases or export):
        records = [record for record, _ in decided]
        count = f"{len(records)} decisions in {', '.join(map(str, paths))}"
        say(*map(_describe, records), *_totals(records), count)


def _newest_session(places: Places) -> Path:
    folder = _session_folder(places)
    for path in sorted(folder.glob("*.jsonl"), key=lambda path: -path.stat().st_mtime):
        if _started_in(path, places.cwd):  # A folder that the user chose holds every project's.
            return path
    raise InputError(
        f"There is no Pi session in {folder} for {places.cwd}. Give a file: `pi-jev log FILE`."
    )


def _session_folder(places: Places) -> Path:
    chosen = os.environ.get("PI_CODING_AGENT_SESSION_DIR")
    for project in (True, False):
        chosen = chosen or read_object(places.file("settings.json", project)).get("sessionDir")
    if chosen:
        return places.cwd / Path(str(chosen)).expanduser()
    name = re.sub(r"[/\\:]", "-", re.sub(r"^[/\\]", "", str(places.cwd)))  # as Pi names it
    return places.agent / "sessions" / f"--{name}--"


def _started_in(session: Path, cwd: Path) -> bool:
    with session.open("rb") as file:
        try:
            return Path(json.loads(file.readline())["cwd"]) == cwd
        except (ValueError, LookupError, TypeError):
            return False


def _describe(record: Json) -> str:
    time = record["time"][:19].replace("T", " ")
    who = "local"
    if judge := record.get("judge"):
        model = None if judge == "simulated" else record.get("model")
        who = ", ".join(map(str, filter(None, (f"{judge} judge", model))))
        who += f" ({STATED})" if record.get("stated") else ""
    heading = f"{time}  {record['kind']}: {record['outcome']}  [{who}]  {record['subject']}"
    return f"{heading}\n    {record['reason']}"


def _totals(records: list[Json]) -> Iterator[str]:
    """Each kind of judge has a line of its own, because only a live one's tokens are paid for."""
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    judged = defaultdict(list)
    for record in records:
        outcomes[record["kind"]][record["outcome"]] += 1
        if judge := record.get("judge"):
            judged[str(judge)].append(record)
    yield "\nTotals" if records else "Totals"
    for kind, counts in outcomes.items():
        yield f"  {kind}: {', '.join(f'{n:,} {outcome}' for outcome, n in counts.most_common())}"
    asked = sum(bool(r.get("asked_user")) and not r.get("remembered") for r in records)
    yield f"  questions asked of you: {asked:,}"
    for judge, own in judged.items():
        # An older record does not count its requests, and most decisions make one.
        requests = sum(_count(r.get("requests", int(bool(r.get("answers"))))) for r in own)
        failed = sum(not record.get("answers") for record in own)
        seconds = sum(_count(record.get("ms")) for record in own) / 1000
        sent = f"{requests:,} answered, {failed:,} failed" if failed else f"{requests:,} answered"
        used = sum(map(usage_of, own), Usage())
        yield f"  requests to the {judge} judge: {sent}; {used}; time {seconds:,.2f} s"
    if not judged:
        yield "  requests: 0; 0 tokens; time 0 s"


def _count(value: object) -> int:
    return value if isinstance(value, int) and 0 <= value < 10**12 else 0


def _write_cases(decided: Decided, path: Path) -> str:
    cases = distinct_cases(decided, warn)
    if not cases:
        raise InputError(
            f"There is no decision here that `eval` scores: {', '.join(DECISIONS)}. "
            "Give sessions in which pi-jev ran."
        )
    save_cases(cases, path)
    if any(case.text or case.calls for case in cases):
        warn(f"{path} holds the output of tools, and so of files. Read it before you share it.")
    labelled = sum(case.expect != UNLABELLED for case in cases)
    return (
        f"Wrote {len(cases)} cases, {labelled} of them labelled by your own Yes or No. "
        f'Replace each "?" in `expect` with the right answer, then run `pi-jev eval {path}`.'
    )


def _export(decided: Decided, path: Path) -> str:
    """A repeat is left out, because `calibrate` would count it as more evidence."""
    rows: dict[object, Json] = {}
    for record, case in decided:
        for row in _answers(record, case):
            call = repr(case.input) if case else row["subject"]
            rows.setdefault((call, row["intent"], row["model"], row["condition"]), row)
    if not rows:
        raise InputError(
            "The judge answered about no tool call here, so there is nothing to label."
        )
    write_new(path, rows.values())
    fill = "Set each `label` to true or false, the right answer to its `question`"
    return f"Wrote {len(rows)} cases. {fill}, then run `pi-jev calibrate {path}`."


def _answers(record: Json, case: EvalCase | None) -> Iterator[Json]:
    """One row for each yes/no question of a gate, because a label answers one question."""
    answers = record.get("answers") if record["kind"] == "gate" else None
    for name, answer in answers.items() if isinstance(answers, dict) else ():
        if isinstance(answer, dict) and "noul" in answer:
            yield {
                **{field: record.get(field) for field in ("id", "subject", "outcome", "judge")},
                "condition": name,
                # A record does not hold the wording of a hook's own question.
                "question": CONDITIONS[name].question if name in CONDITIONS else name,
                "probability": answer["noul"],
                "label": None,
                "intent": case.intent if case else None,
                "model": record.get("model"),
                "stated": record.get("stated", False),
            }
