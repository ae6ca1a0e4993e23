"""Reads rows of a tensor from a file. Nothing is mapped, so memory holds only those rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foretype_inference.api import ForetypeError
from foretype_inference.kernels.interface import Floats, Stored

Bytes = NDArray[np.uint8]
# By type: the bytes of one number, and how rows of bytes become rows of floats.
PLAIN_TYPES: dict[str, tuple[int, Callable[[Bytes], Floats]]] = {
    "F64": (8, lambda data: data.view("<f8").astype(np.float32)),
    "F32": (4, lambda data: data.view("<f4")),
    "F16": (2, lambda data: data.view("<f2").astype(np.float32)),
    "BF16": (2, lambda data: np.left_shift(data.view("<u2"), 16, dtype=np.uint32).view(np.float32)),
}


@dataclass(frozen=True)
class TensorPlace:
    path: Path
    name: str
    type: str
    size: tuple[int, ...]
    start: int  # in bytes

    def stored(self, row_bytes: int, decode: Callable[[Bytes], Floats]) -> Stored:
        def rows(start: int, stop: int) -> Floats:
            data = np.empty((stop - start, row_bytes), np.uint8)
            try:
                with self.path.open("rb") as file:
                    file.seek(self.start + start * row_bytes)
                    if file.readinto(data.data) < data.size:
                        raise damaged(self.path, f"it ends within {self.name}")
            except OSError as error:
                raise ForetypeError(f"Cannot read {self.path}: {error.strerror}.") from error
            with np.errstate(all="ignore"):
                numbers = decode(data).reshape(-1, *self.size[1:])
            if not (math.isfinite(numbers.min()) and math.isfinite(numbers.max())):
                raise damaged(self.path, f"{self.name} holds numbers that are not finite")
            return numbers

        return Stored(self.size, rows)

    def as_plain(self) -> Stored:
        width, decode = PLAIN_TYPES[self.type]
        return self.stored(width * math.prod(self.size[1:]), decode)


def place_of(
    places: dict[str, TensorPlace], name: str, size: tuple[int, ...], model: Path
) -> TensorPlace:
    if name not in places:
        raise damaged(model, f"it has no tensor {name}")
    if places[name].size != size:
        raise damaged(model, f"{name} is {places[name].size}, but its config needs {size}")
    return places[name]


def damaged(path: Path, cause: str) -> ForetypeError:
    return ForetypeError(f"The checkpoint {path} is damaged: {cause}.")
