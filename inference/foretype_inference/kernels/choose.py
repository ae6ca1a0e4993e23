"""Picks the kernel set for the user's options on this machine."""

import os
from dataclasses import dataclass

import psutil

from foretype_inference.api import ForetypeError, ModelOptions
from foretype_inference.kernels.interface import Kernels
from foretype_inference.kernels.native.kernels import NativeKernels
from foretype_inference.kernels.native.library import installed_library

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


def _threads(options: ModelOptions) -> int:
    # More threads than cores only wait for each other.
    return min(options.threads or usable_cores(), allowed_cores())


def torch_threads(options: ModelOptions) -> int:
    """Importing torch takes seconds and 200 MB, so the native kernels never come here."""
    import torch

    torch.set_num_threads(threads := _threads(options))
    return threads


def native_set() -> str | None:
    """None where the native kernels were not built."""
    if not (library := installed_library()):
        return None
    name = os.environ.get("FORETYPE_KERNELS") or next(iter(library.sets))
    if name not in library.sets:
        raise ForetypeError(
            f"FORETYPE_KERNELS is {name!r}, but this processor runs only {', '.join(library.sets)}."
        )
    return name


def cpu_kernels(options: ModelOptions, weights: str) -> Chosen:
    threads = _threads(options)
    notes: tuple[str, ...] = ()
    if threads < (options.threads or 0):
        notes = (f"The model uses {threads} threads, since that is all the cores there are.",)
    chunk = options.chunk or CPU_CHUNK
    if "int" in weights and (library := installed_library()) and (name := native_set()):
        return Chosen(
            NativeKernels(library, name, int(weights[-1]), threads, chunk), threads, notes
        )
    import torch

    from foretype_inference.kernels.torch_kernels import TorchKernels

    kernels = TorchKernels(torch.device("cpu"), getattr(torch, weights), chunk)
    return Chosen(kernels, torch_threads(options), notes)
