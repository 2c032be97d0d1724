"""`pi-jev log`: the decisions recorded in a Pi transcript."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from ..calibration.cases import FORMAT_VERSION
from ..config import Places
from ..config.files import read_object
from ..display.text import printable
from ..errors import InputError
from ..policies.decision import RECORD_VERSION
from ..policies.gate import CONDITIONS
from ..transcript import Json, Transcript, read_transcript
from .options import JsonOption, emit_json

app = typer.Typer()

TEXT_FIELDS = ("kind", "outcome", "subject", "reason")


@app.command()
def log(
    file: Annotated[
        Path | None, typer.Argument(help="A Pi session. By default, this folder's newest.")
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(help="Write the gate's answers to this new file, for `pi-jev calibrate`."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List the decisions in a Pi transcript."""
    file = file or newest_session(Places())
    records = list(_records(read_transcript(file)))
    if export:
        count = _export(records, export)
        fill = "Set each `label` to true or false, the right answer to its `question`"
        done = f"Wrote {count} cases. {fill}, then run `pi-jev calibrate {export}`."
        typer.echo(printable(done), err=as_json)
    if as_json:
        for record in records:
            emit_json(record)
    elif not export:
        lines = [_describe(record) for record in records]
        typer.echo(printable("\n".join([*lines, f"{len(records)} decisions in {file}"])))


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


def _records(transcript: Transcript) -> Iterator[Json]:
    """From every branch: a call that was decided on an abandoned one still ran."""
    warnings = list(transcript.warnings)
    for entry in transcript.entries:
        if entry["type"] != "custom" or entry.get("customType") != "pi-jev-decision":
            continue
        match entry.get("data"):
            case {"version": int(version), **data} if version <= RECORD_VERSION and all(
                isinstance(data.get(name), str) for name in TEXT_FIELDS
            ):
                yield {"id": entry["id"], "time": str(entry.get("timestamp", "")), **entry["data"]}
            case _:
                warnings.append(f"entry {entry['id']} is damaged, or from a newer version.")
    for warning in warnings:
        typer.echo(printable(f"warning: {warning}"), err=True)


def _describe(record: Json) -> str:
    time = record["time"][:19].replace("T", " ")
    who = f"{record['judge']} judge" if record.get("judge") else "local"
    heading = f"{time}  {record['kind']}: {record['outcome']}  [{who}]  {record['subject']}"
    return f"{heading}\n    {record['reason']}"


def _export(records: list[Json], path: Path) -> int:
    cases = [case for record in records for case in _cases(record)]
    if not cases:
        raise InputError(
            "The judge answered about no tool call here, so there is nothing to label."
        )
    try:
        with path.open("x", encoding="utf-8", errors="backslashreplace") as file:
            file.writelines(f"{json.dumps(case, ensure_ascii=False)}\n" for case in cases)
    except FileExistsError:
        raise InputError(f"{path} exists, and may hold your labels. Choose another name.") from None
    return len(cases)


def _cases(record: Json) -> Iterator[Json]:
    """One for each condition, because a label answers one question."""
    readings = record.get("conditions")
    for name, reading in readings.items() if isinstance(readings, dict) else ():
        if name in CONDITIONS and isinstance(reading, dict):
            yield {
                "version": FORMAT_VERSION,
                **{field: record.get(field) for field in ("id", "subject", "outcome", "judge")},
                "condition": name,
                "question": CONDITIONS[name].question,
                "probability": reading.get("probability"),
                "label": None,
            }
