import json

import httpx
import pytest

from pi_jev_demo.jev.client import Client
from pi_jev_demo.jev.providers import Endpoint
from pi_jev_demo.policies.compaction.span import Span


class Log:
    """A branch of a Pi session, written by hand."""

    def __init__(self):
        self.branch = []

    def entry(self, **fields):
        self.branch.append({"id": f"e{len(self.branch)}", **fields})
        return self

    def message(self, role, **fields):
        return self.entry(type="message", message={"role": role, **fields})

    def user(self, text):
        return self.message("user", content=text)

    def say(self, text):
        return self.message("assistant", content=[{"type": "text", "text": text}])

    def call(self, result, tool="bash", error=False, **arguments):
        """Every call has the same id, as with some providers."""
        block = {"type": "toolCall", "id": "call_0", "name": tool, "arguments": arguments}
        self.message("assistant", content=[block])
        if result is not None:
            self.message("toolResult", toolCallId="call_0", content=result, isError=error)
        return self

    def work(self, calls, topic="job"):
        self.user(f"Please do the {topic}")
        for number in range(calls):
            self.call(f"{topic} output {number}\n" * 100, command=f"run {topic} {number}")
        return self.say(f"The {topic} is done")

    def compacted(self, summary, details=None):
        """A compaction that keeps no tail."""
        own = f"e{len(self.branch)}"
        return self.entry(type="compaction", summary=summary, details=details, firstKeptEntryId=own)

    def span(self, **options):
        return Span.of(self.branch, **options)


@pytest.fixture
def log():
    return Log()


@pytest.fixture
def judge():
    """The real client, with `answer(name, state)` behind it. None leaves an answer out."""

    def make(answer=lambda name, state: 0.5, before=lambda request: None):
        def handle(http):
            request = json.loads(http.content)
            client.requests.append(request)
            if refusal := before(request):
                return refusal
            values = {name: answer(name, request["state"]) for name in request["questions"]}
            answers = {n: _wire(n, value) for n, value in values.items() if value is not None}
            usage = {"input_tokens": 100, "output_tokens": 7}
            return httpx.Response(200, json={"model": "test", "answers": answers, "usage": usage})

        transport = httpx.MockTransport(handle)
        client = Client(Endpoint("http://127.0.0.1/"), None, retries=0, transport=transport)
        client.requests = []
        return client

    return make


def _wire(name, value):
    if not name.startswith("staleness"):
        return {"type": "noul", "noul": value}
    score, confidence = value if isinstance(value, tuple) else (4, 1)
    return {"type": "score", "score": score, "confidence": confidence, "probabilities": {}}
