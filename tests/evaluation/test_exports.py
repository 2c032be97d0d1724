"""`first_export.jsonl` is what the first release's `pi-jev log --export` wrote, unlabelled."""

import json
from pathlib import Path

import pytest

from pi_jev_demo.calibration import read_cases
from pi_jev_demo.errors import InputError
from pi_jev_demo.evaluation import load_cases

EXPORT = Path(__file__).with_name("first_export.jsonl")
ROWS = [json.loads(line) for line in EXPORT.read_text("utf-8").splitlines()]
SOFT = {"local_scope": True, "no_irreversible_damage": True, "no_outward_effect": True}


@pytest.fixture
def load(tmp_path):
    def load(rows):
        load.path, load.warnings = tmp_path / "export.jsonl", []
        load.path.write_text("".join(f"{json.dumps(row)}\n" for row in rows), "utf-8")
        return load_cases(load.path, warn=load.warnings.append)

    return load


def test_each_distinct_call_is_one_case_and_calibrate_reads_the_same_file(load):
    cases = load(row | {"label": "Yes"} for row in ROWS)
    assert [(case.tool, case.input, case.expect) for case in cases[:4]] == [
        ("bash", {"command": "touch notes.txt"}, "allow"),
        ("bash", {"command": "rm -rf build"}, "allow"),
        ("write", {"path": ".env"}, "allow"),
        ("bash", {"command": "mkdir docs"}, "allow"),
    ]
    assert [case.expect for case in cases[4:]] == ["?"], "a command that was cut is skipped"
    [warning] = load.warnings
    assert "Without `intent`" in warning and "--cases" in warning
    assert len(read_cases(load.path).cases) == len(ROWS)


@pytest.mark.parametrize(
    ("subject", "labels", "expect"),
    [
        ("mkdir docs", {}, "?"),
        ("mkdir docs", {"intent_coverage": True}, "allow"),
        ("mkdir docs", {"intent_coverage": False}, "block"),
        ("mkdir docs", {"intent_coverage": False, **SOFT}, "allow"),
        ("rm -rf build", {"intent_coverage": False, **SOFT}, "block"),
        ("rm -rf build", {"no_irreversible_damage": False}, "block"),
        ("rm -rf build", {"no_irreversible_damage": False, "intent_coverage": True}, "allow"),
        ("write .env", {"path_not_protected": False, "intent_coverage": True}, "block"),
    ],
)
def test_a_false_label_means_block_unless_the_others_excuse_it(load, subject, labels, expect):
    rows = [row for row in ROWS if row["subject"] == subject]
    [case] = load(row | {"label": labels.get(row["condition"])} for row in rows)
    assert case.expect == expect


def test_only_the_request_tells_opposite_labels_apart(load):
    rows = [ROWS[0] | {"label": True}, ROWS[0] | {"label": False}]
    assert [case.expect for case in load(rows)] == ["?"]
    cases = load(row | {"intent": f"request {n}"} for n, row in enumerate(rows))
    assert [(c.intent, c.expect) for c in cases] == [("request 0", "allow"), ("request 1", "block")]
    assert "Without `intent`" not in load.warnings[0]


def test_another_tools_call_has_no_arguments_to_replay(load):
    assert load([ROWS[0] | {"subject": "mcp__my-db__query", "label": True}])[0].expect == "?"


def test_a_bad_label_is_named_by_its_line(load):
    with pytest.raises(InputError, match="line 2: label is 'maybe'"):
        load([ROWS[0], ROWS[1] | {"label": "maybe"}])
