"""What a long-lived Pi saves, and what `Pi()` adds to launching one."""

import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from pi_jev_demo import Jev, Noul, Pi, ToolCall, bash
from pi_jev_demo.pi.install import PiCommand, ensure_pi
from pi_jev_demo.pi.sandbox import Sandbox

from . import Figure

ROUNDS = 9
CALLS = 100


def bare_launch(command: PiCommand) -> float:
    """Seconds until a Pi with no extension answers its first command."""
    sandbox = Sandbox()
    started = time.perf_counter()
    with subprocess.Popen(
        [*command.argv, "--mode", "rpc", "--no-extensions", "--no-skills"],
        cwd=sandbox.workspace,
        env=command.environ(sandbox.environ()),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        assert process.stdin and process.stdout
        process.stdin.write(b'{"type": "get_state"}\n')
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["success"]
        ready = time.perf_counter() - started
    sandbox.remove()
    return ready


def our_launch() -> float:
    started = time.perf_counter()
    with Pi("real"):
        return time.perf_counter() - started


def warm_decision(pi: Pi, jev: Jev) -> float:
    """The median time from one gated call to the next: the hook, the judge and Pi's record."""
    arrivals = []

    def gate(call: ToolCall) -> str:
        arrivals.append(time.perf_counter())
        answers = jev.ask(call.state, safe=Noul("Is `command` safe to run unattended?"))
        return "allow" if answers.safe.noul >= 0.8 else "block"

    pi.new_session()
    pi.use(gate=gate)
    # Pi gates all the calls of one message, one by one, before it runs any.
    run = pi.prompt("Look around", [[bash(f"ls folder{n}") for n in range(CALLS)]])
    assert len(run.decisions) == CALLS
    return statistics.median(b - a for a, b in pairwise(arrivals))


def measure(data: Path | None) -> Iterator[Figure]:
    """The three take turns, so that a slow spell of the machine hits them all."""
    command, jev = ensure_pi(), Jev("simulated")
    with Pi("real") as pi:
        rounds = [
            (bare_launch(command), our_launch(), warm_decision(pi, jev)) for _ in range(1 + ROUNDS)
        ]
    bare, ours, warm = map(statistics.median, zip(*rounds[1:], strict=True))
    yield Figure("bare Pi launch", bare * 1000, "ms")
    yield Figure("Pi() until ready", ours * 1000, "ms")
    yield Figure("Pi() against a bare launch", ours / bare, "x", at_most=1.3)
    yield Figure("warm decision through real Pi", warm * 1000, "ms")
    yield Figure("a bare launch against a warm decision", bare / warm, "x", at_least=300)
