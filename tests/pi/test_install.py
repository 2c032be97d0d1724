"""Finding Pi, and saying why it cannot be had."""

import json
import sys

import pytest

from pi_jev_demo import Pi
from pi_jev_demo.pi import install
from pi_jev_demo.pi.errors import PiUnavailable

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="its programs are shell scripts")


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


def test_a_failed_install_says_why_and_is_tried_again(program):
    program("node", "echo v24.0.0")
    program("npm", "echo 'the network is down' >&2; exit 1")
    with pytest.raises(PiUnavailable, match="the network is down"):
        install.ensure_pi()
    assert install.find_pi() is None
    program("npm", "exit 0")
    progress = []
    assert install.ensure_pi(progress.append) == install.ensure_pi(progress.append)
    assert len(progress) == 2
