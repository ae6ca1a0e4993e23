"""What MQTT adds to a request, and what the death of a worker costs."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace

from foretype_inference.api import Backend, ModelOptions, Request
from foretype_instruments.bench.team.workers import TIMED_PATH, WorkerProcess, worker_process

# So short that its prefill is no part of the figure.
_SHORT = Request("a.py", "def add(a, b):\n    return ", "", max_tokens=16, max_lines=1)


async def added_ms(
    editor: Backend, worker: WorkerProcess, requests: Iterable[Request]
) -> list[float]:
    """Each request's time as the editor sees it, less its time in the worker's backend."""
    times = []
    for request in requests:
        total = await _answer_ms(editor, replace(request, path=TIMED_PATH))
        times.append(total - await worker.last_answer_ms())
        await asyncio.sleep(0.02)  # keys do not come back to back, and waking costs time
    return times


async def failover_ms(
    editor: Backend, worker: WorkerProcess, url: str, options: ModelOptions, kills: int
) -> list[float]:
    """From killing the editor's worker, with a request on its way, to that request's last token."""
    times = []
    async with AsyncExitStack() as stack:
        for _ in range(kills):
            spare = await stack.enter_async_context(worker_process(url, options))
            await spare.ready()
            await _answer_ms(editor, _SHORT)
            taken, _ = await asyncio.gather(_answer_ms(editor, _SHORT), worker.kill())
            times.append(taken)
            worker = spare
    return times


async def _answer_ms(editor: Backend, request: Request) -> float:
    began = time.perf_counter()
    async with aclosing(editor.generate(request)) as events:
        async for _ in events:
            ended = time.perf_counter()
    return (ended - began) * 1000
