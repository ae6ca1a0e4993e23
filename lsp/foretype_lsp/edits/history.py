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

    @property
    def end(self) -> int:
        return self.offset + len(self.new)


class History:
    def __init__(self) -> None:
        self.edits: tuple[Edit, ...] = ()  # the latest last

    def forget(self, document: Hashable) -> None:
        self.edits = tuple(it for it in self.edits if it.document != document)

    def record(self, document: Hashable, text: str, start: int, end: int, written: str) -> None:
        """That `written` is about to replace a span of `text`."""
        same = _shared_length(text[start:end], written)
        start, written = start + same, written[same:]
        same = _shared_length(text[start:end][::-1], written[::-1])
        end, written = end - same, written[: len(written) - same]
        if start == end and not written:
            return
        first, last = text.rfind("\n", 0, start) + 1, _line_end(text, end)
        growth = len(written) - (end - start)
        touched, kept = [], []
        for it in self.edits:
            if it.document != document or it.end < first:
                kept.append(it)
            elif it.offset > last:
                kept.append(replace(it, offset=it.offset + growth))
            else:
                touched.append(it)
        first = min([first, *(it.offset for it in touched)])
        last = max([last, *(it.end for it in touched)])
        if max(last - first, last - first + growth) <= LARGEST_EDIT:
            old = text[first:last]
            for it in sorted(touched, key=lambda it: -it.offset):
                old = old[: it.offset - first] + it.old + old[it.end - first :]
            new = text[first:start] + written + text[end:last]
            if new != old:  # or else it was undone
                kept.append(Edit(document, first, old, new))
        self.edits = tuple(kept[-MOST_EDITS:])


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
