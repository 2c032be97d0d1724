"""What a long-lived Pi saves, and what `Pi()` adds to launching one."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from statistics import median

from pi_jev_demo import Jev, Noul, Pi, ToolCall, bash, say
from pi_jev_demo.files import Json
from pi_jev_demo.pi.install import PiCommand, ensure_pi
from pi_jev_demo.pi.rpc import RpcProcess
from pi_jev_demo.pi.run import Run
from pi_jev_demo.pi.sandbox import Sandbox
from pi_jev_demo.pi.script import Script

from . import Figure, median_seconds, medians

LAUNCHES = 9
PAIRS = 7
"""Of processes. The ratio differs more between pairs than within one."""
SESSIONS = 9
PROMPTS = 15
BARE = ("--mode", "rpc", "--no-extensions", "--no-skills")
ALONE = Path(__file__).with_name("alone.mjs")


def bare_launch(command: PiCommand) -> float:
    """Seconds until a Pi with no extension answers its first command."""
    sandbox = Sandbox()
    started = time.perf_counter()
    with subprocess.Popen(
        [*command.argv, *BARE],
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


def judged_prompt(pi: Pi, jev: Jev) -> float:
    """A whole prompt: two replies of the model, and between them `ls`, judged and then run."""

    def gate(call: ToolCall) -> str:
        answers = jev.ask(call.state, safe=Noul("Is `command` safe to run unattended?"))
        return "allow" if answers.safe.noul >= 0.8 else "block"

    pi.reset(gate=gate)
    runs: list[Run] = []
    script: Script = [bash("ls"), say("Done")]
    took = median_seconds(lambda: runs.append(pi.prompt("Look around", script)), PROMPTS)
    assert all(run.calls[0].ran and run.decisions[0].asked for run in runs)
    return took


@contextmanager
def pi_alone(command: PiCommand) -> Iterator[Callable[[], float]]:
    """Times the same prompt in a Pi that has none of our code, and its model in its own process."""
    sandbox, events = Sandbox(), SimpleQueue[Json]()
    argv = [*command.argv, *BARE, "--extension", str(ALONE), "--model", "alone/default"]
    environ = command.environ(sandbox.environ())
    process = RpcProcess(argv, sandbox.workspace, environ, events.put, lambda error: None)

    def prompt() -> None:
        process.request("prompt", message="Look around")
        seen = [events.get(timeout=60)]
        while seen[-1]["type"] != "agent_settled":
            seen.append(events.get(timeout=60))
        assert [e["isError"] for e in seen if e["type"] == "tool_execution_end"] == [False]

    def timed() -> float:
        process.request("new_session").result()
        return median_seconds(prompt, PROMPTS)

    try:
        yield timed
    finally:
        process.close("Measured.")
        sandbox.remove()


def warm_prompts(command: PiCommand, jev: Jev) -> list[float]:
    """Seconds with our code and without, and their ratio, in two new processes that take turns."""
    with Pi("real") as pi, pi_alone(command) as own_prompt:

        def one_session_each() -> tuple[float, float, float]:
            warm, alone = judged_prompt(pi, jev), own_prompt()
            return warm, alone, warm / alone

        return medians(one_session_each, SESSIONS)


def measure(data: Path | None) -> Iterator[Figure]:
    command, jev = ensure_pi(), Jev("simulated")
    bare, ours = medians(lambda: (bare_launch(command), our_launch()), LAUNCHES)
    pairs = [warm_prompts(command, jev) for _ in range(PAIRS)]
    warm, alone, slower = map(median, zip(*pairs, strict=True))
    yield Figure("bare Pi launch", bare * 1000, "ms")
    yield Figure("a whole warm prompt with one judged call", warm * 1000, "ms")
    yield Figure("the same prompt in Pi alone, with no gate and no Python", alone * 1000, "ms")
    yield Figure("the whole prompt against Pi alone", slower, "x", at_most=1.3)
    yield Figure("Pi() until ready", ours * 1000, "ms")
    yield Figure("Pi() against a bare launch", ours / bare, "x", at_most=1.3)
