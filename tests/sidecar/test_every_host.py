"""The same settings, judge and calls have the same effects and labels in every host."""

import json
import re
from pathlib import Path

import httpx
import pytest

from pi_jev_demo import Jev, Pi, bash, write
from pi_jev_demo.assembly import assemble
from pi_jev_demo.config import Places, load, save, trust_project
from pi_jev_demo.jev.providers import Endpoint
from pi_jev_demo.remote import Agent
from pi_jev_demo.simulation import judge as simulated

PROMPT = "Run the commands"
CALLS = [
    bash("ls"),
    bash("touch forbidden"),
    bash("touch fine"),
    bash("touch doubtful"),
    bash("touch failing"),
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
PAGE = (Path(__file__).parents[2] / "docs" / "hooks.md").read_text(encoding="utf-8")
MANUALS_EXAMPLE = re.search(r"# hooks.py\n(.*?)```", PAGE, re.DOTALL)[1]


def saying(p, model="jev-1.14.0"):
    def reply(request):
        subject = request["state"].get("command") or request["state"].get("path", "")
        if "failing" in subject:
            return httpx.Response(400, json={"detail": "Down"})
        noul = {"type": "noul", "noul": 0.01 if re.search("doubtful|x.ts", subject) else p}
        return {"model": model, "answers": dict.fromkeys(request["questions"], noul)}

    return reply


@pytest.fixture
def machine(machine, monkeypatch):
    """With the agent folder inside the project, under a name that no rule knows."""
    machine.agent = machine.agent.rename(machine.cwd / "agentcfg")
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(machine.agent))
    machine.places = Places(machine.cwd)
    save({"disallowedCommands": ["touch forbidden"], "maxRetries": 0}, machine.places)
    machine.judge.override = saying(0.99)
    return machine


# Each host gives a function from calls to their gate records, under the settings of that moment.


def in_everyday_pi(machine):
    pi = machine.rpc()
    return lambda calls: (pi.prompt(PROMPT, *calls), pi.records)[1][-len(calls) :]


def in_serve(machine):
    config, judge = load(machine.places), Jev(endpoint=Endpoint(machine.server.url))
    agent = Agent.live(judge, config)
    pi = machine.cleanup.enter_context(agent.launch(lambda event: None, lambda question: None))

    def run(calls):
        vars(config).update(vars(load(machine.places)))  # as if the server had been restarted
        judge.backend.last_label = None
        machine.chat.script.extend(calls)
        return [decision.record() for decision in pi.prompt(PROMPT).decisions]

    return run


def in_a_notebook(machine):
    judge = Jev(endpoint=Endpoint(machine.server.url))
    pi = Pi("real", workspace=machine.cwd, assembly=lambda: assemble(load(machine.places), judge))
    machine.cleanup.enter_context(pi)
    return lambda calls: [decision.record() for decision in pi.prompt(PROMPT, calls).decisions]


def on_the_command_line(machine):
    def run(calls):
        cases = [{"tool": call.tool, "input": call.input, "intent": PROMPT} for call in calls]
        machine.write(file := machine.cwd / "cases.jsonl", "\n".join(map(json.dumps, cases)))
        lines = machine.pi_jev("gate", "--cases", str(file), "--judge", "live", "--json").stdout
        return list(map(json.loads, lines.splitlines()))

    return run


@pytest.mark.parametrize("host", [in_everyday_pi, in_serve, on_the_command_line, in_a_notebook])
def test_the_same_decisions(machine, host):
    run, real_work = host(machine), host in (in_everyday_pi, in_serve)

    def decided(*calls):
        return [(r["action"], r["layer"], r["judge"]) for r in run(calls) if r["kind"] == "gate"]

    def runs(name):
        run([bash(f"touch {name}")])
        return (machine.cwd / name).exists()

    refused, judged = ("block", "disallowed", None), ("block", "judge", "live")
    by_the_library = [("allow", "read-only", None), refused, ("allow", "judge", "live"), judged]
    assert decided(*CALLS) == [*by_the_library, ("block", "failure", "live"), judged]

    machine.write(machine.cwd / "hooks.py", HOOKS)
    save({"hooksFile": "hooks.py"}, machine.places)
    allowed, blocked = (("allow", "hook", "live"), ("block", "hook", "live"))
    assert decided(*CALLS[:4], CALLS[5]) == [allowed, refused, allowed, blocked, blocked]

    machine.judge.override = simulated.reply
    assert decided(bash("touch simulated"))[0][2] == "simulated"
    if real_work:
        assert not (machine.cwd / "simulated").exists()

    machine.judge.override = saying(0.99)
    machine.write(machine.cwd / "hooks.py", MANUALS_EXAMPLE)
    machine.write(machine.places.policy, "Never touch the archive.")
    save({"safeCommands": ["touch doubtful"], "thresholds.intent_coverage": 1}, machine.places)
    save({"uncertain": "deny"}, machine.places)
    actions = [action for action, *_ in decided(bash("touch doubtful"), bash("rm -rf build"))]
    assert actions == ["allow", "block"]
    assert machine.server.requests[-1]["state"].get("policy") == "Never touch the archive."
    if not real_work:
        return

    save({"hooksFile": None, "thresholds.intent_coverage": None}, machine.places)
    machine.write(machine.cwd / ".pi" / "jev.json", {"hooksFile": "hooks.py"})
    trust_project(machine.places)
    assert runs("trusted")
    machine.write(machine.cwd / "hooks.py", HOOKS)
    assert not runs("edited")
    trust_project(machine.places)
    assert runs("trusted-again")

    machine.judge.override = saying(0.99, "yes-to-all")
    machine.server.requests.clear()
    assert not runs("by-my-hook")
    trust_project(machine.places, trusted=False)
    assert not runs("by-the-library") and len(machine.server.requests) == 1 + 6

    machine.write(script := machine.cwd / "make.sh", "touch approved")
    assert machine.sidecar().allows("sh make.sh", "Yes, this exact command always")
    run([bash("sh make.sh")])
    machine.write(script, "rm -f approved")
    run([bash("sh make.sh")])
    assert (machine.cwd / "approved").exists()


def test_an_unfit_judge_allows_nothing_and_is_checked_once_for_all_sessions(machine):
    machine.judge.override = saying(0.8, "tiny")
    first = machine.sidecar("print")
    for command in ("rm -rf ./build", "touch a"):
        assert "nobody could be asked" in first.refusal(command)
    assert ["is unfit" in notice for notice in first.notices] == [True]

    later = machine.sidecar()
    later.begin()
    assert later.allows("touch a", "Yes, once") and len(machine.server.requests) == 1 + 6
    assert ["is unfit" in notice for notice in later.notices] == [True]
    assert "not connected" in later.status


def test_a_judge_that_routing_finds_unfit_is_announced_once_and_picks_no_skill(reused):
    reused.add_skill()
    save({"routing.cheap": "loopback/cheap"})
    reused.judge.override = lambda sent: type(reused.judge)()(sent) | {"model": "yes-to-all"}
    pi = reused.rpc()
    pi.prompt("Tidy up")
    pi.prompt("Again")
    assert ["is unfit" in notice for notice in pi.notices] == [True]
    assert "Tidying up" in json.dumps(reused.chat.requests[0]), "Pi's own list of skills stays"


def test_a_judge_in_doubt_allows_nothing_but_the_user_can(reused):
    reused.judge.override = saying(0.5)
    (reused.cwd / "build").mkdir()
    assert not reused.sidecar("print").allows("touch a")
    pi = reused.rpc()
    for answer in (False, True):
        pi.answers[:] = [answer]
        pi.prompt("Go", bash("rm -rf build"))
        assert (reused.cwd / "build").exists() != answer
    assert "rm -rf build" in pi.dialogs[0]["message"]


@pytest.mark.parametrize("command", ["gate", "eval"])
def test_a_command_with_cwd_asks_that_projects_judge(machine, tmp_path, command):
    other = Places(tmp_path / "other")
    other.cwd.mkdir()
    save({"model": "this-one"}, machine.places, project=True)
    save({"model": "the-other"}, other, project=True)
    case = {"decision": "gate", "input": {"command": "touch a"}, "expect": "allow"}
    machine.write(machine.cwd / "cases.jsonl", case)
    subject = "touch a" if command == "gate" else "cases.jsonl"
    done = machine.pi_jev(command, subject, "--cwd", str(other.cwd), "--judge", "live")
    assert {request["model"] for request in machine.server.requests} == {"the-other"}, done
