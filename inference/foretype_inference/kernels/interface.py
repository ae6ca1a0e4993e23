"""What the forward pass asks of a kernel set.

The operations are as coarse as a layer allows, so that each set can fuse what it likes.
Weights go in and logits come out as numpy's, so only the sets that use torch import it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
Array: TypeAlias = Any  # of the kernel set's own kind: numpy's or torch's
# "gated" is the gate's rows followed by the up projection's; a "table" has a row for each token.
Role = Literal["plain", "gated", "table"]


@dataclass(frozen=True)
class Heads:
    query: int
    key_value: int
    size: int


@dataclass(frozen=True)
class Stored:
    """A checkpoint's tensor, read a run of rows at a time, since a whole one may be a gigabyte."""

    size: tuple[int, ...]
    rows: Callable[[int, int], Floats]
    narrow: range = range(0)  # the rows that int4 weights hold in 4 bits
    is_rounded: bool = False  # whether each 32 weights of those lie on 16 even steps already

    @classmethod
    def of(cls, array: Floats) -> Self:
        return cls(array.shape, lambda start, stop: array[start:stop])

    def whole(self) -> Floats:
        return self.rows(0, self.size[0])


@dataclass(frozen=True)
class Matrix:
    """Weights, laid out as the kernel set that made them wants."""

    rows: int
    columns: int
    values: Array
    scales: Array | None = None
    bases: Array | None = None  # these two are the native set's: see c/kernels.h
    narrow_panels: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class Norm:
    weight: Array
    epsilon: float
    shift: Array | None = None  # with one it is a layer norm, and otherwise an RMS norm


class Store(Protocol):
    """The keys and values of one cache. They go in and out as [head, slot, size]."""

    keys: Array
    values: Array

    def read(self, layer: int, start: int, stop: int) -> tuple[Array, Array]:
        """Copies of the keys and of the values in these slots."""

    def write(self, layer: int, start: int, keys: Array | Floats, values: Array) -> None: ...

    def floats(self, array: Array) -> Floats: ...

    def copy_from(self, other: "Store", count: int) -> None:
        """Take the first `count` slots of a store of the same kind and size."""


@dataclass(frozen=True)
class Step:
    """One pass of the model over `tokens`, whose keys go to the slots from `start` on."""

    tokens: Sequence[int]
    start: int
    outputs: int  # how many of the last tokens need logits
    cos: Floats  # [token, head size / 2]
    sin: Floats
    store: Store

    def check(self, chunk: int, capacity: int, vocabulary: int) -> None:
        """Neither C nor a GPU checks an index, so nothing out of range may reach them."""
        if not 0 <= self.outputs <= len(self.tokens) <= min(chunk, capacity - self.start):
            raise ValueError("The step does not fit the chunk or the cache.")
        if min(self.tokens) < 0 or max(self.tokens) >= vocabulary:
            raise IndexError("A token is outside the vocabulary.")


Forward = Callable[[Step], Array]


class Kernels(Protocol):
    name: str
    weights: str
    device: Any  # as torch knows it
    on_gpu: bool
    chunk: int  # the most tokens in a step

    def matrix(self, weight: Stored, role: Role) -> Matrix: ...

    def vector(self, weight: Floats) -> Array: ...

    def new_store(self, layers: int, heads: Heads, capacity: int) -> Store: ...

    def compile(self, forward: Forward) -> Callable[[Step], Floats]:
        """Make a function of the operations below runnable; a set may record it and replay it."""

    def embed(self, table: Matrix, step: Step) -> Array: ...

    def project(self, x: Array, norm: Norm, matrix: Matrix, bias: Array | None) -> Array:
        """norm(x) @ matrix.T + bias"""

    def attend(
        self,
        qkv: Array,
        heads: Heads,
        layer: int,
        window: int | None,
        step: Step,
        norm: Norm | None = None,
    ) -> Array:
        """Rotate, store the keys and values, and attend to the last `window` of them.

        A `norm` has the weights for each query head, followed by those for each key head.
        """

    def add_product(self, x: Array, y: Array, matrix: Matrix, bias: Array | None = None) -> Array:
        """x + y @ matrix.T + bias, which may overwrite x."""

    def gate(self, x: Array, norm: Norm, matrix: Matrix) -> Array:
        """silu(norm(x) @ gate.T) * (norm(x) @ up.T)"""

    def gelu(self, x: Array, norm: Norm, matrix: Matrix, bias: Array | None) -> Array:
        """Of the projection, with tanh."""

    def logits(self, x: Array, norm: Norm, table: Matrix, step: Step) -> Array:
        """Float32 scores for the step's last `outputs` tokens."""
