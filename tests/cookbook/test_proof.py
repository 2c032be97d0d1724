"""The proofs about a chapter can go red."""

import pytest

from cookbook.proof import mutants, prove


@pytest.fixture
def course(course):
    return course.without_pi()


def test_a_sound_chapter_passes_both_proofs(course):
    assert prove(course.source, "simulated", 120) == []


def test_a_check_that_misses_the_boundary_lets_a_mistake_and_a_mutant_pass(course):
    course.edit("case(0.8, gives", "case(0.85, gives")
    mistake, *passing = prove(course.source, "simulated", 120, rerun=False)
    assert 'exercise 01.allows: mistake 1 should be "wrong"' in mistake
    assert "this mutant passes: p >= 0.8 -> p > 0.8" in passing[0]
    assert "this mutant passes: p >= 0.8 -> p >= 0.81" in passing[1]


def test_a_mutant_passes_only_with_a_reason_and_a_stale_reason_fails(course):
    course.edit(" case(0.79, gives=False),", " case(0.5, gives=False),")
    reasons = {"p >= 0.8 -> p >= 0.79": "p is in tenths", "gone -> away": "it was"}
    course.edit("# %%\ncases", f'# %% tags=["equivalent"]\n{reasons}\n\n# %%\ncases')
    (problem,) = prove(course.source, "simulated", 120, rerun=False)
    assert "no mutant that passes is called 'gone -> away'" in problem


def test_a_mistake_needs_a_hint_of_its_own(course):
    course.edit(', hint="0.8 is enough."', "")
    (problem,) = prove(course.source, "simulated", 120, rerun=False)
    assert "mistake 1 needs a case with a hint of its own" in problem


def test_a_wrong_solution_fails(course):
    course.edit("return p >= 0.8", "return p >= 0.85")
    (problem,) = prove(course.source, "simulated", 120, rerun=False)
    assert 'the solution should be "passed"' in problem and "allows(0.8)" in problem


def test_mutants_change_comparisons_and_constants_and_drop_branches_but_keep_a_question():
    source = 'def f(p):\n    q = Noul("safe")\n    if p < 2:\n        return "allow"\n'
    assert {name for name, _ in mutants(source, range(2, 5))} == {
        "if p < 2: -> if True:",
        "if p < 2: -> if False:",
        "p < 2 -> p <= 2",
        "p < 2 -> p >= 2",
        "p < 2 -> p < 3",
        "p < 2 -> p < 1",
        "return 'allow' -> return 'not_allow'",
    }


def test_a_mutant_that_loops_forever_raises():
    endless = dict(mutants("n = 0\nwhile n < 3:\n    n += 1", [3]))["n += 1 -> n -= 1"]
    with pytest.raises(RuntimeError, match="does not end"):
        exec(endless, {})


SLEEPER = "subprocess.Popen([sys.executable, '-c', 'import sys; sys.stdin.read()'], stdin=-1)"


def test_a_cell_that_cannot_run_again_is_named(course):
    cells = [
        "run[0]",
        "once = 1",
        "del once",
        f"import subprocess, sys\nOut[-len(Out) - 1] = {SLEEPER}",
    ]
    exercise = "# %% [markdown]\n# ## Exercise"
    course.edit(exercise, "".join(f"# %%\n{cell}\n\n" for cell in cells) + exercise)
    twice, other_values, processes = prove(course.source, "simulated", 120, exercises=False)
    assert "cell 8 `del once`, run again, from last to first: NameError" in twice
    assert "cell 6 `run[0]`, run with the other values: IndexError" in other_values
    assert "processes pile up" in processes
