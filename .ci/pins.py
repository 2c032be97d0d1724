"""Check that constraints.txt pins every library to a wheel, wherever the course is supported.

With --renew it is rewritten first. A pin that still works stays, unless --upgrade is given too.
This is not among the tests because it needs a package index.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import tomllib
import venv
from collections import Counter
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(CHECKOUT))

from cookbook import bootstrap  # noqa: E402

PINS = CHECKOUT / "constraints.txt"
HEADER = "# Written by .ci/pins.py. docs/contributing.md says how to renew these versions."

PYTHONS = ["3.11", "3.12", "3.13", "3.14", "3.15"]  # uv takes each as its first release, x.y.0
# uv's name for each platform, with its sys_platform, its platform_machine and its Pythons.
PLATFORMS = {
    "x86_64-manylinux_2_28": ("linux", "x86_64", PYTHONS),
    "aarch64-manylinux_2_28": ("linux", "aarch64", PYTHONS),
    "aarch64-apple-darwin": ("darwin", "arm64", PYTHONS),
    "x86_64-apple-darwin": ("darwin", "x86_64", PYTHONS),
    "x86_64-pc-windows-msvc": ("win32", "AMD64", PYTHONS),
    "aarch64-pc-windows-msvc": ("win32", "ARM64", PYTHONS[1:]),
}
# What installs and builds the project.
TOOLS = ["uv", "hatchling", "editables"]
# Later versions have no wheel for an Intel Mac. Holding them back gives every platform one pin.
HELD = ["argon2-cffi-bindings<26", "nbconvert<7.18"]


def write_project(folder: Path) -> None:
    """uv reads the platforms that must have wheels only from a pyproject.toml."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert project["requires-python"] == f">={PYTHONS[0]}"
    optional = [line for lines in project["optional-dependencies"].values() for line in lines]
    required = [
        f"sys_platform == '{system}' and platform_machine == '{machine}' "
        f"and python_version == '{python}'"
        for system, machine, pythons in PLATFORMS.values()
        for python in pythons
    ]
    lines = [
        "[project]\nname = 'pins'\nversion = '0'",
        f"dependencies = {json.dumps(project['dependencies'] + optional + TOOLS)}",
        f"[tool.uv]\nconstraint-dependencies = {json.dumps(HELD)}",
        f"required-environments = {json.dumps(required)}",
    ]
    (folder / "pyproject.toml").write_text("\n".join(lines), encoding="utf-8")


class Resolver:
    """uv, in an environment of its own, looking where pip would."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._python = bootstrap.venv_program(folder / "env", "python")
        venv.create(folder / "env", with_pip=True)
        pip = [self._python, "-m", "pip", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "install", "-c", PINS, "uv"], check=True)
        # Only the main index counts: extra wheels on this machine say nothing about others.
        main_index = {"extra-index-url": "", "find-links": ""}
        self._environ = bootstrap.uv_environ(bootstrap.pip_settings(self._python) | main_index)
        write_project(folder)

    def resolve(self, *options: str) -> subprocess.CompletedProcess[str]:
        command = [self._python, "-m", "uv", "pip", "compile", "pyproject.toml", "--no-build"]
        command += ["--no-header", "--no-annotate", "--no-python-downloads", *options]
        return subprocess.run(
            command, cwd=self.folder, env=self._environ, capture_output=True, encoding="utf-8"
        )


def renew(uv: Resolver, upgrade: bool) -> None:
    (uv.folder / "preferred.txt").write_bytes(b"" if upgrade else PINS.read_bytes())
    done = uv.resolve("--universal", "--python-version", PYTHONS[0], "-o", "preferred.txt")
    if done.returncode:
        sys.exit(done.stderr)
    lines = done.stdout.splitlines()
    versions = Counter(line.partition("==")[0] for line in lines)
    # A constraint installs nothing, so it needs its marker only to choose between versions.
    pins = [line if versions[line.partition("==")[0]] > 1 else line.split()[0] for line in lines]
    PINS.write_text("\n".join([HEADER, *pins, ""]), encoding="utf-8", newline="\n")


def problem(uv: Resolver, platform: str, python: str) -> str:
    done = uv.resolve(
        "-c", PINS.as_uri(), "--python-platform", platform, "--python-version", python
    )
    pinned = re.findall(r"^\S+==\S+", PINS.read_text(encoding="utf-8"), re.MULTILINE)
    if loose := sorted(set(done.stdout.split()) - set(pinned)):
        return f"not pinned: {', '.join(loose)}. Run this with --renew."
    return done.stderr if done.returncode else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--renew", action="store_true")
    parser.add_argument("--upgrade", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        uv = Resolver(Path(temporary))
        if options.renew or options.upgrade:
            renew(uv, options.upgrade)
        problems = {
            f"Python {python} on {platform}": problem(uv, platform, python)
            for platform, (_, _, pythons) in PLATFORMS.items()
            for python in pythons
        }
    if any(problems.values()):
        sys.exit("\n".join(f"{where}: {why}" for where, why in problems.items() if why))
    print(f"The pins resolve to wheels for {len(problems)} pairs of a Python and a platform.")


if __name__ == "__main__":
    main()
