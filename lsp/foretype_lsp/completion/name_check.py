"""Finds the names in an answer that do not exist, and says what to ask instead."""

import math
import re
from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import accumulate

from foretype_inference.api import MOST_NAMES, Piece, Request
from foretype_lsp.completion.answer import Answer
from foretype_lsp.completion.context.inquiry import Inquiry
from foretype_lsp.completion.place import Place
from foretype_lsp.index.store import term_of
from foretype_lsp.syntax.outline import WORD

NOWHERE_ODDS = 0.2  # a factor, for a name that the repository has nowhere
_MOST_CHECKED = 48  # names
_IS_DEFINED = re.compile(r"\s*(?:=(?!=)|:\s*[\w\[\]| ]+=)")  # `self.total = 0` makes the member
_IS_DECLARED = re.compile(
    r"\b(?:def|class|func|fn|function|type|struct|interface)\s+(?:\(.*\)\s*)?\Z"
)


@dataclass(frozen=True)
class Missing:
    """A name that cannot stand where the answer has it."""

    name: str
    start: int  # in the answer; 0 if the user began it
    choices: tuple[str, ...]  # what may stand from there on


@dataclass(frozen=True)
class Findings:
    missing: Missing | None = None  # the first
    nowhere: tuple[range, ...] = ()  # where the names stand that no file has


def findings(inquiry: Inquiry, answer: Answer, length: int, place: Place, known: str) -> Findings:
    """For that much of the answer. The words of `known` exist. It runs on the project's thread."""
    half, nowhere = inquiry.half, list[range]()
    before, text = inquiry.before.removesuffix(half), half + answer.text
    is_dynamic = inquiry.own.outline.language.family in ("python", "script")
    for word in [*WORD.finditer(text, 0, len(half) + length)][:_MOST_CHECKED]:
        name, start, end = word[0], word.start(), word.end()
        lead, rest = before + text[:start], text[end:]
        if end <= len(half) or re.match(r"[\w$]", lead[-1:]):  # the user's own, or part of a number
            continue
        is_cut = not rest and answer.ending != "end"
        fitting = inquiry.expected(text[:start], rest)
        members = fitting.members if fitting else None
        if members and (members.has(name) or (is_cut and members.has_start(name))):
            continue
        is_new = bool(_IS_DECLARED.search(lead[-80:]) or (is_dynamic and _IS_DEFINED.match(rest)))
        # Go's tools import a package once it is used.
        is_new |= bool(fitting and not fitting.holder and name.islower() and rest[:1] in ("", "."))
        if is_new or not (members or lead.endswith((".", "->", "::")) or rest.startswith("(")):
            continue
        if fitting and fitting.members.is_whole and not fitting.is_elsewhere(inquiry.library, name):
            if not place.is_in_text(answer.text, end - len(half) - 1):
                typed = half if start == 0 else ""
                choices = (it[len(typed) :] for it in fitting.names if it.startswith(typed))
                found = Missing(name, max(0, start - len(half)), tuple(choices))
                return Findings(found, tuple(nowhere))
        elif not is_cut and name not in known and _is_nowhere(inquiry, name):
            nowhere.append(range(start - len(half), end - len(half)))
    return Findings(None, tuple(nowhere))


def _is_nowhere(inquiry: Inquiry, name: str) -> bool:
    term, catalog = term_of(name), inquiry.library.catalog
    is_found = name in inquiry.cursor.text or catalog.count(term, inquiry.own.file, most=1)
    return not is_found and not inquiry.desk.store.count(term, most=1) and catalog.is_whole()


def doubted(answer: Answer, names: tuple[range, ...]) -> Answer:
    """With lower odds for those names. One that the model is sure of may be a library's."""
    pieces = list(answer.pieces)
    ends = list(accumulate(len(piece.text) for piece in pieces))
    for name in names:
        first, last = bisect_right(ends, name.start), bisect_right(ends, name.stop - 1)
        chance = math.exp(sum(piece.logprob for piece in pieces[first : last + 1]))
        loss = math.log(NOWHERE_ODDS / (1 - chance + NOWHERE_ODDS * chance))
        pieces[last] = replace(pieces[last], logprob=pieces[last].logprob + min(0.0, loss))
    return replace(answer, pieces=tuple(pieces))


def up_to(answer: Answer, length: int) -> tuple[Piece, ...]:
    """The doubt in a piece that is cut was about the name that is left out."""
    kept: list[Piece] = []
    for piece in answer.pieces:
        if length > 0:
            kept.append(piece if len(piece.text) <= length else Piece(piece.text[:length], 0.0))
        length -= len(piece.text)
    return tuple(kept)


def steered(request: Request, text: str, choices: tuple[str, ...]) -> Request | None:
    """A request that goes on from this text with one of the choices."""
    if not 0 < len(choices) <= MOST_NAMES:
        return None
    typed = None if request.typed is None else request.typed + len(text)
    return replace(request, prefix=request.prefix + text, typed=typed, avoid=None, names=choices)
