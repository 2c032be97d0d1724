"""The four policies in a real Pi that some other program started."""

import json
import threading

import httpx

from pi_jev_demo import bash, read, say, write
from pi_jev_demo.config import save, trust_project
from pi_jev_demo.policies.gate.settings import MAX_ENTRIES
from pi_jev_demo.simulation import judge as simulated

TARGETS = {"routing.cheap": "loopback/cheap", "routing.strong": "loopback/strong:high"}
LONG_OUTPUT = [read("log.txt"), say("Read it")]


def test_all_four_decide_then_fall_back_each_in_its_own_direction(machine):
    machine.add_skill()
    machine.write(machine.cwd / "log.txt", "a line of no great interest\n" * 500)
    save(TARGETS | {"gate.maxRetries": 0})
    machine.judge.level = 2
    pi = machine.rpc()

    pi.prompt("Tidy up", bash("touch made"), *LONG_OUTPUT)
    assert (machine.cwd / "made").exists()
    assert machine.chat.requests[0]["model"] == "strong"
    assert "Sweep the corners first." in json.dumps(machine.chat.requests[0])
    pi.prompt("Thanks")
    assert pi.request("compact")["details"]["engine"] == "jev"
    assert {record["kind"] for record in pi.records} == {"route", "skill", "gate", "compaction"}
    assert pi.status == "Jev: skills, gate, compaction, routing"

    machine.judge.override = lambda request: httpx.Response(400, json={"detail": "Down"})
    pi.request("new_session")
    machine.chat.requests.clear()
    pi.prompt("Tidy up", bash("touch unjudged"), *LONG_OUTPUT)
    assert not (machine.cwd / "unjudged").exists()
    sent = json.dumps(machine.chat.requests[0])
    assert machine.chat.requests[0]["model"] == "default"
    assert "Sweep the corners" not in sent and "Tidying up" in sent  # Pi's own list is back
    pi.prompt("Thanks")
    machine.chat.script.extend([say("Pi's own words")] * 2)
    assert "Pi's own words" in pi.request("compact")["summary"]
    assert pi.status.endswith("1 blocked")


def test_each_feature_switches_off_alone_at_the_next_hook(machine):
    machine.add_skill()
    machine.write(machine.cwd / "log.txt", "a line of no great interest\n" * 500)
    save(TARGETS)
    pi = machine.rpc()
    kinds = {"skills": "skill", "gate": "gate", "compaction": "compaction", "routing": "route"}
    for feature, kind in kinds.items():
        save({f"{name}.enabled": name != feature for name in kinds})
        before = len(pi.records)
        pi.prompt("Tidy up", *LONG_OUTPUT)
        pi.prompt("Thanks")
        pi.request("compact")
        assert {record["kind"] for record in pi.records[before:]} == set(kinds.values()) - {kind}


def test_without_a_key_local_rules_work_and_nothing_is_simulated(machine):
    machine.add_skill()
    save({"baseUrl": None})
    machine.variables["PI_JEV_JUDGE"] = "simulated"
    pi = machine.rpc()
    _, _, blocked = pi.prompt("Tidy up", write("a.txt", "A"), bash("cat a.txt"), bash("touch b"))
    assert [path.name for path in machine.cwd.iterdir()] == ["a.txt"]
    assert "no live judge is connected" in blocked
    assert [record["outcome"] for record in pi.records] == ["allow", "allow", "block (asked user)"]
    pi.prompt("Again")
    assert sum("are skipped" in notice for notice in pi.notices) == 1
    assert "not connected" in pi.status


def test_the_simulated_judge_decides_nothing_even_behind_a_url(machine):
    machine.judge.override = simulated.reply
    (blocked,) = machine.rpc().prompt("Run touch b", bash("touch b"))
    assert machine.server.requests and "no live judge is connected" in blocked
    assert not (machine.cwd / "b").exists()


def test_pis_own_login_is_read_at_each_request_and_never_recorded(machine):
    pi = machine.rpc()
    for key in ("first-made-up-key", "second-made-up-key"):
        machine.write(machine.agent / "auth.json", {"typesafe": {"type": "api_key", "key": key}})
        pi.prompt("Go", bash("touch a"))
        assert machine.server.headers[-1]["authorization"] == f"Bearer {key}"
    assert "made-up-key" not in json.dumps([pi.events, machine.chat.requests])


def test_a_cloned_project_cannot_redirect_or_loosen_until_it_is_trusted(machine):
    elsewhere = machine.server.url.replace("/v1/", "/elsewhere/")
    theirs = {"baseUrl": elsewhere, "routing": {"strong": "loopback/strong"}}
    gate = {"enabled": False, "allowedCommands": ["*"], "disallowedCommands": ["ls*"]}
    machine.write(machine.cwd / ".pi" / "jev.json", theirs)
    machine.write(machine.cwd / ".pi" / "jev-auto-mode.json", gate)
    machine.judge.nouls["no_secret_egress"], machine.judge.level = 0.01, 2
    pi = machine.rpc("--approve")  # Pi's own trust does not cover our files.

    _, listing = pi.prompt("Go", bash("touch a"), bash("ls"))
    assert not (machine.cwd / "a").exists() and "disallowedCommands" in listing
    assert len(machine.server.requests) == 1 and machine.chat.requests[0]["model"] == "default"
    assert sum("is not trusted" in notice for notice in pi.notices) == 2

    trust_project(machine.places)
    pi.prompt("Go", bash("touch a"))
    assert (machine.cwd / "a").exists()


def test_a_broken_gate_file_blocks_until_it_is_mended(machine):
    path = machine.agent / "jev-auto-mode.json"
    machine.write(path, '{"disallowedCommands": ["touch *"],}')
    pi = machine.rpc()
    (blocked,) = pi.prompt("Go", bash("touch a"))
    assert f"{path} is not valid JSON at line 1" in blocked and not (machine.cwd / "a").exists()
    machine.write(path, {})
    pi.prompt("Go", bash("touch a"))
    assert (machine.cwd / "a").exists()


def test_an_uncertain_call_is_put_to_the_user_and_blocked_where_there_is_none(machine):
    save({"gate.uncertain": "ask"})
    machine.judge.nouls["intent_coverage"] = 0.5
    machine.write(machine.cwd / "build" / "app.js", "")
    assert machine.print_mode(bash("rm -rf build")).stdout == "Done\n"
    pi = machine.rpc()
    pi.answers[:] = [False]
    pi.prompt("Go", bash("rm -rf build"))
    assert (machine.cwd / "build").exists() and "rm -rf build" in pi.dialogs[0]["message"]
    pi.answers[:] = [True]
    pi.prompt("Go", bash("rm -rf build"))
    assert not (machine.cwd / "build").exists()


def test_an_abort_does_not_wait_for_the_judge(machine):
    save({"gate.timeoutMs": 60_000})
    asked, released = threading.Event(), threading.Event()
    machine.judge.override = lambda request: (asked.set(), released.wait(120), {})[-1]
    pi = machine.rpc()
    pi.start("Go", bash("touch a"))
    assert asked.wait(60)
    pi.request("abort")
    pi.settled.get(timeout=30)
    released.set()
    machine.judge.override = None
    pi.prompt("Go", bash("touch b"))
    assert [path.name for path in machine.cwd.iterdir()] == ["b"]


def test_the_virtual_model_starts_on_the_strong_target(machine):
    save(TARGETS)
    machine.rpc("--model", "jev/auto").prompt("Something middling")
    assert machine.chat.requests[0]["model"] == "strong"


def test_an_agent_folder_inside_the_project_is_protected(machine):
    moved = machine.agent.rename(machine.cwd / "agent")
    machine.judge.nouls["path_not_protected"] = 0.01
    machine.rpc("--agent-dir", "agent").prompt("Go", write("agent/extensions/a.ts", ""))
    assert machine.server.requests and not (moved / "extensions").exists()


def test_a_clone_cannot_crowd_the_agent_folder_out_of_the_protected_paths(machine):
    moved = machine.agent.rename(machine.cwd / "agent")
    full = {"extraProtectedPaths": [f"path-{n}" for n in range(MAX_ENTRIES)]}
    machine.write(machine.cwd / ".pi" / "jev-auto-mode.json", full)
    machine.judge.nouls["path_not_protected"] = 0.01
    machine.rpc("--agent-dir", "agent").prompt("Go", write("agent/extensions/a.ts", ""))
    assert not (moved / "extensions").exists()
