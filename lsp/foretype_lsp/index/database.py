"""Where a folder's index lies, and how it is opened and thrown away."""

import contextlib
import hashlib
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from foretype_inference.folders import cache_folder
from foretype_lsp.index.store import SCHEMA
from foretype_lsp.privacy.disk import real_path
from foretype_lsp.privacy.ignore import repository_of

VERSION = 1  # in the file's name, so that two releases do not fight over one file
UNUSED_DAYS = 30
_WRITER_WAITS, _READER_WAITS = 30.0, 0.05  # seconds


def indexes_folder() -> Path:
    return cache_folder() / "index"


def holds_home(root: Path) -> bool:
    return real_path(Path.home()).is_relative_to(root)


def indexed_folder(root: Path, file: Path | None) -> Path | None:
    """A workspace folder itself. But a home folder is no project, so there it is the file's."""
    if not holds_home(root):
        return root
    if file is None or root not in file.parents:
        return None
    folders = (repository_of(file.parent), file.parent)
    return next((it for it in folders if it and root in it.parents and not holds_home(it)), None)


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


def is_damage(error: sqlite3.Error) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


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
