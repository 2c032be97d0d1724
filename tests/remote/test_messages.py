import json
import re
import struct
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pi_jev_demo.remote.framing import Decoder, RemoteError, encode
from pi_jev_demo.remote.messages import EXAMPLES, id_of, parse_command, parse_hello


@pytest.mark.parametrize(
    ("value", "names"),
    [
        ([], "an object such as"),
        ({"id": 1}, "type"),
        ({"type": "dance", "id": 1}, "prompt, steer"),
        ({"type": [], "id": 1}, "prompt, steer"),
        ({"type": "list"}, "id"),
        ({"type": "list", "id": True}, "list.id: must be an integer, or a string"),
        ({"type": "attach", "id": 1}, "session"),
        ({"type": "prompt", "id": 1, "session": "s1", "text": 3}, "text"),
        ({"type": "prompt", "id": 1, "session": "s1", "text": " \n"}, "text: must not be blank"),
        ({"type": "prompt", "id": 1, "session": "s1", "text": "\ud83d"}, "text"),
        ({"type": "answer", "id": 1, "session": "s1", "question": "q1", "allow": "no"}, "allow"),
    ],
)
def test_an_invalid_command_names_what_is_wrong(value, names):
    with pytest.raises(RemoteError, match=names) as caught:
        parse_command(value)
    assert caught.value.code == "bad_message"


@pytest.mark.parametrize("type", EXAMPLES)
def test_an_error_shows_a_message_that_would_have_worked(type):
    parse = parse_hello if type == "hello" else parse_command
    with pytest.raises(RemoteError) as caught:
        parse({"type": type, "sessionId": "s1", "message": "hi"})
    advised = json.loads(re.search(r"Send (\{.*\})", str(caught.value))[1])
    assert parse(advised).type == type


def test_unknown_fields_are_ignored():
    command = parse_command({"type": "list", "id": "a", "colour": "red"})
    assert command.wire() == {"type": "list", "id": "a"}


def test_an_id_is_recovered_from_an_invalid_command_only_if_it_is_valid_itself():
    values = [{"id": 0}, {"id": "x"}, {"id": [1]}, {"id": "x" * 200}, 7]
    assert [id_of(value) for value in values] == [0, "x", None, None, None]


def test_a_token_reaches_no_error_and_no_repr():
    with pytest.raises(RemoteError) as caught:
        parse_hello({"type": "hello", "token": "s3cret"})
    hello = parse_hello({"type": "hello", "version": 1, "token": "s3cret"})
    assert "s3cret" not in f"{caught.value} {hello!r}"


VALUES = [{"text": "请计算 1 + 2 🙂"}, {}, None, ["line\nbreak", "\u2028"]]


def test_a_frame_is_a_big_endian_count_of_bytes_then_utf8():
    assert encode({"a": "请"}) == b'\x00\x00\x00\x0b{"a":"\xe8\xaf\xb7"}'


@given(st.lists(st.integers(0, 100)))
def test_frames_survive_being_split_and_joined_anywhere(cuts):
    stream, decoder = b"".join(map(encode, VALUES)), Decoder()
    edges = [0, *sorted(cuts), len(stream)]
    pieces = [stream[start:end] for start, end in pairwise(edges)]
    assert [value for piece in pieces for value in decoder.feed(piece)] == VALUES
    assert decoder.pending == 0


def test_an_oversize_length_is_refused_before_any_body_comes():
    assert list(Decoder(limit=4).feed(encode("ab"))) == ["ab"]
    with pytest.raises(RemoteError, match="5 bytes; the limit is 4"):
        list(Decoder(limit=4).feed(struct.pack(">I", 5)))


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b'"\xff"', "{}".encode("utf-16"), b"[" * 200_000, b"1" * 5000],
    ids=["empty", "cut", "not utf-8", "utf-16", "deep", "long number"],
)
def test_a_body_that_is_not_json_is_an_error_after_the_good_frames_before_it(body):
    frames = Decoder().feed(encode(1) + struct.pack(">I", len(body)) + body)
    assert next(frames) == 1
    with pytest.raises(RemoteError, match="not UTF-8 JSON"):
        next(frames)


def test_half_an_emoji_does_not_spoil_a_frame():
    assert list(Decoder().feed(encode("cut \ud83d"))) == ["cut ?"]
