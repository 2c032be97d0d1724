import pytest

from cookbook import SAMPLES
from cookbook.bench.compaction import oracle, promises
from pi_jev_demo.errors import InputError
from pi_jev_demo.policies.compaction.comparison import SHARES, compare, strings, windows
from pi_jev_demo.transcript import read_transcript


def test_only_distinctive_strings_count():
    text = "See src/app/main.py. The parseDate and max_width of 3fa9c2d, not Capital or 12345678."
    assert strings(text) == {"src/app/main.py", "parseDate", "max_width", "3fa9c2d"}


def test_a_fact_is_one_that_only_an_old_call_could_have_supplied(log):
    log.user("Look at said_by_user")
    for _ in range(4):
        log.call("seen_everywhere", command="ls")
    log.call(
        "real_fact said_by_user in_the_tail shown_again never_used src/read/again " + "." * 2000
    )
    log.call("in_the_tail " + "." * 2000).call("shown_again")
    log.call("", "read", path="src/read/again")
    log.say("real_fact said_by_user in_the_tail shown_again seen_everywhere").say("." * 8000)
    assert [window.facts for window in windows(log.span().items)] == [{"real_fact"}]


def test_a_transcript_with_no_such_fact_says_so(log, judge):
    with pytest.raises(InputError, match="longer session"):
        compare(log.work(5).branch, judge())


def test_no_policy_gets_more_room_than_another(judge):
    result = compare(read_transcript(SAMPLES / "session.jsonl").branch, judge())
    assert result.windows > 1
    for point in result.points:
        assert point.size <= point.share
        assert point.interval.low <= point.kept / result.facts <= point.interval.high
    for share in SHARES:
        points = result.at(share)
        assert points["drop all"].kept == 0
        assert points["oracle"].kept > points["random"].kept
        assert points["budget"].kept == points["recency"].kept, "equal answers leave only age"


@pytest.mark.parametrize("figures", [promises, oracle])
def test_the_targets_that_need_no_clock_hold_on_the_sample(figures):
    measured = list(figures(read_transcript(SAMPLES / "session.jsonl").branch))
    assert measured
    assert [str(figure) for figure in measured if not figure.ok] == []
