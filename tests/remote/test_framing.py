import struct
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pi_jev_demo.remote.framing import Decoder, RemoteError, encode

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
