"""`handout`: the notebooks without solutions or outputs, for a class to fill in."""

from pathlib import Path

import nbformat

from pi_jev_demo.errors import InputError

from . import layout
from .build import editions
from .chapter import COURSE, select


def handout(folder: Path, only: list[str]) -> int:
    """Returns how many notebooks. They come from the sources: notebooks/ may hold answers."""
    files: dict[Path, str] = {}
    for source in select(layout.CHAPTERS, ".py", only):
        notebooks, figures, _ = editions(source)
        for path, notebook in notebooks.items():
            cells = notebook.cells
            cells[:] = [cell for cell in cells if "solution" not in cell.metadata.get(COURSE, {})]
            files[path] = nbformat.writes(notebook) + "\n"
        files |= figures
    placed = {folder / path.relative_to(layout.NOTEBOOKS): text for path, text in files.items()}
    for path, text in placed.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise InputError(f"{path} may hold someone's work. Move it, or name another folder.")
    for path, text in placed.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    return sum(path.suffix == ".ipynb" for path in placed)
