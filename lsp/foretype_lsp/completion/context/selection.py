"""The excerpts chosen for one place, and what must stay true for them to be used."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from foretype_inference.api import Snippet
from foretype_lsp.completion.context.desk import Buffer
from foretype_lsp.completion.context.inquiry import Inquiry, Lender, Source
from foretype_lsp.completion.context.pack import Excerpt, pack, shown_anyway
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.privacy.ignore import Stamps, stamp_of

DRIFT = 4000  # how far from its expected place a line of the cursor's file is looked for first


@dataclass(frozen=True)
class Selection:
    excerpts: tuple[Excerpt, ...] = ()
    stamps: Stamps = field(default_factory=dict)  # of the files on disk that it rests on
    offsets: dict[str, int] = field(default_factory=dict, repr=False)  # of the file's own lines
    buffers: dict[Hashable, Buffer] = field(default_factory=dict)  # as they were last checked

    @cached_property
    def snippets(self) -> tuple[Snippet, ...]:
        return tuple(excerpt.snippet for excerpt in self.excerpts)

    def gain_over(self, other: "Selection") -> float:
        """The worth of what only this one has."""
        had = {line for excerpt in other.excerpts for line in excerpt.lines}
        shares = ((it.worth, [line not in had for line in it.lines]) for it in self.excerpts)
        return sum(worth * sum(are_new) / len(are_new) for worth, are_new in shares)

    def repeats(self, cursor: Cursor, token_budget: int) -> bool:
        """Whether the cursor has come so near to a line of its own file that the prompt has it."""
        near = range(cursor.offset - token_budget, cursor.offset + 1)
        return any(it in near for it in self.offsets.values()) and not shown_anyway(
            cursor, token_budget
        ).isdisjoint(map(str.strip, self.offsets))

    def is_true_to(self, cursor: Cursor, buffers: Mapping[Hashable, Buffer]) -> bool:
        """Whether the open documents still have their lines. It reads no disk."""
        for line, offset in self.offsets.items():
            if (found := _locate(cursor.text, line, offset)) < 0:
                return False
            self.offsets[line] = found
        for excerpt in self.excerpts:
            lender = excerpt.lender
            name = lender.document or lender.file  # a file may have been opened since
            buffer = buffers.get(name)
            if name == cursor.name or buffer is self.buffers.get(name):
                continue
            if buffer is None or any(_locate(buffer.read(), it, 0) < 0 for it in excerpt.lines):
                return False
        self.buffers.update((it, buffers[it]) for it in self._names() if it in buffers)
        return True

    def _names(self) -> set[Hashable]:
        return {it.lender.document or it.lender.file for it in self.excerpts}


def select(
    inquiry: Inquiry, sources: Sequence[Source], token_budget: int, infills: bool
) -> Selection:
    """On the background thread."""
    cursor, library = inquiry.cursor, inquiry.library
    offsets: dict[str, int] = {}
    # The prompt surely has this much of the file itself.
    shown = range(cursor.offset - token_budget, cursor.offset + 1 + infills * token_budget // 2)

    def is_current(lender: Lender, line: str) -> bool:
        """An index is only a hint: it may be older than the file, or than the rules."""
        if lender == inquiry.itself:
            offsets[line] = at = _locate(cursor.text, line, cursor.offset)
            return at >= 0 and at not in shown
        if lender.document or lender.file is None:
            return True
        return library.has_line(lender.file, line)

    candidates = [candidate for source in sources for candidate in source(inquiry)]
    excerpts = tuple(pack(candidates, cursor, token_budget, is_current))
    lenders = {it.lender for it in excerpts}
    own = (line for it in excerpts if it.lender == inquiry.itself for line in it.lines)
    files = [it.file for it in lenders if it.file and not it.document]
    sheets = inquiry.desk.sheets
    return Selection(
        excerpts,
        library.rules | {file: library.stamps.get(file) or stamp_of(file) for file in files},
        {line: offsets[line] for line in own},
        {it.document: sheets[it.document].buffer for it in lenders if it.document in sheets},
    )


def _locate(text: str, line: str, near: int) -> int:
    """Where a line starts that is this one but for space at its end; or -1."""
    for low, high in ((near, near + len(line)), (near - DRIFT, near + DRIFT), (0, len(text))):
        at = text.find(line, max(0, low), high)
        while at >= 0:
            rest = text[at + len(line) : at + len(line) + 80].partition("\n")[0]
            if text[at - 1 : at] in ("", "\n") and not rest.strip():
                return at
            at = text.find(line, at + len(line), high)
    return -1
