"""`foretype bench team`: a broker, workers and editors on this machine."""

import asyncio
import random
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from statistics import median

import psutil

from foretype_inference.api import Backend, ModelInfo, Request, State, StateListener
from foretype_instruments.bench.costs import library_modules
from foretype_instruments.bench.report import Report, processor
from foretype_instruments.bench.server import p95
from foretype_instruments.bench.team.faults import Tally, fault_run
from foretype_instruments.bench.team.mosquitto import running_mosquitto
from foretype_instruments.bench.team.timings import added_ms, failover_ms
from foretype_instruments.bench.team.workers import editor_of, until_ready, worker_process
from foretype_lsp.completion.completer import Completer
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.completion.planner import reach_of
from foretype_lsp.settings import Settings

TYPISTS = 8
KILLS = 3
_SECONDS_BETWEEN_KEYS = 0.12
_KEY = re.compile(r"\n[ \t]*|.")  # Enter brings the indentation with it
_DEFINITION = re.compile(r"\n *def ")


async def team(
    settings: Settings, report: StateListener, requests: int, seconds: int, seed: int
) -> Report:
    def stage(number: int, message: str) -> None:
        report(State("loading", message, number / 5))

    options, chance = settings.model_options(), random.Random(seed)
    async with AsyncExitStack() as stack:
        stage(0, "Starting a worker")
        broker = await stack.enter_async_context(running_mosquitto())
        worker = await stack.enter_async_context(worker_process(broker.url, options))
        await worker.ready()
        editors = [editor_of(f"typist{number}", broker.url) for number in range(TYPISTS)]
        for editor in editors:
            stack.push_async_callback(editor.close)
            info = await until_ready(editor)
        stage(1, "Timing requests")
        keys = _keys(chance)
        asked = (_request(next(keys), info) for _ in range(max(1, requests // 5)))
        added = await added_ms(editors[0], worker, asked)
        stage(2, "Typing")
        typists, memory = await _type_together(editors, settings, worker.pid, seconds, chance)
        stage(3, "Killing workers")
        moves = await failover_ms(editors[0], worker, broker.url, options, KILLS)
    stage(4, "Killing workers, the broker and connections")
    tally = await fault_run(requests, seed)

    setup = {"model": info.model, "weights": info.weights, "threads": info.threads}
    figures = Report({**setup, "token_budget": info.token_budget, "processor": processor()})
    tails = [p95(times) for times in typists]
    for key, measure, unit, value in (
        ("added_median", "Time that MQTT adds to a request, median", "ms", median(added)),
        ("added_p95", "Time that MQTT adds to a request, p95", "ms", p95(added)),
        ("failover", f"From a kill to another worker's answer, worst of {KILLS}", "ms", max(moves)),
        ("typist_median", f"The median p95 of {TYPISTS} typists", "ms", median(tails)),
        ("typist_worst", "The worst typist's p95", "ms", max(tails)),
        ("typist_ratio", "The worst over the median", "x", max(tails) / median(tails)),
        ("memory_half", "The worker's peak memory, first half", "MB", memory[0]),
        ("memory_end", "The worker's peak memory, second half", "MB", memory[1]),
        *_endings(tally),
    ):
        figures.add(key, measure, unit, {"foretype": value})
    figures.notes += [
        f"{len(added)} requests were timed, and {sum(map(len, typists))} keys reached the model.",
        "Killed, with a stand-in for the model: "
        + ", ".join(f"{count} times a {kind}" for kind, count in sorted(tally.faults.items()))
        + ".",
    ]
    return figures


def _endings(tally: Tally) -> Iterator[tuple[str, str, str, float]]:
    for ending, measure in {
        "answered": "Amid faults: answered",
        "cancelled": "Amid faults: cancelled by the editor",
        "failed": "Amid faults: ended with an error",
        "unended": "Amid faults: never ended",
        "ended twice": "Amid faults: ended twice",
        "wrong reply": "Amid faults: got a reply not their own",
    }.items():
        yield ending.replace(" ", "_"), measure, "requests", tally.endings[ending]


async def _type_together(
    editors: Sequence[Backend], settings: Settings, worker: int, seconds: int, chance: random.Random
) -> tuple[list[list[float]], tuple[float, float]]:
    """Each typist's times for the keys that reach the model, and the worker's memory by halves."""
    settings = replace(settings, deadline=0)  # a deadline would cap the very times that matter
    typists = [(Completer(editor, settings), _keys(chance)) for editor in editors]
    for completer, keys in typists:
        await completer.prepare(next(keys))
    end = time.monotonic() + seconds

    async def type_on(completer: Completer, keys: Iterator[Cursor]) -> list[float]:
        times: list[float] = []
        while time.monotonic() < end or not times:
            began = time.perf_counter()
            suggestion = await completer.complete(cursor := next(keys))
            if suggestion.prompt_tokens:
                times.append((time.perf_counter() - began) * 1000)
            idle = asyncio.create_task(completer.prepare(cursor))  # as the server does
            await asyncio.sleep(_SECONDS_BETWEEN_KEYS)
            idle.cancel()
            await asyncio.wait([idle])
        return times

    typing = asyncio.gather(*(type_on(*typist) for typist in typists))
    memory: list[float] = []
    while not typing.done() or len(memory) < 2:
        memory.append(psutil.Process(worker).memory_info().rss / 2**20)
        await asyncio.wait([typing], timeout=0.25)
    return await typing, (max(memory[: len(memory) // 2]), max(memory[len(memory) // 2 :]))


def _keys(chance: random.Random) -> Iterator[Cursor]:
    """Write a module of Python's library on, from a function in its middle third."""
    while True:
        name, text = chance.choice([*library_modules().items()])
        places = _DEFINITION.finditer(text, len(text) // 3, len(text) * 2 // 3)
        for key in _KEY.finditer(text, chance.choice([place.end() for place in places])):
            yield Cursor(text[: key.end()], key.end(), f"{name}.py", language="python")


def _request(cursor: Cursor, info: ModelInfo) -> Request:
    """As much text on each side as an editor ever sends."""
    start = max(0, cursor.offset - reach_of(info))
    prefix, suffix = cursor.text[start:], cursor.text[: reach_of(info)]
    return Request(cursor.path, prefix, suffix, max_tokens=16, max_lines=1, offset=start)
