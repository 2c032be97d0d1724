"""Finding Pi, and installing the pinned one with a Node that can run it."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from platformdirs import user_cache_path

from .errors import PiUnavailable

PINNED_VERSION = "1.10.0"
OLDEST_PI = (1, 10, 0)
OLDEST_NODE = (22, 19, 0)
NODE_TO_INSTALL = "nodejs 24.*"

MANIFEST = Path(__file__).parent / "runtime"
EXTENSION = Path(__file__).parent.parent / "extension" / "index.ts"
PACKAGE = Path("node_modules", "@earendil-works", "pi-coding-agent")

Progress: TypeAlias = Callable[[str], None]


@dataclass(frozen=True)
class PiCommand:
    argv: tuple[str, ...]
    version: str
    node: Path | None = None

    def environ(self, base: Mapping[str, str]) -> dict[str, str]:
        return with_node(self.node, base)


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
    if _is_complete(prefix):
        return prefix / "node.exe" if sys.platform == "win32" else prefix / "bin" / "node"
    on_path = shutil.which("node")
    return Path(on_path) if on_path and version_of(on_path) >= OLDEST_NODE else None


def find_pi() -> PiCommand | None:
    """`PI_EXE`, else our pinned copy, else a supported `pi` on PATH."""
    node = find_node()
    if named := os.environ.get("PI_EXE"):
        if found := _probe(named, node):
            return found
        raise PiUnavailable(
            f"PI_EXE is {named!r}, which does not run as Pi {_dotted(OLDEST_PI)} or later. "
            "Correct it, or unset it and run `pi-jev setup`."
        )
    pinned = _folder_for(MANIFEST)
    if node and _is_complete(pinned):
        script = pinned / PACKAGE / "dist" / "bundle" / "cli.js"
        return PiCommand((str(node), str(script)), PINNED_VERSION, node)
    return _probe("pi", node)


def ensure_pi(progress: Progress = print) -> PiCommand:
    """The Pi named by `PI_EXE`, else the pinned one, which is installed if it is missing."""
    if not os.environ.get("PI_EXE"):
        npm_ci(MANIFEST, f"Pi {PINNED_VERSION}", progress)
    found = find_pi()
    assert found is not None
    return found


def ensure_node(progress: Progress = print) -> Path:
    if node := find_node():
        return node
    _install_once(cache_dir() / "node", "Node 24 from conda-forge", _install_node, progress)
    return ensure_node(progress)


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
        done = subprocess.run(
            command,
            cwd=folder,
            env=environ,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode:
            raise OSError(done.stderr.strip()[-600:])

    folder = _folder_for(manifest)
    _install_once(folder, name, install, progress)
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


def _probe(name: str, node: Path | None) -> PiCommand | None:
    program = shutil.which(name)
    if program is None:
        return None
    version = version_of(program, with_node(node, os.environ))
    argv = (str(Path(program).absolute()),)
    return PiCommand(argv, _dotted(version), node) if version >= OLDEST_PI else None


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def _folder_for(manifest: Path) -> Path:
    """Named after the lock file, so that a new pin never meets an old tree."""
    digest = hashlib.sha256((manifest / "package-lock.json").read_bytes()).hexdigest()
    return cache_dir() / f"npm-{digest[:12]}"


def _is_complete(folder: Path) -> bool:
    return (folder / ".complete").exists()


def _install_once(
    folder: Path, name: str, install: Callable[[Path], None], progress: Progress
) -> None:
    """An interrupted install starts over, and two at once take turns."""
    if _is_complete(folder):
        return
    from filelock import FileLock

    try:
        with FileLock(f"{folder}.lock"):
            if _is_complete(folder):
                return
            progress(f"Installing {name} into {folder} ...")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            install(folder)
            (folder / ".complete").touch()
            progress(f"Installed {name}.")
    except Exception as error:  # rattler's errors share no base class
        raise PiUnavailable(
            f"Could not install {name}: {error}\n"
            "Check the network and run `pi-jev setup`, or set PI_EXE to a Pi that you have."
        ) from error


def _install_node(prefix: Path) -> None:
    import asyncio

    import rattler

    async def install() -> None:
        gateway = rattler.Gateway(cache_dir=cache_dir() / "conda" / "repodata")
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(
            ["conda-forge"], [NODE_TO_INSTALL], gateway=gateway, virtual_packages=machine
        )
        packages = cache_dir() / "conda" / "packages"
        await rattler.install(
            records, prefix, cache_dir=packages, show_progress=sys.stderr.isatty()
        )

    with ThreadPoolExecutor(1) as thread:  # A kernel's own thread already runs an event loop.
        thread.submit(asyncio.run, install()).result()
