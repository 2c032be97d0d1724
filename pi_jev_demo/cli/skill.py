"""`pi-jev skill`: which skill a task would be given."""

from pathlib import Path
from typing import Annotated

import typer

from ..policies.skills import BUNDLED, SkillPicker, Task, load_skills
from .config import settings
from .options import JsonOption, JudgeOption, emit_json, get_judge

app = typer.Typer()


@app.command()
def skill(
    task: Annotated[str, typer.Argument(help="The task, in English or Chinese.")],
    folder: Annotated[
        Path | None,
        typer.Option("--skills", help="A folder of NAME/SKILL.md. By default, the bundled skills."),
    ] = None,
    judge: JudgeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say which skill fits a task, if any. Loads nothing."""
    from ..display.text import printable, render

    skills, warnings = load_skills(folder or BUNDLED)
    for warning in warnings:
        typer.echo(printable(warning), err=True)
    jev = get_judge(judge, own_file=folder is not None)
    decision = SkillPicker(jev, settings().skills)(Task(task, skills))
    if as_json:
        emit_json(decision.record() | {"skill": decision.skill})
    else:
        typer.echo(render(decision))
    if decision.notice:
        raise typer.Exit(1)
