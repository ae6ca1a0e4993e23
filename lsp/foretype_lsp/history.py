"""The user's latest edits. Keys typed at one place, slips and all, count as one."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

MOST_EDITS = 48
LARGEST_EDIT = 4000  # characters; more is a paste, a reload or a tool's work


@dataclass(frozen=True)
class Edit:
    """Whole lines, without the last line break, as they were and as they are now."""

    document: Hashable
    offset: int  # where they start now
    old: str = field(repr=False)
    new: str = field(repr=False)
    is_by_hand: bool = True  # and not by a formatter or another tool, which teaches nothing

    @property
    def end(self) -> int:
        return self.offset + len(self.new)


class History:
    def __init__(self) -> None:
        self.edits: tuple[Edit, ...] = ()  # the latest last
        self._made: dict[Hashable, bool] = {}  # whether its last change made an edit by hand

    def fresh(self, document: Hashable) -> list[Edit]:
        """The document's edits; but none if its last change was an undo or a tool's."""
        return [it for it in self.edits if it.document == document and self._made.get(document)]

    def forget(self, document: Hashable) -> None:
        self._made.pop(document, None)
        self.edits = tuple(it for it in self.edits if it.document != document)

    def record(
        self,
        document: Hashable,
        text: str,
        start: int,
        end: int,
        written: str,
        *,
        is_by_hand: bool = True,
    ) -> None:
        """That `written` is about to replace a span of `text`."""
        same = _shared_length(text[start:end], written)
        start, written = start + same, written[same:]
        same = _shared_length(text[start:end][::-1], written[::-1])
        end, written = end - same, written[: len(written) - same]
        if start == end and not written:
            return
        # Typing changes one place. A change that keeps lines between two places is a tool's.
        kept = set(text[start:end].split("\n")[1:-1]) & set(written.split("\n")[1:-1])
        is_by_hand = is_by_hand and not any(map(str.strip, kept))
        first, last = text.rfind("\n", 0, start) + 1, _line_end(text, end)
        growth = len(written) - (end - start)
        touched, others = [], []
        for it in self.edits:
            if it.document != document or it.end < first:
                others.append(it)
            elif it.offset > last:
                others.append(replace(it, offset=it.offset + growth))
            else:
                touched.append(it)
        first = min([first, *(it.offset for it in touched)])
        last = max([last, *(it.end for it in touched)])
        self._made.pop(document, None)
        if max(last - first, last - first + growth) <= LARGEST_EDIT:
            old = text[first:last]
            for it in sorted(touched, key=lambda it: -it.offset):
                old = old[: it.offset - first] + it.old + old[it.end - first :]
            new = text[first:start] + written + text[end:last]
            if new != old:  # or else it was undone
                others.append(Edit(document, first, old, new, is_by_hand))
                self._made[document] = is_by_hand
        self.edits = tuple(others[-MOST_EDITS:])


def _shared_length(first: str, second: str) -> int:
    """Some editors send whole lines, or the whole file, for one key."""
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if first[low:middle] == second[low:middle] else (low, middle - 1)
    return low


def _line_end(text: str, offset: int) -> int:
    found = text.find("\n", offset)
    return len(text) if found < 0 else found
