"""The user's own Pi, started only to reach its models for a judge outside Pi.

It has the user's credentials, overrides and extensions: one of those may send a provider's requests
to a gateway. It runs in an empty folder, so that no project has a say, and never gets a prompt.
"""

import json
import os
import tempfile
import threading
import uuid
import weakref
from pathlib import Path
from typing import Any

from ..errors import PiError
from ..files import Json, agent_dir
from ..jev.errors import NotConnected, Unavailable
from .install import EXTENSION, users_pi
from .rpc import RpcProcess

COMMAND = "pi-jev-judge"
ANSWER_SECONDS = 60
"""For Pi to start. A request itself is polled, and has its own deadline."""


class JudgeProcess:
    """Call it with the name and arguments of a method in `extension/judge.ts`."""

    def __init__(self) -> None:
        self._results: dict[str, Any] = {}
        self._lock = threading.Lock()
        self._process: RpcProcess | None = None

    def __call__(self, method: str, *arguments: Any) -> Any:
        name = uuid.uuid4().hex
        self._results[name] = None
        message = f"/{COMMAND} {json.dumps([name, method, *arguments])}"
        try:
            self._running().request("prompt", message=message).result(ANSWER_SECONDS)
        except (PiError, TimeoutError) as error:
            error.__traceback__ = None  # The dead process keeps its error, which would keep us.
            raise Unavailable(
                f"The Pi that reaches the judge failed. {error}\nCheck that `pi --mode rpc` stays "
                "up. It does not if an extension is broken, or opens a dialog as Pi starts."
            ) from None
        finally:
            result = self._results.pop(name)
        return result

    def _running(self) -> RpcProcess:
        with self._lock:
            if self._process is None or self._process.ended:
                self._process = self._start()
            return self._process

    def _start(self) -> RpcProcess:
        pi = users_pi()
        argv = [*pi.argv, "--mode", "rpc", "--no-session", "--no-approve", "--no-skills"]
        argv += ["--no-tools", "--no-mcp", "--extension", str(EXTENSION.with_name("judge-only.ts"))]
        own = {"PI_CODING_AGENT_DIR": str(agent_dir().absolute()), "PI_OFFLINE": "1"}
        folder = tempfile.TemporaryDirectory(prefix="pi-jev-judge-", ignore_cleanup_errors=True)
        results = self._results  # The readers must not keep `self` alive.

        def take(record: Json) -> None:
            if record.get("statusKey") in results:
                results[record["statusKey"]] = json.loads(record["statusText"])

        process = RpcProcess(
            argv, Path(folder.name), pi.environ(os.environ) | own, take, lambda _: None
        )
        weakref.finalize(self, _stop, process, folder)
        # Without the command, our message would be a prompt for the user's default model.
        commands = process.request("get_commands").result(ANSWER_SECONDS)["commands"]
        if all(command["name"] != COMMAND for command in commands):
            raise NotConnected("Pi did not load the judge's extension. Run `pi-jev doctor`.")
        return process


def _stop(process: RpcProcess, folder: tempfile.TemporaryDirectory[str]) -> None:
    process.close("The judge is no longer used.")
    folder.cleanup()


_in_use: weakref.WeakValueDictionary[int, JudgeProcess] = weakref.WeakValueDictionary()


def judge_process() -> JudgeProcess:
    """A Pi that ends with its last user. Those with the same environment and files share one."""
    files = (agent_dir() / name for name in ("auth.json", "models.json", "settings.json"))
    contents = [file.read_bytes() if file.is_file() else b"{}" for file in files]
    circumstances = hash((*os.environ.items(), *contents))
    return _in_use.setdefault(circumstances, JudgeProcess())
