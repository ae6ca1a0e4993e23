"""What the forward pass asks of a kernel set.

The operations are as coarse as a layer allows, so that each set can fuse what it likes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import torch
from torch import Tensor

# "gated" is the gate's rows followed by the up projection's; a "table" has a row for each token.
Role = Literal["plain", "gated", "table"]


@dataclass(frozen=True)
class Heads:
    query: int
    key_value: int
    size: int


@dataclass(frozen=True)
class Matrix:
    """Weights, laid out as the kernel set that made them wants."""

    rows: int
    columns: int
    values: Tensor
    scales: Tensor | None = None


@dataclass(frozen=True)
class Norm:
    weight: Tensor
    epsilon: float


class Store(Protocol):
    """The keys and values of one cache. Its tensors go in and out as [head, slot, size]."""

    keys: Tensor
    values: Tensor

    def read(self, layer: int, start: int, stop: int) -> tuple[Tensor, Tensor]:
        """Copies of the keys and of the values in these slots."""

    def write(self, layer: int, start: int, keys: Tensor, values: Tensor) -> None: ...

    def copy_from(self, other: "Store", count: int) -> None:
        """Take the first `count` slots of a store of the same kind and size."""


@dataclass(frozen=True)
class Step:
    """One pass of the model over `tokens`, whose keys go to the slots from `start` on."""

    tokens: Sequence[int]
    start: int
    outputs: int  # how many of the last tokens need logits
    cos: Tensor  # float32 on the CPU, [token, head size / 2]
    sin: Tensor
    store: Store


Forward = Callable[[Step], Tensor]


class Kernels(Protocol):
    name: str
    weights: str
    device: torch.device
    on_gpu: bool
    chunk: int  # the most tokens in a step

    def matrix(self, weight: Tensor, role: Role) -> Matrix: ...

    def vector(self, weight: Tensor) -> Tensor: ...

    def new_store(self, layers: int, heads: Heads, capacity: int) -> Store: ...

    def compile(self, forward: Forward) -> Forward:
        """Make a function of the operations below runnable; a set may record it and replay it."""

    def embed(self, table: Matrix, step: Step) -> Tensor: ...

    def project(self, x: Tensor, norm: Norm, matrix: Matrix, bias: Tensor | None) -> Tensor:
        """norm(x) @ matrix.T + bias"""

    def attend(
        self, qkv: Tensor, heads: Heads, layer: int, window: int | None, step: Step
    ) -> Tensor:
        """Rotate, store the keys and values, and attend to the last `window` of them."""

    def add_product(self, x: Tensor, y: Tensor, matrix: Matrix) -> Tensor:
        """x + y @ matrix.T, which may overwrite x."""

    def gate(self, x: Tensor, norm: Norm, matrix: Matrix) -> Tensor:
        """silu(norm(x) @ gate.T) * (norm(x) @ up.T)"""

    def logits(self, x: Tensor, norm: Norm, table: Matrix, step: Step) -> Tensor:
        """Float32 scores for the step's last `outputs` tokens."""
