"""Rotary positions."""

from collections.abc import Sequence

import numpy as np

from foretype_inference.kernels.interface import Floats


class Rotary:
    def __init__(self, frequencies: Sequence[float]) -> None:
        self._frequencies = np.array(frequencies, dtype=np.float64)

    def at(self, position: int, count: int) -> tuple[Floats, Floats]:
        """Cosines and sines for `count` positions, as float32 [position, pair].

        Positions grow without end as a cache slides, so the angles are taken in float64.
        """
        angles = np.arange(position, position + count)[:, None] * self._frequencies
        return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)

    def turned(self, keys: Floats, distance: int) -> Floats:
        """Each pair (i, i + size / 2) of the last dimension, as it is so many positions later."""
        (first, second), (cos, sin) = np.split(keys, 2, axis=-1), self.at(distance, 1)
        return np.concatenate((first * cos - second * sin, second * cos + first * sin), axis=-1)
