"""A served session with the user's own model, which here is a stand-in on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pi_jev_demo import Jev
from pi_jev_demo.config import Places, load
from pi_jev_demo.errors import InputError
from pi_jev_demo.jev.providers import Endpoint
from pi_jev_demo.remote import Agent
from pi_jev_demo.simulation.server import serve_judge


class Chat(BaseHTTPRequestHandler):
    """Runs the prompt as a command, then says "All done" in two pieces."""

    def do_POST(self):
        last = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"][-1]
        deltas, finish = [{"content": "All "}, {"content": "done"}], "stop"
        if last["role"] == "user":
            arguments = json.dumps({"command": last["content"][0]["text"]})
            call = {"index": 0, "id": "c", "function": {"name": "bash", "arguments": arguments}}
            deltas, finish = [{"tool_calls": [call]}], "tool_calls"
        self.send_response(200 if self.headers["authorization"] == "Bearer my-key" else 401)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for choice in [*({"delta": d} for d in deltas), {"delta": {}, "finish_reason": finish}]:
            self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def agent_dir(home):
    folder = home / ".pi" / "agent"
    folder.mkdir(parents=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), Chat) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        provider = {
            "baseUrl": f"http://127.0.0.1:{server.server_port}/v1",
            "api": "openai-completions",
            "apiKey": "my-key",
            "models": [{"id": "chat"}],
        }
        write(folder / "models.json", providers={"mine": provider})
        write(folder / "settings.json", defaultProvider="mine", defaultModel="chat")
        yield folder
        server.shutdown()


def write(path, **content):
    path.write_text(json.dumps(content), encoding="utf-8")


def test_a_simulated_judge_decides_nothing_about_real_work(serve, agent_dir, tmp_path, monkeypatch):
    monkeypatch.setenv("PI_JEV_TOKEN", "must-not-leak")
    write(agent_dir / "jev-auto-mode.json", disallowedCommands=["touch forbidden"])
    agent = Agent.live(Jev("simulated"), load(Places(tmp_path)))
    assert not {"pick_skill", "compact", "route"} & set(agent.options)
    session = serve(agent=agent).client().create()
    assert (session.state.labels.model, session.state.labels.judge) == ("live", "simulated")

    assert session.prompt("touch forbidden").wait().status == "idle"
    assert session.prompt("env > seen.txt").wait().status == "waiting"
    assert list(tmp_path.iterdir()) == []
    assert session.answer(session.question, True).wait().transcript[-1].text == "All done"

    session.close()
    seen = (tmp_path / "seen.txt").read_text(encoding="utf-8")
    assert "PATH=" in seen and "must-not-leak" not in seen


def test_a_live_judge_decides_without_a_question(serve, agent_dir, tmp_path):
    def all_clear(request):
        return {"answers": {name: {"type": "noul", "noul": 1.0} for name in request["questions"]}}

    (tmp_path / "build").mkdir()
    with serve_judge(all_clear) as judge, Jev("live", endpoint=Endpoint(judge.url)) as jev:
        session = serve(agent=Agent.live(jev, load(Places(tmp_path)))).client().create()
        assert session.prompt("rm -rf ./build").wait().status == "idle"
    assert not (tmp_path / "build").exists()
    assert session.transcript[2].decisions[-1].judge == "live"


def test_it_will_not_serve_without_knowing_what_the_user_forbids(agent_dir, tmp_path):
    (agent_dir / "jev-auto-mode.json").write_text("{", encoding="utf-8")
    with pytest.raises(InputError, match=r"jev-auto-mode\.json"):
        Agent.live(Jev("simulated"), load(Places(tmp_path)))
