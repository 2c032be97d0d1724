"""Thirty clients watching one long run on real Pi, and what deltas save over snapshots."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from pi_jev_demo import Jev
from pi_jev_demo.remote import Agent, Client, Server
from pi_jev_demo.remote.messages import Delta, Event, Snapshot
from pi_jev_demo.remote.state import State

from . import Figure, seconds

WATCHERS = 30


@dataclass(frozen=True)
class Watched:
    messages: int
    agreeing: int
    seconds: float
    delta_bytes: int
    snapshot_bytes: int


def watch(messages: int, watchers: int) -> Watched:
    """One run over TCP: a prompt, a call and a result for each number counted, and an answer."""
    token = secrets.token_hex()
    with ExitStack() as stack:
        server = stack.enter_context(Server(token, Agent.scripted(Jev("simulated"), pi="real")))
        address = server.listen()
        first, *others = (stack.enter_context(Client(address, token)) for _ in range(watchers))
        events: list[Event | None] = []
        first.watch(events.append)
        driver = first.create()
        sessions = [driver, *(client.attach(driver.id) for client in others)]

        def run() -> None:
            driver.prompt(f"count to {messages // 2 - 1}")
            for session in sessions:
                session.wait(lambda s: s.status == "idle" and s.state.seq > 0, timeout=600)

        took = seconds(run)
        truth = stack.enter_context(Client(address, token)).attach(driver.id).transcript
        agreeing = sum(session.transcript == truth for session in sessions)
        return Watched(len(truth), agreeing, took, first.bytes_received, _as_snapshots(events))


def _as_snapshots(events: Sequence[Event | None]) -> int:
    """The bytes that the same run would take with a snapshot in place of each delta."""
    state = State(next(event for event in events if isinstance(event, Snapshot)))
    total = 0
    for event in events:
        if isinstance(event, Delta):
            state.apply(event)
            total += len(state.snapshot().frame())
    return total


def measure(data: Path | None) -> Iterator[Figure]:
    short, long, crowd = watch(100, 1), watch(1000, 1), watch(1000, WATCHERS)
    yield Figure("in the watched run", crowd.messages, "messages", at_least=1000)
    yield Figure(
        "that end with the server's transcript", crowd.agreeing, "clients", at_least=WATCHERS
    )
    yield Figure("the run, with one client", long.seconds, "s")
    yield Figure(f"the run, with {WATCHERS} clients in the server's process", crowd.seconds, "s")
    for run in (short, long):
        yield Figure(f"deltas, {run.messages:,} messages", run.delta_bytes, "bytes")
        yield Figure(
            f"a snapshot on every event, {run.messages:,} messages", run.snapshot_bytes, "bytes"
        )
    yield Figure(
        "deltas, ten times the messages", long.delta_bytes / short.delta_bytes, "x", at_most=12
    )
    yield Figure(
        "snapshots, ten times the messages", long.snapshot_bytes / short.snapshot_bytes, "x"
    )
