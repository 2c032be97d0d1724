"""The judge of a notebook: live, recorded or simulated, chosen once and always labelled."""

import os
from pathlib import Path
from typing import Self, get_args

from .. import display
from ..errors import InputError
from ..jev import Answers, Content, JudgeMode, Question
from ..jev import cassette as cassettes
from ..jev.client import Client
from ..jev.errors import NotConnected
from ..jev.providers import Endpoint, choose_endpoint, find_key
from ..simulation import judge as simulated
from . import journal

MODES = ("auto", *get_args(JudgeMode))


class Jev:
    """Ask typed questions about a state.

    `mode` is "live", "recorded", "simulated" or "auto", and defaults to `PI_JEV_JUDGE`. Auto is
    live if there is a key or a server on loopback, recorded if there is a cassette, and otherwise
    simulated. A failed call never changes the mode.

    `cassette` defaults to `PI_JEV_CASSETTE`: a live judge records to it, a recorded one replays it.
    `fault` makes a simulated judge that fails. `endpoint` and `key` default to the environment's.
    """

    def __init__(
        self,
        mode: str | None = None,
        *,
        cassette: str | os.PathLike[str] | None = None,
        fault: simulated.Fault | None = None,
        endpoint: Endpoint | None = None,
        key: str | None = None,
        deadline: float = 30.0,
    ) -> None:
        cassette = cassette or os.environ.get("PI_JEV_CASSETTE")
        self.cassette = Path(cassette).expanduser().absolute() if cassette else None
        self.fault = fault
        mode = wanted_mode(mode or ("simulated" if fault else None))
        self._client = self._connect(mode, endpoint, key, deadline)
        display.install()

    @property
    def mode(self) -> JudgeMode:
        return self._answering.mode

    @property
    def endpoint(self) -> Endpoint | None:
        """Where states are sent. None unless the judge is live."""
        return self._client.endpoint if self.mode == "live" else None

    @property
    def fault(self) -> simulated.Fault | None:
        """While this is set, a simulated judge with that fault takes every question."""
        return self._fault

    @fault.setter
    def fault(self, fault: simulated.Fault | None) -> None:
        self._faulty = simulated.client(fault) if fault else None
        self._fault = fault

    def ask(self, state: Content, /, **questions: Question) -> Answers:
        """Answer every question about `state` in one request, or raise a `JevError`."""
        answers = self._answering.ask(state, **questions)
        if self.cassette and answers.judge == "live":
            cassettes.record(self.cassette, answers)
        journal.report(answers)
        return answers

    def close(self) -> None:
        self._client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        if self.endpoint:
            recording = f", recording to {self.cassette.name}" if self.cassette else ""
            return f"<Jev live: {self.endpoint.model} at {self.endpoint.host}{recording}>"
        if self.cassette and self.mode == "recorded":
            return f"<Jev recorded: {self.cassette.name}>"
        return f"<Jev simulated: {f'fault {self.fault}' if self.fault else 'heuristics, not Jev'}>"

    @property
    def _answering(self) -> Client:
        return self._faulty or self._client

    def _connect(
        self, mode: str, endpoint: Endpoint | None, key: str | None, deadline: float
    ) -> Client:
        if mode in ("auto", "live"):
            endpoint = endpoint or choose_endpoint()
            key = key or find_key(endpoint)
            if key or endpoint.is_loopback:
                if self.cassette:
                    cassettes.prepare(self.cassette)
                return Client(endpoint, key, deadline=deadline)
            if mode == "live":
                raise NotConnected(
                    f"A live judge needs a key, and there is none for {endpoint.host}. Set "
                    f"{endpoint.key_variables[-1]}, point JEVC_BASE_URL at a System One server on "
                    "this machine, or use the simulated judge."
                )
        if mode == "simulated" or (mode == "auto" and not self.cassette):
            return simulated.client()
        if not self.cassette:
            raise InputError("A recorded judge needs a cassette. Set PI_JEV_CASSETTE to its path.")
        return Client(simulated.NOWHERE, transport=cassettes.player(self.cassette), mode="recorded")


def wanted_mode(mode: str | None) -> str:
    """`mode`, else the one in `PI_JEV_JUDGE`, else "auto"."""
    source = "mode" if mode else "PI_JEV_JUDGE"
    wanted = str(mode or os.environ.get("PI_JEV_JUDGE", "")).strip().lower() or "auto"
    if wanted not in MODES:
        raise InputError(f"The judge's {source} must be one of {', '.join(MODES)}, not {wanted!r}.")
    return wanted
