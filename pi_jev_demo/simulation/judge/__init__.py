"""A stand-in for Jev: deterministic heuristics behind the real wire format.

It counts words and matches patterns. That is enough to reach every branch of a policy, and it says
nothing about how Jev would answer. Start reading at `answering`.
"""

from ...jev.backend import Backend, Json, JudgeRequest
from ...jev.judge import CheckedJudge
from ...jev.labels import SIMULATED_MODEL
from ...jev.limits import estimate_tokens
from ...jev.request import to_json
from ..faults import Fault, Faulty
from .answering import answer
from .state import State

MODEL = SIMULATED_MODEL


def reply(request: Json) -> Json:
    """The JSON reply to a well-formed System One request."""
    state = State(request["state"])
    tokens = estimate_tokens(to_json({"model": MODEL} | request))
    return {
        "model": MODEL,
        "answers": {name: answer(q, state) for name, q in request["questions"].items()},
        "usage": {"input_tokens": tokens, "output_tokens": 0},
    }


class Simulation(Backend):
    mode, model = "simulated", MODEL

    def __str__(self) -> str:
        return "heuristics, not Jev"

    def answer(self, request: JudgeRequest) -> Json:
        return reply(request.wire)


def client(fault: Fault | None = None) -> CheckedJudge:
    """The simulated judge, without what `Jev` adds for a notebook."""
    return CheckedJudge(Faulty(fault) if fault else Simulation())
