"""Every test gets a home of its own and no keys, so none can touch a real ~/.pi or spend one."""

import os
import signal
import tempfile
from pathlib import Path

import pytest

from pi_jev_demo import Pi
from pi_jev_demo.pi.install import cache_dir, find_pi

os.environ["PI_JEV_CACHE"] = str(cache_dir())  # The pinned Pi stays within reach of the new homes.
os.environ.setdefault("MPLCONFIGDIR", str(cache_dir() / "matplotlib"))  # Its list of fonts too.

# A script's background job starts with Ctrl-C ignored, and passes that on. Some tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

OURS = ("JEV", "PI_", "TYPESAFE_", "XDG_")
KEPT = ("PI_EXE", "PI_JEV_CACHE")


def isolate(patch, home):
    for name in list(os.environ):
        is_key = name.endswith(("_API_KEY", "_TOKEN"))
        if is_key or (name.startswith(OURS) and name not in KEPT):
            patch.delenv(name)
    patch.setenv("HOME", str(home))
    patch.setenv("USERPROFILE", str(home))
    patch.setenv("PI_CODING_AGENT_DIR", str(home / ".pi" / "agent"))
    patch.setenv("PI_OFFLINE", "1")


@pytest.fixture(scope="session", autouse=True)
def _homes(tmp_path_factory):
    """Where each test's home goes. Fixtures that outlive one test get a home too."""
    with pytest.MonkeyPatch.context() as patch:
        isolate(patch, tmp_path_factory.mktemp("home"))
        yield tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True)
def home(_homes, monkeypatch):
    folder = Path(tempfile.mkdtemp(prefix="home", dir=_homes))
    isolate(monkeypatch, folder)
    return folder


@pytest.fixture(scope="session")
def pi_command():
    found = find_pi()
    assert found, "This test needs the real Pi. Run `pi-jev setup`."
    return found


@pytest.fixture(scope="session", params=["real", "simulated"])
def pi_mode(request):
    return request.param


def calculate(a: int, b: int = 1) -> int:
    """Divide a by b."""
    return a // b


@pytest.fixture(scope="session")
def _long_lived(pi_mode):
    with Pi(pi_mode, tools=[calculate]) as pi:
        yield pi


@pytest.fixture
def shared_pi(_long_lived):
    """The real Pi, then the simulated one: each test states one outcome for both."""
    _long_lived.reset()
    return _long_lived
