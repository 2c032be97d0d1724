"""Failures that are staged, to see what a policy does without its judge."""

from typing import Literal, TypeAlias, get_args

from ..errors import InputError
from ..jev.backend import Backend, Json, JudgeRequest
from ..jev.errors import Timeout, Unavailable
from ..jev.labels import SIMULATED_MODEL

Fault: TypeAlias = Literal["timeout", "error", "malformed", "partial"]


class Faulty(Backend):
    """The simulated judge with a fault, which strikes at once and every time."""

    mode, model = "simulated", SIMULATED_MODEL

    def __init__(self, fault: Fault) -> None:
        if fault not in get_args(Fault):
            raise InputError(f"fault must be one of {', '.join(get_args(Fault))}, not {fault!r}.")
        self.fault = fault
        self.fix = "This fault was staged, with `jev.failing` or `fault=`."

    def __str__(self) -> str:
        return f"fault {self.fault}"

    def answer(self, request: JudgeRequest) -> Json:
        from .judge import reply

        if self.fault == "timeout":
            raise Timeout(f"The simulated judge did not answer in time. {self.fix}")
        if self.fault == "error":
            raise Unavailable(f"The simulated judge answered HTTP 503: Overloaded. {self.fix}")
        body = reply(request.wire)
        if self.fault == "partial":
            body["answers"].popitem()
        else:
            for given in body["answers"].values():
                given[given["type"]] = "n/a"
        return body
