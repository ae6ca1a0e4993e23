"""The one supervisor of background tasks, so that none ends without a word."""

import asyncio
import logging
import time
import traceback
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from foretype_inference.api import ForetypeError

logger = logging.getLogger(__name__)
T = TypeVar("T")

FIRST_DELAY, LONGEST_DELAY = 0.5, 30.0
STEADY_SECONDS = 60.0  # work that ran this long starts again from the first delay

_running: set[asyncio.Task[Any]] = set()  # the loop itself holds tasks only weakly
# An editor that asks right after an edit should find the model free, and a reply goes out first.
IDLE_SECONDS = 0.01


def explain(error: BaseException) -> str:
    """A sentence for the user. The log gets the frames without the message, which may be code."""
    if isinstance(error, ForetypeError):
        return str(error)
    kind = type(error).__name__
    logger.error("%s in\n%s", kind, "".join(traceback.format_tb(error.__traceback__)))
    return f"Foretype met an unexpected {kind}; its log shows where."


def spawn(
    work: Coroutine[Any, Any, T], on_failure: Callable[[str], None] | None = None
) -> asyncio.Task[T]:
    """Run work once in the background. A failure is logged, and told to `on_failure`."""

    def ended(task: asyncio.Task[T]) -> None:
        _running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            sentence = explain(error)
            if on_failure:
                on_failure(sentence)

    _running.add(task := asyncio.create_task(work))
    task.add_done_callback(ended)
    return task


def keep_running(
    work: Callable[[], Awaitable[None]], on_failure: Callable[[str], None]
) -> asyncio.Task[None]:
    """Run work until it returns or is cancelled, and again after each failure."""

    async def supervise() -> None:
        delay = FIRST_DELAY
        while True:
            start = time.monotonic()
            try:
                return await work()
            except Exception as error:
                on_failure(explain(error))
            if time.monotonic() - start > STEADY_SECONDS:
                delay = FIRST_DELAY
            await asyncio.sleep(delay)
            delay = min(2 * delay, LONGEST_DELAY)

    return spawn(supervise())


class Idle:
    """Work for the time between keys: one job at a time, which anything else ends."""

    def __init__(self, on_failure: Callable[[str], None], delay: float = IDLE_SECONDS) -> None:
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
