"""The operations in plain torch: the reference for the other sets, and the path of last resort."""

import torch
import torch.nn.functional as F
from torch import Tensor

from foretype_inference.kernels.interface import Forward, Heads, Matrix, Norm, Role, Step, Store


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Turn each pair (i, i + size / 2) of the last dimension by its angle, in float32."""
    first, second = x.float().chunk(2, dim=-1)
    return torch.cat((first * cos - second * sin, second * cos + first * sin), dim=-1).to(x.dtype)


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

    def write(self, layer: int, start: int, keys: Tensor, values: Tensor) -> None:
        self.keys[layer, :, start : start + keys.shape[1]] = keys
        self.values[layer, :, start : start + keys.shape[1]] = values

    def copy_from(self, other: Store, count: int) -> None:
        self.keys[:, :, :count] = other.keys[:, :, :count]
        self.values[:, :, :count] = other.values[:, :, :count]


class TorchKernels:
    name = "torch"
    on_gpu = False

    def __init__(self, device: torch.device, dtype: torch.dtype, chunk: int) -> None:
        self.device = device
        self.dtype = dtype
        self.weights = str(dtype).removeprefix("torch.")
        self.chunk = chunk

    def matrix(self, weight: Tensor, role: Role) -> Matrix:
        return Matrix(weight.shape[0], weight.shape[1], self.vector(weight))

    def vector(self, weight: Tensor) -> Tensor:
        return weight.to(self.device, self.dtype, copy=True)

    def new_store(self, layers: int, heads: Heads, capacity: int) -> Store:
        shape = (2, layers, heads.key_value, capacity, heads.size)
        return TorchStore(*torch.zeros(shape, dtype=self.dtype, device=self.device))

    def compile(self, forward: Forward) -> Forward:
        return forward

    def embed(self, table: Matrix, step: Step) -> Tensor:
        return table.values[torch.tensor(step.tokens, device=self.device)]

    def project(self, x: Tensor, norm: Norm, matrix: Matrix, bias: Tensor | None) -> Tensor:
        return F.linear(F.rms_norm(x, x.shape[-1:], norm.weight, norm.epsilon), matrix.values, bias)

    def attend(
        self, qkv: Tensor, heads: Heads, layer: int, window: int | None, step: Step
    ) -> Tensor:
        by_head = torch.unflatten(qkv, 1, (-1, heads.size)).transpose(0, 1)
        queries, keys, values = by_head.tensor_split((heads.query, heads.query + heads.key_value))
        cos, sin = step.cos.to(self.device), step.sin.to(self.device)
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

    def add_product(self, x: Tensor, y: Tensor, matrix: Matrix) -> Tensor:
        return x.addmm_(y, matrix.values.T)

    def gate(self, x: Tensor, norm: Norm, matrix: Matrix) -> Tensor:
        gate, up = self.project(x, norm, matrix, None).chunk(2, dim=-1)
        return F.silu(gate) * up

    def logits(self, x: Tensor, norm: Norm, table: Matrix, step: Step) -> Tensor:
        return self.project(x[len(x) - step.outputs :], norm, table, None).float()
