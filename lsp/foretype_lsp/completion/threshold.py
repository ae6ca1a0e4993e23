"""The automatic threshold: a value measured for the model, moved by how its suggestions fare.

A wrong suggestion raises it and a right one lowers it, in steps that balance at `AIM`. So two
counts for each model are all that there is to store:
`{"version": 1, "models": {"granite-350m": {"right": 170, "wrong": 30}}}`.
"""

import logging
import math
import os
import re
from collections import deque
from collections.abc import Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from cattrs import BaseValidationError
from cattrs.preconf.json import make_converter

from foretype_inference.api import ForetypeError
from foretype_inference.folders import cache_folder
from foretype_inference.user_files import read_bytes, write_whole
from foretype_lsp.completion.closers import splits_word
from foretype_lsp.completion.cursor import Cursor

logger = logging.getLogger(__name__)

AIM = 0.85
VERSION = 1
_NAME = "threshold.json"
# Where it starts, by preset: where the weakest language is 89% right on `eval`'s `tune` half.
# The margin over AIM is there because the halves differ by several points.
_MEASURED = {"granite-350m": 0.64, "smollm2-135m": 0.63}
_UNMEASURED = 0.64
_STEP = 0.03  # in log-odds; settles in a few hundred suggestions, and then strays by about a point
_LOWEST, _HIGHEST = 0.3, 0.97  # so that it neither floods, nor falls too silent to learn
_JSON = make_converter()
_DAMAGE = (ValueError, TypeError, KeyError, RecursionError, BaseValidationError)
_MOST_OPEN = 64
_KNOWN_BY = 64  # characters
_LONGEST_WRITTEN = 2000
_SPACE_BY_A_SIGN = re.compile(r"(?<!\w) | (?!\w)")


@dataclass(frozen=True)
class Counts:
    right: int = 0
    wrong: int = 0


@dataclass(frozen=True)
class _CountsFile:
    version: int
    models: dict[str, Counts]


def counts_file() -> Path:
    return Path(os.environ.get("FORETYPE_COUNTS") or cache_folder() / _NAME)


def threshold_of(model: str, counts: Counts | None = None) -> float:
    start = _MEASURED.get(model, _UNMEASURED)
    excess = AIM * counts.wrong - (1 - AIM) * counts.right if counts else 0.0
    odds = math.log(start / (1 - start)) + _STEP * excess
    return (1 + math.tanh(odds / 2)) / 2


class Learned:
    """The user's counts. Each change starts from the file, which other editors also write."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._models: dict[str, Counts] = {}
        self._is_kept = True
        self._disk = ThreadPoolExecutor(1, "threshold")  # no key waits for the file
        self._disk.submit(self._read)

    def threshold(self, model: str) -> float:
        return min(max(threshold_of(model, self._models.get(model)), _LOWEST), _HIGHEST)

    def count(self, model: str, verdicts: list[bool]) -> Future[None]:
        return self._disk.submit(self._count, model, verdicts)

    def _count(self, model: str, verdicts: list[bool]) -> None:
        self._read()
        counts = self._models.get(model, Counts())
        for is_right in verdicts:
            # Counting on past a bound would make the way back as long.
            if is_right and threshold_of(model, counts) > _LOWEST:
                counts = replace(counts, right=counts.right + 1)
            elif not is_right and threshold_of(model, counts) < _HIGHEST:
                counts = replace(counts, wrong=counts.wrong + 1)
        self._models = {**self._models, model: counts}
        if self._is_kept:
            self._write()

    def _read(self) -> None:
        """A missing or damaged file is started again, unless it may be the user's own."""
        if not self._is_kept:
            return
        with suppress(OSError, *_DAMAGE):
            try:
                text = read_bytes(self._file, 2**20).decode("utf-8-sig", errors="replace")
            except ForetypeError:
                text = "?"
            if (
                text
                and self._file.name != _NAME
                and not ('"version"' in text and '"models"' in text)
            ):
                self._give_up("it holds something else")
                return
            if _JSON.loads(text, dict)["version"] > VERSION:
                self._give_up("a later release wrote it")
                return
            models = _JSON.loads(text, _CountsFile).models
            if all(0 <= n < 2**53 for it in models.values() for n in (it.right, it.wrong)):
                self._models = models

    def _write(self) -> None:
        try:
            write_whole(self._file, _JSON.dumps(_CountsFile(VERSION, self._models)).encode())
        except OSError as error:
            self._give_up(str(error.strerror))

    def _give_up(self, cause: str) -> None:
        self._is_kept = False
        logger.warning("What the threshold learns is not saved in %s: %s.", self._file, cause)


@dataclass
class _Offer:
    document: Hashable
    offset: int
    tail: int  # characters after the cursor
    before: str = field(repr=False)  # a little text, to know the place by
    text: str = field(repr=False)
    written: str = field(default="", repr=False)  # at its place, when that was last seen
    is_finished: bool = False  # the user has pressed Enter where the offer had no more lines

    def follow(self, cursor: Cursor) -> bool:
        """Note what stands at the place now. False once the user has left it."""
        text, end = cursor.text, len(cursor.text) - self.tail
        is_there = cursor.name == self.document and text.endswith(self.before, 0, self.offset)
        if not is_there or not 0 <= end - self.offset <= _LONGEST_WRITTEN:
            return False
        if not self.offset <= cursor.offset <= end + _LONGEST_WRITTEN:
            return False
        *lines, last = text[self.offset : cursor.offset].split("\n")
        if len(lines) <= self.text.count("\n"):
            self.written = text[self.offset : end]
            return True
        has_grown = end - self.offset > len(self.written)
        if has_grown and not last.strip() and text.count("\n", end, cursor.offset) <= 1:
            self.written, self.is_finished = "\n".join(lines), True
        return False

    def verdict(self) -> bool | None:
        """None where the user broke off short of any difference. Spacing is no difference."""
        offered, written = (
            _SPACE_BY_A_SIGN.sub("", " ".join(text.split())) for text in (self.text, self.written)
        )
        if written.startswith(offered):
            return not splits_word(written, len(offered))
        # An editor has closed the brackets of what was typed so far.
        is_on_the_way = offered.startswith(written.rstrip(")]}\"'`"))
        return None if not written or (is_on_the_way and not self.is_finished) else False


class Offers:
    """Compares the suggestions that were shown with what the user went on to write.

    A verdict waits until the user leaves the line, so that a slip may be mended first.
    """

    def __init__(self) -> None:
        self._open: deque[_Offer] = deque(maxlen=_MOST_OPEN)

    def add(self, cursor: Cursor, text: str, replaced: int = 0) -> None:
        """It takes the place of any earlier offer there, as for another item of a popup."""
        offset = cursor.offset
        for earlier in [
            it for it in self._open if (it.document, it.offset) == (cursor.name, offset)
        ]:
            self._open.remove(earlier)
        before = cursor.text[max(0, offset - _KNOWN_BY) : offset]
        tail = len(cursor.text) - offset - replaced
        self._open.append(_Offer(cursor.name, offset, tail, before, text))

    def verdicts(self, cursor: Cursor) -> Iterator[bool]:
        """For each offer whose place the user has now left, whether it was right."""
        for offer in list(self._open):
            if not offer.follow(cursor):
                self._open.remove(offer)
                if (verdict := offer.verdict()) is not None:
                    yield verdict
