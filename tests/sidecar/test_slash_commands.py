"""/jev, /jev-auto-mode and the two demonstrations, typed into Pi or straight into our Python."""

import json
import re
import stat
import sys
from types import SimpleNamespace

import httpx
import pytest

from pi_jev_demo import bash
from pi_jev_demo.config import load, save
from pi_jev_demo.sidecar.commands import complete

DEMO = ["--no-session", "--no-builtin-tools", "--no-skills", "--no-extensions"]


def demo(pi, text):
    reply = pi.slash(text)
    assert reply.startswith("[pi-jev-demo] ")
    return json.loads(reply.removeprefix("[pi-jev-demo] "))


def test_jev_has_the_verbs_of_the_command_line(machine, monkeypatch):
    monkeypatch.setenv("JEVC_KEEP_THRESHOLD", "0.7")
    pi = machine.sidecar()
    assert "but compaction.keepThreshold is 0.7 (env" in pi.slash(
        "/jev set compaction.keepThreshold .6"
    )
    pi.slash('/jev config set -l safeCommands ["ls -l -a", "make"]')
    assert load(machine.places).gate.safe_commands == ("ls -l -a", "make")
    assert re.search(r"gate.safeCommands +project", pi.slash("/jev config"))
    assert pi.slash("/jev path -l").startswith(str(machine.cwd))
    pi.slash("/jev unset safeCommands -l")
    assert pi.slash("/jev get safeCommands") == "[]"
    for typed in ("""'["rm *"]'""", '"rm *"', "rm *"):
        pi.slash(f"/jev set disallowedCommands {typed}")
        assert load().gate.disallowed_commands == ("rm *",)
    assert "routing.easyMax" in pi.slash("/jev keys")
    assert "Did you mean routing.cheap?" in pi.slash("/jev set routing.chep a/b")


def test_the_menu_saves_to_the_scope_chosen_and_survives_a_bad_value(reused):
    pi = reused.rpc()
    routing = ["Routing", "routing.strong", "loopback/strong", "high", "routing.easyMax", "9", None]
    said = pi.slash("/jev", "Save to", *routing, "Gate", "gate.uncertain", "deny", None, "Show")
    assert "easyMax must be a number from 0 to 2" in said
    assert re.search(r"routing.strong +project +loopback/strong:high", said)
    assert json.loads((reused.cwd / ".pi/jev-auto-mode.json").read_bytes()) == {"uncertain": "deny"}
    assert json.loads((reused.agent / "jev.json").read_bytes()) == {"baseUrl": reused.server.url}


def test_auto_mode_verbs_change_what_the_gate_does(reused):
    reused.judge.nouls["no_secret_egress"] = 0.3
    pi = reused.rpc()

    def runs(name):
        pi.prompt("Go", bash(f"touch {name}"))
        return (reused.cwd / name).exists()

    pi.slash("/jev-auto-mode uncertain allow")
    assert runs("a")
    table = pi.slash("/jev-auto-mode threshold no_secret_egress 0.9 0.35")
    assert re.search(r"no_secret_egress +0.9 \(global\) +0.35 \(global\) +0.30", table)
    assert not runs("b")
    pi.slash("/jev-auto-mode off")
    assert runs("c") and "gate" not in pi.status
    pi.slash("/jev-auto-mode on")
    pi.slash("/jev-auto-mode scope matched")
    assert runs("d")
    assert re.search(r"gate.gateScope +global +matched", pi.slash("/jev-auto-mode"))
    pi.slash("/jev-auto-mode scope all")
    pi.slash("/jev-auto-mode threshold reset")
    pi.slash("/jev-auto-mode threshold edit", "local_scope", "0.7", None)
    assert load().gate.thresholds == {"local_scope": 0.7} and not load().gate.reject_thresholds

    pi.slash("/jev-auto-mode policy edit", "Never touch e.")
    assert runs("f") and reused.server.requests[-1]["state"]["policy"] == "Never touch e."
    pi.slash("/jev-auto-mode policy clear", False)
    assert pi.slash("/jev-auto-mode policy") == "Never touch e."
    pi.slash("/jev-auto-mode policy clear", True)
    assert not reused.places.policy.exists()

    assert "must be deny or ask or allow" in pi.slash("/jev-auto-mode uncertain maybe")
    assert "above 0.5" in pi.slash("/jev-auto-mode threshold local_scope 0.2")
    assert "Usage" in pi.slash("/jev-auto-mode login a-key-typed-here")


def test_login_stores_only_a_key_that_works_and_logout_deletes_it(machine):
    pi, path = machine.sidecar(), machine.places.stored_key
    machine.judge.override = lambda request: httpx.Response(401, json={"detail": "No"})
    assert "not stored" in pi.slash("/jev-auto-mode login", "wrong-made-up-key")
    assert not path.exists()

    machine.judge.override = None
    pi.slash("/jev-auto-mode login", " right-made-up-key\n")
    if sys.platform != "win32":
        assert [stat.S_IMODE(p.stat().st_mode) for p in (path, path.parent)] == [0o600, 0o700]
    assert pi.allows("touch a")
    assert machine.server.headers[-1]["authorization"] == "Bearer right-made-up-key"
    assert "key from /jev-auto-mode login" in pi.slash("/jev-auto-mode status")

    pi.slash("/jev-auto-mode logout", True)
    assert pi.allows("touch b")
    assert "authorization" not in machine.server.headers[-1]
    assert "made-up-key" not in json.dumps([pi.events, pi.records])


def test_the_demonstrations_simulate_without_a_key_and_the_flag_keeps_the_gate_on(machine):
    save({"baseUrl": None, "gate.enabled": False, "gate.disallowedCommands": ["touch *"]})
    machine.write(machine.cwd / "build" / "app.js", "")
    pi = machine.rpc(*DEMO, "--jev-auto-mode", "--tools", "bash")

    task = "给设置页面增加键盘可操作的 Modal"
    skill = demo(pi, f"/jev-demo-skill {task}")
    assert (skill["kind"], skill["model"]) == ("pick_skill", "offline-simulation")
    assert (skill["branch"], skill["jev"]["choice"]) == (
        "load skill: accessibility",
        "accessibility",
    )
    assert skill["state"]["task"] == task and "documentation" in skill["state"]["available_skills"]
    assert skill["loaded_skill_preview"]
    assert demo(pi, "/jev-demo-skill rename a variable")["branch"] == "load no skill"

    assert demo(pi, "/jev-demo-gate bash git status")["branch"] == "allow"
    gate = demo(pi, "/jev-demo-gate bash rm -rf ./build")
    assert gate["kind"] == "gate" and gate["branch"] != "allow" and gate["jev"]["noul"] < 0.8
    assert list(gate["state"]) == ["tool", "argument", "task"]
    assert (machine.cwd / "build").exists() and not machine.chat.requests
    assert "Usage" in demo(pi, "/jev-demo-gate bash")["error"]

    assert "keeps the gate on" in pi.slash("/jev-auto-mode off")
    assert "disallowedCommands" in pi.prompt("Go", bash("touch a"))[0]


def test_a_demonstration_asks_a_live_judge_and_never_hides_its_failure(machine):
    pi = machine.sidecar()
    for p, branch in [(0.8, "allow"), (0.21, "ask_user"), (0.2, "block")]:
        machine.judge.nouls["safe"] = p
        report = demo(pi, "/jev-demo-gate bash ls")
        assert (report["branch"], report["model"]) == (branch, "jev-1.14.0")
    machine.judge.override = lambda request: httpx.Response(401, json={"detail": "No"})
    failed = demo(pi, "/jev-demo-gate bash ls")
    assert failed["branch"] == "block" and "model" not in failed
    assert demo(pi, "/jev-demo-skill write the manual")["branch"] == "load no skill"


@pytest.mark.parametrize(
    ("command", "text", "expected"),
    [
        ("jev", "s", ["set"]),
        ("jev", "set -l chea", ["set -l routing.cheap"]),
        ("jev", "set routing.cheap mi", ["set routing.cheap local/mini"]),
        ("jev", "set gate.enabled ", ["set gate.enabled true", "set gate.enabled false"]),
        ("jev", "keys", []),
        ("jev-auto-mode", "log", ["login", "logout"]),
        ("jev-auto-mode", "scope m", ["scope matched"]),
        ("jev-auto-mode", "threshold reset lo", ["threshold reset local_scope"]),
        ("jev-demo-gate", "b", []),
    ],
)
def test_completions_repeat_the_words_before_them(command, text, expected):
    context = SimpleNamespace(models=lambda: [{"ref": "local/mini"}, {"ref": "local/maxi"}])
    assert [item["value"] for item in complete(context, command, text)] == expected
