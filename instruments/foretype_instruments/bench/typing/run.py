"""`foretype bench typing`: real files typed again, through the server and through the peer."""

import asyncio
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from statistics import median

from foretype_inference.api import ForetypeError, State, StateListener
from foretype_instruments.bench.costs import MeasuredServer
from foretype_instruments.bench.line_peer import LinePeer
from foretype_instruments.bench.report import Report, processor
from foretype_instruments.bench.sides import PEER_KINDS, Contest
from foretype_instruments.bench.typing.replay import replay
from foretype_instruments.bench.typing.report import Run, add_figures, p95, plot
from foretype_instruments.bench.typing.script import Script, write_script
from foretype_instruments.bench.typing.sides import PeerSide, ServerSide
from foretype_instruments.plot import check_format
from foretype_lsp.settings import Settings

_EARLY_KEYS = 1000
_SETUP = ("model", "kernels", "threads", "token_budget")


def typing(
    settings: Settings, on_state: StateListener, files: dict[Path, str], args: Namespace
) -> Report:
    if args.plot:
        check_format(args.plot)
    script, pace_ms = write_script(files, args.keys, args.seed, args.scale), args.pace
    server = MeasuredServer(settings, on_state)
    ours, memory = asyncio.run(_ours(server, script, pace_ms / 1000, on_state))
    if not ours.steady:
        raise ForetypeError("The server asked the model for no key; give ordinary source files.")
    report = Report({key: server.info[key] for key in _SETUP})
    report.setup |= {"pace_ms": pace_ms, "seed": args.seed, "processor": processor()}
    runs, steps = [ours], []
    if not args.no_peer:
        # The peer gets what the server chose for itself.
        chosen = {key: server.info[key] for key in ("threads", "token_budget")}
        contest = Contest(settings.updated(chosen, "the server").model_options(), on_state)
        if side := contest.peer(PEER_KINDS.get(contest.loaded.weights, "F16")):
            budget = contest.loaded.limits.token_budget
            peer = LinePeer(side, contest.tokenizer, contest.family, budget)
            runs.append(asyncio.run(_theirs(side.name, peer, script, on_state)))
            steps = peer.step_milliseconds
        report.setup["peer"], report.notes = contest.peer_version, contest.notes
    add_figures(report, runs, pace_ms)
    if steps:
        step = median(steps)
        report.add("peer_step", "The peer's step for one token", "ms", {runs[1].name: step})
        for key, measure, presses in (
            ("p95_steps", "p95 in those steps", [run.steady for run in runs]),
            ("p95_steps_middle", "The same in mid-file", [run.in_mid_file for run in runs]),
        ):
            times = ([press.milliseconds for press in own] for own in presses)
            slowest = {r.name: p95(own) / step for r, own in zip(runs, times, strict=True) if own}
            report.add(key, measure, "steps", slowest)
    for keys, megabytes in memory.items():
        key = "memory" if keys == len(ours.presses) else "memory_early"
        report.add(key, f"Memory after {keys:,} keys", "MB", {ours.name: megabytes})
    if args.plot:
        plot(runs, pace_ms, args.plot)
    return report


async def _ours(
    server: MeasuredServer, script: Script, pace: float, on_state: StateListener
) -> tuple[Run, dict[int, float]]:
    """The run, and the megabytes in use by the number of keys."""
    memory, announce = {}, _progress("Typing", script, on_state)

    def on_key(keys: int) -> None:
        announce(keys)
        if keys == _EARLY_KEYS:
            memory[keys] = server.megabytes()

    folders = dict.fromkeys(file.parent for file in script.documents)
    roots = [{"uri": folder.as_uri(), "name": folder.name} for folder in folders]
    async with server.running(workspaceFolders=roots):
        start = server.cpu_seconds()
        presses = await replay(script, ServerSide(server.editor, script.documents), pace, on_key)
        memory[len(presses)] = server.megabytes()
        name = f"Foretype {server.info['weights']}"
        return Run(name, presses, server.cpu_seconds() - start), memory


async def _theirs(name: str, peer: LinePeer, script: Script, on_state: StateListener) -> Run:
    peer.answer(Path(), "a", 1)  # pages the weights in
    peer.step_milliseconds.clear()
    start, on_key = time.process_time(), _progress("Typing with the peer", script, on_state)
    presses = await replay(script, PeerSide(peer), 0, on_key)
    return Run(name, presses, time.process_time() - start)


def _progress(stage: str, script: Script, on_state: StateListener) -> Callable[[int], None]:
    total = sum(map(len, script.stints))
    return lambda keys: on_state(State("loading", stage, keys / total))
