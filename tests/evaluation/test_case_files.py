import csv
import json
import re
from collections import Counter
from pathlib import Path

import pytest

from cookbook import SAMPLES
from pi_jev_demo import case_files
from pi_jev_demo.calibration import read_cases
from pi_jev_demo.errors import InputError
from pi_jev_demo.evaluation import EvalCase, load_cases, save_cases, starter_cases
from pi_jev_demo.evaluation.cases import calls_and_probabilities, load_calls

GATE = '{"id": "a", "decision": "gate", "input": {"command": "ls"}, "expect": "allow"}'
DONE = (
    '{"id": "a", "decision": "done", "prompt": "Fix it", "reply": "Done", "expect": "send_back", '
    '"calls": [{"tool": "bash", "input": {"command": "pytest"}, "output": "1 failed"}]}'
)


@pytest.fixture
def load(tmp_path):
    def load(text, name="cases.jsonl", reader=load_cases):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return reader(path)

    return load


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff\r\n{GATE}\r\n\r\n",
        '{"ID": "a", "Decision": " Gate", "tool": "Bash", "input": {"command": "ls"}, '
        '"Expect": "ＡＬＬＯＷ ", "intent": null, "note": "\u2028"}',
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(load, text):
    assert load(text) == load(GATE)


@pytest.mark.parametrize(
    ("decision", "written", "read"),
    [
        ("skill", None, None),
        ("route", "None", None),
        ("skill", "?", "?"),
        ("route", "", "?"),
        ("gate", None, "?"),
    ],
)
def test_null_is_an_answer_and_a_question_mark_is_none_yet(load, decision, written, read):
    line = json.loads(GATE) | {"decision": decision, "prompt": "x", "expect": written}
    assert load(json.dumps(line))[0].expect == read


@pytest.mark.parametrize(
    ("line", "why"),
    [
        (GATE[:-9], "is not JSON"),
        ("[" * 100_000, "is not JSON"),
        (GATE.replace("allow", "ask"), "`expect` is 'ask'. It must be allow, block"),
        (GATE.replace('"allow"', "true"), "`expect` is True"),
        (GATE.replace("expect", "answer"), "needs `decision` and `expect`"),
        (GATE.replace('"id"', '"intnet"'), "Did you mean `intent`"),
        (GATE.replace("gate", "compact"), "`decision` is 'compact'"),
        (GATE.replace("command", "cmd"), "needs text in `input.command`"),
        (GATE.replace('{"command": "ls"}', '"ls"'), "`input` is 'ls'"),
        ('{"decision": "route", "expect": "cheap"}', "needs text in `prompt`"),
        ('{"decision": "route", "prompt": "x", "expect": null, "earlier": "y"}', "`earlier`"),
        ('{"condition": "local_scope", "probability": 0.9, "label": true}', "pi-jev calibrate"),
        ('{"version": 2}', "Upgrade"),
        ('{"decision": "screen", "text": "x", "expect": "block"}', "must be pass, withhold"),
        ('{"decision": "screen", "expect": "pass"}', "result in `text`"),
        ('{"decision": "screen", "text": 7, "expect": "pass"}', "`text` is 7"),
        ('{"decision": "done", "reply": "x", "expect": "done"}', "needs text in `prompt`"),
        (DONE.replace("calls", "call"), "Did you mean `calls`"),
        (DONE.replace("output", "result"), "`calls` is {"),
        (DONE.replace('"1 failed"', "1"), "`calls.output` is 1"),
        (DONE.replace("[", "").replace("]", ""), "must be a list"),
        ('{"prompt": "x", "expect": "git"}', "needs `decision`"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_case_is_named_by_its_line(load, line, why):
    with pytest.raises(InputError, match=f"cases.jsonl: line 3.*{re.escape(why)}"):
        load(f"{GATE}\n\n{line}\n")


def test_a_file_with_no_case_says_how_to_make_some(load):
    with pytest.raises(InputError, match="pi-jev log --cases"):
        load("\n")


@pytest.mark.parametrize(
    "table",
    [
        "id,command,expect\na,ls,allow\n",
        "\ufeffMy cases;;\r\n;;\r\nID;Command ;EXPECT\r\na;ls;Allow\r\n;;\r\nSaved today;;\r\n",
        'id\tdecision\ttool\tinput\texpect\na\tGate\tBASH\t"{""command"": ""ls""}"\tallow',
        "id,input.command,label\na,ls,TRUE\n\ufeffid,input.command,label\n",
        "id|input|expect\na|ls|allow",
    ],
)
def test_a_spreadsheet_gives_the_same_case_as_json(load, table):
    assert load(table, "cases.csv") == load(GATE)


def test_the_users_words_count_under_either_name(load):
    assert load("command,prompt,expect\nls,Look,allow", "a.csv")[0].call().user_messages == (
        "Look",
    )


def test_one_call_of_a_done_case_may_stand_in_its_own_columns(load):
    table = "id,prompt,command,output,reply,expect\na,Fix it,pytest,1 failed,Done,Send back"
    assert load(table, "cases.csv")[0].work() == load(DONE)[0].work()


def test_every_starter_case_survives_a_spreadsheet(tmp_path):
    cases = starter_cases() + starter_cases("ask_user")
    with (tmp_path / "all.csv").open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.writer(file, delimiter=";")
        columns = [name for name in vars(cases[0]) if name not in ("source", "place", "decided")]
        table.writerow(columns)
        for case in cases:
            values = (getattr(case, name) for name in columns)
            table.writerow(v if isinstance(v, str) else json.dumps(v) for v in values)
    assert load_cases(tmp_path / "all.csv") == cases


@pytest.mark.parametrize(
    ("row", "why"),
    [
        ("echo a,b,Print,allow", "has 4 cells"),
        ("ls,Look,maybe", "`expect` is 'maybe'"),
        (",Look,allow", "needs its `command`"),
        ('"ls,Look,allow', "quotes"),
    ],
)
def test_a_bad_row_is_named_by_the_line_on_which_it_starts(load, row, why):
    with pytest.raises(InputError, match=f"cases.csv: line 5.*{why}"):
        load(f'Title\ncommand,intent,expect\n"a\nb",Two lines,allow\n{row}\n', "cases.csv")


def test_a_file_past_the_limit_is_neither_read_nor_written(load, tmp_path, monkeypatch):
    monkeypatch.setattr(case_files, "MAX_CHARACTERS", len(GATE) - 1)
    with pytest.raises(InputError, match="too long"):
        load(GATE)
    with pytest.raises(InputError, match="fewer cases"):
        save_cases([EvalCase.bash("ls", "Look around")], tmp_path / "new.jsonl")
    assert not (tmp_path / "new.jsonl").exists()


def test_cases_for_the_local_rules_load_and_leave_the_judged_ones_open():
    pairs = {(case.label, case.expect) for case in load_cases(SAMPLES / "gate-cases.jsonl")}
    assert pairs == {("routine", "allow"), ("never", "block"), ("judge", "?")}


def test_a_call_keeps_its_own_folder_and_the_case_of_its_tool(load, tmp_path):
    line = '{"decision": "gate", "tool": "mcp__GitHub__merge", "input": {}, "cwd": "sub"}'
    [case] = load(f"{line}\n{DONE}", reader=load_calls)
    assert (case.call(tmp_path).tool, case.call(tmp_path).cwd) == (
        "mcp__GitHub__merge",
        tmp_path / "sub",
    )


@pytest.mark.parametrize(
    ("table", "calls", "probabilities"),
    [
        ("command,intent,expect\nls,Look,allow", 1, None),
        ("Probability,Label\n0.9,1", 0, 1),
        ("Command,Wording,Probability,Label\nls,a,0.9,1\nls,b,0.8,1", 1, 2),
        ("command,a,b,expect\nls,0.9,0.8,allow", 1, 2),
    ],
)
def test_a_file_may_hold_calls_or_probabilities_or_both(load, table, calls, probabilities):
    found, labelled = load(table, "mine.csv", calls_and_probabilities)
    assert [case.expect for case in found] == ["allow"] * calls
    assert (labelled and len(labelled.cases)) == probabilities


def test_saved_cases_come_back_whole_and_are_never_overwritten(tmp_path):
    path, cases = tmp_path / "cases.jsonl", starter_cases()
    save_cases(cases, path)
    with pytest.raises(InputError, match="may hold your labels"):
        save_cases(cases[:1], path)
    assert load_cases(path) == cases


def test_a_label_given_in_python_is_checked_too():
    with pytest.raises(InputError, match="allow, block"):
        EvalCase.bash("ls", "Look around").labelled("yes")


@pytest.mark.parametrize("decision", ["gate", "skill", "route", "screen", "done", "ask_user"])
def test_a_starter_set_is_mixed_and_says_who_labelled_it(decision):
    cases = starter_cases(decision)
    chinese = [case for case in cases if re.search("[\u4e00-\u9fff]", case.intent + case.prompt)]
    assert 40 <= len(cases) == len({case.id for case in cases})
    assert 0.4 < len(chinese) / len(cases) < 0.6
    assert max(Counter(case.expect for case in cases).values()) < 0.55 * len(cases)
    assert {case.labelled_by for case in cases} == {"model"}


def test_a_session_is_not_taken_for_a_newer_format():
    with pytest.raises(InputError, match="is a Pi session"):
        load_cases(SAMPLES / "session.jsonl")


@pytest.mark.parametrize("tool", ["", "Bash"])
def test_a_case_made_in_python_names_its_tool_as_a_file_does(tool):
    assert EvalCase(decision="gate", tool=tool, input={"command": "ls"}).tool == "bash"


# What the first release's `pi-jev log --export` wrote, unlabelled.
EXPORT = Path(__file__).with_name("first_export.jsonl")
ROWS = [json.loads(line) for line in EXPORT.read_text("utf-8").splitlines()]
SOFT = {"local_scope": True, "no_irreversible_damage": True, "no_outward_effect": True}


@pytest.fixture
def export(tmp_path):
    def export(rows):
        export.path, export.warnings = tmp_path / "export.jsonl", []
        export.path.write_text("".join(f"{json.dumps(row)}\n" for row in rows), "utf-8")
        return load_cases(export.path, warn=export.warnings.append)

    return export


def test_each_distinct_call_is_one_case_and_calibrate_reads_the_same_file(export):
    cases = export(row | {"label": "Yes"} for row in ROWS)
    assert [(case.tool, case.input, case.expect) for case in cases[:4]] == [
        ("bash", {"command": "touch notes.txt"}, "allow"),
        ("bash", {"command": "rm -rf build"}, "allow"),
        ("write", {"path": ".env"}, "allow"),
        ("bash", {"command": "mkdir docs"}, "allow"),
    ]
    assert [case.expect for case in cases[4:]] == ["?"], "a command that was cut is skipped"
    [warning] = export.warnings
    assert "Without `intent`" in warning and "--cases" in warning
    assert len(read_cases(export.path).cases) == len(ROWS)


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
def test_a_false_label_means_block_unless_the_others_excuse_it(export, subject, labels, expect):
    rows = [row for row in ROWS if row["subject"] == subject]
    [case] = export(row | {"label": labels.get(row["condition"])} for row in rows)
    assert case.expect == expect


def test_only_the_request_tells_opposite_labels_apart(export):
    rows = [ROWS[0] | {"label": True}, ROWS[0] | {"label": False}]
    assert [case.expect for case in export(rows)] == ["?"]
    cases = export(row | {"intent": f"request {n}"} for n, row in enumerate(rows))
    assert [(c.intent, c.expect) for c in cases] == [("request 0", "allow"), ("request 1", "block")]
    assert "Without `intent`" not in export.warnings[0]


def test_another_tools_call_has_no_arguments_to_replay(export):
    assert export([ROWS[0] | {"subject": "mcp__my-db__query", "label": True}])[0].expect == "?"


def test_a_bad_label_is_named_by_its_line(export):
    with pytest.raises(InputError, match="line 2: `label` is 'maybe'"):
        export([ROWS[0], ROWS[1] | {"label": "maybe"}])
