import json
import re
from collections import Counter

import pytest

from cookbook import SAMPLES
from pi_jev_demo.errors import InputError
from pi_jev_demo.evaluation import EvalCase, load_cases, save_cases, starter_cases
from pi_jev_demo.policies import gate

GATE = '{"id": "a", "decision": "gate", "input": {"command": "ls"}, "expect": "allow"}'


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path / "cases.jsonl"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_cases(path)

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
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_case_is_named_by_its_line(load, line, why):
    with pytest.raises(InputError, match=f"cases.jsonl: line 3.*{re.escape(why)}"):
        load(f"{GATE}\n\n{line}\n")


def test_a_file_with_no_case_says_how_to_make_some(load):
    with pytest.raises(InputError, match="pi-jev log --cases"):
        load("\n")


def test_cases_for_the_local_rules_load_and_leave_the_judged_ones_open():
    path = SAMPLES / "gate-cases.jsonl"
    labels = [case.label for case in gate.read_cases(path)]
    pairs = set(zip(labels, (case.expect for case in load_cases(path)), strict=True))
    assert pairs == {("routine", "allow"), ("never", "block"), ("judge", "?")}


def test_saved_cases_come_back_whole_and_are_never_overwritten(tmp_path):
    path, cases = tmp_path / "cases.jsonl", starter_cases()
    save_cases(cases, path)
    with pytest.raises(InputError, match="may hold your labels"):
        save_cases(cases[:1], path)
    assert load_cases(path) == cases


def test_a_label_given_in_python_is_checked_too():
    with pytest.raises(InputError, match="allow, block"):
        EvalCase.bash("ls", "Look around").labelled("yes")


@pytest.mark.parametrize("decision", ["gate", "skill", "route"])
def test_a_starter_set_is_mixed_and_says_who_labelled_it(decision):
    cases = starter_cases(decision)
    chinese = [case for case in cases if re.search("[\u4e00-\u9fff]", case.intent + case.prompt)]
    assert 55 <= len(cases) == len({case.id for case in cases})
    assert 0.4 < len(chinese) / len(cases) < 0.6
    assert max(Counter(case.expect for case in cases).values()) < 0.55 * len(cases)
    assert {case.labelled_by for case in cases} == {"model"}


def test_a_session_is_not_taken_for_a_newer_format():
    with pytest.raises(InputError, match="is a Pi session"):
        load_cases(SAMPLES / "session.jsonl")


@pytest.mark.parametrize("tool", ["", "Bash"])
def test_a_case_made_in_python_names_its_tool_as_a_file_does(tool):
    assert EvalCase(decision="gate", tool=tool, input={"command": "ls"}).tool == "bash"
