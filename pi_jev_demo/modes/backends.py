"""Choosing the back end of a judge, for every host. Each is imported only when it is chosen."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..jev.backend import Backend
from ..jev.errors import JevError, NotConnected
from ..jev.providers import Connection

if TYPE_CHECKING:
    from ..jev.pi_models import CallPi


def choose_backend(
    mode: str,
    connection: Connection | None,
    cassette: Path | None = None,
    pi: "CallPi | None" = None,
) -> Backend:
    """Auto is live if `connection` is usable, else recorded if there is a cassette.

    Args:
        pi: The running Pi that reaches the connection's model. With none, a Pi is started.
    """
    if connection and mode in ("auto", "live"):
        if connection.model:
            return _pi_model(connection.model, pi)
        if connection.usable:
            return _server(connection)
        if mode == "live":
            raise NotConnected(
                f"A live judge needs a key, and there is none for {connection.endpoint.host}. Set "
                f"{connection.endpoint.key_variables[-1]}, set JEVC_JUDGE_MODEL to a model in your "
                "Pi (`pi-jev doctor --models` lists them), or use the simulated judge."
            )
    if mode == "simulated" or (mode == "auto" and not cassette):
        from ..simulation.judge import Simulation

        return Simulation()
    if not cassette:
        raise InputError("A recorded judge needs a cassette. Set PI_JEV_CASSETTE to its path.")
    from ..jev.cassette import Player

    return Player(cassette, connection.model if connection else None)


def _pi_model(model: str, pi: "CallPi | None") -> Backend:
    from ..jev.pi_models import PiBackend

    if pi:
        return PiBackend(model, pi)
    from ..pi.judge_process import judge_process

    backend = PiBackend(model, judge_process())
    try:
        backend.look_up()
    except JevError:
        backend.close()  # A notebook keeps its last traceback, and that would keep the Pi.
        raise
    return backend


def _server(connection: Connection) -> Backend:
    from ..jev.client import HttpBackend

    return HttpBackend(connection.endpoint, connection.key)
