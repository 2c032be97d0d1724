"""The child process: started, replaced and ended by Pi, and never the reason that a call runs."""

import subprocess
import sys

import psutil

from pi_jev_demo import bash, tool, write
from pi_jev_demo.config import save

RELOAD = (
    'export default (pi) => pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });'
)


def test_print_mode_gates_says_what_is_wrong_and_exits(machine):
    machine.write(machine.agent / "jev-auto-mode.json", {"uncertain": "dney"})
    machine.judge.nouls["no_secret_egress"] = 0.01
    done = machine.print_mode(bash("touch judged"), write("local", ""))
    assert (done.returncode, done.stdout) == (0, "Done\n")
    assert [path.name for path in machine.cwd.iterdir()] == ["local"]
    assert done.stderr.count("uncertain must be deny or ask or allow") == 1


def test_the_gate_holds_across_new_and_reload_with_one_child_at_a_time(machine):
    machine.write(machine.agent / "extensions" / "again.ts", RELOAD)
    save({"gate.disallowedCommands": ["touch *"]})
    pi = machine.rpc()
    seen = []
    for replace in (lambda: None, lambda: pi.request("new_session"), lambda: pi.slash("/again")):
        replace()
        (blocked,) = pi.prompt("Go", bash("touch a"))
        assert "disallowedCommands" in blocked
        seen += pi.pythons
    assert len({child.pid for child in seen}) == len(seen) == 3
    assert not pi.notices and not [e for e in pi.events if e["type"] == "extension_error"]


def test_a_pi_that_opens_no_session_still_exits(machine):
    assert "loopback" in machine.run(machine.argv("--list-models")).stdout


def test_a_killed_pi_leaves_no_python(machine):
    pi = machine.rpc()
    pi.slash("/jev path")
    (child,) = pi.pythons
    psutil.Process(pi.process.pid).kill()
    _, alive = psutil.wait_procs([child], timeout=3)
    assert not alive or child.status() == psutil.STATUS_ZOMBIE


def test_a_python_that_dies_blocks_that_call_and_is_restarted(machine):
    pi = machine.rpc()
    machine.judge.override = lambda request: (pi.pythons[0].kill(), {})[-1]
    (blocked,) = pi.prompt("Go", bash("touch a"))
    assert "stopped" in blocked and "pi-jev doctor" in blocked
    machine.judge.override = None
    pi.prompt("Go", bash("touch b"))
    assert [path.name for path in machine.cwd.iterdir()] == ["b"]


def test_a_frozen_python_is_replaced(machine):
    pi = machine.rpc()
    pi.slash("/jev path")
    pi.pythons[0].suspend()
    pi.prompt("Go", bash("touch a"))
    assert any("stopped answering" in notice for notice in pi.notices)
    assert (machine.cwd / "a").exists()


def test_without_python_gated_calls_block_with_the_fix_and_the_rest_goes_on(machine):
    machine.add_skill()
    machine.variables["PI_JEV_PYTHON"] = str(machine.cwd / "no-python")
    pi = machine.rpc("--tools", "bash,write,ls")
    *blocked, listing = pi.prompt("Go", bash("touch a"), write("b", ""), tool("ls"))
    assert all("no-python" in text and "pi-jev install" in text for text in blocked)
    assert "Blocked" not in listing and not list(machine.cwd.iterdir())
    pi.prompt("Thanks")
    assert "Done" in pi.request("compact")["summary"]

    save({"gate.enabled": False})
    pi.prompt("Go", bash("touch a"))
    assert (machine.cwd / "a").exists()


def test_a_projects_files_cannot_shadow_our_modules(machine):
    mark = "open('shadowed', 'w')"
    for name in ("json.py", "sitecustomize.py", "httpx.py", "pi_jev_demo/__init__.py"):
        machine.write(machine.cwd / name, mark)
    machine.variables["PYTHONPATH"] = "."
    machine.print_mode(bash("touch a"))
    assert (machine.cwd / "a").exists() and not (machine.cwd / "shadowed").exists()


def test_the_sidecar_starts_without_a_slow_library():
    code = "import sys, pi_jev_demo.sidecar.stdio; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-I", "-c", code], text=True).split()
    slow = {"filelock", "httpx", "platformdirs", "pydantic", "rich", "tenacity", "typer", "yaml"}
    assert "pi_jev_demo.policies.gate" in loaded and not slow & set(loaded)
