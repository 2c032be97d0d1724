"""`build` and `handout`: the notebooks that the chapters' sources give, and their drift."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
from nbformat import NotebookNode

from pi_jev_demo.errors import InputError, PiJevError

from . import layout, translation
from .chapter import COURSE, read_chapter, read_notebook, seal, select, write_notebook
from .execute import execute
from .kernel import CHINESE
from .regression import KEY, copy_records, differences, scrub


class Editions(NamedTuple):
    notebooks: dict[Path, NotebookNode]
    """English first, each under the path where it belongs."""
    figures: dict[Path, str]
    problems: list[str]
    """What the translation lacks. With any, there is no Chinese edition."""


def editions(source: Path) -> Editions:
    """What `source` should give, not yet executed."""
    chapter = read_chapter(source)
    chinese = translation.of_chapter(chapter)
    name, phrasebook = f"{chapter.name}.ipynb", translation.phrasebook(chapter)
    drawn = {figure: translation.figure(figure) for figure in chapter.figures}
    notebooks = {layout.NOTEBOOKS / name: chapter.edition()}
    figures = {layout.NOTEBOOKS / "figures" / figure: svg for figure, svg in drawn.items()}
    problems = chinese.problems() + phrasebook.problems()
    if not problems:
        prose, phrases = [text for _, text in chinese.blocks()], phrasebook.read()
        code, strings = CHINESE | phrases["code"], phrases.get("strings", {})
        translate = partial(translation.in_code, translate=code.__getitem__, strings=strings)
        notebooks[layout.NOTEBOOKS / "zh" / name] = chapter.edition(prose, translate)
        for figure, svg in drawn.items():
            path = layout.NOTEBOOKS / "zh" / "figures" / figure
            figures[path] = translation.in_figure(svg, phrases["figures"].__getitem__)
    return Editions(notebooks, figures, problems)


def executed(source: Path, pi: str, timeout: int) -> Editions:
    """Both editions with their outputs. Their claims must hold, and they must decide alike."""
    made = editions(source)
    english = next(iter(made.notebooks.values()))
    for path, notebook in made.notebooks.items():
        name = path.relative_to(layout.NOTEBOOKS)
        done = execute(notebook, pi, "simulated", timeout)
        if failures := done.false_claims + ([done.error] if done.error else []):
            write_notebook(done.notebook, so_far := "out" / name)
            raise PiJevError("\n".join([f"{name}:", *failures, f"The outputs are in {so_far}."]))
        fill(notebook, done.notebook)
        nbformat.validate(notebook)
        if changes := differences(english, notebook, texts=False):
            raise PiJevError("\n".join([f"{name} does not decide as the English does:", *changes]))
    return made


def build(source: Path, pi: str, timeout: int) -> list[str]:
    """Write a chapter's notebooks and figures, or none if a cell fails. Returns problems."""
    try:
        notebooks, figures, problems = executed(source, pi, timeout)
    except PiJevError as error:
        return [str(error)]
    for path, notebook in notebooks.items():
        write_notebook(notebook, path)
        print(f"wrote {path.relative_to(layout.NOTEBOOKS.parent)}")
    for path, svg in figures.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(svg, encoding="utf-8", newline="\n")
    return problems


def fill(notebook: NotebookNode, executed: NotebookNode) -> None:
    """Copy over outputs and records, and nothing else that belongs to one run on one machine."""
    ran = {cell.id: cell for cell in executed.cells}
    notebook.metadata[KEY] = executed.metadata[KEY]
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for count, cell in enumerate(code, 1):
        cell.execution_count = count
        cell.outputs = nbformat.from_dict(scrub(_kept(ran[cell.id].outputs, count)))
        copy_records(ran[cell.id], cell)
    notebook.metadata["seal"] = seal(notebook)


def _kept(outputs: list[NotebookNode], count: int) -> list[dict[str, Any]]:
    kept: list[dict[str, Any]] = []
    for output in outputs:
        if "name" in output and kept and kept[-1].get("name") == output.name:
            kept[-1]["text"] += output.text  # where a stream is cut depends on timing
        elif output.output_type == "execute_result":
            kept.append({**output, "execution_count": count})
        else:
            kept.append(dict(output))
    return kept


def drift(source: Path) -> list[str]:
    """Compare sources only. Outputs are checked by `run`, through the decisions they record."""
    notebooks, figures, problems = editions(source)
    reasons = {path: _how_it_differs(path, wanted) for path, wanted in notebooks.items()}
    for path, svg in figures.items():
        if not path.exists() or path.read_text(encoding="utf-8") != svg:
            reasons[path] = "is not a copy of its source"
    fix = f"Run `python -m cookbook build --only {source.stem[:2]}`."
    return problems + [
        f"{path.relative_to(layout.NOTEBOOKS.parent)} {reason}. {fix}"
        for path, reason in reasons.items()
        if reason
    ]


def _how_it_differs(path: Path, wanted: NotebookNode) -> str | None:
    if not path.exists():
        return "is missing"
    found = read_notebook(path)
    if _sources(found) != _sources(wanted):
        pairs = zip(_sources(found), _sources(wanted), strict=False)
        same = next((n for n, (a, b) in enumerate(pairs) if a != b), None)
        return f"differs from its source {'at the end' if same is None else f'in cell {same + 1}'}"
    if found.metadata.get(KEY, {}).get("pi") != "real":
        return "was not executed on the real Pi"
    return None


def _sources(notebook: NotebookNode) -> list[tuple[object, ...]]:
    return [
        (cell.cell_type, cell.source, cell.metadata.get("tags", []), cell.metadata.get(COURSE))
        for cell in notebook.cells
    ]


def orphans() -> list[str]:
    """Generated or translated files whose chapter is gone."""
    names = {source.stem for source in select(layout.CHAPTERS, ".py")}
    found = [*layout.NOTEBOOKS.glob("[0-9]*.ipynb"), *layout.NOTEBOOKS.glob("zh/[0-9]*.ipynb")]
    found += layout.TRANSLATIONS.glob("[0-9]*")
    return [f"{path} has no chapter. Delete it." for path in found if path.stem not in names]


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
