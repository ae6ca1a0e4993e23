"""Scores the lines of passages by how likely the text at the cursor is to be copied from them."""

import heapq
import math
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from operator import itemgetter, mul
from typing import NamedTuple

from rapidfuzz.fuzz import ratio

from foretype_lsp.completion.context.inquiry import Candidate, Inquiry, Lender
from foretype_lsp.syntax.languages import language_of
from foretype_lsp.syntax.outline import WORD

SHORTLIST = 96  # lines that get all the evidence weighed
OTHER_LANGUAGE = 0.3  # a factor
_REST_OF_WORD = re.compile(r"\W*\w*")


class LineEvidence(NamedTuple):
    """Each is about 0 to 1."""

    base: float
    same_end: float  # how many of the last typed characters it goes on from
    no_end: float
    half_word: float  # it has a word that starts with the half-typed one
    line_words: float  # it has the rare words of the cursor's line
    near_words: float  # and of the lines around
    own_words: float  # the cursor's file has its words
    like_previous: float
    like_next: float
    like_further: float
    untyped_neighbours: float  # with little typed, the neighbours are all there is to go by
    unused_name: float
    same_indent: float
    same_file: float
    copies: float
    length: float


# A logistic regression, in log-odds. It was fitted to 1,560 holes in 13 repositories.
WEIGHTS = LineEvidence(
    base=-8.16,
    same_end=2.7,
    no_end=-1.09,
    half_word=0.64,
    line_words=0.33,
    near_words=0.46,
    own_words=1.27,
    like_previous=0.5,
    like_next=0.98,
    like_further=0.46,
    untyped_neighbours=1.74,
    unused_name=2.52,
    same_indent=0.25,
    same_file=-0.79,
    copies=0.54,
    length=1.2,
)


class _Line(NamedTuple):
    lender: Lender
    lines: list[str]
    row: int
    code: list[str]  # the passage's lines of code, stripped, with two empty ones at each end
    at: int  # in those


def similar_lines(inquiry: Inquiry, passages: Iterable[tuple[Lender, str]]) -> Iterator[Candidate]:
    family = inquiry.own.outline.language.family
    for line, evidence, offers in weighed(inquiry, passages):
        chance = 1 / (1 + math.exp(-sum(map(mul, WEIGHTS, evidence))))
        path = line.lender.path
        is_foreign = path and line.lender != inquiry.itself and language_of(path).family != family
        worth = chance * (OTHER_LANGUAGE if is_foreign else 1)
        yield Candidate(worth, line.lender, line.lines, (line.row,), offers, has_frame=True)


def weighed(
    inquiry: Inquiry, passages: Iterable[tuple[Lender, str]]
) -> Iterator[tuple[_Line, LineEvidence, str]]:
    """The likeliest lines by a quick look, each with all its evidence and what it offers."""
    typed, half = inquiry.typed, inquiry.half
    above, below = ([*lines, "", ""] for lines in (inquiry.above, inquiry.below))
    on_line = _shares(inquiry, inquiry.words[:6])
    nearby = _shares(inquiry, WORD.findall(" ".join([*above[:2], *below[:2]]))[:16])
    unused, begun = set(inquiry.unused), set(inquiry.begun)
    tail, trust = typed[-4:], min(1.0, len(typed) / 12)
    starts_word = re.compile(rf"(?<![\w$]){re.escape(half)}" if half else "(?!)")
    copies: dict[str, int] = {}
    best: dict[str, tuple[float, _Line]] = {}
    for lender, text in dict.fromkeys(passages):
        lines, rows, code, words = _read(text)
        in_passage = _share(on_line, words) + _share(nearby, words)
        names = [*(words & unused), *(words & begun), *(words & on_line.keys())]
        for at, row in enumerate(rows, 2):
            line = code[at]
            copies[line] = copies.get(line, 0) + 1
            look = trust * ratio(typed, line[: len(typed)]) + 50 * (bool(tail) and tail in line)
            look += 0.5 * (ratio(above[0], code[at - 1]) + ratio(below[0], code[at + 1]))
            look += 20 * in_passage + 30 * any(map(line.__contains__, names))
            if look > best.get(line, (0,))[0] and len(line) > 3:
                best[line] = look, _Line(lender, lines, row, code, at)
    for _, found in heapq.nlargest(SHORTLIST, best.values(), itemgetter(0)):
        code, at, lender = found.code, found.at, found.lender
        line, words = code[at], set(WORD.findall(code[at]))
        run, offers = _continuation(typed, line)
        before, after = _likeness(above[0], code[at - 1]), _likeness(below[0], code[at + 1])
        further = _likeness(above[1], code[at - 2]) + _likeness(below[1], code[at + 2])
        evidence = LineEvidence(
            base=1,
            same_end=math.sqrt(run / 16),
            no_end=bool(typed) and not run,
            half_word=min(1, len(half) / 4) * bool(starts_word.search(line)),
            line_words=_share(on_line, words),
            near_words=_share(nearby, words),
            own_words=sum(it in inquiry.own_words for it in words) / max(1, len(words)),
            like_previous=before,
            like_next=after,
            like_further=further,
            untyped_neighbours=(1 - trust) * (before + after),
            unused_name=not unused.isdisjoint(words),
            same_indent=found.lines[found.row].startswith(inquiry.indent + line[0]),
            same_file=lender == inquiry.itself,
            copies=math.log(copies[line]) / 2,
            length=math.log(len(line)) / 4,
        )
        yield found, evidence, offers


@lru_cache(maxsize=1024)
def _read(passage: str) -> tuple[list[str], list[int], list[str], set[str]]:
    """Its lines, the rows that have code, that code, and its words."""
    lines = passage.split("\n")
    rows = [row for row, line in enumerate(lines) if line]
    code = ["", "", *(lines[row].strip() for row in rows), "", ""]
    return lines, rows, code, set(WORD.findall(passage))


def _shares(inquiry: Inquiry, words: list[str]) -> dict[str, float]:
    rarities = {word: inquiry.rarity(word) for word in words}
    total = 0.5 + sum(rarities.values())
    return {word: rarity / total for word, rarity in rarities.items()}


def _share(shares: dict[str, float], words: set[str]) -> float:
    return sum(shares[word] for word in words & shares.keys())


def _likeness(first: str, second: str) -> float:
    """Any two lines are a third alike, and `}` is like too many."""
    return (ratio(first, second) / 100) ** 3 * min(1, 0.3 + len(first) / 16) if first else 0.0


def _continuation(typed: str, line: str) -> tuple[int, str]:
    """The length of the longest end of `typed` that the line goes on from, and how it does."""
    low, high, body = 0, min(len(typed), 40), line[:-1]
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if typed[-middle:] in body else (low, middle - 1)
    if not low:
        return 0, ""
    after = _REST_OF_WORD.match(line, body.index(typed[-low:]) + low)
    return low, after[0] if after else ""
