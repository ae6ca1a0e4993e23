"""Compares the suggestions that were shown with what the user went on to write."""

import re
from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from foretype_lsp.completion.closers import splits_word
from foretype_lsp.completion.cursor import Cursor

_MOST_OPEN = 64
_KNOWN_BY = 64  # characters
_LONGEST_WRITTEN = 2000
_SPACE_BY_A_SIGN = re.compile(r"(?<!\w) | (?!\w)")


@dataclass
class _Offer:
    document: Hashable
    offset: int
    tail: int  # characters after the cursor
    before: str = field(repr=False)  # a little text, to know the place by
    text: str = field(repr=False)
    written: str = field(default="", repr=False)  # at its place, when that was last seen
    is_finished: bool = False  # the user has pressed Enter where the offer had no more lines

    def follow(self, cursor: Cursor) -> bool:
        """Note what stands at the place now. False once the user has left it."""
        text, end = cursor.text, len(cursor.text) - self.tail
        is_there = cursor.name == self.document and text.endswith(self.before, 0, self.offset)
        if not is_there or not 0 <= end - self.offset <= _LONGEST_WRITTEN:
            return False
        if not self.offset <= cursor.offset <= end + _LONGEST_WRITTEN:
            return False
        *lines, last = text[self.offset : cursor.offset].split("\n")
        if len(lines) <= self.text.count("\n"):
            self.written = text[self.offset : end]
            return True
        has_grown = end - self.offset > len(self.written)
        if has_grown and not last.strip() and text.count("\n", end, cursor.offset) <= 1:
            self.written, self.is_finished = "\n".join(lines), True
        return False

    def verdict(self) -> bool | None:
        """None where the user broke off short of any difference. Spacing is no difference."""
        offered, written = (
            _SPACE_BY_A_SIGN.sub("", " ".join(text.split())) for text in (self.text, self.written)
        )
        if written.startswith(offered):
            return not splits_word(written, len(offered))
        # An editor has closed the brackets of what was typed so far.
        is_on_the_way = offered.startswith(written.rstrip(")]}\"'`"))
        return None if not written or (is_on_the_way and not self.is_finished) else False


class Offers:
    """A verdict waits until the user leaves the line, so that a slip may be mended first."""

    def __init__(self) -> None:
        self._open: deque[_Offer] = deque(maxlen=_MOST_OPEN)

    def add(self, cursor: Cursor, text: str, replaced: int = 0) -> None:
        """It takes the place of any earlier offer there, as for another item of a popup."""
        offset = cursor.offset
        for earlier in [
            it for it in self._open if (it.document, it.offset) == (cursor.name, offset)
        ]:
            self._open.remove(earlier)
        before = cursor.text[max(0, offset - _KNOWN_BY) : offset]
        tail = len(cursor.text) - offset - replaced
        self._open.append(_Offer(cursor.name, offset, tail, before, text))

    def verdicts(self, cursor: Cursor) -> Iterator[bool]:
        """For each offer whose place the user has now left, whether it was right."""
        for offer in list(self._open):
            if not offer.follow(cursor):
                self._open.remove(offer)
                if (verdict := offer.verdict()) is not None:
                    yield verdict
