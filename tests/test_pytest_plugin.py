"""What the manual's own test, `sidecar/test_hooks_manual.py`, does not show of the plugin."""

import subprocess
import sys


def test_a_cassette_has_the_same_name_in_a_group_of_xdists(tmp_path):
    test = """\
import pytest
from pi_jev_demo.pytest_plugin import cassette_of

@pytest.mark.xdist_group("slow")
def test_named(request):
    assert cassette_of(request.node).name == "test_named.jsonl"
"""
    (tmp_path / "test_group.py").write_text(test, encoding="utf-8")
    command = [sys.executable, "-m", "pytest", "-n1", "--dist", "loadgroup"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
