"""The CPU benchmarks of `foretype bench`: the model's side joined to the server's."""

import asyncio
import os
import tempfile
from dataclasses import replace
from functools import partial
from statistics import median

from foretype_inference.api import DEFAULT_TOKEN_BUDGET, StateListener
from foretype_inference.backends.in_process import InProcessBackend
from foretype_inference.kernels.choose import usable_cores
from foretype_inference.model.hub import locate
from foretype_instruments.bench.costs import MeasuredServer, library_code, unfinished_files
from foretype_instruments.bench.cpu import Race, compare_weights
from foretype_instruments.bench.drafts import compare_drafts
from foretype_instruments.bench.report import Report, processor
from foretype_instruments.bench.sides import Contest
from foretype_lsp.completion.completer import Completer, Suggestion
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.settings import Settings

_HEAD_START_SECONDS = 0.1


def whole(settings: Settings, report: StateListener, turns: int, *, score: bool) -> Report:
    race = Race(Contest(settings.model_options(), report), library_code())
    race.time_steps(turns)
    loaded = race.contest.loaded
    same = replace(settings, threads=loaded.threads, token_budget=loaded.limits.token_budget)
    asyncio.run(_serve(race, same, report))
    if score:
        race.score()
    return race.report


def steps(settings: Settings, report: StateListener, turns: int) -> Report:
    race = Race(Contest(settings.model_options(), report), library_code())
    race.time_steps(turns)
    return race.report


def weights(settings: Settings, report: StateListener, text: str, tokens: int | None) -> Report:
    contest = Contest(replace(settings.model_options(), weights="auto"), report)
    return compare_weights(contest, text, tokens)


def drafts(
    settings: Settings, report: StateListener, texts: list[str], lines: int, seed: int
) -> Report:
    return compare_drafts(Contest(settings.model_options(), report), texts, lines, seed)


def starts(settings: Settings, report: StateListener) -> Report:
    # Any download comes first, and an empty cache then makes the first start quantize.
    located = locate(settings.model, False, report, lambda config: None)
    settings = replace(
        settings,
        model=str(located.path),
        # Left open, these would follow a measurement, and its time would count as the start's.
        threads=settings.threads or usable_cores(),
        token_budget=settings.token_budget or DEFAULT_TOKEN_BUDGET,
    )
    first, second = MeasuredServer(settings, report), MeasuredServer(settings, report)
    servers = {"First start": first, "Second start": second}

    async def start(server: MeasuredServer, cache: str, files: list[str]) -> list[float]:
        async with server.running({**os.environ, "FORETYPE_CACHE": cache}, watch_memory=True):
            return [await server.cold_request(text) for text in files]

    with tempfile.TemporaryDirectory(prefix="foretype-") as cache:
        asyncio.run(start(first, cache, []))
        # A cache takes memory only once it is used, and a 7B model has two.
        times = asyncio.run(start(second, cache, unfinished_files()[:2]))
    info = second.info
    setup = {key: info[key] for key in ("kernels", "weights", "threads", "token_budget")}
    figures = Report({"model": located.name, **setup, "processor": processor()})
    figures.add("ready", "Start to ready", "s", {n: s.ready_seconds for n, s in servers.items()})
    figures.add("request", "A cold request over LSP", "ms", {"Second start": median(times)})
    peaks = {name: server.peak_megabytes for name, server in servers.items()}
    figures.add("peak_memory", "Peak memory of server and worker", "MB", peaks)
    return figures


def editors(settings: Settings, report: StateListener) -> Report:
    return asyncio.run(_two_editors(settings, report))


async def _two_editors(settings: Settings, report: StateListener) -> Report:
    first, second = MeasuredServer(settings, report), MeasuredServer(settings, report)
    uri, files = "untitled:/warm.py", unfinished_files()
    warm = library_code() + "\nimport "  # a full prompt, whose answer is short
    warm_request = partial(first.request, uri, warm, is_open=True)
    async with first.running():
        await first.request(uri, warm)
        one = first.megabytes()
        async with second.running(beside=first):
            await second.cold_request(files[0])
            two = first.megabytes(second)
            # Each round asks again in one file, first alone and then during a cold prompt.
            alone, during, cold = [], [], []
            for text in files[1:]:
                await warm_request()
                alone.append(await warm_request())
                reading = asyncio.create_task(second.cold_request(text))
                await asyncio.sleep(_HEAD_START_SECONDS)
                during.append(await warm_request())
                cold.append(await reading)
    setup = {key: first.info[key] for key in ("model", "kernels", "threads", "token_budget")}
    figures = Report({**setup, "processor": processor()})
    starts = {"One editor": first.ready_seconds, "Two editors": second.ready_seconds}
    keys = {"One editor": median(alone), "Two editors": median(during)}
    figures.add("ready", "The latest editor's start to ready", "s", starts)
    figures.add("memory", "Memory of all processes", "MB", {"One editor": one, "Two editors": two})
    figures.add("added", "Added by the second editor", "MB", {"Two editors": two - one})
    figures.add("key", "A warm request, while any other editor's is cold", "ms", keys)
    figures.add("cold", "That cold request", "ms", {"Two editors": median(cold)})
    return figures


async def _serve(race: Race, settings: Settings, report: StateListener) -> None:
    files = unfinished_files()
    has_peer = len(race.sides) > 1
    counts = await _suggestions(files, settings, report) if has_peer else []
    times: list[list[float]] = [[] for _ in race.sides]
    server = MeasuredServer(settings, report)
    async with server.running():
        memory = [server.megabytes()]
        for index, text in enumerate(files):
            race.contest.announce("Timing cold requests", index / len(files))
            times[0].append(await server.cold_request(text))
            memory.append(server.megabytes())
            if has_peer:
                work = counts[index]
                times[1].append(race.peer_answer(text, work.prompt_tokens, work.output_tokens))
    figures, ours = race.report, race.names[0]
    figures.add_race("request", "A cold request over LSP", race.names, [*map(median, times)])
    figures.add("memory_loaded", "Memory of server and worker, loaded", "MB", {ours: memory[0]})
    figures.add("memory_used", "After one request", "MB", {ours: memory[1]})
    figures.add("memory_full", f"After requests in {len(files)} files", "MB", {ours: memory[-1]})


async def _suggestions(
    files: list[str], settings: Settings, report: StateListener
) -> list[Suggestion]:
    """LSP carries no token counts, so the same Completer answers here first, untimed."""
    backend = InProcessBackend(settings.model_options(), report)
    try:
        completer = Completer(backend, settings)
        return [await completer.complete(Cursor(text, len(text), invoked=True)) for text in files]
    finally:
        await backend.close()
