"""Times a few steps of a model on the CPU, and notices when other programs got in the way."""

import os
from time import perf_counter, process_time
from typing import Any

import psutil

from foretype_inference.api import DEFAULT_TOKEN_BUDGET, ModelOptions
from foretype_inference.kernels.choose import torch_threads
from foretype_inference.kernels.native.kernels import NativeKernels
from foretype_inference.model.interface import Model, Speed
from foretype_inference.model.transformer import Transformer

_ROUNDS = 3
_TRIAL_SECONDS = 0.6  # no further round starts after this
_TOKENS_A_ROUND = 3
_MOST_PROMPT_TOKENS = 64
_QUIET_SHARE = 0.85  # of a core for each thread


def _native_kernels(model: Model[Any]) -> NativeKernels | None:
    kernels = model.kernels if isinstance(model, Transformer) else None
    return kernels if isinstance(kernels, NativeKernels) else None


def _idle_seconds() -> float:
    """Of the cores that this process may use."""
    cores = psutil.cpu_times(percpu=True)
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(cores))
    return sum(times.idle for core, times in enumerate(cores) if core in allowed)


def use_threads(model: Model[Any], threads: int) -> None:
    if kernels := _native_kernels(model):
        kernels.use_threads(threads)
    else:
        torch_threads(ModelOptions(threads=threads))


class Stopwatch:
    def __init__(self, model: Model[Any], context: int) -> None:
        self._model = model
        self._cache = model.new_cache(context)
        self._depth = 0
        self._count = min(_MOST_PROMPT_TOKENS, model.chunk, context // 2)
        # A slow model gets a shorter prompt: about half a second's worth.
        one_token = min(self._step(1) for _ in range(2))
        self._count = min(self._count, 8 * max(1, int(0.25 / one_token)))
        if isinstance(model, Transformer):
            # A prompt's average token attends to half of it. Zeros cost as much as real keys.
            self._depth = min(DEFAULT_TOKEN_BUDGET, context, model.shape.window or context) // 2
            self._cache.store.keys[:] = self._cache.store.values[:] = 0
            self._cache.tokens = [0] * self._depth

    def time(self, threads: int) -> tuple[Speed, bool]:
        """The best of a few rounds, and whether any had its cores to itself."""
        use_threads(self._model, threads)
        end = perf_counter() + _TRIAL_SECONDS
        rounds = [self._round(threads)]
        while len(rounds) < _ROUNDS and perf_counter() < end:
            rounds.append(self._round(threads))
        quiet = [(prompt, token) for prompt, token, share in rounds if share >= _QUIET_SHARE]
        # Without the time that others took, a disturbed round is still a fair guess.
        times = quiet or [(prompt * share, token * share) for prompt, token, share in rounds]
        prompt, token = map(min, zip(*times, strict=True))
        return Speed(threads, round(self._count / prompt, 1), round(token * 1000, 2)), bool(quiet)

    def _round(self, threads: int) -> tuple[float, float, float]:
        """Seconds for the prompt and for a token, and the share of its cores that the round had."""
        wall, cpu = perf_counter(), self._core_seconds()
        prompt = self._step(self._count)
        token = min(self._step(1) for _ in range(_TOKENS_A_ROUND))
        share = (self._core_seconds() - cpu) / ((perf_counter() - wall) * threads)
        return prompt, token, share or 1  # Windows counts CPU time in steps of 16 ms

    def _core_seconds(self) -> float:
        """CPU time that was ours to use. The native threads spin as they wait; torch's sleep."""
        return process_time() + (0 if _native_kernels(self._model) else _idle_seconds())

    def _step(self, count: int) -> float:
        self._cache.rewind(self._depth)
        tokens = [index % self._model.vocabulary for index in range(count)]
        start = perf_counter()
        self._model.forward(tokens, self._cache, 1)
        return perf_counter() - start
