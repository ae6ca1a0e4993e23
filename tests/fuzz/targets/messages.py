"""Any bytes are a message that round-trips and is safe to use, or else a MessageError."""

import math
from dataclasses import is_dataclass
from typing import Literal, get_args, get_origin, get_type_hints

from foretype_inference import api
from foretype_inference.backends import messages
from foretype_inference.backends.messages import Message, MessageError, call_of, decode, encode
from fuzz.json_mutation import mutate  # noqa: F401

_STATE = api.State("loading", "Reading", 0.5)
_BODIES = (
    api.Request("a.py", "x = \ud800", "🙂\n", 8, 1, (api.Snippet("b.py", "b"),), names=("c",)),
    api.ModelOptions(threads=2),
    api.ModelInfo("m", "qwen", True, "cpu", "torch", "int8", 2, 1024, ("A note.",), 9.5),
    *(api.Started(3, 1), api.Piece("x", -0.25), api.Finished("end"), _STATE),
    *(messages.Describe(), messages.Cancel(), messages.Failed("No.")),
    messages.Presence("a", "m", _STATE, 2),
)
assert {type(it) for it in _BODIES} == set(get_args(messages.Body))


def seeds():
    return [encode(Message(7, body)) for body in _BODIES]


def check(data):
    assert 0 <= call_of(data) <= 2**53
    try:
        message = decode(data, "editor" if len(data) % 2 else "worker")
    except MessageError as error:
        assert str(error).endswith(".") and str(error).isprintable() and len(str(error)) < 200
        return
    line = encode(message)
    assert line.isascii() and b"\n" not in line
    assert decode(line) == message
    assert call_of(line) == message.id
    assert _is_a(message, Message)
    if isinstance(message.body, api.Piece):
        message.body.text.encode()
        assert math.exp(message.body.logprob) < 1.01


def _is_a(value, kind):
    if get_origin(kind) is Literal:
        return value in get_args(kind)
    if get_origin(kind) is tuple:
        return type(value) is tuple and all(_is_a(it, get_args(kind)[0]) for it in value)
    if get_args(kind):
        return any(_is_a(value, it) for it in get_args(kind))
    hints = get_type_hints(kind) if is_dataclass(kind) and type(value) is kind else {}
    return type(value) is kind and all(_is_a(getattr(value, k), it) for k, it in hints.items())
