"""What the installed extension adds to everyday Pi: at launch, and to each tool call."""

import queue
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from pi_jev_demo.files import Json
from pi_jev_demo.pi.install import EXTENSION, PiCommand, ensure_pi
from pi_jev_demo.pi.rpc import RpcProcess
from pi_jev_demo.pi.sandbox import Sandbox
from pi_jev_demo.pi.script import Use, bash, read
from pi_jev_demo.simulation.server import serve_judge

from ..loopback.chat import serve_chat
from . import Figure

LAUNCHES = 11
CALLS = 50
OURS = ("--extension", str(EXTENSION))
HOOKS = """
from pi_jev_demo import Gate

def hooks(jev):
    library = Gate(jev)
    return {"gate": lambda call: "block" if "migrate" in call.command else library(call)}
"""


def agree(request: Json) -> Json:
    """A judge that takes no time, so that only ours is measured."""
    return {"answers": {name: {"type": "noul", "noul": 0.99} for name in request["questions"]}}


def run(
    pi: PiCommand, arguments: Sequence[str], calls: Sequence[Use], hooks: str = ""
) -> tuple[float, list[float]]:
    """Seconds from launch until Pi takes a prompt, and until each call's result."""
    sandbox, ends, settled = Sandbox(), [], queue.SimpleQueue[object]()
    sandbox.add_files({"a.txt": "A", "hooks.py": hooks})
    if hooks:
        sandbox.add_config("jev.json", {"hooksFile": str(sandbox.workspace / "hooks.py")})

    def note(event: Json) -> None:
        if event["type"] == "tool_execution_end":
            ends.append((time.perf_counter(), event["isError"]))
        elif event["type"] == "agent_settled":
            settled.put(None)

    with serve_chat() as chat, serve_judge(agree) as judge:
        chat.script.extend(calls)
        sandbox.add_config("models.json", chat.models_json)
        argv = [*pi.argv, "--mode", "rpc", "--model", "loopback/default", *arguments]
        ours = {"PI_JEV_PYTHON": sys.executable, "JEVC_BASE_URL": judge.url}
        started = time.perf_counter()
        environ = pi.environ(sandbox.environ()) | ours
        process = RpcProcess(argv, sandbox.workspace, environ, note, settled.put)
        process.request("get_state").result()
        ready = time.perf_counter() - started
        process.request("prompt", message="Go")
        settled.get()
        process.close("Measured.")
    sandbox.remove()
    assert [failed for _, failed in ends] == [False] * len(calls)
    return ready, [end - started for end, _ in ends]


def added_ms(pi: PiCommand, call: Use) -> float:
    """The median time from one call's result to the next, with the extension less without."""

    def step(arguments: Sequence[str]) -> float:
        return statistics.median(b - a for a, b in pairwise(run(pi, arguments, [call] * CALLS)[1]))

    return 1000 * statistics.median(step(OURS) - step(()) for _ in range(3))


def measure(data: Path | None) -> Iterator[Figure]:
    pi = ensure_pi()
    kinds = [((), ""), (OURS, ""), (OURS, HOOKS)]
    launches = [
        [run(pi, arguments, [read("a.txt")], hooks) for arguments, hooks in kinds]
        for _ in range(1 + LAUNCHES)
    ][1:]
    idle = statistics.median(each[0][0] for each in launches)
    bare, ours, own = (statistics.median(each[i][1][0] for each in launches) for i in range(3))
    yield Figure("bare Pi, launch until it takes a prompt", idle * 1000, "ms")
    yield Figure("bare Pi, launch until its first tool result", bare * 1000, "ms")
    yield Figure("everyday Pi, launch until its first locally decided result", ours * 1000, "ms")
    yield Figure("that against bare Pi's first tool result", ours / bare, "x", at_most=1.3)
    yield Figure("that against bare Pi taking a prompt", ours / idle, "x")
    yield Figure("the same with a hooks file", own * 1000, "ms")
    yield Figure("with a hooks file against without", own / ours, "x", at_most=1.1)
    yield Figure("added to a call that local rules pass", added_ms(pi, bash("true")), "ms")
    yield Figure("added to a judged call, less the judge", added_ms(pi, bash("touch a.txt")), "ms")
