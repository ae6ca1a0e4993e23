"""Applies an editor's changes, and tells the history which of them the user made by hand."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from foretype_inference.api import ForetypeError
from foretype_inference.tasks import spawn
from foretype_lsp.history import History
from foretype_lsp.server.document import MAX_DOCUMENT_CHARACTERS, Document
from foretype_lsp.server.uris import Key
from foretype_lsp.text_files import read_text

MOST_CURSORS = 32  # changes in one message; more are a tool's


class EditRecorder:
    def __init__(self, history: History) -> None:
        self.is_on = True
        self._history = history
        self._checking: asyncio.Task[None] | None = None

    def apply(self, name: Key, document: Document, changes: Sequence[Any]) -> None:
        is_recorded = (
            self.is_on and len(changes) <= MOST_CURSORS and len(document) <= MAX_DOCUMENT_CHARACTERS
        )
        # Several cursors all get the same key, and a formatter or a refactoring writes more.
        texts, is_key = {change.text for change in changes}, True
        is_by_hand = len(changes) == 1 or (len(texts) == 1 and len(min(texts)) <= 1)
        for change in changes:
            span = getattr(change, "range", None)
            if is_recorded:
                text = document.text()
                ends = (
                    sorted(document.locate(at)[0] for at in (span.start, span.end))
                    if span
                    else [0, len(text)]
                )
                written = document.as_text(change.text, is_start=not ends[0])
                self._history.record(name, text, ends[0], ends[1], written, is_by_hand=is_by_hand)
                is_key &= max(ends[1] - ends[0], len(written)) <= 1
            document.replace(span, change.text)
        if not is_recorded:
            self._history.forget(name)
        elif not is_key and isinstance(name, Path):
            self._checking = spawn(self._disown_a_reload(name, document.text(), time.time()))

    async def settled(self) -> None:
        if self._checking:
            await asyncio.wait([self._checking])

    async def _disown_a_reload(self, file: Path, text: str, changed: float) -> None:
        """A change that makes the document what the disk already has came from the disk."""
        patches = self._history.patches
        if (
            await asyncio.to_thread(_is_saved_as, file, text, changed)
            and patches is self._history.patches
        ):
            self._history.disown(file)


def _is_saved_as(file: Path, text: str, changed: float) -> bool:
    with contextlib.suppress(ForetypeError, OSError, ValueError):
        status = file.stat()
        may_be = status.st_mtime <= changed and len(text) - 1 <= status.st_size <= 4 * len(text) + 4
        return may_be and read_text(file).rstrip("\n") == text.rstrip("\n")
    return False
