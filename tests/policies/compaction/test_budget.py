import re

import pytest

from cookbook.bench.compaction import read_back
from pi_jev_demo.policies.compaction.compactor import Compactor
from pi_jev_demo.policies.compaction.span import CompactionSettings, Span, size
from pi_jev_demo.policies.compaction.summary import recall


def forms(decision):
    return [call["form"] for call in decision.details["decisions"]]


def test_it_fills_a_third_of_the_span_and_no_more(log, judge):
    span = log.work(60).span()
    decision = Compactor(judge())(span)
    assert 0.98 * span.size / 3 < size(decision.summary) <= span.size / 3
    assert decision.details["stats"]["tokensAfter"] <= decision.details["stats"]["budgetTokens"]


def test_words_stay_verbatim_and_in_order_and_every_call_leaves_a_trace(log, judge):
    log.user("  Keep\tthis\r\nas typed 请保留 ").say("And   this")
    log.call("Edited", "edit", path="src/" + "deep/" * 40 + "a.py", edits=[{"newText": "x" * 900}])
    log.call("noise\n" * 900 + "KeyError: 'total'", error=True, command="pytest")
    log.call(None, command="sleep 100").work(20)
    summary = Compactor(judge(lambda name, state: float(name > "result_t2")))(log.span()).summary
    expected = [
        "  Keep\tthis\r\nas typed 请保留 ",
        "And   this",
        "edit, ok] src/" + "deep/" * 40 + "a.py",
        "bash, error] pytest",
        "KeyError: 'total'",
        "bash, no result] sleep 100",
        *(f"run job {number}" for number in range(20)),
    ]
    places = [summary.index(text) for text in expected]
    assert places == sorted(places)


def test_the_room_goes_to_the_likeliest_even_when_all_are_unlikely(log, judge):
    answer = judge(lambda name, state: 0.2 if name == "result_t3" else 0.1)
    decision = Compactor(answer)(log.work(9).span())
    assert forms(decision)[2] == "keep"
    assert forms(decision)[0] == "trace"
    assert forms(decision)[-1] == "keep", "the newest wins a tie"
    assert "job output 2\n" * 100 in decision.summary


def test_a_kept_write_has_its_whole_body(log, judge):
    body = "def f():\n    return 1\n" * 30
    log.call("Wrote it", "write", path="f.py", content=body).work(9)
    assert body in Compactor(judge(lambda name, _: float(name == "result_t1")))(log.span()).summary


def test_a_result_too_big_for_the_room_keeps_its_head(log, judge):
    decision = Compactor(judge())(log.call("abc" * 5000, command="cat big").span())
    assert forms(decision) == ["truncate"]
    assert "abc" * 100 + "\n[end" in decision.summary
    assert "14700 chars cut" in decision.summary


def test_the_head_of_an_error_does_not_replace_its_cause(log, judge):
    log.call("collecting\n" * 900 + "KeyError: 'total'", error=True, command="pytest")
    decision = Compactor(judge())(log.span())
    assert forms(decision) == ["truncate"]
    assert "KeyError: 'total'" in decision.summary


def test_a_call_with_no_answer_is_kept_first(log, judge):
    decision = Compactor(judge(lambda n, _: None if n == "result_t1" else 0.9))(log.work(9).span())
    assert decision.details["decisions"][0].items() >= {"form": "keep", "missing": True}.items()


def test_the_judge_gets_criteria_and_the_task_from_the_kept_tail(log, judge):
    log.work(5)
    preparation = {"messagesToSummarize": [entry["message"] for entry in log.branch]}
    log.user("Now fix the parser")
    preparation["firstKeptEntryId"] = log.branch[-1]["id"]
    span = Span.from_hook(preparation, log.branch, "Mind the dates")
    decision = Compactor(asked := judge())(span)
    (request,) = asked.requests
    assert request["state"]["task"] == "Mind the dates\nPlease do the job\nNow fix the parser"
    assert all(all(q["criteria"].values()) for q in request["questions"].values())
    assert "Now fix the parser" not in decision.summary


def test_words_may_exceed_the_share_and_then_nothing_is_asked(log, judge):
    decision = Compactor(asked := judge())(log.user("word " * 2000).work(5).span())
    assert "word " * 2000 in decision.summary
    assert (asked.requests, decision.judge) == ([], None)


def test_at_the_cap_results_go_then_traces_then_replies_then_prompts(log, judge):
    for number in range(12):
        log.user(f"prompt-{number:02} " + "u" * 80).say(f"reply-{number:02} " + "a" * 80)
        log.call("r" * 5000, "edit", path=f"change-{number:02}")
        log.call("r" * 5000, command=f"look-{number:02}")
    order = [f"{kind}-{n:02}" for kind in ("look", "change", "reply", "prompt") for n in range(12)]
    losses, compactor = set(), Compactor(judge())
    for window in range(400, 9000, 400):
        summary = compactor(log.span(context_window=window)).summary
        assert size(summary) / 4 < window / 4
        gone = [name for name in order if name not in summary]
        assert gone == order[: len(gone)]
        assert not gone or ("Left out below" in summary and "rrr" not in summary)
        losses.add(len(gone) // 12)
    assert losses >= {0, 1, 2, 3}


def test_one_huge_prompt_does_not_push_out_the_rest(log, judge):
    log.user("first").work(3).user("x" * 50_000)
    summary = Compactor(judge())(log.span(context_window=8000)).summary
    assert "first" in summary
    assert "run job 0" in summary
    assert "user x1" in summary


def test_one_huge_prompt_does_not_end_the_keeping_of_results(log, judge):
    log.user("x" * 50_000)
    for topic in ("parser", "lexer"):
        decision = Compactor(judge())(log.work(9, topic).span(context_window=40_000))
        assert f"{topic} output 8\n" * 100 in decision.summary
        log.compacted(decision.summary, decision.details)


@pytest.mark.parametrize("topic", ["job", "任务"])
def test_twenty_rounds_stay_under_the_cap_and_lose_nothing(log, judge, topic):
    originals = {}
    for number in range(20):
        span = log.work(12, f"{topic}{number}").span(context_window=12_000)
        originals |= {call.id: call.result for call in span.calls}
        decision = Compactor(judge())(span)
        assert size(decision.summary) / 4 < 12_000 / 4
        assert decision.summary.count("This is the conversation itself") == 1
        log.compacted(decision.summary, decision.details)
    assert all(f"Please do the {topic}{number}\n" in decision.summary for number in range(20))
    assert len(originals) == 240
    for id, result in list(originals.items())[::29]:
        assert read_back(log.branch, id).endswith(f"\n{result}")
    left_out = re.search(r"with id (\S+)\]", decision.summary)[1]
    assert originals[next(iter(originals))] in recall(log.branch, left_out)


def test_results_that_were_kept_compete_again_for_the_new_task(log, judge):
    def about_the_task(name, state):
        topic = state["task"].split()[-1]
        return float(topic in state["calls"][name.removeprefix("result_")]["input"])

    compactor = Compactor(judge(about_the_task), CompactionSettings(budget_share=0.5))
    first = compactor(log.work(8, "parser").span())
    second = compactor(log.compacted(first.summary, first.details).work(8, "lexer").span())
    assert "parser output 7\n" * 100 in first.summary
    assert "parser output 7\n" * 100 not in second.summary
    assert "run parser 7" in second.summary
    assert "lexer output 3\n" * 100 in second.summary


def test_a_summary_by_pi_is_carried_through_later_rounds(log, judge):
    log.work(3, "ancient").compacted("Pi wrote this", details=["not", "ours"])
    for topic in ("one", "two"):
        decision = Compactor(judge())(log.work(9, topic).span())
        log.compacted(decision.summary, decision.details)
    assert decision.summary.count("Pi wrote this") == 1
    assert "Please do the one" in decision.summary
    assert "ancient" not in decision.summary


def test_of_a_skill_that_was_loaded_twice_one_copy_stays(log, judge):
    skill = '<skill name="cake">\nBake it.\n</skill>'
    for _ in range(2):
        log.entry(type="custom_message", content=skill).work(2)
    assert Compactor(judge()).draft(log.span()).summary.count("Bake it.") == 1
