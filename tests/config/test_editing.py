"""Writing the settings, from Python and from `pi-jev config`."""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from pathlib import Path

import pytest

from pi_jev_demo import GateSettings, RoutingSettings
from pi_jev_demo.cli import main
from pi_jev_demo.config import KEYS, Places, changed, load, save, save_unless_set, verbs
from pi_jev_demo.config.keys import OWNERS
from pi_jev_demo.errors import InputError
from pi_jev_demo.policies.gate.conditions import CONDITIONS

JEV, GATE = "jev.json", "jev-auto-mode.json"
DOCS = Path(__file__).parents[2] / "docs" / "settings.md"


@pytest.fixture
def pi_jev(places, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["pi-jev", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_a_write_keeps_unknown_keys_and_copies_nothing_from_the_project(put):
    path = put(JEV, {"mine": [1], "routing": {"note": "中文"}, "compaction": {"borderline": 0.2}})
    put(JEV, {"routing": {"easyMax": 0.1}}, project=True)
    save({"routing.cheap": "a/b", "compaction.borderline": None})
    assert json.loads(path.read_bytes()) == {
        "mine": [1],
        "routing": {"note": "中文", "cheap": "a/b"},
    }


def test_one_bad_value_or_a_broken_file_and_nothing_is_written(put, places):
    with pytest.raises(InputError, match="timeoutMs must be from 250"):
        save({"model": "jev-1.14.0", "timeoutMs": 1})
    assert not places.file(JEV).exists()
    path = put(GATE, '{"enabled": ')
    with pytest.raises(InputError, match="not valid JSON"):
        save({"display": "full"})
    assert path.read_bytes() == b'{"enabled": '


def test_an_edit_that_would_put_another_value_out_of_range_is_refused(places):
    save({"routing.easyMax": 1.6, "routing.hardMin": 1.9})
    with pytest.raises(InputError, match="must be below hardMin"):
        save({"routing.hardMin": None})


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(put, monkeypatch):
    path = put(JEV, {"model": "old"})

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        save({"model": "new"})
    assert load().options.model == "old" and not list(path.parent.glob(".jev.json*"))


def test_writers_at_the_same_time_lose_nothing(places):
    with ThreadPoolExecutor(len(CONDITIONS)) as pool:
        list(pool.map(lambda name: save({f"thresholds.{name}": 0.75}), CONDITIONS))
    assert load().gate.thresholds == dict.fromkeys(CONDITIONS, 0.75)


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege there")
def test_a_link_is_followed_into_dotfiles_but_never_out_of_a_project(put, places, tmp_path):
    real = put(JEV, {}).rename(tmp_path / "dotfiles.json")
    places.file(JEV).symlink_to(real)
    places.file(JEV, project=True).parent.mkdir()
    places.file(JEV, project=True).symlink_to(real)
    save({"model": "own"})
    with pytest.raises(InputError, match="link"):
        save({"disabled": True}, project=True)
    assert json.loads(real.read_bytes()) == {"model": "own"}
    assert places.file(JEV, project=True).is_symlink()  # and not a copy, which could be committed


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege there")
def test_a_projects_folder_cannot_stand_for_the_users_own(put, places):
    own = put(GATE, {})
    (places.cwd / ".pi").symlink_to(places.agent)
    with pytest.raises(InputError, match="link"):
        save({"gate.enabled": False}, project=True)
    assert own.read_bytes() == b"{}"


def test_tuned_settings_come_back_as_they_were_saved(places):
    gate = GateSettings(safe_commands=("make",), thresholds={"local_scope": 0.8})
    routing = RoutingSettings(cheap="a/b")
    save(changed(gate, routing))
    assert (load().gate, load().routing) == (gate, routing)


def test_the_command_line_has_pi_jevs_verbs(pi_jev, places):
    assert pi_jev("config", "set", "routing.easyMax", "0.4", "-l")[0] == 0
    assert pi_jev("config", "set", "disabled", "Yes")[0] == 0
    assert pi_jev("config", "get", "disabled") == pi_jev("config", "disabled") == (0, "true\n", "")
    assert re.search(r"easyMax +project +0.4\n", pi_jev("config")[1])
    as_json = json.loads(pi_jev("config", "get", "disabled", "--json")[1])
    assert as_json == {"disabled": {"value": True, "source": "global"}}
    assert pi_jev("config", "path", "--project")[1].startswith(str(places.file(JEV, True)))
    assert "is false (default)" in pi_jev("config", "unset", "disabled")[1]
    assert "from 0 to 2" in pi_jev("config", "set", "routing.easyMax", "-1")[0]
    assert "Usage: set KEY VALUE" in pi_jev("config", "set", "model")[0]
    assert "not a verb" in pi_jev("config", "frob", "model")[0]


def test_a_list_takes_and_loses_one_entry(pi_jev):
    for entry in ("pytest *", "make", "make"):
        pi_jev("config", "add", "safeCommands", entry)
    pi_jev("config", "add", "-l", "gate.safeCommands", "npm test")
    assert load().gate.safe_commands == ("pytest *", "make", "npm test")
    pi_jev("config", "remove", "-l", "safeCommands", "pytest *")
    assert load().gate.safe_commands == ("make", "npm test")
    assert "is not in" in pi_jev("config", "remove", "safeCommands", "mkae")[0]
    assert "is not a list" in pi_jev("config", "add", "gate.uncertain", "ask")[0]


def test_a_key_is_never_shown_and_a_projects_text_stays_text(pi_jev, put, monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", "made-up-key")
    put(JEV, {"model": "a\x1b[2Jb"}, project=True)
    assert "pi-jev trust" in pi_jev("config")[2]
    shown = pi_jev("trust")[1] + pi_jev("config")[1]
    assert "key from TYPESAFE_API_KEY" in shown and "model = " in shown
    assert "made-up-key" not in shown and "\x1b" not in shown


def test_every_field_of_the_settings_classes_has_a_key():
    everything = {(owner, field.name) for owner in OWNERS for field in fields(owner)}
    assert everything - {(k.owner, k.field) for k in KEYS.values()} == {(GateSettings, "policy")}


def test_the_manual_lists_every_key_with_its_default_and_variable():
    lines = DOCS.read_text(encoding="utf-8").splitlines()
    rows = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines]
    table = {row[0]: row[1:] for row in rows if row}
    for key in KEYS.values():
        if key.entry:
            assert table[key.entry][key.field != "thresholds"] == verbs.shown(key.default)
        else:
            assert table[key.name][0] == verbs.shown(key.default)
            assert not key.variable or key.variable in table[key.name]


def test_taking_settings_home_never_changes_a_saved_one(tmp_path):
    places = Places(tmp_path)
    save({"gate.uncertain": "deny", "gate.safeCommands": ["make"]}, places)
    wanted = {"gate.uncertain": "ask", "gate.safeCommands": ("make",), "skills.minFit": 0.4}
    assert save_unless_set(wanted, places) == {"gate.uncertain": "deny"}
    assert (load(places).gate.uncertain, load(places).skills.min_fit) == ("deny", 0.4)
