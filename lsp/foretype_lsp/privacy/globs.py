"""Git's wildcards, in a time of at most the pattern's length times the path's.

The libraries for this translate to patterns that backtrack for ever on a line of many stars.
Here each star settles for its first fit, which is enough since a later star takes up the rest.
"""

import re
import string
from functools import lru_cache

_CLASSES = {
    b"alnum": string.ascii_letters + string.digits,
    b"alpha": string.ascii_letters,
    b"blank": " \t",
    b"cntrl": "".join(map(chr, [*range(32), 127])),
    b"digit": string.digits,
    b"graph": string.ascii_letters + string.digits + string.punctuation,
    b"lower": string.ascii_lowercase,
    b"print": string.ascii_letters + string.digits + string.punctuation + " ",
    b"punct": string.punctuation,
    b"space": " \t\n\r",
    b"upper": string.ascii_uppercase,
    b"xdigit": string.hexdigits,
}
_MEMBER = rb"\[:(?P<class>[^\]]*):\]|\\?+(?P<low>.)(?:-(?!\])\\?+(?P<high>.))?"
_PART = re.compile(
    rb"(?P<stars>\*+)|\[(?P<not>[!^]?+)(?P<set>(?>%b)(?:(?!\])(?>%b))*+)\]|\\?+."
    % ((re.sub(rb"\?P<\w+>", b"?:", _MEMBER),) * 2),
    re.DOTALL,
)
_MEMBERS = re.compile(_MEMBER, re.DOTALL)
_STAR, _SLASH = b"*", b"/"


@lru_cache(maxsize=4096)
def glob(pattern: bytes, *, any_case: bool = False) -> re.Pattern[bytes] | None:
    """For `fullmatch` on a path with a slash added. None if Git would never match the pattern."""
    runs = [b""]  # of names, with `**` between the runs
    parts: list[bytes] = []
    for found in _PART.finditer(pattern + _SLASH):
        text = found[0]
        if text == _SLASH or (text == b"\\/" and found.end() <= len(pattern)):
            if parts == [_STAR * 2]:
                runs.append(b"")
            else:
                runs[-1] += _name(parts)
            parts = []
        elif found["stars"]:
            parts.append(text[:2])
        elif found["set"] and (members := _set(found["set"], bool(found["not"]))):
            parts.append(members)
        elif found["set"] or text in (b"[", b"\\/"):
            return None
        else:
            parts.append(b"[^/]" if text == b"?" else re.escape(text[-1:]))
    if len(runs) > 1 and not runs[-1]:  # a last `**` is all that is inside, and not the folder
        runs[-1] = b"[^/]++/"
    joined = _joined(runs, b"(?:[^/]*+/)")
    return re.compile(joined, re.IGNORECASE if any_case else 0)


def has_backward_range(pattern: bytes) -> bool:
    sets = (found["set"] for found in _PART.finditer(pattern) if found["set"])
    return any(it["high"] and it["high"] < it["low"] for s in sets for it in _MEMBERS.finditer(s))


def _name(parts: list[bytes]) -> bytes:
    runs = [b""]
    for part in parts:
        if part.startswith(_STAR):
            runs.append(b"")
        else:
            runs[-1] += part
    return b"(?>%b/)" % _joined(runs, b"[^/]")


def _joined(runs: list[bytes], gap: bytes) -> bytes:
    """The runs with any number of gaps between them. Only the last run is tried more than once."""
    first, *rest = runs
    settled = b"".join(b"(?>%b*?%b)" % (gap, run) for run in rest[:-1])
    return first + settled + (b"%b*%b" % (gap, rest[-1]) if rest else b"")


def _set(text: bytes, is_negated: bool) -> bytes | None:
    members: set[int] = set()
    for found in _MEMBERS.finditer(text):
        if found["low"]:
            low, high = found["low"][0], (found["high"] or found["low"])[0]
            members |= {low, *range(low, high + 1)}
        elif found["class"] in _CLASSES:
            members |= set(_CLASSES[found["class"]].encode())
        else:
            return None
    listed = re.escape(bytes(sorted(members)))
    return b"(?!/)[%b%b]" % (b"^" if is_negated else b"", listed)
