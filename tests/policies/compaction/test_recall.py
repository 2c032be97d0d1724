import json

import pytest

from cookbook.bench.compaction import read_back
from pi_jev_demo.errors import InputError
from pi_jev_demo.policies.compaction.summary import PAGE_CHARS, recall, summarize


@pytest.mark.parametrize(
    "result",
    ["", " \r\n\t\n", "\x00\x1b[31m\u2028中文🙂", "half an emoji \ud83d", "ab\n" * PAGE_CHARS],
    ids=["empty", "blank", "control", "surrogate", "pages"],
)
def test_a_result_comes_back_exactly_in_bounded_pages(log, result):
    (call,) = log.call(result, command="cat x").span().calls
    assert read_back(log.branch, call.id) == f"command: cat x\n[result]\n{result}"
    assert len(recall(log.branch, call.id)) < PAGE_CHARS + 100


def test_ids_are_distinct_and_last_through_compactions_and_new_entry_ids(log):
    log.call("one", command="date").call("two", command="date").call("one", command="date")
    ids = [call.id for call in log.span().calls]
    (later,) = log.compacted("Summary").call("one", command="date").span().calls
    assert len({*ids, later.id}) == 4
    renumbered = [{**entry, "id": f"new-{entry['id']}"} for entry in log.branch]
    assert [read_back(renumbered, id)[-3:] for id in ids] == ["one", "two", "one"]


def test_ids_do_not_depend_on_the_order_of_keys(log):
    log.call("ok", "write", path="a", content="b")
    resorted = json.loads(json.dumps(log.branch, sort_keys=True))
    assert "page 1 of 1" in recall(resorted, log.span().calls[0].id)


def test_parallel_calls_find_their_own_results(log):
    calls = [{"type": "toolCall", "id": n, "name": "read", "arguments": {"path": n}} for n in "abc"]
    log.message("assistant", content=[{"type": "thinking", "thinking": "hmm"}, *calls])
    log.message("toolResult", toolCallId="c", content=[{"type": "image", "data": "AAAA"}])
    log.message("toolResult", toolCallId="a", content="A")
    log.message("toolResult", toolCallId="lost", toolName="grep", content="orphan")
    log.message("bashExecution", command="false", output="", exitCode=1)
    assert [(call.tool, call.result, call.status) for call in log.span().items] == [
        ("read", "A", "ok"),
        ("read", None, "no result"),
        ("read", "[image]", "ok"),
        ("grep", "orphan", "ok"),
        ("bash", "", "error"),
    ]


def test_a_summary_that_was_cut_can_be_read_back(log):
    (previous,) = log.compacted("What Pi wrote").span().previous
    assert read_back(log.work(1).compacted("Later").branch, previous.id) == "What Pi wrote"


def test_search_needs_every_word_and_lists_the_newest_first(log):
    log.work(25).call("job output 3", "jev_recall", query="job output")
    first = recall(log.branch, query="JOB output").splitlines()
    assert first[0] == "[25 found, newest first; read one by its id] page 1 of 3"
    assert len(first) == 11
    assert log.span().calls[24].id in first[1]
    assert len(recall(log.branch, query="job output", page=3).splitlines()) == 6
    assert "Nothing" in recall(log.branch, query="job .*")


def test_what_the_user_kept_from_the_model_cannot_be_recalled(log):
    log.message("bashExecution", command="cat diary", output="private", excludeFromContext=True)
    log.user("private too").entry(type="context_edit", targetId="e1", replacement=None)
    log.user("private again").entry(
        type="context_edit", targetId="e3", replacement={"content": "-"}
    )
    assert "Nothing" in recall(log.branch, query="private")


@pytest.mark.parametrize(
    ("arguments", "reply"),
    [
        ({}, "Give `id`"),
        ({"query": " "}, "Give `id`"),
        ({"query": "a " * 21}, "up to 20 words"),
        ({"id": "nope"}, "Search with `query`"),
        ({"id": ".."}, "Search with `query`"),
        ({"query": "job", "page": 0}, "from 1"),
        ({"query": "job", "page": 9}, "the last is page 1"),
    ],
)
def test_a_mistake_is_explained_to_the_model(log, arguments, reply):
    assert reply in recall(log.work(1).branch, **arguments)


def test_a_misspelt_form_is_an_error(log):
    span = log.work(1).span()
    with pytest.raises(InputError, match="keep, truncate, trace, drop"):
        summarize(span, {span.calls[0].id: "delete"})
