"""Whether a run of characters came from chance, and not from a person who was naming something."""

import re
from itertools import pairwise

JUDGED = 128  # characters; the start of a longer run speaks for it
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_WORD = re.compile(r"(?=.*[aeiouy])(?!.*[^aeiouy]{6})(?!.*q[^ul])[a-z]{3,}", re.IGNORECASE)
_HEX = re.compile(r"(?:0x)?(?=.*\d)(?=.*[a-f])[\da-f-]{16,}", re.IGNORECASE)


def is_random(value: str) -> bool:
    """Enough for a value that already has a secret's name or start."""
    value = value[:JUDGED]
    if _HEX.fullmatch(value):
        return True
    pieces = _PIECE.findall(value)
    size = sum(map(len, pieces))
    in_words = sum(len(piece) for piece in pieces if _WORD.fullmatch(piece))
    if size >= 10 and any(map(str.isdigit, pieces)) and _turns(value) >= max(4, size / 5):
        return in_words < 0.75 * size
    return size >= 16 and in_words < 0.55 * size and max(map(len, re.split(r"\W|_", value))) >= 12


def is_dense(run: str) -> bool:
    """Enough with no other sign: small letters and capitals that change as only chance does."""
    run = run[:JUDGED]
    size = sum(map(str.isalnum, run))
    if min(sum(map(str.islower, run)), sum(map(str.isupper, run))) < max(3, size / 6):
        return False
    words = (piece for piece in _PIECE.findall(run) if len(piece) > 3 and _WORD.fullmatch(piece))
    return _turns(run) >= 0.38 * size and sum(map(len, words)) < 0.45 * size


def is_mixed(value: str) -> bool:
    """Letters, digits and several signs, as a password manager writes them."""
    signs = set(value).intersection("!@#$%^&*+=")
    return len(value) >= 12 and len(signs) >= 2 and "\\" not in value and _turns(value) >= 3


def _turns(value: str) -> int:
    """How often one kind of letter or digit is followed by another."""
    pairs = (pair for pair in pairwise(value) if pair[0].isalnum() and pair[1].isalnum())
    return sum((a.islower(), a.isupper()) != (b.islower(), b.isupper()) for a, b in pairs)
