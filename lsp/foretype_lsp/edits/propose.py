"""The next edit, as a pure function of a document and its history."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from operator import mul

from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.completion.place import Place
from foretype_lsp.edits.changes import LONGEST_LINE, changes_of
from foretype_lsp.edits.scopes import is_hidden
from foretype_lsp.edits.sites import Evidence, Site, sites
from foretype_lsp.history import Edit
from foretype_lsp.syntax.languages import language_of

# A logistic regression, in log-odds. docs/next-edits.md says what it was fitted to.
WEIGHTS = Evidence(
    base=-0.79,
    twice=0.74,
    thrice=0.25,
    above=-3.83,
    distance=-0.73,
    rank=-0.18,
    sites=-0.61,
    earlier=-0.50,
    context=0.59,
    both_sides=0.42,
    breaks_pattern=-0.25,
    like_line=1.68,
    size=0.53,
    no_word=-0.39,
    partial=-0.44,
    insertion=-0.89,
    lines=-0.71,
    renaming=0.56,
    amid_more=-1.02,
    argument=1.47,
    parallel=0.27,
    parallel_twice=0.99,
    other_prose=-0.36,
    run=0.32,
)
LEAST_CHANCE = 0.55
_MOST_CHECKED = 12  # sites, since each is parsed


@dataclass(frozen=True)
class Proposal:
    start: int
    end: int
    text: str = field(repr=False)
    line: str = field(repr=False)  # as it stands

    @classmethod
    def at(cls, document: str, start: int, end: int, text: str) -> "Proposal":
        left = document[max(0, start - LONGEST_LINE) : start].rpartition("\n")[2]
        right = document[end : end + LONGEST_LINE].partition("\n")[0]
        return cls(start, end, text, f"{left}\0{document[start:end]}\0{right}")

    @property
    def key(self) -> int:
        """The same wherever its line moves."""
        return hash((self.line, self.text))


def propose(cursor: Cursor, edits: Sequence[Edit], dismissed: Collection[int]) -> Proposal | None:
    """`edits` are the document's, the latest last."""
    if not edits:
        return None
    language = language_of(cursor.path, cursor.language)
    found = sites(cursor.text, cursor.offset, [it for it in edits if it.is_by_hand], language)
    offers = ((it, Proposal.at(cursor.text, it.start, it.end, it.text)) for it in _ranked(found))
    allowed = (it for it in offers if it[1].key not in dismissed and not _undoes(it[0], edits))
    for site, proposal in islice(allowed, _MOST_CHECKED):
        if site.is_due and not is_code(cursor, site.start):
            continue
        if site.binding and is_hidden(site.binding, cursor.text, site.start, site.end, language):
            continue
        if is_sound(cursor, proposal):
            return proposal
    return None


def is_code(cursor: Cursor, offset: int) -> bool:
    """Whether the character there is in no string or comment."""
    place, following = Place.of(replace(cursor, offset=offset)), cursor.text[offset : offset + 1]
    return not replace(place, rest=place.rest[1:]).is_in_text(following * bool(place.rest))


def is_sound(cursor: Cursor, proposal: Proposal) -> bool:
    """Whether it adds no syntax error."""
    text, start, end = cursor.text, proposal.start, proposal.end
    place = Place.of(replace(cursor, text=text[:start] + text[end:], offset=start))
    old, new = text[start:end], proposal.text
    if place.with_text(old).parses:
        return place.with_text(new).parses
    return place.damage(new) <= place.damage(old) and _errors(place, new) <= _errors(place, old)


def chance(evidence: Evidence) -> float:
    return 1 / (1 + math.exp(-sum(map(mul, WEIGHTS, evidence))))


def _ranked(found: Iterator[Site]) -> list[Site]:
    """What is due comes first, in order."""
    every = list(found)
    due = sorted((it for it in every if it.is_due), key=lambda it: it.evidence.rank)
    likely = [it for it in every if not it.is_due and chance(it.evidence) >= LEAST_CHANCE]
    return due + sorted(likely, key=lambda it: -chance(it.evidence))


def _undoes(site: Site, edits: Sequence[Edit]) -> bool:
    """Whether it touches what the user has just written, or writes back what they deleted."""
    for edit in edits:
        if edit.offset <= site.end and site.start <= edit.end + 1:
            changes = changes_of(edit.old, edit.new)
            parts = [it for it in changes if not it.is_alone] or changes
            spans = [(it.start, it.start + len(it.new)) for it in parts] or [(0, len(edit.new))]
            if any(site.start <= edit.offset + b and edit.offset + a <= site.end for a, b in spans):
                return True
    return False


def _errors(place: Place, text: str) -> int:
    tree, count = place.with_text(text).tree, 0
    nodes = [tree.root_node] if tree else []
    for node in nodes:
        count += node.is_error or node.is_missing
        nodes += (child for child in node.children if child.has_error)
    return count
