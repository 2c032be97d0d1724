"""Finding the files that a user means by naming a folder."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pi_jev_demo.errors import InputError

GENERATED = ({"pyvenv.cfg"}, {"conda-meta"}, {"report.json", "junit.xml"})
"""What marks an environment, or the `--out` of an earlier run."""


def files_in(folder: Path) -> Iterator[Path]:
    """All of them, in order, except hidden ones and those in generated folders."""
    for parent, folders, files in os.walk(folder):
        if Path(parent) != folder and any(mark <= {*folders, *files} for mark in GENERATED):
            folders[:] = files = []
        folders[:] = sorted(n for n in folders if not n.startswith(".") and n != "node_modules")
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))


def own_notebooks(paths: Sequence[Path], prefixes: Sequence[str], out: Path) -> list[Path]:
    """The notebooks that `paths` name, each once."""
    found: list[Path] = []
    for path in (Path(os.path.abspath(each.expanduser())) for each in paths):  # noqa: PTH100
        if not path.exists():
            raise InputError(f"There is no {path}. To name a chapter, use --only, as in --only 03.")
        inside = [
            file
            for file in files_in(path)
            if file.suffix.lower() == ".ipynb"
            and (path.is_relative_to(out.resolve()) or not file.is_relative_to(out.resolve()))
        ]
        if path.is_dir() and not inside:
            raise InputError(f"There is no notebook in {path}.")
        found += inside or [path]
    for prefix in prefixes:
        if not any(file.name.startswith(prefix) for file in found):
            raise InputError(f"No notebook there starts with {prefix!r}.")
    return [file for file in dict.fromkeys(found) if file.name.startswith(tuple(prefixes) or "")]


def common_folder(files: Sequence[Path]) -> Path:
    """The current folder if it holds them all, so that a name is the same however it was found."""
    if all(file.is_relative_to(Path.cwd()) for file in files):
        return Path.cwd()
    if len({file.anchor for file in files}) > 1:
        raise InputError("These notebooks are on several drives. Run those of each by themselves.")
    return Path(os.path.commonpath([file.parent for file in files]))
