"""Imports point one way, stay cheap, and keep the paths that users were shown."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
NOTEBOOK_LIBRARIES = {"IPython", "ipykernel", "jupyter_client", "matplotlib", "nbformat", "numpy"}
SLOW_LIBRARIES = {"httpx", "json5", "prompt_toolkit", "pydantic", "rich", "typer", "yaml"}
DOCUMENTED = {
    "pi_jev_demo": "Choice CompactionSettings Compactor Condition Gate "
    "GateSettings Jev JevError Noul Pi Router RoutingSettings Score "
    "SkillPicker SkillSettings ToolCall ask_me bash config display "
    "edit load_hooks read redact say tool write",
    "pi_jev_demo.calibration": "Bands Costs accuracy calibrate calibration_error choose_bands "
    "coverage evaluate read_cases split",
    "pi_jev_demo.config": "changed load save_unless_set",
    "pi_jev_demo.display": "bars slider strips table",
    "pi_jev_demo.display.calibration": "outcomes_card reliability_plot report_card",
    "pi_jev_demo.display.compaction": "counts curves overview",
    "pi_jev_demo.display.gate": "conditions routes",
    "pi_jev_demo.display.routing": "replay_card replay_plot switch_plot",
    "pi_jev_demo.evaluation": "EvalCase score_cases session_cases starter_cases",
    "pi_jev_demo.intervals": "wilson",
    "pi_jev_demo.jev.answers": "score_confidence",
    "pi_jev_demo.jev.backend": "Backend",
    "pi_jev_demo.jev.client": "Client",
    "pi_jev_demo.jev.errors": "Aborted BadAnswer BadRequest NotConnected Timeout TooLarge "
    "Unauthorized Unavailable",
    "pi_jev_demo.pi.run": "Labels",
    "pi_jev_demo.policies.compaction": "Span describe summarize",
    "pi_jev_demo.policies.compaction.comparison": "compare",
    "pi_jev_demo.policies.gate": "CONDITIONS local_rules",
    "pi_jev_demo.policies.gate.conditions": "Reading weigh",
    "pi_jev_demo.policies.routing": "Model Price Turn",
    "pi_jev_demo.policies.routing.replay": "replay",
    "pi_jev_demo.policies.routing.usage": "estimated_usage recorded_usage",
    "pi_jev_demo.policies.skills": "BUNDLED Skill Task load_skills",
    "pi_jev_demo.remote": "Agent Client LiveView RemoteError Server card",
    "pi_jev_demo.remote.framing": "Decoder",
    "pi_jev_demo.remote.transport": "Connection",
    "pi_jev_demo.sidecar.registration": "is_registered",
    "pi_jev_demo.simulation.server": "serve_judge",
    "pi_jev_demo.transcript": "read_transcript text_of",
}


@pytest.fixture(scope="module")
def imports():
    """The modules of ours that each module imports, inside functions and for types too."""
    paths = [path.relative_to(ROOT) for path in (ROOT / "pi_jev_demo").rglob("*.py")]
    files = {".".join(path.with_suffix("").parts).removesuffix(".__init__"): path for path in paths}
    graph = {name: set() for name in files}
    for name, path in files.items():
        for node in ast.walk(ast.parse((ROOT / path).read_bytes())):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                package = ".".join(path.parts[:-1])
                source = resolve_name("." * node.level + (node.module or ""), package)
                inner = (f"{source}.{alias.name}" for alias in node.names)
                graph[name] |= {module if module in files else source for module in inner}
    return graph


def test_there_is_no_import_circle(imports):
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("pi_jev_demo.pi.hooks") < order.index("pi_jev_demo.pi.agent")


def test_the_policies_know_nothing_of_processes_settings_files_or_the_course(imports):
    allowed = {"background", "errors", "files", "intervals", "jev", "policies", "transcript"}
    used = {
        module.split(".")[1]
        for name, modules in imports.items()
        for module in modules
        if name.startswith("pi_jev_demo.policies") and module.startswith("pi_jev_demo.")
    }
    assert "jev" in used and used <= allowed
    assert not [m for modules in imports.values() for m in modules if m.startswith("cookbook")]


def loaded_by(code):
    command = [sys.executable, "-I", "-c", f"{code}\nimport sys; print(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_the_documented_names_import_and_load_no_jupyter_or_plotting_library():
    lines = [f"from {home} import {', '.join(names.split())}" for home, names in DOCUMENTED.items()]
    loaded = loaded_by("\n".join([*lines, "from pi_jev_demo import *", "Jev('simulated')"]))
    assert not loaded & NOTEBOOK_LIBRARIES


def test_pi_and_jev_load_no_view_stand_in_settings_or_shell_parser():
    loaded = loaded_by("from pi_jev_demo import Jev, Pi")
    others = ("pi_jev_demo.display", "pi_jev_demo.simulation", "pi_jev_demo.config", "tree_sitter")
    assert not [name for name in loaded if name.startswith(others)]
    assert not loaded & SLOW_LIBRARIES


def test_policies_and_config_load_nothing_slow():
    policies = "Compactor, Gate, Router, SkillPicker"
    loaded = loaded_by(f"import pi_jev_demo.config; from pi_jev_demo import {policies}")
    assert not loaded & (NOTEBOOK_LIBRARIES | SLOW_LIBRARIES)
