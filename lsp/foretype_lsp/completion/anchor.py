"""The point at which a prompt is split, which stays put while the user types on."""

import re
from dataclasses import dataclass, field
from typing import Self

from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.completion.place import Place
from foretype_lsp.syntax.reading import CLOSER_OF

# What editors add after the cursor by themselves: closers, and the line that Enter moves them to.
_ADDED = re.compile(r"""[)\]}>"'`;,\s]{0,200}""")
_LAST_WORD = re.compile(r"[ \t]*\S*[ \t]*\Z")
_PAIRS = {**CLOSER_OF, "<": ">", '"': '"', "'": "'", "`": "`"}
_LONGEST_WORD = 32
_KNOWN_BY = 64  # characters


def added_after(cursor: Cursor, tail: int) -> str | None:
    """What an editor put between the cursor and the file's last `tail` characters, or None."""
    added = _ADDED.fullmatch(cursor.text, cursor.offset, max(0, len(cursor.text) - tail))
    return added[0] if added and len(cursor.text) - tail >= cursor.offset else None


@dataclass(frozen=True)
class Anchor:
    """The model is asked for the text from `offset` up to the file's last `tail` characters."""

    offset: int
    tail: int
    before: str = field(repr=False)  # a little text from each side, to know the place by
    after: str = field(repr=False)
    closers: str  # those just after the cursor when it was set, which the suffix leaves out

    @classmethod
    def at_word(cls, cursor: Cursor, place: Place) -> Self:
        """As near to the family's own order as healing allows."""
        word = _LAST_WORD.search(place.typed.removesuffix(cursor.selected)[-_LONGEST_WORD:])
        assert word
        return cls._before(cursor, place, len(word[0]))

    @classmethod
    def at_line(cls, cursor: Cursor, place: Place) -> Self:
        """With room to backspace."""
        return cls._before(cursor, place, len(place.typed.removesuffix(cursor.selected)))

    @classmethod
    def _before(cls, cursor: Cursor, place: Place, distance: int) -> Self:
        text, offset = cursor.text, cursor.offset - distance
        resume = cursor.offset + len(place.closing_run)
        before, after = text[max(0, offset - _KNOWN_BY) : offset], text[resume : resume + _KNOWN_BY]
        return cls(offset, len(text) - resume, before, after, place.closing_run)

    def keeps_suffix(self, cursor: Cursor) -> bool:
        is_there = cursor.text.startswith(self.after, len(cursor.text) - self.tail)
        added = added_after(cursor, self.tail) if is_there else None
        if added is None or added[-1:].isspace() or ";" in added or "," in added:
            return False
        # The file's own closers come to lie after the cursor when a line is opened above them.
        typed = cursor.text[self.offset : cursor.offset]
        return all(
            added.count(closer) <= self.closers.count(closer) + typed.count(opener)
            for opener, closer in _PAIRS.items()
        )

    def holds(self, cursor: Cursor) -> bool:
        is_there = cursor.text.endswith(self.before, 0, self.offset)
        return is_there and self.offset <= cursor.offset and self.keeps_suffix(cursor)
