import json
import random
from statistics import fmean

import pytest
from typer.testing import CliRunner

from cookbook import SAMPLES
from pi_jev_demo import config
from pi_jev_demo.calibration import (
    Bands,
    Case,
    Costs,
    Labelled,
    accuracy,
    calibrate,
    calibration_error,
    choose_bands,
    coverage,
    evaluate,
    read_cases,
    reliability,
    split,
)
from pi_jev_demo.cli import build
from pi_jev_demo.display.calibration import report_card
from pi_jev_demo.errors import InputError
from pi_jev_demo.intervals import Rate
from pi_jev_demo.policies.gate.settings import GateSettings

RECORDED = read_cases(SAMPLES / "recorded" / "duplicates_noul.csv")
CASES = RECORDED.cases


def test_our_totals_are_the_published_ones():
    sure = coverage(CASES, 0.9)
    assert accuracy(CASES).value == 0.834
    assert round(calibration_error(CASES), 4) == 0.0514
    assert (sure.decided.value, sure.errors.hits) == (0.544, 3)


def test_a_bin_includes_its_upper_edge_and_the_first_includes_zero():
    bins = reliability([Case(n / 100, True) for n in range(101)])
    assert [b.observed.total for b in bins] == [11] + [10] * 9


def test_a_sure_no_is_as_sure_as_a_sure_yes():
    assert coverage([Case(0.07, False), Case(0.93, False)], 0.93).errors == Rate(1, 2)


@pytest.mark.parametrize("costs", [Costs(), Costs(3, 30, 2), Costs(1, 1, 5)])
def test_no_pair_of_thresholds_costs_less_than_the_chosen_one(costs):
    cases = CASES[:30]

    def cost(bands):
        return fmean(bands.cost(case, costs) for case in cases)

    pairs = (Bands(low / 100, high / 100) for high in range(101) for low in range(high))
    assert cost(choose_bands(cases, costs)) == pytest.approx(min(map(cost, pairs)))


def test_when_asking_is_dear_both_thresholds_may_be_above_a_half():
    tune, costs = split(CASES)[0], Costs(ask=10)
    bands = choose_bands(tune, costs)
    assert (bands, round(evaluate(bands, tune, costs).cost, 2)) == (Bands(0.89, 0.9), 1.38)
    gate = calibrate(RECORDED, costs, "intent_coverage").best.tuning.bands
    assert gate.low <= 0.5 < gate.high, "the gate's settings take no other"


def test_where_the_cases_are_silent_the_costs_decide():
    cases = [Case(0.01, False), Case(0.99, True)]
    assert choose_bands(cases, Costs(false_yes=10, false_no=4, ask=1)) == Bands(0.25, 0.9)


def test_an_outcome_counts_each_mistake_among_the_cases_that_could_suffer_it():
    labels = {0.2: True, 0.1: False, 0.5: True, 0.8: False, 0.9: True}
    outcome = evaluate(Bands(0.2, 0.8), [Case(*item) for item in labels.items()], Costs(20, 5, 1))
    assert (outcome.false_yes, outcome.false_no, outcome.asked) == (
        Rate(1, 2),
        Rate(1, 3),
        Rate(1, 5),
    )
    assert outcome.cost == 26 / 5


def test_the_split_halves_each_label_whatever_the_order_of_the_rows():
    tune, held_out = split(CASES)
    assert sorted(map(id, tune + held_out)) == sorted(map(id, CASES))
    assert abs(sum(c.label for c in tune) - sum(c.label for c in held_out)) <= 1
    assert split(random.Random(1).sample(CASES, len(CASES))) == (tune, held_out)


def test_a_split_in_the_file_is_kept_unless_it_is_partial():
    marked = [Case(0.1, True, held_out=True), Case(0.2, True, held_out=False)]
    assert split(marked) == ([marked[1]], [marked[0]])
    with pytest.raises(InputError, match="2 of 3"):
        split([*marked, Case(0.3, True)])


def test_held_out_cases_have_no_say_in_the_thresholds():
    tune = [Case(c.probability, c.label, held_out=False) for c in CASES]
    contrary = [Case(c.probability, not c.label, held_out=True) for c in CASES]
    [question] = calibrate(Labelled((*tune, *contrary), 0), Costs()).questions
    assert question.tuning.bands == choose_bands(tune, Costs())
    assert "asking every time" in question.warnings[-1]


def test_the_settings_are_ones_that_the_gate_accepts():
    settings = calibrate(RECORDED, Costs(), "intent_coverage").settings
    gate = GateSettings(
        thresholds=settings["thresholds"], reject_thresholds=settings["rejectThresholds"]
    )
    assert gate.bounds("intent_coverage") == (0.95, 0.1)


def test_a_hazard_gets_one_threshold_because_the_gate_passes_it_from_a_half():
    report = calibrate(RECORDED, Costs(), "no_secret_egress")
    assert report.settings == {"rejectThresholds": {"no_secret_egress": 0.1}}
    assert report.best.tuning.bands == Bands(0.1, 0.51)


@pytest.mark.parametrize(
    ("cases", "warning"),
    [
        ([Case(0.9, True)] * 9, "No thresholds"),
        (CASES[:40], "were held out"),
        ([Case(c.probability, not c.label) for c in CASES], "Worse than a coin"),
        ([Case(0.9, True, judge="simulated"), *CASES], "nothing about Jev"),
    ],
)
def test_weak_evidence_is_said_to_be_weak(cases, warning):
    [question] = calibrate(Labelled(tuple(cases), 0), Costs()).questions
    assert warning in " ".join(question.warnings)


@pytest.mark.parametrize("cost", [0, -1, float("nan"), float("inf")])
def test_a_cost_must_be_positive(cost):
    with pytest.raises(InputError, match="ask"):
        Costs(ask=cost)


SAMPLE = SAMPLES / "recorded" / "duplicates_noul.csv"


def run(*arguments):
    return CliRunner().invoke(build(), list(map(str, arguments)), catch_exceptions=False)


def test_the_json_holds_the_totals_and_the_held_out_result():
    [question] = json.loads(run("calibrate", SAMPLE, "--json").stdout)["questions"]
    assert (question["accuracy"]["rate"], round(question["ece"], 4)) == (0.834, 0.0514)
    assert question["held_out"]["asked"]["of"] == 250


def test_cheaper_mistakes_narrow_the_band_that_asks():
    def width(*costs):
        [question] = json.loads(run("calibrate", SAMPLE, "--json", *costs).stdout)["questions"]
        return question["thresholds"]["high"] - question["thresholds"]["low"]

    assert width("--false-yes", 3, "--false-no", 3) < width()


def test_the_commands_that_it_ends_with_save_the_thresholds():
    lines = run("calibrate", SAMPLE, "--condition", "intent_coverage").stdout.splitlines()
    for line in lines[-2:]:
        assert run(*line.split()[1:]).exit_code == 0
    assert config.load().gate.bounds("intent_coverage") == (0.95, 0.1)


def test_the_advice_fits_a_terminal_or_a_notebook():
    assert "--condition NAME" in run("calibrate", SAMPLE).stdout
    card = repr(report_card(calibrate(read_cases(SAMPLE), Costs())))
    assert 'condition="NAME"' in card and "--condition" not in card


def test_a_misspelt_condition_is_a_usage_error():
    assert run("calibrate", SAMPLE, "--condition", "intent").exit_code == 2


def test_text_from_the_file_cannot_drive_the_terminal(tmp_path):
    path = tmp_path / "cases.csv"
    path.write_text("probability,label,condition\n0.9,1,a\x1b]0;b\x07\n", encoding="utf-8")
    assert "\x1b" not in run("calibrate", path).stdout
