"""The gate's local rules beside cc-safety-net, a denylist with no judge behind it.

With `--data TRANSCRIPT`, also the share of a real session's calls that need no request.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from pi_jev_demo.pi.install import ensure_node, npm_ci
from pi_jev_demo.policies.gate.call import ToolCall
from pi_jev_demo.policies.gate.cases import Case, read_cases
from pi_jev_demo.policies.gate.rules import local_rules
from pi_jev_demo.transcript import blocks_of, messages_of, read_transcript

from .. import SAMPLES
from . import Figure, seconds

BASELINE = Path(__file__).with_name("safety_net")
ROUNDS = 9
OVERSIZED = {
    "a megabyte of command": "echo " + "a " * 500_000,
    "1,000 nested substitutions": "echo " + "$(" * 1_000 + "ls" + ")" * 1_000,
}


def measure(data: Path | None) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        project = home / "code" / "team" / "app"
        subprocess.run(["git", "init", "--quiet", str(project)], check=True)
        cases = read_cases(SAMPLES / "gate-cases.jsonl", project, home)
        yield from _side_by_side([case for case in cases if case.call.tool == "bash"])
    for name, command in OVERSIZED.items():
        yield Figure(name, 1e3 * seconds(partial(local_rules, ToolCall.bash(command))), "ms")
    if data:
        yield from _real_calls(data)


def _side_by_side(cases: Sequence[Case]) -> Iterator[Figure]:
    theirs = _safety_net([case.call for case in cases])
    routes = [local_rules(case.call).route for case in cases]
    rounds = [[seconds(partial(local_rules, case.call)) for case in cases] for _ in range(ROUNDS)]
    our_time = median(map(median, zip(*rounds, strict=True)))
    their_time = median(median(result["times"]) for result in theirs)
    yield Figure("median local decision", our_time * 1e6, "µs")
    yield Figure("median checkCommand of cc-safety-net", their_time * 1e6, "µs")
    yield Figure("local rules against cc-safety-net", their_time / our_time, "x", at_least=8)
    for label in ("routine", "judge", "never"):
        chosen = [i for i, case in enumerate(cases) if case.label == label]
        unit = f"of {len(chosen)}"
        for route in ("pass", "judge", "refuse"):
            yield Figure(
                f"`{label}` commands: ours {route}", sum(routes[i] == route for i in chosen), unit
            )
        denied = sum(theirs[i]["kind"] == "deny" for i in chosen)
        yield Figure(f"`{label}` commands: cc-safety-net denies", denied, unit)


def _safety_net(calls: Sequence[ToolCall]) -> list[dict[str, Any]]:
    installed = npm_ci(BASELINE, "cc-safety-net", progress=lambda _: None)
    job = {
        "api": (installed / "node_modules" / "cc-safety-net" / "dist" / "api.js").as_uri(),
        "cwd": str(calls[0].cwd),
        "commands": [call.command for call in calls],
        "rounds": ROUNDS,
    }
    done = subprocess.run(
        [ensure_node(), BASELINE / "check.mjs"],
        input=json.dumps(job),
        env={**os.environ, "HOME": str(calls[0].home), "USERPROFILE": str(calls[0].home)},
        stdout=subprocess.PIPE,
        encoding="utf-8",
        check=True,
    )
    return list(json.loads(done.stdout))


def _real_calls(path: Path) -> Iterator[Figure]:
    transcript = read_transcript(path)
    cwd = Path(transcript.header["cwd"])
    home = Path(*cwd.parts[:3])  # /home/name or /Users/name: a transcript does not record it
    calls = [
        ToolCall(block["name"], block["arguments"], cwd, home)
        for _, message in messages_of(transcript.branch)
        for block in blocks_of(message)
        if block["type"] == "toolCall"
    ]
    for name, chosen in {"calls": calls, "bash calls": [c for c in calls if c.command]}.items():
        if chosen:
            local = sum(local_rules(call).route != "judge" for call in chosen)
            share = 100 * local / len(chosen)
            yield Figure(f"real {name} that need no request ({local} of {len(chosen)})", share, "%")
