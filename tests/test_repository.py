"""What is committed works on any machine."""

import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

from cookbook.bootstrap import libraries

ROOT = Path(__file__).resolve().parent.parent
LOCAL_PATHS = [
    *(ROOT / name for name in (".venv", "cookbook", "notebooks", "pi_jev_demo", "tests")),
    Path(sysconfig.get_path("stdlib")),
    Path(sysconfig.get_path("purelib")),
]
TEMPORARY = re.compile(r"/(tmp|T)/(tmp|pi-jev-|cookbook-|ipykernel_)\w{4,}|/pytest-of-\w+/")
# By shape, so that a private mirror is caught as well as the public host.
REGISTRY = re.compile(
    r"https?://(registry\.|pypi\.|files\.python|conda\.)(?!example)"
    r"|https?://\S+/(simple/|conda-forge/|-/\S+\.tgz)"
    r'|"resolved": +"'
)


@pytest.fixture(scope="module")
def tracked():
    listed = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, capture_output=True, check=True)
    paths = [ROOT / name for name in listed.stdout.decode().split("\0") if name]
    assert paths
    return {
        path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8", errors="replace")
        for path in paths
        if path.exists()
    }


def matches(pattern, files):
    return {name: found[0] for name, text in files.items() if (found := pattern.search(text))}


def test_no_file_holds_a_path_of_this_machine(tracked):
    local = re.compile("|".join(re.escape(path.as_posix()) for path in LOCAL_PATHS))
    assert matches(local, tracked) == {}


def test_no_notebook_or_sample_holds_a_temporary_folder(tracked):
    made = {n: text for n, text in tracked.items() if n.startswith(("notebooks/", "cookbook/"))}
    assert matches(TEMPORARY, made) == {}


def test_no_file_holds_the_address_of_a_package_registry(tracked):
    assert matches(REGISTRY, tracked) == {}


def test_every_library_is_pinned(tracked):
    pinned = {
        re.sub("[_.]", "-", p) for p in re.findall(r"(\S+)==", tracked["constraints.txt"].lower())
    }
    assert set(libraries(ROOT, ["course", "test"])) - pinned == set()
