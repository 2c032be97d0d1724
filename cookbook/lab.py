"""`lab`: JupyterLab on the chapters, with this interpreter as its kernel."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn
from urllib.parse import quote

from ipykernel.kernelspec import write_kernel_spec
from nbformat.sign import NotebookNotary

from pi_jev_demo.errors import InputError
from pi_jev_demo.pi.install import PiCommand, cache_dir, find_pi

from . import layout
from .bootstrap import hand_over
from .chapter import digest, read_notebook, select

OUR_COPY = ".pi-jev-manual"
LAB_DEFAULTS = {
    "@jupyterlab/docmanager-extension:plugin": {"defaultViewers": {"markdown": "Markdown Preview"}},
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false"},
}


def lab(arguments: Sequence[str]) -> NoReturn:
    """A first argument that is no option names a notebook or a folder. JupyterLab gets the rest."""
    options = list(arguments)
    name = options.pop(0) if options and not options[0].startswith("-") else None
    root, opened = _find(name)
    if layout.CHECKOUT and root.is_relative_to(layout.CHECKOUT):
        root = layout.CHECKOUT
    else:
        copy_manual(root / "docs")
    trust([*select(layout.NOTEBOOKS, ".ipynb"), *layout.NOTEBOOKS.glob("zh/*.ipynb")])
    _set_environment()
    os.chdir(root)
    command = [sys.executable, "-m", "jupyterlab"]
    command.append(f"--LabApp.default_url=/lab/tree/{quote(opened.relative_to(root).as_posix())}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # as in a container
        command.append("--allow-root")
    hand_over([*command, *options])


def _find(name: str | None) -> tuple[Path, Path]:
    """The folder to work in, and what to open: a path, or else a file among the chapters."""
    if name and (path := Path(name).expanduser().resolve()).exists():
        return path if path.is_dir() else path.parent, path
    first = select(layout.NOTEBOOKS, ".ipynb")[0]
    folder = layout.NOTEBOOKS if layout.CHECKOUT else copy_notebooks(Path("notebooks").resolve())
    if not (opened := folder / (name or first.name)).exists():
        raise InputError(f"There is no {name}, here or in {folder}. Name a notebook or a folder.")
    return folder, opened


def copy_notebooks(folder: Path) -> Path:
    """Copy what is missing. A notebook that the learner has worked in is never replaced."""

    def copy_if_missing(source: str, target: str) -> None:
        if not Path(target).exists():
            shutil.copyfile(source, target)

    shutil.copytree(layout.NOTEBOOKS, folder, copy_function=copy_if_missing, dirs_exist_ok=True)
    print(f"The notebooks are in {folder}. Delete one to get a fresh copy next time.")
    return folder


def copy_manual(folder: Path) -> None:
    """A link cannot climb above JupyterLab's root, so a chapter's `../docs/` leads to `folder`."""
    if folder.exists() and not (folder / OUR_COPY).exists():
        print(f"{folder} is your own, so links to the manual will not open. See {layout.DOCS}.")
        return
    try:
        folder.mkdir(exist_ok=True)
        (folder / OUR_COPY).touch()
        for page in layout.DOCS.glob("*.md"):
            text = page.read_text("utf-8").replace("](../notebooks/", "](../")
            (folder / page.name).write_text(text, "utf-8")
    except OSError as error:  # a read-only folder can still be read and run
        print(f"Could not copy the manual: {error}. See {layout.DOCS}.")
    else:
        print(f"The manual is in {folder}, and is copied afresh at each start.")


def trust(notebooks: Sequence[Path]) -> None:
    """Sign the course's own notebooks, or JupyterLab freezes their saved sliders."""
    notary = NotebookNotary()
    for path in notebooks:
        with suppress(InputError):  # one broken file must not keep a learner from the others
            notary.sign(read_notebook(path))
    notary.store.close()


def _set_environment() -> None:
    """Point Jupyter at a folder of our own, and put `pi-jev` and the course's `pi` on PATH."""
    own = cache_dir() / "jupyter" / digest(sys.executable)
    if not (own / "kernels" / "python3").exists():  # it hides any other kernel of that name
        write_kernel_spec(own / "kernels" / "python3")
    _write(own / "labconfig" / "default_setting_overrides.json", json.dumps(LAB_DEFAULTS))
    if os.name != "nt":  # Jupyter may otherwise start a login shell, which resets PATH.
        terminal = {"terminado_settings": {"shell_command": [os.environ.get("SHELL") or "sh"]}}
        _write(own / "jupyter_server_config.json", json.dumps({"ServerApp": terminal}))
    _put_first("JUPYTER_PATH", own)
    _put_first("JUPYTER_CONFIG_PATH", own)
    _put_first("PATH", Path(sysconfig.get_path("scripts")))
    if os.environ.get("PI_JEV_PI") != "simulated" and (pi := find_pi()):
        os.environ.update(pi.environ(os.environ))
        _put_first("PATH", _pi_script(pi, own).parent)


def _pi_script(pi: PiCommand, parent: Path, windows: bool = os.name == "nt") -> Path:
    folder = parent / f"bin-{digest(str(pi.argv))}"
    if windows:  # cmd.exe reads a script in the OEM code page, but a variable as Unicode.
        os.environ["PI_JEV_COURSE_PI"] = subprocess.list2cmdline(pi.argv)
        return _write(folder / "pi.cmd", "@%PI_JEV_COURSE_PI% %*\n")
    script = _write(folder / "pi", f'#!/bin/sh\nexec {shlex.join(pi.argv)} "$@"\n')
    script.chmod(0o755)
    return script


def _put_first(variable: str, folder: Path) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))


def _write(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    return path
