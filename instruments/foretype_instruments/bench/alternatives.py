"""`foretype bench alternatives`: the waits for a second and third suggestion, beside the first."""

import random
import re
import time
from pathlib import Path
from statistics import mean, median

from foretype_inference.api import ForetypeError, State, StateListener
from foretype_instruments.bench.costs import MeasuredServer
from foretype_instruments.bench.report import Report, processor
from foretype_instruments.client import EditorClient
from foretype_lsp.settings import Settings

_NAMES = ("First, warm", "Second", "Third")
_BEFORE_A_VALUE = re.compile(r"^[^#/\n]*?(?: = |return |\bif )(?=.{8})", re.MULTILINE)


async def alternatives(
    settings: Settings, on_state: StateListener, files: dict[Path, str], count: int, seed: int
) -> Report:
    places = [
        (file, it.end()) for file, text in files.items() for it in _BEFORE_A_VALUE.finditer(text)
    ]
    places = sorted(random.Random(seed).sample(places, min(count, len(places))))
    server = MeasuredServer(settings, on_state)
    waits: dict[str, list[float]] = {name: [] for name in _NAMES}
    found = dict.fromkeys(_NAMES, 0.0)
    async with server.running():
        for done, (file, offset) in enumerate(places):
            on_state(State("loading", "Asking", done / len(places)))
            asked = await _ask(server.editor, file, files[file], offset)
            for name, (milliseconds, text) in zip(_NAMES, asked, strict=False):
                waits[name].append(milliseconds)
                found[name] += 100 * bool(text) / len(places)
    if not waits["Second"]:
        raise ForetypeError("No place got a suggestion; give ordinary source files.")
    setup = {key: server.info[key] for key in ("model", "kernels", "threads", "token_budget")}
    report = Report({**setup, "places": len(places), "seed": seed, "processor": processor()})
    for key, measure in (("median", median), ("mean", mean)):
        times = {name: measure(own) for name, own in waits.items() if own}
        report.add(key, f"From asking to the reply, {key}", "ms", times)
        ratios = {name: own / times[_NAMES[0]] for name, own in times.items()}
        report.add(f"{key}_ratio", "That over the first's", "x", ratios)
    report.add("found", "Places that have one", "%", found)
    return report


async def _ask(editor: EditorClient, file: Path, text: str, offset: int) -> list[tuple[float, str]]:
    """With the rest of the line cut out: the wait and the text of each, until one is empty."""
    uri, before = file.as_uri(), text[:offset]
    line, column = before.count("\n"), len(before.rpartition("\n")[2])
    editor.open(uri, before[:-1] + "\n" + text[offset:].partition("\n")[2], language="")
    await editor.suggestion(uri, (line, column - 1), invoked=True)  # computes the prompt
    editor.edit(uri, before[-1], (line, column - 1))
    asked: list[tuple[float, str]] = []
    while len(asked) < len(_NAMES) and all(shown for _, shown in asked):
        start = time.perf_counter()
        if asked:
            answer = await editor.alternative(uri, (line, column), [shown for _, shown in asked])
        else:
            answer = await editor.suggestion(uri, (line, column), invoked=True)
        asked.append(((time.perf_counter() - start) * 1000, answer))
    editor.protocol.notify("textDocument/didClose", {"textDocument": {"uri": uri}})
    await editor.ready()  # a failure must not pass for a quick answer
    return asked
