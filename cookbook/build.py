"""Generating notebooks/ from the chapters' sources, and noticing when it has drifted."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from . import layout, translation
from .chapter import FIGURE, read_chapter, read_notebook, select, write_notebook
from .execute import execute
from .regression import KEY
from .scrub import scrub


def editions(source: Path) -> tuple[dict[Path, NotebookNode], list[str]]:
    """The notebooks that `source` should give, and what is wrong with its translation."""
    chapter, chinese = read_chapter(source), translation.of_chapter(source)
    name = f"{chapter.name}.ipynb"
    notebooks = {layout.NOTEBOOKS / name: chapter.edition()}
    problems = chinese.problems()
    if not problems:
        prose = [text for _, text in chinese.blocks()]
        notebooks[layout.NOTEBOOKS / "zh" / name] = chapter.edition(prose)
    return notebooks, problems


def figures(notebook: NotebookNode) -> Iterator[tuple[Path, Path]]:
    """The source and the copy of each figure that the prose shows."""
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            for name in FIGURE.findall(cell.source.replace("../figures/", "figures/")):
                yield layout.CHAPTERS / "figures" / name, layout.NOTEBOOKS / "figures" / name


def build(source: Path, pi: str, timeout: int) -> list[str]:
    """Execute a chapter once and write both editions: their code is the same. Returns problems."""
    notebooks, problems = editions(source)
    english = next(iter(notebooks.values()))
    done = execute(english, pi, "simulated", timeout)
    if done.error:
        partial = Path("out") / f"{source.stem}.ipynb"
        write_notebook(done.notebook, partial)
        return [f"{source.stem}, {done.error}\nThe traceback is in {partial}."]
    for path, notebook in notebooks.items():
        fill(notebook, done.notebook)
        nbformat.validate(notebook)
        write_notebook(notebook, path)
        for figure, copy in figures(notebook):
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(figure, copy)
        print(f"wrote {path.relative_to(layout.NOTEBOOKS.parent)} ({done.seconds:.1f} s)")
    return problems


def fill(notebook: NotebookNode, executed: NotebookNode) -> None:
    """Copy over outputs and records, and nothing else that belongs to one run on one machine."""
    ran = {cell.id: cell for cell in executed.cells}
    notebook.metadata[KEY] = executed.metadata[KEY]
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for count, cell in enumerate(code, 1):
        cell.execution_count = count
        cell.outputs = nbformat.from_dict(scrub(_kept(ran[cell.id].outputs, count)))
        notes = ran[cell.id].metadata.get(KEY, {})
        if kept := {topic: notes[topic] for topic in ("records", "skipped") if notes.get(topic)}:
            cell.metadata[KEY] = kept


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
    notebooks, problems = editions(source)
    for path, wanted in notebooks.items():
        if reason := _how_it_differs(path, wanted):
            problems.append(
                f"{path.relative_to(layout.NOTEBOOKS.parent)} {reason}. "
                f"Run `python -m cookbook build --only {source.stem[:2]}`."
            )
    return problems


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
    for figure, copy in figures(wanted):
        if not copy.exists() or copy.read_bytes() != figure.read_bytes():
            return f"shows an old copy of {figure.name}"
    return None


def _sources(notebook: NotebookNode) -> list[tuple[str, str, list[str]]]:
    return [(cell.cell_type, cell.source, cell.metadata.get("tags", [])) for cell in notebook.cells]


def orphans() -> list[str]:
    """Generated or translated files whose chapter is gone."""
    names = {source.stem for source in select(layout.CHAPTERS, ".py")}
    found = [*layout.NOTEBOOKS.glob("[0-9]*.ipynb"), *layout.NOTEBOOKS.glob("zh/[0-9]*.ipynb")]
    found += layout.TRANSLATIONS.glob("*.md")
    return [f"{path} has no chapter. Delete it." for path in found if path.stem not in names]
