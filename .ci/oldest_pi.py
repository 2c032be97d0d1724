"""Check the oldest Pi that is supported, as `oldest-pi/` pins it. It needs the test extra.

The extension is compiled against that Pi's types, is installed into it and gates it, and the
chapters that use the six hooks must decide on it as they do on the pinned one.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from pi_jev_demo.pi.install import EXTENSION, OLDEST_PI, ensure_node, find_pi, npm_ci

CHECKOUT = Path(__file__).resolve().parent.parent
CHAPTERS = ["02", "03", "04", "05", "09"]
TESTS = ["tests/sidecar/test_installation.py", "tests/sidecar/test_lifecycle.py"]
THAT_START_PI = "plain_pi or project or reload or print_mode"


def run(*command: str | Path, cwd: str | Path = CHECKOUT) -> None:
    if subprocess.run(command, cwd=cwd).returncode:
        sys.exit(f"This failed on the oldest Pi: {' '.join(map(str, command))}")


def main() -> None:
    oldest = npm_ci(CHECKOUT / ".ci" / "oldest-pi", "the oldest Pi")
    os.environ["PI_EXE"] = str(oldest / "node_modules" / ".bin" / "pi")
    pi = find_pi()
    assert pi and pi.version == ".".join(map(str, OLDEST_PI)), pi

    compiler = npm_ci(CHECKOUT / "cookbook" / "typescript", "TypeScript")
    with tempfile.TemporaryDirectory(dir=oldest) as copy:
        shutil.copytree(EXTENSION.parent, copy, dirs_exist_ok=True)
        run(ensure_node(), compiler / "node_modules" / "typescript" / "bin" / "tsc", cwd=copy)
    run(sys.executable, "-m", "pytest", "-q", *TESTS, "-k", THAT_START_PI)
    modes = ["--pi", "real", "--judge", "simulated", "--out", "out/test/oldest-pi"]
    run(sys.executable, "-m", "cookbook", "run", "--only", *CHAPTERS, *modes)
    print(f"The extension and the chapters work with Pi {pi.version}.")


if __name__ == "__main__":
    main()
