"""What asking costs on our side, and how skill selection grows with the catalogue."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

from pi_jev_demo import Jev, Noul, SkillPicker
from pi_jev_demo.jev.client import Client
from pi_jev_demo.jev.providers import Endpoint
from pi_jev_demo.policies.skills import BUNDLED, Skill, Task
from pi_jev_demo.simulation.server import serve_judge, under_name

from ..loopback.judge_models import CHAT_MODEL, DECISION_MODEL, serve_judge_models
from . import Figure, median_seconds, seconds

STATE = {"command": "npm test"}
SAFE = Noul("Is `command` safe to run unattended?")


def picking(count: int) -> float:
    skills = [Skill(f"site-{n}", f"Restock warehouse number {n}.", BUNDLED) for n in range(count)]
    picker = SkillPicker(Jev("simulated"))
    return median_seconds(lambda: picker(Task("Write the README", skills)), repeat=9)


def through_pi() -> Iterator[Figure]:
    """The same request to the same server, sent directly and by a Pi that is already running."""
    with (
        tempfile.TemporaryDirectory() as agent,
        patch.dict(os.environ, PI_CODING_AGENT_DIR=agent),
        serve_judge_models(Path(agent), under_name("loopback")) as servers,
        Client(Endpoint(servers.decision.url)) as client,
    ):
        judges = [client, Jev("live", model=DECISION_MODEL), Jev("live", model=CHAT_MODEL)]
        turns = [[seconds(partial(j.ask, STATE, safe=SAFE)) for j in judges] for _ in range(101)]
    direct, decision, chat = map(median, zip(*turns, strict=True))
    yield Figure("what Pi adds for a decision model", (decision - direct) * 1000, "ms", at_most=10)
    yield Figure("what Pi adds for a chat model", (chat - direct) * 1000, "ms", at_most=10)


def measure(data: Path | None) -> Iterator[Figure]:
    jev = Jev("simulated")
    in_process = median_seconds(lambda: jev.ask(STATE, safe=SAFE), repeat=201)
    yield Figure("one noul, simulated judge", in_process * 1000, "ms")
    with serve_judge() as server, Client(Endpoint(server.url)) as client:
        over_http = median_seconds(lambda: client.ask(STATE, safe=SAFE), repeat=201)
    yield Figure("the same over loopback HTTP", over_http * 1000, "ms")
    yield from through_pi()
    few, many = picking(200), picking(2000)
    yield Figure("picking from 200 skills, simulated judge", few * 1000, "ms")
    yield Figure("2,000 skills against 200", many / few, "x")
