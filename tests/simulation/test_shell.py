"""Where the simulated Pi looks for bash."""

import platform

import pytest

from pi_jev_demo.simulation.agent import session as tools


@pytest.mark.parametrize("git", ["Programs/Git", "elsewhere"])
def test_on_windows_gits_bash_wins_over_the_one_on_path(git, tmp_path, monkeypatch):
    bash = tmp_path / git / "bin" / "bash.exe"
    bash.parent.mkdir(parents=True)
    bash.touch()
    on_path = {"git": str(tmp_path / "elsewhere" / "cmd" / "git.exe"), "bash": "wsl-launcher"}
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    monkeypatch.setattr(tools.shutil, "which", on_path.get)
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path / "Programs"))
    monkeypatch.delenv("PROGRAMFILES(X86)", raising=False)
    assert tools.find_bash() == str(bash)
    bash.unlink()
    assert tools.find_bash() == "wsl-launcher"
    del on_path["bash"]
    with pytest.raises(tools.ToolFailed, match="Git for Windows"):
        tools.bash("true")
