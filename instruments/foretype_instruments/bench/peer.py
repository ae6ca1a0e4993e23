"""llama.cpp behind our Model interface, so that one measurement serves both sides.

It calls the C functions: llama-cpp-python's own class would copy logits and slow the peer.
"""

import sys
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import llama_cpp  # type: ignore[import-not-found, unused-ignore]
import numpy as np
from llama_cpp._logger import logger  # type: ignore[import-not-found, unused-ignore]

from foretype_inference.api import ForetypeError
from foretype_inference.kernels.interface import Floats
from foretype_inference.model.shape import Shape

VERSION = f"llama-cpp-python {llama_cpp.__version__}"

logger.setLevel(sys.maxsize)  # failures come back as statuses
llama_cpp.llama_backend_init()


class PeerCache:
    """A llama.cpp context of one sequence, with flash attention and a 16-bit cache."""

    def __init__(self, model: "PeerModel", capacity: int) -> None:
        options = llama_cpp.llama_context_default_params()
        options.n_ctx = capacity
        options.n_batch = options.n_ubatch = model.chunk
        options.n_threads = options.n_threads_batch = model.threads
        options.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED
        context = llama_cpp.llama_init_from_model(model.handle, options)
        if not context:
            raise ForetypeError(f"llama.cpp cannot make a context of {capacity} tokens.")
        weakref.finalize(self, llama_cpp.llama_free, context)
        self.context = context
        self.tokens: list[int] = []
        self._model = model  # must outlive the context
        self._capacity = capacity
        memory = llama_cpp.llama_get_memory(context)
        assert memory, "every decoder has one"
        self._memory = memory

    @property
    def room(self) -> int:
        return self._capacity - len(self.tokens)

    def reusable(self, count: int) -> int:
        return count

    def rewind(self, count: int) -> int:
        llama_cpp.llama_memory_seq_rm(self._memory, 0, count, -1)
        del self.tokens[count:]
        return len(self.tokens)

    def slide(self, keep: int, discard: int) -> None:
        llama_cpp.llama_memory_seq_rm(self._memory, 0, keep, keep + discard)
        llama_cpp.llama_memory_seq_add(self._memory, 0, keep + discard, -1, -discard)
        del self.tokens[keep : keep + discard]

    def copy_from(self, other: Self, count: int) -> None:
        self.rewind(0)  # contexts share nothing


class PeerModel:
    chunk = 512  # llama.cpp's own default

    def __init__(self, file: Path, shape: Shape, threads: int) -> None:
        options = llama_cpp.llama_model_default_params()
        options.n_gpu_layers = 0
        handle = llama_cpp.llama_model_load_from_file(bytes(file), options)
        if not handle:
            raise ForetypeError(f"llama.cpp cannot load {file}; delete it to have it made again.")
        weakref.finalize(self, llama_cpp.llama_model_free, handle)
        self.handle = handle
        self.threads = threads
        self.vocabulary = shape.vocabulary
        self.positions: int | None = shape.positions
        self._shape = shape
        self._batch = llama_cpp.llama_batch_init(self.chunk, 0, 1)
        weakref.finalize(self, llama_cpp.llama_batch_free, self._batch)
        for index in range(self.chunk):
            self._batch.n_seq_id[index], self._batch.seq_id[index][0] = 1, 0

    def cache_bytes(self, context: int) -> int:
        return 2 * context * self._shape.cached_numbers

    def new_cache(self, context: int) -> PeerCache:
        return PeerCache(self, context)

    def forward(self, tokens: Sequence[int], cache: PeerCache, outputs: int) -> Floats:
        """The logits are llama.cpp's own memory, good until the next call."""
        batch = self._batch
        batch.n_tokens = len(tokens)
        for index, token in enumerate(tokens):
            batch.token[index], batch.pos[index] = token, len(cache.tokens) + index
            batch.logits[index] = index >= len(tokens) - outputs
        if status := llama_cpp.llama_decode(cache.context, batch):
            raise ForetypeError(f"llama.cpp failed to compute a step (status {status}).")
        cache.tokens.extend(tokens)
        if not outputs:
            return np.empty((0, self.vocabulary), np.float32)
        logits = llama_cpp.llama_get_logits(cache.context)
        return np.ctypeslib.as_array(logits, (outputs, self.vocabulary))
