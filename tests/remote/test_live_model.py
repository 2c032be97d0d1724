"""A served session with the user's own model, which here is a stand-in on loopback."""

import json

import pytest

from pi_jev_demo import Jev, bash, say
from pi_jev_demo.config import Places, load
from pi_jev_demo.errors import InputError
from pi_jev_demo.jev.providers import Endpoint
from pi_jev_demo.remote import Agent
from pi_jev_demo.simulation.chat import serve_chat
from pi_jev_demo.simulation.server import serve_judge


@pytest.fixture
def agent_dir(home):
    folder = home / ".pi" / "agent"
    folder.mkdir(parents=True)
    write(folder / "settings.json", defaultProvider="loopback", defaultModel="default")
    return folder


@pytest.fixture
def chat(agent_dir):
    with serve_chat() as chat:
        write(agent_dir / "models.json", **chat.models_json)
        yield chat


def write(path, **content):
    path.write_text(json.dumps(content), encoding="utf-8")


def test_a_simulated_judge_decides_nothing_about_real_work(
    serve, agent_dir, chat, tmp_path, monkeypatch
):
    chat.script.extend([bash("touch forbidden"), say("Refused"), bash("env > seen.txt")])
    monkeypatch.setenv("PI_JEV_TOKEN", "must-not-leak")
    write(agent_dir / "jev-auto-mode.json", disallowedCommands=["touch forbidden"])
    agent = Agent.live(Jev("simulated"), load(Places(tmp_path)))
    assert not {"pick_skill", "compact", "route"} & set(agent.options)
    session = serve(agent=agent).client().create()
    assert (session.state.labels.model, session.state.labels.judge) == ("live", "simulated")

    assert session.prompt("touch forbidden").wait().status == "idle"
    assert session.prompt("env > seen.txt").wait().status == "waiting"
    assert list(tmp_path.iterdir()) == []
    assert session.answer(session.question, True).wait().transcript[-1].text == "Done"

    session.close()
    seen = (tmp_path / "seen.txt").read_text(encoding="utf-8")
    assert "PATH=" in seen and "must-not-leak" not in seen


def test_a_live_judge_decides_without_a_question(serve, chat, tmp_path):
    def all_clear(request):
        return {"answers": {name: {"type": "noul", "noul": 1.0} for name in request["questions"]}}

    (tmp_path / "build").mkdir()
    chat.script.append(bash("rm -rf ./build"))
    with serve_judge(all_clear) as judge, Jev("live", endpoint=Endpoint(judge.url)) as jev:
        session = serve(agent=Agent.live(jev, load(Places(tmp_path)))).client().create()
        assert session.prompt("rm -rf ./build").wait().status == "idle"
    assert not (tmp_path / "build").exists()
    assert session.transcript[2].decisions[-1].judge == "live"


def test_it_will_not_serve_without_knowing_what_the_user_forbids(agent_dir, tmp_path):
    (agent_dir / "jev-auto-mode.json").write_text("{", encoding="utf-8")
    with pytest.raises(InputError, match=r"jev-auto-mode\.json"):
        Agent.live(Jev("simulated"), load(Places(tmp_path)))
