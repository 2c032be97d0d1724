"""What asking costs on our side, and how skill selection grows with the catalogue."""

from collections.abc import Iterator
from pathlib import Path

from pi_jev_demo import Jev, Noul, SkillPicker
from pi_jev_demo.jev.client import Client
from pi_jev_demo.jev.providers import Endpoint
from pi_jev_demo.policies.skills import BUNDLED, Skill, Task
from pi_jev_demo.simulation.server import serve_judge

from . import Figure, median_seconds

STATE = {"command": "npm test"}
SAFE = Noul("Is `command` safe to run unattended?")


def picking(count: int) -> float:
    skills = [Skill(f"site-{n}", f"Restock warehouse number {n}.", BUNDLED) for n in range(count)]
    picker = SkillPicker(Jev("simulated"))
    return median_seconds(lambda: picker(Task("Write the README", skills)), repeat=9)


def measure(data: Path | None) -> Iterator[Figure]:
    jev = Jev("simulated")
    in_process = median_seconds(lambda: jev.ask(STATE, safe=SAFE), repeat=201)
    yield Figure("one noul, simulated judge", in_process * 1000, "ms")
    with serve_judge() as server, Client(Endpoint(server.url)) as client:
        over_http = median_seconds(lambda: client.ask(STATE, safe=SAFE), repeat=201)
    yield Figure("the same over loopback HTTP", over_http * 1000, "ms")
    few, many = picking(200), picking(2000)
    yield Figure("picking from 200 skills, simulated judge", few * 1000, "ms")
    yield Figure("2,000 skills against 200", many / few, "x")
