"""Keeps quantized matrices in a file, so that later starts map them instead of converting.

The file is the arrays, each at a multiple of 64 bytes, then a JSON index, then the index's length
and CRC-32. The index holds the checkpoint's files and fingerprint, and each array's CRC-32.
"""

import hashlib
import json
import mmap
import operator
import os
import struct
import zlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from foretype_inference.api import ForetypeError
from foretype_inference.folders import cache_folder
from foretype_inference.kernels.interface import Array, Matrix
from foretype_inference.kernels.native.packing import array_bytes, interleaved_rows
from foretype_inference.model.checkpoint import Checkpoint, fingerprint
from foretype_inference.model.shape import Shape
from foretype_inference.model.weights import matrix_sizes

_LOCK_SECONDS = 900
_LAYOUT = 2  # raise when the packing changes, or which weights get 4 bits
_ALIGNMENT = 64
_TRAILER = struct.Struct("<QI")
_Entry = dict[str, Any]
# What comes of using JSON that has another form than `_write` gives it.
_MALFORMED = AttributeError, LookupError, RecursionError, TypeError, ValueError


@dataclass(frozen=True)
class PackedFile:
    path: Path
    source: Path | None  # None if the file does not say
    weights: str
    size: int
    used_at: float
    is_stale: bool  # no start would use it: it is damaged, or its checkpoint is gone or changed


def packed_path(source: Path, weights: str) -> Path:
    digest = hashlib.sha256(bytes(source.resolve())).hexdigest()[:16]
    return cache_folder() / "weights" / f"{digest}-{weights}.bin"


def packed_files() -> list[PackedFile]:
    found = []
    for path in sorted(cache_folder().glob(f"weights/{'[0-9a-f]' * 16}-int[48].bin")):
        index, is_stale = _mapped(path)[1], True
        with suppress(OSError, KeyError):
            is_stale = index["stamp"] != _stamp(map(Path, index["files"]))
        with suppress(OSError):
            source, stat = Path(index["source"]) if "source" in index else None, path.stat()
            found.append(
                PackedFile(path, source, path.stem[-4:], stat.st_size, stat.st_mtime, is_stale)
            )
    return found


def mapped_matrices(
    checkpoint: Checkpoint, weights: str, convert: Iterable[tuple[str, Matrix]]
) -> dict[str, Matrix]:
    """Map the file, first writing it from `convert` if it is missing, stale or damaged.

    Raises OSError if it cannot be written.
    """
    assert checkpoint.shape
    path, stamp = packed_path(checkpoint.path, weights), _stamp(checkpoint.files)
    if matrices := _read(path, stamp, checkpoint.shape):
        return matrices
    from filelock import FileLock, Timeout

    partial = path.with_suffix(".partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(path.with_suffix(".lock"), timeout=_LOCK_SECONDS):
            # Another process may have held the lock, and written it.
            if matrices := _read(path, stamp, checkpoint.shape):
                return matrices
            files = [str(it.absolute()) for it in checkpoint.files]
            about = {"stamp": stamp, "source": str(checkpoint.path.absolute()), "files": files}
            try:
                _write(partial, about, convert)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
    except Timeout:
        raise ForetypeError(
            f"Another Foretype has been quantizing this model for {_LOCK_SECONDS // 60} minutes; "
            "end it if it is stuck."
        ) from None
    if matrices := _read(path, stamp, checkpoint.shape):
        return matrices
    raise ForetypeError(
        f"Cannot map {path} into memory: there is too little, or the disk is faulty."
    )


def _stamp(files: Iterable[Path]) -> str:
    return f"{_LAYOUT} {fingerprint(files)}"


def _write(path: Path, about: _Entry, matrices: Iterable[tuple[str, Matrix]]) -> None:
    with path.open("wb") as file:
        entries = {
            key: {
                "size": (m.rows, m.columns),
                "narrow": m.narrow_panels,
                "arrays": [
                    _append(file, it) for it in (m.values, m.scales, m.bases) if it is not None
                ],
            }
            for key, m in matrices
        }
        index = json.dumps(about | {"matrices": entries}).encode()
        file.write(index + _TRAILER.pack(len(index), zlib.crc32(index)))
        file.flush()
        os.fsync(file.fileno())


def _append(file: BinaryIO, array: Array) -> tuple[int, int, int]:
    file.write(bytes(-file.tell() % _ALIGNMENT))
    start = file.tell()
    file.write(array.data)
    return start, file.tell(), zlib.crc32(array.data)


def _mapped(path: Path) -> tuple[memoryview, _Entry]:
    """The file and its index, which is empty unless it is sound."""
    try:
        with path.open("rb") as file:
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        length, crc = _TRAILER.unpack(data[-_TRAILER.size :])
    except (OSError, ValueError, struct.error):
        return memoryview(b""), {}
    text = data[-_TRAILER.size - length : -_TRAILER.size]
    with suppress(*_MALFORMED):
        if zlib.crc32(text) == crc:
            index = json.loads(bytes(text))
            if not any(b"\0" in bytes(Path(it)) for it in (index["source"], *index["files"])):
                return data, index
    return data, {}


def _read(path: Path, stamp: str, shape: Shape) -> dict[str, Matrix] | None:
    data, index = _mapped(path)
    if index.get("stamp") != stamp:
        return None
    sizes = _sizes(shape)
    try:
        entries = {key: index["matrices"][key] for key in sizes}
        matrices = {key: _matrix(data, entries[key], *size) for key, size in sizes.items()}
    except _MALFORMED:
        return None

    def intact(entry: list[int]) -> bool:
        return zlib.crc32(data[entry[0] : entry[1]]) == entry[2]

    # The check also pages the file in, which the first request would otherwise pay for.
    with ThreadPoolExecutor(4) as threads:
        if not all(threads.map(intact, (a for m in entries.values() for a in m["arrays"]))):
            return None
    with suppress(OSError):
        os.utime(path)  # so that one long unused can be told
    return matrices


def _sizes(shape: Shape) -> dict[str, tuple[int, int]]:
    """The rows and columns of each matrix, once it is packed."""
    widths = {"attention_out": shape.heads.query * shape.heads.size, "down": shape.inner}
    sizes = {}
    for key, count in matrix_sizes(shape).items():
        columns = widths.get(part := key.rpartition(".")[2], shape.hidden)
        rows, is_gated = count // columns, part == "up" and shape.traits.is_gated
        sizes[key] = interleaved_rows(rows) if is_gated else rows, columns
    return sizes


def _matrix(data: memoryview, entry: _Entry, rows: int, columns: int) -> Matrix:
    """C believes these sizes, and a checksum shows only that the index is as it was written."""
    first, last = map(operator.index, entry["narrow"])
    arrays = [np.frombuffer(data[start:stop], np.uint8) for start, stop, _ in entry["arrays"]]
    values, scales, bases, *_ = (*arrays, None)
    lengths = array_bytes(rows, columns, first, last)[: len(arrays)]
    is_aligned = not any(it.ctypes.data % _ALIGNMENT for it in arrays)
    if entry["size"] != [rows, columns] or lengths != tuple(map(len, arrays)) or not is_aligned:
        raise ValueError("The arrays are not those of this matrix.")
    return Matrix(rows, columns, values, scales, bases, (first, last))
