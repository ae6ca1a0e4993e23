import json
import math

import pytest

from foretype_inference.api import Finished, ModelInfo, ModelOptions, Piece, Request, Started, State
from foretype_inference.backends.messages import (
    Cancel,
    Describe,
    Failed,
    Message,
    MessageError,
    call_of,
    decode,
    encode,
)

REQUEST = Request("a.py", "secret\n\ud800", "🙂", max_lines=1)
INFO = ModelInfo("m", "qwen", True, "cpu", "torch", "int8", 2, 1024, ("A note.",))
PIECE = Piece("x", -0.25)


@pytest.mark.parametrize(
    "body",
    [
        *(REQUEST, Describe(), Cancel(), ModelOptions(threads=2)),
        *(Started(3, 1), PIECE, Finished("end"), INFO, State("loading", "x", 1), Failed("No.")),
    ],
)
def test_every_message_survives_on_one_line(body):
    data = encode(Message(7, body))
    assert b"\n" not in data
    assert decode(data) == Message(7, body)


@pytest.mark.parametrize(("number", "call"), [(7, 7), (2**53, 2**53), (2**53 + 1, 0), (10**20, 0)])
def test_any_call_that_can_be_made_can_be_refused_unparsed(number, call):
    assert call_of(encode(Message(number, REQUEST))) == call


def test_the_format_on_the_wire():
    data = b'{"version":2,"id":7,"type":"Finished","body":{"reason":"end","logprob":-0.25}}'
    assert encode(Message(7, Finished("end", -0.25))) == data


@pytest.mark.parametrize(
    ("body", "change"),
    [
        (REQUEST, {"prefix": 5}),
        (REQUEST, {"prefix": None}),
        (REQUEST, {"max_tokens": "5"}),
        (REQUEST, {"max_tokens": True}),
        (REQUEST, {"max_lines": 1.5}),
        (REQUEST, {"extra": "secret"}),
        (REQUEST, {"max_tokens": -1}),
        (REQUEST, {"offset": 10**400}),
        (REQUEST, {"threshold": math.nan}),
        (PIECE, {"logprob": "0"}),
        (PIECE, {"logprob": 800.0}),
        (PIECE, {"text": "secret\ud800"}),
        (State("loading", "x"), {"fraction": math.inf}),
        (Failed("No."), {"message": ""}),
        (INFO, {"token_budget": 0}),
        (PIECE, {"logprob": 10**400}),
        (INFO, {"notes": "ab"}),
        (INFO, {"notes": [1]}),
        (INFO, {"infill": 1}),
        (Finished("end"), {"reason": "bored"}),
        (Cancel(), {"extra": 1}),
    ],
)
def test_a_wrong_field_is_refused_without_quoting_it(body, change):
    fields = json.loads(encode(Message(1, body)))
    fields["body"] |= change
    with pytest.raises(MessageError) as raised:
        decode(json.dumps(fields).encode())
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "data",
    [
        *(b"", b"\xff", b"null", b"[]", b"{}", b'{"version":true}'),
        pytest.param(b"[" * 100_000, id="deep"),
        pytest.param(b'{"version":%d}' % 10**400, id="huge version"),
        b'{"version":2,"id":"1","type":"Cancel","body":{}}',
        b'{"version":2,"id":1,"type":"Message","body":{}}',
        b'{"version":2,"id":1,"type":"Cancel","body":[]}',
        b'{"version":2,"id":1,"type":"Request","body":{}}',
    ],
)
def test_anything_else_is_refused(data):
    with pytest.raises(MessageError, match="not in Foretype's format"):
        decode(data)


@pytest.mark.parametrize(
    ("version", "sender", "older"),
    [
        (1, "worker", "worker"),
        (1, "editor", "editor"),
        (3, "worker", "editor"),
        (3, "editor", "worker"),
    ],
)
def test_another_version_names_the_side_to_upgrade_whatever_its_shape(version, sender, older):
    with pytest.raises(MessageError, match=f"upgrade Foretype on the {older}'s machine"):
        decode(b'{"version": %d,"new":[]}' % version, sender)


@pytest.mark.parametrize(
    ("body", "change", "sender", "older"),
    [
        (REQUEST, {"new": 1}, "editor", "worker"),
        (REQUEST, {"snippets": [{"path": "", "text": "", "new": 1}]}, "editor", "worker"),
        (INFO, {"new": 1}, "worker", "editor"),
    ],
)
def test_an_unknown_field_names_the_side_to_upgrade(body, change, sender, older):
    fields = json.loads(encode(Message(1, body)))
    fields["body"] |= change
    with pytest.raises(MessageError, match=f"upgrade Foretype on the {older}'s machine"):
        decode(json.dumps(fields).encode(), sender)
