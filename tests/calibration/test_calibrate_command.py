import json

from typer.testing import CliRunner

from cookbook import SAMPLES
from pi_jev_demo import config
from pi_jev_demo.calibration import Costs, calibrate, read_cases
from pi_jev_demo.cli import build
from pi_jev_demo.display.calibration import report_card

RECORDED = SAMPLES / "recorded" / "duplicates_noul.csv"


def run(*arguments):
    return CliRunner().invoke(build(), list(map(str, arguments)), catch_exceptions=False)


def test_the_json_holds_the_totals_and_the_held_out_result():
    [question] = json.loads(run("calibrate", RECORDED, "--json").stdout)["questions"]
    assert (question["accuracy"]["rate"], round(question["ece"], 4)) == (0.834, 0.0514)
    assert question["held_out"]["asked"]["of"] == 250


def test_cheaper_mistakes_narrow_the_band_that_asks():
    def width(*costs):
        [question] = json.loads(run("calibrate", RECORDED, "--json", *costs).stdout)["questions"]
        return question["thresholds"]["high"] - question["thresholds"]["low"]

    assert width("--false-yes", 3, "--false-no", 3) < width()


def test_the_commands_that_it_ends_with_save_the_thresholds():
    lines = run("calibrate", RECORDED, "--condition", "intent_coverage").stdout.splitlines()
    for line in lines[-2:]:
        assert run(*line.split()[1:]).exit_code == 0
    assert config.load().gate.bounds("intent_coverage") == (0.95, 0.1)


def test_the_advice_fits_a_terminal_or_a_notebook():
    assert "--condition NAME" in run("calibrate", RECORDED).stdout
    card = repr(report_card(calibrate(read_cases(RECORDED), Costs())))
    assert 'condition="NAME"' in card and "--condition" not in card


def test_a_misspelt_condition_is_a_usage_error():
    assert run("calibrate", RECORDED, "--condition", "intent").exit_code == 2


def test_text_from_the_file_cannot_drive_the_terminal(tmp_path):
    path = tmp_path / "cases.csv"
    path.write_text("probability,label,condition\n0.9,1,a\x1b]0;b\x07\n", encoding="utf-8")
    assert "\x1b" not in run("calibrate", path).stdout
