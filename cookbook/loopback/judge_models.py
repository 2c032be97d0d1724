"""Each kind of judge that Pi can reach, played by a server on loopback."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pi_jev_demo.files import Json
from pi_jev_demo.jev.pi_models import TOOL
from pi_jev_demo.pi.script import Use
from pi_jev_demo.simulation.server import Served, serve_judge

from .chat import Chat, serve_chat

DECISION_MODEL = "opencode/jev-1.13-free"
"""One in Pi's catalogue: models.json can move a decision model, and cannot define one."""
CHAT_MODEL = "chat-judge/default"


@dataclass(frozen=True)
class JudgeModels:
    decision: Served
    chat: Chat


@contextmanager
def serve_judge_models(agent: Path, answer: Callable[[Json], Json]) -> Iterator[JudgeModels]:
    """Add both models to the Pi whose folder is `agent`. `answer` is a System One server's."""
    with serve_judge(answer) as server, serve_chat(lambda sent: _stating(answer, sent)) as chat:
        (chat_provider,) = chat.models_json["providers"].values()
        moved = {"baseUrl": server.url.removesuffix("/systemone"), "apiKey": "loopback-key"}
        path = agent / "models.json"
        models = json.loads(path.read_bytes()) if path.exists() else {"providers": {}}
        models["providers"] |= {"opencode": moved, "chat-judge": chat_provider}
        agent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(models), encoding="utf-8")
        yield JudgeModels(server, chat)


def _stating(answer: Callable[[Json], Json], sent: Json) -> Use:
    system, user = (message["content"] for message in sent["messages"])
    questions = json.loads(system.rpartition("\n")[2])
    reply = answer({"state": json.loads(user)["untrusted_state"], "questions": questions})
    answers = reply["answers"].items()
    return Use(TOOL, {name: a.get("noul", a.get("probabilities")) for name, a in answers})
