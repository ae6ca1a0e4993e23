"""The operations in plain torch: the reference for the other sets, and the path of last resort."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from foretype_inference.kernels.interface import (
    Floats,
    Forward,
    Heads,
    Matrix,
    Norm,
    Role,
    Step,
    Store,
    Stored,
)


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Turn each pair (i, i + size / 2) of the last dimension by its angle, in float32."""
    first, second = x.float().chunk(2, dim=-1)
    return torch.cat((first * cos - second * sin, second * cos + first * sin), dim=-1).to(x.dtype)


def normalized(x: Tensor, norm: Norm) -> Tensor:
    if norm.shift is None:
        return F.rms_norm(x, x.shape[-1:], norm.weight, norm.epsilon)
    return F.layer_norm(x, x.shape[-1:], norm.weight, norm.shift, norm.epsilon)


def split_heads(qkv: Tensor, heads: Heads, norm: Norm | None) -> tuple[Tensor, Tensor, Tensor]:
    """Queries, keys and values, as [head, token, size]."""
    by_head = torch.unflatten(qkv, 1, (-1, heads.size)).transpose(0, 1)
    queries, keys, values = by_head.tensor_split((heads.query, heads.query + heads.key_value))
    if norm:
        queries, keys = (
            F.rms_norm(x.to(weight.dtype), (heads.size,), weight, norm.epsilon).to(x.dtype)
            for x, weight in zip((queries, keys), norm.weight.chunk(2), strict=True)
        )
    return queries, keys, values


def band_mask(
    start: int, stop: int, first: int, window: int | None, device: torch.device
) -> Tensor:
    """Which of the keys in slots [first, stop) each query in [start, stop) sees.

    A window counts the query's own key: with a window of 3, slot 5 sees slots 3, 4 and 5.
    """
    queries = torch.arange(start, stop, device=device)[:, None]
    distance = queries - torch.arange(first, stop, device=device)
    return (distance >= 0) & (distance < (window or stop))


class TorchStore:
    def __init__(self, keys: Tensor, values: Tensor) -> None:
        self.keys = keys  # [layer, head, slot, size]
        self.values = values

    def read(self, layer: int, start: int, stop: int) -> tuple[Tensor, Tensor]:
        return self.keys[layer, :, start:stop].clone(), self.values[layer, :, start:stop].clone()

    def write(self, layer: int, start: int, keys: Tensor | Floats, values: Tensor) -> None:
        self.keys[layer, :, start : start + keys.shape[1]] = torch.as_tensor(keys).to(self.keys)
        self.values[layer, :, start : start + keys.shape[1]] = values

    def floats(self, array: Tensor) -> Floats:
        return array.float().cpu().numpy()

    def copy_from(self, other: Store, count: int) -> None:
        self.keys[:, :, :count] = other.keys[:, :, :count]
        self.values[:, :, :count] = other.values[:, :, :count]


class Activations(ABC):
    """For any set that can project."""

    @abstractmethod
    def project(self, x: Tensor, norm: Norm, matrix: Matrix, bias: Tensor | None) -> Tensor: ...

    def gelu(self, x: Tensor, norm: Norm, matrix: Matrix, bias: Tensor | None) -> Tensor:
        return F.gelu(self.project(x, norm, matrix, bias), approximate="tanh")

    def gate(self, x: Tensor, norm: Norm, matrix: Matrix) -> Tensor:
        gate, up = self.project(x, norm, matrix, None).chunk(2, dim=-1)
        return F.silu(gate) * up


class TorchKernels(Activations):
    name = "torch"
    on_gpu = False

    def __init__(self, device: torch.device, dtype: torch.dtype, chunk: int) -> None:
        self.device = device
        self.dtype = dtype
        self.weights = str(dtype).removeprefix("torch.")
        self.chunk = chunk

    def matrix(self, weight: Stored, role: Role) -> Matrix:
        return Matrix(weight.size[0], weight.size[1], self.vector(weight.whole()))

    def vector(self, weight: Floats) -> Tensor:
        return torch.tensor(weight, dtype=self.dtype, device=self.device)

    def new_store(self, layers: int, heads: Heads, capacity: int) -> Store:
        shape = (2, layers, heads.key_value, capacity, heads.size)
        return TorchStore(*torch.zeros(shape, dtype=self.dtype, device=self.device))

    def compile(self, forward: Forward) -> Callable[[Step], Floats]:
        return lambda step: forward(step).numpy()

    def embed(self, table: Matrix, step: Step) -> Tensor:
        return F.embedding(torch.tensor(step.tokens, device=self.device), table.values)

    def project(self, x: Tensor, norm: Norm, matrix: Matrix, bias: Tensor | None) -> Tensor:
        return F.linear(normalized(x, norm), matrix.values, bias)

    def attend(
        self,
        qkv: Tensor,
        heads: Heads,
        layer: int,
        window: int | None,
        step: Step,
        norm: Norm | None = None,
    ) -> Tensor:
        queries, keys, values = split_heads(qkv, heads, norm)
        cos, sin = torch.from_numpy(step.cos), torch.from_numpy(step.sin)
        step.store.write(layer, step.start, rotate(keys, cos, sin), values)
        stop = step.start + len(qkv)
        first = max(0, step.start + 1 - window) if window else 0
        mixed = F.scaled_dot_product_attention(
            rotate(queries, cos, sin)[None],
            step.store.keys[None, layer, :, first:stop],
            step.store.values[None, layer, :, first:stop],
            attn_mask=band_mask(step.start, stop, first, window, self.device),
            enable_gqa=True,
        )
        return mixed[0].transpose(0, 1).flatten(1)

    def add_product(
        self, x: Tensor, y: Tensor, matrix: Matrix, bias: Tensor | None = None
    ) -> Tensor:
        return x.add_(F.linear(y, matrix.values, bias))

    def logits(self, x: Tensor, norm: Norm, table: Matrix, step: Step) -> Tensor:
        return self.project(x[len(x) - step.outputs :], norm, table, None).float()
