"""Make session.jsonl: real Pi works on the project in session.toml, with a scripted model.

Run `python -m cookbook.samples.session`; it needs git and a POSIX shell. The tools really run, so
their output is real. The prompts and replies are written by a model, and Pi invents the token
usage of a scripted one: never quote those figures.
"""

import json
import os
import re
import sys
import tomllib
from pathlib import Path
from typing import Any

from pi_jev_demo import Pi, PiJevError, bash, edit, read, say, write
from pi_jev_demo.pi.script import Say, Use

SOURCE = Path(__file__).with_suffix(".toml")
FIRST_COMMIT = (
    "git init -qb main && git config user.name dev && git config user.email dev@example.com"
    " && git add -A && git commit -qm 'Import the shop'"
)


def reply(step: dict[str, Any]) -> list[Say | Use]:
    return [
        *([say(step["say"])] if "say" in step else []),
        *([bash(step["bash"])] if "bash" in step else []),
        *(read(path) for path in step.get("read", ())),
        *(edit(*change) for change in step.get("edit", ())),
        *(write(*file) for file in step.get("write", ())),
    ]


def play(pi: Pi, turn: dict[str, Any]) -> None:
    """The replies describe what the tools did, so a run that goes another way is an error."""
    run = pi.prompt(turn["prompt"], script=[reply(step) for step in turn["steps"]])
    errors = [call.output for call in run.calls if call.is_error]
    if len(errors) != sum("fails" in step for step in turn["steps"]):
        raise PiJevError(f"{turn['prompt']!r} did not go as scripted. Errors: {errors}")


def without_local_paths(session: str, workspace: Path) -> str:
    """Pi's system prompt names the folder that it is installed in, and tracebacks the project."""
    for folder in (workspace.resolve(), workspace):
        session = session.replace(json.dumps(str(folder))[1:-1], "/home/dev/stockroom")
    return re.sub(r"(?<=[ (])/[^\s\"]*/node_modules/", "/usr/lib/node_modules/", session)


def main() -> None:
    source = tomllib.loads(SOURCE.read_text(encoding="utf-8"))
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with Pi("real", files=source["files"]) as pi:
        pi.prompt("Start a repository", script=[bash(FIRST_COMMIT), say("Done.")])
        pi.new_session()
        for turn in source["turns"]:
            play(pi, turn)
        session = without_local_paths(pi.session_file.read_text(encoding="utf-8"), pi.workspace)
    SOURCE.with_suffix(".jsonl").write_text(session, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
