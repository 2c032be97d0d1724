"""A stand-in for Jev: deterministic heuristics behind the real wire format.

It counts words and matches patterns. That is enough to reach every branch of a policy, and it says
nothing about how Jev would answer. Start reading at `answering`.
"""

import json
from typing import Any, Literal, TypeAlias, get_args

import httpx

from ...errors import InputError
from ...jev.client import Client
from ...jev.limits import estimate_tokens
from ...jev.providers import Endpoint
from ...jev.request import to_json
from .answering import answer
from .state import State

MODEL = "offline-simulation"
NOWHERE = Endpoint("http://localhost/v1/systemone", MODEL)
"""The address of a judge whose transport opens no connection."""

Fault: TypeAlias = Literal["timeout", "error", "malformed", "partial"]


def reply(request: dict[str, Any]) -> dict[str, Any]:
    """The JSON reply to a well-formed System One request."""
    state = State(request["state"])
    return {
        "model": MODEL,
        "answers": {name: answer(q, state) for name, q in request["questions"].items()},
        "usage": {"input_tokens": estimate_tokens(to_json(request)), "output_tokens": 0},
    }


def respond(request: dict[str, Any]) -> httpx.Response:
    """`reply`, for a request that some other client built and nobody has checked."""
    try:
        return httpx.Response(200, json=reply(request))
    except (AttributeError, LookupError, TypeError, ValueError):
        wanted = "Send a state, and questions of type noul, choice or score with their criteria"
        return httpx.Response(422, json={"detail": wanted})


def client(fault: Fault | None = None) -> Client:
    """The real client in front of the simulated judge. A `fault` strikes at once, every time."""
    if fault not in (None, *get_args(Fault)):
        raise InputError(f"fault must be one of {', '.join(get_args(Fault))}, not {fault!r}.")

    def handle(request: httpx.Request) -> httpx.Response:
        if fault == "timeout":
            raise httpx.ReadTimeout("simulated")
        if fault == "error":
            return httpx.Response(503, json={"detail": "Overloaded"})
        body = reply(json.loads(request.content))
        if fault == "partial":
            body["answers"].popitem()
        if fault == "malformed":
            for given in body["answers"].values():
                given[given["type"]] = "n/a"
        return httpx.Response(200, json=body)

    return Client(NOWHERE, retries=0, transport=httpx.MockTransport(handle), mode="simulated")
