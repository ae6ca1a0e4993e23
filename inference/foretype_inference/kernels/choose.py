"""Picks the kernel set for the user's options on this machine."""

import os
from dataclasses import dataclass

import psutil
import torch

from foretype_inference.api import ForetypeError, ModelOptions
from foretype_inference.kernels.interface import Kernels
from foretype_inference.kernels.native.kernels import NativeKernels
from foretype_inference.kernels.native.library import installed_library
from foretype_inference.kernels.torch_kernels import TorchKernels

CPU_CHUNK = 128
_MOST_THREADS = 8  # beyond this, memory bandwidth is the limit and the editor needs the rest


@dataclass(frozen=True)
class Chosen:
    kernels: Kernels
    threads: int
    notes: tuple[str, ...] = ()


def allowed_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_cores() -> int:
    # Two threads on one core still read memory faster than one.
    return min(allowed_cores(), max(2, psutil.cpu_count(logical=False) or 1), _MOST_THREADS)


def torch_threads(options: ModelOptions) -> int:
    """With a GPU, they only read the checkpoint."""
    torch.set_num_threads(threads := min(options.threads or usable_cores(), allowed_cores()))
    return threads


def cpu_kernels(options: ModelOptions) -> Chosen:
    # More threads than cores only wait for each other.
    threads = min(options.threads or usable_cores(), allowed_cores())
    notes: tuple[str, ...] = ()
    if threads < (options.threads or 0):
        notes = (f"The model uses {threads} threads, since that is all the cores there are.",)
    chunk = options.chunk or CPU_CHUNK
    library = installed_library()
    quantized = options.weights in ("auto", "int8", "int4")
    if quantized and library:
        kernel_set = os.environ.get("FORETYPE_KERNELS") or next(iter(library.sets))
        if kernel_set not in library.sets:
            raise ForetypeError(
                f"FORETYPE_KERNELS is {kernel_set!r}, "
                f"but this processor runs only {', '.join(library.sets)}."
            )
        # torch's own threads would spin on the cores that the pool is using.
        torch.set_num_threads(1)
        bits = 4 if options.weights == "int4" else 8
        return Chosen(NativeKernels(library, kernel_set, bits, threads, chunk), threads, notes)
    torch.set_num_threads(threads)
    dtype = torch.bfloat16 if options.weights == "bfloat16" else torch.float32
    note = (
        "The slower torch path is in use, in float32, because the native kernels were not built; "
        "install a C compiler, then install Foretype again."
    )
    kernels = TorchKernels(torch.device("cpu"), dtype, chunk)
    return Chosen(kernels, threads, (*notes, note) if quantized else notes)
