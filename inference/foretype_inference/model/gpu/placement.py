"""Which weights let a model fit a GPU's free memory."""

from dataclasses import dataclass

import torch

from foretype_inference.api import ForetypeError, ModelOptions
from foretype_inference.kernels.gpu.card import Card, Tier
from foretype_inference.kernels.gpu.matrices import GROUP, suits_int4
from foretype_inference.kernels.gpu.setup import GPU_CHUNK, Setup
from foretype_inference.model.families import Traits
from foretype_inference.model.int4 import is_rounded, narrow_rows
from foretype_inference.model.limits import settle_limits
from foretype_inference.model.placement import parameters_of
from foretype_inference.model.presets import ROUNDED_SHARE, Config
from foretype_inference.model.shape import Shape, read_shape
from foretype_inference.model.transformer import cache_bytes
from foretype_inference.model.weights import matrix_sizes

# What a card needs beside weights and caches: code and graphs, then a step's own tensors.
_OVERHEAD = 384 * 2**20
_BYTES_PER_CHUNK_TOKEN = 512 * 2**10


@dataclass(frozen=True)
class Fit:
    setup: Setup
    weight_bytes: int
    scratch: int
    notes: tuple[str, ...] = ()


def tiers_for(card: Card, config: Config, options: ModelOptions) -> list[Tier]:
    if not (shape := read_shape(config)):
        return ["torch"]
    # Triton's kernels are 16-bit, and for Llama's layer with or without Qwen2's biases.
    suits_triton = options.weights != "float32" and shape.traits in (
        Traits(),
        Traits(qkv_bias=True),
    )
    return [tier for tier in card.tiers if tier != "triton" or suits_triton]


def fit(card: Card, tier: Tier, config: Config, options: ModelOptions) -> Fit:
    """The most exact weights that the options allow and that fit, with one cache."""
    shape, free = read_shape(config), card.free()
    chunk, notes = options.chunk or GPU_CHUNK, tuple[str, ...]()
    scratch = _OVERHEAD + chunk * _BYTES_PER_CHUNK_TOKEN
    for weights in _weights_to_try(card, tier, options, is_stock=not shape):
        if shape:
            context = settle_limits(options, None if shape.window else shape.positions).context
            size = weight_bytes(shape, weights, is_rounded(config) and config[ROUNDED_SHARE])
            cache = cache_bytes(shape, weights, context, chunk, on_gpu=True)
        else:
            size, cache = parameters_of(config) * getattr(torch, weights).itemsize, 0
        if (needed := size + cache + scratch) <= free:
            notes = tuple(f"{it}, so its weights are {weights}." for it in notes[:1])
            return Fit(Setup(tier, weights, chunk), size, scratch, notes)
        notes += (
            f"The model needs {needed / 1e9:.1f} GB of GPU memory with {weights} weights, "
            f"and {free / 1e9:.1f} GB is free",
        )
    raise ForetypeError(
        f"{notes[-1]}; close other programs that use the GPU, or choose a smaller "
        "--model, --weights or --token-budget, or --device cpu."
    )


def _weights_to_try(card: Card, tier: Tier, options: ModelOptions, is_stock: bool) -> list[str]:
    own = str(card.dtype).removeprefix("torch.")
    if options.weights == "float32":
        return ["float32"]
    if options.weights == "bfloat16" or is_stock:  # transformers' classes take no quantized weights
        return [own]
    if options.weights == "int4" and not card.has_int4:
        raise ForetypeError("int4 weights need a card from RTX 30 on; use --weights int8.")
    if options.weights != "auto":
        return [options.weights]
    if not card.has_int4:
        return [own, "int8"]
    # Without Triton, int8 is widened for each product, which is slower than either of the others.
    return [own, "int8", "int4"] if tier == "triton" else [own, "int4"]


def weight_bytes(shape: Shape, weights: str, rounded_share: float = 0) -> int:
    """At int4, the tables and the matrices that the CPU keeps whole in int8 are int8 here too."""
    sides = (shape.hidden, shape.inner, shape.heads.query * shape.heads.size)
    if weights != "int4" or not all(suits_int4(side, side) for side in sides):
        return shape.parameters * (1 if "int" in weights else int(getattr(torch, weights).itemsize))
    sizes, narrow = matrix_sizes(shape), narrow_rows(shape)
    layers = [key for key in sizes if key not in ("embedding", "head")]
    count = sum(sizes[key] for key in layers if narrow[key])
    if rounded_share:
        count = min(sum(sizes[key] for key in layers), int(rounded_share * shape.parameters))
    return shape.parameters - count * (GROUP // 2 - 4) // GROUP
