"""Where and when the user wants no suggestions."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from foretype_inference.folders import cache_folder
from foretype_inference.user_files import write_whole
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.privacy.names import is_listed
from foretype_lsp.settings import LONGEST_SNOOZE, Settings

BY_HAND_ONLY = "Suggestions come only when you ask."
OFF_FILE = "Suggestions are off for this file, since it matches off-files."
_CLOCK_SECONDS = 5.0  # a timer stands still while the machine sleeps, and the clock does not


class Quiet:
    def __init__(self, on_change: Callable[[], None], editor: object = None) -> None:
        """A snooze outlives the server for as long as the `editor`, a process id, runs."""
        self._editor = editor if isinstance(editor, int) else None
        self._on_change = on_change
        self._settings = Settings()
        self._snoozed_until = 0.0
        self._disk = ThreadPoolExecutor(1, "snooze")
        self._waking: asyncio.TimerHandle | None = None

    def follow(self, settings: Settings) -> None:
        old, self._settings = self._settings, settings
        if settings.snooze != old.snooze:
            self.snooze(settings.snooze)
        self._on_change()

    def snooze(self, minutes: float) -> None:
        self._snoozed_until = time.time() + 60 * minutes
        self._watch_clock()
        if self._editor:
            self._disk.submit(_write, f"{self._editor} {self._snoozed_until}")

    async def resume(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            editor, until = (await asyncio.to_thread(_file().read_text)).split()
            if editor == str(self._editor) and not self._snoozed_until:
                self._snoozed_until = min(float(until), time.time() + 60 * LONGEST_SNOOZE)
                self._watch_clock()

    @property
    def snoozed(self) -> str:
        """A sentence, while it lasts."""
        if time.time() >= self._snoozed_until:
            return ""
        return f"Snoozed until {time.strftime('%H:%M', time.localtime(self._snoozed_until))}."

    @property
    def is_automatic(self) -> bool:
        return self._settings.automatic

    @property
    def why_not_automatic(self) -> str:
        return self.snoozed or ("" if self.is_automatic else BY_HAND_ONLY)

    def why_off(self, cursor: Cursor) -> str:
        """Why this file gets none, even by hand."""
        return OFF_FILE if cursor.path and is_listed(cursor.path, self._settings.off_files) else ""

    def _watch_clock(self) -> None:
        if self._waking:
            self._waking.cancel()
        if (left := self._snoozed_until - time.time()) > 0:
            loop = asyncio.get_running_loop()
            self._waking = loop.call_later(min(left, _CLOCK_SECONDS), self._watch_clock)
        self._on_change()


def _file() -> Path:
    return cache_folder() / "snooze"


def _write(text: str) -> None:
    with contextlib.suppress(OSError):  # it then lasts as long as this server
        write_whole(_file(), text.encode())
