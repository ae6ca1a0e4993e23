"""All that is known beyond the cursor's text. One background thread does the looking."""

import asyncio
import contextlib
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from foretype_inference.tasks import explain
from foretype_lsp.completion.context.desk import SMALL_TEXT, Buffers, Desk
from foretype_lsp.completion.context.inquiry import Inquiry, Source
from foretype_lsp.completion.context.selection import Selection, select
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.index.catalog import Catalog
from foretype_lsp.index.database import indexed_folder
from foretype_lsp.privacy.disk import real_path
from foretype_lsp.privacy.gate import TextGate
from foretype_lsp.privacy.ignore import Stamps, have_changed
from foretype_lsp.privacy.masks import scan_ahead

T = TypeVar("T")

QUIET_SECONDS = 0.5  # after an edit, before a large file is read again
DISK_CHECK_SECONDS = 0.5
_MOST_WATCHED = 2000


class Project:
    """Use it from one event loop. The server tells `buffers` what the editor does."""

    def __init__(
        self, roots: Iterable[Path], secret_files: tuple[str, ...] = (), indexes: Path | None = None
    ) -> None:
        self.roots = frozenset(roots)
        self.indexes = indexes  # their folder, unless none is to be used
        self.gate = TextGate(secret_files)
        self.buffers = Buffers(self._changed)
        self.index_changes = 0
        self._desk = Desk(self.gate)
        self._thread = ThreadPoolExecutor(1, "context")
        self._timers: dict[Hashable, asyncio.TimerHandle] = {}
        self._watched: Stamps = {}
        self._disk_changes = 0

    def opened(self, file: Path | None, path: str, text: str) -> None:
        """Add an open file whose text will not change."""
        self.buffers.add(file or path, file, path, "", lambda: text)

    def close(self) -> None:
        for timer in self._timers.values():
            timer.cancel()
        self._thread.shutdown(wait=False, cancel_futures=True)

    def terms_for(self, name: Hashable) -> Hashable:
        """Once these change, nothing that was chosen for a document before may be used."""
        buffer = self.buffers.by_name.get(name)
        opening = buffer and buffer.read  # another, once it is opened again
        return opening, self.roots, self.indexes, self.gate.patterns, self._disk_changes

    def news_for(self, name: Hashable) -> Hashable:
        """It changes whenever there may be something new to choose from for a document."""
        return self.terms_for(name), self.buffers.changes_elsewhere(name), self.index_changes

    async def follow_disk(self) -> None:
        """Until cancelled, notice changes to lent files and ignore rules."""
        while True:
            await asyncio.sleep(DISK_CHECK_SECONDS)
            await self.check_disk()

    async def check_disk(self) -> None:
        is_full = len(self._watched) > _MOST_WATCHED
        if is_full or (self._watched and await asyncio.to_thread(have_changed, self._watched)):
            self._watched = {}
            self._disk_changes += 1

    async def unmasked(self, cursor: Cursor) -> Cursor:
        """A link to a secret file is that file. It is looked up once for each opening."""
        buffer = self.buffers.by_name.get(cursor.name)
        if buffer is None or buffer.file is None:
            return cursor
        real = buffer.real = buffer.real or await asyncio.to_thread(real_path, buffer.file)
        return replace(cursor, file=real) if self.gate.is_secret(real) else cursor

    async def select(
        self, cursor: Cursor, sources: list[Source], token_budget: int, infills: bool = False
    ) -> Selection:
        """The best excerpts for a place, from the files as they are now."""
        found = await self.ask(
            cursor, lambda it: select(it, sources, token_budget, infills), is_fresh=True
        )
        self._watched = (found.stamps if found else {}) | self._watched
        return found or Selection()

    async def ask(self, cursor: Cursor, job: Callable[[Inquiry], T], *, is_fresh: bool) -> T | None:
        """None if the job fails. Unless `is_fresh`, it may see the disk as an earlier one did."""
        buffers = list(self.buffers.by_name.values())
        roots, indexes, desk = self.roots, self.indexes, self._desk

        def run() -> T:
            if is_fresh or not desk.library.disk.roots:
                desk.library.refresh(roots)
                desk.tidy(buffers)
            file = cursor.file and desk.library.real(cursor.file)
            folders = (indexed_folder(root, file) for root in desk.library.disk.roots)
            with contextlib.closing(Catalog(filter(None, folders), indexes)) as catalog:
                return job(Inquiry(cursor, desk.begin(cursor, buffers, catalog), desk, buffers))

        return await asyncio.wrap_future(self._thread.submit(_guarded, run))

    def _changed(self, name: Hashable, is_edit: bool) -> None:
        """Read a document ahead of any request: a large one would keep a key waiting."""

        def read() -> None:
            if buffer and (not is_edit or len(buffer.read()) > SMALL_TEXT):
                self._desk.read(buffer)
            if buffer and not is_edit:
                scan_ahead(buffer.read())

        if timer := self._timers.pop(name, None):
            timer.cancel()
        if buffer := self.buffers.by_name.get(name):
            delay, loop = QUIET_SECONDS * is_edit, asyncio.get_running_loop()
            self._timers[name] = loop.call_later(delay, self._thread.submit, _guarded, read)


def _guarded(job: Callable[[], T]) -> T | None:
    try:
        return job()
    except Exception as error:  # a suggestion with less context is better than none
        explain(error)
        return None
