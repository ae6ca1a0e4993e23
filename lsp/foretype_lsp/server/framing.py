"""From the editor's bytes to JSON messages, within stated limits and never out of step."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from foretype_inference.user_files import MAX_NESTING

MAX_HEADER_BYTES = 8 * 2**10
MAX_MESSAGE_BYTES = 64 * 2**20
MAX_STRUCTURE_BYTES = 4 * 2**20  # outside strings, where each byte can cost a hundred in memory

# JSON has no raw line break inside a string, so this never matches in a document's text.
_LENGTH = re.compile(rb"content-length:[ \t]{0,9}(\d{1,30})[ \t]{0,9}\r?\n", re.IGNORECASE)
_BLANK_LINE = re.compile(rb"\n\r?\n")
_OVERLAP = 80  # bytes, more than either of those
_ENDS = 8192  # bytes at each end of a message, where the fields beside its text are
_FIELD = re.compile(rb"""[{,]\s*"(id|method|uri)"\s*:\s*(-?\d{1,18}(?=\D)|"(?:[^"\\]|\\.)*+")""")


@dataclass(frozen=True)
class Refused:
    reason: str
    fields: dict[str, Any]  # its id, method and document's address, as far as they were seen


def messages(read: Callable[[], bytes]) -> Iterator[dict[str, Any] | Refused]:
    """Until `read` gives nothing."""
    stream = _Stream(read)
    with suppress(EOFError):
        while True:
            stray, header, length = stream.header()
            if stray:
                yield Refused("A message has a missing or wrong Content-Length.", _fields(stray))
            if length > MAX_MESSAGE_BYTES:
                reason = f"A message is larger than the limit of {MAX_MESSAGE_BYTES >> 20} MiB."
                yield Refused(reason, {})  # at once, since the length may be a lie
                yield from (Refused(reason, it) for it in map(_fields, stream.skip(length)) if it)
            elif len(body := stream.body(length)) < length:
                yield Refused("A message is shorter than its Content-Length.", _fields(body))
            elif header > MAX_HEADER_BYTES:
                reason = f"A header is larger than the limit of {MAX_HEADER_BYTES >> 10} KiB."
                yield Refused(reason, _fields(body))
            else:
                yield _parsed(body)
            body = bytearray()  # or a large one would be held while the editor is quiet


class _Stream:
    def __init__(self, read: Callable[[], bytes]) -> None:
        self._read = read
        self._data = bytearray()

    def header(self) -> tuple[bytes, int, int]:
        """The ends of any JSON that came before it, its own size, and that of the body."""
        passed, before, found = self._find(_LENGTH)
        stray, length = passed if b"}" in passed else b"", int(found[1])
        del self._data[: found.end() - 1]
        _, after, found = self._find(_BLANK_LINE)
        del self._data[: found.end()]
        return stray, after + (0 if stray else before), length

    def body(self, length: int) -> bytearray:
        """Less, if the next header comes first."""
        seen = 0
        while (end := self._next_header(seen, length)) is None and len(self._data) < length:
            seen = len(self._data)
            self._fill()
        body = self._data[: length if end is None else end]
        del self._data[: len(body)]
        return body

    def skip(self, length: int) -> Iterator[bytes]:
        """Pass over a body, and give only its two ends."""
        if not self._data:
            self._fill()
        head = self._data[: min(_ENDS, length)]
        yield bytes(head[: self._next_header(0, length)])
        seen, is_past_head = 0, False
        while (end := self._next_header(seen, length)) is None and len(self._data) < length:
            dropped = max(0, len(self._data) - _ENDS)
            del self._data[:dropped]
            length, seen, is_past_head = length - dropped, len(self._data), dropped > 0
            self._fill()
        end = length if end is None else end
        if is_past_head:
            yield bytes(self._data[max(0, end - _ENDS) : end])
        del self._data[:end]

    def _next_header(self, seen: int, length: int) -> int | None:
        start, end = max(0, seen - _OVERLAP), length + _OVERLAP
        found = self._data.find(b"\n", start, end) >= 0 and _LENGTH.search(self._data, start, end)
        return found.start() if found and found.start() < length else None

    def _find(self, pattern: re.Pattern[bytes]) -> tuple[bytes, int, re.Match[bytes]]:
        """The two ends of what comes before a match, the size of that, and the match."""
        passed, dropped = bytearray(), 0
        while not (found := pattern.search(self._data)):
            dropped += max(0, len(self._data) - _OVERLAP)
            passed += self._data[:-_OVERLAP]
            del self._data[:-_OVERLAP], passed[_ENDS:-_ENDS]
            self._fill()
        return bytes(passed + self._data[: found.start()]), dropped + found.start(), found

    def _fill(self) -> None:
        if not (data := self._read()):
            raise EOFError
        self._data += data


def _parsed(body: bytearray) -> dict[str, Any] | Refused:
    reason = f"A message is nested deeper than the limit of {MAX_NESTING}."
    try:
        if len(body) > MAX_STRUCTURE_BYTES and _has_too_much_structure(body):
            reason = f"A message is past the limit of {MAX_STRUCTURE_BYTES >> 20} MiB outside text."
        elif not isinstance(message := json.loads(body), dict):
            reason = "A message is not a JSON object."
        elif not _is_too_deep(message):
            return message
    except RecursionError:
        pass
    except ValueError:
        reason = "A message is not JSON in UTF-8."
    return Refused(reason, _fields(body))


def _has_too_much_structure(body: bytearray) -> bool:
    plain = bytes(body).replace(b"\\\\", b"").replace(b'\\"', b"")
    quotes = plain.count(b'"')
    if quotes > MAX_STRUCTURE_BYTES // 4:
        return True
    return quotes + sum(map(len, plain.split(b'"')[::2])) > MAX_STRUCTURE_BYTES


def _is_too_deep(message: dict[str, Any]) -> bool:
    level: list[Any] = [message]
    for _ in range(MAX_NESTING):
        inside = (it.values() if isinstance(it, dict) else it for it in level)
        if not (level := [it for items in inside for it in items if isinstance(it, dict | list)]):
            return False
    return True


def _fields(body: bytes | bytearray) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for part in (body[:_ENDS], body[-_ENDS:]):
        for found in _FIELD.finditer(part):
            with suppress(ValueError):
                fields.setdefault(found[1].decode(), json.loads(found[2]))
    return fields
