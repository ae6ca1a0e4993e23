"""Brings one folder's index up to date with the disk."""

import contextlib
import os
import re
import sqlite3
import time
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from pathlib import Path

from foretype_lsp.index.database import (
    OF_A_FILE,
    OF_A_LINE,
    database_of,
    discard,
    everyones_patterns,
    is_damage,
    note_traces,
    remove_traces,
    writing,
)
from foretype_lsp.index.store import FileEntry, IndexStore
from foretype_lsp.privacy.disk import Disk
from foretype_lsp.privacy.gate import TextGate
from foretype_lsp.privacy.ignore import Stamps, have_changed
from foretype_lsp.syntax.languages import language_of
from foretype_lsp.syntax.outline import MEMBER_NESTING, outline_of

MAX_FILES = 200_000
MAX_ENTRIES = 5 * MAX_FILES  # of any kind, looked at in one walk
MAX_DATA_BYTES = 64_000  # a larger file that is no program is a table or a log
_BATCH = 32  # files
_STEP_SECONDS = 0.1
_MOST_TRIES = 3  # a file that ends the process so often is left out
_NOT_OWN_CODE = re.compile(r"\.(?!github$).*|node_modules|site-packages|__pycache__")
_GENERATED = re.compile(r".*(?:[.-]lock(?:\.\w+)?|\.min\.\w+|\.map|\.sum|\.ipynb|\.svg)")

ERASING_SECONDS = 600  # for the words of removed lines, since erasing rewrites the whole index


@dataclass(frozen=True)
class Progress:
    files: int = 0
    unread: int = 0
    changes: int = 0  # since this keeper began
    is_partial: bool = False  # the folder is past a limit


Steps = Generator[Progress | None, None, None]


class Keeper:
    """Several may keep one index: the files to read are a queue in it, which they share."""

    def __init__(self, folder: Path, indexes: Path) -> None:
        self._folder = folder
        self._database = database_of(folder, indexes)
        self._patterns: tuple[str, ...] | None = None
        self._rules: Stamps = {}
        self._disk = Disk([folder], TextGate())
        self._changes = 0
        self._is_partial = False
        self._next_erasing = 0.0

    def update(self, patterns: tuple[str, ...], saved: list[Path]) -> Steps:
        """Work in short steps. What is put in `saved` meanwhile is read next."""
        try:
            yield from self._update(patterns, saved)
        except (sqlite3.Error, ValueError) as error:
            if not is_damage(error):
                raise
            discard(self._database)
            yield from self._update(patterns, saved)

    def _update(self, patterns: tuple[str, ...], saved: list[Path]) -> Steps:
        with writing(self._database) as db:
            for progress in self._steps(db, everyones_patterns(db, patterns), saved):
                yield progress
                self._read_saved(db, saved)

    def _steps(self, db: sqlite3.Connection, patterns: tuple[str, ...], saved: list[Path]) -> Steps:
        is_judged = patterns == self._patterns and not have_changed(self._rules)
        if not is_judged:
            self._patterns, self._rules = None, {}
            self._disk = Disk([self._folder], TextGate(patterns), self._rules)
        self._read_saved(db, saved)
        yield from self._walk(db, is_judged)
        self._patterns = patterns
        files, unread = db.execute("SELECT count(*), count(tries) FROM files").fetchone()
        while batch := _claim(db):
            self._read(db, batch)
            unread -= len(batch)
            yield Progress(files, max(unread, 1), self._changes, self._is_partial)
        yield Progress(files, 0, self._changes, self._is_partial)
        is_due = time.monotonic() >= self._next_erasing
        yield from remove_traces(db, OF_A_LINE if is_due else OF_A_FILE)
        if is_due:
            self._next_erasing = time.monotonic() + ERASING_SECONDS

    def _walk(self, db: sqlite3.Connection, is_judged: bool) -> Steps:
        """Queue what is new or changed, and remove what is gone. It holds one folder at a time."""
        unseen = {folder for (folder,) in db.execute("SELECT DISTINCT folder FROM files")}
        ahead, files, entries, last = [""], 0, 0, time.monotonic()
        self._is_partial = False
        while ahead and not self._is_partial:
            place = ahead.pop()
            folders, stamps, count = self._list(place, MAX_ENTRIES - entries)
            ahead += sorted((f"{place}{name}/" for name in folders), reverse=True)
            unseen.discard(place)
            files += self._compare(db, place, stamps, is_judged, MAX_FILES - files)
            entries += count
            self._is_partial |= entries >= MAX_ENTRIES
            if time.monotonic() - last > _STEP_SECONDS:
                db.commit()
                yield None
                last = time.monotonic()
        for place in unseen:
            self._compare(db, place, {}, is_judged, 0)
        db.commit()

    def _list(self, place: str, most: int) -> tuple[list[str], dict[str, str], int]:
        """A link is passed over: its target is either indexed where it is, or may not be."""
        folders: list[str] = []
        stamps: dict[str, str] = {}
        count, folder = 0, self._folder / place
        with contextlib.suppress(OSError):
            for entry in os.scandir(folder) if self._disk.enters(folder) else ():
                if (count := count + 1) >= most:
                    break
                if entry.name == "pyvenv.cfg" and place:
                    return [], {}, count
                if not entry.name.isprintable():
                    continue
                with contextlib.suppress(OSError):
                    if entry.is_dir(follow_symlinks=False):
                        folders += [] if _NOT_OWN_CODE.fullmatch(entry.name) else [entry.name]
                    elif entry.is_file(follow_symlinks=False):
                        stamps[entry.name] = _stamp(entry.stat())
        return folders, stamps, count

    def _compare(
        self, db: sqlite3.Connection, place: str, stamps: dict[str, str], is_judged: bool, room: int
    ) -> int:
        """How many files of the folder the index holds afterwards."""
        rows = db.execute("SELECT name, stamp, id FROM files WHERE folder = ?", (place,))
        held, count = {name: (stamp, file) for name, stamp, file in rows}, 0
        for name, stamp in stamps.items():
            is_same = held.get(name, ("",))[0] == stamp
            if not (is_same and is_judged) and not self._wants(place, name, stamp):
                continue
            if count == room:
                self._is_partial = True
                break
            count += 1
            held.pop(name, None)
            if not is_same:
                _queue(db, place, name, stamp)
        for _, file in held.values():
            IndexStore(db).remove(file)
            self._changes += 1
            note_traces(db)
        return count

    def _wants(self, place: str, name: str, stamp: str) -> bool:
        if name.startswith(".") or _GENERATED.fullmatch(name):
            return False
        language = language_of(name)
        if (language.is_data or not language.keys) and int(stamp.split()[1]) > MAX_DATA_BYTES:
            return False
        return self._disk.admits(self._folder / place / name)

    def _read_saved(self, db: sqlite3.Connection, saved: list[Path]) -> None:
        for file in [it for it in saved if self._folder in it.parents]:
            saved.remove(file)
            *folders, name = file.relative_to(self._folder).parts
            place = "".join(f"{it}/" for it in folders)
            stamps = (
                {}
                if any(map(_NOT_OWN_CODE.fullmatch, folders))
                else self._list(place, MAX_FILES)[1]
            )
            if name in stamps and self._wants(place, name, stamps[name]):
                with db:
                    _queue(db, place, name, stamps[name])
                found = "SELECT id, folder || name, stamp FROM files WHERE folder = ? AND name = ?"
                self._read(db, db.execute(found, (place, name)).fetchall())

    def _read(self, db: sqlite3.Connection, batch: list[tuple[int, str, str]]) -> None:
        texts = [self._disk.read(self._folder / path) or "" for _, path, _ in batch]
        entries = [
            FileEntry.of(outline_of(text, language_of(path), MEMBER_NESTING))
            for text, (_, path, _) in zip(texts, batch, strict=True)
        ]
        with db:
            for (file, _, stamp), entry in zip(batch, entries, strict=True):
                # Another keeper may have removed it, or seen a newer one.
                done = "UPDATE files SET tries = NULL WHERE id = ? AND stamp = ?"
                is_due = db.execute(done, (file, stamp)).rowcount
                if is_due and IndexStore(db).put(file, entry):
                    note_traces(db, OF_A_LINE if entry.passages else OF_A_FILE)
        self._changes += len(batch)


def build(
    folders: Iterable[Path], patterns: tuple[str, ...], indexes: Path, seconds: float
) -> None:
    """For a command. What the time does not allow is left for the next."""
    end = time.monotonic() + seconds
    for folder in folders:
        with (
            contextlib.suppress(OSError, sqlite3.Error),
            contextlib.closing(Keeper(folder, indexes).update(patterns, [])) as steps,
        ):
            for progress in steps:
                if (not progress or progress.unread) and time.monotonic() > end:
                    break


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_mtime_ns} {status.st_size} {status.st_ctime_ns}"


def _queue(db: sqlite3.Connection, place: str, name: str, stamp: str) -> None:
    db.execute(
        "INSERT INTO files (folder, name, stamp, tries) VALUES (?, ?, ?, 0) "
        "ON CONFLICT (folder, name) DO UPDATE SET stamp = excluded.stamp, tries = 0",
        (place, name, stamp),
    )


def _claim(db: sqlite3.Connection) -> list[tuple[int, str, str]]:
    """The next files to read. One that was tried before comes alone, in case it was the cause."""
    rows = db.execute(
        "SELECT id, folder || name, stamp, tries FROM files WHERE tries < ? ORDER BY tries LIMIT ?",
        (_MOST_TRIES, _BATCH),
    ).fetchall()
    batch = [row[:3] for row in rows if not row[3]] or [row[:3] for row in rows[:1]]
    with db:
        db.executemany("UPDATE files SET tries = tries + 1 WHERE id = ?", [it[:1] for it in batch])
    return batch
