"""A 16-bit store in the layout that the attention kernel reads."""

import math
import mmap

import numpy as np

from foretype_inference.kernels.interface import Array, Floats, Heads, Store
from foretype_inference.kernels.native.library import LANES, PAGE


def lazy_zeros(size: tuple[int, ...], dtype: type) -> Array:
    """Zeros that start on a page and take no memory until written.

    numpy's ask for huge pages, so one token would fill a whole cache.
    """
    try:
        memory = mmap.mmap(-1, math.prod(size) * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY)
    except (OSError, OverflowError) as error:
        raise MemoryError from error
    return np.frombuffer(memory, dtype).reshape(size)


class NativeStore:
    """Keys are transposed within pages of 64 slots, so one vector load serves many slots."""

    def __init__(self, layers: int, heads: Heads, capacity: int) -> None:
        self._size = heads.size
        pages, width = math.ceil(capacity / PAGE), math.ceil(heads.size / LANES) * LANES
        self.keys = lazy_zeros((layers, heads.key_value, pages, width, PAGE), np.float16)
        self.values = lazy_zeros((layers, heads.key_value, pages * PAGE, width), np.float16)

    def _key_runs(self, layer: int, start: int, stop: int) -> list[Array]:
        """A view of these slots in each page, as [head, slot, size]."""
        pages = self.keys[layer, :, :, : self._size].swapaxes(2, 3)
        firsts = range(start - start % PAGE, max(stop, start + 1), PAGE)
        return [pages[:, at // PAGE, max(0, start - at) : stop - at] for at in firsts]

    def read(self, layer: int, start: int, stop: int) -> tuple[Array, Array]:
        keys = np.concatenate(self._key_runs(layer, start, stop), axis=1)
        return keys, self.values[layer, :, start:stop, : self._size].copy()

    def write(self, layer: int, start: int, keys: Array, values: Array) -> None:
        stop, done = start + keys.shape[1], 0
        for run in self._key_runs(layer, start, stop):
            run[:] = keys[:, done : (done := done + run.shape[1])]
        self.values[layer, :, start:stop, : self._size] = values

    def floats(self, array: Array) -> Floats:
        return np.asarray(array, np.float32)

    def copy_from(self, other: Store, count: int) -> None:
        pages = math.ceil(count / PAGE)
        self.keys[:, :, :pages] = other.keys[:, :, :pages]
        self.values[:, :, :count] = other.values[:, :, :count]
