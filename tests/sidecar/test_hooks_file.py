"""A user's hooks file in everyday Pi, on the command line, and under a project's trust."""

import json
import textwrap
import time
from types import SimpleNamespace

import pytest

from cookbook.layout import PACKAGE
from pi_jev_demo import Jev, Pi, bash, hooks_file, load_hooks, read, say, write
from pi_jev_demo.assembly import assemble, own_hooks
from pi_jev_demo.config import Places, load, save
from pi_jev_demo.errors import InputError
from pi_jev_demo.pi.hooks import Hooks

SESSION = PACKAGE / "samples" / "session.jsonl"


def gate_file(body, top=""):
    body = textwrap.indent(body, " " * 8)
    return f'{top}\ndef hooks(jev):\n    def gate(call):\n{body}\n    return {{"gate": gate}}\n'


ALLOW = gate_file('return "allow"')
REFUSE = gate_file('return "block", "my own rule"')
ALL_SIX = """
from pi_jev_demo import Noul
def hooks(jev):
    def gate(call):
        return "allow" if jev.ask(call.state, mine=Noul("Fine?")).mine.noul > 0.5 else "block"
    return {
        "gate": gate,
        "pick_skill": lambda task: (None, "none today"),
        "route": lambda turn: "loopback/cheap",
        "compact": lambda span: "My summary",
        "screen_result": lambda result: "[gone]" if "planted" in result.text else None,
        "check_done": lambda work: None if work.sent_back else "Look again.",
    }
"""


@pytest.fixture
def file(machine):
    path = machine.cwd / "my hooks.py"
    machine.write(path, ALLOW)
    save({"hooksFile": path.name}, machine.places)
    return path


def test_every_hook_of_an_installed_file_has_its_effect(machine):
    machine.add_skill()
    machine.write(machine.cwd / "hooks.py", ALL_SIX)
    machine.write(machine.cwd / "README.md", "planted")
    installed = machine.pi_jev("install", "--hooks", "hooks.py")
    assert "your hooks" in installed.stdout, installed.stderr
    pi = machine.rpc(installed=True)
    assert pi.prompt("Go", read("README.md"), say("Done"), say("Really")) == ["[gone]"]
    sent = json.dumps(machine.chat.requests)
    assert "Look again." in sent and "planted" not in sent and "Sweep the corners" not in sent
    assert {request["model"] for request in machine.chat.requests} == {"cheap"}
    assert pi.request("compact")["summary"] == "My summary"
    assert "hooks.py: gate, pick_skill" in pi.status
    machine.judge.nouls["mine"] = 0.1
    pi.prompt("Again", bash("touch a"))
    assert not (machine.cwd / "a").exists()
    assert "hooks.py: gate, pick_skill" in machine.pi_jev("doctor").stdout


def test_it_is_reloaded_and_blocks_while_it_is_broken_or_missing(machine, file):
    pi = machine.rpc()
    versions = {
        REFUSE: "my own rule",
        "def hooks(jev)\n": f"{file}, line 1: SyntaxError",
        gate_file('return "allow"', top="\nimport no_such_module"): f"{file}, line 2: ModuleNotF",
        gate_file("return call.comand"): f"{file}, line 4: AttributeError",
        gate_file("raise SystemExit"): f"{file}, line 4: SystemExit",
        'def hooks(jev): return {"gaet": print}': "No hook is called 'gaet'",
        'async def g(call): ...\ndef hooks(jev): return {"gate": g}': "no `async`",
        "raise KeyboardInterrupt": f"{file}, line 1: KeyboardInterrupt",
        "\0": f"{file}",
        "hooks = {}": "needs a function",
        "": "needs a function",
    }
    for source, reason in versions.items():
        machine.write(file, source)
        assert reason in pi.prompt("Go", bash("touch a"))[0]
    assert "my hooks.py is broken" in pi.status
    file.unlink()
    assert f"no hooks file at {file}" in pi.prompt("Go", bash("touch a"))[0]
    assert machine.pi_jev("doctor").returncode == 1
    assert not (machine.cwd / "a").exists()
    file.write_bytes(b"\xef\xbb\xbf" + ALLOW.replace("\n", "\r\n").encode())
    pi.prompt("Go", bash("touch a"))
    assert (machine.cwd / "a").exists()


def test_refusals_come_first_and_the_agent_cannot_rewrite_the_file(machine, file):
    save({"gate.disallowedCommands": ["touch no"]}, machine.places)
    pi = machine.rpc()
    edits = [write(file.name, ""), bash(f"echo > '{file.name}'"), write(".pi/jev.json", "{}")]
    edits += [bash("echo no || pi-jev config add safeCommands '*'"), bash("true || pi remove x")]
    pi.prompt("Go", bash("touch no"), *edits, bash("touch yes"))
    assert {path.name for path in machine.cwd.iterdir()} == {file.name, "yes"}
    assert file.read_text(encoding="utf-8") == ALLOW and len(pi.dialogs) == len(edits)


def test_a_hook_that_prints_reads_or_hangs_cannot_wedge_the_channel(machine, file):
    body = """\
print('{"id": "x"', end="")
subprocess.run(["sh", "-c", "printf '{\\"id\\": oops'; cat"])
assert sys.stdin.read() == ""
if "hang" in call.command:
    open("hanging", "w").close()
    time.sleep(600)
return "allow"
"""
    machine.write(file, gate_file(body, top="import subprocess, sys, time; print('loading')"))
    pi = machine.rpc()
    pi.start("Go", bash("touch hang"))
    machine.wait_for(machine.cwd / "hanging")
    pi.request("abort")
    pi.settled.get(timeout=60)
    pi.prompt("Go", bash("touch a"))
    assert (machine.cwd / "a").exists() and not (machine.cwd / "hang").exists()


def test_a_file_that_hangs_while_loading_is_a_problem(tmp_path, monkeypatch):
    monkeypatch.setattr("pi_jev_demo.hooks_file.LOAD_SECONDS", 0.05)
    (tmp_path / "slow.py").write_text("import time; time.sleep(5)", encoding="utf-8")
    config = load(Places(tmp_path)).with_hooks_file(tmp_path / "slow.py")
    assert "has not finished loading" in assemble(config, Jev()).problem


def test_a_file_that_failed_for_an_outside_cause_is_tried_again(tmp_path, monkeypatch):
    needed, judge = tmp_path / "rules.txt", Jev()
    (tmp_path / "hooks.py").write_text(f"open({str(needed)!r}).close()\n{ALLOW}", encoding="utf-8")
    config = load(Places(tmp_path)).with_hooks_file(tmp_path / "hooks.py")
    assert "FileNotFoundError" in assemble(config, judge).problem
    needed.touch()
    assert assemble(config, judge).problem
    later = SimpleNamespace(monotonic=lambda: time.monotonic() + hooks_file.LOAD_SECONDS)
    monkeypatch.setattr(hooks_file, "time", later)
    assert assemble(config, judge).problem is None


def test_a_files_confirm_is_for_the_notebook_alone(machine, file):
    machine.write(file, 'def hooks(jev): return {"confirm": bool, "check_done": print}')
    assert list(load_hooks(file, Jev())) == ["confirm", "check_done"]
    assert list(own_hooks(load(machine.places), Jev())) == ["check_done"]


def test_a_result_is_withheld_if_the_file_breaks_between_two_calls_of_one_message(pi_mode):
    current = [Hooks({"screen_result": lambda result: "[gone]", "gate": lambda call: "ask_user"})]

    def edit_the_file(question):
        current.append(Hooks(problem="hooks.py is broken"))
        return True

    with Pi(pi_mode, files={"a": "planted"}, assembly=lambda: current[-1]) as pi:
        pi.use(confirm=edit_the_file)
        first, second = pi.prompt("Go", [[read("a"), read("a")]]).calls
    assert "withheld" in first.output and "hooks.py is broken" in second.output


def test_a_projects_file_runs_only_as_it_was_trusted(machine):
    file, ran = machine.cwd / "hooks.py", machine.cwd / "ran"
    source = gate_file('return "block", "my own rule"', top=f"open({str(ran)!r}, 'w').close()")
    machine.write(file, source)
    machine.write(machine.cwd / ".pi" / "jev.json", {"hooksFile": "hooks.py"})
    pi = machine.rpc()

    def is_used():
        ran.unlink(missing_ok=True)
        for command in (["doctor"], ["gate", "touch a"]):
            machine.pi_jev(*command)
        used = "my own rule" in pi.prompt("Go", bash("touch a"))[0]
        assert ran.exists() == used
        return used

    assert not is_used()
    assert "will run as you" in machine.pi_jev("trust").stdout
    assert is_used()
    served = load(machine.places)
    machine.write(file, source + "# changed")
    assert not is_used() and "has changed, so it is not run" in pi.notices[-1]
    assert "has changed since" in assemble(served, Jev()).problem and not ran.exists()
    file.unlink()
    assert "no hooks file" in pi.prompt("Go", bash("touch a"))[0]


def test_a_relative_path_in_the_users_own_settings_never_means_the_projects_file(machine):
    machine.write(machine.agent / "jev.json", {"hooksFile": "hooks.py"})
    assert load(machine.places).hooks_file == machine.agent / "hooks.py"
    machine.write(machine.agent / "jev.json", '{"hooksFile": "hooks.py",}')
    assert "jev.json is not valid JSON" in assemble(load(machine.places), Jev()).problem
    machine.write(machine.agent / "jev.json", {"hooksFile": ["hooks.py"]})
    assert "hooksFile must be text" in assemble(load(machine.places), Jev()).problem


def test_the_commands_run_the_file_and_keep_its_prints_out_of_their_json(machine, file):
    machine.write(file, f"print('loading')\n{ALL_SIX}")
    machine.write(other := machine.cwd / "other.py", REFUSE)

    def report(*arguments):
        return json.loads(machine.pi_jev(*arguments, "--json").stdout)

    assert list(report("gate", "touch a")["answers"]) == ["mine"]
    assert report("gate", "touch a", "--hooks", str(other))["reason"] == "my own rule"
    assert report("skill", "Write tests")["reason"] == "none today"
    assert report("route", "Hello")["model"] == "loopback/cheap"
    assert report("compact", str(SESSION))["summary"] == "My summary"


def test_a_broken_file_is_not_installed(machine):
    machine.write(machine.cwd / "hooks.py", "x = (")
    result = machine.pi_jev("install", "--hooks", "hooks.py")
    assert result.returncode == 1 and "hooks.py, line 1" in result.stderr
    assert load(machine.places).hooks_file is None
    with pytest.raises(InputError, match="line 1"):
        load_hooks(machine.cwd / "hooks.py", Jev())
