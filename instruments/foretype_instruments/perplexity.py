"""How well a model predicts a text."""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from foretype_inference.api import ForetypeError
from foretype_inference.engine.choice import logprobs
from foretype_inference.engine.reading import check_tokens, read, shift_of
from foretype_inference.model.interface import Model
from foretype_inference.model.limits import Limits
from foretype_inference.model.loaded import explaining_lack_of_memory

_LARGEST_LOSS = math.log(sys.float_info.max)


@dataclass(frozen=True)
class Score:
    perplexity: float
    tokens: int  # how many were scored


@explaining_lack_of_memory()
def perplexity(
    model: Model[Any],
    ids: Sequence[int],
    limits: Limits,
    bos: Sequence[int],
    slide: bool,
    progress: Callable[[float], None],
) -> Score:
    """Score every token but the first of each context; with `slide` there is only one context."""
    check_tokens(model, ids)
    if len(bos) + len(ids) < 2:
        raise ForetypeError("The text is too short to score: it needs at least two tokens.")
    stride = len(ids) if slide else limits.context - len(bos)
    contexts = [[*bos, *ids[start : start + stride]] for start in range(0, len(ids), stride)]
    total = sum(len(context) - 1 for context in contexts)
    cache, shift = model.new_cache(limits.context), shift_of(limits, bos)
    loss, scored = 0.0, 0
    for context in contexts:
        cache.rewind(0)
        targets = context[1:]
        for logits in read(model, cache, context[:-1], shift, every=True):
            loss -= math.fsum(logprobs(row)[it] for row, it in zip(logits, targets, strict=False))
            targets, scored = targets[len(logits) :], scored + len(logits)
            progress(scored / total)
    if not loss / total < _LARGEST_LOSS:
        raise ForetypeError(
            "The perplexity is too large for a number, so the model's weights may be damaged."
        )
    return Score(math.exp(loss / total), total)
