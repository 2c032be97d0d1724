"""What the manual's own test of the hooks page does not show of the plugin."""

import subprocess
import sys

import httpx

from pi_jev_demo.simulation.server import serve_judge, under_name

TESTS = """\
import contextlib, pytest
from pi_jev_demo import JevError, Noul

pytestmark = pytest.mark.xdist_group("slow")

def ask(jev, state="ls"):
    with contextlib.suppress(JevError):  # As a policy would.
        jev.ask(state, safe=Noul("Is it safe?"))

@pytest.fixture
def breaks():
    yield
    raise OSError

def test_passes(jev): ask(jev)
def test_fails(jev): ask(jev); assert False
def test_skips(jev): ask(jev); pytest.skip()
def test_breaks_in_teardown(breaks, jev): ask(jev)
def test_loses_the_judge(jev): ask(jev); ask(jev, "refuse")
def test_meets_the_simulation(jev): ask(jev, "simulate")
def test_asks_nothing(jev): pass
"""


def answer(request):
    if request["state"] == "refuse":
        return httpx.Response(402)
    return under_name("offline-simulation" if request["state"] == "simulate" else "new")(request)


def test_recording_replaces_only_the_cassette_of_a_test_that_went_well(tmp_path, monkeypatch):
    """It runs in a group of xdist's, which changes a test's id but not its cassette's name."""
    (tmp_path / "test_mine.py").write_text(TESTS, encoding="utf-8")
    (folder := tmp_path / "cassettes" / "test_mine").mkdir(parents=True)
    names = [line[4:].partition("(")[0] for line in TESTS.splitlines() if "def test_" in line]
    for name in names:
        (folder / f"{name}.jsonl").write_text("the good one")
    command = [sys.executable, "-m", "pytest", "--jev-record", "-n1", "--dist", "loadgroup"]
    command += ["-p", "xdist.plugin", "-p", "pi_jev_demo.pytest_plugin"]
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    with serve_judge(answer) as server:
        monkeypatch.setenv("JEVC_BASE_URL", server.url)
        output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    after = {path.name: path.read_text() for path in folder.iterdir()}
    assert '"model": "new"' in after.pop("test_passes.jsonl"), output
    assert after == {f"{name}.jsonl": "the good one" for name in names[1:]}
    assert "5 tests did not pass with a live answer to every request" in output
