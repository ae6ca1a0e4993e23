"""`foretype bench server`: what a key costs apart from the model.

Run as a program, this is the real server with a stand-in for the model that answers at once.
"""

import asyncio
import math
import os
import random
import re
import sys
import tempfile
import time
from collections.abc import AsyncGenerator
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from foretype_inference.api import (
    Event,
    Finished,
    ModelInfo,
    Piece,
    Request,
    Started,
    State,
    StateListener,
)
from foretype_instruments.bench.costs import library_modules
from foretype_instruments.bench.report import Report, processor
from foretype_instruments.client import EditorClient
from foretype_lsp.server.handlers import serve
from foretype_lsp.server.usage import USAGE
from foretype_lsp.settings import Settings

KEYS_AT_A_PLACE = 6
SECONDS_BETWEEN_KEYS = 0.06
# One character beyond U+FFFF makes Python keep the whole text at four bytes a character.
_FILES = {
    "5,000 lines": (5_000, "#", "\n"),
    "50,000 lines": (50_000, "#", "\n"),
    "50,000, CRLF and emoji": (50_000, "# 🙂", "\r\n"),
}
_KINDS = {
    "server": "In the server, all keys",
    "server_jump": "In the server, first key at a new place",
    "key": "Round trip, typing on",
    "jump": "Round trip, first key at a new place",
    "bare": "Round trip of the messages alone",
}
_STATEMENT = re.compile(r" +(?:[\w.]+ = |[\w.]+\(|(?:if|for|def|return|raise) [^ ]*[(.]).{16}")
_TOKEN = re.compile(r" ?\w{1,6}|\s+|.")

Times = dict[str, list[float]]  # milliseconds, by kind


def server_time(budget: int, report: StateListener, places: int) -> Report:
    times: dict[str, Times] = {}
    shown: dict[str, float] = {}
    for done, (name, shape) in enumerate(_FILES.items()):
        report(State("loading", "Typing", done / len(_FILES)))
        with tempfile.TemporaryDirectory(prefix="foretype-", ignore_cleanup_errors=True) as folder:
            times[name], shown[name] = asyncio.run(_type(Path(folder), *shape, budget, places))
    keys = places * KEYS_AT_A_PLACE
    figures = Report({"token_budget": budget, "keys": keys, "processor": processor()})
    for kind, measure in _KINDS.items():
        for name, summary in (("median", median), ("p95", p95)):
            values = {file: summary(kinds[kind]) for file, kinds in times.items()}
            figures.add(f"{kind}_{name}", f"{measure}, {name}", "ms", values)
    figures.add("shown", "Keys with a suggestion", "%", shown)
    return figures


def p95(times: list[float]) -> float:
    return sorted(times)[math.ceil(len(times) * 0.95) - 1]


async def _type(
    root: Path, length: int, heading: str, line_end: str, budget: int, places: int
) -> tuple[Times, float]:
    """Retype parts of lines all over a file. Each key's time, and the percentage answered."""
    modules = library_modules()
    head = [heading, *(f"import {name}" for name in modules)]
    lines = [*head, *islice(cycle("".join(modules.values()).split("\n")), length - len(head))]
    chance = random.Random(0)
    rows = chance.choices([row for row, it in enumerate(lines) if _STATEMENT.match(it)], k=places)
    editor, uri = EditorClient(), (root / "main.py").as_uri()
    command = [sys.executable, "-P", "-m", __name__, str(budget)]
    times: Times = {kind: [] for kind in _KINDS}

    async def press(kind: str, uri: str, key: str, row: int, column: int) -> bool:
        before = await editor.request(USAGE)
        await asyncio.sleep(SECONDS_BETWEEN_KEYS)
        pressed = time.perf_counter()
        editor.edit(uri, key, (row, column))
        suggestion = await editor.suggestion(uri, (row, column + 1))
        times[kind].append((time.perf_counter() - pressed) * 1000)
        spent = ((await editor.request(USAGE))["microseconds"] - before["microseconds"]) / 1000
        times["server"] += [spent] * (kind != "bare")
        times["server_jump"] += [spent] * (kind == "jump")
        return bool(suggestion)

    shown = 0
    env = {**os.environ, "FORETYPE_CACHE": str(root / ".cache")}  # a script is no user
    async with editor.running(command, env=env, rootUri=root.as_uri()):
        await editor.ready()
        for name, text in modules.items():
            editor.open((root / f"{name}.py").as_uri(), text)
        editor.open(uri, line_end.join(lines))
        await asyncio.sleep(2)  # nobody types sooner after opening a project
        for row in rows:
            line = lines[row]
            start = chance.randint(len(line) - len(line.lstrip()), len(line) - KEYS_AT_A_PLACE)
            editor.edit(uri, "", (row, start), (row, len(line)))
            for column in range(start, start + KEYS_AT_A_PLACE):
                kind = "jump" if column == start else "key"
                shown += await press(kind, uri, line[column], row, column)
            await press("bare", "untitled:never-opened", "x", 0, 0)
            editor.edit(uri, line, (row, 0), (row, len(line)))
    return times, 100 * shown / (places * KEYS_AT_A_PLACE)


class _Recital:
    """A backend that answers with what follows in the library, and is fairly sure of it."""

    def __init__(self, budget: int) -> None:
        self._text = "".join(library_modules().values())
        self._info = ModelInfo("recital", "prefix", False, "cpu", "no", "no", 1, budget)

    async def ready(self) -> ModelInfo:
        return self._info

    async def generate(self, request: Request) -> AsyncGenerator[Event, None]:
        yield Started(0, 0)
        cue = request.prefix[-100:]
        start = self._text.find(cue) + len(cue)
        # A wrong first letter keeps the server from answering the next key from memory.
        answer = re.sub(r"^(?=\w)", "x", self._text[start : start + 1000])
        for token in islice(_TOKEN.finditer(answer), request.max_tokens):
            yield Piece(token[0], logprob=-0.01)
        yield Finished("limit")

    async def close(self) -> None:
        pass


if __name__ == "__main__":
    sys.exit(serve(Settings, lambda settings, on_state: _Recital(int(sys.argv[1]))))
