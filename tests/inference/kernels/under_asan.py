"""Runs pytest, or a planted overrun, on a copy of the kernels that is built with AddressSanitizer.

The installed library is left alone. `make asan` and test_sanitizers.py both come here.
"""

import ctypes
import math
import os
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path

import numpy as np

from foretype_inference.kernels.interface import Heads, Step, Stored
from foretype_inference.kernels.native import library, store


def build_and_run(arguments):
    def runtime(name):
        return subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip()

    with tempfile.TemporaryDirectory() as folder:
        built, sources = Path(folder, "kernels.so"), Path(library.__file__).parent.glob("c/*.c")
        flags = "-Og", "-g1", "-fsanitize=address", "-shared", "-fPIC", "-pthread"
        subprocess.run(["cc", *flags, *sources, "-lm", "-o", built], check=True)
        settings = {
            # Without the C++ runtime beside it, ASan aborts at torch's first exception.
            "LD_PRELOAD": f"{runtime('libasan.so')} {runtime('libstdc++.so.6')}",
            # Python leaks by design, and a stack for each of its allocations is slow.
            "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0:allocator_may_return_null=1",
        }
        command = [sys.executable, __file__, "--library", built, *arguments]
        return subprocess.run(command, env=os.environ | settings).returncode


def use(path):
    """Before anything imports these two by name."""
    libc, sanitized = ctypes.CDLL(None), library.NativeLibrary(path)
    lazy_zeros = store.lazy_zeros

    def guarded_zeros(size, dtype):
        """ASan guards the ends of what malloc gives, and not those of a mapping."""
        length, start = math.prod(size) * np.dtype(dtype).itemsize, ctypes.c_void_p()
        if length > 2**26:  # a test of running out of memory, or of not touching it
            return lazy_zeros(size, dtype)
        if libc.posix_memalign(ctypes.byref(start), 64, ctypes.c_size_t(length)):
            raise MemoryError
        ctypes.memset(start, 0, length)
        memory = (ctypes.c_char * length).from_address(start.value)
        weakref.finalize(memory, libc.free, start).atexit = False
        return np.frombuffer(memory, dtype).reshape(size)

    library.installed_library, store.lazy_zeros = lambda: sanitized, guarded_zeros


def overrun():
    """C writes a second token's row into a buffer that was made for one."""
    from foretype_inference.kernels.native.kernels import NativeKernels

    kernels = NativeKernels(library.installed_library(), "portable", 8, threads=1, chunk=1)
    table = kernels.matrix(Stored.of(np.ones((1, 32), np.float32)), "table")
    step = Step([0], 0, 0, np.empty(0), np.empty(0), kernels.new_store(1, Heads(1, 1, 2), 2))
    run = kernels.compile(lambda step: kernels.embed(table, step))
    run(step)
    kernels.chunk = 2
    step.tokens.append(0)
    run(step)


if __name__ == "__main__":
    if sys.argv[1] != "--library":
        sys.exit(build_and_run(sys.argv[1:]))
    use(sys.argv[2])
    if sys.argv[3:] == ["--overrun"]:
        sys.exit(overrun())
    import pytest

    # ASan's report would die with a captured descriptor.
    sys.exit(pytest.main(["--capture=sys", *sys.argv[3:]]))
