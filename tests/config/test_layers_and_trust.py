"""Which value wins, what a project may do untrusted, and what stands in for a bad value."""

import pytest

from pi_jev_demo.config import KEYS, Places, load, save, trust_project

JEV, GATE = "jev.json", "jev-auto-mode.json"
LOCAL = "http://127.0.0.1:1/v1/systemone"


def test_environment_beats_project_beats_global_beats_default(put):
    put(JEV, {"compaction": {"keepThreshold": 0.6, "borderline": 0.2, "minReduction": 0.3}})
    put(JEV, {"compaction": {"keepThreshold": 0.7, "borderline": 0.3}}, project=True)
    config = load(environ={"JEVC_KEEP_THRESHOLD": " 0.8 ", "JEVC_BORDERLINE": ""})
    names = ("keepThreshold", "borderline", "minReduction", "truncateHeadChars")
    keys = [KEYS[f"compaction.{name}"] for name in names]
    assert [config.value(key) for key in keys] == [0.8, 0.3, 0.3, 300]
    assert [config.source(key) for key in keys] == ["env", "project", "global", "default"]
    assert not config.notices


def test_every_variable_of_pi_jev_is_read():
    given = {
        "PROVIDER": ("OpenRouter", "provider", "openrouter"),
        "MODEL": ("jev-1.14.0", "model", "jev-1.14.0"),
        "BASE_URL": (LOCAL, "baseUrl", LOCAL),
        "DISABLED": ("YES", "disabled", True),
        "KEEP_THRESHOLD": ("0.05", "compaction.keepThreshold", 0.05),
        "BORDERLINE": ("0", "compaction.borderline", 0),
        "TRUNCATE_HEAD": ("10", "compaction.truncateHeadChars", 10),
        "MIN_REDUCTION": (".2", "compaction.minReduction", 0.2),
        "MAX_STATE_TOKENS": ("31000", "compaction.maxStateTokens", 31_000),
        "MAX_REQUEST_TOKENS": ("32000", "compaction.maxRequestTokens", 32_000),
        "ROUTE_CHEAP": ("a/b:7b", "routing.cheap", "a/b:7b"),
        "ROUTE_STRONG": ("a/c:high", "routing.strong", "a/c:high"),
        "ROUTE_EASY_MAX": ("1.6", "routing.easyMax", 1.6),
        "ROUTE_HARD_MIN": ("1.9", "routing.hardMin", 1.9),
        "ROUTE_MIN_CONFIDENCE": ("0.7", "routing.minConfidence", 0.7),
    }
    environ = {f"JEVC_{name}": text for name, (text, _, _) in given.items()}
    config = load(environ=environ | {"JEVC_PRESERVE_RECENT": "3"})
    assert [config.value(KEYS[key]) for _, key, _ in given.values()] == [
        v for *_, v in given.values()
    ]
    assert len(config.notices) == 1 and "JEVC_PRESERVE_RECENT has no effect" in config.notices[0]
    assert config.is_on("gate") and not config.is_on("compaction")


def test_an_untrusted_project_only_tightens(put, places):
    put(JEV, {"skills": {"enabled": False}})
    put(GATE, {"uncertain": "ask", "safeCommands": ["make", "tox"], "disallowedCommands": ["a"]})
    theirs = {
        "provider": "openrouter",
        "model": "weak",
        "baseUrl": LOCAL,
        "skills": {"enabled": True},
    }
    put(JEV, theirs | {"routing": {"cheap": "a/b", "strong": "a/c", "easyMax": 0.1}}, project=True)
    gate = {
        "enabled": False,
        "uncertain": "allow",
        "gateScope": "matched",
        "safeCommands": ["make", "*"],
        "allowedCommands": ["*"],
        "disallowedCommands": ["b"],
        "thresholds": {"intent_coverage": 0.51, "local_scope": 0.99},
        "rejectThresholds": {"no_secret_egress": 0, "local_scope": 0.3},
    }
    put(GATE, gate, project=True)

    config = load()
    assert (config.options.provider, config.options.model, config.options.base_url) == (None,) * 3
    assert (config.routing.cheap, config.routing.strong, config.routing.easy_max) == (
        None,
        None,
        0.1,
    )
    assert config.is_on("gate") and not config.is_on("skills")
    assert (config.gate.uncertain, config.gate.gate_scope) == ("ask", "all")
    assert (config.gate.safe_commands, config.gate.allowed_commands) == (("make",), ())
    assert set(config.gate.disallowed_commands) == {"a", "b"}
    assert config.gate.thresholds == {"local_scope": 0.99}
    assert config.gate.reject_thresholds == {"local_scope": 0.3}
    assert "baseUrl" in config.notices[0] and "gate.uncertain" in config.notices[1]

    trust_project(places)
    config = load()
    assert config.options.base_url == LOCAL and config.gate.disallowed_commands == ("b",)
    assert not config.is_on("gate") and not config.notices


def test_every_gate_key_but_display_has_a_rule_for_untrusted_projects():
    free = [name for name, key in KEYS.items() if key.section == "gate" and not key.untrusted]
    assert free == ["gate.display"]


def test_trust_ends_when_a_value_changes_and_not_when_the_layout_does(put, places):
    put(GATE, {"enabled": False}, project=True)
    trust_project(places)
    put(GATE, b'\xef\xbb\xbf{\r\n  "enabled": false\r\n}\r\n', project=True)
    assert not load().is_on("gate")
    put(GATE, {"enabled": False, "gateScope": "matched"}, project=True)
    assert load().is_on("gate")
    trust_project(places)
    trust_project(places, trusted=False)
    assert load().is_on("gate")


def test_set_l_trusts_the_users_own_edit_but_not_what_came_with_the_clone(put):
    save({"gate.uncertain": "allow"}, project=True)
    save({"gate.gateScope": "matched"}, project=True)
    assert (load().gate.uncertain, load().gate.gate_scope) == ("allow", "matched")

    put(JEV, {"baseUrl": LOCAL}, project=True)
    save({"skills.minFit": 0.6}, project=True)
    assert load().options.base_url is None and load().skills.min_fit == 0.6


@pytest.mark.parametrize("name", ["disallowedCommands", "extraProtectedPaths", "gatedTools"])
def test_set_l_does_not_let_a_clones_list_replace_the_users_refusals(put, name):
    put(GATE, {name: ["mine"]})
    put(GATE, {name: []}, project=True)
    save({"gate.display": "full"}, project=True)
    assert load().value(KEYS[f"gate.{name}"]) == ("mine",)


def test_an_untrusted_project_cannot_have_the_conversation_sent(put):
    put(JEV, {"compaction": {"strategy": "threshold"}}, project=True)
    assert load().compaction.strategy == "budget" and "compaction.strategy" in load().notices[0]


def test_a_value_that_does_less_than_in_the_original_says_what_to_add(put):
    put(JEV, {"compaction": {"keepThreshold": 0.3}})
    put(GATE, {"thresholds": {"no_secret_egress": 0.9, "local_scope": 0.95}})
    config = load()
    assert not config.notices and len(config.hints) == 2
    assert "compaction.strategy to threshold" in config.hints[0]
    assert "gate.rejectThresholds.no_secret_egress to 0.1" in config.hints[1]
    save({"compaction.strategy": "threshold", "gate.rejectThresholds.no_secret_egress": 0.03})
    assert not load().hints


def test_a_file_as_auto_mode_saves_it_loads_without_a_word(put):
    lists = ("safeCommands", "allowedCommands", "disallowedCommands", "extraProtectedPaths")
    saved = {"enabled": True, "timeoutMs": 4000, "maxRetries": 1, "maxStateCharacters": 120000}
    saved |= {"uncertain": "allow", "gateScope": "all", "display": "compact", "thresholds": {}}
    put(GATE, saved | {name: [] for name in lists})
    config = load()
    assert config.gate.uncertain == "allow" and not config.notices + config.hints


def test_a_damaged_trust_file_trusts_nothing(put, places):
    put(GATE, {"enabled": False}, project=True)
    put("jev-trust.json", {"version": 2})
    assert load().is_on("gate") and str(places.trusted) in load().notices[0]


@pytest.mark.parametrize(
    ("name", "loose", "bad", "used"),
    [
        ("enabled", False, "false", True),
        ("uncertain", "allow", "dney", "deny"),
        ("gateScope", "matched", 1, "all"),
        ("allowedCommands", ["*"], "make", ()),
    ],
)
def test_a_bad_value_gives_the_strictest_and_not_the_layer_below(put, name, loose, bad, used):
    put(GATE, {name: loose})
    path = put(GATE, {name: bad}, project=True)
    config = load()
    assert config.value(KEYS[f"gate.{name}"]) == used and not config.unreadable
    assert config.notices[0].startswith(f"{path}: {name} must be")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n"enabled": false,\n}', "line 3"),
        ("[]", "one JSON object"),
        ('{"disallowedCommands": ["a"], "disallowedCommands": []}', "appears 2 times"),
        ('{"disallowedCommands": "rm *"}', "must be a list"),
        ('{"disallowedCommands": ["git\u00a0push*"]}', "invisible character"),
        ('{"thresholds": 0.9}', "must be an object"),
        ("{}".encode("utf-16"), "not UTF-8"),
        pytest.param("[" * 200_000, "nested too deeply", id="deep"),
        pytest.param(" " * 1_000_001, "at most 1,000,000 bytes", id="large"),
    ],
)
def test_refusals_that_cannot_be_read_hold_the_gate(put, content, cause):
    path = put(GATE, content)
    config = load()
    assert config.is_on("gate") and cause in config.unreadable[GATE]
    assert str(path) in config.notices[0]


@pytest.mark.parametrize("name", ["disallowedCommands", "safeCommands", "allowedCommands"])
@pytest.mark.parametrize(
    ("pattern", "fix"), [("^git push", "git push*"), ("Read(./.env)", "extraProtectedPaths")]
)
def test_a_pattern_that_can_never_match_is_named_and_the_others_apply(put, name, pattern, fix):
    path = put(GATE, {name: ["make *", pattern, "npm test"]})
    config = load()
    assert config.value(KEYS[f"gate.{name}"]) == ("make *", "npm test") and not config.unreadable
    [notice] = config.notices
    assert all(part in notice for part in (str(path), name, pattern, fix))


@pytest.mark.parametrize("value", [True, "0.5", float("nan"), 7, [0.5]])
def test_a_bad_number_is_named_and_its_neighbours_stay(put, value):
    path = put(JEV, {"routing": {"minConfidence": value, "easyMax": 0.2}})
    config = load()
    assert (config.routing.min_confidence, config.routing.easy_max) == (0.6, 0.2)
    assert config.notices[0].startswith(f"{path}: minConfidence must be")


def test_a_misspelt_key_is_named(put):
    put(GATE, {"$schema": "", "disalowedCommands": ["a"], "timeoutMs": 500.0, "display": None})
    (notice,) = load().notices
    assert "Did you mean gate.disallowedCommands?" in notice and load().options.timeout_ms == 500


def test_a_long_policy_note_is_cut_with_a_notice(put):
    put("jev-auto-mode-policy.md", "规" * 8_001)
    assert len(load().gate.policy) == 8_000 and "first 8,000" in load().notices[0]


def test_a_subfolder_has_its_projects_settings_and_never_the_home_folders(put, places, home):
    put(GATE, {"disallowedCommands": ["a"]}, project=True)
    inner = Places(places.cwd / "src" / "app")
    save({"gate.uncertain": "allow"}, inner, project=True)
    assert load(inner).gate == load().gate
    assert (load().gate.disallowed_commands, load().gate.uncertain) == (("a",), "allow")
    (places.cwd / ".pi" / GATE).rename(home / ".pi" / GATE)
    assert not load(Places(home / "work")).gate.disallowed_commands
