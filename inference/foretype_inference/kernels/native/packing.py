"""Quantizes a matrix into the layout that c/kernels.h describes."""

import math
from ctypes import CDLL, c_void_p
from dataclasses import replace

import numpy as np

from foretype_inference.kernels.interface import Floats, Matrix, Stored
from foretype_inference.kernels.native.library import BLOCK, LANES, PANEL
from foretype_inference.kernels.native.store import lazy_zeros

_PANELS_AT_ONCE = 32  # bounds the float32 copy of a large matrix


def interleaved(weight: Stored) -> Stored:
    """Put 16 gate rows and the same 16 up rows in each panel, so that one task has both."""
    half, columns = weight.size[0] // 2, weight.size[1]

    def rows(start: int, stop: int) -> Floats:
        first, last = start // 2, min(stop // 2, half)
        both = np.zeros((2, (stop - start) // 2, columns), np.float32)
        for index, at in enumerate((0, half)):
            both[index, : last - first] = weight.rows(at + first, at + last)
        return both.reshape(2, -1, LANES, columns).swapaxes(0, 1).reshape(-1, columns)

    count = interleaved_rows(2 * half)
    narrow = range(count * (len(weight.narrow) == 2 * half))
    return replace(weight, size=(count, columns), rows=rows, narrow=narrow)


def interleaved_rows(rows: int) -> int:
    return math.ceil(rows // 2 / LANES) * PANEL


def array_bytes(rows: int, columns: int, first: int, last: int) -> tuple[int, ...]:
    """Of the quants, the scales and any bases, if the panels from `first` to `last` are 4-bit."""
    panels, blocks = math.ceil(rows / PANEL), math.ceil(columns / BLOCK)
    if not 0 <= first <= last <= panels:
        raise ValueError("The matrix has no such panels.")
    narrow, scales = last - first, blocks * PANEL  # in one panel
    return (2 * panels - narrow) * scales * BLOCK // 2, 2 * panels * scales, 2 * narrow * scales


def pack(c: CDLL, pool: c_void_p, weight: Stored) -> Matrix:
    """A panel is 4-bit if all its rows are narrow."""
    (rows, columns), wanted = weight.size, weight.narrow
    panels, blocks = math.ceil(rows / PANEL), math.ceil(columns / BLOCK)
    first = math.ceil(wanted.start / PANEL)
    last = max(first, panels if wanted.stop == rows else wanted.stop // PANEL)
    # In units of one 4-bit panel.
    quants = lazy_zeros((2 * panels - (last - first), blocks, PANEL * BLOCK // 2), np.uint8)
    scales = lazy_zeros((panels, blocks, PANEL), np.float16)
    has_bases = weight.is_rounded and last > first
    bases = lazy_zeros((last - first, blocks, PANEL), np.float16) if has_bases else None
    written = 0
    for start, stop, bits in (0, first, 8), (first, last, 4), (last, panels, 8):
        for panel in range(start, stop, _PANELS_AT_ONCE):
            end = min(stop, panel + _PANELS_AT_ONCE)
            part = np.ascontiguousarray(weight.rows(panel * PANEL, min(rows, end * PANEL)))
            assert part.dtype == np.float32 and part.shape[1] == columns, "C checks neither"
            targets = quants[written].ctypes.data, scales[panel].ctypes.data
            base = bases[panel - first].ctypes.data if bases is not None and bits == 4 else None
            c.ft_pack(pool, part.ctypes.data, len(part), columns, bits, *targets, base)
            written += (end - panel) * bits // 4
    return Matrix(rows, columns, quants, scales, bases, (first, last))
