"""The compiled library, through ctypes. The structures mirror c/kernels.h."""

import ctypes
import itertools
import sys
import weakref
from ctypes import c_char_p, c_float, c_int32, c_void_p
from enum import IntEnum
from functools import cache
from pathlib import Path

LANES = 16
BLOCK = 32
PANEL = 32
PAGE = 64


class Kind(IntEnum):
    EMBED = 0
    PROJECT = 1
    ADD = 2
    GATE = 3
    LOGITS = 4
    GELU = 5
    ATTEND = 6


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class CMatrix(ctypes.Structure):
    _fields_ = _fields(c_void_p, "quants scales bases") + _fields(
        c_int32, "rows columns narrow_from narrow_to"
    )


class COp(ctypes.Structure):
    _fields_ = (
        _fields(c_int32, "kind")
        + _fields(c_void_p, "input output")
        + _fields(c_int32, "input_stride output_stride")
        + _fields(CMatrix, "matrix")
        + _fields(c_void_p, "norm shift bias")
        + _fields(c_float, "epsilon")
        + _fields(c_int32, "layer window query_heads key_heads head_size")
    )


class CStep(ctypes.Structure):
    _fields_ = (
        _fields(c_void_p, "tokens")
        + _fields(c_int32, "count start outputs capacity")
        + _fields(c_void_p, "cos sin keys values logits")
    )


class NativeLibrary:
    def __init__(self, path: str) -> None:
        self.c = c = ctypes.CDLL(path)
        c.ft_set_name.restype = c_char_p
        c.ft_pool_start.restype = c_void_p
        c.ft_pool_stop.argtypes = [c_void_p]
        c.ft_pack.argtypes = [c_void_p] * 2 + [c_int32] * 3 + [c_void_p] * 3
        c.ft_run.argtypes = [c_void_p, c_int32, c_void_p, c_int32, c_void_p]
        names = iter(map(c.ft_set_name, itertools.count()).__next__, None)
        # The kernel sets that this processor can run, the fastest first.
        self.sets: dict[str, int] = {name.decode(): i for i, name in enumerate(names) if name}

    def start_pool(self, threads: int) -> c_void_p:
        """Start threads that live as long as the pointer that this returns."""
        pool: int | None = self.c.ft_pool_start(threads)
        if not pool:
            raise MemoryError
        pointer = c_void_p(pool)
        # At exit a daemon thread may still be inside a step.
        weakref.finalize(pointer, self.c.ft_pool_stop, pool).atexit = False
        return pointer


@cache
def installed_library() -> NativeLibrary | None:
    """None where the install had no C compiler."""
    # By the exact name that setup.py gives it: an older build may lie beside it under another.
    file = Path(__file__).with_name("_library.pyd" if sys.platform == "win32" else "_library.so")
    return NativeLibrary(str(file)) if file.is_file() else None
