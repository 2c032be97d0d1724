"""Finding Pi, and installing the pinned one with a Node that can run it."""

import hashlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from platformdirs import user_cache_path

from ..errors import PiUnavailable


@contextmanager
def exit_on_sigterm() -> Iterator[None]:
    """Make SIGTERM raise `SystemExit`, on which `subprocess.run` ends its child too."""
    if threading.current_thread() is not threading.main_thread():  # only it may set a handler
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


PINNED_VERSION = "1.11.0"
OLDEST_PI = (1, 10, 0)
OLDEST_NODE = (22, 19, 0)
NODE_TO_INSTALL = "nodejs 24.*"
NPM_SECONDS = 900
"""npm can retry without end when a proxy refuses it."""

MANIFEST = Path(__file__).parent / "runtime"
EXTENSION = Path(__file__).parent.parent / "extension" / "index.ts"
PACKAGE = Path("node_modules", "@earendil-works", "pi-coding-agent")
PI_SCRIPT = PACKAGE / "dist" / "bundle" / "cli.js"
NODE_PROGRAM = Path("node.exe" if sys.platform == "win32" else "bin/node")
INVENTORY = ".complete"
"""Written last in an installed folder, with the size and name of each file, one to a line."""

Progress: TypeAlias = Callable[[str], None]


@dataclass(frozen=True)
class PiCommand:
    argv: tuple[str, ...]
    version: str
    node: Path | None = None

    def environ(self, base: Mapping[str, str]) -> dict[str, str]:
        return with_node(self.node, base)

    @property
    def is_supported(self) -> bool:
        return tuple(map(int, self.version.split("."))) >= OLDEST_PI

    @property
    def standalone(self) -> list[str]:
        """A command that needs no change to PATH, where npm's launcher would look for its Node."""
        script = Path(self.argv[0]).resolve()
        has_script = self.node and script.suffix == ".js"
        return [str(self.node), str(script)] if has_script else list(self.argv)


def cache_dir() -> Path:
    return Path(os.environ.get("PI_JEV_CACHE") or user_cache_path("pi-jev", appauthor=False))


def with_node(node: Path | None, base: Mapping[str, str]) -> dict[str, str]:
    """`base` with `node` first on PATH, where the launch scripts of Pi and npm look for it."""
    if node is None:
        return dict(base)
    return {**base, "PATH": os.pathsep.join([str(node.parent), base.get("PATH", os.defpath)])}


def find_node() -> Path | None:
    """The Node in our cache, else the one on PATH if it is new enough."""
    prefix = cache_dir() / "node"
    if _is_installed(prefix, NODE_PROGRAM):
        return prefix / NODE_PROGRAM
    on_path = shutil.which("node")
    return Path(on_path) if on_path and version_of(on_path) >= OLDEST_NODE else None


def find_pi() -> PiCommand | None:
    """`PI_EXE`, else our pinned copy, else a supported `pi` on PATH."""
    if named := os.environ.get("PI_EXE"):
        if (found := _probe(named)) and found.is_supported:
            return found
        raise PiUnavailable(
            f"PI_EXE is {named!r}, which does not run as Pi {_dotted(OLDEST_PI)} or later. "
            "Correct it, or unset it and run `pi-jev setup`."
        )
    pinned = _folder_for(MANIFEST)
    if _is_installed(pinned, PI_SCRIPT) and (node := find_node()):
        return PiCommand((str(node), str(pinned / PI_SCRIPT)), PINNED_VERSION, node)
    return found if (found := _probe("pi")) and found.is_supported else None


def users_pi(progress: Progress = print) -> PiCommand:
    """The Pi that the user runs: `PI_EXE`, else `pi` on PATH, else our pinned copy.

    Raises:
        PiUnavailable: Theirs is too old, or there is none and ours cannot be installed.
    """
    return own_pi() or find_pi() or ensure_pi(progress)


def own_pi() -> PiCommand | None:
    """`PI_EXE`, else `pi` on PATH. One that is too old raises `PiUnavailable`."""
    if os.environ.get("PI_EXE"):
        return find_pi()
    found = _probe("pi")
    if found and not found.is_supported:
        raise PiUnavailable(
            f"{found.argv[0]} is Pi {found.version}, and pi-jev needs {_dotted(OLDEST_PI)} or "
            "later. Run `pi update`."
        )
    return found


def damaged_file() -> Path | None:
    """A file of the cached Node or Pi that is missing or has changed size since its install."""
    if os.environ.get("PI_EXE"):  # then `ensure_pi` leaves the cache alone
        return None
    return _damaged_file(cache_dir() / "node") or _damaged_file(_folder_for(MANIFEST))


def ensure_pi(progress: Progress = print) -> PiCommand:
    """The Pi named by `PI_EXE`, else the pinned one, installed if it is missing or damaged."""
    if not os.environ.get("PI_EXE"):
        npm_ci(MANIFEST, f"Pi {PINNED_VERSION}", progress)
    found = find_pi()
    assert found is not None
    return found


def ensure_node(progress: Progress = print) -> Path:
    prefix = cache_dir() / "node"
    if not _damaged_file(prefix) and (node := find_node()):
        return node
    _install_once(prefix, NODE_PROGRAM, "Node 24 from conda-forge", _install_node, progress)
    return prefix / NODE_PROGRAM


def npm_ci(manifest: Path, name: str, progress: Progress = print) -> Path:
    """Install the tree that `manifest/package-lock.json` pins, once, and return its folder."""
    environ = with_node(ensure_node(progress), os.environ)

    def install(folder: Path) -> None:
        npm = shutil.which("npm", path=environ["PATH"])
        if npm is None:
            raise FileNotFoundError("there is no npm beside Node or on PATH")
        for file in ("package.json", "package-lock.json"):
            shutil.copyfile(manifest / file, folder / file)
        command = [npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
        with exit_on_sigterm():
            done = subprocess.run(
                command, cwd=folder, env=environ, capture_output=True, timeout=NPM_SECONDS
            )
        if done.returncode:
            raise OSError(done.stderr.decode(errors="replace").strip()[-600:])

    folder = _folder_for(manifest)
    entry = PI_SCRIPT if manifest == MANIFEST else Path("node_modules")
    _install_once(folder, entry, name, install, progress)
    return folder


def version_of(program: str, environ: Mapping[str, str] | None = None) -> tuple[int, ...]:
    """What `program --version` prints, or () if it does not run."""
    try:
        done = subprocess.run(
            [program, "--version"],
            env=environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return ()
    found = re.match(rb"v?(\d+)\.(\d+)\.(\d+)", done.stdout)
    return tuple(map(int, found.groups())) if found else ()


def _probe(name: str) -> PiCommand | None:
    """The program of that name, if it runs and gives a version as Pi does."""
    program = shutil.which(name)
    if program is None:
        return None
    node = find_node()
    version = version_of(program, with_node(node, os.environ))
    return PiCommand((str(Path(program).absolute()),), _dotted(version), node) if version else None


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def _folder_for(manifest: Path) -> Path:
    """Named after the lock file, so that a new pin never meets an old tree."""
    digest = hashlib.sha256((manifest / "package-lock.json").read_bytes()).hexdigest()
    return cache_dir() / f"npm-{digest[:12]}"


def _is_installed(folder: Path, entry: Path) -> bool:
    """Quick enough for every launch. `entry` is the file that is run."""
    return (folder / INVENTORY).exists() and (folder / entry).exists()


def _damaged_file(folder: Path) -> Path | None:
    if not (folder / INVENTORY).exists():
        return None
    for line in (folder / INVENTORY).read_text(encoding="utf-8", errors="replace").splitlines():
        size, _, name = line.partition(" ")
        try:
            if str(os.lstat(f"{folder}/{name}").st_size) != size:
                return folder / name
        except (OSError, ValueError):
            return folder / name
    return None


def _write_inventory(folder: Path) -> None:
    files = (path for path in folder.rglob("*") if not path.is_dir())
    lines = [f"{path.lstat().st_size} {path.relative_to(folder).as_posix()}" for path in files]
    (folder / INVENTORY).write_text("\n".join(lines), encoding="utf-8")


def _install_once(
    folder: Path, entry: Path, name: str, install: Callable[[Path], None], progress: Progress
) -> None:
    """An interrupted or damaged install starts over, and two at once take turns."""

    def is_whole() -> bool:
        return _is_installed(folder, entry) and not _damaged_file(folder)

    if is_whole():
        return
    from filelock import FileLock

    try:
        with FileLock(f"{folder}.lock"):
            if is_whole():
                return
            if damaged := _damaged_file(folder):
                progress(f"{damaged} is missing or damaged.")
            progress(f"Installing {name} into {folder} ...")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            install(folder)
            (folder / entry).stat()
            _write_inventory(folder)
            progress(f"Installed {name}.")
    except Exception as error:  # rattler's errors share no base class
        raise PiUnavailable(
            f"Could not install {name}: {error}\n"
            "Check the network, or see Mirrors in README.md, and run `pi-jev setup`. "
            "Or set PI_EXE to a Pi that you have."
        ) from error


def _conda_forge() -> str:
    """The channel, on the mirror that conda would use."""
    import yaml

    condarc = Path(os.environ.get("CONDARC") or "~/.condarc").expanduser()
    saved = (condarc.is_file() and yaml.safe_load(condarc.read_bytes())) or {}
    mirror = (
        os.environ.get("CONDA_CHANNEL_ALIAS")
        or (saved.get("custom_channels") or {}).get("conda-forge")
        or saved.get("channel_alias")
    )
    return f"{mirror.strip().rstrip('/')}/conda-forge" if mirror else "conda-forge"


def _install_node(prefix: Path) -> None:
    import asyncio

    import rattler

    async def install(downloads: Path) -> None:
        gateway = rattler.Gateway(cache_dir=downloads)
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(
            [_conda_forge()], [NODE_TO_INSTALL], gateway=gateway, virtual_packages=machine
        )
        await rattler.install(
            records, prefix, cache_dir=downloads, show_progress=sys.stderr.isatty()
        )

    # The downloads are not kept: the prefix links to their files, so damage would reach both.
    with (
        tempfile.TemporaryDirectory(dir=cache_dir(), ignore_cleanup_errors=True) as downloads,
        ThreadPoolExecutor(1) as thread,  # A kernel's own thread already runs an event loop.
    ):
        thread.submit(asyncio.run, install(Path(downloads))).result()
