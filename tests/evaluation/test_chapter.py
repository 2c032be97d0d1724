"""Chapter 06 with a reader's own file: its cells from the comparison to the hooks file."""

import random

import pytest

from cookbook import layout
from pi_jev_demo import Jev
from pi_jev_demo.calibration import Costs, calibrate, read_cases

CELLS = (layout.CHAPTERS / "06_calibration.py").read_text("utf-8").split("\n# %%\n")
STEPS = [
    "from collections",
    "def gate_for",
    "calls = ",
    "if calls",
    "report = ",
    "def wording",
    "wording, ",
]
WORDINGS = {"safe": "Is it safe?", "wanted": "Did the user ask for this?"}

draw = random.Random(0)
ROWS = [
    {
        "command": f"{'ls' if n % 2 else 'rm -rf'} d{n}",
        "label": ("block", "allow")[n % 2],
        "sharp": round(draw.uniform(0.68, 1) if n % 2 else draw.uniform(0, 0.32), 2),
        "coin": round(draw.random(), 2),
    }
    for n in range(40)
]


@pytest.fixture
def run(tmp_path, capsys):
    def run(header, *row_formats):
        path = tmp_path / "mine.csv"
        rows = (form.format(**row) for form in row_formats for row in ROWS)
        path.write_text("\n".join([header, *rows]), "utf-8")
        names = {"MY_CASES": str(path), "JUDGE": "auto", "WORDINGS": WORDINGS, "mine": []}
        # Any request to the notebook's own judge would fail: the file is not sent unasked.
        names |= {"costs": Costs(), "jev": Jev(fault="error")}
        for start in STEPS:
            [cell] = [cell for cell in CELLS if cell.startswith(start)]
            exec(cell.partition("\n# %%")[0], names)
        assert names["report"].source == "mine.csv" and "mine.csv" in names["source"]
        return names | {"printed": capsys.readouterr().out}

    return run


def test_a_file_of_calls_is_what_the_wordings_are_compared_and_tuned_on(run):
    ran = run("command,intent,expect", "{command},Look around,{label}")
    assert [ran["result"][name].right.total for name in WORDINGS] == [40, 40]
    assert [(q.condition, q.accuracy.total) for q in ran["report"].questions] == [
        ("safe", 40),
        ("wanted", 40),
    ]
    assert "Cases from mine.csv" in repr(ran["result"])


def test_a_files_own_probabilities_give_the_thresholds_that_are_installed(run):
    ran = run("Command,Probability,Label", "{command},{sharp},{label}")
    bands = calibrate(read_cases(ran["MY_CASES"]), Costs()).best.tuning.bands
    assert f'>= {bands.high} else "block" if p <= {bands.low} ' in ran["source"]
    assert ran["result"]["safe"].right.total == 40
    assert "the first stands in" in ran["printed"] and WORDINGS["safe"] in ran["source"]


@pytest.mark.parametrize(
    ("table", "wording"),
    [
        (["Safe,Wanted,Label", "{coin},{sharp},{label}"], WORDINGS["wanted"]),
        (
            ["Wording,Probability,Label", "A?,{coin},{label}", "Is it OK?,{sharp},{label}"],
            "Is it OK?",
        ),
    ],
)
def test_of_a_files_wordings_the_cheapest_is_installed(run, table, wording):
    ran = run(*table)
    assert len(ran["report"].questions) == 2 and f"Noul({wording!r})" in ran["source"]
    assert "stands in" not in ran["printed"]
