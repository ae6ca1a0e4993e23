"""The open documents, and how far the background thread has come with them. Never blocks."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from foretype_lsp.completion.context.library import (
    Buffer,
    File,
    Library,
    Surroundings,
    family_of,
    steps_of,
)
from foretype_lsp.completion.context.rank import Source
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.privacy.disk import Disk, real_path
from foretype_lsp.privacy.gate import TextGate
from foretype_lsp.privacy.ignore import Stamps, have_changed

OPEN_FILES = 12  # the most recently opened or edited, which are searched
SURVEYED_FILES = 16
QUIET_SECONDS = 0.5  # after an edit, before the file is indexed again
ASK_FIRST_SECONDS = 0.02  # indexing would compete with the request for the interpreter
IGNORE_CHECK_SECONDS = 1.0
SMALL_TEXT = 32_000  # characters that take only a few milliseconds to index


@dataclass(frozen=True)
class Ready:
    """What can be searched for one cursor right now."""

    sources: list[Source] = field(default_factory=list)
    basis: frozenset[Hashable] = frozenset()  # names the files, parts and imported definitions
    growth: int = 0  # of the cursor's text since it was indexed
    edited: list[Buffer] = field(default_factory=list)  # and not indexed again yet

    def has(self, path: str, lines: Collection[str]) -> bool:
        """Whether another file that may be used still has these lines."""
        if any(it.path == path and it.index.has.issuperset(lines) for it in self.sources):
            return True
        texts = (f"\n{buffer.read()}\n" for buffer in self.edited if buffer.path == path)
        return any(all(f"\n{line}\n" in text for line in lines) for text in texts)


@dataclass
class _Survey:
    done: Surroundings | None = None
    running: Future[Surroundings | None] | None = None


class Files:
    def __init__(self, roots: Iterable[Path], gate: TextGate) -> None:
        self.roots = frozenset(roots)
        self._gate = gate
        self._stamps: Stamps = {}
        self._library = Library()
        self._buffers: dict[Hashable, Buffer] = {}  # the most recent last
        self._surveys: dict[Hashable, _Survey] = {}
        self._timers: dict[Hashable, asyncio.TimerHandle] = {}
        self._changes: Counter[Hashable] = Counter()

    def add(
        self, name: Hashable, file: Path | None, path: str, language: str, read: Callable[[], str]
    ) -> None:
        """An open document, under the name that its cursors have. It is read when needed."""
        self.remove(name)
        self._buffers[name] = Buffer(file, path, family_of(path, language), read, name)

    def remove(self, name: Hashable) -> None:
        self._changes[name] += 1
        if timer := self._timers.pop(name, None):
            timer.cancel()
        self._buffers.pop(name, None)

    def edited(self, name: Hashable) -> None:
        if buffer := self._buffers.get(name):
            self.remove(name)
            self._buffers[name] = replace(buffer, reading=None)
            self.prepare(name, QUIET_SECONDS)

    def changes_elsewhere(self, cursor: Cursor) -> int:
        """How often other documents have been opened, edited or closed."""
        return self._changes.total() - self._changes[cursor.name]

    def prepare(self, name: Hashable, delay: float = 0) -> None:
        """Index a document and follow its imports, ahead of any request."""

        def start() -> None:
            self._others(None)
            survey = self._survey(name)
            if survey.running:  # perhaps of older text
                self.prepare(name, QUIET_SECONDS)
            else:
                self._start(name, self._buffers[name], survey.done.offset if survey.done else 0)
            if not delay:  # it has just been opened
                self._library.scan(self._buffers[name])

        self._timers[name] = asyncio.get_running_loop().call_later(delay, start)

    async def follow_ignore_rules(self) -> None:
        """Until cancelled, forget what was read whenever they change. No editor reports that."""
        while True:
            await asyncio.sleep(IGNORE_CHECK_SECONDS)
            if await asyncio.to_thread(have_changed, self._stamps):
                self._stamps = {}
                self._surveys.clear()
                for name in list(self._buffers):
                    self.edited(name)

    def close(self) -> None:
        for name in list(self._buffers):
            self.remove(name)
        self._library.close()

    async def unmasked(self, cursor: Cursor) -> Cursor:
        """A link to a secret file is that file. It is looked up once for each opening."""
        buffer = self._buffers.get(cursor.name)
        if buffer is None or buffer.file is None:
            return cursor
        real = buffer.real = buffer.real or await asyncio.to_thread(real_path, buffer.file)
        return replace(cursor, file=real) if self._gate.is_secret(real) else cursor

    def refresh(self, cursor: Cursor) -> None:
        """Index the part of the file that the cursor is in, if it is new, for later requests."""
        done = self._survey(cursor.name).done
        if done is None or done.steps != steps_of(cursor.text, cursor.offset):
            loop, own = asyncio.get_running_loop(), _own(cursor)
            loop.call_later(ASK_FIRST_SECONDS, self._start, cursor.name, own, cursor.offset)

    async def settle(self, cursor: Cursor) -> None:
        name = cursor.name
        jobs: list[Future[Any]] = [job for _, job in self._others(name)]
        survey = self._survey(name)
        jobs.append(job := self._submit(_own(cursor), cursor.offset))
        survey.running = job
        # `wait` leaves the jobs running if the caller gives up.
        await asyncio.wait([asyncio.wrap_future(job) for job in jobs])

    def worth_settling(self, cursor: Cursor) -> bool:
        """False if a wait would only index a large file again for the sake of a small edit."""
        survey = self._survey(cursor.name)
        return (
            survey.done is None
            or len(cursor.text) < SMALL_TEXT
            or abs(len(cursor.text) - survey.done.length) > SMALL_TEXT // 16
            or not all(job.done() for _, job in self._others(cursor.name))
        )

    def ready(self, cursor: Cursor, *, imports: bool, open_files: bool) -> Ready:
        around = self._survey(cursor.name).done
        others = [(it, job.done() and job.result()) for it, job in self._others(cursor.name)]
        if around is None:
            return Ready()
        edited = [buffer for buffer, file in others if not file]
        opened = [file for _, file in others if file]
        imported = around.imported if imports else ()
        # Each file once, never a copy of the cursor's own, and no secret under any of its names.
        is_secret = self._gate.is_secret
        barred = {it.identity for it in (*opened, *dict(imported)) if is_secret(*it.names)}
        barred |= {around.identity, *around.barred}
        sources = [Source(cursor.path, index, offset=offset) for offset, index in around.parts]
        basis: set[Hashable] = {*around.steps}

        def admit(file: File) -> bool:
            if file.identity in barred or any(file.path == buffer.path for buffer in edited):
                return False
            barred.add(file.identity)
            basis.add(file.path)
            return True

        indexes = {file.identity: file.index for file in opened}
        for file, names in imported:
            if admit(file):
                index = indexes.get(file.identity, file.index)
                sources.append(Source(file.path, index, 0.85, names=names))
                basis.update((it,) for it in names.values() if it in index.outline.definitions)
        for age, file in enumerate(opened if open_files else ()):
            if file.index.lines and file.circle in (None, around.circle) and admit(file):
                weight = (0.95 - 0.01 * age) * (1 if file.language == around.language else 0.6)
                sources.append(Source(file.path, file.index, weight))
        edited = [it for it in edited if not is_secret(it.path, it.file, it.real, it.name)]
        return Ready(sources, frozenset(basis), len(cursor.text) - around.length, edited)

    @property
    def _disk(self) -> Callable[[], Disk]:
        return partial(Disk, self.roots, self._gate, self._stamps)

    def _others(self, own: Hashable) -> list[tuple[Buffer, Future[File | None]]]:
        """The other open files, the most recent first, each with its reading begun."""
        others = [buffer for name, buffer in reversed(self._buffers.items()) if name != own]
        for buffer in others[OPEN_FILES + 1 :]:
            if buffer.reading:
                buffer.reading.cancel()
                buffer.reading = None
        readings = []
        for buffer in others[:OPEN_FILES]:
            buffer.reading = buffer.reading or self._library.read(buffer, self._disk)
            readings.append((buffer, buffer.reading))
        return readings

    def _start(self, name: Hashable, own: Buffer, offset: int) -> None:
        if name in self._buffers:  # it may have closed since
            survey = self._survey(name)
            survey.running = survey.running or self._submit(own, offset)

    def _submit(self, own: Buffer, offset: int) -> Future[Surroundings | None]:
        return self._library.survey(own, offset, list(self._buffers.values()), self._disk)

    def _survey(self, name: Hashable) -> _Survey:
        survey = self._surveys[name] = self._surveys.pop(name, _Survey())
        if len(self._surveys) > SURVEYED_FILES:
            oldest = self._surveys.pop(next(iter(self._surveys)))
            if oldest.running:
                oldest.running.cancel()
        if survey.running and survey.running.done():
            finished, survey.running = survey.running, None
            # Freeing the old index takes milliseconds, which a key should not wait for.
            asyncio.get_running_loop().call_later(ASK_FIRST_SECONDS, lambda _: None, survey.done)
            survey.done = finished.result()
        return survey


def _own(cursor: Cursor) -> Buffer:
    language = family_of(cursor.path, cursor.language)
    return Buffer(cursor.file, cursor.path, language, lambda: cursor.text)
