"""From a bare Python to one that has the course installed. Standard library only."""

import ast
import os
import platform
import re
import signal
import subprocess
import sys
import time
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL
from typing import NoReturn

from .layout import CHECKOUT

LOG = "install.log"
UNFINISHED = "install.unfinished"
"""Left in `.venv` by an install that was stopped, after which any library may be incomplete."""
PROMPT = "\n$ "
SHOWN_LINES = 8

# Each pip setting that says where packages come from: the separator that uv wants between its
# values, if it takes several, and the variables that uv reads it from.
UV_VARIABLES = {
    "pypi-url": ("", "UV_INDEX_URL"),
    "index-url": ("", "UV_INDEX_URL"),
    "extra-index-url": (" ", "UV_EXTRA_INDEX_URL"),
    "find-links": (",", "UV_FIND_LINKS"),
    "trusted-host": (" ", "UV_INSECURE_HOST"),
    "cert": ("", "SSL_CERT_FILE"),
    "client-cert": ("", "SSL_CLIENT_CERT"),
    "proxy": ("", "HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"),
}

# In order: an index that cannot be reached also makes pip report a conflict or a missing version.
CAUSES = {
    "ensurepip is not": "On Debian or Ubuntu, install the package python3-venv.",
    "No space left": "The disk is full. Free about 1 GB.",
    "Failed building wheel|metadata-generation-failed": (
        "A library has no wheel for this machine. docs/course.md lists the supported ones."
    ),
    "CERTIFICATE_VERIFY_FAILED": "Set PIP_CERT to a file that holds the index's CA certificate.",
    "ProxyError": "The proxy failed. Check HTTPS_PROXY, and `proxy` in `pip config list`.",
    "40[13] Client Error": "The package index refused access. Check its URL and your credentials.",
    "Max retries exceeded": (
        "The package index cannot be reached. Check the network, or see Mirrors in README.md."
    ),
    "No matching distribution|ResolutionImpossible": (
        "The index offers no pinned version of that for this Python. Use an index that is up to "
        "date, and a Python that docs/course.md lists."
    ),
}

# Asked of `python -I`, which sees what a kernel or everyday Pi would: not the current folder.
PROBE = f"""
import importlib.metadata, importlib.util, os, sys
checkout, *libraries = sys.argv[1:]
assert not os.path.exists(os.path.join(sys.prefix, {UNFINISHED!r}))
for library in libraries:
    importlib.metadata.distribution(library)
package = os.path.dirname(importlib.util.find_spec("pi_jev_demo").origin)
sys.exit(not os.path.samefile(os.path.dirname(package), checkout))
"""


def ensure_environment(extras: Sequence[str]) -> None:
    """Return if this interpreter will do. Otherwise run the command again in `.venv`."""
    if CHECKOUT is None or is_ready(Path(sys.executable), CHECKOUT, extras):
        return
    python = venv_program(CHECKOUT / ".venv", "python")
    if not is_ready(python, CHECKOUT, extras):
        # On SystemExit, `subprocess.run` ends the installer too.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        install(CHECKOUT, extras)
    hand_over([str(python), "-m", "cookbook", *sys.argv[1:]])


def venv_program(venv: Path, name: str) -> Path:
    return venv / "Scripts" / f"{name}.exe" if os.name == "nt" else venv / "bin" / name


def libraries(checkout: Path, extras: Sequence[str]) -> list[str]:
    project = tomllib.loads((checkout / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    optional = [line for extra in extras for line in project["optional-dependencies"][extra]]
    return [re.split(r"[^\w.-]", line)[0] for line in project["dependencies"] + optional]


def is_ready(python: Path, checkout: Path, extras: Sequence[str]) -> bool:
    probe = [str(python), "-I", "-c", PROBE, str(checkout), *libraries(checkout, extras)]
    return python.exists() and subprocess.run(probe, capture_output=True).returncode == 0


def install(checkout: Path, extras: Sequence[str]) -> None:
    """Into `.venv`: with uv, which is several times faster, or with pip if uv cannot do it."""
    venv, started = checkout / ".venv", time.monotonic()
    python, log, unfinished = venv_program(venv, "python"), venv / LOG, venv / UNFINISHED
    venv.mkdir(exist_ok=True)
    log.write_text(f"Python {sys.version} on {platform.platform()}\n", encoding="utf-8")
    print(f"Installing the course into {venv}. The log is {LOG}, in there.", file=sys.stderr)

    def run(*command: str | Path, environ: Mapping[str, str] = os.environ) -> bool:
        with log.open("a", encoding="utf-8") as file:
            print(PROMPT + " ".join(map(str, command)), file=file, flush=True)
            done = subprocess.run(
                command, cwd=checkout, env=environ, stdin=DEVNULL, stdout=file, stderr=file
            )
        return done.returncode == 0

    has_pip = python.exists() and venv_program(venv, "pip").exists()
    if not has_pip and not run(sys.executable, "-m", "venv", venv):
        raise failure(f"Could not create {venv}.", log)
    pip = [str(python), "-I", "-m", "pip", "install", "--no-input", "--disable-pip-version-check"]
    uv = [str(python), "-I", "-m", "uv", "pip", "install", "--no-config", "-b", "constraints.txt"]
    course = ["-c", "constraints.txt", "-e", f".[{','.join(extras)}]"]
    if unfinished.exists():
        course.append("--force-reinstall")
    settings = pip_settings(python)
    if settings.get("no-index", "0").lower() in ("1", "true", "yes", "on", "y", "t"):
        uv.append("--no-index")
    get_uv = [*pip, "--only-binary=uv", "-c", "constraints.txt", "uv"]
    # Only with -vv does pip say why an index gave it nothing.
    has_uv = run(*get_uv) or run(*get_uv, "-vv", "--retries=0")
    unfinished.touch()
    if not (has_uv and run(*uv, *course, environ=uv_environ(settings))):
        print("uv could not be used. Trying pip, which takes a minute or more.", file=sys.stderr)
        if not run(*pip, *course):
            unfinished.unlink()
            raise failure("Could not install the libraries.", log)
    unfinished.unlink()
    if not is_ready(python, checkout, extras):
        raise SystemExit(
            f"cookbook: {venv} still cannot import the course. Delete it and run this again."
        )
    seconds, command = time.monotonic() - started, venv_program(venv, "pi-jev")
    print(f"Installed in {seconds:.0f} s. The pi-jev command is {command}", file=sys.stderr)


def pip_settings(python: Path) -> dict[str, str]:
    """What `pip install` takes from its files and its environment variables."""
    command = [str(python), "-I", "-X", "utf8", "-m", "pip", "config", "list"]
    environ = {**os.environ, "PIP_QUIET": "0"}
    listed = subprocess.run(command, env=environ, capture_output=True, encoding="utf-8").stdout
    return {
        name: ast.literal_eval(value)
        for section in ("global", "install", ":env:")  # each overrides the one before
        for name, value in re.findall(rf"^{section}\.([\w-]+)=(.+)$", listed, re.MULTILINE)
        if value != "''"
    }


def uv_environ(pip: Mapping[str, str]) -> dict[str, str]:
    """An environment in which uv, which reads none of pip's settings, looks where pip would.

    They are variables, not options, because a URL may hold a password.
    """
    environ = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("UV_") or "CACHE" in name
    }
    environ |= {"UV_INDEX_STRATEGY": "unsafe-best-match", "UV_SYSTEM_CERTS": "1"}
    if bundle := environ.get("REQUESTS_CA_BUNDLE"):
        environ["SSL_CERT_FILE"] = bundle
    for name, (separator, *variables) in UV_VARIABLES.items():
        if pip.get(name):
            value = separator.join(pip[name].split()) if separator else pip[name]
            environ |= dict.fromkeys(variables, value)
    return environ


def failure(summary: str, log: Path) -> SystemExit:
    """The first known cause with its fix, or else the end of the last command's output."""
    text = log.read_text(encoding="utf-8", errors="replace")
    lines = [line.strip() for line in text.rpartition(PROMPT)[2].splitlines()[1:] if line.strip()]
    lines, fix = lines[-SHOWN_LINES:], "Correct that and run this again."
    for pattern, advice in CAUSES.items():
        if found := re.findall(rf"^.*(?:{pattern}).*$", text, re.MULTILINE):
            errors = [line for line in lines if line.startswith("ERROR")]
            lines, fix = list(dict.fromkeys([found[-1].strip(), *errors])), advice
            break
    shown = ("  " + "".join(filter(str.isprintable, line)) for line in lines)
    return SystemExit("\n".join([f"cookbook: {summary}", *shown, fix, f"The full log is {log}"]))


def hand_over(command: list[str]) -> NoReturn:
    """Become `command`, so that it gets the signals. Windows has no real exec."""
    sys.stdout.flush()
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)
