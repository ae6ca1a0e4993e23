"""The automatic threshold: a value measured for the model, moved by how its suggestions fare.

A wrong suggestion raises it and a right one lowers it, in steps that balance at `AIM`. So two
counts for each model are all that there is to store.
"""

import logging
import math
import os
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import NamedTemporaryFile

from cattrs import BaseValidationError
from cattrs.preconf.json import make_converter

from foretype_inference.api import ForetypeError
from foretype_inference.folders import cache_folder
from foretype_inference.user_files import read_bytes

logger = logging.getLogger(__name__)

AIM = 0.85
VERSION = 1
_NAME = "threshold.json"
# Where it starts, by preset. docs/accuracy.md says how these are found.
_MEASURED = {"granite-350m": 0.64, "smollm2-135m": 0.63}
_UNMEASURED = 0.64
_STEP = 0.03  # in log-odds; settles in a few hundred suggestions, and then strays by about a point
_LOWEST, _HIGHEST = 0.3, 0.97  # so that it neither floods, nor falls too silent to learn
_JSON = make_converter()
_DAMAGE = (ValueError, TypeError, KeyError, RecursionError, BaseValidationError)


@dataclass(frozen=True)
class Counts:
    right: int = 0
    wrong: int = 0


@dataclass(frozen=True)
class _Stored:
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
            models = _JSON.loads(text, _Stored).models
            if all(0 <= n < 2**53 for it in models.values() for n in (it.right, it.wrong)):
                self._models = models

    def _write(self) -> None:
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with NamedTemporaryFile("w", dir=self._file.parent, delete=False) as new:
                new.write(_JSON.dumps(_Stored(VERSION, self._models)))
            Path(new.name).replace(self._file)
        except OSError as error:
            self._give_up(str(error.strerror))

    def _give_up(self, cause: str) -> None:
        self._is_kept = False
        logger.warning("What the threshold learns is not saved in %s: %s.", self._file, cause)
