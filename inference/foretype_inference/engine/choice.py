"""Greedy choice from logits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foretype_inference.api import ForetypeError
from foretype_inference.kernels.interface import Floats
from foretype_inference.prompt.pieces import RIVALS

Row = NDArray[np.float32]  # a log-probability for each token
_NEGLIGIBLE = 5.0  # nats behind the best; sorting only the rest is many times as fast


class Choice(NamedTuple):
    token: int
    logprob: float
    rivals: dict[int, float]  # the likeliest tokens, this one among them


def logprobs(logits: Floats) -> Row:
    peaks = logits.max(axis=-1, keepdims=True)
    if not np.isfinite(peaks).all():
        raise ForetypeError(
            "The model's numbers overflowed; choose --weights float32 or another --device."
        )
    rows: Row = logits - peaks
    rows -= np.log(np.exp(rows).sum(axis=-1, keepdims=True))
    return rows


def choose(row: Row, allows: Callable[[int], bool] = lambda token: True) -> Choice:
    """The best token that is allowed."""
    token = int(row.argmax())
    if not allows(token):
        token = next(filter(allows, map(int, np.argsort(-row))), token)
    return Choice(token, float(row[token]), {int(at): float(row[at]) for at in likeliest(row)})


def likeliest(row: Row) -> NDArray[np.intp]:
    near = np.flatnonzero(row > row.max() - _NEGLIGIBLE)
    return near if len(near) <= RIVALS else near[np.argpartition(row[near], -RIVALS)[-RIVALS:]]
