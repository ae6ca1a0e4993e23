"""The next edit, as a pure function of a document and its history."""

import math
import re
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from operator import mul

from tree_sitter import Node

from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.completion.place import Place
from foretype_lsp.edits.changes import LONGEST_LINE, changes_of
from foretype_lsp.edits.due import Due
from foretype_lsp.edits.lessons import Lessons
from foretype_lsp.edits.scopes import hiding_scope
from foretype_lsp.edits.sites import SiteEvidence
from foretype_lsp.history import Edit
from foretype_lsp.syntax.languages import language_of

# A logistic regression, in log-odds. It was fitted to the `tune` half of `eval --kind edit`.
WEIGHTS = SiteEvidence(
    base=-0.90,
    twice=0.52,
    thrice=0.06,
    above=-3.99,
    distance=-0.77,
    rank=-0.20,
    sites=-0.44,
    earlier=-0.50,
    context=0.75,
    both_sides=0.31,
    breaks_pattern=-0.05,
    like_line=1.81,
    size=0.60,
    no_word=-0.47,
    partial=-0.45,
    insertion=-0.91,
    lines=-0.82,
    renaming=0.48,
    amid_more=-1.03,
    argument=1.51,
    parallel=0.33,
    parallel_twice=1.05,
    other_prose=-0.33,
    run=0.44,
)
LEAST_CHANCE = 0.55
_MOST_CHECKED = 8  # likely sites, since each is parsed
_DUE_SECONDS = 0.03  # of processor time for passing over namesakes, once a few are checked
_KEYS = re.compile(r"property_identifier|field_identifier|jsx_text")
_CALLS = re.compile(r"call|invocation|new_expression|creation")


@dataclass(frozen=True)
class Proposal:
    start: int
    end: int
    text: str = field(repr=False)
    is_import: bool = False  # the user has no business at its place


def propose(
    cursor: Cursor, edits: Sequence[Edit], dismissed: Collection[tuple[int, str]] = ()
) -> Proposal | None:
    """`edits` are the document's, the latest last."""
    if not edits or edits[-1].old.split() == edits[-1].new.split():
        return None
    lessons = Lessons(cursor.text, cursor.offset, edits, language_of(cursor.path, cursor.language))

    def is_wanted(it: Proposal) -> bool:
        return (it.start, it.text) not in dismissed and not _undoes(it, edits)

    def likely() -> Iterator[Proposal]:
        chances = ((chance(it.evidence), it) for it in lessons.sites())
        for found, it in sorted(chances, key=lambda pair: -pair[0]):
            yield from [Proposal(it.start, it.end, it.text)] * (found >= LEAST_CHANCE)

    offers = filter(is_wanted, chain(_due(cursor, lessons), likely()))
    return next((it for it in islice(offers, _MOST_CHECKED) if is_sound(cursor, it)), None)


def chance(evidence: SiteEvidence) -> float:
    return 1 / (1 + math.exp(-sum(map(mul, WEIGHTS, evidence))))


def node_at(cursor: Cursor, offset: int) -> tuple[bool, Node | None]:
    """Whether the character there is in no string or comment, and its node."""
    place, following = Place.of(replace(cursor, offset=offset)), cursor.text[offset : offset + 1]
    is_text = replace(place, rest=place.rest[1:]).is_in_text(following * bool(place.rest))
    return not is_text, place.with_text("").node_at(place.position(""))


def is_sound(cursor: Cursor, proposal: Proposal) -> bool:
    """Whether it adds no syntax error."""
    text, start, end = cursor.text, proposal.start, proposal.end
    place = Place.of(replace(cursor, text=text[:start] + text[end:], offset=start))
    old, new = text[start:end], proposal.text
    if place.with_text(old).parses:
        return place.with_text(new).parses
    return place.damage(new) <= place.damage(old) and _errors(place, new) <= _errors(place, old)


def _due(cursor: Cursor, lessons: Lessons) -> Iterator[Proposal]:
    text, language, hidden = cursor.text, lessons.language, range(0)
    end, checked = time.thread_time() + _DUE_SECONDS, 0
    for it in lessons.due():
        start = it.name.start
        line = text[max(0, start - LONGEST_LINE) : start].rpartition("\n")[2].lstrip()
        if start in hidden or line.startswith((language.comment or "\0", "* ")):
            continue
        if (checked := checked + 1) > _MOST_CHECKED and time.thread_time() > end:
            return
        if scope := hiding_scope(it.binding, text, start, it.name.stop, language):
            hidden = scope if it.binding.kind != "type" else hidden
        elif (written := _as_written(cursor, it)) is not None:
            yield Proposal(it.start, it.end, written)


def _as_written(cursor: Cursor, due: Due) -> str | None:
    """None where the name is text, a key or a declaration, and so no use of the definition."""
    is_code, node = node_at(cursor, due.name.start)
    if not (is_code and node and node.parent):
        is_formatted = (
            cursor.text[due.start - 1 : due.end + 1].startswith("{") and cursor.path[-3:] == ".rs"
        )
        return due.text if is_code or (is_formatted and not due.is_call) else None
    parent, old = node.parent, cursor.text[due.start : due.end]
    if due.is_call:
        kinds = (parent.type, parent.parent.type if parent.parent else "")
        return due.text if any(map(_CALLS.search, kinds)) or parent.is_error else None
    if due.binding.kind == "type" or due.binding.is_named_at(cursor.text, due.start, due.end):
        return due.text
    if "shorthand" in node.type or "shorthand" in parent.type:
        return f"{old}: {due.text}"
    is_keyword = parent.type == "keyword_argument" and parent.start_byte == node.start_byte
    is_label = parent.type == "literal_element" and cursor.text.startswith(":", due.end)
    return None if is_keyword or is_label or _KEYS.search(node.type) else due.text


def _undoes(proposal: Proposal, edits: Sequence[Edit]) -> bool:
    """Whether it touches what the user has just changed, or writes back what they deleted."""
    for edit in edits:
        if edit.offset <= proposal.end and proposal.start <= edit.end + 1:
            changes = changes_of(edit.old, edit.new)
            for it in [it for it in changes if not it.is_alone] or changes:
                at = edit.place_of(it.start, len(it.new))
                is_touched = (
                    at is not None and proposal.start <= at + len(it.new) and at <= proposal.end
                )
                if is_touched and (edit is edits[-1] or proposal.text.strip() == it.old.strip()):
                    return True
    return False


def _errors(place: Place, text: str) -> int:
    tree, count = place.with_text(text).tree, 0
    nodes = [tree.root_node] if tree else []
    for node in nodes:
        count += node.is_error or node.is_missing
        nodes += (child for child in node.children if child.has_error)
    return count
