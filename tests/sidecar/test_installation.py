"""install, uninstall, doctor and log, as a user runs them."""

import json
import shutil
import sys

import pytest

from pi_jev_demo import bash
from pi_jev_demo.config import Places, save
from pi_jev_demo.sidecar import installation, registration


def problems(machine):
    done = machine.pi_jev("doctor", "--json")
    found = [f["detail"] for f in json.loads(done.stdout)["findings"] if f["status"] == "problem"]
    assert done.returncode == bool(found)
    return "\n".join(found)


def test_install_gates_a_plain_pi_and_uninstall_keeps_the_settings(machine):
    del machine.variables["PI_JEV_PYTHON"]
    save({"gate.disallowedCommands": ["touch a"]})
    for _ in range(2):
        done = machine.pi_jev("install")
        assert done.returncode == 0, done.stderr
    assert machine.server.url.split("/")[2] in done.stdout and "Sent to the" in done.stdout
    assert len(json.loads((machine.agent / "settings.json").read_bytes())["packages"]) == 1
    assert problems(machine) == ""

    machine.print_mode(bash("touch a"), bash("touch b"), installed=True)
    assert [path.name for path in machine.cwd.iterdir()] == ["b"]
    records = [json.loads(line) for line in machine.pi_jev("log", "--json").stdout.splitlines()]
    assert [(r["subject"], r["outcome"]) for r in records] == [
        ("touch a", "block"),
        ("touch b", "allow"),
    ]

    assert machine.pi_jev("uninstall").returncode == 0
    machine.print_mode(bash("touch a"), installed=True)
    assert (machine.cwd / "a").exists() and not installation.folder(machine.places).exists()
    assert machine.pi_jev("config", "get", "disallowedCommands").stdout == '["touch a"]\n'


def test_a_project_install_outlives_the_global_uninstall(machine):
    save({"gate.disallowedCommands": ["touch *"]})
    assert machine.pi_jev("install", "-l").returncode == 0
    assert "packages" not in json.loads((machine.agent / "settings.json").read_bytes())
    assert not registration.uninstall(machine.pi_command, Places(machine.cwd.parent))
    pi = machine.rpc("--approve", installed=True)
    assert "disallowedCommands" in pi.prompt("Go", bash("touch a"))[0]
    assert registration.uninstall(machine.pi_command, machine.places, project=True)
    assert not installation.folder(machine.places).exists()


def test_an_install_that_does_not_load_is_taken_back(machine):
    machine.variables["PI_JEV_PYTHON"] = str(machine.cwd / "no-python")
    done = machine.pi_jev("install")
    assert done.returncode == 1 and "no-python" in done.stderr
    assert not registration.is_registered(machine.places)


def test_doctor_finds_an_old_copy_a_moved_python_and_a_missing_folder(machine):
    del machine.variables["PI_JEV_PYTHON"]
    folder = registration.install(machine.pi_command, machine.places)
    with (folder / "hooks.ts").open("a", encoding="utf-8") as file:
        file.write("// an older release\n")
    assert "differ" in problems(machine)

    installation.record(machine.places, {"python": str(machine.cwd / "moved")})
    assert "has moved" in problems(machine)
    done = machine.print_mode(bash("touch a"), installed=True)
    assert "pi-jev install" in done.stderr and not (machine.cwd / "a").exists()

    shutil.rmtree(folder)
    assert "is gone" in problems(machine)


def test_a_torn_record_blocks_with_its_name_until_install_writes_it_again(machine):
    del machine.variables["PI_JEV_PYTHON"]
    record = registration.install(machine.pi_command, machine.places) / "install.json"
    for torn in (b"", record.read_bytes()[:25]):
        record.write_bytes(torn)
        done = machine.print_mode(bash("touch a"), installed=True)
        assert "install.json is damaged. Run `pi-jev install`" in done.stderr
        assert not (machine.cwd / "a").exists()
    assert "install.json" in (found := problems(machine)) and "pi-jev install" in found
    assert machine.pi_jev("install").returncode == 0 and problems(machine) == ""


@pytest.mark.skipif(sys.platform == "win32", reason="the old Pi is a shell script")
def test_an_unsupported_pi_is_named_and_not_installed_into(machine, tmp_path, monkeypatch):
    machine.write(tmp_path / "bin" / "pi", "#!/bin/sh\necho 0.87.1\n")
    (tmp_path / "bin" / "pi").chmod(0o755)
    monkeypatch.delenv("PI_EXE", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    assert "is Pi 0.87.1" in problems(machine)
    with pytest.raises(registration.PiUnavailable, match="pi update"):
        registration.install(machine.pi_command, machine.places)


def test_doctor_gives_another_client_what_it_needs(machine):
    report = json.loads(machine.pi_jev("doctor", "--json").stdout)
    assert report["pi_command"] == list(machine.pi_command.argv)
    assert report["extension"] == str(installation.SOURCE / "index.ts")


@pytest.mark.skipif(sys.platform == "win32", reason="npm's launcher is a link only on POSIX")
def test_doctors_command_runs_where_the_node_on_path_is_too_old(machine, tmp_path):
    machine.write(tmp_path / "bin" / "node", "#!/bin/sh\necho v20.0.0; exit 1\n")
    (tmp_path / "bin" / "node").chmod(0o755)
    (tmp_path / "bin" / "pi").symlink_to(machine.pi_command.argv[-1])
    machine.variables["PI_EXE"] = str(tmp_path / "bin" / "pi")
    command = json.loads(machine.pi_jev("doctor", "--json").stdout)["pi_command"]
    machine.variables["PATH"] = str(tmp_path / "bin")
    assert machine.run([*command, "--version"]).stdout.strip() == machine.pi_command.version


def test_doctor_finds_an_extension_that_pi_config_switched_off(machine):
    save({"gate.disallowedCommands": ["touch *"]})
    folder = registration.install(machine.pi_command, machine.places)
    path = machine.agent / "settings.json"
    off = {"packages": [{"source": str(folder), "extensions": ["-index.ts"]}]}
    machine.write(path, json.loads(path.read_bytes()) | off)
    machine.print_mode(bash("touch a"), installed=True)
    assert (machine.cwd / "a").exists() and "pi config" in problems(machine)


@pytest.mark.skipif(sys.platform == "win32", reason="the layout is POSIX's")
def test_an_extension_from_a_wheel_finds_the_environment_that_holds_it(machine, tmp_path):
    del machine.variables["PI_JEV_PYTHON"]
    folder = tmp_path / "env/lib/python3.11/site-packages/pi_jev_demo/extension"
    shutil.copytree(installation.SOURCE, folder)
    machine.write(tmp_path / "env/bin/python3.11", f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (tmp_path / "env/bin/python3.11").chmod(0o755)
    pi = machine.rpc("-e", str(folder / "index.ts"), installed=True)
    assert pi.slash("/jev get gate.uncertain") == "deny"


def test_install_refuses_beside_an_original_and_says_how_to_remove_it(machine):
    machine.write(machine.agent / "settings.json", {"packages": ["npm:pi-jev-auto-mode@0.5.0"]})
    done = machine.pi_jev("install")
    assert done.returncode == 1 and 'pi remove "npm:pi-jev-auto-mode@0.5.0"' in done.stderr
    assert not installation.folder(machine.places).exists()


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
