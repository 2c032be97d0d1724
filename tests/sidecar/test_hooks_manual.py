"""Follows docs/hooks.md in an empty repository. `.ci/installed.py` runs it on the wheel too."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import nbformat
import pytest

from pi_jev_demo import bash

PAGE = (Path(__file__).parents[2] / "docs" / "hooks.md").read_text(encoding="utf-8")
FILES = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE, re.DOTALL))
COMMANDS = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).splitlines()


def type_in(machine, command):
    program, *arguments = shlex.split(command)
    done = machine.run([shutil.which(program, path=Path(sys.executable).parent), *arguments])
    return done.returncode, done.stdout + done.stderr


def change(path, old, new):
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


@pytest.fixture
def repository(machine):
    machine.run(["git", "init"])
    machine.variables["PI_JEV_PI"] = "real"
    machine.variables["PYTEST_ADDOPTS"] = "-p no:nbval -p no:hypothesispytest -p no:xdist"
    for name, source in FILES.items():
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
        machine.write(machine.cwd / name, source if name.endswith(".py") else notebook)
    return machine.cwd


def test_the_page_from_a_file_to_everyday_pi_and_its_cassette_elsewhere(machine, repository):
    machine.variables["JEVC_BASE_URL"] = machine.server.url
    assert COMMANDS[0] == "pytest"
    status, output = type_in(machine, "pytest")
    assert status == 0 and "1 test had no cassette" in output and not machine.server.requests
    del machine.variables["JEVC_BASE_URL"]
    machine.variables["PI_JEV_PI"] = "simulated"  # The other checks need no launch of their own.
    for command in COMMANDS[1:]:
        status, output = type_in(machine, command)
        assert status == 0, output
    assert "migrations are run by hand here" in output

    machine.write(repository / "migrate.sh", "touch migrated")
    machine.print_mode(bash("sh migrate.sh"), installed=True)
    assert "migrations are run by hand" in str(machine.chat.requests)
    assert not (repository / "migrated").exists()

    status, output = type_in(machine, "pytest --jev-record")
    assert status == 0, output
    assert "1 test ran on the simulated Pi" in output
    (cassette,) = (repository / "cassettes").rglob("*.*")
    assert cassette.name == "test_a_migration_does_not_run.jsonl"

    # In another folder: the same test, one with another prompt, and one with another rule.
    test = FILES["test_hooks.py"]
    machine.write(repository / "test_prompt.py", test.replace("Run mkdir", "Please mkdir"))
    shutil.copytree(cassette.parent, cassette.parent.with_name("test_prompt"))
    machine.write(repository / "test_rule.py", test)
    machine.write(repository / "test_hooks.py", test.replace("hooks.py", "before.py"))
    shutil.copy(repository / "hooks.py", repository / "before.py")
    change(repository / "hooks.py", '"block"', '"allow"')
    machine.cwd = repository.rename(repository.with_name("moved"))
    output = type_in(machine, "pytest")[1]
    assert "test_hooks.py . " in output and "2 failed, 1 passed" in output, output
    assert "differs in the state's `user_messages`" in output and "'allow' != 'block'" in output
    assert "1 test had no cassette" in output and len(machine.server.requests) == 1
    status, output = type_in(machine, "python -m cookbook run try_hooks.ipynb")
    promised = re.search(r"The notebook's says `(.*)`", PAGE)[1]
    assert status == 1 and promised in output
