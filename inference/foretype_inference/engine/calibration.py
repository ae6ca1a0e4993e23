"""Chooses the threads and the token budget that the user left open, by this machine's speed."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from time import perf_counter

import psutil

from foretype_inference.api import ForetypeError, ModelOptions, State, StateListener
from foretype_inference.engine.timing import Stopwatch, use_threads
from foretype_inference.folders import cache_folder
from foretype_inference.json_files import read_json
from foretype_inference.machine import processor
from foretype_inference.model.interface import Speed
from foretype_inference.model.loaded import Loaded
from foretype_inference.user_files import write_whole

_METHOD = 1  # raise when stored speeds no longer hold
_TINY_MODEL_BYTES = 32 * 2**20  # quick on any machine, so not worth timing
_COLD_PROMPT_SECONDS = 3
_BUDGET_STEP = 256  # coarse, so that noise seldom changes the choice
_THREAD_COUNTS = (6, 4, 3, 2, 1)
_ABOUT_AS_FAST = 0.9
_MOST_SECONDS = 2.5  # no further count of threads is tried after this


def calibrate(
    loaded: Loaded, options: ModelOptions, report: StateListener
) -> tuple[Loaded, Speed | None]:
    """The model with the open choices made, and its speed if that was needed to make them."""
    settled = options.threads and options.token_budget
    if settled or loaded.speed or _size(loaded) < _TINY_MODEL_BYTES:
        return loaded, loaded.speed
    fewer = [] if options.threads else [n for n in _THREAD_COUNTS if n < loaded.threads]
    counts = [loaded.threads, *fewer]
    path = _path(loaded, counts)
    speed, quiet = _read(path, counts), True
    is_new = not speed
    if not speed:
        report(State("loading", "Measuring this machine's speed"))
        speed, quiet = measure(Stopwatch(loaded.model, loaded.limits.context), counts)
        if quiet:
            _write(path, speed)
    use_threads(loaded.model, speed.threads)
    limits = loaded.limits
    if not options.token_budget:
        limits = replace(limits, token_budget=min(limits.token_budget, affordable_budget(speed)))
    notes = loaded.notes
    if is_new:
        notes += (_note(options, speed, limits.token_budget, quiet),)
    return replace(loaded, limits=limits, threads=speed.threads, notes=notes), speed


def measure(stopwatch: Stopwatch, counts: list[int]) -> tuple[Speed, bool]:
    """Try fewer and fewer threads until that is slower. False if the machine was busy."""
    end = perf_counter() + _MOST_SECONDS
    close: list[Speed] = []
    for threads in counts:
        speed, quiet = stopwatch.time(threads)
        if not quiet:  # a guess is no ground for giving up a thread
            return (close[-1] if close else speed), False
        if not all(_keeps_up(speed, other) for other in close):
            break
        close.append(speed)
        if perf_counter() > end:
            break
    return close[-1], True


def _keeps_up(speed: Speed, other: Speed) -> bool:
    return (
        speed.prompt_tokens_per_second >= _ABOUT_AS_FAST * other.prompt_tokens_per_second
        and _ABOUT_AS_FAST * speed.token_ms <= other.token_ms
    )


def affordable_budget(speed: Speed) -> int:
    tokens = speed.prompt_tokens_per_second * _COLD_PROMPT_SECONDS
    return _BUDGET_STEP * max(1, round(tokens / _BUDGET_STEP))


def _note(options: ModelOptions, speed: Speed, budget: int, quiet: bool) -> str:
    chosen = [] if options.threads else [f"--threads {speed.threads}"]
    chosen += [] if options.token_budget else [f"--token-budget {budget}"]
    basis = f"about {speed.prompt_tokens_per_second:.0f} prompt tokens a second"
    doubt = "" if quiet else "; it was busy, so the next start measures again"
    return f"Chose {' and '.join(chosen)} for this machine, which reads {basis}{doubt}."


def _size(loaded: Loaded) -> int:
    return sum(path.stat().st_size for path in loaded.checkpoint.files)


def _path(loaded: Loaded, counts: list[int]) -> Path:
    """Speed follows a model's shape, not its numbers. Machines may share a home folder."""
    setup = [loaded.weights, loaded.kernels, loaded.model.chunk, counts]
    machine = [processor(), psutil.cpu_count(), round(psutil.virtual_memory().total / 2**30)]
    key = json.dumps([_METHOD, loaded.checkpoint.config, setup, machine])
    return cache_folder() / "speeds" / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"


def _read(path: Path, counts: list[int]) -> Speed | None:
    with suppress(ForetypeError, TypeError):  # a missing or damaged file only costs time
        speed = Speed(**read_json(path))
        figures = speed.prompt_tokens_per_second, speed.token_ms
        known = type(speed.threads) is int and speed.threads in counts
        if known and all(type(figure) is float and 0 < figure < 1e9 for figure in figures):
            return speed
    return None


def _write(path: Path, speed: Speed) -> None:
    with suppress(OSError):  # the next start measures again
        write_whole(path, json.dumps(asdict(speed)).encode())
