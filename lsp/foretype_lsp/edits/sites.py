"""The places where the latest changes could be made again, with the evidence for each."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from rapidfuzz.fuzz import ratio

from foretype_lsp.edits.calls import Argument, call_of, followed
from foretype_lsp.edits.changes import (
    LONGEST_LINE,
    TOKEN,
    Change,
    changes_of,
    nearest,
    occurrences,
)
from foretype_lsp.edits.parallel import in_parallel
from foretype_lsp.history import Edit
from foretype_lsp.syntax.languages import Language
from foretype_lsp.syntax.outline import WORD

SITES_BELOW, SITES_ABOVE = 12, 4
PARALLEL_LINES = 60  # below the cursor
MOST_CALLS = 48  # that are read, and edits in which a changed signature is still followed


class SiteEvidence(NamedTuple):
    """Each is about 0 to 1."""

    base: float = 1
    twice: float = 0  # the change has been made that often
    thrice: float = 0
    above: float = 0  # the site is above the cursor
    distance: float = 0
    rank: float = 0  # among the change's sites
    sites: float = 0  # how many it has
    earlier: float = 0  # sites above the first change
    context: float = 0  # the tokens beside it that an example has too
    both_sides: float = 0
    breaks_pattern: float = 0  # it lacks a neighbour that all the examples have
    like_line: float = 0
    size: float = 0  # of the old text
    no_word: float = 0  # the change has only signs or numbers
    partial: float = 0  # its line had other changes too
    insertion: float = 0
    lines: float = 0
    renaming: float = 0
    amid_more: float = 0
    argument: float = 0
    parallel: float = 0
    parallel_twice: float = 0
    other_prose: float = 0  # one is in a comment, and the other is not
    run: float = 0  # the share of the latest edits that were repeats


@dataclass(frozen=True)
class Site:
    start: int
    end: int
    text: str = field(repr=False)
    evidence: SiteEvidence


class Example(NamedTuple):
    change: Change
    start: int
    age: int
    above: str  # the lines beside it
    below: str


def of_change(
    text: str, offset: int, examples: list[Example], language: Language
) -> Iterator[Site]:
    change = examples[0].change
    spans = _spans(text, offset, examples)
    starts = [it.start for it in examples]
    shared = SiteEvidence(
        twice=len(examples) > 1,
        thrice=math.log(max(1, len(examples) - 1)),
        sites=math.log1p(len(spans)) / 3,
        earlier=math.log1p(sum(it[0] < min(starts) for it in spans)),
        size=math.log1p(len(change.old.strip())) / 3,
        no_word=not WORD.search(change.old + change.new),
        partial=not any(it.change.is_alone for it in examples),
        insertion=not change.old.strip(),
        lines=change.is_lines,
        renaming=change.is_renaming,
        amid_more=all(it.change.is_amid_more for it in examples),
    )
    for rank, (start, end, new) in _nearest(spans, offset):
        evidence = _beside(text, start, end, examples, language, shared)
        yield Site(start, end, new, _placed(evidence, text, start, offset, rank))


def _spans(text: str, offset: int, examples: list[Example]) -> list[tuple[int, int, str]]:
    """Where the old text is, or the neighbour of an insertion; and what to write there."""
    change, _, _, above, below = examples[0]
    old, new, found = change.old, change.new, []
    if change.is_lines:
        lines = (old or new).split("\n")[:-1]
        for anchor, is_above in (
            ((lines[0].strip(), False),) if old else ((above, True), (below, False))
        ):
            for at in occurrences(text, anchor, offset) if len(anchor) > 2 else ():
                start, end = text.rfind("\n", 0, at) + 1, text.find("\n", at) + 1
                if end and text[start:end].strip() == anchor:
                    at = end if is_above else start
                    found += [(at, at + len(old), new)] * text.startswith(old, at)
    elif old.strip():
        found = [(at, at + len(old), new) for at in occurrences(text, old, offset)]
    else:
        left, right = _neighbour(change.left, -1), _neighbour(change.right, 1)
        for before, after in ((left, right[:1].strip()), (left[-1:].strip(), right)):
            anchored = (
                occurrences(text, before + old + after, offset)
                if WORD.search(before + after)
                else ()
            )
            found += [(at + len(before), at + len(before + old), new) for at in anchored]
    return sorted({it for it in found if not _is_done(text, it[0], it[1], new)})


def _is_done(text: str, start: int, end: int, new: str) -> bool:
    """Whether the old text there is a part of the new, or the new already stands beside it."""
    around = text[max(0, start - len(new)) : end + len(new)]
    return bool(new.strip()) and text[start:end] in new and new in around


def _neighbour(side: str, direction: int) -> str:
    """As far as the first word."""
    tokens = TOKEN.findall(side)[::direction]
    count = len(list(takewhile(lambda it: not WORD.match(it), tokens))) + 1
    return "".join(tokens[:count][::direction])


def _nearest(
    spans: list[tuple[int, int, str]], offset: int
) -> Iterator[tuple[int, tuple[int, int, str]]]:
    """Those below the cursor come first."""
    below = [it for it in spans if it[0] >= offset][:SITES_BELOW]
    return enumerate(below + [it for it in spans if it[0] < offset][::-1][:SITES_ABOVE])


def _placed(evidence: SiteEvidence, text: str, start: int, offset: int, rank: int) -> SiteEvidence:
    lines = text.count(
        "\n", max(min(start, offset), start - 40_000), min(max(start, offset), start + 40_000)
    )
    return evidence._replace(
        above=start < offset, distance=math.log1p(lines) / 4, rank=math.log1p(rank)
    )


def _beside(
    text: str,
    start: int,
    end: int,
    examples: list[Example],
    language: Language,
    shared: SiteEvidence,
) -> SiteEvidence:
    is_lines = examples[0].change.is_lines
    above, below = lines_beside(text, start, end, is_lines)
    left = text[max(0, start - LONGEST_LINE) : start].rpartition("\n")[2].lstrip()
    right = text[end : end + LONGEST_LINE].partition("\n")[0].rstrip()
    left, right = (above, below) if is_lines else (left, right)
    sides = [
        (it.above, it.below) if is_lines else (it.change.left, it.change.right)
        for it in examples[:4]
    ]
    runs = [(_run(left, a, -1), _run(right, b, 1)) for a, b in sides]
    common = [min(_run(sides[0][n], it[n], 2 * n - 1) for it in sides) for n in (0, 1)]
    likeness = max(ratio(f"{left}\n{right}", f"{a}\n{b}") for a, b in sides) / 100
    marks = (language.comment or "\0", "* ", "/*")
    return shared._replace(
        context=math.log1p(max(map(sum, runs))) / 2,
        both_sides=math.log1p(max(map(min, runs))),
        breaks_pattern=len(sides) > 1 and any(runs[0][n] < min(2, common[n]) for n in (0, 1)),
        like_line=likeness**2,
        other_prose=all(left.startswith(marks) != a.startswith(marks) for a, _ in sides),
    )


def _run(first: str, second: str, direction: int) -> int:
    """How many tokens two texts share at their starts, or at their ends. An edge counts as one."""
    tokens = (
        [*filter(str.strip, TOKEN.findall(side)[::direction]), ""] for side in (first, second)
    )
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(*tokens, strict=False))))


def lines_beside(text: str, start: int, end: int, is_lines: bool) -> tuple[str, str]:
    above = text[max(0, start - 2 * LONGEST_LINE) : start].split("\n")[-2:-1]
    below = text[end : end + 2 * LONGEST_LINE].split("\n")[not is_lines :][:1]
    return "".join(above).strip(), "".join(below).strip()


def of_line(text: str, offset: int, edits: Sequence[Edit], run: float) -> Iterator[Site]:
    old, new = edits[-1].old, edits[-1].new
    if "\n" in old + new or not changes_of(old, new):
        return
    times = 1
    for edit in edits[-4:-1]:
        found = None if "\n" in edit.old else in_parallel(old, new, edit.old)
        made = found and edit.old[: found[0]] + found[2] + edit.old[found[1] :]
        times += bool(made and made.split() == edit.new.split())
    start, rank = edits[-1].end + 1, 0
    for line in text[start : start + 80 * PARALLEL_LINES].split("\n")[:PARALLEL_LINES]:
        if len(line) <= LONGEST_LINE and (found := in_parallel(old, new, line)):
            evidence = SiteEvidence(
                parallel=1,
                parallel_twice=times > 1,
                thrice=math.log(max(1, times - 1)),
                like_line=(ratio(old, line) / 100) ** 2,
                insertion=found[0] == found[1],
                no_word=not WORD.search(line[found[0] : found[1]] + found[2]),
                run=run,
            )
            at = start + found[0]
            yield Site(at, start + found[1], found[2], _placed(evidence, text, at, offset, rank))
            if (rank := rank + 1) == 2:
                return
        start += len(line) + 1


def of_argument(
    text: str, offset: int, same: list[Argument], language: Language, run: float
) -> Iterator[Site]:
    """For an argument that came or went in those calls, the latest first."""
    argument, starts = same[0], nearest(occurrences(text, same[0].name, offset), offset)
    calls = filter(
        None, (call_of(text, it) for it in starts[:MOST_CALLS] + starts[MOST_CALLS:][-8:])
    )
    spans = sorted(filter(None, (followed(argument, call, text, language) for call in calls)))
    times = sum(it.index == argument.index or it.text == argument.text for it in same)
    shared = SiteEvidence(
        twice=times > 1,
        thrice=math.log(max(1, times - 1)),
        sites=math.log1p(len(spans)) / 3,
        earlier=math.log1p(sum(it[0] < offset for it in spans)),
        insertion=argument.is_added,
        argument=1,
        run=run,
    )
    for rank, (start, end, new) in _nearest(spans, offset):
        yield Site(start, end, new, _placed(shared, text, start, offset, rank))
