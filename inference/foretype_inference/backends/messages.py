"""The one format in which a client and a worker talk: a JSON object on one line.

    {"version": 2, "id": 7, "type": "Finished", "body": {"reason": "end", "logprob": -0.5}}

The client numbers its calls, and each reply carries the number of the call that it answers.

    Request    is answered by Started, any Pieces and Finished, or at any point by Failed
    Describe   is answered by ModelInfo once the model is ready, or by Failed
    Cancel     ends the call of that number, and is not answered

A State, a Presence, or the ModelOptions that start a private worker, belongs to no call.
"""

import json
import math
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, is_dataclass
from typing import Any, Literal, get_args, get_origin

import cattrs

from foretype_inference.api import (
    Event,
    ForetypeError,
    ModelInfo,
    ModelOptions,
    Piece,
    Request,
    State,
)

VERSION = 2
NO_CALL = 0
LONGEST_MESSAGE = 2**20  # bytes, through a broker
TOO_LONG = "The request is larger than the worker's limit of 1 MiB."

# A number's lowest and highest value, by the name of its field. NaN is in no range.
_USUAL_RANGE = 0, 2**53
_RANGES: dict[str, tuple[float, float]] = {
    "logprob": (-math.inf, 0.001),  # rounding can leave a certain token just above 0
    "threshold": (0, 1),
    "token_budget": (1, 2**24),
}
_SURROGATE = re.compile(r"[\ud800-\udfff]")


@dataclass(frozen=True)
class Describe:
    pass


@dataclass(frozen=True)
class Cancel:
    pass


@dataclass(frozen=True)
class Failed:
    message: str


@dataclass(frozen=True)
class Presence:
    """What a team's worker tells every editor."""

    name: str  # the same for as long as the worker runs
    model: str
    state: State
    editors: int


Body = Request | Describe | Cancel | ModelOptions | Event | ModelInfo | State | Presence | Failed


@dataclass(frozen=True)
class Message:
    id: int
    body: Body


Send = Callable[[Message], None]
Side = Literal["editor", "worker"]


class MessageError(ForetypeError):
    """The other side broke the format. Never quotes the message, which may hold source text."""


@dataclass(frozen=True)
class _Envelope:
    version: int
    id: int
    type: str
    body: Any


_TYPES: dict[str, type[Body]] = {kind.__name__: kind for kind in get_args(Body)}


def encode(message: Message) -> bytes:
    """ASCII with no line break, so that lone surrogates survive and a newline can frame it."""
    envelope = _Envelope(VERSION, message.id, type(message.body).__name__, message.body)
    return json.dumps(asdict(envelope), separators=(",", ":")).encode()


def decode(data: bytes, sender: Side = "worker") -> Message:
    reader: Side = "editor" if sender == "worker" else "worker"
    try:
        fields = json.loads(data)
        version = _exactly(fields["version"], int)
        if not 0 <= version < 2**31:
            raise ValueError(version)
        if version != VERSION:
            raise _behind(reader, sender) if version > VERSION else _behind(sender, reader)
        envelope = _converter.structure(fields, _Envelope)
        body = _exactly(envelope.body, dict)
        message = Message(envelope.id, _converter.structure(body, _TYPES[envelope.type]))
    except (ValueError, TypeError, KeyError, RecursionError, cattrs.BaseValidationError) as error:
        # A field can be added with no new version, and only a newer side knows of it.
        if isinstance(error, ExceptionGroup) and error.subgroup(cattrs.ForbiddenExtraKeysError):
            raise _behind(reader, sender) from None
        raise MessageError("A message is not in Foretype's format.") from None
    _check_values(message)
    return message


def call_of(data: bytes) -> int:
    """The call that a message seems to be, for refusing one that is not to be parsed."""
    found = re.search(rb'"id" ?: ?(\d{1,16})\b', data[:128])
    return int(found[1]) if found and int(found[1]) <= _USUAL_RANGE[1] else NO_CALL


def _behind(older: Side, newer: Side) -> MessageError:
    return MessageError(
        f"The {older} runs an older Foretype than the {newer}; "
        f"upgrade Foretype on the {older}'s machine, and restart the {older}."
    )


def _check_values(record: object) -> None:
    """Refuse what has the right type, but would break its reader."""
    for name, value in vars(record).items():
        lowest, highest = _RANGES.get(name, _USUAL_RANGE)
        if isinstance(value, int | float) and not lowest <= value <= highest:
            raise MessageError(f"A message's {name} is out of range.")
        if is_dataclass(value):
            _check_values(value)
    if isinstance(record, Piece) and _SURROGATE.search(record.text):
        raise MessageError("A message's text has half of a character.")
    if isinstance(record, Failed) and not record.message:
        raise MessageError("A message tells of a failure without its cause.")


def _exactly(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise TypeError(kind)
    return value


def _number(value: Any, _: type) -> float:
    return value if type(value) is float else float(_exactly(value, int))


def _is_tuple(kind: object) -> bool:
    return get_origin(kind) is tuple


def _tuple(value: Any, kind: type) -> tuple[Any, ...]:
    return tuple(_converter.structure(item, get_args(kind)[0]) for item in _exactly(value, list))


# Left alone, cattrs converts: it would read 5 as "5", and "ab" as ("a", "b").
_converter = cattrs.Converter(forbid_extra_keys=True)
_converter.register_structure_hook(str, _exactly)
_converter.register_structure_hook(int, _exactly)  # and bool, its subclass
_converter.register_structure_hook(float, _number)
_converter.register_structure_hook_func(_is_tuple, _tuple)
