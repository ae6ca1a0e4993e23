"""Weights of 16, 8 and 4 bits on a GPU, and torch's product with each."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from foretype_inference.kernels.interface import Matrix, Stored

GROUP = 32  # 4-bit weights that share a step and a middle, as in a GGUF file
_TILES = 8  # of 16 columns, which torch's 4-bit product loads at once
_READ_AT_ONCE = 1024  # rows; these two bound the wide copies of a large matrix
_WIDENED_AT_ONCE = 4096


def suits_int4(rows: int, columns: int) -> bool:
    return not (rows % 16 or columns % (16 * _TILES))


def is_int4(matrix: Matrix) -> bool:
    return bool(matrix.values.dtype == torch.int32)


def _parts(weight: Stored, device: torch.device) -> Iterator[tuple[slice, Tensor]]:
    for first in range(0, weight.size[0], _READ_AT_ONCE):
        last = min(first + _READ_AT_ONCE, weight.size[0])
        yield slice(first, last), torch.from_numpy(weight.rows(first, last)).to(device)


def as_floats(weight: Stored, device: torch.device, dtype: torch.dtype) -> Matrix:
    values = torch.empty(weight.size, dtype=dtype, device=device)
    for rows, part in _parts(weight, device):
        values[rows] = part
    return Matrix(weight.size[0], weight.size[1], values)


def as_int8(weight: Stored, device: torch.device, dtype: torch.dtype) -> Matrix:
    """With a scale for each row, which a product applies once."""
    values = torch.empty(weight.size, dtype=torch.int8, device=device)
    scales = torch.empty(len(values), dtype=dtype, device=device)
    for rows, part in _parts(weight, device):
        scales[rows] = (part.abs().amax(dim=1) / 127).clamp(min=2**-24)
        values[rows] = (part / scales[rows, None]).round_().clamp_(-127, 127)
    return Matrix(weight.size[0], weight.size[1], values, scales)


def as_int4(weight: Stored, device: torch.device, dtype: torch.dtype) -> Matrix:
    """A weight is (level - 8) * step + middle, for levels from 0 to 15."""
    pairs, ranges = [], []
    for _, part in _parts(weight, device):
        groups = torch.unflatten(part, 1, (-1, GROUP))
        step, middle = _best_range(groups, weight.is_rounded).to(dtype).chunk(2, dim=2)
        levels = _levels(groups, step, middle).flatten(1)
        pairs.append((16 * levels[:, ::2] + levels[:, 1::2]).to(torch.uint8))
        ranges.append(torch.cat((step, middle), dim=2))
    packed = torch._convert_weight_to_int4pack(torch.cat(pairs), _TILES)
    scales = torch.cat(ranges).transpose(0, 1).contiguous()
    return Matrix(weight.size[0], weight.size[1], packed, scales)


def _levels(groups: Tensor, step: Tensor, middle: Tensor) -> Tensor:
    return ((groups - middle) / step + 8).round_().clamp_(0, 15)


def _best_range(groups: Tensor, is_rounded: bool) -> Tensor:
    """Each group's step and middle. Rounded weights get their own steps back; others may clip."""
    low, high = groups.aminmax(dim=2, keepdim=True)
    best, least = torch.cat((low, low), dim=2), torch.full_like(low, torch.inf)
    for steps in range(15, 7, -1) if is_rounded else (14.5, 15, 15.5, 16, 16.5):
        step = ((high - low) / steps).clamp(min=2**-24)
        middle = low + step * (8 + max(0, steps - 15) / 2)
        error = ((_levels(groups, step, middle) - 8) * step + middle - groups).norm(
            dim=2, keepdim=True
        )
        best = torch.where(error < least, torch.cat((step, middle), dim=2), best)
        least = torch.minimum(error, least)
    return best


def rows_of(matrix: Matrix, rows: Tensor | slice) -> Tensor:
    values: Tensor = matrix.values[rows]
    return values if matrix.scales is None else values * matrix.scales[rows, None]


def linear(x: Tensor, matrix: Matrix) -> Tensor:
    """x @ matrix.T"""
    if matrix.scales is None:
        return F.linear(x, matrix.values)
    if is_int4(matrix):
        return torch._weight_int4pack_mm(x, matrix.values, GROUP, matrix.scales)
    parts = (slice(i, i + _WIDENED_AT_ONCE) for i in range(0, matrix.rows, _WIDENED_AT_ONCE))
    return torch.cat([F.linear(x, rows_of(matrix, rows)) for rows in parts], dim=1)
