"""`foretype bench edits`: the time from asking for the next edit to the reply."""

import asyncio
import os
import random
import re
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from foretype_inference.api import State, StateListener
from foretype_instruments.bench import server
from foretype_instruments.bench.costs import library_modules
from foretype_instruments.bench.report import Report, processor
from foretype_instruments.client import EditorClient

# What is replaced at each place, and with what: a variable, a member and an argument.
_CHANGES = (
    (re.compile(r"^ +([a-z_]{3,}) = "), "renamed"),
    (re.compile(r"\bself\.(\w+)"), "other"),
    (re.compile(r"^ +(?:def )?[\w.]+\(\w+()\)"), ", extra"),
)


def edit_times(budget: int, report: StateListener, places: int) -> Report:
    results = {}
    for done, length in enumerate((5_000, 50_000)):
        report(State("loading", "Editing", done / 2))
        with tempfile.TemporaryDirectory(prefix="foretype-", ignore_cleanup_errors=True) as folder:
            results[f"{length:,} lines"] = asyncio.run(_edit(Path(folder), length, budget, places))
    figures = Report({"places": places, "processor": processor()})
    for kind, measure in (("edit", "Request to reply"), ("ghost", "Ghost text, right after")):
        for name, summary in (("median", median), ("p95", server.p95)):
            values = {file: summary(times[kind]) for file, times in results.items()}
            figures.add(f"{kind}_{name}", f"{measure}, {name}", "ms", values)
    for name, summary in (("median", median), ("p95", server.p95)):
        values = {file: summary(times["alone"]) for file, times in results.items()}
        figures.add(f"alone_{name}", f"Ghost text with no such request, {name}", "ms", values)
    offered = {file: 100 * sum(it["offered"]) / len(it["offered"]) for file, it in results.items()}
    figures.add("offered", "Requests with an offer", "%", offered)
    return figures


async def _edit(root: Path, length: int, budget: int, places: int) -> dict[str, list[float]]:
    lines = list(islice(cycle("".join(library_modules().values()).split("\n")), length))
    editor, uri, chance = EditorClient(), (root / "main.py").as_uri(), random.Random(0)
    command = [sys.executable, "-P", "-m", server.__name__, str(budget)]
    times: dict[str, list[float]] = {"edit": [], "ghost": [], "alone": [], "offered": []}
    env = {**os.environ, "FORETYPE_CACHE": str(root / ".cache")}
    async with editor.running(command, env=env, rootUri=root.as_uri()):
        await editor.ready()
        editor.open(uri, "\n".join(lines))
        await asyncio.sleep(2)
        for pattern, new in islice(cycle(_CHANGES), places):
            row = chance.choice([row for row, line in enumerate(lines) if pattern.search(line)])
            start, end = next(pattern.finditer(lines[row])).span(1)
            editor.edit(uri, new, (row, start), (row, end))
            place = row, start + len(new)
            await asyncio.sleep(0.25)  # as the plugins wait
            asked = time.perf_counter()
            times["offered"].append(bool(await editor.next_edits(uri, place)))
            times["edit"].append((time.perf_counter() - asked) * 1000)
            # A key that comes while the next edit is being looked for, and one that does not.
            for kind in chance.sample(["ghost", "alone"], 2):
                await asyncio.sleep(server.SECONDS_BETWEEN_KEYS)
                looking = editor.next_edits(uri, place) if kind == "ghost" else asyncio.sleep(0)
                asked = time.perf_counter()
                editor.edit(uri, "q", place)
                await editor.suggestion(uri, place := (row, place[1] + 1))
                times[kind].append((time.perf_counter() - asked) * 1000)
                await looking
            editor.edit(uri, lines[row], (row, 0), (row, 999))
    return times
