"""The engine's speed on a GPU, beside transformers and the floor that memory sets.

Figures are medians at a depth of 2,048 tokens, with drafts off. One token's time is that of a long
answer less a short one's. The floor is the bytes that a token reads, at the speed of a large copy.
"""

import itertools
import random
import statistics
import string
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
import transformers

from foretype_inference.api import ForetypeError, ModelOptions, Request, StateListener
from foretype_inference.engine.choice import choose, logprobs
from foretype_inference.engine.engine import Engine
from foretype_inference.kernels.gpu.card import Card, open_card
from foretype_inference.model.gpu.placement import weight_bytes
from foretype_inference.model.load import load_model
from foretype_inference.model.loaded import Loaded, explaining_lack_of_memory
from foretype_inference.model.presets import Config
from foretype_inference.model.shape import Shape, read_shape
from foretype_inference.prompt.formats import FORMATS
from foretype_inference.prompt.tokenizer import Tokenizer
from foretype_instruments.bench.random_checkpoint import byte_tokenizer
from foretype_instruments.bench.report import Report

DEPTH = 2048
_TOKENS, _LINE, _DRAFT, _REPEATS = 64, 16, 8, 9
_MEASURES = {
    "token": "One token",
    "draft": "Eight tokens in one step",
    "prefill": f"Prefill of {DEPTH:,} tokens",
    "keystroke": f"A warm keystroke to {_LINE} tokens",
}


def _milliseconds(card: Card, work: Callable[[], object], repeats: int = _REPEATS) -> float:
    """The median, after one run that is not counted."""
    times = []
    for _ in range(1 + repeats):
        card.wait()
        began = time.perf_counter()
        work()
        card.wait()
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times[1:])


def _floor_ms(card: Card, shape: Shape, weights: str) -> float:
    """A token reads each weight but the embedding's, and the cache, as fast as a large copy."""
    size = min(2**31, card.free() // 4)
    source, target = torch.randint(256, (2, size), dtype=torch.uint8, device=card.device)
    cached = min(DEPTH, shape.window or DEPTH) * shape.cached_numbers
    read = weight_bytes(replace(shape, tied=True), weights) + cached * (2 << (weights == "float32"))
    return read / (2 * size) * _milliseconds(card, lambda: target.copy_(source))


def _through_the_engine(card: Card, loaded: Loaded) -> tuple[dict[str, float], int]:
    """And the memory that is left. Each letter is a token, and no token ends an answer."""
    tokenizer = Tokenizer(byte_tokenizer(loaded.model.vocabulary), {}, {})
    # Random weights repeat themselves, which drafts would turn into a false speed.
    engine, rng = Engine(loaded, tokenizer, FORMATS["prefix"], drafts=False), random.Random(0)

    def text() -> str:
        return "".join(rng.choices(string.ascii_letters, k=DEPTH))

    def answer(prefix: str, tokens: int) -> object:
        return list(engine.answer(Request("a.py", prefix, "", max_tokens=tokens, heal=False)))

    prefill, prefix = _milliseconds(card, lambda: answer(text(), 1)), text()
    first = _milliseconds(card, lambda: answer(prefix, 2))
    token = (_milliseconds(card, lambda: answer(prefix, 2 + _TOKENS), 5) - first) / _TOKENS
    typed = itertools.accumulate(text(), initial=prefix)
    keystroke = _milliseconds(card, lambda: answer(next(typed), _LINE))
    return {"token": token, "prefill": prefill, "keystroke": keystroke}, card.free()


def _draft_ms(card: Card, loaded: Loaded) -> float:
    model, rng = loaded.model, random.Random(0)
    cache = model.new_cache(loaded.limits.context)
    while left := DEPTH - len(cache.tokens):
        model.forward(rng.choices(range(256), k=min(left, model.chunk)), cache, 0)

    def verify() -> None:
        tokens = rng.choices(range(256), k=min(_DRAFT, model.chunk))
        for row in logprobs(model.forward(tokens, cache, len(tokens))):
            choose(row)
        cache.rewind(DEPTH)

    return _milliseconds(card, verify, _TOKENS)


@torch.inference_mode()
def _transformers(card: Card, config: Config) -> dict[str, float]:
    factory: Any = transformers.AutoModelForCausalLM
    with card.device:
        model = factory.from_config(transformers.AutoConfig.for_model(**config), dtype=card.dtype)
    ids = torch.randint(256, (1, DEPTH), device=card.device)

    def generating(tokens: int) -> float:
        lengths = {"min_new_tokens": tokens, "max_new_tokens": tokens, "pad_token_id": 0}
        return _milliseconds(card, lambda: model.eval().generate(ids, **lengths), 3)

    token = (generating(1 + _LINE) - generating(1)) / _LINE
    prefill = _milliseconds(card, lambda: model(ids, use_cache=True, logits_to_keep=1))
    return {"token": token, "prefill": prefill}


@explaining_lack_of_memory()
def run(options: ModelOptions, progress: StateListener) -> Report:
    card = open_card(options.device)
    free = card.free()
    loaded = load_model(replace(options, token_budget=DEPTH + 2 * _TOKENS, context=None), progress)
    config = loaded.checkpoint.config
    if not (shape := read_shape(config)) or loaded.device != card.kind:
        raise ForetypeError(f"There is nothing to measure on the GPU. {' '.join(loaded.notes)}")
    setup = {"model": loaded.located.name, "kernels": loaded.kernels, "weights": loaded.weights}
    report = Report({**setup, "chunk": loaded.model.chunk, **card.facts()}, notes=[*loaded.notes])
    ours, left = _through_the_engine(card, loaded)
    ours["draft"] = _draft_ms(card, loaded)
    del loaded
    floor = _floor_ms(card, shape, setup["weights"])
    has_room = card.free() > 2.2 * shape.parameters + 2 * DEPTH * shape.cached_numbers
    theirs = _transformers(card, config) if has_room else {}
    for key, measure in _MEASURES.items():
        times = [side[key] for side in (ours, theirs) if key in side]
        report.add_race(key, measure, ["Foretype", "transformers"][: len(times)], times)
    report.add("floor", "One token, over the floor", "x", {"Foretype": ours["token"] / floor})
    report.add("memory", "Weights, caches and graphs", "MB", {"Foretype": (free - left) / 1e6})
    report.notes += ["transformers' 16-bit weights do not fit."] * (not theirs)
    return report
