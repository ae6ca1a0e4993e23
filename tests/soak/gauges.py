"""Resident memory and open files, each compared within the life of one process."""

import time
from collections import defaultdict
from contextlib import suppress
from statistics import median

import psutil

from soak.checks import require
from soak.client import PATIENCE_SECONDS

# Bounded caches still fill after the warm-up, and an allocator keeps some of what is freed.
SPARE_MEGABYTES, SPARE_FILES = 12, 3


class Gauges:
    def __init__(self):
        self._samples = defaultdict(list)

    def sample(self, name, process):
        memory, files = process.memory_info().rss / 2**20, process.num_fds()
        self._samples[name].append((process.pid, memory, files))

    def figures(self):
        """Of the first and the last tenth of each process's samples."""
        return {name: _figures(samples) for name, samples in self._samples.items()}

    def require_flat(self):
        for name, it in self.figures().items():
            require(it["processes"] == 1, f"The {name} was replaced while it was measured.")
            growth = it["late_megabytes"] - it["early_megabytes"]
            require(growth <= SPARE_MEGABYTES, f"The {name}'s memory grew by {growth:.1f} MB.")
            growth = it["late_files"] - it["early_files"]
            require(growth <= SPARE_FILES, f"The {name} has {growth} more files open.")


def _figures(samples):
    count = max(3, len(samples) // 10)
    figures = {"processes": len({pid for pid, _, _ in samples})}
    for when, part in (("early", samples[:count]), ("late", samples[-count:])):
        _, memory, files = zip(*part, strict=True)
        figures[f"{when}_megabytes"] = round(median(memory), 1)
        figures[f"{when}_files"] = min(files)  # a file that is being read is no leak
    return figures


def require_end(process):
    deadline = time.monotonic() + PATIENCE_SECONDS
    with suppress(psutil.NoSuchProcess):
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            require(time.monotonic() < deadline, f"{process.cmdline()} was left behind.")
            time.sleep(0.02)
