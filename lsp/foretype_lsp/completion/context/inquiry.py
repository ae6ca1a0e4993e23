"""What every source is asked, and what it answers with."""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from foretype_lsp.completion.context.desk import Buffer, Desk, Own, Sheet
from foretype_lsp.completion.cursor import Cursor, display_path
from foretype_lsp.index.store import COMMON, term_of
from foretype_lsp.names.library import Library, Module
from foretype_lsp.names.mentions import Expected, expected
from foretype_lsp.names.symbols import Members
from foretype_lsp.syntax.outline import LONGEST_LINE, WORD

NEAR_LINES = 4  # on each side
MOST_TERMS = 24
_HALF_WORD = re.compile(r"(?<![\w$])[^\W\d][\w$]*$")
_TOKEN = re.compile(r"[\w$]+")
_SHORTEST_START = 3  # characters; more words start with fewer than can be searched


@dataclass(frozen=True)
class Lender:
    """A file that lines come from."""

    path: str
    file: Path | None = None  # its real path
    document: Hashable = None  # if it is open


@dataclass(frozen=True)
class Candidate:
    worth: float  # about the chance that the next text is copied from it
    lender: Lender
    lines: Sequence[str] = field(repr=False)  # a passage, or a whole file
    rows: tuple[int, ...]  # which of them; they only make sense together
    offers: str = ""  # how it would continue the cursor's line
    has_frame: bool = False  # the lines on each side of it help too


class Inquiry:
    """A cursor, the words around it, and the places where a source may look."""

    def __init__(
        self,
        cursor: Cursor,
        own: Own,
        desk: Desk,
        buffers: Sequence[Buffer],
    ) -> None:
        self.cursor, self.own, self.position = cursor, own.module, own.position
        self.desk, self._buffers = desk, buffers
        self.library: Library = desk.library
        self.resolver = desk.resolver
        self.itself = Lender(cursor.path, own.module.file, cursor.name)
        text, at, reach = cursor.text, cursor.offset, 3 * NEAR_LINES * LONGEST_LINE
        self.before = text[max(at - reach, 0) : at] + cursor.selected
        self.after = text[at : at + reach]
        line = self.before.rpartition("\n")[2]
        self._lines_above = self.before.removesuffix(line)
        self.typed = line.lstrip()[-LONGEST_LINE:]
        self.indent = line[: len(line) - len(line.lstrip())]
        self.half = half[0] if (half := _HALF_WORD.search(self.typed)) else ""
        self.words = WORD.findall(self.typed.removesuffix(self.half))[::-1]  # the nearest first
        row, lines = self.own.outline.source.count(b"\n", 0, self.position), self.own.outline.lines
        self.above = [it.strip() for it in lines[max(0, row - 40) : row][::-1] if it][:NEAR_LINES]
        self.below = [it.strip() for it in lines[row + 1 : row + 40] if it][:NEAR_LINES]
        self._counts: dict[str, int] = {}

    @cached_property
    def others(self) -> list[Sheet]:
        return self.desk.others(self.cursor, self._buffers)

    @cached_property
    def own_words(self) -> Mapping[str, int]:
        return (self.own.whole or self.own).outline.words

    @cached_property
    def in_scope(self) -> Members:
        return self.resolver.in_scope(self.own)

    @cached_property
    def unused(self) -> list[str]:
        """A name that is imported and not used yet is about to be."""
        names = dict.fromkeys(
            it.local for it in self.own.outline.imports if it.local.isidentifier()
        )
        return [it for it in names if self.own_words.get(it, 0) < 2 and it not in self.words]

    @cached_property
    def begun(self) -> list[str]:
        """The names from other files that the half-typed word may become."""
        names = (it for it in self.in_scope.found if self.half and it.startswith(self.half))
        return sorted(names, key=lambda it: it not in self.own_words)

    @cached_property
    def searches(self) -> tuple[list[str], list[str]]:
        """FTS5 terms: for the cursor's line alone, and for the lines around it too."""
        tokens = _TOKEN.findall(self.typed)[-6:]
        is_open = bool(self.half) and len(self.half) >= _SHORTEST_START
        whole = tokens if is_open or not self.half else tokens[:-1]
        line = [term_of(*whole[-n:], is_start=is_open) for n in (1, 2, 3, 6) if whole]
        line += map(term_of, [*self.words[:6], *self.unused[:4], *self.begun[:4]])
        near = [it for pair in zip(self.above, self.below, strict=False) for it in pair]
        near = list(dict.fromkeys([*near, *self.above, *self.below]))
        around = [term_of(*found[:8]) for it in near[:4] if (found := _TOKEN.findall(it))]
        around += (term_of(word) for it in near for word in WORD.findall(it))
        line = [it for it in dict.fromkeys(line) if self._count(it) < COMMON]
        around = [it for it in list(dict.fromkeys(around))[:MOST_TERMS] if self._count(it) < COMMON]
        return line, list(dict.fromkeys(line + around))

    def expected(self, more: str = "", after: str = "") -> Expected | None:
        """For a name that starts at the half-typed word, or that much text later."""
        written = self.before[len(self._lines_above) :].removesuffix(self.half) + more
        place = self.own, self.position, self._lines_above
        return expected(self.resolver, *place, written, after + self.after)

    def rarity(self, word: str) -> float:
        """From 0 for a word that is everywhere, to 1."""
        return max(0.05, 1 - math.log(1 + self._count(term_of(word))) / math.log(COMMON))

    def lender_of(self, module: Module) -> Lender:
        file = module.file
        if module is self.own or module is self.own.whole or file is None:
            return self.itself
        for sheet in self.desk.sheets.values():
            if sheet.module is module:
                return lender_of(sheet)
        if module.is_installed:
            start = len(file.parts) - file.parts[::-1].index("site-packages")
            return Lender("/".join(file.parts[start:]), file)
        return self.on_disk(file)

    def on_disk(self, file: Path) -> Lender:
        return Lender(display_path(file, self.library.disk.roots), file)

    def _count(self, term: str) -> int:
        if term not in self._counts:
            in_repository = self.library.catalog.count(term, self.own.file)
            self._counts[term] = in_repository or self.desk.store.count(term)
        return self._counts[term]


Source = Callable[[Inquiry], Iterable[Candidate]]


def lender_of(sheet: Sheet) -> Lender:
    return Lender(sheet.buffer.path, sheet.module.file, sheet.buffer.name)
