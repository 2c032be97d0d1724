"""`lab`: JupyterLab on the chapters, with this interpreter as its kernel."""

import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from ipykernel.kernelspec import write_kernel_spec
from nbformat.sign import NotebookNotary

from pi_jev_demo.errors import InputError
from pi_jev_demo.pi.install import cache_dir

from . import layout
from .bootstrap import hand_over
from .chapter import digest, read_notebook, select


def lab(jupyter_options: Sequence[str]) -> NoReturn:
    folder = layout.NOTEBOOKS if layout.CHECKOUT else copy_notebooks(Path("notebooks").resolve())
    chapters = select(layout.NOTEBOOKS, ".ipynb")
    trust([*chapters, *layout.NOTEBOOKS.glob("zh/*.ipynb")])
    searched = [str(own_kernel()), *filter(None, [os.environ.get("JUPYTER_PATH")])]
    os.environ["JUPYTER_PATH"] = os.pathsep.join(searched)
    os.chdir(folder)
    command = [sys.executable, "-m", "jupyterlab"]
    command.append(f"--LabApp.default_url=/lab/tree/{chapters[0].name}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # as in a container
        command.append("--allow-root")
    hand_over([*command, *jupyter_options])


def copy_notebooks(folder: Path) -> Path:
    """Copy what is missing. A notebook that the learner has worked in is never replaced."""

    def copy_if_missing(source: str, target: str) -> None:
        if not Path(target).exists():
            shutil.copyfile(source, target)

    shutil.copytree(layout.NOTEBOOKS, folder, copy_function=copy_if_missing, dirs_exist_ok=True)
    print(f"The notebooks are in {folder}. Delete one to get a fresh copy next time.")
    return folder


def trust(notebooks: Sequence[Path]) -> None:
    """Sign the course's own notebooks, or JupyterLab freezes their saved sliders."""
    notary = NotebookNotary()
    for path in notebooks:
        with suppress(InputError):  # one broken file must not keep a learner from the others
            notary.sign(read_notebook(path))
    notary.store.close()


def own_kernel() -> Path:
    """A Jupyter data folder whose `python3` is this interpreter, whatever else is installed."""
    data = cache_dir() / "jupyter" / digest(sys.executable)
    if not (data / "kernels" / "python3").exists():
        write_kernel_spec(data / "kernels" / "python3")
    return data
