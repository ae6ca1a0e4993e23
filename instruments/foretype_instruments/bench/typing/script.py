"""The keys that write passages of real files again, in an editor that indents and closes pairs."""

import random
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from string import ascii_lowercase

from foretype_inference.api import ForetypeError
from foretype_lsp.syntax.reading import CLOSER_OF

STINT = 400  # keys at one place before the typist turns to the next file
_SHORT_SHARE = 0.1  # of a file's keys, for its second passage
_SLIPS = 0.02  # of letters
_ACCEPTING_LINES = 0.25
_PADDING_STEP = 8192  # characters; a round number leaves windows where they were

_KEY = re.compile(r"\n[ \t]*|.")  # Enter brings the indentation with it
_PAIRED = re.compile(r'(?<!")"[^"\n]+"(?!")|[()[\]{}]')
_LINE_START = re.compile(r"^[ \t]*(?=\S)", re.MULTILINE)
_LINE_END = re.compile(r"(?<=\S)$", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Passage:
    file: Path
    offset: int  # in the document, while it is being typed
    text: str = field(repr=False)
    has_suffix: bool = False


@dataclass(frozen=True)
class Key:
    """What a passage looks like after a key."""

    passage: Passage
    done: int = 0  # its characters that are written
    count: int = 0  # the keys that those take, without slips
    slip: str = ""  # wrong letters after them
    closers: str = ""  # what the editor has put after the cursor
    accepts: bool = False  # whether the typist would now take a right suggestion

    @property
    def typed(self) -> str:
        return self.passage.text[: self.done] + self.slip

    @property
    def cursor(self) -> int:
        return self.passage.offset + self.done + len(self.slip)

    def keys_in(self, suggestion: str) -> int:
        """The keys that a suggestion stands for, or 0 unless it is exactly what comes next."""
        if self.slip or not self.passage.text.startswith(suggestion, self.done):
            return 0
        return len(_KEY.findall(suggestion.rstrip()))


@dataclass(frozen=True)
class Script:
    documents: dict[Path, str] = field(repr=False)  # before the first key
    stints: list[list[Key]] = field(repr=False)  # the cursor moves between them


def write_script(files: Mapping[Path, str], keys: int, seed: int, scale: int = 1) -> Script:
    """About `keys` keys. Each file gets a short passage and a long one, one of them at its end."""
    chance, share = random.Random(seed), keys / len(files)
    short, long = round(share * _SHORT_SHARE), round(share * (1 - _SHORT_SHARE))
    documents, turns = {}, []
    for index, (file, text) in enumerate(files.items()):
        ends_long = index % 2 == 0
        sizes = (short, long) if ends_long else (long, short)
        start, end = _span(file, text, len(text) // 4, len(text) // 2, sizes[0], chance)
        last_start, last_end = _span(file, text, end + 1, len(text), sizes[1], chance)
        document = text[:start] + text[end:last_start]
        padding = _padding(text[:start].rstrip(" \t"), (scale - 1) * len(document))
        documents[file] = padding + document
        middle = Passage(file, len(padding) + start, text[start:end], has_suffix=True)
        offset = len(padding) + (last_start if ends_long else len(document))
        last = Passage(file, offset, text[last_start:last_end])
        first, second = (middle, last) if ends_long else (last, middle)
        opening, rest = list(_keys(first, chance)), list(_keys(second, chance))
        parts = [rest[at : at + STINT] for at in range(0, len(rest), STINT)]
        turns.append([[opening, parts[0]], *([part] for part in parts[1:])])
    stints: list[list[Key]] = []
    for stint in (s for turn in zip_longest(*turns, fillvalue=[]) for own in turn for s in own):
        if stints and stints[-1][0].passage is stint[0].passage:
            stints[-1] += stint
        else:
            stints.append(stint)
    return Script(documents, stints)


def _span(
    file: Path, text: str, low: int, high: int, keys: int, chance: random.Random
) -> tuple[int, int]:
    """Whole lines of about `keys` keys that start in a range, if possible with pairs unbroken."""
    starts = [m.end() for m in _LINE_START.finditer(text, low) if m.start() < high]
    if not starts:
        raise ForetypeError(f"{file} is too short for so many keys; give longer files.")
    chance.shuffle(starts)
    key_ends = [key.end() for key in _KEY.finditer(text)]
    fallback = None
    for start in starts:
        first = bisect_left(key_ends, start)
        if first + keys >= len(key_ends):
            continue
        limit = key_ends[min(first + keys * 11 // 10 + 80, len(key_ends) - 1)]
        for line_end in _LINE_END.finditer(text, key_ends[first + keys]):
            span = start, line_end.end()
            fallback = min(fallback or span, span)
            if line_end.end() > limit:
                break
            if _is_whole(text, *span):
                return span
    if fallback is None:
        raise ForetypeError(f"{file} is too short for so many keys; give longer files.")
    return fallback


def _is_whole(text: str, start: int, end: int) -> bool:
    passage = text[start:end]
    is_balanced = all(passage.count(a) == passage.count(b) for a, b in CLOSER_OF.items())
    return is_balanced and not (text.count('"""', 0, start) % 2 or passage.count('"""') % 2)


def _padding(head: str, length: int) -> str:
    """Copies of the file's start, which holds nothing that will be typed."""
    copies = head * round(length / max(len(head), 1))
    return copies + "\n" * (-len(copies) % _PADDING_STEP)


def _keys(passage: Passage, chance: random.Random) -> Iterator[Key]:
    text, pairs = passage.text, _pairs(passage.text)
    accepts, closers = False, ""
    for count, key in enumerate(_KEY.finditer(text)):
        if key[0].isalpha() and chance.random() < _SLIPS:
            wrong = "".join(chance.sample(ascii_lowercase.replace(key[0], ""), 2))
            for length in chance.choice([(1, 0), (1, 2, 1, 0)]):
                yield Key(passage, key.start(), count, wrong[:length], closers)
        if key[0].startswith("\n"):
            accepts = chance.random() < _ACCEPTING_LINES
        done = key.end()
        closers = "".join(_closer(text, a, b, done) for a, b in pairs if a < done <= b)
        yield Key(passage, done, count + 1, "", closers, accepts)


def _pairs(text: str) -> list[tuple[int, int]]:
    """Where each bracket or string opens and closes, inner ones first."""
    pairs, unclosed = [], []
    for found in _PAIRED.finditer(text):
        if found[0] in CLOSER_OF:
            unclosed.append(found.start())
        elif found[0].startswith('"'):
            pairs.append((found.start(), found.end() - 1))
        elif unclosed and CLOSER_OF[text[unclosed[-1]]] == found[0]:
            pairs.append((unclosed.pop(), found.start()))
    return pairs


def _closer(text: str, opens: int, closes: int, done: int) -> str:
    """Enter between a pair moves its closer to a line of its own."""
    line_break = text.rfind("\n", done, closes)
    if line_break >= 0 and "\n" in text[opens:done] and text[line_break:closes].isspace():
        return text[line_break : closes + 1]
    return text[closes]
