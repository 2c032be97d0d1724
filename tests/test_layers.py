"""Imports point one way, and importing the package stays cheap."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = [
    {"background", "decisions", "errors", "intervals", "jev", "lazy", "transcript"},
    {"policies", "calibration"},
    {"config", "pi"},
    {"assembly", "evaluation", "hooks_file", "simulation", "display"},
    {"modes", "sidecar"},
    {"remote"},
    {"cli", "pytest_plugin"},
    {"cookbook", "__init__"},
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}
NOTEBOOK_LIBRARIES = {"IPython", "ipykernel", "jupyter_client", "matplotlib", "nbformat", "numpy"}
SLOW_LIBRARIES = {"httpx", "prompt_toolkit", "pydantic", "rich", "typer", "yaml"}


def upward_imports(path, source):
    """The higher layers that the module at `path` imports, inside functions too."""
    own = RANK[Path(path.parts[1]).stem]
    package = ".".join(path.parts[:-1])
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    ours = [name for name in names if name.startswith(("pi_jev_demo.", "cookbook"))]
    parts = {name.removeprefix("pi_jev_demo.").split(".")[0] for name in ours}
    return {part for part in parts if RANK.get(part, RANK["__init__"]) > own}


def test_no_module_imports_from_a_higher_layer():
    found = {
        str(path): upward_imports(path.relative_to(ROOT), path.read_text(encoding="utf-8"))
        for path in (ROOT / "pi_jev_demo").rglob("*.py")
    }
    assert {path: parts for path, parts in found.items() if parts} == {}


@pytest.mark.parametrize(
    "source",
    [
        "from ..pi.run import Run",
        "from .. import display",
        "def late():\n    import pi_jev_demo.cli",
        "from pi_jev_demo import Jev",
        "import cookbook",
    ],
)
def test_each_way_of_importing_upward_is_noticed(source):
    assert upward_imports(Path("pi_jev_demo/policies/new.py"), source)


def loaded_by(code):
    command = [sys.executable, "-I", "-c", f"{code}\nimport sys; print(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_the_public_names_load_no_jupyter_or_plotting_library():
    loaded = loaded_by("from pi_jev_demo import *; Jev('simulated')")
    assert "pi_jev_demo.modes.pi" in loaded
    assert not loaded & NOTEBOOK_LIBRARIES


def test_pi_and_jev_load_no_policy_view_or_stand_in():
    loaded = loaded_by("from pi_jev_demo import Jev, Pi")
    policies = (
        f"pi_jev_demo.policies.{name}" for name in ("skills", "gate", "compaction", "routing")
    )
    others = ("pi_jev_demo.display.", "pi_jev_demo.simulation", "pi_jev_demo.config", *policies)
    assert not [name for name in loaded if name.startswith(others)]
    assert not loaded & SLOW_LIBRARIES


def test_policies_and_config_load_nothing_slow():
    policies = "Compactor, Gate, Router, SkillPicker"
    loaded = loaded_by(f"import pi_jev_demo.config; from pi_jev_demo import {policies}")
    assert not loaded & (NOTEBOOK_LIBRARIES | SLOW_LIBRARIES)
