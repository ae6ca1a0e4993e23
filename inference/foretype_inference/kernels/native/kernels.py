"""Records the forward pass as a list of operations, which C then runs in one call a step."""

import array
import ctypes
import math

import torch
import torch.nn.functional as F
from torch import Tensor

from foretype_inference.kernels.interface import Forward, Heads, Matrix, Norm, Role, Step, Store
from foretype_inference.kernels.native.library import (
    BLOCK,
    LANES,
    PANEL,
    CMatrix,
    COp,
    CStep,
    Kind,
    Library,
)
from foretype_inference.kernels.native.store import NativeStore, lazy_zeros

_ROWS_PACKED_AT_ONCE = 32 * PANEL  # bounds the float32 copy of a large matrix


def _padded(size: int) -> int:
    return math.ceil(size / PANEL) * PANEL


def _interleave_gate(weight: Tensor) -> Tensor:
    """Put 16 gate rows and the same 16 up rows in each panel, so that one task has both."""
    halves = torch.unflatten(weight, 0, (2, -1))
    halves = F.pad(halves, (0, 0, 0, -halves.shape[1] % LANES))
    return torch.unflatten(halves, 1, (-1, LANES)).transpose(0, 1).flatten(0, 2)


def _describe(matrix: Matrix) -> CMatrix:
    assert matrix.scales is not None
    bits = matrix.values.shape[-1] * 8 // (PANEL * BLOCK)
    pointers = matrix.values.data_ptr(), matrix.scales.data_ptr()
    return CMatrix(*pointers, matrix.rows, matrix.columns, bits)


class NativeKernels:
    """The tensors that the operations return are buffers, filled only when the step runs."""

    device = torch.device("cpu")
    on_gpu = False

    def __init__(
        self, library: Library, kernel_set: str, bits: int, threads: int, chunk: int
    ) -> None:
        self.name = f"native-{kernel_set}"
        self.weights = f"int{bits}"
        self.chunk = chunk
        self._bits = bits
        self._c = library.c
        self._set = library.sets[kernel_set]
        self._library = library
        self._pool = library.start_pool(threads)
        self._ops: list[COp] = []
        self._buffers: dict[tuple[Kind, int], Tensor] = {}

    def use_threads(self, threads: int) -> None:
        self._pool = self._library.start_pool(threads)

    def matrix(self, weight: Tensor, role: Role) -> Matrix:
        if role == "gated":
            weight = _interleave_gate(weight)
        # Tables are a small share of a large model, and the part that suffers most at 4 bits.
        bits = 8 if role == "table" else self._bits
        rows, columns = weight.shape
        blocks = (math.ceil(rows / PANEL), math.ceil(columns / BLOCK))
        quants = torch.empty((*blocks, PANEL * BLOCK * bits // 8), dtype=torch.uint8)
        scales = torch.empty((*blocks, PANEL), dtype=torch.float16)
        for row in range(0, rows, _ROWS_PACKED_AT_ONCE):
            part = weight[row : row + _ROWS_PACKED_AT_ONCE].float().contiguous()
            targets = quants[row // PANEL].data_ptr(), scales[row // PANEL].data_ptr()
            self._c.ft_pack(self._pool, part.data_ptr(), len(part), columns, bits, *targets)
        return Matrix(rows, columns, quants, scales)

    def vector(self, weight: Tensor) -> Tensor:
        return F.pad(weight.float(), (0, -len(weight) % PANEL))

    def new_store(self, layers: int, heads: Heads, capacity: int) -> Store:
        return NativeStore(layers, heads, capacity)

    def compile(self, forward: Forward) -> Forward:
        program = (COp * 0)()

        def run(step: Step) -> Tensor:
            nonlocal program
            if not program:
                self._ops = []
                forward(step)
                program = (COp * len(self._ops))(*self._ops)
            return self._run(program, step)

        return run

    def _run(self, program: "ctypes.Array[COp]", step: Step) -> Tensor:
        count, capacity = len(step.tokens), step.store.values.shape[2]
        vocabulary = program[0].matrix.rows
        # C checks no index, so nothing out of range may reach it.
        if not (0 <= step.outputs <= count <= min(self.chunk, capacity - step.start)):
            raise ValueError("The step does not fit the chunk or the cache.")
        if min(step.tokens) < 0 or max(step.tokens) >= vocabulary:
            raise IndexError("A token is outside the vocabulary.")
        tokens = array.array("i", step.tokens)
        logits = torch.empty(step.outputs, program[-1].output_stride)
        tensors = step.cos, step.sin, step.store.keys, step.store.values, logits
        described = CStep(
            tokens.buffer_info()[0],
            *(count, step.start, step.outputs, capacity),
            *(tensor.data_ptr() for tensor in tensors),
        )
        if not self._c.ft_run(
            self._pool, self._set, program, len(program), ctypes.byref(described)
        ):
            raise MemoryError
        return logits[:, : program[-1].matrix.rows]

    def _buffer(self, kind: Kind, width: int) -> Tensor:
        """Every layer shares one buffer for each kind of operation. The padding stays zero."""
        if (kind, width) not in self._buffers:
            self._buffers[kind, width] = lazy_zeros((self.chunk, _padded(width)), torch.float32)
        return self._buffers[kind, width]

    def _record(
        self, kind: Kind, x: Tensor, output: Tensor, norm: Norm | None = None, **fields: object
    ) -> Tensor:
        op = COp(kind, x.data_ptr(), output.data_ptr(), x.shape[1], output.shape[1], **fields)
        if norm:
            op.norm, op.epsilon = norm.weight.data_ptr(), norm.epsilon
        self._ops.append(op)
        return output

    def embed(self, table: Matrix, step: Step) -> Tensor:
        x = self._buffer(Kind.EMBED, table.columns)
        return self._record(Kind.EMBED, x, x, matrix=_describe(table))

    def project(self, x: Tensor, norm: Norm, matrix: Matrix, bias: Tensor | None) -> Tensor:
        output = self._buffer(Kind.PROJECT, matrix.rows)
        pointer = None if bias is None else bias.data_ptr()
        return self._record(Kind.PROJECT, x, output, norm, matrix=_describe(matrix), bias=pointer)

    def attend(
        self, qkv: Tensor, heads: Heads, layer: int, window: int | None, step: Step
    ) -> Tensor:
        return self._record(
            Kind.ATTEND,
            qkv,
            self._buffer(Kind.ATTEND, heads.query * heads.size),
            layer=layer,
            window=window or 0,
            query_heads=heads.query,
            key_heads=heads.key_value,
            head_size=heads.size,
        )

    def add_product(self, x: Tensor, y: Tensor, matrix: Matrix) -> Tensor:
        return self._record(Kind.ADD, y, x, matrix=_describe(matrix))

    def gate(self, x: Tensor, norm: Norm, matrix: Matrix) -> Tensor:
        output = self._buffer(Kind.GATE, matrix.rows // 2)
        return self._record(Kind.GATE, x, output, norm, matrix=_describe(matrix))

    def logits(self, x: Tensor, norm: Norm, table: Matrix, step: Step) -> Tensor:
        # Only the width matters here: each step brings its own tensor for the logits.
        output = torch.empty(0, _padded(table.rows))
        return self._record(Kind.LOGITS, x, output, norm, matrix=_describe(table))
