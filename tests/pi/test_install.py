"""Finding Pi, and saying why it cannot be had."""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest
from typer.testing import CliRunner

from pi_jev_demo import Pi, cli
from pi_jev_demo.errors import PiUnavailable
from pi_jev_demo.pi import install

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="its programs are shell scripts")

WORKING_NPM = f"""PATH={os.defpath}
mkdir -p {install.PI_SCRIPT.parent}
echo pi > {install.PI_SCRIPT}
echo library > node_modules/library.js"""


@pytest.fixture
def program(tmp_path, monkeypatch):
    """A machine with an empty cache, on whose PATH are only the programs that a test makes."""
    monkeypatch.setenv("PI_JEV_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("PI_EXE", raising=False)

    def make(name, body):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n", encoding="utf-8")
        (tmp_path / name).chmod(0o755)
        return str(tmp_path / name)

    return make


def test_the_whole_tree_is_pinned_to_one_version():
    packages = json.loads((install.MANIFEST / "package-lock.json").read_bytes())["packages"]
    versions = {found["version"] for name, found in packages.items() if "@earendil-works" in name}
    assert versions == {install.PINNED_VERSION}


def test_without_pi_auto_simulates_and_real_names_the_fix(program):
    with Pi("auto") as pi:
        assert pi.labels.pi == "simulated"
    with pytest.raises(PiUnavailable, match="pi-jev setup"):
        Pi("real")


def test_a_pi_or_node_on_path_counts_only_if_it_is_new_enough(program):
    program("pi", "echo 0.74.2")
    program("node", "echo v20.20.2")
    assert (install.find_pi(), install.find_node()) == (None, None)
    pi, node = program("pi", "echo 1.12.0"), program("node", "echo v22.19.0")
    assert (install.find_pi().argv, str(install.find_node())) == ((pi,), node)


def test_pi_exe_wins_and_a_wrong_one_is_an_error(program, monkeypatch):
    program("pi", "echo 1.12.0")
    monkeypatch.setenv("PI_EXE", program("mine", "echo 1.11.0"))
    assert install.ensure_pi().version == "1.11.0"
    program("mine", "exit 1")
    with pytest.raises(PiUnavailable, match="PI_EXE"):
        install.find_pi()


def test_the_users_pi_is_the_one_on_path_and_else_the_pinned_one(program):
    program("node", "echo v24.0.0")
    program("npm", WORKING_NPM)
    program("pi", "echo 'pi (a program that prints its digits) 1.3.6'")
    assert install.users_pi().version == install.PINNED_VERSION
    program("pi", "echo 1.10.0")
    assert install.users_pi().version == "1.10.0"
    assert install.find_pi().version == install.PINNED_VERSION
    program("pi", "echo 0.87.1")
    with pytest.raises(PiUnavailable, match=r"is Pi 0\.87\.1.*pi update"):
        install.users_pi()


def test_a_failed_install_says_why_and_is_tried_again(program):
    program("node", "echo v24.0.0")
    program("npm", "echo 'the network is down' >&2; exit 1")
    with pytest.raises(PiUnavailable, match="the network is down"):
        install.ensure_pi()
    assert install.find_pi() is None
    program("npm", WORKING_NPM)
    progress = []
    assert install.ensure_pi(progress.append) == install.ensure_pi(progress.append)
    assert len(progress) == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: shutil.rmtree(folder / "node_modules"),
        lambda folder: (folder / "node_modules/library.js").unlink(),
        lambda folder: (folder / "node_modules/library.js").write_bytes(b"lib"),
    ],
    ids=["the tree deleted", "one file deleted", "one file cut short"],
)
def test_doctor_finds_a_damaged_cache_and_setup_repairs_it(program, damage):
    def pi_jev(command):
        return CliRunner().invoke(cli.build(), [command], catch_exceptions=False)

    program("node", "echo v24.0.0")
    program("npm", WORKING_NPM)
    folder = install.npm_ci(install.MANIFEST, "Pi")
    damage(folder)
    doctor = pi_jev("doctor")
    assert doctor.exit_code == 1 and "damaged" in doctor.stdout and "setup" in doctor.stdout
    assert "damaged" in pi_jev("setup").stdout
    assert (folder / "node_modules/library.js").read_bytes() == b"library\n"
    assert install.damaged_file() is None


def test_sigterm_to_setup_ends_npm_too(program, tmp_path):
    os.mkfifo(tmp_path / "pid")
    program("node", "echo v24.0.0")
    program("npm", f"PATH={os.defpath}; echo $$ > '{tmp_path}/pid'; exec sleep 60")
    with subprocess.Popen([sys.executable, "-m", "pi_jev_demo.cli", "setup"]) as setup:
        npm = psutil.Process(int((tmp_path / "pid").read_bytes()))
        # Asleep on npm's output, and so past the moment between starting npm and waiting for it.
        while psutil.Process(setup.pid).status() != psutil.STATUS_SLEEPING:
            pass
        setup.terminate()
    assert (setup.returncode, npm.is_running()) == (143, False)


@pytest.mark.parametrize(
    "condarc", [None, "channel_alias: {}/", "custom_channels:\r\n  conda-forge: {}"]
)
def test_node_is_asked_of_the_conda_mirror(program, condarc, tmp_path, monkeypatch):
    asked = []

    class EmptyMirror(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), EmptyMirror) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        mirror = f"http://127.0.0.1:{server.server_port}/cloud"
        (tmp_path / "condarc").write_text((condarc or "").format(mirror), encoding="utf-8-sig")
        monkeypatch.setenv("CONDARC", str(tmp_path / "condarc"))
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", "" if condarc else mirror)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        with pytest.raises(PiUnavailable, match="Mirrors"):
            install.ensure_node()
        server.shutdown()
    assert asked and all(path.startswith("/cloud/conda-forge/") for path in asked)
