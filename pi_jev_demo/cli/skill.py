"""`pi-jev skill`: which skill a task would be given."""

from pathlib import Path
from typing import Annotated

import typer

from ..jev.answers import label_fields
from ..policies.skills import BUNDLED, Task, load_skills
from .hooks import HooksOption, decide, settings_with
from .options import JsonOption, JudgeOption, emit_json, get_judge

app = typer.Typer()


@app.command()
def skill(
    task: Annotated[str, typer.Argument(help="The task, in English or Chinese.")],
    folder: Annotated[
        Path | None,
        typer.Option("--skills", help="A folder of NAME/SKILL.md. By default, the bundled skills."),
    ] = None,
    hooks_file: HooksOption = None,
    judge: JudgeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say which skill fits a task, if any. Loads nothing."""
    from ..display.views import view
    from ..errors import printable

    skills, warnings = load_skills(folder or BUNDLED)
    for warning in warnings:
        typer.echo(printable(warning), err=True)
    jev = get_judge(judge, own_file=folder is not None)
    (decision,) = decide("pick_skill", [Task(task, skills)], settings_with(hooks_file), jev)
    if as_json:
        emit_json(decision.record() | label_fields(decision.judge) | {"skill": decision.skill})
    else:
        typer.echo(view(decision))
    if decision.notice:
        raise typer.Exit(1)
