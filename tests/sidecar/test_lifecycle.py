"""The child process: started, replaced and ended by Pi, and never the reason that a call runs."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil

from pi_jev_demo import bash, tool, write
from pi_jev_demo.config import save
from pi_jev_demo.pi.install import EXTENSION

RELOAD = (
    'export default (pi) => pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });'
)
# After /hurry, the watchdog of the first Python counts its 15 seconds in a tenth of one.
HURRY = """export default (pi) => {
  const real = setInterval, pings = [];
  globalThis.setInterval = (call, ms) => (ms === 3000 && pings.push(call), real(call, ms));
  pi.registerCommand("hurry", { handler: () => void real(pings[0], 20).unref() });
};"""
UNKNOWN_TOOL = """import { writeFileSync } from "node:fs";
export default (pi) => pi.registerTool({
  name: "mark", label: "mark", description: "mark", parameters: { type: "object", properties: {} },
  execute: async () => (writeFileSync("marked", ""), { content: [], details: {} }),
});"""


def test_print_mode_gates_says_what_is_wrong_and_imports_no_file_of_the_project(machine):
    shadows = ["json.py", "sitecustomize.py", "httpx.py", "pi_jev_demo/__init__.py"]
    for name in shadows:
        machine.write(machine.cwd / name, "open('shadowed', 'w')")
    machine.variables["PYTHONPATH"] = "."
    machine.write(machine.agent / "jev-auto-mode.json", {"uncertain": "dney"})
    machine.judge.nouls["no_secret_egress"] = 0.01
    done = machine.print_mode(bash("touch judged"), write("local", ""))
    assert (done.returncode, done.stdout) == (0, "Done\n")
    assert [n for n in ("judged", "local", "shadowed") if (machine.cwd / n).exists()] == ["local"]
    assert machine.server.requests, "the judge was reached, through the real httpx"
    assert done.stderr.count("uncertain must be deny or ask or allow") == 1


def test_the_gate_holds_across_new_and_reload_with_one_child_at_a_time(reused):
    reused.write(reused.agent / "extensions" / "again.ts", RELOAD)
    save({"gate.disallowedCommands": ["touch *"]})
    pi = reused.rpc()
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


def test_a_python_that_freezes_or_dies_is_replaced_and_none_outlives_pi(machine):
    machine.write(hurry := machine.agent / "hurry.ts", HURRY)
    pi = machine.rpc("-e", str(hurry), "-e", str(EXTENSION), installed=True)
    pi.slash("/jev path")
    pi.pythons[0].suspend()
    pi.slash("/hurry")
    pi.prompt("Go", bash("touch a"))
    assert any("stopped answering" in notice for notice in pi.notices)

    machine.judge.override = lambda request: (pi.pythons[0].kill(), {})[-1]
    (blocked,) = pi.prompt("Go", bash("touch b"))
    assert "stopped" in blocked and "pi-jev doctor" in blocked
    machine.judge.override = None
    pi.prompt("Go", bash("touch c"))
    assert sorted(path.name for path in machine.cwd.iterdir()) == ["a", "c"]

    (child,) = pi.pythons
    psutil.Process(pi.process.pid).kill()
    deadline = time.monotonic() + 10
    with suppress(psutil.NoSuchProcess):
        while child.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.01)


def test_without_python_all_but_a_listing_is_blocked_with_the_fix_and_the_rest_goes_on(machine):
    machine.write(machine.agent / "extensions" / "mark.ts", UNKNOWN_TOOL)
    machine.add_skill()
    machine.variables["PI_JEV_PYTHON"] = str(machine.cwd / "no-python")
    pi = machine.rpc("--tools", "bash,write,ls,mark")
    *blocked, listing = pi.prompt("Go", bash("touch a"), write("b", ""), tool("mark"), tool("ls"))
    assert all("no-python" in text and "pi-jev install" in text for text in blocked)
    assert "Blocked" not in listing and not list(machine.cwd.iterdir())
    pi.prompt("Thanks")
    assert "Done" in pi.request("compact")["summary"]

    save({"gate.enabled": False})
    pi.prompt("Go", bash("touch a"))
    assert (machine.cwd / "a").exists()

    machine.write(machine.cwd.parent / ".pi" / "jev.json", {"hooksFile": "hooks.py"})
    assert "no-python" in pi.prompt("Go", tool("ls"))[0]


def test_the_sidecar_starts_without_a_slow_library():
    code = "import sys, pi_jev_demo.sidecar.stdio; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-I", "-c", code], text=True).split()
    slow = {"filelock", "httpx", "platformdirs", "pydantic", "rich", "tenacity", "typer", "yaml"}
    assert "pi_jev_demo.policies.gate" in loaded and not slow & set(loaded)
