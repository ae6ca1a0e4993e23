"""From the user's options to a model that is ready to run."""

import hashlib
from collections.abc import Iterator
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
from foretype_inference.model.hub import Located, locate
from foretype_inference.model.interface import Model
from foretype_inference.model.limits import Limits, settle_limits
from foretype_inference.model.packed_file import mapped_matrices
from foretype_inference.model.placement import Machine, Placement
from foretype_inference.model.presets import Config
from foretype_inference.model.shape import Shape, read_shape
from foretype_inference.model.transformer import Transformer
from foretype_inference.model.weights import as_llama, assemble, convert_matrices

# A failed allocation or mapping in torch, or no room for a thread's stack, is a plain RuntimeError.
_MEMORY_IS_FULL = ("allocate memory", "can't start new thread")


@dataclass(frozen=True)
class Loaded:
    model: Model[Any]
    located: Located
    limits: Limits
    cache_memory: int  # bytes that the engine's caches may take, though it always has one
    kernels: str
    weights: str
    threads: int
    notes: tuple[str, ...]


@contextmanager
def explaining_lack_of_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not any(w in str(error) for w in _MEMORY_IS_FULL):
            raise
        raise ForetypeError(
            "Memory ran out; choose a smaller --model, --weights, --token-budget or --chunk."
        ) from error


@explaining_lack_of_memory()
def load_model(options: ModelOptions, report: StateListener) -> Loaded:
    return load_weights(*find_model(options, report), options, report)


def find_model(options: ModelOptions, report: StateListener) -> tuple[Located, Placement]:
    machine = Machine(options)

    def check_fits(config: Config) -> None:
        machine.place(config)

    located = locate(options.model, False, report, check_fits)
    return located, machine.place(files.read_json(located.folder / files.CONFIG))


def load_weights(
    located: Located, placed: Placement, options: ModelOptions, report: StateListener
) -> Loaded:
    kernels = placed.chosen.kernels
    if shape := read_shape(files.read_json(located.folder / files.CONFIG)):
        model = load_transformer(located.folder, shape, kernels, report)
        return describe(model, located, placed, options)
    # Importing transformers takes seconds and 200 MB, so only these models pay for it.
    from foretype_inference.model.stock import load_stock

    report(State("loading", "Reading the weights with transformers"))
    torch.set_num_threads(placed.chosen.threads)
    dtype = getattr(torch, placed.weights)
    stock = load_stock(located.folder, kernels.device, dtype, kernels.chunk)
    return describe(stock, located, placed, options)


def describe(
    model: Model[Any], located: Located, placed: Placement, options: ModelOptions
) -> Loaded:
    limits = settle_limits(options, model.positions)
    if isinstance(model, Transformer):
        name, notes = model.kernels.name, placed.chosen.notes
    else:
        name = "transformers"
        notes = (
            f"This architecture runs on transformers' own, slower class, in {placed.weights}.",
        )
    notes = located.notes + notes + limits.notes
    memory, threads = placed.cache_memory(), placed.chosen.threads
    return Loaded(model, located, limits, memory, name, placed.weights, threads, notes)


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
