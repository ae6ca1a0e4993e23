"""`foretype bench index`: what the repository's index costs, through the real server."""

import asyncio
import os
import random
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing
from itertools import cycle, islice
from pathlib import Path

import psutil

from foretype_inference.api import ForetypeError, State, StateListener
from foretype_instruments.bench import server
from foretype_instruments.bench.report import Report, processor
from foretype_instruments.client import EditorClient
from foretype_instruments.evaluation.sources import Source, find_sources
from foretype_lsp.index.catalog import Catalog
from foretype_lsp.index.store import term_of
from foretype_lsp.server.usage import USAGE

_MOST_KEYS = 240
_LONG_LINE = 30


def index_costs(paths: Sequence[Path], files: int, budget: int, report: StateListener) -> Report:
    report(State("loading", "Copying the files"))
    if not (sources := find_sources(paths)):
        raise ForetypeError(f"There is no source file in {', '.join(map(str, paths))}.")
    random.Random(0).shuffle(sources)
    with tempfile.TemporaryDirectory(prefix="foretype-", ignore_cleanup_errors=True) as folder:
        root, size = Path(folder).resolve() / "repository", 0
        roots = {it: number for number, it in enumerate(dict.fromkeys(it.root for it in sources))}
        for number, source in enumerate(islice(cycle(sources), files)):
            file = root / f"copy{number // len(sources)}_{roots[source.root]}" / source.path
            file.parent.mkdir(parents=True, exist_ok=True)
            size += file.write_text(source.text, encoding="utf-8")
        setup = {"files": files, "different": min(files, len(sources)), "megabytes": size // 10**6}
        figures = Report({**setup, "processor": processor()})
        typed = max(sources[:9], key=lambda it: len(it.text))
        file = root / f"copy0_{roots[typed.root]}" / typed.path
        asyncio.run(_IndexRun(root, file, typed, budget, report, figures).measure())
    return figures


class _IndexRun:
    def __init__(
        self, root: Path, file: Path, source: Source, budget: int, report: StateListener, to: Report
    ) -> None:
        self._root, self._file, self._source = root, file, source
        self._budget, self._report, self._figures = budget, report, to
        self._indexes = root.parent / "index"

    async def measure(self) -> None:
        async with self._editor() as (editor, start):
            await _until(lambda: "index" in editor.statuses[-1])
            [indexer] = psutil.Process(editor.process.pid).children()
            typing, peak = asyncio.create_task(self._type(editor, lambda: _is_built(editor))), 0
            while not _is_built(editor):
                index = editor.statuses[-1]["index"]
                self._report(State("loading", "Indexing", index.get("fraction")))
                peak = max(peak, indexer.memory_info().rss)
                await asyncio.sleep(0.1)
            self._add(
                "build", "The first start, until all is indexed", "s", time.monotonic() - start
            )
            self._add(
                "build_cpu", "The indexer's processor time", "s", sum(indexer.cpu_times()[:2])
            )
            self._add("memory", "The indexer's peak memory", "MB", peak / 1e6)
            if times := await typing:
                self._add("key_indexing", "A key while indexing, p95", "ms", server.p95(times))
            times = await self._type(editor, lambda: False)
            self._add("key", "A key afterwards, p95", "ms", server.p95(times or [0]))
        self._add(
            "size", "On disk", "MB", sum(it.stat().st_size for it in self._indexes.iterdir()) / 1e6
        )
        async with self._editor() as (editor, start):
            await editor.suggestion(self._file.as_uri(), (0, 0), invoked=True)
            self._add(
                "restart",
                "A second start, to a reply that used the index",
                "s",
                time.monotonic() - start,
            )
            await _until(lambda: _is_built(editor))
            self._add(
                "checked",
                "A second start, until each file is checked",
                "s",
                time.monotonic() - start,
            )
            waits = [await self._save(editor, f"saved_{n}_{os.getpid()}") for n in range(8)]
            self._add("save", "A save, until the index has it, at worst", "ms", max(waits) * 1000)

    @asynccontextmanager
    async def _editor(self) -> AsyncIterator[tuple[EditorClient, float]]:
        editor, start = EditorClient(), time.monotonic()
        command = [sys.executable, "-P", "-m", server.__name__, str(self._budget)]
        env = {**os.environ, "FORETYPE_CACHE": str(self._root.parent)}
        async with editor.running(command, env=env, rootUri=self._root.as_uri()):
            await editor.ready()
            editor.open(self._file.as_uri(), self._source.text, self._source.language)
            yield editor, start

    async def _type(self, editor: EditorClient, is_over: Callable[[], bool]) -> list[float]:
        """The server's milliseconds for each key, while parts of lines are typed again."""
        uri, lines, chance = self._file.as_uri(), self._source.text.split("\n"), random.Random(0)
        rows = [row for row, line in enumerate(lines) if len(line.strip()) > _LONG_LINE]
        times: list[float] = []
        while rows and len(times) < _MOST_KEYS and not is_over():
            line = lines[row := chance.choice(rows)]
            start = chance.randint(
                len(line) - len(line.lstrip()), len(line) - server.KEYS_AT_A_PLACE
            )
            editor.edit(uri, "", (row, start), (row, len(line)))
            for column in range(start, start + server.KEYS_AT_A_PLACE):
                before = (await editor.request(USAGE))["microseconds"]
                await asyncio.sleep(server.SECONDS_BETWEEN_KEYS)
                editor.edit(uri, line[column], (row, column))
                await editor.suggestion(uri, (row, column + 1))
                times.append(((await editor.request(USAGE))["microseconds"] - before) / 1000)
            editor.edit(uri, line, (row, 0), (row, len(line)))
        return times

    async def _save(self, editor: EditorClient, name: str) -> float:
        def is_seen() -> bool:
            with closing(Catalog([self._root], self._indexes)) as catalog:
                return bool(catalog.count(term_of(name), None))

        await asyncio.sleep(0.3)
        start = time.monotonic()
        self._file.write_text(f"{name} = 1\n{self._source.text}", encoding="utf-8")
        editor.protocol.notify(
            "textDocument/didSave", {"textDocument": {"uri": self._file.as_uri()}}
        )
        await _until(is_seen)
        return time.monotonic() - start

    def _add(self, key: str, measure: str, unit: str, value: float) -> None:
        self._figures.add(key, measure, unit, {"Foretype": value})


def _is_built(editor: EditorClient) -> bool:
    index = editor.statuses[-1].get("index", {})
    if index.get("state") == "error":
        raise ForetypeError(index["message"])
    return index.get("state") in ("ready", "partial")


async def _until(condition: Callable[[], bool]) -> None:
    while not condition():
        await asyncio.sleep(0.01)
