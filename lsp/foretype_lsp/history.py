"""The user's latest edits. Keys typed at one place, slips and all, count as one."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from typing import NamedTuple

MOST_PATCHES = 200
MOST_VERSIONS = 8  # of one patch
LARGEST_PATCH = 4000  # characters; more is a paste, a reload or a tool's work
_SAME_PLACE = re.compile(r"""[\w$]{0,40}|[)\]}"'`]{0,4}|.""")  # between one key and the next


class _Version(NamedTuple):
    text: str
    turn: int = 0
    is_by_hand: bool = False  # and not by a formatter or another tool, which teaches nothing


@dataclass(frozen=True)
class Patch:
    """Whole lines, without the last line break, and what they were before each edit to them."""

    document: Hashable
    offset: int  # where they start now
    versions: tuple[_Version, ...] = field(repr=False)

    @property
    def old(self) -> str:
        return self.versions[0].text

    @property
    def new(self) -> str:
        return self.versions[-1].text

    @property
    def end(self) -> int:
        return self.offset + len(self.new)


@dataclass(frozen=True)
class Edit:
    """What was typed at one place: a patch's lines before and after it, and as they are `now`."""

    offset: int
    old: str = field(repr=False)
    new: str = field(repr=False)
    now: str = field(repr=False)

    @property
    def end(self) -> int:
        return self.offset + len(self.now)

    def place_of(self, start: int, length: int) -> int | None:
        """The offset of a part of `new`, unless it has been written over since."""
        if self.new == self.now or start + length <= shared_length(self.new, self.now):
            return self.offset + start
        moved = start + len(self.now) - len(self.new)
        for at in (moved, start):
            if at >= 0 and self.now.startswith(self.new[start : start + length + 1], at):
                return self.offset + at
        return None


class History:
    def __init__(self) -> None:
        self.patches: tuple[Patch, ...] = ()  # the latest last
        self._turns = count(1)
        # For each document whose last change was made by hand, where that wrote.
        self._carets: dict[Hashable, tuple[int, int]] = {}
        self._dismissed: dict[Hashable, list[tuple[int, str]]] = {}

    def edits(self, document: Hashable) -> list[Edit]:
        """Those made by hand, the latest last; but none right after an undo or a tool's change."""
        patches = [
            it for it in self.patches if it.document == document and document in self._carets
        ]
        found = (
            (after.turn, Edit(it.offset, before.text, after.text, it.new))
            for it in patches
            for before, after in pairwise(it.versions)
            if after.is_by_hand
        )
        return [edit for _, edit in sorted(found, key=lambda pair: pair[0])]

    def dismiss(self, document: Hashable, offset: int, text: str) -> None:
        """An offer to write that there."""
        self._dismissed[document] = [*self.dismissed(document)[-MOST_PATCHES:], (offset, text)]

    def dismissed(self, document: Hashable) -> list[tuple[int, str]]:
        return self._dismissed.get(document, [])

    def disown(self, document: Hashable) -> None:
        """Its last change was not made by hand after all."""
        if self._carets.pop(document, None) and self.patches[-1].document == document:
            *earlier, last = self.patches[-1].versions
            versions = (*earlier, last._replace(is_by_hand=False))
            self.patches = (*self.patches[:-1], replace(self.patches[-1], versions=versions))

    def forget(self, document: Hashable) -> None:
        self._carets.pop(document, None)
        self._dismissed.pop(document, None)
        self.patches = tuple(it for it in self.patches if it.document != document)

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
        start, end, written = _trimmed(text, start, end, written)
        if start == end and not written:
            return
        # Typing changes one place. A change that keeps lines between two places is a tool's.
        kept = set(text[start:end].split("\n")[1:-1]) & set(written.split("\n")[1:-1])
        is_by_hand = is_by_hand and not any(map(str.strip, kept))
        growth, caret = len(written) - (end - start), self._carets.pop(document, None)
        if dismissed := self._dismissed.get(document):
            dismissed[:] = [(at + growth * (at >= end and at > start), it) for at, it in dismissed]
        first, last = text.rfind("\n", 0, start) + 1, _line_end(text, end)
        touched, others = [], []
        for it in self.patches:
            if it.document != document or it.end < first:
                others.append(it)
            elif it.offset > last:
                others.append(replace(it, offset=it.offset + growth) if growth else it)
            else:
                touched.append(it)
        first, last = (
            min([first, *(it.offset for it in touched)]),
            max([last, *(it.end for it in touched)]),
        )
        if max(last - first, last - first + growth) <= LARGEST_PATCH:
            versions = list(_joined(touched, text, first, last))
            texts, new = [it.text for it in versions], text[first:start] + written + text[end:last]
            gap = text[min(caret[1], end) : max(caret[0], start)] if caret else "\n"
            goes_on = is_by_hand and touched and len(gap) < 99 and _SAME_PLACE.fullmatch(gap)
            if new in texts:  # it was undone
                del versions[texts.index(new) + 1 :]
            else:
                versions[len(versions) - bool(goes_on) :] = [
                    _Version(new, next(self._turns), is_by_hand)
                ]
                self._carets.update({document: (start, start + len(written))} if is_by_hand else {})
            del versions[1:-MOST_VERSIONS]
            others += [Patch(document, first, tuple(versions))] if len(versions) > 1 else []
        self.patches = tuple(others[-MOST_PATCHES:])


def _joined(patches: list[Patch], text: str, first: int, last: int) -> Iterator[_Version]:
    """The versions of some lines that hold these patches, in the order in which they came."""
    later = (version for it in patches for version in it.versions[1:])
    for version in (_Version(""), *sorted(later, key=lambda it: it.turn)):
        lines = text[first:last]
        for it in sorted(patches, key=lambda it: -it.offset):
            then = [earlier.text for earlier in it.versions if earlier.turn <= version.turn][-1]
            lines = lines[: it.offset - first] + then + lines[it.end - first :]
        yield version._replace(text=lines)


def _trimmed(text: str, start: int, end: int, written: str) -> tuple[int, int, str]:
    """Some editors send whole lines, or the whole file, for one key."""
    same = shared_length(text[start:end], written)
    start, written = start + same, written[same:]
    same = shared_length(text[start:end][::-1], written[::-1])
    return start, end - same, written[: len(written) - same]


def shared_length(first: str, second: str) -> int:
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if first[low:middle] == second[low:middle] else (low, middle - 1)
    return low


def _line_end(text: str, offset: int) -> int:
    found = text.find("\n", offset)
    return len(text) if found < 0 else found
