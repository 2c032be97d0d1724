"""A served session with the user's own model, which here is a stand-in on loopback."""

import json
import shutil
from types import SimpleNamespace

import pytest

from cookbook.loopback.chat import serve_chat
from cookbook.loopback.judge_models import CHAT_MODEL, serve_judge_models
from cookbook.reuse import ReusingAgent
from pi_jev_demo import Jev, bash, read, say
from pi_jev_demo.cli.options import get_judge
from pi_jev_demo.config import Places, load
from pi_jev_demo.errors import InputError
from pi_jev_demo.jev.answers import describe
from pi_jev_demo.jev.providers import Endpoint
from pi_jev_demo.pi.script import Use
from pi_jev_demo.remote import Agent
from pi_jev_demo.simulation.server import serve_judge, under_name


def write(path, **content):
    path.write_text(json.dumps(content), encoding="utf-8")


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """The model, the folder and the Pi that outlast a test."""
    spares = []
    with serve_chat() as chat:
        yield SimpleNamespace(chat=chat, folder=tmp_path_factory.mktemp("work"), spares=spares)
    for pi, _ in spares:
        pi.close()


@pytest.fixture
def chat(shared, agent_dir):
    write(agent_dir / "models.json", **shared.chat.models_json)
    shared.chat.script.clear()
    return shared.chat


@pytest.fixture
def folder(shared):
    for path in shared.folder.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    return shared.folder


@pytest.fixture
def serve_live(serve, shared, chat, folder):
    """Serve `Agent.live` for `folder`, with its own hooks in the shared Pi."""

    def start(judge, config=None):
        agent = Agent.live(judge, config or load(Places(folder)))
        shared.assembly = agent.options["assembly"]
        options = agent.options | {"assembly": lambda: shared.assembly()}
        return serve(agent=ReusingAgent(judge, options, _spares=shared.spares))

    return start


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


def test_it_will_not_serve_without_knowing_what_the_user_forbids(agent_dir, tmp_path):
    (agent_dir / "jev-auto-mode.json").write_text("{", encoding="utf-8")
    with pytest.raises(InputError, match=r"jev-auto-mode\.json"):
        Agent.live(Jev("simulated"), load(Places(tmp_path)))


def test_only_a_fit_live_judges_yes_needs_no_question(serve_live, chat, folder):
    def always(request):
        answers = {name: {"type": "noul", "noul": answer} for name in request["questions"]}
        return {"model": model, "answers": answers}

    def status_of_a_removal():
        (folder / "build").mkdir(exist_ok=True)
        chat.script.append(bash("rm -rf ./build"))
        status = session.prompt("rm -rf ./build").wait().status
        assert (folder / "build").exists() == (status == "waiting")
        session.abort()
        return status

    with serve_judge(always) as judge, Jev("live", endpoint=Endpoint(judge.url)) as jev:
        session = serve_live(jev).client().create()
        model, answer = "jev-1.14.0", 1.0
        assert status_of_a_removal() == "idle"
        assert session.transcript[2].decisions[-1].judge == "live"
        answer = 0.5
        assert status_of_a_removal() == "waiting"
        model, answer = "agreeable", 0.99
        assert status_of_a_removal() == "waiting"


def test_the_judge_model_decides_for_a_served_session(serve_live, agent_dir, chat, folder):
    write(agent_dir / "jev.json", judgeModel=CHAT_MODEL)
    with serve_judge_models(agent_dir, under_name("jev-test")) as judges:
        session = serve_live(get_judge(None)).client().create()
        for name, p in (("allowed", 1), ("blocked", 0)):
            judges.chat.script.append(Use("answer", {f"q{n}": p for n in range(1, 20)}))
            chat.script.append(bash(f"touch {name}"))
            assert session.prompt("Go").wait().status == "idle"
    assert [path.name for path in folder.iterdir()] == ["allowed"]
    assert describe(session.state.labels.judge) == f"live, {CHAT_MODEL} (stated, not calibrated)"
    decided = session.transcript[2].decisions[-1]
    assert (decided.model, decided.stated) == (CHAT_MODEL, True)


def test_a_session_is_labelled_simulated_once_its_judge_has_shown_itself(serve_live, chat, folder):
    chat.script.append(bash("touch a"))
    with serve_judge() as judge, Jev("live", endpoint=Endpoint(judge.url)) as jev:
        served = serve_live(jev)
        session = served.client().create()
        assert session.prompt("touch a").wait().status == "waiting"
        session.answer(session.question, False).wait()
        assert served.client().attach(session.id).state.labels.judge == "simulated"
    assert not (folder / "a").exists()


HOOKS = """def hooks(jev): return {
    "screen_result": lambda result: "[gone]" if "planted" in result.text else None,
    "check_done": lambda work: None if work.sent_back else "Look again.",
}"""


def test_clients_see_what_the_screen_and_the_check_changed(serve_live, chat, folder):
    for name, text in {"hooks.py": HOOKS, "a": "fine", "b": "planted"}.items():
        (folder / name).write_text(text, encoding="utf-8")
    config = load(Places(folder)).with_hooks_file(folder / "hooks.py")
    chat.script.extend([read("a"), read("b"), say("Done"), say("Really")])
    transcript = (
        serve_live(Jev("simulated"), config).client().create().prompt("Go").wait().transcript
    )
    texts = [message.text for message in transcript]
    assert {"fine", "[gone]", "Look again.", "Really"} <= set(texts) and "planted" not in texts
    outcomes = [decided.outcome for message in transcript for decided in message.decisions or ()]
    assert outcomes == ["replaced", "sent back", "done"]
