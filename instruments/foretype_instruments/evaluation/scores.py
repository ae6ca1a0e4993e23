"""How suggestions compare with the true text, and how far a mean of such marks can be trusted."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist, fmean, stdev

from rapidfuzz.distance import Levenshtein

from foretype_instruments.evaluation.holes import Hole
from foretype_instruments.evaluation.syntax import ends_statement, is_valid, leaves_open
from foretype_lsp.syntax.languages import language_of

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Marks:
    """One hole's marks. None leaves the hole out of that measure."""

    exact_match: bool
    edit_similarity: float
    shown: bool
    right_when_shown: bool | None
    characters_saved: int  # of the true text, by an automatic suggestion that is right
    leaves_open: bool | None  # of automatic suggestions
    whole_offered: bool | None  # where a body or function is missing
    more_lines: bool | None
    syntax_error: bool | None  # where the suggestion ends its statement
    any_syntax_error: bool | None


@dataclass(frozen=True)
class Estimate:
    """A mean over `count` holes, with its 95% interval."""

    value: float
    low: float
    high: float
    count: int


def mark(hole: Hole, invoked: str, automatic: str) -> Marks:
    scored, truth = _trimmed(_scored_part(hole, invoked)), _trimmed(hole.truth)
    breaks = None
    if invoked and is_valid(hole.cursor.path, hole.filled(hole.truth)):
        breaks = invoked != hole.truth and not is_valid(hole.cursor.path, hole.filled(invoked))
    line_start = hole.cursor.text.rfind("\n", 0, hole.cursor.offset) + 1
    rest_of_line = hole.cursor.text[hole.cursor.offset :].partition("\n")[0]
    written = hole.cursor.text[line_start : hole.cursor.offset] + invoked + rest_of_line
    right = is_right(hole, automatic)
    is_open = not right and leaves_open(hole.cursor, automatic) if automatic else None
    return Marks(
        exact_match=scored == truth,
        edit_similarity=Levenshtein.normalized_similarity(scored, truth),
        shown=bool(automatic),
        right_when_shown=right,
        characters_saved=len(_trimmed(automatic)) if right else 0,
        leaves_open=is_open,
        whole_offered=None if hole.one_line else _is_whole(hole, invoked, automatic),
        more_lines="\n" in invoked.rstrip() if hole.one_line else None,
        syntax_error=breaks if ends_statement(written, hole.language) else None,
        any_syntax_error=breaks,
    )


def is_right(hole: Hole, text: str) -> bool | None:
    """Whether it is the true text, or a start of it that ends with a word and leaves nothing open.

    None if nothing shows.
    """
    if not text:
        return None
    truth, text = _trimmed(hole.truth), _trimmed(text)
    if not text or not truth.startswith(text):
        return False
    return text == truth or not (
        re.match(r"\w\w", truth[len(text) - 1 :]) or leaves_open(hole.cursor, text)
    )


def _is_whole(hole: Hole, invoked: str, automatic: str) -> bool:
    """Whether all that the model has to say is offered, and is code that leaves the file sound."""
    path, comments = hole.cursor.path, language_of(hole.cursor.path).comment or "/*"
    has_code = any(not line.strip().startswith(comments) for line in automatic.split("\n") if line)
    breaks = is_valid(path, hole.filled(hole.truth)) and not is_valid(path, hole.filled(automatic))
    return has_code and automatic == invoked and not breaks


def _scored_part(hole: Hole, text: str) -> str:
    return text.partition("\n")[0] if hole.one_line else text


def _trimmed(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.rstrip().split("\n"))


def share(marks: Iterable[bool | None]) -> Estimate | None:
    """With Wilson's interval, which holds near 0 and 1 too."""
    known = [mark for mark in marks if mark is not None]
    if not known:
        return None
    count, value = len(known), fmean(known)
    pull = _Z**2 / count
    centre = (value + pull / 2) / (1 + pull)
    reach = _Z * math.sqrt((value * (1 - value) + pull / 4) / count) / (1 + pull)
    return Estimate(value, max(0.0, centre - reach), min(1.0, centre + reach), count)


def ratio(parts: list[int], wholes: list[int]) -> Estimate:
    """Of two sums over the same holes."""
    value, usual = sum(parts) / sum(wholes), fmean(wholes)
    pairs = zip(parts, wholes, strict=True)
    return mean([value + (part - value * whole) / usual for part, whole in pairs])


def mean(values: list[float], least: float = 0.0) -> Estimate:
    """Of values between `least` and 1, with the normal interval."""
    value = fmean(values)
    reach = _Z * stdev(values) / math.sqrt(len(values)) if len(values) > 1 else math.inf
    return Estimate(value, max(least, value - reach), min(1.0, value + reach), len(values))
