"""`pi-jev log`: the decisions recorded in Pi's sessions, and cases made from them."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from ..calibration.files import check_new, write_new
from ..config import Places
from ..config.files import read_object
from ..errors import InputError, printable
from ..evaluation.cases import UNLABELLED, EvalCase, save_cases
from ..evaluation.sessions import Decided, distinct_cases, read_decisions
from ..files import Json
from ..jev.answers import STATED, Usage
from ..jev.wire import usage_of
from ..policies.gate.conditions import CONDITIONS
from .options import JsonOption, emit_json, warn

app = typer.Typer()


@app.command()
def log(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="SESSIONS",
            help="Pi sessions, or folders of them. By default, this folder's newest session.",
        ),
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
    """List the decisions in Pi's sessions, or write them out to be labelled."""
    for new in filter(None, (cases, export)):
        check_new(new)
    paths = paths or [newest_session(Places())]
    decided = read_decisions(paths, warn)
    if cases:
        typer.echo(printable(_write_cases(decided, cases)), err=as_json)
    if export:
        typer.echo(printable(_export(decided, export)), err=as_json)
    if as_json:
        for record, _ in decided:
            emit_json(record)
    elif not (cases or export):
        lines = [_describe(record) for record, _ in decided]
        live = (usage_of(record) for record, _ in decided if record.get("judge") == "live")
        if (used := sum(live, Usage())).input_tokens:
            lines.append(f"The live judge's answers took {used}.")
        total = f"{len(decided)} decisions in {', '.join(map(str, paths))}"
        typer.echo(printable("\n".join([*lines, total])))


def newest_session(places: Places) -> Path:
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


def _write_cases(decided: Decided, path: Path) -> str:
    cases = distinct_cases(decided, warn)
    if not cases:
        raise InputError(
            "There is no gate, skill or route decision here. Give sessions in which pi-jev ran."
        )
    save_cases(cases, path)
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
                # A record does not hold the wording of a user's own question.
                "question": CONDITIONS[name].question if name in CONDITIONS else name,
                "probability": answer["noul"],
                "label": None,
                "intent": case.intent if case else None,
                "model": record.get("model"),
                "stated": record.get("stated", False),
            }
