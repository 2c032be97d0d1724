"""install, uninstall and doctor, by their effect on a plain Pi."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest
from typer.testing import CliRunner

from pi_jev_demo import bash, cli, tool
from pi_jev_demo.config import Places, save
from pi_jev_demo.errors import PiError, PiJevError
from pi_jev_demo.pi.install import EXTENSION, PiCommand
from pi_jev_demo.sidecar import registration
from pi_jev_demo.sidecar.registration import FOLDER, GUARD, RECORD

posix = pytest.mark.skipif(sys.platform == "win32", reason="it needs shell scripts or links")


@pytest.fixture
def machine(machine, monkeypatch):
    """The gate refuses `touch a`, and only an installation tells Pi which Python to start."""
    del machine.variables["PI_JEV_PYTHON"]
    monkeypatch.setenv("PI_EXE", os.environ.get("PI_EXE", ""))
    if not os.environ["PI_EXE"]:  # A `pi` of the developer's own would take the pinned one's place.
        monkeypatch.setattr("pi_jev_demo.pi.install._probe", lambda name: None)
    save({"gate.disallowedCommands": ["touch a"]})
    return machine


@pytest.fixture
def no_trial(monkeypatch):
    """For a test that starts Pi itself, and so needs no other Pi to say that it loads."""
    monkeypatch.setattr(registration, "_check_loads", lambda *_: None)


def pi_jev(machine, *arguments):
    with chdir(machine.cwd):
        return CliRunner().invoke(cli.build(), arguments, catch_exceptions=False)


def problems(machine):
    done = pi_jev(machine, "doctor", "--json")
    found = [f["detail"] for f in json.loads(done.stdout)["findings"] if f["status"] == "problem"]
    assert done.exit_code == bool(found)
    return "\n".join(found)


def touch(machine, *flags):
    """Have `pi -p` touch a and b. Gives the names that it made, and what it said of us."""
    machine.chat.script.extend([bash("touch a"), bash("touch b")])
    done = machine.run(machine.argv(*flags, "-p", "Do it", installed=True))
    assert done.returncode == 0, done.stderr
    made = [path for name in "ab" if (path := machine.cwd / name).exists()]
    for path in made:
        path.unlink()
    return "".join(path.name for path in made), done.stderr


def go_to(machine, folder):
    folder.mkdir(parents=True, exist_ok=True)
    machine.cwd, machine.places = folder, Places(folder)


def change(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | fields), "utf-8")


def test_install_gates_a_plain_pi_and_uninstall_keeps_the_settings(machine, monkeypatch):
    settings = json.loads((machine.agent / "settings.json").read_bytes())
    said = pi_jev(machine, "install").stdout
    assert machine.server.url.split("/")[2] in said and "Sent to the" in said
    report = json.loads(pi_jev(machine, "doctor", "--json").stdout)
    assert report["ok"] and "its Python answers" in report["findings"][-1]["detail"]
    assert report["pi_command"] == machine.pi_command.standalone
    assert Path(report["extension"]) == EXTENSION
    monkeypatch.setattr(registration, "_check_loads", lambda *_: None)
    pi_jev(machine, "install")
    assert len(json.loads((machine.agent / "settings.json").read_bytes())["packages"]) == 1

    assert touch(machine) == ("b", "")
    records = map(json.loads, pi_jev(machine, "log", "--json").stdout.splitlines())
    outcomes = [(record["subject"], record["outcome"]) for record in records]
    assert outcomes == [("touch a", "block"), ("touch b", "allow")]

    assert "Uninstalled" in pi_jev(machine, "uninstall").stdout
    assert touch(machine) == ("ab", "") and not (machine.agent / FOLDER).exists()
    after = json.loads((machine.agent / "settings.json").read_bytes())
    assert after == settings | {"packages": []}
    assert pi_jev(machine, "config", "get", "disallowedCommands").stdout == '["touch a"]\n'


def test_a_project_install_gates_its_subfolders_untrusted_and_no_other_project(machine, no_trial):
    project = machine.cwd
    pi_jev(machine, "install")
    pi_jev(machine, "install", "-l")
    assert str(project) in pi_jev(machine, "uninstall").stdout

    go_to(machine, project / "src" / "deep")
    machine.write(machine.cwd / ".pi" / "settings.json", {"packages": []})
    assert touch(machine, "--no-approve") == ("b", "") and problems(machine) == ""
    (session,) = machine.agent.glob("sessions/*/*.jsonl")

    go_to(machine, project.with_name(f"{project.name} 2"))
    assert "Off here" in pi_jev(machine, "doctor").stdout
    pi = machine.rpc(installed=True)
    pi.prompt("Go", bash("touch a"))
    assert (machine.cwd / "a").exists() and not pi.pythons
    assert "off in this project" in pi.status and "install -l" in pi.slash("/jev")
    pi.request("switch_session", sessionPath=str(session))
    assert "disallowedCommands" in pi.prompt("Go", bash("touch a"))[0] and "gate" in pi.status

    go_to(machine, project / "src")
    pi_jev(machine, "uninstall", "-l")
    assert not (machine.agent / FOLDER).exists() and not (machine.agent / GUARD).exists()


def test_an_install_that_does_not_load_changes_nothing(machine, monkeypatch):
    monkeypatch.setenv("PI_JEV_PYTHON", str(machine.cwd / "no-python"))
    before = sorted(machine.agent.rglob("*"))
    with pytest.raises(PiError, match="no-python"):
        pi_jev(machine, "install")
    assert sorted(machine.agent.rglob("*")) == before


@pytest.mark.parametrize("text", ['{"packages": "npm:mine"}', '{"packages": ["npm:mine"],}'])
def test_settings_that_cannot_be_read_are_named_and_kept(machine, text):
    machine.write(settings := machine.agent / "settings.json", text)
    with pytest.raises(PiJevError, match=r"settings\.json"):
        pi_jev(machine, "install")
    assert settings.read_text("utf-8") == text and not (machine.agent / GUARD).exists()


@posix
def test_settings_that_are_a_link_stay_one(machine, no_trial, tmp_path):
    settings = machine.agent / "settings.json"
    settings.symlink_to(settings.rename(tmp_path / "dotfiles.json"))
    pi_jev(machine, "install")
    assert settings.is_symlink() and json.loads(settings.read_bytes())["packages"] == [str(FOLDER)]


def test_a_damaged_install_blocks_with_the_command_that_repairs_it(machine, no_trial):
    agent, pi = machine.agent, machine.rpc(installed=True)
    damages = {
        "is gone": lambda: shutil.rmtree(agent / FOLDER),
        "moved": lambda: change(agent / RECORD, python=str(agent / "moved")),
        "moved.ts": lambda: change(agent / RECORD, extension=str(agent / "moved.ts")),
        "install.json": lambda: (agent / RECORD).write_bytes(b'{"version": 2, "ev'),
    }
    for named, damage in damages.items():
        pi_jev(machine, "install")
        assert problems(machine) == ""
        damage()
        pi.events.clear()
        pi.request("new_session")
        pi.prompt("Go", bash("touch b"))
        assert not (machine.cwd / "b").exists()
        for text in ("\n".join(pi.notices), problems(machine)):
            assert named in text and "pi-jev install" in text
    made, said = touch(machine)
    assert made == "" and "install.json" in said and "pi-jev install" in said
    pi_jev(machine, "install")
    assert problems(machine) == ""


def test_a_trusted_project_cannot_switch_the_gate_off_in_silence(machine, no_trial):
    pi_jev(machine, "install")
    settings = machine.cwd / ".pi" / "settings.json"
    machine.write(settings, {"extensions": []})
    assert touch(machine, "--approve") == ("b", "") and problems(machine) == ""
    change(settings, packages=[{"source": str(machine.agent / FOLDER), "extensions": []}])
    made, said = touch(machine, "--approve")
    assert made == "ab" and "NO GATE IS RUNNING" in said
    assert f"{settings} switches the extension off" in problems(machine)


@pytest.mark.parametrize(
    ("patterns", "off"),
    [
        (["-index.ts"], True),
        (["!*.ts"], True),
        (["other.ts"], True),
        (["+index.ts", "-./index.ts"], True),
        (["!*", "+index.ts"], False),
        (["-other.ts"], False),
    ],
)
def test_doctor_reads_a_filter_as_pi_does(machine, no_trial, patterns, off):
    pi_jev(machine, "install")
    entry = {"source": str(FOLDER), "extensions": patterns}
    change(machine.agent / "settings.json", packages=[entry])
    assert ("pi config" in problems(machine)) == off


def test_an_upgrade_takes_effect_at_a_reload_and_a_mismatch_blocks_every_tool(
    machine, no_trial, tmp_path
):
    pi_jev(machine, "install")
    package = shutil.copytree(EXTENSION.parent, tmp_path / "site 包#1" / "extension")
    change(machine.agent / RECORD, extension=str(package / "index.ts"))
    with (package / "hooks.ts").open("a", encoding="utf-8") as file:
        file.write("// another version\n")
    reload = (
        'export default (pi) => pi.registerCommand("again", { handler: (_, c) => c.reload() });'
    )
    machine.write(machine.agent / "extensions" / "again.ts", reload)
    pi = machine.rpc("--tools", "bash,ls", installed=True)
    for text in (*pi.prompt("Go", bash("touch b"), tool("ls")), pi.notices[0]):
        assert "does not match" in text and "`pi-jev install`" in text

    shutil.copy(EXTENSION.with_name("hooks.ts"), package)
    pi.slash("/again")
    pi.prompt("Go", bash("touch a"), bash("touch c"))
    assert [path.name for path in machine.cwd.iterdir()] == ["c"]


FIRST_RELEASE = """
import { spawnSync } from "node:child_process";
export default (pi) => pi.on("tool_call", (event, ctx) => {
  const input = JSON.stringify({ id: "1", hook: "tool_call", payload: { cwd: ctx.cwd } }) + "\\n";
  const code = "from pi_jev_demo.sidecar.stdio import main; main(); import time; time.sleep(1)";
  const { result } = JSON.parse(spawnSync(PYTHON, ["-I", "-c", code], { input }).stdout);
  return result.allow === true ? undefined : { block: true, reason: result.reason };
});
"""


def test_a_project_install_of_the_first_release_blocks_until_one_command_migrates_it(
    machine, no_trial, tmp_path
):
    """That release copied the extension, called `main()`, and registered in the project."""
    folder, projects = machine.agent / FOLDER, [machine.cwd, tmp_path / "other"]
    files = [project / ".pi" / "settings.json" for project in projects]
    for file in files:
        machine.write(file, {"packages": [os.path.relpath(folder, file.parent)]})
    machine.write(folder / "index.ts", FIRST_RELEASE.replace("PYTHON", json.dumps(sys.executable)))
    machine.write(folder / "hooks.ts", "")
    machine.write(folder / "package.json", {"pi": {"extensions": ["./index.ts"]}})
    record = {"version": 1, "python": sys.executable, "site": [], "settings": [*map(str, files)]}
    machine.write(machine.agent / RECORD, record)

    (blocked,) = machine.rpc("--approve", installed=True).prompt("Go", bash("touch b"))
    assert "`pi-jev install -l`" in blocked and "`pi-jev install -l`" in problems(machine)
    pi_jev(machine, "install", "-l")
    assert touch(machine, "--approve") == ("b", "") and not (folder / "hooks.ts").exists()
    assert registration.is_registered(Places(projects[1]), project=True)
    assert not registration.is_registered(machine.places)
    pi_jev(machine, "uninstall", "-l")
    assert json.loads(files[0].read_bytes()) == {"packages": []} and folder.exists()


@posix
def test_install_and_doctor_use_the_pi_on_path(pi_command, tmp_path, monkeypatch):
    """It runs the real Pi, through a Node that PATH lacks."""
    monkeypatch.delenv("PI_EXE", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    real, log = " ".join(f"'{word}'" for word in pi_command.standalone), tmp_path / "log"

    def run(version, *arguments):
        script = f'[ "$1" = --version ] && exec echo {version}\necho >>"{log}"; exec {real} "$@"'
        (tmp_path / "pi").write_text(f"#!/bin/sh\n{script}\n", "utf-8")
        (tmp_path / "pi").chmod(0o755)
        return CliRunner().invoke(cli.build(), arguments, catch_exceptions=False).stdout

    assert "is Pi 0.87.1" in run("0.87.1", "doctor")
    with pytest.raises(PiJevError, match="pi update"):
        run("0.87.1", "install")
    assert json.loads(run("1.99.0", "doctor", "--json"))["pi_command"] == [str(tmp_path / "pi")]
    said = run("1.99.0", "install")
    assert "Pi 1.99.0 loads it" in said and "Start Pi with `pi`" in said
    assert log.read_bytes() == b"\n"


@posix
def test_doctors_command_runs_where_the_node_on_path_is_too_old(pi_command, tmp_path):
    (tmp_path / "pi").symlink_to(pi_command.standalone[-1])
    launcher = PiCommand((str(tmp_path / "pi"),), pi_command.version, pi_command.node)
    version = subprocess.check_output([*launcher.standalone, "--version"], env={"PATH": ""})
    assert version.decode().strip() == pi_command.version


@posix
def test_an_extension_from_a_wheel_finds_the_environment_that_holds_it(machine, tmp_path):
    folder = tmp_path / "env/lib/python3.11/site-packages/pi_jev_demo/extension"
    shutil.copytree(EXTENSION.parent, folder)
    machine.write(tmp_path / "env/bin/python3.11", f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (tmp_path / "env/bin/python3.11").chmod(0o755)
    pi = machine.rpc("-e", str(folder / "index.ts"), installed=True)
    assert "touch a" in pi.slash("/jev get gate.disallowedCommands")


def test_install_refuses_beside_an_original_and_says_how_to_remove_it(machine):
    machine.write(machine.agent / "settings.json", {"packages": ["npm:pi-jev-auto-mode@0.5.0"]})
    with pytest.raises(PiJevError, match=r'pi remove "npm:pi-jev-auto-mode@0\.5\.0"'):
        pi_jev(machine, "install")
    assert not (machine.agent / FOLDER).exists()


@pytest.mark.parametrize(
    ("source", "is_original"),
    [
        ("npm:@someone/pi-jev", True),
        ({"source": "git:github.com/iefnaf/pi-jev@v1"}, True),
        ("https://github.com/jomatsu/pi-jev-auto-mode.git", True),
        ("../renamed", True),
        ("npm:pi-jev-router", False),
        ("npm:api-jev", False),
        ("pi-jev-cookbook", False),
    ],
)
def test_an_original_is_known_however_it_was_installed(tmp_path, source, is_original):
    for name, content in [
        (".pi/settings.json", {"packages": [source]}),
        ("renamed/package.json", {"name": "pi-jev"}),
    ]:
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(json.dumps(content), "utf-8")
    found = list(registration.originals(Places(tmp_path)))
    assert [text.startswith("pi remove -l ") for text in found] == [True] * is_original


def test_an_original_in_the_extensions_folder_is_found():
    (folder := Places().agent / "extensions" / "pi-jev-auto-mode").mkdir(parents=True)
    assert list(registration.originals(Places())) == [f"move {folder} out of that folder"]
