"""Requests from several users, while workers, the broker and connections are killed at random."""

import asyncio
import random
from collections import Counter
from collections.abc import Iterator
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, field

from foretype_inference.api import Backend, Event, Finished, ForetypeError, Piece, Request, Started
from foretype_instruments.bench.team.mosquitto import running_mosquitto
from foretype_instruments.bench.team.relay import Relay
from foretype_instruments.bench.team.workers import Echo, editor_of, until_ready, worker_process

USERS = ("ann", "bo", "cy", "di")
EDITORS_EACH = 2
WORKERS = 3
REQUESTS_PER_FAULT = 25
_FAULTS = ("worker", "connection", "worker", "connection", "broker")
_CANCELLED_SHARE = 0.1
_PATIENCE_SECONDS = 30


@dataclass
class Tally:
    faults: Counter[str] = field(default_factory=Counter)
    # Once for each request: "answered", "failed" or "cancelled", or what went wrong.
    endings: Counter[str] = field(default_factory=Counter)


async def fault_run(requests: int, seed: int) -> Tally:
    """The seed fixes the faults, and the requests that they follow and that are cancelled."""
    chance, tally = random.Random(seed), Tally()
    points = chance.sample(range(requests), requests // REQUESTS_PER_FAULT)
    plan = {at: (_FAULTS[n % len(_FAULTS)], chance.random()) for n, at in enumerate(points)}
    cancelled = {number for number in range(requests) if chance.random() < _CANCELLED_SHARE}
    due: asyncio.Queue[tuple[str, float] | None] = asyncio.Queue()

    async with AsyncExitStack() as stack:
        broker = await stack.enter_async_context(running_mosquitto())
        relay = await stack.enter_async_context(Relay(broker.port).open())
        workers = [
            await stack.enter_async_context(worker_process(relay.url, None)) for _ in range(WORKERS)
        ]
        for worker in workers:
            await worker.ready()

        async def break_things() -> None:
            while fault := await due.get():
                kind, draw = fault
                await asyncio.sleep(0.05 * draw)  # into the middle of some answers
                if kind == "broker":
                    broker.kill()
                    await broker.start()
                elif kind == "worker":
                    await workers.pop(int(draw * WORKERS)).kill()
                    workers.append(await stack.enter_async_context(worker_process(relay.url, None)))
                else:
                    while not relay.connections:
                        await asyncio.sleep(0.01)
                    relay.connections[int(draw * len(relay.connections))].abort()
                tally.faults[kind] += 1

        async def ask(user: str, numbers: Iterator[int]) -> None:
            editor = editor_of(user, relay.url)
            stack.push_async_callback(editor.close)
            for number in numbers:
                await until_ready(editor)  # or an outage would fail all the rest in an instant
                if number in plan:
                    due.put_nowait(plan[number])
                request = Request("a.py", f"the request {number} of {requests}", "")
                tally.endings[await ending_of(editor, user, request, number in cancelled)] += 1

        numbers = iter(range(requests))
        async with asyncio.TaskGroup() as group:
            group.create_task(break_things())
            await asyncio.gather(*(ask(user, numbers) for user in USERS * EDITORS_EACH))
            due.put_nowait(None)
    return tally


async def ending_of(editor: Backend, user: str, request: Request, cancel: bool) -> str:
    events: list[Event] = []
    ending = "answered"
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS), aclosing(editor.generate(request)) as stream:
            async for event in stream:
                events.append(event)
                if cancel and isinstance(event, Piece):
                    ending = "cancelled"
                    break
    except ForetypeError:
        ending = "failed"
    except TimeoutError:
        return "unended"
    words = Echo.answer(user, request)
    whole = [Started(0, 0), *(Piece(word, 0.0) for word in words), Finished("end")]
    ends = sum(isinstance(event, Finished) for event in events) + (ending != "answered")
    if ends != 1:
        return "ended twice" if ends else "unended"
    return ending if events == whole[: len(events)] else "wrong reply"
