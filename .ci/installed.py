"""Install the project outside its checkout, from a wheel and from a git URL, and use it there.

This is not among the tests because it needs a package index. The git URL gives what is committed.
"""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parent.parent


def program(folder: Path, name: str) -> Path:
    return folder / "env" / ("Scripts" if os.name == "nt" else "bin") / name


def call(folder: Path, name: str, *arguments: str | Path) -> bytes:
    print("+", name, ascii(" ".join(map(str, arguments))), flush=True)
    done = subprocess.run([program(folder, name), *arguments], cwd=folder, stdout=subprocess.PIPE)
    if done.returncode:
        sys.stdout.buffer.write(done.stdout)
        sys.exit(f"{name} ended with status {done.returncode}")
    return done.stdout


def pip(folder: Path, *arguments: str | Path) -> None:
    call(folder, "python", "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments)


def check_commands(folder: Path, *chapters: str) -> None:
    only = ["--only", *chapters] if chapters else []
    modes = ["--pi", "real", "--judge", "simulated"]
    call(folder, "python", "-m", "cookbook", "run", *only, *modes)
    report = json.loads((folder / "out" / "report.json").read_bytes())
    assert len(report) == len(chapters or list(CHECKOUT.glob("notebooks/*.ipynb"))), report

    gated = call(folder, "pi-jev", "gate", "git status", "--rules-only", "--json")
    assert json.loads(gated)["route"] == "pass", gated
    assert call(folder, "pi-jev", "--version").startswith(b"pi-jev ")
    if not (folder / "agent" / "settings.json").exists():  # It must outlast the next pip install.
        call(folder, "pi-jev", "install")
    doctor = json.loads(call(folder, "pi-jev", "doctor", "--json"))
    assert {f["status"] for f in doctor["findings"] if f["name"] == "extension"} == {"ok"}, doctor
    assert Path(doctor["extension"]).resolve().is_relative_to(folder), doctor
    assert not (folder / ".venv").exists()


def check_lab(folder: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    token = secrets.token_hex()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def api(path: str, data: bytes | None = None) -> Any:
        with direct.open(f"http://127.0.0.1:{port}/api/{path}?token={token}", data, 60) as reply:
            return json.loads(reply.read() or "null")

    options = ["--no-browser", "--ip=127.0.0.1", f"--port={port}", "--log-level=ERROR"]
    environ = {**os.environ, "JUPYTER_TOKEN": token, "JUPYTER_DATA_DIR": str(folder / "jupyter")}
    command = [program(folder, "python"), "-m", "cookbook", "lab", *options]
    with subprocess.Popen(command, cwd=folder, env=environ) as lab:
        try:
            deadline = time.monotonic() + 120
            while not is_listening(port):
                assert lab.poll() is None and time.monotonic() < deadline, "lab did not start"
                time.sleep(0.2)
            served = {entry["name"] for entry in api("contents/zh")["content"]}
            assert served == {path.name for path in CHECKOUT.glob("notebooks/zh/[!.]*")}, served
            kernel = api("kernelspecs")["kernelspecs"]["python3"]["spec"]["argv"][0]
            assert Path(kernel).parent.samefile(program(folder, "python").parent), kernel
            api("shutdown", b"")
            lab.wait(60)
        finally:
            lab.terminate()
    assert any(folder.glob("notebooks/figures/*.svg"))


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def main() -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary).resolve() / "我的 课程"
        os.environ["PI_CODING_AGENT_DIR"] = str(folder / "agent")
        subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)

        pip(folder, "wheel", "--no-deps", CHECKOUT)
        (wheel,) = folder.glob("*.whl")
        pip(folder, "install", "-c", CHECKOUT / "constraints.txt", f"{wheel.name}[course]")
        check_commands(folder)
        manual = CHECKOUT / "tests" / "sidecar" / "test_hooks_manual.py"
        call(folder, "pytest", "-q", "-p", "no:cacheprovider", manual)
        check_lab(folder)
        call(folder, "python", "-m", "cookbook", "site")

        pip(folder, "uninstall", "--yes", "pi-jev-cookbook")
        url = CHECKOUT.as_uri().replace("///", "//localhost/", 1)  # pip 23 wants a host
        pip(folder, "install", f"pi-jev-cookbook[course] @ git+{url}")
        check_commands(folder, "03")
    print("Installed from a wheel and from git, the course and pi-jev work.")


if __name__ == "__main__":
    main()
