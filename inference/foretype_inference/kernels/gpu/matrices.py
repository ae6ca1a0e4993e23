"""Weights of 16, 8 and 4 bits on a GPU, and torch's product with each."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from foretype_inference.kernels.interface import Matrix, Stored

GROUP = 64  # 4-bit weights that share a step and a middle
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
        low, high = groups.amin(dim=2, keepdim=True), groups.amax(dim=2, keepdim=True)
        step = ((high - low) / 15).clamp(min=2**-24).to(dtype)
        middle = (low + 8 * step.float()).to(dtype)
        levels = ((groups - middle) / step + 8).round_().clamp_(0, 15).flatten(1)
        pairs.append((16 * levels[:, ::2] + levels[:, 1::2]).to(torch.uint8))
        ranges.append(torch.cat((step, middle), dim=2))
    packed = torch._convert_weight_to_int4pack(torch.cat(pairs), _TILES)
    scales = torch.cat(ranges).transpose(0, 1).contiguous()
    return Matrix(weight.size[0], weight.size[1], packed, scales)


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
