from types import SimpleNamespace

import pytest

from pi_jev_demo.cli import main


@pytest.fixture
def pi_jev(capsys, monkeypatch):
    """Run the command in this process."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["pi-jev", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        stdout, stderr = capsys.readouterr()
        code = stop.value.code or 0
        if isinstance(code, str):
            code, stderr = 1, stderr + code
        return SimpleNamespace(returncode=code, stdout=stdout, stderr=stderr)

    return run
