"""What the installed extension adds to everyday Pi: at launch, and to each tool call."""

import queue
import statistics
import time
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from pi_jev_demo.config import Places
from pi_jev_demo.files import Json
from pi_jev_demo.pi.install import PiCommand, ensure_pi
from pi_jev_demo.pi.rpc import RpcProcess
from pi_jev_demo.pi.sandbox import Sandbox
from pi_jev_demo.pi.script import Use, bash, read
from pi_jev_demo.sidecar.registration import register
from pi_jev_demo.simulation.server import serve_judge

from ..loopback.chat import serve_chat
from . import Figure, medians

LAUNCHES = 31
CALLS = 50
HOOKS = """
from pi_jev_demo import Gate

def hooks(jev):
    library = Gate(jev)
    return {"gate": lambda call: "block" if "migrate" in call.command else library(call)}
"""


def agree(request: Json) -> Json:
    """A judge that takes no time, so that only ours is measured."""
    answers = {name: {"type": "noul", "noul": 0.99} for name in request["questions"]}
    return {"model": "jev-1.14.0", "answers": answers}  # Any other name must pass a fitness check.


def machine(installed: bool, hooks: str = "") -> Sandbox:
    """It serves for every launch, as a user's does: Pi compiles a new file once."""
    sandbox = Sandbox()
    sandbox.add_files({"a.txt": "A", "hooks.py": hooks})
    if installed:
        register(Places(sandbox.workspace, sandbox.agent_dir))
    if hooks:
        sandbox.add_config("jev.json", {"hooksFile": str(sandbox.workspace / "hooks.py")})
    return sandbox


def run(pi: PiCommand, sandbox: Sandbox, calls: Sequence[Use]) -> tuple[float, list[float]]:
    """Seconds from launch until Pi takes a prompt, and until each call's result."""
    ends, settled = [], queue.SimpleQueue[object]()

    def note(event: Json) -> None:
        if event["type"] == "tool_execution_end":
            ends.append((time.perf_counter(), event["isError"]))
        elif event["type"] == "agent_settled":
            settled.put(None)

    with serve_chat() as chat, serve_judge(agree) as judge:
        chat.script.extend(calls)
        sandbox.add_config("models.json", chat.models_json)
        argv = [*pi.argv, "--mode", "rpc", "--model", "loopback/default"]
        started = time.perf_counter()
        environ = pi.environ(sandbox.environ()) | {"JEVC_BASE_URL": judge.url}
        process = RpcProcess(argv, sandbox.workspace, environ, note, settled.put)
        process.request("get_state").result()
        ready = time.perf_counter() - started
        process.request("prompt", message="Go")
        settled.get()
        process.close("Measured.")
    assert [failed for _, failed in ends] == [False] * len(calls)
    return ready, [end - started for end, _ in ends]


def added_ms(pi: PiCommand, bare: Sandbox, ours: Sandbox, call: Use) -> float:
    """The median time from one call's result to the next, with the extension less without."""

    def step(sandbox: Sandbox) -> float:
        return statistics.median(b - a for a, b in pairwise(run(pi, sandbox, [call] * CALLS)[1]))

    return 1000 * statistics.median(step(ours) - step(bare) for _ in range(3))


def measure(data: Path | None) -> Iterator[Figure]:
    pi, machines = ensure_pi(), [machine(False), machine(True), machine(True, HOOKS)]

    def launch_each() -> list[float]:
        """Ratios are taken within a round, so that a slow spell hits both of their sides."""
        launches = [run(pi, sandbox, [read("a.txt")]) for sandbox in machines]
        bare, ours, own = (ends[0] for _, ends in launches)
        return [launches[0][0], bare, ours, own, ours / bare, own / ours]

    idle, bare, ours, own, slower, with_file = medians(launch_each, LAUNCHES)
    yield Figure("bare Pi, launch until it takes a prompt", idle * 1000, "ms")
    yield Figure("bare Pi, launch until its first tool result", bare * 1000, "ms")
    yield Figure("everyday Pi, launch until its first locally decided result", ours * 1000, "ms")
    yield Figure("that against bare Pi's first tool result", slower, "x", at_most=1.25)
    yield Figure("that against bare Pi taking a prompt", ours / idle, "x")
    yield Figure("the same with a hooks file", own * 1000, "ms")
    yield Figure("with a hooks file against without", with_file, "x", at_most=1.1)
    local, judged = (
        added_ms(pi, machines[0], machines[1], bash(text)) for text in ("true", "touch a.txt")
    )
    yield Figure("added to a call that local rules pass", local, "ms")
    yield Figure("added to a judged call, less the judge", judged, "ms")
    for sandbox in machines:
        sandbox.remove()
