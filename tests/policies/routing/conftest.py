import json

import httpx
import pytest

from pi_jev_demo.jev.client import Client
from pi_jev_demo.jev.providers import Endpoint


@pytest.fixture
def judge():
    """The real client, with a server that reads its answer from the prompt: "0.9" or "0.1 0.4"."""

    def answer(request):
        body = json.loads(request.content)
        client.states.append(body["state"])
        words = body["state"]["prompt"].split()
        if words[0] == "fail":
            return httpx.Response(500)
        score, confidence = float(words[0]), float(words[1]) if words[1:] else 0.9
        rating = {"score": score, "confidence": confidence, "probabilities": {}}
        answers = {"difficulty": {"type": "score", **rating}}
        return httpx.Response(200, json={"model": "test", "answers": answers})

    endpoint = Endpoint("http://127.0.0.1/v1/systemone")
    with Client(endpoint, None, retries=0, transport=httpx.MockTransport(answer)) as client:
        client.states = []
        yield client
