"""The one place that decides what text may go to a model, and what may come back from it."""

import asyncio
from collections.abc import Hashable
from dataclasses import replace
from pathlib import PurePath
from typing import Protocol

from foretype_inference.api import ForetypeError, Request
from foretype_lsp.privacy.masks import MASK, is_key_file, is_plain, masked, secret_spans
from foretype_lsp.privacy.named import LINES_ABOVE
from foretype_lsp.privacy.names import is_secret_name

SECRET_FILE = "This file may hold secrets, so it gets no suggestions."
IN_A_SECRET = "The cursor is in what looks like a secret, so it gets no suggestion."
HAS_A_SECRET = "The suggestion held what looks like a secret."
# Characters read past each end of a request, since that end may cut a secret from its name.
_MARGIN = 4000


class Position(Protocol):
    """What the gate needs of a cursor."""

    @property
    def text(self) -> str: ...
    @property
    def offset(self) -> int: ...
    @property
    def names(self) -> tuple[Hashable, ...]: ...


class TextGate:
    """Use it from one event loop; any thread may ask `is_secret`."""

    def __init__(self, patterns: tuple[str, ...] = ()) -> None:
        self.patterns = patterns
        self.doubt = ""  # why the patterns cannot be trusted; nothing passes meanwhile
        self.is_wary = False  # the editor never told its patterns, so only what it asks for passes
        self._known = asyncio.Event()
        self._known.set()

    def expect_news(self) -> None:
        """Hold all text until `know`."""
        self._known.clear()

    def know(self, patterns: tuple[str, ...], doubt: str = "", *, is_wary: bool = False) -> None:
        self.patterns, self.doubt, self.is_wary = patterns, doubt, is_wary
        self._known.set()

    def is_secret(self, *names: Hashable) -> bool:
        texts = (str(name) for name in names if name and isinstance(name, str | PurePath))
        return any(is_secret_name(text, self.patterns) for text in texts)

    async def refusal(self, cursor: Position) -> str:
        """Why nothing of this file may pass, if so."""
        while not self._known.is_set():
            await self._known.wait()
        return self.doubt or self.why_secret(cursor)

    def why_secret(self, cursor: Position) -> str:
        """By the patterns so far. Good for a status; only `refusal` lets text pass."""
        return SECRET_FILE if self.is_secret(*cursor.names) or is_key_file(cursor.text) else ""

    async def screened(self, request: Request, cursor: Position) -> Request:
        """The request as it may be sent. Raises ForetypeError if it may not be."""
        if refusal := await self.refusal(cursor):
            raise ForetypeError(refusal)
        lent = (it for it in request.snippets if not (self.is_wary or self.is_secret(it.path)))
        snippets = tuple(
            it if is_plain(it.text) else replace(it, text=masked(it.text)) for it in lent
        )
        if snippets != request.snippets:
            request = replace(request, snippets=snippets)
        return request if _is_all_plain(request, cursor) else _with_masks(request, cursor)


def _is_all_plain(request: Request, cursor: Position) -> bool:
    """The quick answer for most keys. The text above and below is cut at places that typing
    leaves alone, so that its verdict is remembered."""
    text, suffix = cursor.text, request.suffix
    above, line_break, typed = request.prefix.rpartition("\n")
    resume = text.find(suffix[:32], cursor.offset, cursor.offset + _MARGIN)
    if not (line_break and text.startswith(above, request.offset) and resume >= 0):
        return False
    rest = suffix.partition("\n")[0]
    if not text.startswith(suffix, resume) or (rest == suffix and resume + len(rest) < len(text)):
        return False
    start = max(0, request.offset // _MARGIN - 1) * _MARGIN
    end = len(text) - max(0, (len(text) - resume - len(suffix)) // _MARGIN - 1) * _MARGIN
    parts = text[start : request.offset + len(above)], typed + rest, text[resume + len(rest) : end]
    return all(map(is_plain, parts))


def _with_masks(request: Request, cursor: Position) -> Request:
    text, prefix, suffix = cursor.text, request.prefix, request.suffix
    lead = text[max(0, request.offset - _MARGIN) : request.offset]
    end = text.find(suffix, cursor.offset) + len(suffix)
    around = masked("".join([lead, prefix, suffix, text[end : end + _MARGIN]]))
    middle = len(lead) + len(prefix)
    return replace(
        request, prefix=around[len(lead) : middle], suffix=around[middle : middle + len(suffix)]
    )


def is_in_secret(cursor: Position) -> bool:
    before, after = _lines_around(cursor)
    if _is_plain_after(before, after):
        return False
    return any(start < len(before) <= end for start, end in secret_spans(before + after))


def shows_secret(suggestion: str, cursor: Position, request: Request) -> bool:
    """A model may make a key up, recall one, or copy the mask that stands for one."""
    before, after = _lines_around(cursor)
    is_clear = _is_plain_after(before, suggestion + after)
    spans = [] if is_clear else secret_spans(before + suggestion + after)
    if any(start < len(before) + len(suggestion) and end > len(before) for start, end in spans):
        return True
    if (stars := MASK * 3) not in suggestion:
        return False
    is_lent = any(stars in snippet.text for snippet in request.snippets)
    return is_lent or bool(secret_spans(request.prefix + request.suffix))


def _is_plain_after(before: str, after: str) -> bool:
    above, _, typed = before.rpartition("\n")
    return is_plain(above) and is_plain(typed + after)


def _lines_around(cursor: Position) -> tuple[str, str]:
    """The lines above that may name a value, and the cursor's own."""
    before = cursor.text[max(0, cursor.offset - _MARGIN) : cursor.offset]
    after = cursor.text[cursor.offset : cursor.offset + _MARGIN]
    return "\n".join(before.rsplit("\n", LINES_ABOVE + 1)[-LINES_ABOVE - 1 :]), after.partition(
        "\n"
    )[0]
