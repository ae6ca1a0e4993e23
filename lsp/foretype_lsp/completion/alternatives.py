"""Other answers for one place. Each leaves an earlier answer where the model was least sure.

Up to there the prompt is the same, so its cache serves them all, unless the window has to jump.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from foretype_inference.api import Piece, Request
from foretype_lsp.completion.answer import Answer, Draft
from foretype_lsp.completion.closers import splits_word
from foretype_lsp.completion.place import Place

MOST_SUGGESTIONS = 3  # at one place, the first among them
MOST_TRIES = 3  # for each: a branch may not fit, or be cut back to what was shown
LEAST_PROBABILITY = 0.01  # of the first word of a branch
NO_OTHER = "There is no other suggestion here."

Pieces = tuple[Piece, ...]


def is_alike(text: str, shown: str) -> bool:
    """Another kind of quote, case or spacing is no other suggestion, and nor is a mere start."""
    new, old = ("".join(it.lower().split()).replace("'", '"') for it in (text, shown))
    return old.startswith(new) and not splits_word(old, len(new))


def is_far_fetched(kept: Pieces, answer: Answer) -> bool:
    """Told to leave its own way, a model writes something, however little it thinks of it."""
    branch = answer.after(len(Answer(kept).text))
    first_word = re.match(r"\W*\w*", branch.text)
    assert first_word, "the pattern matches any text"
    return branch.probability(first_word.end()) < LEAST_PROBABILITY


def fork(known: Sequence[Draft], request: Request, place: Place) -> tuple[Request, Pieces]:
    """A request for a branch that no known answer has taken, and the pieces that it keeps."""
    ends = (*(request.avoid or ()), *place.closing_run[:1])
    # A branch that could not be shown is a dead end, unless there is no other.
    trunks = [draft for draft in known if draft.text] or known
    forks = (kept for draft in trunks for kept in _forks(draft, ends))
    kept = max(forks, key=lambda kept: _doubt(known, kept), default=())
    text = Answer(kept).text
    avoid = tuple(_way_of(piece) for piece in _branches(known, text))
    avoid += () if text.strip() else ends
    typed = None if request.typed is None else request.typed + len(text)
    return replace(request, prefix=request.prefix + text, typed=typed, avoid=avoid), kept


def _way_of(piece: Piece) -> str:
    """What to avoid for another way than this piece's. `.name` leaves other members open."""
    start = piece.text.lstrip(" \t")
    return start.partition("\n")[0].rstrip() or start[0]


def _forks(draft: Draft, ends: tuple[str, ...]) -> Iterator[Pieces]:
    """Within what was shown; or if nothing was, before the line or its brackets end."""
    pieces, length = draft.answer.pieces, 0
    for index, piece in enumerate(pieces):
        if draft.text and length >= len(draft.text):
            return
        if start := piece.text.lstrip(" \t")[:1]:
            yield pieces[:index]
        if not draft.text and ("\n" in piece.text or start in ends):
            return
        length += len(piece.text)


def _branches(known: Sequence[Draft], text: str) -> list[Piece]:
    """The first piece of each different way in which the known answers go on from `text`."""
    rests = (it.answer.after(len(text)) for it in known if it.answer.text.startswith(text))
    firsts = (next((it for it in rest.pieces if it.text.strip(" \t")), None) for rest in rests)
    return list({piece.text: piece for piece in firsts if piece}.values())


def _doubt(known: Sequence[Draft], kept: Pieces) -> float:
    """The probability that is left at a fork, once its known branches are taken away."""
    text = Answer(kept).text
    taken = [math.exp(it.logprob) for it in _branches(known, text)]
    has_ended = any(it.answer.text == text and not it.text for it in known) and bool(text)
    # Branches come in order of probability, so none is likelier than the last.
    return -1 if has_ended or min(taken, default=1) < LEAST_PROBABILITY else 1 - sum(taken)
