"""Where a folder's index lies, and how it is opened and thrown away."""

import contextlib
import hashlib
import json
import os
import sqlite3
import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import psutil

from foretype_inference.folders import cache_folder
from foretype_lsp.index.store import SCHEMA
from foretype_lsp.privacy.disk import real_path

VERSION = 2  # in the file's name, so that two releases do not fight over one file
UNUSED_DAYS = 30
OF_A_LINE, OF_A_FILE = 1, 2  # kinds of traces
_MERGED_PAGES = 500
_PROJECT_MARKS = (
    ".git",
    ".hg",
    "pyproject.toml",
    "package.json",
    "go.mod",
    "Cargo.toml",
    "pom.xml",
)
_WRITER_WAITS, _READER_WAITS = 30.0, 0.05  # seconds
_real_path = lru_cache(maxsize=1)(real_path)


def indexes_folder() -> Path:
    return cache_folder() / "index"


def holds_home(root: Path) -> bool:
    return _real_path(Path.home()).is_relative_to(root)


def indexed_folder(root: Path, file: Path | None) -> Path | None:
    """A workspace folder itself. But a home folder is no project, so there it is the file's."""
    if not holds_home(root):
        return root
    if file is None or root not in file.parents:
        return None
    above = [it for it in file.parents if root in it.parents and not holds_home(it)]
    with contextlib.suppress(OSError, ValueError):
        marked = (it for mark in _PROJECT_MARKS for it in above if (it / mark).exists())
        return next(marked, None)
    return None


@lru_cache(maxsize=64)
def database_of(folder: Path, indexes: Path) -> Path:
    return indexes / f"{hashlib.sha256(os.fsencode(folder)).hexdigest()[:24]}.{VERSION}.sqlite"


@contextlib.contextmanager
def writing(file: Path) -> Iterator[sqlite3.Connection]:
    """Nobody keeps it open between jobs, so that it can be deleted on any system."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not file.exists():
        file.touch(0o600)  # SQLite gives its journal the same permissions
    with contextlib.closing(
        sqlite3.connect(file, _WRITER_WAITS, isolation_level="IMMEDIATE")
    ) as db:
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;"
            "PRAGMA cache_size = -16000;" + SCHEMA
        )
        yield db


def reader(file: Path) -> sqlite3.Connection | None:
    try:
        return sqlite3.connect(f"{file.absolute().as_uri()}?mode=rw", _READER_WAITS, uri=True)
    except sqlite3.OperationalError:  # not built yet
        return None


def is_damage(error: sqlite3.Error | ValueError) -> bool:
    """SQLite finds most of it. Other damage shows as text that cannot be decoded."""
    code = getattr(error, "sqlite_errorcode", None)
    if code is None:
        return not isinstance(error, UnicodeEncodeError | sqlite3.ProgrammingError)
    return code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def note_traces(db: sqlite3.Connection, kind: int = OF_A_FILE) -> None:
    """In the transaction that removes text. FTS5 keeps its words until it merges them away."""
    db.execute(f"PRAGMA user_version = {max(kind, _traces(db))}")


def _traces(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def remove_traces(db: sqlite3.Connection, least: int) -> Iterator[None]:
    """In short steps, if there are any of that kind or a graver one."""
    if _traces(db) < least:
        return
    pages, is_done = -_MERGED_PAGES, False  # a negative number begins a merge of everything
    while not is_done:
        before = db.total_changes
        with db:
            db.execute("INSERT INTO passages (passages, rank) VALUES ('merge', ?)", (pages,))
        pages, is_done = _MERGED_PAGES, db.total_changes - before < 2
        yield
    if not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        db.execute("PRAGMA user_version = 0")


def everyones_patterns(db: sqlite3.Connection, patterns: tuple[str, ...]) -> tuple[str, ...]:
    """What is secret to any running editor stays out of the index that they share."""
    editors, own = _editors(db), json.dumps(patterns)
    if editors.get(process := _process(os.getpid())) != own:
        editors[process] = own
        with db:
            db.execute("DELETE FROM editors")
            db.executemany("INSERT INTO editors VALUES (?, ?)", editors.items())
    return tuple(sorted({it for listed in editors.values() for it in json.loads(listed)}))


def leave(file: Path) -> None:
    """Delete an index, unless another editor keeps it."""
    if file.exists():
        with contextlib.suppress(sqlite3.Error, ValueError), writing(file) as db, db:
            db.execute("DELETE FROM editors WHERE process = ?", (_process(os.getpid()),))
            if _editors(db):
                return
        discard(file)


def _editors(db: sqlite3.Connection) -> dict[str, str]:
    rows = db.execute("SELECT process, patterns FROM editors").fetchall()
    return {name: patterns for name, patterns in rows if name == _process(int(name.split()[0]))}


def _process(pid: int) -> str:
    """A name that a later process with the same number does not have."""
    with contextlib.suppress(psutil.Error):
        return f"{pid} {psutil.Process(pid).create_time():.0f}"
    return ""


def discard(file: Path) -> None:
    for ending in ("-wal", "-shm", ""):
        with contextlib.suppress(OSError):
            Path(f"{file}{ending}").unlink()


def discard_unused(indexes: Path) -> None:
    """Code that is no longer worked on should not stay in the cache for ever."""
    for file in indexes.glob("*.sqlite"):
        with contextlib.suppress(OSError):
            if time.time() - file.stat().st_mtime > UNUSED_DAYS * 86_400:
                discard(file)
