"""Seeded holes in source files."""

import heapq
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Literal

from foretype_instruments.evaluation.imported import uses_of_imports
from foretype_instruments.evaluation.sources import Source, Split, in_split
from foretype_instruments.evaluation.statements import Statements, indent
from foretype_lsp.completion.cursor import Cursor

Kind = Literal["rest", "line", "block", "function"]
OPEN_NEIGHBOURS = 3
_LONG_FILE = 400  # lines; a longer file gets no more holes than one of this length


@dataclass(frozen=True)
class Hole:
    """A document with its true text cut out at the cursor."""

    name: str
    language: str
    cursor: Cursor
    truth: str
    one_line: bool  # only a suggestion's first line is compared with the true text
    root: Path | None = None
    neighbours: tuple[Source, ...] = ()  # open in the editor
    copies: tuple[Source, ...] = ()  # of the file, which would give the answer away

    def filled(self, text: str) -> str:
        return (
            self.cursor.text[: self.cursor.offset] + text + self.cursor.text[self.cursor.offset :]
        )


def cut_holes(
    sources: Sequence[Source], kind: Kind, *, cross_file: bool, split: Split, seed: int
) -> Iterator[Hole]:
    """Every hole, at most one a line, in an order whose every start is spread over the files."""
    by_file = {source.file: source for source in sources}
    queue = []
    for number, source in enumerate(sources):
        if in_split(source.path, split):
            chance = random.Random(f"{seed}:{source.path}")
            gap = 1 / min(source.text.count("\n") + 1, _LONG_FILE)
            holes = _holes_in(source, by_file, kind, cross_file, chance)
            queue.append((chance.random() * gap, number, gap, holes))
    heapq.heapify(queue)
    while queue:
        turn, number, gap, holes = heapq.heappop(queue)
        if hole := next(holes, None):
            yield hole
            heapq.heappush(queue, (turn + gap, number, gap, holes))


def _holes_in(
    source: Source,
    sources: Mapping[Path, Source],
    kind: Kind,
    cross_file: bool,
    chance: random.Random,
) -> Iterator[Hole]:
    statements = Statements(source)
    lines = statements.lines
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    uses = uses_of_imports(source, sources) if cross_file else {}
    rows = list(uses if cross_file else range(len(lines)))
    chance.shuffle(rows)
    copies = tuple(s for s in sources.values() if s.text == source.text and s is not source)
    folder = source.file.parent
    nearby = [s for s in sources.values() if s.file.parent == folder and s.text != source.text]
    ends = {"block": statements.body_end, "function": statements.described_function_end}
    for row in filter(statements.is_code, rows):
        first = latest = indent(lines[row])
        if cross_file:
            latest = max((n for n in uses[row] if statements.is_name(row, n)), default=-1)
        elif kind == "rest":
            latest = len(lines[row].rstrip()) - 1
        last_row = ends[kind](row) if kind in ends else row
        if latest < first or last_row is None:
            continue
        column = chance.randint(first, latest)
        start, end = starts[row] + column, starts[last_row + 1] - 1
        yield Hole(
            name=f"{source.path}:{row + 1}:{column + 1}",
            language=source.language,
            cursor=Cursor(source.text[:start] + source.text[end:], start, source.path, source.file),
            truth=source.text[start:end].rstrip(),
            one_line=kind not in ends,
            root=source.root,
            neighbours=tuple(chance.sample(nearby, min(OPEN_NEIGHBOURS, len(nearby)))),
            copies=copies,
        )
