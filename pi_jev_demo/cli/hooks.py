"""The user's hooks file, in the commands that show one decision."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from ..assembly import assemble, own_hooks
from ..config import Config
from ..errors import InputError
from ..jev.answers import Judge
from .config import settings

HooksOption = Annotated[
    Path | None, typer.Option("--hooks", help="A hooks file. By default, the setting hooksFile.")
]


def settings_with(hooks_file: Path | None, cwd: Path | None = None) -> Config:
    config = settings(cwd)
    return config.with_hooks_file(hooks_file) if hooks_file else config


def is_own(hook: str, config: Config, judge: Judge) -> bool:
    with redirect_stdout(sys.stderr):
        return hook in own_hooks(config, judge)


def decide(hook: str, questions: list[Any], config: Config, judge: Judge) -> list[Any]:
    """What everyday Pi would decide with this judge. What a hook prints stays out of `--json`."""
    with redirect_stdout(sys.stderr):
        hooks = assemble(config, judge, switches=False)
        if hooks.problem:
            raise InputError(hooks.problem)
        return [hooks.decide(hook, question) for question in questions]
