"""Wherever a judge's figures go, its model goes too, and a chat model's are marked as stated."""

import json
from dataclasses import replace

import pytest

from pi_jev_demo import Gate, Jev, Noul, ToolCall, display
from pi_jev_demo.calibration import Costs, calibrate, read_cases
from pi_jev_demo.display.calibration import report_card
from pi_jev_demo.display.views import view
from pi_jev_demo.jev.answers import describe
from pi_jev_demo.jev.backend import Backend
from pi_jev_demo.policies.skills import SkillDecision

CHAT = "live, me/jev-like (stated, not calibrated)"
CALL = ToolCall.bash("rm -rf ./build")


def judge(model, stated=False):
    class Named(Backend):
        def answer(self, request):
            answers = {name: {"type": "noul", "noul": 0.9} for name in request.questions}
            return {"model": model, "stated": stated, "answers": answers}

    return Jev(Named())


JEV, CHATTY = judge("jev-1.14.0"), judge("me/jev-like", stated=True)


def test_a_table_of_two_live_judges_names_both():
    rows = [[each.ask("ls", safe=Noul("Safe?")).safe] for each in (JEV, CHATTY)]
    assert display.table(rows, ["safe"]).label == f"judges: live, jev-1.14.0 and {CHAT}"


def test_a_decision_in_which_a_chat_model_had_a_say_is_marked():
    first, second = Gate(JEV)(CALL), Gate(CHATTY)(CALL)
    for asked in (first.asked + second.asked, second.asked + first.asked):
        record = replace(first, asked=asked).record()
        assert (record["model"], record["stated"]) == ("me/jev-like", True)


@pytest.mark.parametrize(
    ("who", "step"),
    [
        (JEV, "jev"),
        (judge("typesafe/jev"), "jev"),
        (Jev("simulated"), "jev"),
        (CHATTY, "judge"),
        (judge("jev-relay/kev-4b"), "judge"),
        (judge("llama.cpp/OpenJev"), "judge"),
    ],
)
def test_a_timeline_calls_no_other_model_jev(who, step):
    decision = SkillDecision(skill=None, subject="ls", reason="", asked=Gate(who)(CALL).asked)
    assert view(decision).blocks[1].actor == step


def test_a_calibration_names_the_model_of_an_export(tmp_path):
    who = {"judge": "live", "model": "me/jev-like", "stated": True}
    rows = [who | {"probability": p, "label": p > 0.5} for p in (0.1, 0.9)]
    (path := tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert describe(report_card(calibrate(read_cases(path), Costs())).label) == CHAT
