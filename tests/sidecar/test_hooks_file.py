"""A user's hooks file in everyday Pi, on the command line, and under a project's trust."""

import hashlib
import json
import re
import sys
import textwrap
import threading
import time
from types import SimpleNamespace

import pytest

from cookbook.layout import PACKAGE
from pi_jev_demo import Gate, GateSettings, Jev, Pi, bash, hooks_file, load_hooks, read, say, write
from pi_jev_demo.assembly import assemble, own_hooks
from pi_jev_demo.cli.everyday import disclosure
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
        "screen_result": lambda result: jev.ask(result.text, fine=Noul("Fine?"))
        and ("[gone]" if "planted" in result.text else None),
        "check_done": lambda work: None if work.sent_back else "Look again.",
    }
"""


@pytest.fixture
def file(machine):
    path = machine.cwd / "my hooks.py"
    machine.write(path, ALLOW)
    save({"hooksFile": path.name}, machine.places)
    return path


def test_every_hook_of_a_file_has_its_effect(reused):
    reused.add_skill()
    reused.write(reused.cwd / "hooks.py", ALL_SIX)
    reused.write(reused.cwd / "README.md", "planted")
    save({"hooksFile": "hooks.py"}, reused.places)
    pi = reused.rpc()
    assert pi.prompt("Go", read("README.md"), say("Done"), say("Really")) == ["[gone]"]
    sent = json.dumps(reused.chat.requests)
    assert "Look again." in sent and "planted" not in sent and "Sweep the corners" not in sent
    assert {request["model"] for request in reused.chat.requests} == {"cheap"}
    assert pi.request("compact")["summary"] == "My summary"
    assert "hooks.py: gate, pick_skill" in pi.status
    reused.judge.nouls["mine"] = 0.1
    pi.prompt("Again", bash("touch a"))
    assert not (reused.cwd / "a").exists()
    assert "hooks.py: gate, pick_skill" in reused.pi_jev("doctor").stdout


def test_a_screen_with_no_judge_is_said_at_install_and_in_pi(machine, file):
    warning, pi = "Your screen withholds every tool result", machine.sidecar()
    machine.write(file, 'def hooks(jev): return {"screen_result": print}')
    assert "your hooks" in disclosure(load(machine.places))
    assert warning not in disclosure(load(machine.places))
    save({"baseUrl": None})
    pi.begin()
    assert warning in disclosure(load(machine.places)) and warning in pi.notices[0]


def test_it_is_reloaded_and_blocks_while_it_is_broken_or_missing(machine, file):
    pi = machine.sidecar()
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
        assert reason in pi.refusal("touch a")
    assert "my hooks.py blocks every call" in pi.status
    file.unlink()
    assert f"no hooks file at {file}" in pi.refusal("touch a")
    assert machine.pi_jev("doctor").returncode == 1
    file.write_bytes(b"\xef\xbb\xbf" + ALLOW.replace("\n", "\r\n").encode())
    assert pi.allows("touch a")


def test_refusals_come_first_and_the_agent_cannot_rewrite_the_code(machine, file):
    save({"gate.disallowedCommands": ["touch no"]}, machine.places)
    machine.write(file, f"import rules\n{ALLOW}")
    machine.write(machine.cwd / "rules.py", "")
    pi = machine.sidecar()
    edits = [
        write(name, "") for name in (file.name, "rules.py", "rules/__init__.py", ".pi/jev.json")
    ]
    edits += [f"echo > '{file.name}'", "pi-jev config add safeCommands '*'", "pi remove x"]
    assert not any(map(pi.allows, ["touch no", *edits])) and len(pi.dialogs) == len(edits)
    assert pi.allows("touch yes")


@pytest.mark.parametrize("built", ["at_load(call)", "Gate(jev)(call)"])
def test_a_gate_built_without_settings_has_the_users_as_they_change(machine, file, built):
    source = gate_file(f"return {built}", top="from pi_jev_demo import Gate")
    machine.write(file, source.replace("(jev):", "(jev):\n    at_load = Gate(jev)"))
    pi, release = machine.sidecar("print"), threading.Event()
    machine.judge.nouls["no_secret_egress"] = 0.01
    assert not pi.allows("touch a")
    save({"safeCommands": ["touch a"], "timeoutMs": 250, "maxRetries": 0})
    assert pi.allows("touch a")
    machine.judge.override = lambda request: release.wait(3) and {}
    assert "timed out" in pi.refusal("touch b")
    release.set()
    assert Gate(Jev()).settings == GateSettings()


def test_the_other_policies_have_the_users_settings_too_and_keep_given_ones(machine, file):
    policies = '{"pick_skill": SkillPicker(jev), "compact": Compactor(jev), "route": Router(jev)}'
    given = '{"gate": Gate(jev, GateSettings())}'
    machine.write(file, f"from pi_jev_demo import *\ndef hooks(jev): return {policies} | {given}")
    save({"skills.minFit": 0.1, "compaction.budgetShare": 0.1, "routing.cheap": "a/b"})
    save({"uncertain": "allow"})
    config = load(machine.places)
    found = [hook.settings for hook in own_hooks(config, Jev()).values()]
    assert found == [config.skills, config.compaction, config.routing, GateSettings()]


def test_it_imports_the_modules_beside_it_afresh_and_for_itself_alone(machine, file):
    files = {
        "rules.py": "from lib.words import WORD\nimport kit.inner\nWHY = WORD + kit.inner.END",
        "lib/words.py": "WORD = 'first'",
        "kit/__init__.py": "from . import marks",
        "kit/inner.py": "from .marks import END",
        "kit/marks.py": "END = '!'",
        **dict.fromkeys(["json.py", "httpx.py", "pi_jev_demo.py"], "raise SystemExit"),
        file.name: gate_file('import rules\nreturn "block", rules.WHY', "import json, httpx"),
    }
    for name, source in files.items():
        machine.write(machine.cwd / name, source)
    pi = machine.sidecar()
    assert "first!" in pi.refusal("ls")
    machine.write(machine.cwd / "lib" / "words.py", "WORD = 'other'")
    assert "other!" in pi.refusal("ls") and "rules" not in sys.modules
    assert load_hooks(file, Jev())["gate"](None) == ("block", "other!")
    machine.write(file, "import kit")
    machine.write(machine.cwd / "kit" / "marks.py", "\nEND =")
    assert "marks.py, line 2: SyntaxError" in pi.refusal("ls")


def test_a_hook_that_prints_reads_or_hangs_cannot_wedge_the_channel(reused):
    body = """\
print('{"id": "x"', end="")
subprocess.run(["sh", "-c", "printf '{\\"id\\": oops'; cat"])
assert sys.stdin.read() == ""
if "hang" in call.command:
    open("hanging", "w").close()
    time.sleep(600)
return "allow"
"""
    top = "import subprocess, sys, time; print('loading')"
    reused.write(reused.cwd / "hooks.py", gate_file(body, top))
    save({"hooksFile": "hooks.py"}, reused.places)
    pi = reused.rpc()
    pi.start("Go", bash("touch hang"))
    reused.wait_for(reused.cwd / "hanging")
    pi.request("abort")
    pi.settled.get(timeout=60)
    pi.prompt("Go", bash("touch a"))
    assert (reused.cwd / "a").exists() and not (reused.cwd / "hang").exists()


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


def test_a_projects_code_runs_only_as_it_was_trusted_and_blocks_once_it_changes(machine):
    file, ran, settings = (machine.cwd / name for name in ("hooks.py", "ran", ".pi/jev.json"))
    top = f"open({str(ran)!r}, 'w').close()\nimport rules"
    machine.write(file, gate_file('return "block", "my own rule"', top))
    machine.write(machine.cwd / "rules.py", "")
    machine.write(settings, {"hooksFile": "hooks.py"})
    (machine.cwd / "src").mkdir()

    def refusal():
        """In a new Pi, in a subfolder. The commands run the code no sooner than Pi does."""
        ran.unlink(missing_ok=True)
        machine.pi_jev("gate", "touch a")
        pi = machine.sidecar()
        pi.about["cwd"] += "/src"
        reason = pi.refusal("touch a") or ""
        assert ran.exists() == ("my own rule" in reason)
        return reason

    machine.pi_jev("doctor")
    assert not ran.exists() and not refusal()
    for edited in (file, machine.cwd / "rules.py"):
        assert re.search(r"rules.py\n.*will run as you", machine.pi_jev("trust").stdout)
        assert "my own rule" in refusal()
        machine.write(edited, edited.read_text(encoding="utf-8") + "# changed")
        assert "has changed since" in refusal()
    machine.pi_jev("trust")
    machine.write(settings, {"hooksFile": "hooks.py", "disabled": True})
    assert "my own rule" in refusal()
    machine.write(settings, {"hooksFile": "rules.py"})
    assert "has changed since" in refusal()
    machine.write(settings, '{"hooksFile": "hooks.py",}')
    assert "not valid JSON" in refusal()
    machine.write(settings, {"hooksFile": "hooks.py"})
    file.unlink()
    assert "no hooks file" in refusal()
    machine.pi_jev("trust", "--revoke")
    assert not refusal()


def test_trust_given_in_the_first_release_still_holds(machine):
    def digest(data):
        return hashlib.sha256(json.dumps(data).encode()).hexdigest()

    project, settings = machine.cwd.resolve(), {"hooksFile": "hooks.py"}
    machine.write(project / "hooks.py", REFUSE)
    machine.write(project / ".pi" / "jev.json", settings)
    files = {
        str(project / ".pi" / "jev.json"): digest(settings),
        f"{project / 'hooks.py'} for {project}": digest(REFUSE),
    }
    machine.write(machine.places.trusted, {"version": 1, "files": files})
    assert "my own rule" in machine.sidecar().refusal("ls")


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
