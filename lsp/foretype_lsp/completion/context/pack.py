"""Turns candidates into a few excerpts that fit their share of the prompt."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from foretype_inference.api import SNIPPET_SHARE, Snippet
from foretype_lsp.completion.context.inquiry import Candidate, Lender
from foretype_lsp.completion.cursor import Cursor

SURELY_SHOWN = 1.5  # characters before the cursor, for each token of the budget
LEAST_WORTH = 0.03
LEAST_SHARE = 0.25  # of the best one's worth is enough too, where even that is low
NO_WORTH = 0.001
FRAMED = 6  # excerpts: the best come with the line before and the line after
REPEATED_OFFER = 0.7  # a factor, so that lines which go on alike leave room for others


@dataclass
class Excerpt:
    lender: Lender
    worth: float
    passage: Sequence[str] = field(repr=False)
    rows: set[int]

    @property
    def lines(self) -> list[str]:
        return [self.passage[row] for row in sorted(self.rows)]

    @property
    def snippet(self) -> Snippet:
        """It ends in a blank line, so that it does not run on into the next."""
        return Snippet(self.lender.path, "\n".join(self.lines) + "\n\n")


def shown_anyway(cursor: Cursor, token_budget: int) -> set[str]:
    """The lines that the prompt has just before the cursor, stripped, and the cursor's own."""
    text, at = cursor.text, cursor.offset
    rest = text[at : at + 1000].partition("\n")[0]
    return set(
        map(
            str.strip, (text[max(at - int(SURELY_SHOWN * token_budget), 0) : at] + rest).split("\n")
        )
    )


def pack(
    candidates: Iterable[Candidate],
    cursor: Cursor,
    token_budget: int,
    is_current: Callable[[Lender, str], bool],
) -> list[Excerpt]:
    """The best first, and no line twice. `is_current` says if a lender may still lend a line."""
    room, taken = SNIPPET_SHARE * token_budget, shown_anyway(cursor, token_budget)
    excerpts: list[Excerpt] = []
    placed: set[tuple[Lender, str]] = set()
    for worth, it in _varied(candidates):
        least = min(LEAST_WORTH, LEAST_SHARE * excerpts[0].worth) if excerpts else NO_WORTH
        rows = {row for row in it.rows if it.lines[row]}
        if worth < least or room < 4:
            break
        if all(it.lines[row].strip() in taken for row in rows):
            continue
        if not all(is_current(it.lender, it.lines[row]) for row in rows):
            continue
        if it.has_frame and len(excerpts) < FRAMED:
            frame = (row for row in (min(rows) - 1, max(rows) + 1) if 0 <= row < len(it.lines))
            rows |= {row for row in frame if it.lines[row] and is_current(it.lender, it.lines[row])}
        same_file = [other for other in excerpts if other.lender == it.lender]
        touching = {row + step for row in rows for step in (-1, 0, 1)}
        joined = next((e for e in same_file if e.passage is it.lines and e.rows & touching), None)
        rows = {row for row in rows if (it.lender, it.lines[row]) not in placed}
        cost = sum(_tokens(it.lines[row]) for row in rows)
        cost += 0 if same_file else _tokens(it.lender.path) + 3
        if cost > room:
            continue
        room -= cost
        taken.update(it.lines[row].strip() for row in rows)
        placed.update((it.lender, it.lines[row]) for row in rows)
        if joined:
            joined.rows |= rows
        elif rows:
            excerpts.append(Excerpt(it.lender, worth, it.lines, rows))
    return excerpts


def _varied(candidates: Iterable[Candidate]) -> list[tuple[float, Candidate]]:
    offered: Counter[str] = Counter()
    varied = []
    for it in sorted(candidates, key=lambda it: -it.worth):
        varied.append((it.worth * REPEATED_OFFER ** offered[it.offers], it))
        offered[it.offers] += bool(it.offers)
    return sorted(varied, key=lambda pair: -pair[0])


def _tokens(line: str) -> float:
    return len(line.lstrip()) / 3.6 + 1.5
