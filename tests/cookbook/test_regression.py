"""Whatever a hook changes for the model or the user is a difference."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

from cookbook.chapter import Cell, notebook_of, write_notebook
from cookbook.regression import KEY, differences, records_of
from cookbook.run import Plan, run_files
from pi_jev_demo import redact
from pi_jev_demo.pi.review import ScreenDecision

START = """
from pathlib import Path
from pi_jev_demo import Pi, bash, read, say
changed = Path("changed").exists()
for name in ("first", "second", "edited"):
    Path("skills", name).mkdir(parents=True, exist_ok=True)
    body = "Be brief." if changed and name == "edited" else "Be kind."
    header = f"---\\nname: {name}\\ndescription: The {name}\\n---\\n"
    Path("skills", name, "SKILL.md").write_text(header + body)
pi = Pi(files={"a.txt": "plain"}, skills="skills")

def attempt(hook, before, after, **more):
    pi.reset(**{hook: lambda _: after if changed else before}, **more)
    pi.prompt("Go", [bash("touch b"), read("a.txt"), say("Done")])
    if hook == "compact":
        pi.compact()
"""
CHEAP, STRONG = "scripted/cheap", "scripted/strong"
MUTATIONS = [
    ("pick_skill", "first", "second", "was first, now second"),
    ("pick_skill", "first", None, "was first, now none"),
    ("pick_skill", "edited", "edited", "Be brief."),
    ("gate", "allow", "block", "was allow, now block"),
    ("gate", "ask_user", "block", "nobody could be asked"),
    ("gate", ("block", "too risky"), ("block", "use git"), "reason was 'too risky', now 'use git'"),
    ("compact", "We looked.", None, "was compacted, now Pi's summary"),
    ("compact", "We looked.", "We left.", "summary was 'We looked.', now 'We left.'"),
    ("compact", "x " * 900 + "a", "x " * 900 + "b", "1,801 characters in all"),
    ("route", CHEAP, STRONG, f"was {CHEAP}, now {STRONG}"),
    ("route", CHEAP, None, f"was {CHEAP}, now keep"),
    ("route", (CHEAP, "easy"), (CHEAP, "short"), "reason was 'easy', now 'short'"),
    ("screen_result", None, "[gone]", "was passed, now replaced"),
    ("screen_result", "[gone]", "[away]", "text was '[gone]', now '[away]'"),
    ("screen_result", "[gone]", "", "text was '[gone]', now absent"),
    ("check_done", None, "Test it.", "is new, sent back"),
    ("check_done", "Test it.", "Lint it.", "message was 'Test it.', now 'Lint it.'"),
]


def test_each_change_to_each_hook_fails_with_a_line_that_says_what(tmp_path, pi_command):
    cells = [START, *(f"attempt(*{row[:3]!r})" for row in MUTATIONS)]
    write_notebook(notebook_of(Cell("code", each) for each in cells), path := tmp_path / "a.ipynb")
    plan = Plan(tmp_path, tmp_path / "out", "real", "simulated", 120, own=True)
    assert run_files(replace(plan, update=True), [path])[0].ok
    assert run_files(replace(plan, pi="simulated"), [path])[0].problems == []
    (tmp_path / "changed").touch()
    (report,) = run_files(plan, [path])
    for number, (hook, *_, said) in enumerate(MUTATIONS, 2):
        lines = [line for line in report.problems if line.startswith(f"cell {number} ")]
        assert any(said in line for line in lines), (hook, lines)


def test_records_of_version_1_still_compare(tmp_path):
    path = shutil.copy(Path(__file__).with_name("records_v1.ipynb"), tmp_path / "old.ipynb")
    assert json.loads(path.read_bytes())["metadata"][KEY]["version"] == 1
    plan = Plan(tmp_path, tmp_path / "out", "simulated", "simulated", 120, own=True)
    assert run_files(plan, [path])[0].problems == []
    path.write_bytes(path.read_bytes().replace(rb"\"[gone]\"", b"None"))
    assert run_files(plan, [path])[0].problems[0].endswith("was replaced, now passed")


def with_records(*records):
    notebook = notebook_of([Cell("code", "ask()")])
    notebook.cells[0].metadata[KEY] = {"records": list(records)}
    return notebook


def test_a_simulated_probability_may_not_move_at_all():
    old, new = ({"what": "ask", "outcome": "answered", "numbers": {"p": p}} for p in (0.2, 0.21))
    assert differences(with_records(old), with_records(new)) == [
        "cell 1 `ask()`: ask: p was 0.2, now 0.21"
    ]


def test_a_lost_or_a_new_decision_is_one_difference():
    a, b, c = ({"what": what, "outcome": "allow"} for what in "abc")
    assert differences(with_records(a, b), with_records(b, c)) == [
        "cell 1 `ask()`: a: was allow, now does not happen",
        "cell 1 `ask()`: c: is new, allow",
    ]


def test_a_decision_in_a_new_cell_is_a_difference():
    now = with_records({"what": "a", "outcome": "allow"})
    assert differences(notebook_of([]), now) == ["cell 1 `ask()`: a: is new, allow"]


def screened(text, reason="why"):
    return with_records(*records_of(ScreenDecision(subject="ls", reason=reason, text=text)))


def test_only_a_live_judges_probability_may_move_inside_a_reason():
    old, moved, reworded = (screened("", why) for why in ("safe 0.81", "safe 0.84", "fine 0.84"))
    assert differences(old, moved) and differences(old, reworded, 0.1)
    assert not differences(old, moved, 0.1)


def test_a_secret_stays_out_of_the_records_but_showing_it_is_a_difference():
    secret = "ghp_" + "aB3" * 12
    leaking = screened(f"token {secret}")
    assert secret not in json.dumps(leaking)
    assert differences(screened(redact(f"token {secret}")), leaking)


def test_a_duration_in_a_text_may_change_but_not_a_count():
    assert not differences(screened("3 passed in 0.03s"), screened("3 passed in 0.41s"))
    assert differences(screened("3 passed in 0.03s"), screened("2 passed in 0.03s"))


def test_a_change_that_repeats_is_one_line():
    now = with_records(*[{"what": "a", "outcome": "allow"}] * 3)
    assert differences(with_records(), now) == ["cell 1 `ask()`: a: is new, allow (3 times)"]
