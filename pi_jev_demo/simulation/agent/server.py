"""The simulated Pi's command line and RPC commands."""

import argparse
import json
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ...errors import NEEDS_REAL_PI
from ...files import Json
from ...policies.skills import load_skills
from ...transcript import read_transcript
from .loop import Loop
from .session import Log, abort, aborted


class RpcServer:
    def __init__(self, options: argparse.Namespace) -> None:
        self._folder = Path(os.environ["PI_CODING_AGENT_DIR"])
        self._settings = json.loads((self._folder / "settings.json").read_bytes())
        self._first_model = options.model
        self._worker = ThreadPoolExecutor(1)  # One run at a time, while commands keep coming.
        self._agent = Loop(
            Log(
                self._folder,
                map(dict, read_transcript(options.session).branch if options.session else ()),
            ),
            options.model,
            load_skills(options.skill)[0] if options.skill else (),
            {tool["name"] for tool in json.loads(os.environ["PI_JEV_LAUNCH"])["tools"]},
        )

    def take(self, command: Json) -> None:
        agent = self._agent
        match command["type"]:
            case "extension_ui_response":
                agent.wire.deliver(command)
            case "prompt":
                aborted.clear()
                self._respond(command, lambda: {"disposition": "started"})
                self._worker.submit(self._run, command["message"])
            case "compact":
                aborted.clear()
                keep = self._settings["compaction"]["keepRecentTokens"]
                instructions = command.get("customInstructions")
                self._worker.submit(
                    self._respond, command, lambda: agent.compact(instructions, keep)
                )
            case "abort":
                abort()
                self._worker.submit(self._respond, command, dict)
            case _:
                self._respond(command, lambda: self._at_once(command))

    def _at_once(self, command: Json) -> Json:
        agent = self._agent
        match command["type"]:
            case "steer":
                agent.steering.append(command["message"])
                return {"disposition": "queued"}
            case "clear_queue":
                dropped = list(agent.steering)
                agent.steering.clear()
                return {"steering": dropped, "followUp": []}
            case "new_session":
                agent.log, agent.model = Log(self._folder), self._first_model
                return {"cancelled": False}
            case "set_model":
                agent.model = f"{command['provider']}/{command['modelId']}"
                return {"provider": command["provider"], "id": command["modelId"]}
            case "get_state":
                provider, _, name = agent.model.partition("/")
                session = {"sessionId": agent.log.id, "sessionFile": str(agent.log.file)}
                return {"model": {"provider": provider, "id": name}, **session}
            case "get_messages":
                return {"messages": agent.log.context()}
            case "get_entries":
                return {"entries": agent.log.entries}
        raise ValueError(NEEDS_REAL_PI)

    def _run(self, prompt: str) -> None:
        with _or_exit():
            self._agent.run(prompt)
        self._agent.wire.emit("agent_settled", aborted=aborted.is_set())

    def _respond(self, command: Json, work: Callable[[], Any]) -> None:
        try:
            outcome = {"success": True, "data": work()}
        except Exception as error:
            outcome = {"success": False, "error": str(error)}
        self._agent.wire.emit("response", id=command.get("id"), command=command["type"], **outcome)


@contextmanager
def _or_exit() -> Iterator[None]:
    """If only one of the two threads failed, the other and the client would wait for ever."""
    try:
        yield
    except Exception:
        with suppress(OSError):  # The client may be gone.
            traceback.print_exc()
        _exit(1)


def _exit(status: int) -> None:
    abort()
    os._exit(status)  # The worker may be waiting for an answer that will never come.


def main() -> None:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--model")
    parser.add_argument("--skill", type=Path, action="append")
    parser.add_argument("--session", type=Path)
    server = RpcServer(parser.parse_known_args()[0])
    signal.signal(signal.SIGTERM, lambda number, _: _exit(128 + number))
    with _or_exit():
        for line in sys.stdin.buffer:
            server.take(json.loads(line))
    _exit(0)
