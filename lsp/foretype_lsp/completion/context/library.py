"""Reads and indexes files on one background thread. The event loop takes what is ready."""

import os
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from foretype_inference.tasks import explain
from foretype_lsp.completion.context.imports import Importer, Names
from foretype_lsp.completion.context.index import Index
from foretype_lsp.completion.cursor import display_path
from foretype_lsp.completion.languages import language_of
from foretype_lsp.privacy.disk import MAX_CHARACTERS, Disk, Identity, identity, lendable, real_path
from foretype_lsp.privacy.masks import masked, scan_ahead

T = TypeVar("T")

MAX_IMPORTED_FILES = 24
MAX_IMPORTED_CHARACTERS = 1_000_000
# Of a file too large to index whole: its start, and steps of this size around the cursor.
STEP = MAX_CHARACTERS // 4
_FAMILIES = {"javascript": "script", "typescript": "script", "tsx": "script"}


@dataclass(frozen=True, eq=False)
class File:
    """One reading of a file."""

    path: str
    names: tuple[Hashable, ...]  # every name that it was reached by, for the rule on secrets
    identity: Hashable
    language: str
    index: Index
    circle: Path | None = None  # if given, it lends only to the files of this one


@dataclass(frozen=True)
class Surroundings:
    """What a cursor's own file brings with it."""

    identity: Identity | None
    language: str
    length: int  # of the text that was indexed
    offset: int  # of the cursor in it
    steps: tuple[int, ...]  # which parts of it were
    parts: tuple[tuple[int, Index], ...]  # each with its offset
    imported: tuple[tuple[File, Names], ...]
    circle: Path | None
    barred: frozenset[Hashable]  # open files that may lend no longer


@dataclass(eq=False)
class Buffer:
    """A document that is open in the editor."""

    file: Path | None
    path: str
    language: str
    read: Callable[[], str] = field(repr=False)  # called on the background thread
    name: Hashable = None  # the server's, which may be an address
    real: Path | None = None  # where its links lead, once that is known
    reading: Future[File | None] | None = None  # of the present text


def family_of(path: str, language_id: str) -> str:
    name = language_of(path, language_id).name
    return _FAMILIES.get(name, name)


class Library:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "context")
        self._indexes: WeakValueDictionary[Hashable, Index] = WeakValueDictionary()

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def read(self, buffer: Buffer, disk: Callable[[], Disk]) -> Future[File | None]:
        return self._submit(lambda: self._open_file(buffer, disk()))

    def scan(self, buffer: Buffer) -> None:
        """So that the first key at a place in a large file finds its lines scanned for secrets."""
        self._submit(lambda: scan_ahead(buffer.read()))

    def survey(
        self, own: Buffer, offset: int, others: list[Buffer], disk: Callable[[], Disk]
    ) -> Future[Surroundings | None]:
        return self._submit(lambda: self._survey(own, offset, others, disk()))

    def _submit(self, job: Callable[[], T]) -> Future[T | None]:
        def guarded() -> T | None:
            try:
                return job()
            except Exception as error:  # a suggestion with less context is better than none
                explain(error)
                return None

        return self._thread.submit(guarded)

    def _survey(self, own: Buffer, offset: int, others: list[Buffer], disk: Disk) -> Surroundings:
        text = own.read()
        steps = steps_of(text, offset)
        cuts = (_part(text, step) for step in steps)
        parts = tuple((start, self._index(masked(part), own.language)) for start, part in cuts)
        itself = identity(own.file) if own.file else None
        imported: list[tuple[File, Names]] = []
        if own.file:
            buffers = {real_path(other.file): other for other in others if other.file}
            home = real_path(own.file)

            def read(file: Path) -> str | None:
                buffer = buffers.get(file)
                exists = buffer or (disk.roots and os.path.exists(file))  # noqa: PTH110
                if not exists or identity(file) == itself:
                    return None
                buffer = buffer or buffers.get(real_path(file))
                if not buffer:
                    return disk.read(file)
                return lendable(buffer.read()) if disk.lends(file) else None

            importer = Importer(own.language, disk.roots, read)
            room = MAX_IMPORTED_CHARACTERS
            for file, names in importer.follow(home, parts[0][1].outline).items():
                room -= len(importer.texts[file])
                if room < 0 or len(imported) == MAX_IMPORTED_FILES:
                    break
                path = display_path(file, disk.roots)
                imported.append((self._file(file, path, own.language, importer.texts[file]), names))
        lending = (other.file for other in others if other.file and other.reading)
        barred = frozenset(identity(file) for file in lending if not disk.lends(file))
        place = itself, own.language, len(text), offset, steps
        return Surroundings(*place, parts, tuple(imported), disk.circle(own.file), barred)

    def _open_file(self, buffer: Buffer, disk: Disk) -> File:
        text = lendable(buffer.read()) if not buffer.file or disk.lends(buffer.file) else ""
        file = self._file(buffer.file, buffer.path, buffer.language, text)
        return replace(file, names=(*file.names, buffer.name), circle=disk.circle(buffer.file))

    def _file(self, file: Path | None, path: str, language: str, text: str) -> File:
        index = self._index(text, language)
        if file is None:
            return File(path, (path,), object(), language, index)
        return File(path, (file, real_path(file)), identity(file), language, index)

    def _index(self, text: str, language: str) -> Index:
        index = self._indexes.get((text, language))
        if index is None:
            index = self._indexes[text, language] = Index(text, language)
        return index


def steps_of(text: str, offset: int) -> tuple[int, ...]:
    """Which parts of a text are indexed for a cursor in it."""
    if len(text) <= MAX_CHARACTERS:
        return (0,)
    here = min(offset, len(text)) // STEP
    return tuple(sorted({0, max(here - 1, 0), here, here + 1}))


def _part(text: str, step: int) -> tuple[int, str]:
    """Where a step's whole lines start, and their text."""
    if len(text) <= MAX_CHARACTERS:
        return 0, text
    start, end = (text.rfind("\n", 0, edge * STEP) + 1 for edge in (step, step + 1))
    return start, text[start:end] if end - start <= 2 * STEP else ""
