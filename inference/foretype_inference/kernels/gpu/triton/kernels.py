"""The operations in Triton, as one CUDA graph for each size of step, which serves every cache."""

from functools import partial

import torch
from torch import Tensor

from foretype_inference.kernels.gpu import matrices
from foretype_inference.kernels.gpu.card import Card, Work
from foretype_inference.kernels.gpu.inputs import Inputs
from foretype_inference.kernels.gpu.plain import PlainKernels
from foretype_inference.kernels.gpu.triton import attention, product, rotation, rowwise
from foretype_inference.kernels.gpu.triton.launch import Launcher
from foretype_inference.kernels.interface import Heads, Matrix, Norm, Step


def _suits_triton(x: Tensor, matrix: Matrix) -> bool:
    return len(x) <= product.MOST_TOKENS and not matrices.is_int4(matrix)


class TritonKernels(PlainKernels):
    """Between operations, `x` and `qkv` are slabs, [slab, token, column], that stand for their sum.

    Each norm gathers `x` into its first slab, and each product adds new slabs.
    """

    name = "triton"

    def __init__(self, card: Card, weights: str, chunk: int) -> None:
        super().__init__(card, weights, chunk)
        self._launch = Launcher(card.processors, card.overlaps)
        self._graphs: dict[int, Work] = {}
        self._slabs: Tensor  # where the pass's `x` lies
        self._bias: Tensor | None = None  # that its last projection left for `attend` to add

    def _prepare(self, empty: Step) -> None:
        if self._graphs:
            return
        record = self._card.recorder()
        for inputs in reversed(self._inputs):  # the largest first, so the rest reuse its scratch
            replay = record(partial(self._launch_pass, inputs, empty, inputs.rows, 0))
            self._graphs[inputs.rows] = replay
            # The head is not in the graph, and must not wait for a keystroke to be compiled.
            self._scores(replay()[:, :1], *self._head)

    def _layers(self, inputs: Inputs, step: Step) -> Tensor:
        return self._graphs[inputs.rows]()

    def _empty(self, *size: int, dtype: torch.dtype | None = None) -> Tensor:
        return torch.empty(size, dtype=dtype or self._dtype, device=self.device)

    def _normalized(self, x: Tensor, norm: Norm) -> Tensor:
        out = self._empty(*x.shape[1:])
        rowwise.normalize(self._launch, x, norm, out)
        return out

    def _scores(self, x: Tensor, norm: Norm, table: Matrix) -> Tensor:
        y = self._normalized(x, norm)
        if len(y) > product.FEWEST_TOKENS:
            return matrices.linear(y, table).float()
        out = self._empty(len(y), table.rows, dtype=torch.float32)
        product.multiply(self._launch, y, table, out[None])
        return out

    def embed(self, table: Matrix, step: Step) -> Tensor:
        slabs = 1 + (product.MOST_SPLITS if self._rows <= product.MOST_TOKENS else 1)
        self._slabs = self._empty(slabs, self._rows, table.columns, dtype=torch.float32)
        rowwise.embed(self._launch, self._given.tokens, table, self._slabs)
        return self._slabs[:1]

    def project(self, x: Tensor, norm: Norm, matrix: Matrix, bias: Tensor | None) -> Tensor:
        self._bias = bias
        y = self._normalized(x, norm)
        if not _suits_triton(y, matrix):
            return matrices.linear(y, matrix)[None]
        splits = product.splits_for(matrix, self._launch.processors)
        out = self._empty(splits, len(y), matrix.rows, dtype=torch.float32)
        product.multiply(self._launch, y, matrix, out)
        return out

    def attend(
        self,
        qkv: Tensor,
        heads: Heads,
        layer: int,
        window: int | None,
        step: Step,
        norm: Norm | None = None,
    ) -> Tensor:
        assert not norm, "only a Llama's layer comes here"
        inputs = self._given
        queries = self._empty(inputs.rows, heads.query * heads.size)
        rotation.rotate_and_store(self._launch, qkv, self._bias, heads, layer, inputs, queries)
        return attention.attend(self._launch, queries, heads, layer, window, inputs.header)

    def add_product(
        self, x: Tensor, y: Tensor, matrix: Matrix, bias: Tensor | None = None
    ) -> Tensor:
        assert bias is None, "only a Llama's layer comes here"
        if not _suits_triton(y, matrix):
            self._slabs[1] = matrices.linear(y, matrix)
            return self._slabs[:2]
        x = self._slabs[: 1 + product.splits_for(matrix, self._launch.processors)]
        product.multiply(self._launch, y, matrix, x[1:])
        return x

    def gate(self, x: Tensor, norm: Norm, matrix: Matrix) -> Tensor:
        y = self._normalized(x, norm)
        out = self._empty(len(y), matrix.rows // 2)
        if _suits_triton(y, matrix):
            product.multiply(self._launch, y, matrix, out[None], gated=True)
        else:
            rowwise.activate(self._launch, matrices.linear(y, matrix), out)
        return out
