"""A few tokens times a matrix of 16-bit or 8-bit weights.

The time is that of reading the weights, which takes every processor of the card.
So the columns are split too, and each split writes a slab of sums that the next kernel adds up.
"""

import triton
import triton.language as tl
from torch import Tensor

from foretype_inference.kernels.gpu.triton.launch import Launcher, take_turn
from foretype_inference.kernels.interface import Matrix

MOST_SPLITS = 8
FEWEST_TOKENS = 16  # in a tile
MOST_TOKENS = 64  # up to here a step waits for memory, and beyond for arithmetic
_ROWS, _COLUMNS, _STAGES = 64, 128, 3  # these fit the 99 KB of shared memory of smaller cards


def splits_for(matrix: Matrix, processors: int) -> int:
    wanted = 3 * processors // triton.cdiv(matrix.rows, _ROWS)
    return int(max(1, min(wanted, MOST_SPLITS, matrix.columns // (2 * _COLUMNS))))


@triton.jit(do_not_specialize=["tokens"])
def _product(
    x: tl.tensor,
    weights: tl.tensor,
    scales: tl.tensor,
    out: tl.tensor,
    tokens: int,
    rows: int,
    columns: int,
    GATED: tl.constexpr,
    TOKENS: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    OVERLAP: tl.constexpr,
) -> None:
    token = tl.arange(0, TOKENS)
    place = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    # A gated tile takes gate and up rows in turn, so that it holds both of each pair.
    row = place // 2 + place % 2 * (rows // 2) if GATED else place
    row = tl.minimum(row, rows - 1)
    split = tl.program_id(1)
    share = tl.cdiv(tl.cdiv(columns, COLUMNS), tl.num_programs(1)) * COLUMNS
    weights += row[:, None].to(tl.int64) * columns
    x += token[None, :] * columns
    take_turn(OVERLAP)

    # The weights are the left operand, whose 64 rows fill a tensor core however few the tokens.
    sums = tl.zeros((ROWS, TOKENS), tl.float32)
    for first in range(split * share, tl.minimum((split + 1) * share, columns), COLUMNS):
        column = tl.multiple_of(first, COLUMNS) + tl.arange(0, COLUMNS)
        inside = column < columns
        left = tl.load(weights + column[None, :], inside[None, :], 0)
        right = tl.load(x + column[:, None], inside[:, None] & (token < tokens)[None, :], 0)
        sums = tl.dot(left.to(right.dtype), right, sums)
    if scales is not None:
        sums *= tl.load(scales + row).to(tl.float32)[:, None]

    result = tl.trans(sums)
    if GATED:
        gate, up = tl.split(tl.reshape(result, (TOKENS, ROWS // 2, 2)))
        result = gate * tl.sigmoid(gate) * up
        place = tl.program_id(0) * (ROWS // 2) + tl.arange(0, ROWS // 2)
        rows //= 2
    out += (split * tokens + token[:, None]).to(tl.int64) * rows + place[None, :]
    tl.store(out, result, (token < tokens)[:, None] & (place < rows)[None, :])


def multiply(launch: Launcher, x: Tensor, matrix: Matrix, out: Tensor, gated: bool = False) -> None:
    """Fill `out`, as [split, token, row], with slabs that sum to x @ matrix.T.

    A gated product has one slab, of silu(gate) * up.
    """
    launch(
        _product,
        (triton.cdiv(matrix.rows, _ROWS), len(out)),
        *(x, matrix.values, matrix.scales, out, len(x), matrix.rows, matrix.columns),
        GATED=gated,
        TOKENS=max(FEWEST_TOKENS, triton.next_power_of_2(len(x))),
        ROWS=_ROWS,
        COLUMNS=_COLUMNS,
        num_stages=_STAGES,
    )
