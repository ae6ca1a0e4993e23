"""A model reading any number of tokens through one cache."""

from collections.abc import Iterator, Sequence
from typing import Any

from foretype_inference.api import ForetypeError
from foretype_inference.kernels.interface import Floats
from foretype_inference.model.interface import Cache, Model
from foretype_inference.model.limits import Limits


def check_tokens(model: Model[Any], tokens: Sequence[int]) -> None:
    for token in (min(tokens, default=0), max(tokens, default=0)):
        if not 0 <= token < model.vocabulary:
            raise ForetypeError(f"The model has {model.vocabulary} tokens, and none is {token}.")


def shift_of(limits: Limits, bos: Sequence[int]) -> tuple[int, int]:
    """How many tokens a context shift keeps, BOS included, and how many it discards."""
    keep = len(bos) + limits.keep
    discard = limits.discard or max(1, (limits.context - keep) // 2)
    if keep + discard > limits.context:
        raise ForetypeError(
            f"A context of {limits.context} tokens is too small to keep {limits.keep}"
            f"{' after BOS' if bos else ''} and discard {discard}."
        )
    return keep, discard


def read(
    model: Model[Any], cache: Cache, tokens: Sequence[int], shift: tuple[int, int], every: bool
) -> Iterator[Floats]:
    """Add tokens a chunk at a time, giving logits for `every` token or only for the last.

    A chunk ends where the cache is full, so shifts fall in the same places for any chunk size.
    """
    done = 0
    while done < len(tokens):
        if not cache.room:
            cache.slide(*shift)
        chunk = tokens[done : done + min(model.chunk, cache.room)]
        done += len(chunk)
        yield model.forward(chunk, cache, len(chunk) if every else int(done == len(tokens)))
