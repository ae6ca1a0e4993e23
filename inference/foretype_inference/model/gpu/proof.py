"""Runs a small seeded model on a GPU and on the CPU, and compares their logits.

This is a process of its own, since a bad kernel can crash it or spoil the card for it.
"""

import faulthandler
import json
import math
import random
import sys
import zlib
from collections.abc import Iterator

import numpy as np
import torch

from foretype_inference.kernels.gpu.card import open_card
from foretype_inference.kernels.gpu.inputs import step_sizes
from foretype_inference.kernels.gpu.matrices import GROUP
from foretype_inference.kernels.gpu.setup import Setup
from foretype_inference.kernels.interface import Floats, Heads, Kernels, Stored
from foretype_inference.kernels.torch_kernels import TorchKernels
from foretype_inference.model.families import Traits
from foretype_inference.model.shape import Shape
from foretype_inference.model.transformer import Transformer
from foretype_inference.model.weights import assemble, convert_matrices

MOST_SECONDS = 300
_VOCABULARY = 500
_WINDOW = 7  # so short that one key too many or too few shows


def _shape(heads: Heads, traits: Traits) -> Shape:
    """The real model's size and grouping of heads, for which attention is compiled."""
    key_heads = min(2, heads.key_value)
    return Shape(
        layers=2,
        hidden=512,
        inner=640,
        vocabulary=_VOCABULARY,
        heads=Heads(heads.query // heads.key_value * key_heads, key_heads, heads.size),
        windows=(_WINDOW, None),
        frequencies=tuple(1e4 ** (-i / heads.size) for i in range(0, heads.size, 2)),
        epsilon=1e-5,
        positions=2**20,
        tied=False,
        traits=traits,
    )


def _tensor(name: str, size: tuple[int, ...]) -> Stored:
    """Sixteen levels, with both ends in each group, so that quantizing leaves them as they are."""
    seeded = np.random.default_rng(zlib.crc32(name.encode()))
    if len(size) == 1:
        return Stored.of(
            0.3 * seeded.standard_normal(size, np.float32) + name.endswith("norm.weight")
        )
    levels = seeded.integers(16, size=size).astype(np.float32) - np.float32(7.5)
    levels[:, ::GROUP], levels[:, 1::GROUP] = -7.5, 7.5
    return Stored.of(levels * np.float32(2 ** -round(math.log2(4.6 * math.sqrt(size[1])))))


def _exercise(shape: Shape, kernels: Kernels) -> Iterator[tuple[str, Floats]]:
    """The logits of each kind of step that the engine takes."""
    matrices = dict(convert_matrices(shape, _tensor, kernels, lambda fraction: None))
    model = Transformer(shape, assemble(shape, _tensor, kernels, matrices), kernels)
    rng, sizes = random.Random(0), step_sizes(kernels.chunk)
    first, second = model.new_cache(kernels.chunk + 1), model.new_cache(sum(sizes) + 2 * _WINDOW)

    def tokens(count: int) -> list[int]:
        return rng.choices(range(_VOCABULARY), k=min(count, kernels.chunk))

    yield "a whole prompt", model.forward(tokens(kernels.chunk), first, kernels.chunk)
    for size in [*sizes, *[1] * _WINDOW]:
        count = size - (size > 2)  # so that it is padded
        yield f"a chunk of {count}", model.forward(tokens(count), second, min(count, 3))
    yield "another cache", model.forward(tokens(1), first, 1)
    second.rewind(len(second.tokens) - 3)
    yield "a rewound cache", model.forward(tokens(2), second, 1)
    second.slide(2, len(second.tokens) // 2)
    yield "a slid cache", model.forward(tokens(2), second, 1)


def worst_error(kernels: Kernels, heads: Heads, traits: Traits) -> tuple[float, str]:
    """The largest distance of a row from the CPU's, as a share of its length, and the step."""
    exact = TorchKernels(torch.device("cpu"), torch.float32, kernels.chunk)
    ours, expected = (_exercise(_shape(heads, traits), it) for it in (kernels, exact))
    errors = []
    for (step, logits), (_, right) in zip(ours, expected, strict=True):
        shares = np.linalg.norm(logits - right, axis=1) / np.linalg.norm(right, axis=1)
        errors.append((float(np.where(np.isnan(shares), math.inf, shares).max()), step))
    return max(errors, key=lambda pair: pair[0])


def main(order: str) -> None:
    faulthandler.dump_traceback_later(MOST_SECONDS, exit=True)  # also if the worker is gone
    kind, setup, heads, traits = json.loads(order)
    try:
        kernels = Setup(*setup).kernels(open_card(kind))
        outcome: object = worst_error(kernels, Heads(*heads), Traits(*traits))
    except Exception as error:
        outcome = cause_of(error)
    print("\n" + json.dumps(outcome), flush=True)


def cause_of(error: Exception) -> str:
    words = " ".join(str(error).strip().partition("\n")[0].split())[:200].rstrip(".:")
    return f"{type(error).__name__}: {words}" if words else type(error).__name__


if __name__ == "__main__":
    main(sys.argv[1])
