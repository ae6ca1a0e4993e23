"""Removes stale files from Foretype's cache folder.

FORETYPE_CACHE may name a folder that holds other things, so a file is ours only by its exact name.
"""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from foretype_inference.folders import cache_folder
from foretype_inference.model.packed_file import PackedFile, packed_files

_UNUSED_DAYS = 30
_ABANDONED_SECONDS = 3600  # for a file whose writer holds no lock
_HASH = "[0-9a-f]{16}"
_BENCH_FILE = rf"{_HASH}-{_HASH}-\w+\.gguf"
_LEFTOVER = "left by an interrupted run"


@dataclass(frozen=True)
class Pruned:
    path: Path
    size: int
    reason: str
    failure: str | None = None  # why it is still there


def why_stale(packed: PackedFile) -> str | None:
    if packed.is_stale:
        return "its model is gone or has changed" if packed.source else "damaged or out of date"
    if time.time() - packed.used_at > _UNUSED_DAYS * 24 * 3600:
        return f"unused for {_UNUSED_DAYS} days"
    return None


def prune() -> Iterator[Pruned]:
    for packed in packed_files():
        if reason := why_stale(packed):
            yield from _remove_unless_written(packed.path, reason)
    for path in _named("weights", rf"{_HASH}-int[48]\.partial"):
        yield from _remove_unless_written(path, _LEFTOVER)
    for path in filter(_is_abandoned, _named("speeds", rf"{_HASH}\.[0-9a-f]{{32}}\.partial")):
        yield from _remove(path, _LEFTOVER)
    yield from _prune_bench()


def _prune_bench() -> Iterator[Pruned]:
    for path in _named("gguf", _BENCH_FILE):
        yield from _remove(path, "a benchmark's copy")
    for scratch in _named("gguf", r"tmp\w{8}"):
        if not scratch.is_symlink() and _is_abandoned(scratch):
            for path in _named(f"gguf/{scratch.name}", rf"F16\.gguf|{_BENCH_FILE}"):
                yield from _remove(path, _LEFTOVER)
            with suppress(OSError):
                scratch.rmdir()
    with suppress(OSError):
        (cache_folder() / "gguf").rmdir()


def _named(folder: str, pattern: str) -> list[Path]:
    with suppress(OSError):
        paths = (cache_folder() / folder).iterdir()
        return sorted(path for path in paths if re.fullmatch(pattern, path.name))
    return []


def _is_abandoned(path: Path) -> bool:
    with suppress(OSError):
        return time.time() - path.lstat().st_mtime > _ABANDONED_SECONDS
    return False


def _remove_unless_written(path: Path, reason: str) -> list[Pruned]:
    try:
        with FileLock(path.with_suffix(".lock"), timeout=0):
            return _remove(path, reason)
    except Timeout:
        return []
    except OSError as error:
        return [Pruned(path, 0, reason, error.strerror)]


def _remove(path: Path, reason: str) -> list[Pruned]:
    try:
        size = path.lstat().st_size
        path.unlink()
    except FileNotFoundError:
        return []
    except OSError as error:
        return [Pruned(path, 0, reason, error.strerror)]
    return [Pruned(path, size, reason)]
