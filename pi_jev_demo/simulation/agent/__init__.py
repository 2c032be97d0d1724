"""The simulated Pi: a process that speaks enough of Pi's RPC protocol to run the course.

It stands in for Pi and the extension together, so the client, the dispatcher and the policies
are the real ones. Read `loop.py` first.
"""

import sys
from pathlib import Path

from ...pi.install import PiCommand

_START = "import sys; sys.path.append(sys.argv.pop(1)); from {}.server import main; main()"
_PACKAGE_PARENT = str(Path(__file__).parents[3])

# -I keeps the workspace's files from shadowing modules, and also hides a `pip install --user`.
COMMAND = PiCommand(
    (sys.executable, "-I", "-c", _START.format(__name__), _PACKAGE_PARENT), "simulated"
)
