"""A checkpoint read onto a kernel set."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from foretype_inference.api import ForetypeError, ModelOptions, State, StateListener
from foretype_inference.folders import cache_folder
from foretype_inference.kernels.interface import Kernels
from foretype_inference.kernels.native.kernels import NativeKernels
from foretype_inference.model import files
from foretype_inference.model.checkpoint import Checkpoint
from foretype_inference.model.hub import Located
from foretype_inference.model.interface import Model, Speed
from foretype_inference.model.limits import Limits, settle_limits
from foretype_inference.model.packed_file import mapped_matrices
from foretype_inference.model.shape import Shape, read_shape
from foretype_inference.model.transformer import Transformer
from foretype_inference.model.weights import as_llama, assemble, convert_matrices

# A failed allocation or mapping in torch, or no room for a thread's stack, is a plain RuntimeError.
_MEMORY_IS_FULL = ("allocate memory", "can't start new thread")
_GPU_IS_FULL = ("out of memory", "ALLOC_FAILED")  # as CUDA, cuBLAS, Triton and MPS say it


@dataclass(frozen=True)
class Loaded:
    model: Model[Any]
    located: Located
    limits: Limits
    kernels: str
    weights: str
    threads: int
    notes: tuple[str, ...]
    device: str = "cpu"
    cache_memory: int = 0  # bytes that the engine's caches may take, though it always has one
    speed: Speed | None = None  # if loading has timed it
    is_lost: Callable[[], bool] = lambda: False  # whether the device has failed for good


@contextmanager
def explaining_lack_of_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if any(words in str(error) for words in _GPU_IS_FULL):
            raise ForetypeError(
                "GPU memory ran out; close other programs that use the GPU, or choose "
                "a smaller --model, --weights, --token-budget or --chunk, or --device cpu."
            ) from error
        if isinstance(error, RuntimeError) and not any(w in str(error) for w in _MEMORY_IS_FULL):
            raise
        raise ForetypeError(
            "Memory ran out; choose a smaller --model, --weights, --token-budget or --chunk."
        ) from error


def load_with(
    kernels: Kernels,
    weights: str,
    threads: int,
    located: Located,
    options: ModelOptions,
    report: StateListener,
) -> Loaded:
    model: Model[Any]
    if shape := read_shape(files.read_json(located.path / files.CONFIG)):
        model = load_transformer(located.path, shape, kernels, report)
        name, notes = kernels.name, located.notes
    else:
        # Importing transformers takes seconds and 200 MB, so only these models pay for it.
        from foretype_inference.model.stock import load_stock

        report(State("loading", "Reading the weights with transformers"))
        torch.set_num_threads(threads)
        model = load_stock(located.path, kernels.device, getattr(torch, weights), kernels.chunk)
        note = f"This architecture runs on transformers' own, slower class, in {weights}."
        name, notes = "transformers", (*located.notes, note)
    limits = settle_limits(options, model.positions)
    return Loaded(model, located, limits, name, weights, threads, notes + limits.notes)


def packed_path(folder: Path, weights: str) -> Path:
    """Where the quantized form of the checkpoint in `folder` is kept."""
    digest = hashlib.sha256(bytes(folder.resolve())).hexdigest()[:16]
    return cache_folder() / "weights" / f"{digest}-{weights}.bin"


def load_transformer(
    folder: Path, shape: Shape, kernels: Kernels, report: StateListener
) -> Transformer:
    def progress(fraction: float) -> None:
        report(State("loading", f"Reading the weights as {kernels.weights}", fraction))

    progress(0)
    checkpoint = Checkpoint(folder)
    source = as_llama(shape, checkpoint.tensor)
    converted = convert_matrices(shape, source, kernels, progress)
    if isinstance(kernels, NativeKernels):
        path = packed_path(folder, kernels.weights)
        matrices = mapped_matrices(path, checkpoint.fingerprint, converted)
    else:
        matrices = dict(converted)
    return Transformer(shape, assemble(shape, source, kernels, matrices), kernels)
