"""Both editions and the manual as one static site, which opens from a folder."""

import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from sphinx.cmd.build import build_main

from pi_jev_demo.errors import InputError, PiJevError

from .pages import gather

MANIFEST = ".pi-jev-site.json"


def build_site(out: Path, notebooks: Path | None = None) -> None:
    """Write the site into `out`, in place of an earlier one. Other files there are left alone.

    `notebooks` is a folder to publish as it stands, in place of the course's chapters.
    """
    earlier = _earlier_files(out)
    # Built aside, because myst-nb leaves a folder of its own next to Sphinx's output.
    with tempfile.TemporaryDirectory() as scratch:
        source, built = Path(scratch, "source"), Path(scratch, "built")
        gather(source, built, notebooks and notebooks.resolve())
        options = ["--quiet", "-c", str(Path(__file__).parent), "-d", str(Path(scratch, "trees"))]
        if build_main([*options, str(source), str(built)]):
            raise PiJevError("Sphinx could not build the site. Its messages are above.")
        try:
            _publish(built, out, earlier)
        except OSError as error:
            raise InputError(f"Cannot write to {out}: {error}. Choose another --out.") from error


def _publish(built: Path, out: Path, earlier: set[str]) -> None:
    files = _files(built)
    for name in sorted(files - earlier):
        if (out / name).exists():
            raise FileExistsError(f"its {name} is not from this site, and would be replaced")
    out.mkdir(parents=True, exist_ok=True)
    for name in earlier - files:
        (out / name).unlink()
        with suppress(OSError):
            (out / name).parent.rmdir()
    (out / MANIFEST).write_text(json.dumps(sorted(files), indent=0), "utf-8")
    for name in files:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(built / name, out / name)


def _earlier_files(out: Path) -> set[str]:
    """What an earlier build left in `out`."""
    if not (out / MANIFEST).exists():
        return set()
    try:
        return _files(out) & set(json.loads((out / MANIFEST).read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{out / MANIFEST} is damaged. Choose another --out.") from error


def _files(folder: Path) -> set[str]:
    found = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix() for path in found}
