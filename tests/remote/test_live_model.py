"""A served session with the user's own model, which here is a stand-in on loopback."""

import json

import pytest

from cookbook.loopback.chat import serve_chat
from cookbook.loopback.judge_models import CHAT_MODEL, serve_judge_models
from pi_jev_demo import Jev, bash, say
from pi_jev_demo.cli.options import get_judge
from pi_jev_demo.config import Places, load
from pi_jev_demo.errors import InputError
from pi_jev_demo.jev.answers import describe
from pi_jev_demo.jev.providers import Endpoint
from pi_jev_demo.pi.script import Use
from pi_jev_demo.remote import Agent
from pi_jev_demo.simulation.server import serve_judge, under_name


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


@pytest.mark.parametrize(
    ("model", "answer", "status"),
    [("jev-1.14.0", 1.0, "idle"), ("jev-1.14.0", 0.5, "waiting"), ("agreeable", 0.99, "waiting")],
)
def test_only_a_fit_live_judges_yes_needs_no_question(serve, chat, tmp_path, model, answer, status):
    def always(request):
        answers = {name: {"type": "noul", "noul": answer} for name in request["questions"]}
        return {"model": model, "answers": answers}

    (tmp_path / "build").mkdir()
    chat.script.append(bash("rm -rf ./build"))
    with serve_judge(always) as judge, Jev("live", endpoint=Endpoint(judge.url)) as jev:
        session = serve(agent=Agent.live(jev, load(Places(tmp_path)))).client().create()
        assert session.prompt("rm -rf ./build").wait().status == status
    assert (tmp_path / "build").exists() == (status == "waiting")
    if status == "idle":
        assert session.transcript[2].decisions[-1].judge == "live"


def test_the_judge_model_decides_for_a_served_session(serve, agent_dir, chat, tmp_path):
    write(agent_dir / "jev.json", judgeModel=CHAT_MODEL)
    with serve_judge_models(agent_dir, under_name("jev-test")) as judges:
        agent = Agent.live(get_judge(None), load(Places(tmp_path)))
        session = serve(agent=agent).client().create()
        for name, p in (("allowed", 1), ("blocked", 0)):
            judges.chat.script.append(Use("answer", {f"q{n}": p for n in range(1, 20)}))
            chat.script.append(bash(f"touch {name}"))
            assert session.prompt("Go").wait().status == "idle"
    assert [path.name for path in tmp_path.iterdir()] == ["allowed"]
    assert describe(session.state.labels.judge) == f"live, {CHAT_MODEL} (stated, not calibrated)"
    decided = session.transcript[2].decisions[-1]
    assert (decided.model, decided.stated) == (CHAT_MODEL, True)


def test_it_will_not_serve_without_knowing_what_the_user_forbids(agent_dir, tmp_path):
    (agent_dir / "jev-auto-mode.json").write_text("{", encoding="utf-8")
    with pytest.raises(InputError, match=r"jev-auto-mode\.json"):
        Agent.live(Jev("simulated"), load(Places(tmp_path)))


def test_a_session_is_labelled_simulated_once_its_judge_has_shown_itself(serve, chat, tmp_path):
    chat.script.append(bash("touch a"))
    with serve_judge() as judge, Jev("live", endpoint=Endpoint(judge.url)) as jev:
        served = serve(agent=Agent.live(jev, load(Places(tmp_path))))
        session = served.client().create()
        assert session.prompt("touch a").wait().status == "waiting"
        session.answer(session.question, False).wait()
        assert served.client().attach(session.id).state.labels.judge == "simulated"
    assert not (tmp_path / "a").exists()
