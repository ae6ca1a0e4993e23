"""Records the forward pass as a list of operations, which C then runs in one call a step."""

import array
import ctypes
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from foretype_inference.kernels.interface import (
    Array,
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
from foretype_inference.kernels.native.library import (
    PANEL,
    CMatrix,
    COp,
    CStep,
    Kind,
    NativeLibrary,
)
from foretype_inference.kernels.native.packing import interleaved, pack
from foretype_inference.kernels.native.store import NativeStore, lazy_zeros


def _padded(size: int) -> int:
    return math.ceil(size / PANEL) * PANEL


def _address(array: Array | None) -> int | None:
    return None if array is None else array.ctypes.data


def _describe(matrix: Matrix) -> CMatrix:
    pointers = map(_address, (matrix.values, matrix.scales, matrix.bases))
    return CMatrix(*pointers, matrix.rows, matrix.columns, *matrix.narrow_panels)


class NativeKernels:
    """The arrays that the operations return are buffers, filled only when the step runs."""

    device = "cpu"
    on_gpu = False

    def __init__(
        self, library: NativeLibrary, kernel_set: str, bits: int, threads: int, chunk: int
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
        self._buffers: dict[tuple[Kind, int], Floats] = {}

    def use_threads(self, threads: int) -> None:
        self._pool = self._library.start_pool(threads)

    def matrix(self, weight: Stored, role: Role) -> Matrix:
        weight = weight if self._bits == 4 else replace(weight, narrow=range(0))
        return pack(self._c, self._pool, interleaved(weight) if role == "gated" else weight)

    def vector(self, weight: Floats) -> Floats:
        return np.pad(weight, (0, -len(weight) % PANEL))

    def new_store(self, layers: int, heads: Heads, capacity: int) -> Store:
        return NativeStore(layers, heads, capacity)

    def compile(self, forward: Forward) -> Callable[[Step], Floats]:
        program = (COp * 0)()

        def run(step: Step) -> Floats:
            nonlocal program
            if not program:
                self._ops = []
                forward(step)
                program = (COp * len(self._ops))(*self._ops)
            return self._run(program, step)

        return run

    def _run(self, program: "ctypes.Array[COp]", step: Step) -> Floats:
        count, capacity = len(step.tokens), step.store.values.shape[2]
        step.check(self.chunk, capacity, vocabulary=program[0].matrix.rows)
        tokens = array.array("i", step.tokens)
        logits = np.empty((step.outputs, program[-1].output_stride), np.float32)
        arrays = step.cos, step.sin, step.store.keys, step.store.values, logits
        described = CStep(
            tokens.buffer_info()[0],
            *(count, step.start, step.outputs, capacity),
            *map(_address, arrays),
        )
        if not self._c.ft_run(
            self._pool, self._set, program, len(program), ctypes.byref(described)
        ):
            raise MemoryError
        return logits[:, : program[-1].matrix.rows]

    def _buffer(self, kind: Kind, width: int) -> Floats:
        """Every layer shares one buffer for each kind of operation. The padding stays zero."""
        if (kind, width) not in self._buffers:
            self._buffers[kind, width] = lazy_zeros((self.chunk, _padded(width)), np.float32)
        return self._buffers[kind, width]

    def _record(
        self, kind: Kind, x: Floats, output: Floats, norm: Norm | None = None, **fields: object
    ) -> Floats:
        op = COp(kind, _address(x), _address(output), x.shape[1], output.shape[1], **fields)
        if norm:
            op.norm, op.shift = _address(norm.weight), _address(norm.shift)
            op.epsilon = norm.epsilon
        self._ops.append(op)
        return output

    def embed(self, table: Matrix, step: Step) -> Floats:
        x = self._buffer(Kind.EMBED, table.columns)
        return self._record(Kind.EMBED, x, x, matrix=_describe(table))

    def project(self, x: Floats, norm: Norm, matrix: Matrix, bias: Floats | None) -> Floats:
        return self._project(Kind.PROJECT, x, norm, matrix, bias)

    def gelu(self, x: Floats, norm: Norm, matrix: Matrix, bias: Floats | None) -> Floats:
        return self._project(Kind.GELU, x, norm, matrix, bias)

    def _project(
        self, kind: Kind, x: Floats, norm: Norm, matrix: Matrix, bias: Floats | None
    ) -> Floats:
        output = self._buffer(kind, matrix.rows)
        return self._record(kind, x, output, norm, matrix=_describe(matrix), bias=_address(bias))

    def attend(
        self,
        qkv: Floats,
        heads: Heads,
        layer: int,
        window: int | None,
        step: Step,
        norm: Norm | None = None,
    ) -> Floats:
        return self._record(
            Kind.ATTEND,
            qkv,
            self._buffer(Kind.ATTEND, heads.query * heads.size),
            norm,
            layer=layer,
            window=window or 0,
            query_heads=heads.query,
            key_heads=heads.key_value,
            head_size=heads.size,
        )

    def add_product(
        self, x: Floats, y: Floats, matrix: Matrix, bias: Floats | None = None
    ) -> Floats:
        return self._record(Kind.ADD, y, x, matrix=_describe(matrix), bias=_address(bias))

    def gate(self, x: Floats, norm: Norm, matrix: Matrix) -> Floats:
        output = self._buffer(Kind.GATE, matrix.rows // 2)
        return self._record(Kind.GATE, x, output, norm, matrix=_describe(matrix))

    def logits(self, x: Floats, norm: Norm, table: Matrix, step: Step) -> Floats:
        # Only the width matters here: each step brings its own array for the logits.
        output = np.empty((0, _padded(table.rows)), np.float32)
        return self._record(Kind.LOGITS, x, output, norm, matrix=_describe(table))
