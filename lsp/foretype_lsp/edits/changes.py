"""What an edit did, as changes that could be made again."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate, islice

from rapidfuzz.fuzz import ratio

from foretype_lsp.syntax.outline import WORD

TOKEN = re.compile(r"\d+(?:\.\d+)+\w*|[\w$]+|\s+|[<>=!]=+|&&|\|\||[-=]>|.")
LONGEST_LINE = 400
MOST_LINES = 12  # of an edit; more is new code, and no pattern
_PART = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[^\W_A-Z]+")
_MOST_LOOKED_AT = 2000  # occurrences of a text, on each side
_ALIKE = 55  # percent, for two lines to be one line before and after


@dataclass(frozen=True)
class Change:
    """`old` became `new` between `left` and `right`, which are the rest of the line as it was.

    If `is_lines`, whole lines came or went, and `left` and `right` are the lines beside them.
    """

    old: str
    new: str
    left: str
    right: str
    start: int  # of `new`, from the start of the edit
    is_lines: bool = False
    is_alone: bool = True  # nothing else on its line changed
    is_amid_more: bool = False  # lines came or went beside it

    @property
    def key(self) -> tuple[str, str]:
        """The same for every repeat, in any letter case."""
        if self.is_renaming and _plain(self.old) != _plain(self.new):
            return _plain(self.old), _plain(self.new)
        return (self.old.strip(), self.new.strip()) if self.is_lines else (self.old, self.new)

    @property
    def is_plain_renaming(self) -> bool:
        return self.is_renaming and self.is_alone and not self.is_amid_more

    @property
    def is_respelling(self) -> bool:
        return ratio(self.old, self.new) >= _ALIKE

    @property
    def is_renaming(self) -> bool:
        return not self.is_lines and all(map(WORD.fullmatch, (self.old, self.new)))


@lru_cache(maxsize=256)
def changes_of(old: str, new: str) -> tuple[Change, ...]:
    """Between two runs of whole lines. Spacing alone is no change."""
    before, after = old.split("\n"), new.split("\n")
    if max(len(before), len(after)) > MOST_LINES or max(map(len, before + after)) > LONGEST_LINE:
        return ()
    if "".join(old.split()) == "".join(new.split()):
        return ()
    starts, found = [0, *accumulate(len(line) + 1 for line in after)], list[Change]()
    for kind, low, high, first, last in SequenceMatcher(None, before, after, False).get_opcodes():
        gone, come = before[low:high], after[first:last]
        if kind in ("insert", "delete") and "".join(gone + come).strip():
            texts = ("".join(f"{line}\n" for line in lines) for lines in (gone, come))
            found.append(Change(next(texts), next(texts), "", "", starts[first], is_lines=True))
        is_amid_more = len([*filter(str.strip, gone)]) != len([*filter(str.strip, come)])
        for row, line in enumerate(come, first) if kind == "replace" else ():
            is_paired = len(gone) == len(come)
            was = gone[row - first] if is_paired else max(gone, key=lambda it: ratio(it, line))
            if is_paired or ratio(was.strip(), line.strip()) >= _ALIKE:
                changed = _in_line(was, line, starts[row])
                found += (replace(it, is_amid_more=is_amid_more) for it in changed)
    return tuple(found)


def _in_line(old: str, new: str, start: int) -> Iterator[Change]:
    """Each change by itself, and then all as one."""
    was, now = TOKEN.findall(old.strip()), TOKEN.findall(new.strip())
    start += len(new) - len(new.lstrip())
    runs: list[list[int]] = []
    for kind, low, high, first, last in SequenceMatcher(None, was, now, False).get_opcodes():
        if kind == "equal":
            continue
        if runs and low - runs[-1][1] == 1 and was[low - 1].isspace():
            runs[-1][1::2] = high, last
        else:
            runs.append([low, high, first, last])
    is_uniform = len({(*was[a:b], "", *now[c:d]) for a, b, c, d in runs}) == 1
    whole = [[runs[0][0], runs[-1][1], runs[0][2], runs[-1][3]]] if runs and not is_uniform else []
    for index, (low, high, first, last) in enumerate(runs + whole):
        parts = ["".join(it) for it in (was[low:high], now[first:last], was[:low], was[high:])]
        if (
            high - low == 1 and last - first > 2 and now[first + 1] == ":"
        ):  # a new name, and its type
            yield Change(
                parts[0], now[first], parts[2], parts[3], start + len("".join(now[:first]))
            )
        if parts[0].strip() != parts[1].strip() and _depth(parts[0]) == _depth(parts[1]):
            at, is_alone = start + len("".join(now[:first])), is_uniform or index == len(runs)
            yield Change(parts[0], parts[1], parts[2], parts[3], at, is_alone=is_alone)


def _plain(name: str) -> str:
    return name.lower()[:1] + name.lower()[1:].replace("_", "")


def _depth(text: str) -> list[int]:
    return [text.count(opener) - text.count(closer) for opener, closer in ("()", "[]", "{}")]


def in_other_cases(old: str, new: str, *, is_snake: bool) -> dict[str, str]:
    """`userName` to `login` is also `user_name` to `login`, and `USER_NAME` to `LOGIN`."""

    def spellings(name: str) -> list[str]:
        parts = [part.lower() for part in _PART.findall(name)] or [name]
        capitals = "".join(part.capitalize() for part in parts)
        snake, camel = "_".join(parts), parts[0] + capitals[len(parts[0]) :]
        return [snake, camel, capitals, snake.upper()]

    # A name of one word is in snake case and camel case alike; the language tells which.
    pairs = list(zip(spellings(old), spellings(new), strict=True))[:: -1 if is_snake else 1]
    return {was: now for was, now in pairs if was not in (old, new, now)}


def occurrences(text: str, sought: str, offset: int) -> list[int]:
    """Never inside a word, a number or an operator. Of very many, those nearest the offset."""
    size, first, last = len(sought), sought[0], sought[-1]
    before = (r"[\w$]", r"\d\.")[: 1 + first.isdigit()] if re.match(r"[\w$]", first) else ()
    before += (r"[<>=!&|-]",) * (first in "<>=&|")
    after = r"[\w$]|\.\d" if re.match(r"[\w$]", last) else "[=&|]" if last in "<>=!&|" else "(?!)"
    behind = "".join(rf"(?<!{it}[\s\S]{{{size}}})" for it in before)
    pattern = re.compile(f"{re.escape(sought)}{behind}(?!{after})")
    later = [it.start() for it in islice(pattern.finditer(text, offset), _MOST_LOOKED_AT)]
    at, earlier = offset, []
    for _ in range(_MOST_LOOKED_AT):
        if (at := text.rfind(sought, 0, at + size - 1)) < 0:
            break
        earlier += [at] if pattern.match(text, at) else []
    return earlier[::-1] + later


def nearest(starts: list[int], offset: int) -> list[int]:
    """Those below the cursor, and then those above."""
    return [it for it in starts if it >= offset] + [it for it in starts if it < offset][::-1]
