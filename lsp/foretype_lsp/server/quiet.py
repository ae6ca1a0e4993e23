"""Where and when the user wants no suggestions."""

import asyncio
import time
from collections.abc import Callable

from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.privacy.names import is_listed
from foretype_lsp.settings import Settings

BY_HAND_ONLY = "Suggestions come only when you ask."
OFF_FILE = "Suggestions are off for this file, since it matches off-files."
_CLOCK_SECONDS = 5.0  # a timer stands still while the machine sleeps, and the clock does not


class Quiet:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._settings = Settings()
        self._snoozed_until = 0.0
        self._waking: asyncio.TimerHandle | None = None

    def follow(self, settings: Settings) -> None:
        old, self._settings = self._settings, settings
        if settings.snooze != old.snooze:
            self.snooze(settings.snooze)
        self._on_change()

    def snooze(self, minutes: float) -> None:
        self._snoozed_until = time.time() + 60 * minutes
        self._watch_clock()

    @property
    def snoozed(self) -> str:
        """A sentence, while it lasts."""
        if time.time() >= self._snoozed_until:
            return ""
        return f"Snoozed until {time.strftime('%H:%M', time.localtime(self._snoozed_until))}."

    @property
    def why_not_automatic(self) -> str:
        return self.snoozed or ("" if self._settings.automatic else BY_HAND_ONLY)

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
