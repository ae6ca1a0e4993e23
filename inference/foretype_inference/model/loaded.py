"""A checkpoint read onto a kernel set."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from foretype_inference.api import ForetypeError, ModelOptions, State, StateListener
from foretype_inference.folders import cache_folder
from foretype_inference.kernels.interface import Kernels, Matrix
from foretype_inference.kernels.native.kernels import NativeKernels
from foretype_inference.model.checkpoint import Checkpoint
from foretype_inference.model.hub import Located
from foretype_inference.model.int4 import is_rounded
from foretype_inference.model.interface import Model, Speed
from foretype_inference.model.limits import Limits, settle_limits
from foretype_inference.model.packed_file import mapped_matrices
from foretype_inference.model.transformer import Transformer
from foretype_inference.model.weights import assemble, check_ends, convert_matrices, with_gains

# A failed allocation or mapping in torch, or no room for a thread's stack, is a plain RuntimeError.
_MEMORY_IS_FULL = ("allocate memory", "can't start new thread")
_GPU_IS_FULL = ("out of memory", "ALLOC_FAILED")  # as CUDA, cuBLAS, Triton and MPS say it


@dataclass(frozen=True)
class Loaded:
    model: Model[Any]
    located: Located
    checkpoint: Checkpoint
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
    found: tuple[Located, Checkpoint],
    options: ModelOptions,
    report: StateListener,
) -> Loaded:
    model: Model[Any]
    located, checkpoint = found
    if checkpoint.shape:
        (model, notes), name = load_transformer(checkpoint, kernels, report), kernels.name
    else:
        # Importing these takes seconds and 400 MB, so only such models pay for it.
        import torch

        from foretype_inference.model.stock import load_stock

        report(State("loading", "Reading the weights with transformers"))
        torch.set_num_threads(threads)
        model = load_stock(located.path, kernels.device, getattr(torch, weights), kernels.chunk)
        note = f"This architecture runs on transformers' own, slower class, in {weights}."
        name, notes = "transformers", (note,)
    limits = settle_limits(options, model.positions)
    notes = located.notes + notes + limits.notes
    return Loaded(model, located, checkpoint, limits, name, weights, threads, notes)


def load_transformer(
    checkpoint: Checkpoint, kernels: Kernels, report: StateListener
) -> tuple[Transformer, tuple[str, ...]]:
    """And any note for the user."""
    shape, notes = checkpoint.shape, tuple[str, ...]()
    assert shape
    source = with_gains(shape, checkpoint.tensor)

    def progress(fraction: float) -> None:
        report(State("loading", f"Reading the weights as {kernels.weights}", fraction))

    def converted() -> Iterator[tuple[str, Matrix]]:
        check_ends(shape, source)
        yield from convert_matrices(shape, source, kernels, progress, is_rounded(checkpoint.config))

    progress(0)
    matrices = None
    if isinstance(kernels, NativeKernels):
        try:
            matrices = mapped_matrices(checkpoint, kernels.weights, converted())
        except OSError as error:
            notes = (
                f"Each start quantizes the model anew, because {cache_folder()} cannot be written "
                f"({error.strerror}); set FORETYPE_CACHE to a folder that can.",
            )
    weights = assemble(shape, source, kernels, matrices or dict(converted()))
    return Transformer(shape, weights, kernels), notes
