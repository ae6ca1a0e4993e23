"""Loads a model with the fastest kernels that the GPU gets right, stepping down from each fault."""

from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from foretype_inference.api import ForetypeError, ModelOptions, State, StateListener
from foretype_inference.kernels.choose import torch_threads
from foretype_inference.kernels.gpu.card import Card, open_card
from foretype_inference.kernels.gpu.inputs import step_sizes
from foretype_inference.kernels.gpu.setup import TITLES
from foretype_inference.model.checkpoint import Checkpoint
from foretype_inference.model.gpu.placement import Fit, fit, tiers_for
from foretype_inference.model.gpu.proof import cause_of
from foretype_inference.model.gpu.verdicts import verdict_on
from foretype_inference.model.hub import Located
from foretype_inference.model.interface import Model, Speed
from foretype_inference.model.loaded import Loaded, explaining_lack_of_memory, load_with
from foretype_inference.model.placement import CACHE_MEMORY, Processor, check_unquantized
from foretype_inference.model.presets import Config

_STEP_SECONDS = 0.06  # a step cannot be cancelled, so a key may have to wait this long
_LEAST_CHUNK = 32
_TIMED_STEPS = 3


class Gpu:
    """Making it refuses a device that is not there."""

    def __init__(self, options: ModelOptions) -> None:
        self._options = options
        self._card = open_card(options.device)

    def check_fits(self, config: Config) -> None:
        check_unquantized(config)
        fit(self._card, tiers_for(self._card, config, self._options)[0], config, self._options)

    def load(self, found: tuple[Located, Checkpoint], report: StateListener) -> Loaded:
        card, options, config, shape = self._card, self._options, found[1].config, found[1].shape
        faults = {"triton": card.without_triton} if card.without_triton and shape else {}
        for tier in tiers_for(card, config, options):
            fitted = fit(card, tier, config, options)
            if not (fault := verdict_on(card, fitted.setup, shape, report).failure):
                try:
                    return _noting(faults, self._load(fitted, found, report))
                except ForetypeError:
                    raise
                except Exception as error:
                    fault = f"they failed on this model ({cause_of(error)})"
            faults[tier] = fault
            if card.is_lost():
                break
        else:
            card.free()
        loaded = Processor(replace(options, device="cpu")).load(found, report)
        return _noting(faults, replace(loaded, notes=("The model runs on the CPU.", *loaded.notes)))

    @explaining_lack_of_memory()
    def _load(
        self, fitted: Fit, found: tuple[Located, Checkpoint], report: StateListener
    ) -> Loaded:
        card, options = self._card, self._options
        kernels, threads = fitted.setup.kernels(card), torch_threads(options)
        loaded = load_with(kernels, fitted.setup.weights, threads, found, options, report)
        report(State("loading", "Compiling and timing the GPU's steps"))
        speed = _timed(card, loaded.model, loaded.limits.context, threads)
        if not options.chunk:
            loaded.model.chunk = affordable_chunk(speed, loaded.model.chunk)
        # Other programs get half of what is left, and small weights mean that memory is dear.
        spare = (card.free() - fitted.scratch) // 2
        return replace(
            loaded,
            device=card.kind,
            cache_memory=min(spare, max(CACHE_MEMORY, fitted.weight_bytes // 2)),
            notes=fitted.notes + loaded.notes,
            speed=speed,
            is_lost=card.is_lost,
        )


def _noting(faults: dict[str, str], loaded: Loaded) -> Loaded:
    notes = tuple(f"{TITLES[tier]} are not used, because {why}." for tier, why in faults.items())
    return replace(loaded, notes=notes + loaded.notes)


def affordable_chunk(speed: Speed, chunk: int) -> int:
    tokens = max(_LEAST_CHUNK, speed.prompt_tokens_per_second * _STEP_SECONDS)
    return max(size for size in step_sizes(chunk) if size <= tokens)


def _timed(card: Card, model: Model[Any], context: int, threads: int) -> Speed:
    """Also the first run of the real weights, which may overflow where the proof's do not."""
    cache, count = model.new_cache(context), max(1, min(model.chunk, context - 1))

    def seconds(tokens: int, depth: int) -> float:
        cache.rewind(depth)
        start = perf_counter()
        logits = model.forward([it % model.vocabulary for it in range(tokens)], cache, 1)
        elapsed = perf_counter() - start
        if not np.isfinite(logits).all():
            raise FloatingPointError("the logits are not finite")
        return elapsed

    with card.in_use():
        prompt = min(seconds(count, 0) for _ in range(_TIMED_STEPS))
        token = min(seconds(1, min(count, context - 1)) for _ in range(_TIMED_STEPS))
    return Speed(threads, round(count / prompt, 1), round(1000 * token, 2))
