"""Finishes the query, key and value product: adds up its slabs, rotates, and fills the cache."""

import triton
import triton.language as tl
from torch import Tensor

from foretype_inference.kernels.gpu import inputs
from foretype_inference.kernels.gpu.triton.launch import Launcher, take_turn
from foretype_inference.kernels.interface import Heads

_KEYS, _VALUES = tl.constexpr(inputs.KEYS), tl.constexpr(inputs.VALUES)
_CAPACITY = tl.constexpr(inputs.CAPACITY)
_START, _COUNT = tl.constexpr(inputs.START), tl.constexpr(inputs.COUNT)
_TOKENS = 8  # for each program


@triton.jit
def cache_of(
    header: tl.tensor, head: tl.tensor, like: tl.tensor, SIZE: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """Pointers to the keys and to the values of a head, which is counted through all layers."""
    offset = head * tl.load(header + _CAPACITY) * SIZE
    keys = tl.multiple_of(tl.load(header + _KEYS).to(like.dtype), 16)
    values = tl.multiple_of(tl.load(header + _VALUES).to(like.dtype), 16)
    return keys + offset, values + offset


@triton.jit(do_not_specialize=["layer"])
def _rotate(
    qkv: tl.tensor,
    bias: tl.tensor,
    header: tl.tensor,
    turns: tl.tensor,
    queries: tl.tensor,
    slab_size: int,
    layer: int,
    SLABS: tl.constexpr,
    QUERY_HEADS: tl.constexpr,
    KEY_HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    TOKENS: tl.constexpr,
    PAIRS: tl.constexpr,
    OVERLAP: tl.constexpr,
) -> None:
    token = tl.program_id(0) * TOKENS + tl.arange(0, TOKENS)[:, None]
    head, pair = tl.program_id(1), tl.arange(0, PAIRS)[None, :]
    # No kernel writes the step's inputs, so they can be read before this one's turn.
    inside = (token < tl.load(header + _COUNT)) & (pair < SIZE // 2)
    cos = tl.load(turns + token * SIZE + pair, inside)
    sin = tl.load(turns + token * SIZE + SIZE // 2 + pair, inside)
    keys, values = cache_of(
        header, layer * KEY_HEADS + (head - QUERY_HEADS) % KEY_HEADS, queries, SIZE
    )
    slot = tl.load(header + _START) + token
    take_turn(OVERLAP)

    qkv += (token * (QUERY_HEADS + 2 * KEY_HEADS) + head) * SIZE + pair
    first, second = tl.zeros((TOKENS, PAIRS), tl.float32), tl.zeros((TOKENS, PAIRS), tl.float32)
    for slab in tl.static_range(SLABS):
        first += tl.load(qkv + slab * slab_size, inside)
        second += tl.load(qkv + slab * slab_size + SIZE // 2, inside)
    if bias is not None:
        first += tl.load(bias + head * SIZE + pair, pair < SIZE // 2)
        second += tl.load(bias + head * SIZE + SIZE // 2 + pair, pair < SIZE // 2)

    if head < QUERY_HEADS + KEY_HEADS:
        first, second = first * cos - second * sin, second * cos + first * sin
    if head < QUERY_HEADS:
        out = queries + (token * QUERY_HEADS + head) * SIZE + pair
    elif head < QUERY_HEADS + KEY_HEADS:
        out = keys + slot * SIZE + pair
    else:
        out = values + slot * SIZE + pair
    tl.store(out, first, inside)
    tl.store(out + SIZE // 2, second, inside)


def rotate_and_store(
    launch: Launcher,
    qkv: Tensor,
    bias: Tensor | None,
    heads: Heads,
    layer: int,
    step: inputs.Inputs,
    queries: Tensor,
) -> None:
    launch(
        _rotate,
        (triton.cdiv(step.rows, _TOKENS), heads.query + 2 * heads.key_value),
        *(qkv, bias, step.header, step.turns, queries, qkv.stride(0), layer),
        SLABS=len(qkv),
        QUERY_HEADS=heads.query,
        KEY_HEADS=heads.key_value,
        SIZE=heads.size,
        TOKENS=_TOKENS,
        PAIRS=triton.next_power_of_2(heads.size // 2),
    )
