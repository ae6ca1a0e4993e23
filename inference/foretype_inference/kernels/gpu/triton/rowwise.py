"""The small operations between products, each fused into one kernel."""

import triton
import triton.language as tl
from torch import Tensor

from foretype_inference.kernels.gpu.triton.launch import Launcher, take_turn
from foretype_inference.kernels.interface import Matrix, Norm

_BLOCK = 1024


@triton.jit
def _embed(
    tokens: tl.tensor,
    table: tl.tensor,
    scales: tl.tensor,
    out: tl.tensor,
    width: int,
    BLOCK: tl.constexpr,
    OVERLAP: tl.constexpr,
) -> None:
    take_turn(OVERLAP)
    row, column = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    token = tl.load(tokens + row)
    values = tl.load(table + token * width + column, column < width).to(tl.float32)
    if scales is not None:
        values *= tl.load(scales + token).to(tl.float32)
    tl.store(out + row * width + column, values, column < width)


def embed(launch: Launcher, tokens: Tensor, table: Matrix, out: Tensor) -> None:
    grid = len(tokens), triton.cdiv(table.columns, _BLOCK)
    launch(_embed, grid, tokens, table.values, table.scales, out, table.columns, BLOCK=_BLOCK)


@triton.jit
def _normalize(
    x: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    slab_size: int,
    width: int,
    epsilon: float,
    SLABS: tl.constexpr,
    BLOCK: tl.constexpr,
    OVERLAP: tl.constexpr,
) -> None:
    row, column = tl.program_id(0), tl.arange(0, BLOCK)
    inside = column < width
    gain = tl.load(weight + column, inside)
    take_turn(OVERLAP)
    out += row * width + column
    x += row * width + column
    total = tl.load(x, inside, 0)
    for slab in tl.static_range(1, SLABS):
        total += tl.load(x + slab * slab_size, inside, 0)
    if SLABS > 1:
        tl.store(x, total, inside)
    scale = tl.rsqrt(tl.sum(total * total) / width + epsilon)
    tl.store(out, total * scale * gain, inside)


def normalize(launch: Launcher, x: Tensor, norm: Norm, out: Tensor) -> None:
    """Add up the slabs of `x` into its first, and write their RMS norm to `out`."""
    slabs, _, width = x.shape
    block = triton.next_power_of_2(width)
    launch(
        _normalize,
        (len(out),),
        *(x, norm.weight, out, x.stride(0), width, norm.epsilon),
        SLABS=slabs,
        BLOCK=block,
        num_warps=min(16, max(1, block // 256)),
    )


@triton.jit
def _activate(
    both: tl.tensor, out: tl.tensor, width: int, BLOCK: tl.constexpr, OVERLAP: tl.constexpr
) -> None:
    take_turn(OVERLAP)
    row, column = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    both += row * 2 * width + column
    gate = tl.load(both, column < width).to(tl.float32)
    up = tl.load(both + width, column < width).to(tl.float32)
    tl.store(out + row * width + column, gate * tl.sigmoid(gate) * up, column < width)


def activate(launch: Launcher, both: Tensor, out: Tensor) -> None:
    """silu(gate) * up, where each row of `both` is the gate and then up."""
    tokens, width = out.shape
    launch(_activate, (tokens, triton.cdiv(width, _BLOCK)), both, out, width, BLOCK=_BLOCK)
