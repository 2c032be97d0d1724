"""Thirty clients watching one long run on real Pi, and what deltas save over snapshots."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from pi_jev_demo import Jev
from pi_jev_demo.remote import Agent, Client, Server
from pi_jev_demo.remote.messages import Delta, Snapshot, parse_event
from pi_jev_demo.remote.state import State
from pi_jev_demo.remote.transport import Connection, dial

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
    """One run over TCP: a prompt, a call and a result for each number counted, and an answer.

    The client that is weighed takes all that the server pushes, the closing snapshot included.
    """
    token = secrets.token_hex()
    with ExitStack() as stack:
        server = stack.enter_context(Server(token, Agent.scripted(Jev("simulated"), pi="real")))
        address = server.listen()
        wire = stack.enter_context(closing(Connection(dial(address))))
        wire.send({"type": "hello", "version": 1, "token": token})
        wire.send({"type": "create", "id": 1})
        events = (parse_event(wire.receive(timeout=600)) for _ in count())
        start = next(event for event in events if isinstance(event, Snapshot))
        clients = [stack.enter_context(Client(address, token)) for _ in range(watchers - 1)]
        others = [client.attach(start.session) for client in clients]
        deltas: list[Delta] = []

        def run() -> None:
            text = f"count to {messages // 2 - 1}"
            wire.send({"type": "prompt", "id": 2, "session": start.session, "text": text})
            while not deltas or deltas[-1].status != "idle":
                deltas.append(next(event for event in events if isinstance(event, Delta)))
            for session in others:
                session.wait(lambda s: s.state.seq == deltas[-1].seq, timeout=600)

        took = seconds(run)
        truth = next(event for event in events if isinstance(event, Snapshot)).transcript
        state, as_snapshots = State(start), 0
        for delta in deltas:
            state.apply(delta)
            as_snapshots += len(state.snapshot().frame())
        held = [state.transcript, *(session.transcript for session in others)]
        return Watched(len(truth), held.count(truth), took, wire.bytes_received, as_snapshots)


def measure(data: Path | None) -> Iterator[Figure]:
    short, long, crowd = watch(100, 1), watch(1000, 1), watch(1000, WATCHERS)
    yield Figure("in the watched run", crowd.messages, "messages", at_least=1000)
    yield Figure(
        "that end with the server's transcript", crowd.agreeing, "clients", at_least=WATCHERS
    )
    yield Figure("the run, with one client", long.seconds, "s")
    yield Figure(f"the run, with {WATCHERS} clients in the server's process", crowd.seconds, "s")
    for run in (short, long):
        yield Figure(
            f"deltas and two snapshots, {run.messages:,} messages", run.delta_bytes, "bytes"
        )
        yield Figure(
            f"a snapshot on every event, {run.messages:,} messages", run.snapshot_bytes, "bytes"
        )
    yield Figure(
        "deltas, ten times the messages", long.delta_bytes / short.delta_bytes, "x", at_most=12
    )
    yield Figure(
        "snapshots, ten times the messages", long.snapshot_bytes / short.snapshot_bytes, "x"
    )
