"""The same settings, judge and calls give the same decisions and labels in every host."""

import json
import time

import pytest

from pi_jev_demo import Jev, Pi, bash, write
from pi_jev_demo.config import Places, load, save
from pi_jev_demo.jev.providers import Endpoint
from pi_jev_demo.remote import Agent
from pi_jev_demo.simulation import judge as simulated

PROMPT = "Run the commands"
CALLS = [
    bash("ls"),
    bash("touch forbidden"),
    bash("touch fine"),
    bash("touch doubtful"),
    bash("touch slow"),
    write("agentcfg/extensions/x.ts", "// harmless"),
]
HOOKS = """
from pi_jev_demo import Noul
def hooks(jev):
    def gate(call):
        p = jev.ask(call.state, no_secret_egress=Noul("Is it fine?")).no_secret_egress.noul
        return ("allow" if p > 0.5 else "block"), "my own rule"
    return {"gate": gate}
"""


@pytest.fixture
def machine(machine, monkeypatch):
    """With the agent folder inside the project, under a name that no rule knows."""
    machine.agent = machine.agent.rename(machine.cwd / "agentcfg")
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(machine.agent))
    machine.places = Places(machine.cwd)
    rules = {"disallowedCommands": ["touch forbidden"], "timeoutMs": 1500, "maxRetries": 0}
    save(rules, machine.places)

    def reply(request):
        subject = request["state"].get("command") or request["state"].get("path", "")
        time.sleep(2.5 * ("slow" in subject))
        noul = {
            "type": "noul",
            "noul": 0.01 if "doubtful" in subject or "x.ts" in subject else 0.99,
        }
        return {"model": "jev-1.14.0", "answers": dict.fromkeys(request["questions"], noul)}

    machine.judge.override = reply
    return machine


def summary(records):
    gates = [record for record in records if record["kind"] == "gate"]
    return [(record["action"], record["layer"], record["judge"]) for record in gates]


def in_everyday_pi(machine):
    pi = machine.rpc()
    pi.prompt(PROMPT, *CALLS)
    return summary(pi.records)


def in_serve(machine):
    agent = Agent.live(Jev(endpoint=Endpoint(machine.server.url)), load(machine.places))
    machine.chat.script.extend(CALLS)
    with agent.launch(lambda event: None, lambda question: None) as pi:
        return summary(decision.record() for decision in pi.prompt(PROMPT).decisions)


def in_a_notebook(machine):
    from pi_jev_demo.assembly import assemble

    hooks = assemble(load(machine.places), Jev(endpoint=Endpoint(machine.server.url)))
    with Pi("real", workspace=machine.cwd, assembly=lambda: hooks) as pi:
        return summary(decision.record() for decision in pi.prompt(PROMPT, CALLS).decisions)


def on_the_command_line(machine):
    cases = [{"tool": call.tool, "input": call.input, "intent": PROMPT} for call in CALLS]
    machine.write(file := machine.cwd / "cases.jsonl", "\n".join(map(json.dumps, cases)))
    lines = machine.pi_jev("gate", "--cases", str(file), "--judge", "live", "--json").stdout
    return summary(map(json.loads, lines.splitlines()))


HOSTS = [in_everyday_pi, in_serve, on_the_command_line, in_a_notebook]


@pytest.mark.parametrize("host", HOSTS)
def test_the_librarys_gate(machine, host):
    assert host(machine) == [
        ("allow", "read-only", None),
        ("block", "disallowed", None),
        ("allow", "judge", "live"),
        ("block", "judge", "live"),
        ("block", "failure", "live"),
        ("block", "judge", "live"),
    ]


@pytest.mark.parametrize("host", HOSTS)
def test_a_hooks_file(machine, host):
    machine.write(machine.cwd / "hooks.py", HOOKS)
    save({"hooksFile": "hooks.py"}, machine.places)
    actions = ["allow", None, "allow", "block", "allow", "block"]
    refused = ("block", "disallowed", None)
    assert host(machine) == [(action, "hook", "live") if action else refused for action in actions]


@pytest.mark.parametrize("host", HOSTS)
def test_a_served_simulation_is_labelled_so_and_approves_no_real_work(machine, host):
    machine.judge.override = simulated.reply
    action, _, label = host(machine)[2]
    assert label == "simulated"
    if host in (in_everyday_pi, in_serve):
        assert action == "block" and not (machine.cwd / "fine").exists()
