"""A GPU on torch's own operations, launched one by one. The other GPU sets build on this."""

import math
from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from foretype_inference.kernels.gpu import matrices
from foretype_inference.kernels.gpu.card import Card
from foretype_inference.kernels.gpu.inputs import COUNT, START, Inputs, step_sizes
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
from foretype_inference.kernels.torch_kernels import (
    Activations,
    TorchStore,
    normalized,
    rotate,
    split_heads,
)

_ALIGNED = 16  # slots; torch's attention copies a mask of any other width
_COARSE = 256


class PlainKernels(Activations):
    """`x` is float32. The output head runs after the pass, and only if logits are wanted."""

    name = "torch"
    on_gpu = True

    def __init__(self, card: Card, weights: str, chunk: int) -> None:
        self.weights, self.chunk, self.device = weights, chunk, card.device
        self._card = card
        self._dtype: torch.dtype = card.dtype if "int" in weights else getattr(torch, weights)
        self._inputs: list[Inputs] = []  # for each size of step
        self._vocabulary = 0
        self._forward: Forward
        # Of the pass that is being launched:
        self._given: Inputs
        self._head: tuple[Norm, Matrix]
        self._rows = self._reach = 0
        self._masks: dict[int | None, Tensor] = {}

    def matrix(self, weight: Stored, role: Role) -> Matrix:
        rows, columns = weight.size
        if role == "table":
            self._vocabulary = rows
        elif self.weights == "int4" and weight.narrow and matrices.suits_int4(rows, columns):
            return matrices.as_int4(weight, self.device, self._dtype)
        convert = matrices.as_int8 if "int" in self.weights else matrices.as_floats
        return convert(weight, self.device, self._dtype)

    def vector(self, weight: Floats) -> Tensor:
        return torch.tensor(weight, device=self.device)

    def new_store(self, layers: int, heads: Heads, capacity: int) -> Store:
        """Its last slot is spare, and takes the keys of a step's padding."""
        shape = (2, layers, heads.key_value, _aligned(capacity + 1), heads.size)
        store = TorchStore(*torch.zeros(shape, dtype=self._dtype, device=self.device))
        self._inputs = self._inputs or [
            Inputs(rows, heads.size // 2, self.device) for rows in step_sizes(self.chunk)
        ]
        with self._card.in_use():
            self._prepare(Step([], 0, 0, np.empty(0, np.float32), np.empty(0, np.float32), store))
        return store

    def _prepare(self, empty: Step) -> None:
        """Record what this step's store needs, so that no keystroke waits for it."""

    def compile(self, forward: Forward) -> Callable[[Step], Floats]:
        self._forward = forward
        return self._run

    def _run(self, step: Step) -> Floats:
        step.check(self.chunk, step.store.keys.shape[2] - 1, self._vocabulary)
        count = len(step.tokens)
        inputs = next(it for it in self._inputs if it.rows >= count)
        with self._card.in_use():
            inputs.send(step)
            x = self._layers(inputs, step)
            if not step.outputs:
                return np.empty((0, self._vocabulary), np.float32)
            return self._scores(x[..., count - step.outputs : count, :], *self._head).cpu().numpy()

    def _layers(self, inputs: Inputs, step: Step) -> Tensor:
        rows, reach = len(step.tokens), _aligned(step.start + len(step.tokens))
        if self._card.keeps_shapes:
            rows, reach = inputs.rows, min(reach + -reach % _COARSE, step.store.keys.shape[2])
        return self._launch_pass(inputs, step, rows, reach)

    def _launch_pass(self, inputs: Inputs, step: Step, rows: int, reach: int) -> Tensor:
        """So many of the inputs' rows attend to the first `reach` slots."""
        self._given, self._rows, self._reach, self._masks = inputs, rows, reach, {}
        # cuDNN's attention would build a new plan for every length.
        with sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
            x: Tensor = self._forward(step)
        return x

    def _normalized(self, x: Tensor, norm: Norm) -> Tensor:
        return normalized(x, norm).to(self._dtype)

    def _scores(self, x: Tensor, norm: Norm, table: Matrix) -> Tensor:
        return matrices.linear(self._normalized(x, norm), table).float()

    def embed(self, table: Matrix, step: Step) -> Tensor:
        header, row = self._given.header, torch.arange(self._rows, device=self.device)
        self._slots = header[START] + row
        self._targets = self._slots.masked_fill(row >= header[COUNT], step.store.keys.shape[2] - 1)
        return matrices.rows_of(table, self._given.tokens[: self._rows]).float()

    def project(self, x: Tensor, norm: Norm, matrix: Matrix, bias: Tensor | None) -> Tensor:
        product = matrices.linear(self._normalized(x, norm), matrix)
        return product if bias is None else product.add_(bias)

    def attend(
        self,
        qkv: Tensor,
        heads: Heads,
        layer: int,
        window: int | None,
        step: Step,
        norm: Norm | None = None,
    ) -> Tensor:
        queries, new_keys, new_values = split_heads(qkv, heads, norm)
        cos, sin = self._given.turns[: self._rows].unbind(1)
        # A masked slot still spoils the sum unless it is finite, also long after an overflow.
        turned = rotate(torch.cat((queries, new_keys)), cos, sin).nan_to_num_()
        keys, values = step.store.keys[layer], step.store.values[layer]
        keys[:, self._targets] = turned[heads.query :]
        values[:, self._targets] = new_values.nan_to_num()
        # Queries that share a key head go in as one run, since the fast attention has no groups.
        mixed = F.scaled_dot_product_attention(
            turned[: heads.query].reshape(1, heads.key_value, -1, heads.size),
            keys[None, :, : self._reach],
            values[None, :, : self._reach],
            attn_mask=self._mask(window, heads.query // heads.key_value),
        )
        return mixed.reshape(heads.query, -1, heads.size).transpose(0, 1).flatten(1).contiguous()

    def _mask(self, window: int | None, group: int) -> Tensor:
        if window not in self._masks:
            distance = self._slots[:, None] - torch.arange(self._reach, device=self.device)
            unseen = (distance < 0) | (distance >= (window or 2**30))
            mask = torch.zeros_like(unseen, dtype=self._dtype).masked_fill_(unseen, -math.inf)
            self._masks[window] = mask.repeat(group, 1)
        return self._masks[window]

    def add_product(
        self, x: Tensor, y: Tensor, matrix: Matrix, bias: Tensor | None = None
    ) -> Tensor:
        x.add_(matrices.linear(y, matrix))
        return x if bias is None else x.add_(bias)

    def logits(self, x: Tensor, norm: Norm, table: Matrix, step: Step) -> Tensor:
        self._head = norm, table
        return x


def _aligned(slots: int) -> int:
    return math.ceil(slots / _ALIGNED) * _ALIGNED
