"""Watching shared workers, which are nobody's children."""

import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_PATIENCE_SECONDS = 60


@contextmanager
def watched_folder():
    """A runtime folder that must be left with no worker in it.

    It is not under pytest's own folder, where a socket's path can be too long.
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        yield folder
        if not any(folder.iterdir()):
            return
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while (strays := pids_in(folder)) and time.monotonic() < deadline:
            time.sleep(0.02)
        for pid in strays:
            with suppress(psutil.NoSuchProcess):
                psutil.Process(pid).kill()
        assert not strays, "a worker outlived its last client"


def pids_in(runtime):
    from foretype_instruments.bench.costs import processes_in  # the engine's tests need no pygls

    return {process.pid for process in processes_in(runtime)}
