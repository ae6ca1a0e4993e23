"""How a local worker shows that it is alive, and how its clients notice that it is not.

Both sides count their own ticks and read no clock, so a machine that wakes from sleep is no fault.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

BEAT = b"\n"
TICK_SECONDS = 1.0
# Ticks without a beat, by what is known of the worker. Loading a library can hold up its beats.
STOPPED_TICKS, READY_TICKS, LOADING_TICKS = 4, 8, 120
LONGEST_STEP_TICKS = 300
_LEAST_WORK = 0.02  # seconds of processor time in a tick, for a step that is getting on

FROZEN = "The model worker stopped answering, so it is replaced."


async def beat(write: Callable[[bytes], None], turn: Callable[[], object]) -> None:
    """For ever, except while one step of the model does no work or never ends."""
    last_turn, ticks, used = None, 0, 0.0
    while True:
        now, used_before, used = turn(), used, time.process_time()
        ticks, last_turn = ticks + 1 if now and now is last_turn else 0, now
        if not ticks or (used - used_before > _LEAST_WORK and ticks < LONGEST_STEP_TICKS):
            write(BEAT)
        await asyncio.sleep(TICK_SECONDS)


async def silence(heard: asyncio.Event, patience: Callable[[], int]) -> None:
    """Returns once `heard` has stayed clear for so many ticks. It asks only after a few."""
    ticks = 0
    while ticks < STOPPED_TICKS or ticks < patience():
        await asyncio.sleep(TICK_SECONDS)
        ticks = 0 if heard.is_set() else ticks + 1
        heard.clear()


def is_stopped(pid: int) -> bool:
    with suppress(psutil.Error):
        return psutil.Process(pid).status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
    return False


def kill(pid: int) -> None:
    with suppress(psutil.Error):
        psutil.Process(pid).kill()
