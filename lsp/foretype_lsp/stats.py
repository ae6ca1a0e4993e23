"""Counts of what was shown, accepted and saved, by language. They hold no text."""

import contextlib
import os
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from foretype_inference.api import ForetypeError
from foretype_inference.folders import cache_folder

Counts = Counter[tuple[str, str]]  # by language and what was counted
SHOWN, ACCEPTED, SAVED = "shown", "accepted", "saved"

_SCHEMA = """CREATE TABLE IF NOT EXISTS counts (
    language TEXT, name TEXT, count INTEGER NOT NULL, PRIMARY KEY (language, name))"""


@dataclass(frozen=True)
class Summary:
    shown: int
    accepted: int
    saved_keys: int
    median_wait_ms: int | None
    p95_wait_ms: int | None


def stats_file() -> Path:
    named = os.environ.get("FORETYPE_COUNTS")
    return Path(f"{named}.stats") if named else cache_folder() / "stats.sqlite"


def wait_name(seconds: float) -> str:
    """Milliseconds to two digits, so that there are few counts to keep."""
    return str(round(float(f"{seconds * 1000:.2g}")))


def add(file: Path, counts: Counts) -> None:
    """Several editors may add at once."""
    with _opened(file) as database:
        database.executemany(
            "INSERT INTO counts VALUES (?, ?, ?) "
            "ON CONFLICT DO UPDATE SET count = count + excluded.count",
            [(*key, count) for key, count in counts.items()],
        )


def summaries(file: Path) -> dict[str, Summary]:
    """For each language, the most shown first; and for "all" if there is any."""
    languages: dict[str, Counter[str]] = defaultdict(Counter)
    if file.exists():
        with _opened(file) as database:
            for language, name, count in database.execute("SELECT * FROM counts"):
                languages[language][name] = count
    ordered = dict(sorted(languages.items(), key=lambda item: -item[1][SHOWN]))
    if ordered:
        ordered["all"] = sum(ordered.values(), Counter())
    return {
        name: Summary(it[SHOWN], it[ACCEPTED], it[SAVED], _wait(it, 0.5), _wait(it, 0.95))
        for name, it in ordered.items()
    }


def _wait(counts: Mapping[str, int], share: float) -> int | None:
    waits = sorted((int(name), count) for name, count in counts.items() if name.isdigit())
    left = share * sum(count for _, count in waits)
    return next((wait for wait, count in waits if (left := left - count) <= 0), None)


@contextlib.contextmanager
def _opened(file: Path) -> Iterator[sqlite3.Connection]:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(file, timeout=1)) as database, database:
            database.execute(_SCHEMA)
            yield database
    except (sqlite3.Error, OSError) as error:
        raise ForetypeError(
            f"Cannot use the counts in {file} ({error}); `foretype stats --reset` starts again."
        ) from error
