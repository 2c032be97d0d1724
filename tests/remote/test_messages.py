import json
import re

import pytest

from pi_jev_demo.remote.framing import RemoteError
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
