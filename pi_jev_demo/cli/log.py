"""`pi-jev log`: the decisions recorded in Pi's sessions, and cases made from them."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..case_files import check_new, write_new
from ..config import Places
from ..config.files import read_object
from ..errors import InputError, printable
from ..evaluation.cases import DECISIONS, UNLABELLED, EvalCase, save_cases
from ..evaluation.sessions import Decided, distinct_cases, read_decisions
from ..files import Json
from ..jev.answers import STATED, Usage
from ..jev.wire import usage_of
from ..pi.hooks import BY_KIND
from ..policies.gate.conditions import CONDITIONS
from .options import JsonOption, emit_json, warn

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
    paths = paths or [newest_session(Places())]
    decided = [pair for pair in read_decisions(paths, warn) if only in (None, pair[0]["kind"])]
    if cases:
        typer.echo(printable(_write_cases(decided, cases)), err=as_json)
    if export:
        typer.echo(printable(_export(decided, export)), err=as_json)
    if as_json:
        for record, _ in decided:
            emit_json(record)
    elif not (cases or export):
        records = [record for record, _ in decided]
        count = f"{len(records)} decisions in {', '.join(map(str, paths))}"
        typer.echo(printable("\n".join([*map(_describe, records), *_totals(records), count])))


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
