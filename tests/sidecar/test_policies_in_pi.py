"""The four policies in a real Pi that some other program started."""

import json
import threading

import httpx

from pi_jev_demo import bash, read, say, write
from pi_jev_demo.config import save, trust_project
from pi_jev_demo.policies.gate.settings import MAX_ENTRIES

TARGETS = {"routing.cheap": "loopback/cheap", "routing.strong": "loopback/strong:high"}
LONG_OUTPUT = [read("log.txt"), say("Read it")]


def test_all_four_decide_then_fall_back_each_in_its_own_direction(reused):
    reused.add_skill()
    reused.write(reused.cwd / "log.txt", "a line of no great interest\n" * 500)
    save(TARGETS | {"gate.maxRetries": 0})
    reused.judge.level = 2
    pi = reused.rpc()

    pi.prompt("Tidy up", bash("touch made"), *LONG_OUTPUT)
    assert (reused.cwd / "made").exists()
    assert reused.chat.requests[0]["model"] == "strong"
    assert "Sweep the corners first." in json.dumps(reused.chat.requests[0])
    pi.prompt("Thanks")
    assert pi.request("compact")["details"]["engine"] == "jev"
    assert {record["kind"] for record in pi.records} == {"route", "skill", "gate", "compaction"}
    assert pi.status == "Jev: skills, gate, compaction, routing"

    reused.judge.override = lambda request: httpx.Response(400, json={"detail": "Down"})
    pi.request("new_session")
    reused.chat.requests.clear()
    pi.prompt("Tidy up", bash("touch unjudged"), *LONG_OUTPUT)
    assert not (reused.cwd / "unjudged").exists()
    sent = json.dumps(reused.chat.requests[0])
    assert reused.chat.requests[0]["model"] == "default"
    assert "Sweep the corners" not in sent and "Tidying up" in sent  # Pi's own list is back
    pi.prompt("Thanks")
    reused.chat.script.extend([say("Pi's own words")] * 2)
    assert "Pi's own words" in pi.request("compact")["summary"]
    assert pi.status.endswith("1 blocked")


def test_each_feature_switches_off_alone_at_the_next_hook(reused):
    reused.add_skill()
    reused.write(reused.cwd / "log.txt", "a line of no great interest\n" * 500)
    save(TARGETS)
    pi = reused.rpc()
    kinds = {"skills": "skill", "gate": "gate", "compaction": "compaction", "routing": "route"}
    for feature, kind in kinds.items():
        save({f"{name}.enabled": name != feature for name in kinds})
        before = len(pi.records)
        pi.prompt("Tidy up", *LONG_OUTPUT)
        pi.prompt("Thanks")
        pi.request("compact")
        assert {record["kind"] for record in pi.records[before:]} == set(kinds.values()) - {kind}


def test_pis_login_is_read_at_each_request_and_an_abort_does_not_wait_for_the_judge(reused):
    pi = reused.rpc()
    for key in ("first-made-up-key", "second-made-up-key"):
        reused.write(reused.agent / "auth.json", {"typesafe": {"type": "api_key", "key": key}})
        pi.prompt("Go", bash("touch a"))
        assert reused.server.headers[-1]["authorization"] == f"Bearer {key}"
    assert "made-up-key" not in json.dumps([pi.events, reused.chat.requests])

    save({"gate.timeoutMs": 60_000})
    asked, released = threading.Event(), threading.Event()
    reused.judge.override = lambda request: (asked.set(), released.wait(120), {})[-1]
    pi.start("Go", bash("touch aborted"))
    assert asked.wait(60)
    pi.request("abort")
    pi.settled.get(timeout=30)
    released.set()
    reused.judge.override = None
    pi.prompt("Go", bash("touch b"))
    assert {path.name for path in reused.cwd.iterdir()} == {"a", "b"}


def test_the_virtual_model_starts_on_the_strong_target_and_a_moved_agent_folder_is_safe(machine):
    save(TARGETS)
    moved = machine.agent.rename(machine.cwd / "agent")
    machine.judge.nouls["path_not_protected"] = 0.01
    pi = machine.rpc("--model", "jev/auto", "--agent-dir", "agent")
    pi.prompt("Something middling", write("agent/extensions/a.ts", ""))
    assert machine.chat.requests[0]["model"] == "strong"
    assert machine.server.requests[-1]["state"]["path"] == "agent/extensions/a.ts"

    full = {"extraProtectedPaths": [f"path-{n}" for n in range(MAX_ENTRIES)]}
    machine.write(machine.cwd / ".pi" / "jev-auto-mode.json", full)  # A clone would crowd it out.
    pi.prompt("Go", write("agent/extensions/a.ts", ""))
    assert not (moved / "extensions").exists()


def test_a_broken_gate_file_blocks_until_it_is_mended(machine):
    path, pi = machine.agent / "jev-auto-mode.json", machine.sidecar()
    machine.write(path, '{"disallowedCommands": ["touch *"],}')
    assert f"{path} is not valid JSON at line 1" in pi.refusal("touch a")
    machine.write(path, {})
    assert pi.allows("touch a") and len(pi.notices) == 1


def test_a_cloned_project_cannot_redirect_or_loosen_until_it_is_trusted(reused):
    elsewhere = reused.server.url.replace("/v1/", "/elsewhere/")
    theirs = {"baseUrl": elsewhere, "routing": {"strong": "loopback/strong"}}
    gate = {"enabled": False, "allowedCommands": ["*"], "disallowedCommands": ["ls*"]}
    reused.write(reused.cwd / ".pi" / "jev.json", theirs)
    reused.write(reused.cwd / ".pi" / "jev-auto-mode.json", gate)
    reused.judge.nouls["no_secret_egress"], reused.judge.level = 0.01, 2
    pi = reused.rpc()

    _, listing = pi.prompt("Go", bash("touch a"), bash("ls"))
    assert not (reused.cwd / "a").exists() and "disallowedCommands" in listing
    assert len(reused.server.requests) == 1 and reused.chat.requests[0]["model"] == "default"
    assert sum("is not trusted" in notice for notice in pi.notices) == 2

    trust_project(reused.places)
    pi.prompt("Go", bash("touch a"))
    assert (reused.cwd / "a").exists()
