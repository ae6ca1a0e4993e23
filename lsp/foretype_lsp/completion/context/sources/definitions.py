"""What a programmer would look up: a signature, a type's members, the function under test."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from foretype_lsp.completion.context.inquiry import Candidate, Inquiry
from foretype_lsp.names.symbols import Symbol
from foretype_lsp.syntax.expressions import callee
from foretype_lsp.syntax.outline import LONGEST_LINE, WORD, Definition

# The worth of a definition, by why it is looked up. Several share that of their reason.
CALLED, AFTER_DOT, BEGUN, UNUSED, AKIN, TESTED, NEARBY = 0.06, 0.25, 0.1, 0.3, 0.08, 0.04, 0.025
MOST_NAMES = 6
MOST_MEMBERS = 12
TESTED_LINES = 10
_TEST = re.compile(
    r"""\b(?:def|func|fn|void) (?:test_?|Test_?)(\w+)|\b(?:it|test|describe)\(['"`]([^'"`\n]+)"""
)
_CONSTRUCTORS = ("__init__", "constructor", "new")


def definitions(inquiry: Inquiry) -> Iterator[Candidate]:
    resolver, own, position, half = inquiry.resolver, inquiry.own, inquiry.position, inquiry.half
    before = inquiry.before.removesuffix(half)
    if symbol := resolver.meaning(own, position, callee(before)):
        yield from _shown(inquiry, symbol, CALLED, with_members=True)
    known = inquiry.expected()
    if known and known.holder:
        names = [it for it in known.names if it.startswith(half) and (half or it[0] != "_")]
        names = _by_nearness(inquiry, names)
        for rank, name in enumerate(names[:MOST_MEMBERS]):
            worth = AFTER_DOT / min(len(names), MOST_NAMES) * 0.95**rank
            yield from _shown(inquiry, resolver.member(known.holder, name), worth, known.holder)
    reasons = [(UNUSED, inquiry.unused)]
    if not (known and known.holder):
        reasons.append((BEGUN * min(1, len(half) / 3), _by_nearness(inquiry, inquiry.begun)))
        reasons.append((AKIN, _akin(inquiry)))
    for worth, names in reasons:
        for name in names[:MOST_NAMES]:
            symbol = resolver.meaning(own, position, (name,))
            yield from _shown(inquiry, symbol, worth / len(names), with_members=len(names) < 3)
    for name in list(dict.fromkeys(inquiry.words))[:3]:
        if symbol := resolver.meaning(own, position, (name,)):
            yield from _shown(
                inquiry, resolver.type_of(symbol) or symbol, NEARBY, with_members=True
            )
    yield from _under_test(inquiry)


def _shown(
    inquiry: Inquiry,
    symbol: Symbol | None,
    worth: float,
    holder: Symbol | None = None,
    *,
    with_members: bool = False,
) -> Iterator[Candidate]:
    """Its signature, under the first line of the type that it is a member of."""
    if symbol is None or (it := symbol.definition) is None:
        return
    module = symbol.module
    outer = holder.definition if holder and holder.module is module else None
    shown = [outer, it] if outer and outer.start <= it.start < outer.end else [it]
    rows = (*shown[0].rows[:1], *it.rows) if len(shown) > 1 else tuple(it.rows)
    candidate = Candidate(worth, inquiry.lender_of(module), module.outline.lines, rows)
    yield _bare(candidate, module.outline.source, shown) if module.is_installed else candidate
    if with_members and it.kind == "type":
        members = inquiry.resolver.members(symbol).found
        names = [name for name in members if name[0] not in "_#" or name in _CONSTRUCTORS]
        names = sorted(_by_nearness(inquiry, names), key=lambda name: name not in _CONSTRUCTORS)
        for rank, name in enumerate(names[:MOST_MEMBERS]):
            share = 0.7 if name in _CONSTRUCTORS else 0.4 * 0.9**rank
            yield from _shown(inquiry, members[name], worth * share, symbol)


def _bare(candidate: Candidate, source: bytes, shown: list[Definition]) -> Candidate:
    """An installed package lends no value, and no body that shares a line with its signature."""
    lines: list[str] = []
    for depth, it in enumerate(shown):
        head = source[it.start : it.head].decode(errors="replace").rstrip(" =\n(\\")
        lines += ("    " * depth + head).split("\n")[: len(it.rows)]
    lines = [line for line in lines if len(line) <= LONGEST_LINE]
    return replace(candidate, lines=lines, rows=tuple(range(len(lines))))


def _by_nearness(inquiry: Inquiry, names: list[str]) -> list[str]:
    """First those that share parts with the words around the cursor."""
    near = _parts(" ".join([inquiry.typed, *inquiry.above, *inquiry.below[:2]]))
    own = inquiry.own_words
    return sorted(names[:400], key=lambda it: -len(near & _parts_of_name(it)) - (it in own))


def _akin(inquiry: Inquiry) -> list[str]:
    """The names in scope that are made most of the line's own words: `retry = ` and RetryPolicy."""
    typed, near = _parts(inquiry.typed), _parts(" ".join([*inquiry.above[:2], *inquiry.below[:2]]))
    scores = {
        name: (2 * len(parts & typed) + len(parts & near)) / (len(parts) + 1)
        for name in inquiry.in_scope.found
        if (parts := _parts_of_name(name)) & typed and name not in inquiry.words
    }
    return sorted(scores, key=lambda name: -scores[name])[:3]


def _parts(text: str) -> set[str]:
    return {part.lower() for part in re.findall(r"[A-Z]?[a-z]{2,}|[A-Z]{3,}(?![a-z])", text)}


# Only names come again. Lines would fill it with megabytes, over days.
_parts_of_name = lru_cache(maxsize=8192)(_parts)


def _under_test(inquiry: Inquiry) -> Iterator[Candidate]:
    """The longest name that the test's own name starts with, in scope or anywhere."""
    titles = [first or second for first, second in _TEST.findall(inquiry.before)]
    resolver, library = inquiry.resolver, inquiry.library
    for title in reversed(titles[-2:]):
        cuts = [found.start() for found in re.finditer(r"[_ .]|(?<=[a-z])[A-Z]|$", title)]
        starts = (title[:cut] for cut in reversed(cuts[:6]) if WORD.fullmatch(title[:cut]))
        for name in (
            it for start in starts for it in dict.fromkeys((start, start[0].lower() + start[1:]))
        ):
            symbol = resolver.meaning(inquiry.own, inquiry.position, (name,))
            if not symbol and len(files := library.catalog.definers(name)) == 1:
                module = library.module(files[0])
                symbol = resolver.meaning(module, -1, (name,)) if module else None
            if symbol and (it := symbol.definition) and it.kind == "function":
                yield from _shown(inquiry, symbol, TESTED)
                if not symbol.module.is_installed:
                    lines = symbol.module.outline.lines
                    last = symbol.module.outline.source.count(b"\n", 0, it.end)
                    rows = [row for row in range(it.rows[0], last + 1) if lines[row]][:TESTED_LINES]
                    yield Candidate(
                        0.9 * TESTED, inquiry.lender_of(symbol.module), lines, tuple(rows)
                    )
                return
