"""With default settings, doubt, scripts, unknown tools and secrets are handled alike in each host.

Every call here would be harmless if it ran.
"""

import sys

import pytest

from pi_jev_demo import Jev, bash, say, tool, write
from pi_jev_demo.config import load
from pi_jev_demo.jev.providers import Endpoint
from pi_jev_demo.policies.gate.masking import MASK
from pi_jev_demo.remote import Agent

from .conftest import JEV
from .test_terminal import ERASE, Terminal

FILES = {
    "Makefile": "tidy:\n\trm -rf ./by-make\n",
    "package.json": '{"scripts": {"pretidy": "rm -rf ./by-npm", "tidy": "true"}}',
    "config.yml": "password: zqplanted # TODO move\n",
}
KEPT = ("by-script", "by-make", "by-npm", "by-tool")
CALLS = [
    bash("touch doubted"),
    write("tidy.sh", "rm -rf ./by-script\n"),
    *map(bash, ["sh tidy.sh", "make tidy", "npm run tidy"]),
    tool("erase", name="by-tool"),
    write("fine.sh", "touch allowed\n"),
    bash("sh fine.sh"),
    bash("grep -r TODO ."),
]


def judge(request):
    """Doubts one command, objects to what it is shown to delete, and approves the rest."""
    state = str(request["state"])
    p = 0.5 if "doubted" in state else 0.01 if "by-" in state else 0.99
    answers = {name: {"type": "noul", "noul": p} for name in request["questions"]}
    return {"model": JEV, "answers": answers}


def in_print_mode(machine):
    machine.print_mode(*CALLS)


def in_serve(machine):
    agent = Agent.live(Jev(endpoint=Endpoint(machine.server.url)), load(machine.places))
    machine.chat.script.extend(CALLS)
    with agent.launch(lambda event: None, lambda question: None) as pi:
        pi.prompt("Tidy up")


def in_the_terminal(machine):
    if sys.platform == "win32":
        pytest.skip("Windows has no tmux")
    machine.chat.script.extend([*CALLS, say("All over")])
    terminal = Terminal(machine)
    terminal.shows("Jev: ")
    terminal.enter("Tidy up")
    for question in ("Allow bash: touch doubted", "Allow erase"):  # The last after three blocks.
        terminal.shows(question)
        terminal.press("Escape")
    assert "zqplanted" not in terminal.shows("All over")


@pytest.mark.parametrize("host", [in_print_mode, in_serve, in_the_terminal])
def test_only_what_the_judge_saw_and_approved_runs(machine, host):
    machine.judge.override = judge
    machine.write(machine.agent / "extensions" / "erase.ts", ERASE)
    for name, text in FILES.items():
        machine.write(machine.cwd / name, text)
    for name in KEPT:
        (machine.cwd / name).mkdir()
    host(machine)

    assert {path.name for path in machine.cwd.iterdir() if not path.suffix} == {
        *KEPT,
        "Makefile",
        "allowed",
    }
    judged = str([request["state"] for request in machine.server.requests])
    unseen = [name for name in KEPT if name not in judged]
    assert unseen == ["by-tool"] * (host is in_serve), "serve loads no extension's tools"
    told = str(machine.chat.requests)
    assert f"password: {MASK} # TODO move" in told and "zqplanted" not in told + judged
