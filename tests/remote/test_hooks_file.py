"""A user's hooks file in a served session."""

import sys

from cookbook.loopback.chat import serve_chat
from pi_jev_demo import Jev, read, say
from pi_jev_demo.config import Places, load
from pi_jev_demo.config.files import write_object
from pi_jev_demo.remote import Agent

HOOKS = """def hooks(jev): return {
    "screen_result": lambda result: "[gone]" if "planted" in result.text else None,
    "check_done": lambda work: None if work.sent_back else "Look again.",
}"""


def test_clients_see_what_the_screen_and_the_check_changed(serve, tmp_path):
    for name, text in {"hooks.py": HOOKS, "a": "fine", "b": "planted"}.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    places = Places(tmp_path)
    config = load(places).with_hooks_file(tmp_path / "hooks.py")
    with serve_chat() as chat:
        write_object(places.agent / "models.json", chat.models_json)
        chat.script.extend([read("a"), read("b"), say("Done"), say("Really")])
        agent = Agent.live(Jev("simulated"), config, "loopback/default")
        transcript = serve(agent=agent).client().create().prompt("Go").wait().transcript
    texts = [message.text for message in transcript]
    assert {"fine", "[gone]", "Look again.", "Really"} <= set(texts) and "planted" not in texts
    outcomes = [decided.outcome for message in transcript for decided in message.decisions or ()]
    assert outcomes == ["replaced", "sent back", "done"]


def test_a_hook_that_exits_leaves_the_session_ready(serve):
    rig = serve(options={"pick_skill": lambda task: sys.exit(3)})
    assert rig.client().create().prompt("Hello").wait().status == "idle"
