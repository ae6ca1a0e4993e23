"""A line's change, made on another line of the same shape with other names in it.

After `_ Render = YAML{}` became `_ Render = (*YAML)(nil)`, `TOML{}` becomes `(*TOML)(nil)`.
"""

import re
from difflib import SequenceMatcher
from functools import lru_cache

_TOKEN = re.compile(r"[\w$]+|\S")
_WORD = re.compile(r"[\w$]")
_MARGIN = 2  # tokens after the last change that must have the same shape too


def in_parallel(old: str, new: str, line: str) -> tuple[int, int, str] | None:
    """The span of `line` to replace, and with what."""
    if not (shape := _shape(old, new)):
        return None
    was, now, runs = shape
    here = list(_TOKEN.finditer(line))
    checked = was[: runs[-1][1] + _MARGIN]
    if len(here) < len(checked) or (len(checked) == len(was) != len(here)):
        return None
    names: dict[str, str] = {}
    for token, other in zip(checked, (it[0] for it in here), strict=False):
        is_alike = token == other or (_WORD.match(token) and _WORD.match(other))
        if not is_alike or names.setdefault(token, other) != other:
            return None
    kept = {it[0] for it in now}
    if any(names[it] != it and it not in kept for low, high, _, _ in runs for it in was[low:high]):
        return None  # a name that the change removes is another there
    edges = [(it.start(), it.end()) for it in here]
    written, done = "", 0
    for low, high, first, last in runs:
        # With the spaces on each side of it, as the new line has them.
        start = edges[low - 1][1] if low else edges[0][0]
        end = edges[high][0] if high < len(edges) else edges[-1][1]
        since = now[first - 1].end() if first else now[0].start()
        until = now[last].start() if last < len(now) else now[-1].end()
        text = _TOKEN.sub(lambda it: names.get(it[0], it[0]), new[since:until])
        gap = line[start:end]
        if low and gap[:1].isspace() and text[:1].isspace():  # a table's columns stay
            text = gap[: len(gap) - len(gap.lstrip())] + text.lstrip()
        written, done = written + line[done:start] + text, end
    return _smallest(line, written + line[done:])


@lru_cache(maxsize=64)
def _shape(
    old: str, new: str
) -> tuple[list[str], list[re.Match[str]], list[tuple[int, int, int, int]]] | None:
    was, now = _TOKEN.findall(old), list(_TOKEN.finditer(new))
    codes = SequenceMatcher(None, was, [it[0] for it in now], False).get_opcodes()
    runs = [code[1:] for code in codes if code[0] != "equal"]
    return (was, now, runs) if was and now and runs and len(runs) < len(codes) else None


def _smallest(old: str, new: str) -> tuple[int, int, str] | None:
    """In whole words."""
    was, now = (re.findall(r"[\w$]+|.", it) for it in (old, new))
    start = 0
    while was and now and was[0] == now[0]:
        start += len(was.pop(0))
        del now[0]
    while was and now and was[-1] == now[-1]:
        del was[-1], now[-1]
    return (start, start + len("".join(was)), "".join(now)) if was or now else None
