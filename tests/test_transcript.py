import json

import pytest

from cookbook import SAMPLES
from pi_jev_demo import Pi, transcript
from pi_jev_demo.errors import InputError
from pi_jev_demo.transcript import (
    first_kept,
    last_compaction,
    messages_of,
    read_transcript,
    text_of,
)

STAMP = "2026-01-01T00:00:00.000Z"


def said(text, role="user", **fields):
    return {"type": "message", "message": {"role": role, "content": text, **fields}}


def lines(entries, version=3):
    """Entries follow one another unless they name a parent."""
    header = {"type": "session", "id": "s", "timestamp": STAMP, "cwd": "/gone"}
    if version > 1:
        header["version"] = version
        entries = [
            {**entry, "id": f"e{n}", "parentId": entry.get("parentId", f"e{n - 1}" if n else None)}
            for n, entry in enumerate(entries)
        ]
    stamped = [header, *({**entry, "timestamp": STAMP} for entry in entries)]
    return [json.dumps(entry, ensure_ascii=False) for entry in stamped]


@pytest.fixture
def save(tmp_path):
    def write(content):
        path = tmp_path / "session.jsonl"
        path.write_bytes(content if isinstance(content, bytes) else "\n".join(content).encode())
        return path

    return write


def texts(read):
    return [text_of(message) for _, message in messages_of(read.branch)]


def gist(message):
    return message["role"], message.get("summary") or message.get("command") or text_of(message)


def shell(command, **fields):
    return said(None, "bashExecution", command=command, output="out", exitCode=0, **fields)


def compaction(summary, **kept):
    return {"type": "compaction", "summary": summary, "tokensBefore": 9, **kept}


SESSIONS = {
    "format 1": lines(
        [said("a"), said("b"), compaction("S", firstKeptEntryIndex=2), said("h", "hookMessage")], 1
    ),
    "format 2": lines([said("a"), said("left"), {**said("h", "hookMessage"), "parentId": "e0"}], 2),
    "format 3": lines(
        [
            said("a"),
            said("kept twice"),
            compaction("first", firstKeptEntryId="e1"),
            said("abandoned"),
            {"type": "branch_summary", "summary": "tried", "fromId": "e3", "parentId": "e2"},
            said([{"type": "text", "text": "see"}, {"type": "image", "data": "", "mimeType": ""}]),
            compaction("second", firstKeptEntryId="e1"),
            shell("ls"),
            shell("cat diary", excludeFromContext=True),
            {"type": "custom_message", "customType": "x", "content": "skill", "display": False},
            {"type": "custom", "customType": "x", "data": 1},
            said("replaced"),
            said("omitted"),
            {"type": "context_edit", "targetId": "e11", "replacement": {"content": "new"}},
            {"type": "context_edit", "targetId": "e12", "replacement": None},
            said(None),
        ]
    ),
    "nothing kept": lines([said("a"), compaction("S", firstKeptEntryId="e1"), said("b")]),
}


def context_of(path):
    read = read_transcript(path)
    last = last_compaction(read.branch)
    ours = [("compactionSummary", last["summary"])] if last else []
    ours += [gist(m) for at, m in messages_of(read.branch) if at >= first_kept(read.branch, last)]
    assert len(ours) > 1 and not read.warnings
    return ours


def context_in(pi):
    return [gist(message) for message in pi.messages() if not message.get("excludeFromContext")]


def test_the_context_is_the_one_that_pi_builds(save):
    sample = (SAMPLES / "session.jsonl").read_text("utf-8").splitlines()
    before = (path := save(SESSIONS["format 1"])).read_bytes()
    with Pi("real", session=path) as pi:
        assert context_of(path) == context_in(pi)
        assert path.read_bytes() == before, "Pi migrates a copy"
        for header, *entries in [*SESSIONS.values(), sample]:
            path = save([json.dumps(json.loads(header) | {"cwd": str(pi.workspace)}), *entries])
            ours = context_of(path)
            pi.command("switch_session", sessionPath=str(path))
            assert ours == context_in(pi)


@pytest.mark.parametrize("version", [1, 3])
def test_a_torn_line_costs_only_itself(save, version):
    content = lines([said("a"), said("b"), said("c")], version)
    content[2] = content[2][:30]
    read = read_transcript(save(content))
    assert texts(read) == ["a", "c"]
    assert "line 3: not a whole entry" in read.warnings[0]


def test_joined_lines_are_both_read(save):
    header, first, second = lines([said('a {"type":"message"'), said("b")])
    read = read_transcript(save([header, first + second]))
    assert texts(read) == ['a {"type":"message"', "b"]
    assert read.warnings == ("session.jsonl, line 2: 2 entries were joined; all were read",)


def test_an_entry_written_after_half_a_character_is_read(save):
    header, first, second = (line.encode() for line in lines([said("中文"), said("b")]))
    read = read_transcript(save(header + b"\n" + first[: first.index("文".encode()) + 1] + second))
    assert texts(read) == ["b"]
    assert any("line 2: a torn entry" in warning for warning in read.warnings)


def test_a_bom_crlf_blank_lines_and_unicode_separators_change_nothing(save):
    content = "\ufeff" + "\r\n\r\n".join(lines([said("a\u2028b\x85c")]))
    read = read_transcript(save(content.encode()))
    assert (texts(read), read.warnings) == (["a\u2028b\x85c"], ())


@pytest.mark.parametrize(
    "bad",
    [
        "[]",
        "[" * 100_000,
        '{"type": "message", "id": "x"}',
        '{"type": "message", "id": "x", "message": {"role": "user", "content": 5}}',
        '{"type": "message", "message": {"role": "user", "content": [{"type": "text"}]}}',
        '{"type": "message", "id": "x", "message": {"role": "toolResult"}}',
        '{"type": "context_edit", "id": "x", "targetId": "e0", "replacement": 5}',
        '{"type": "compaction", "id": "x"}',
        '{"type": "label", "id": "e0"}',
        '{"type": "label"}',
    ],
    ids=lambda bad: bad[-40:],
)
def test_a_misshapen_entry_is_skipped_with_its_line(save, bad):
    read = read_transcript(save([*lines([said("a")]), bad]))
    assert texts(read) == ["a"]
    assert "line 3" in read.warnings[0]


def test_format_1_entries_under_the_header_of_a_fork_are_read(save):
    read = read_transcript(save(lines([]) + lines([said("a"), said("b")], version=1)[1:]))
    assert (texts(read), read.warnings) == (["a", "b"], ())


def test_a_loop_of_parents_ends(save):
    read = read_transcript(save(lines([{**said("a"), "parentId": "e1"}, said("b")])))
    assert texts(read) == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a Pi session"),
        (lines([said("a")])[1:], "not a Pi session"),
        ("\n".join(lines([])).encode("utf-16"), "UTF-8"),
        (lines([], version=4), "format '4'"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(save, content, cause):
    with pytest.raises(InputError, match=cause):
        read_transcript(save(content))


def test_a_missing_or_oversized_file_says_why(save, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="Cannot read"):
        read_transcript(tmp_path / "none.jsonl")
    monkeypatch.setattr(transcript, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="over the limit"):
        read_transcript(save(lines([])))
