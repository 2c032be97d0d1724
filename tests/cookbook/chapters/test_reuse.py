"""Chapter 07's servers share one Pi, and each session still starts afresh."""

from pathlib import Path

from cookbook.reuse import ReusingAgent
from pi_jev_demo import Jev
from pi_jev_demo.remote import Client, Server


def test_a_closed_sessions_pi_is_reset_for_the_next_and_an_open_ones_is_not_shared():
    agent = ReusingAgent.scripted(Jev("simulated"), "simulated")
    with Server("token", agent) as server:
        first = Client(server.pipe, "token").create().prompt("clean up").wait()
        first.answer(first.question, True).wait()
        assert not Path(first.state.folder, "build").exists()
        assert first.prompt("clean up").wait().question
    with Server("token", agent) as server:
        client = Client(server.pipe, "token")
        second, third = client.create(), client.create()
        assert first.state.folder == second.state.folder != third.state.folder
        assert Path(second.state.folder, "build").exists()
        assert [m.text for m in second.prompt("1 + 2").wait().transcript][::3] == [
            "1 + 2",
            "1 + 2 = 3",
        ]
