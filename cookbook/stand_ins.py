"""What the last chapter borrows: Pi's path, the simulated judge's server and a scripted model."""

import atexit
import os
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.request import getproxies

from pi_jev_demo.files import Json
from pi_jev_demo.pi.install import PiCommand, ensure_pi, find_pi
from pi_jev_demo.pi.launch import NETWORK_VARIABLES
from pi_jev_demo.pi.sandbox import Sandbox
from pi_jev_demo.pi.script import Say, Use
from pi_jev_demo.simulation.server import serve_judge

from .loopback.chat import PROVIDER, Chat, serve_chat

SETTINGS = {
    "defaultProvider": PROVIDER,
    "defaultModel": "default",
    "shellCommandPrefix": "unset JEV_KEY",  # Or `env` would print the key into the notebook.
}


@dataclass(frozen=True, repr=False)
class StandIns:
    """A temporary home for a plain Pi, and two servers on loopback."""

    judge_url: str
    """Where the simulated judge takes System One requests."""
    _model: Chat
    _sandbox: Sandbox

    @property
    def pi(self) -> tuple[str, ...]:
        """The command that stands for `pi`."""
        return _real_pi().argv

    @property
    def environ(self) -> dict[str, str]:
        """Pi's environment, which has the temporary home, your proxy and none of your keys."""
        proxy = {k: v for k, v in os.environ.items() if k.upper().startswith(NETWORK_VARIABLES)}
        direct = ",".join(["127.0.0.1", "localhost", getproxies().get("no", "")])
        return _real_pi().environ(
            proxy | {"no_proxy": direct, "NO_PROXY": direct} | self._sandbox.environ()
        )

    @property
    def project(self) -> Path:
        """A temporary folder for Pi to work in."""
        return self._sandbox.workspace

    def script(self, *calls: Use) -> None:
        """The model will make these calls, one in each turn, and then repeat the last result."""
        self._model.script.clear()
        self._model.script.extend(calls)


@cache
def stand_ins() -> StandIns:
    """The same ones for as long as this kernel lives."""
    running, sandbox = ExitStack(), Sandbox()
    atexit.register(running.close)
    running.callback(sandbox.remove)
    judge = running.enter_context(serve_judge())
    model = running.enter_context(serve_chat(_repeat_result))
    sandbox.add_config("models.json", model.models_json)
    sandbox.add_settings(SETTINGS)
    return StandIns(judge.url, model, sandbox)


@cache
def _real_pi() -> PiCommand:
    return find_pi() or ensure_pi()


def _repeat_result(request: Json) -> Say:
    return Say(f"I was told: {request['messages'][-1]['content']}")
