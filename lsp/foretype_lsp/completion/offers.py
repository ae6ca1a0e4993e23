"""Compares the suggestions that were shown with what the user went on to write."""

import re
from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.completion.fit import splits_word

_MOST_OPEN = 64
_KNOWN_BY = 64  # characters
_LONGEST_WRITTEN = 2000
_SPACE = re.compile(r"\s+")


@dataclass
class _Offer:
    document: Hashable
    offset: int
    tail: int  # characters after the cursor
    before: str = field(repr=False)  # a little text, to know the place by
    text: str = field(repr=False)
    written: str = field(default="", repr=False)  # at its place, when that was last seen

    def follow(self, cursor: Cursor) -> bool:
        """Note what stands at the place now. False once the user has left it."""
        text, end = cursor.text, len(cursor.text) - self.tail
        is_there = cursor.name == self.document and text.endswith(self.before, 0, self.offset)
        if not is_there or not self.offset <= min(cursor.offset, end):
            return False
        # Past the end of what was written, the user can only be stepping over closers.
        if text.find("\n", end, cursor.offset) >= 0 or end - self.offset > _LONGEST_WRITTEN:
            return False
        self.written = text[self.offset : end]
        return text.count("\n", self.offset, cursor.offset) <= self.text.count("\n")

    def verdict(self) -> bool | None:
        """None where the user stopped short of any difference. Spacing is no difference."""
        offered, written = (_SPACE.sub(" ", text).strip() for text in (self.text, self.written))
        if written.startswith(offered):
            return not splits_word(written, len(offered))
        # An editor has closed the brackets of what was typed so far.
        return None if offered.startswith(written.rstrip(" )]}\"'`")) else False


class Offers:
    """A verdict waits until the user leaves the line, so that a slip may be mended first."""

    def __init__(self) -> None:
        self._open: deque[_Offer] = deque(maxlen=_MOST_OPEN)

    def add(self, cursor: Cursor, text: str) -> None:
        offset = cursor.offset
        if not any((it.document, it.offset) == (cursor.name, offset) for it in self._open):
            before = cursor.text[max(0, offset - _KNOWN_BY) : offset]
            self._open.append(_Offer(cursor.name, offset, len(cursor.text) - offset, before, text))

    def verdicts(self, cursor: Cursor) -> Iterator[bool]:
        """For each offer whose place the user has now left, whether it was right."""
        for offer in list(self._open):
            if not offer.follow(cursor):
                self._open.remove(offer)
                if (verdict := offer.verdict()) is not None:
                    yield verdict
