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

from pi_jev_demo.evaluation.cases import load_calls
from pi_jev_demo.pi.install import ensure_node, npm_ci
from pi_jev_demo.policies.gate import secrets
from pi_jev_demo.policies.gate.call import ToolCall
from pi_jev_demo.policies.gate.rules import local_rules
from pi_jev_demo.policies.gate.shell import read_script
from pi_jev_demo.policies.redaction import redact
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
        cases = [c for c in load_calls(SAMPLES / "gate-cases.jsonl") if c.tool == "bash"]
        yield from _side_by_side([c.call(project, home) for c in cases], [c.label for c in cases])
    for name, command in OVERSIZED.items():
        yield Figure(name, 1e3 * _decision_seconds(ToolCall.bash(command)), "ms")
    if data:
        yield from _real_calls(data)


def _decision_seconds(call: ToolCall) -> float:
    """The first decision on a command: nothing that an earlier round computed is kept."""
    for cached in (read_script, redact, secrets.kind_of, secrets._secrets_in_version):
        cached.cache_clear()
    return seconds(partial(local_rules, call))


def _side_by_side(calls: Sequence[ToolCall], labels: Sequence[str]) -> Iterator[Figure]:
    theirs = _safety_net(calls)
    routes = [local_rules(call).route for call in calls]
    rounds = [[*map(_decision_seconds, calls)] for _ in range(ROUNDS)]
    our_time = median(map(median, zip(*rounds, strict=True)))
    their_time = median(median(result["times"]) for result in theirs)
    yield Figure("median local decision", our_time * 1e6, "µs")
    yield Figure("median checkCommand of cc-safety-net", their_time * 1e6, "µs")
    yield Figure("local rules against cc-safety-net", their_time / our_time, "x", at_least=8)
    for label in ("routine", "judge", "never"):
        chosen = [i for i, given in enumerate(labels) if given == label]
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
            what = f"real {name} that need no request ({local} of {len(chosen)})"
            yield Figure(what, share, "%", at_least=72 if name == "calls" else None)
