"""Work for the time between keys: one job at a time, which anything else ends."""

import asyncio
from collections.abc import Callable, Coroutine

from foretype_inference.tasks import spawn

# An editor that asks right after an edit should find the model free, and a reply goes out first.
DELAY_SECONDS = 0.01


class Idle:
    def __init__(self, on_failure: Callable[[str], None], delay: float = DELAY_SECONDS) -> None:
        self._on_failure = on_failure
        self._delay = delay
        self._task: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None

    def start(self, work: Callable[[], Coroutine[None, None, None]]) -> None:
        def begin() -> None:
            self._task = spawn(work(), self._on_failure)

        # A timer, since most jobs are ended before they begin, while a key waits.
        self.stop()
        self._timer = asyncio.get_running_loop().call_later(self._delay, begin)

    def stop(self) -> None:
        for pending in (self._timer, self._task):
            if pending:
                pending.cancel()
