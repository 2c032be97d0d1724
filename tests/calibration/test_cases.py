from pathlib import Path

import pytest

from pi_jev_demo.calibration import Case, Costs, calibrate, read_cases
from pi_jev_demo.errors import InputError


@pytest.fixture
def read(tmp_path):
    def read(content, **columns):
        path = tmp_path / "cases"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_cases(path, **columns)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "probability,label\n0.93,1\n0.07,0\n",
        "\ufeffProbability , LABEL\r\n0.93, TRUE\r\n\r\n,\r\n0.07, False",
        "probability,label\r0.93,1\r0.07,0\r",
        "sep=;\nMy labels, March\n\nlabel;probability\nyes;0,93\nno;0,07\n",
        "probability\tlabel\t\n93%\t是\t\n７ %\t否\t\n",
        'note,probability,label\n"two\nlines, one cell","0,93",1.0\nx,7e-2,0.0\nExported today\n',
        "probability,label\n0.93,1\nprobability,label\n0.0699999999999999,0\n",
        '{"probability": 0.93, "label": true}\n{"probability": 0.07, "label": 0}\n',
        '\ufeff\r\n{"Probability": "0.93", "label": "Yes", "note": "\u2028"}\r\n\r\n'
        '{"probability": 0.07, "label": false}',
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, text):
    labelled = read(text)
    assert (labelled.cases, labelled.unlabelled) == ((Case(0.93, True), Case(0.07, False)), 0)


def test_other_columns_can_be_named(read):
    labelled = read("P Safe,label,Was-Safe\n0.9,x,n\n", probability="p_safe", label="was safe")
    assert labelled.cases == (Case(0.9, False),)


def test_a_tilde_is_the_home_folder():
    (Path.home() / "cases.csv").write_text("probability,label\n0.9,1\n", encoding="utf-8")
    assert read_cases("~/cases.csv").cases == (Case(0.9, True),)


def test_a_missing_column_gets_advice_for_python_too(read):
    with pytest.raises(InputError, match=r'read_cases\(…, probability="NAME", label="NAME"\)'):
        read("p,right\n0.9,1\n")


def test_rows_not_yet_labelled_are_skipped_and_counted(read):
    row = '{"version": 1, "condition": "local_scope", "probability": 0, "judge": "live", "label": '
    labelled = read(f"{row}null}}\n{row}false}}\n")
    assert (labelled.cases, labelled.unlabelled) == ((Case(0, False, "local_scope", "live"),), 1)


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ("", "no row is labelled"),
        ("p,right\n0.5,1\n", "no header has columns such as 'probability' and 'label'"),
        ("a,b,label\n0.1,0.2,1\n0.3,0.4,0\n0.5,93,1\n", "line 4: `b` is '93'"),
        ("probability,label\n0.5,\n", "no row is labelled"),
        ("Title\nprobability,label\n0.5,1\n93,1\n", "line 4: `probability` is '93'"),
        ("probability,label\nnan,1\n", "line 2: `probability` is 'nan'"),
        ("probability,label\n,1\n", "line 2: `probability` is ''"),
        ("probability,label\n0.5,maybe\n", "line 2: `label` is 'maybe'"),
        ("probability,label\n0,1,1\n", "line 2 has 3 cells and the header 2"),
        ("probability,label,label\n0,1,1\n", "two columns called 'label'"),
        ('probability,label\n0.5,"1\n0.6,1\n', "quotes"),
        ("probability,label,split\n0.5,1,later\n", "line 2: `split` is 'later'"),
        ("probability,label\n0.5,1\n".encode("utf-16"), "not UTF-8"),
        ('{"probability": 0.5, "label": 1}\n{"probability": 0.', "line 2 is not JSON"),
        ('{"probability": 0.5, "label": 1}\n[]', "line 2 is not an object"),
        ('{"a":' * 100_000, "line 1 is not JSON"),
        ('{"p": 0.5, "label": 1}', "line 1 has no 'probability'"),
        ('{"probability": true, "label": 1}', "`probability` is True"),
        ('{"version": 2}', "format 2"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_bad_file_is_refused_with_the_place_and_the_cause(read, content, why):
    with pytest.raises(InputError, match=f"cases.*{why}"):
        read(content)


RIGHT = [(0.9, "yes"), (0.1, "no")] * 100
COIN = [(0.9, "yes"), (0.9, "no"), (0.1, "yes"), (0.1, "no")] * 50


def long_table(column):
    rows = (
        f"{name},{p},{label}" for name, own in (("Good", RIGHT), ("Coin", COIN)) for p, label in own
    )
    return "\n".join([f"{column},Probability,Label", *rows])


def test_each_wording_has_a_result_of_its_own(read):
    report = calibrate(read(long_table("Wording").replace("Good", "GOOD", 1)), Costs())
    assert [(q.condition, q.accuracy.hits) for q in report.questions] == [
        ("Coin", 100),
        ("GOOD", 200),
    ]
    assert (report.best.condition, report.source, report.warnings) == ("GOOD", "cases", ())


def test_wordings_under_another_heading_are_not_pooled_in_silence(read):
    [warning] = calibrate(read(long_table("Variant")), Costs()).warnings
    assert "'Variant'" in warning
    assert not read(long_table("Variant").replace("Coin", "Good")).warnings


def test_a_column_for_each_wording_is_read_with_its_heading(read):
    text = "n,command,Is it safe?,wanted,expect\n1,ls,0.9,80%,Allow\n2,rm a,0.4,0,block\n3,a,1,1,?"
    labelled = read(text)
    assert labelled.unlabelled == 1
    assert labelled.cases == (
        Case(0.9, True, "Is it safe?"),
        Case(0.8, True, "wanted"),
        Case(0.4, False, "Is it safe?"),
        Case(0, False, "wanted"),
    )
