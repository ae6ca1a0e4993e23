"""Keeps quantized matrices in a file, so that later starts map them instead of converting.

The file is the tensors, each at a multiple of 64 bytes, then a JSON index, then the index's
length and CRC-32. The index holds the checkpoint's fingerprint and each tensor's CRC-32.
"""

import json
import math
import mmap
import os
import struct
import warnings
import zlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import torch
from filelock import FileLock, Timeout
from torch import Tensor

from foretype_inference.api import ForetypeError
from foretype_inference.kernels.interface import Matrix

_LOCK_SECONDS = 900
_LAYOUT = 1  # raise when the kernels' packing changes
_ALIGNMENT = 64
_TRAILER = struct.Struct("<QI")
_Entry = dict[str, Any]


def mapped_matrices(
    path: Path, fingerprint: str, convert: Iterable[tuple[str, Matrix]]
) -> dict[str, Matrix]:
    """Map the file, first writing it from `convert` if it is missing, stale or damaged."""
    stamp = f"{_LAYOUT} {fingerprint}"
    if matrices := _read(path, stamp):
        return matrices
    partial = path.with_suffix(".partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock"), timeout=_LOCK_SECONDS):
            if matrices := _read(path, stamp):  # another process held the lock, and wrote it
                return matrices
            try:
                _write(partial, stamp, convert)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
    except Timeout:
        raise ForetypeError(
            f"Another Foretype has been quantizing this model for {_LOCK_SECONDS // 60} minutes; "
            "end it if it is stuck."
        ) from None
    except OSError as error:
        raise ForetypeError(
            f"Cannot write the quantized weights to {path.parent} ({error.strerror}); "
            "set FORETYPE_CACHE to a folder that can hold them."
        ) from error
    if matrices := _read(path, stamp):
        return matrices
    raise ForetypeError(
        f"Cannot map {path} into memory: there is too little, or the disk is faulty."
    )


def _write(path: Path, stamp: str, matrices: Iterable[tuple[str, Matrix]]) -> None:
    with path.open("wb") as file:
        entries = {
            key: [m.rows, m.columns, _append(file, m.values), _append(file, m.scales)]
            for key, m in matrices
        }
        index = json.dumps({"stamp": stamp, "matrices": entries}).encode()
        file.write(index + _TRAILER.pack(len(index), zlib.crc32(index)))
        file.flush()
        os.fsync(file.fileno())


def _append(file: BinaryIO, tensor: Tensor | None) -> _Entry:
    assert tensor is not None
    file.write(bytes(-file.tell() % _ALIGNMENT))
    data, start = tensor.numpy().data, file.tell()
    file.write(data)
    return {"start": start, "stop": file.tell(), "shape": tensor.shape, "crc": zlib.crc32(data)}


def _read(path: Path, stamp: str) -> dict[str, Matrix] | None:
    try:
        with path.open("rb") as file:
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        length, crc = _TRAILER.unpack(data[-_TRAILER.size :])
    except (OSError, ValueError, struct.error):
        return None
    text = data[-_TRAILER.size - length : -_TRAILER.size]
    if not text or zlib.crc32(text) != crc or (index := json.loads(bytes(text)))["stamp"] != stamp:
        return None

    def intact(entry: _Entry) -> bool:
        return bool(zlib.crc32(data[entry["start"] : entry["stop"]]) == entry["crc"])

    def tensor(entry: _Entry, dtype: torch.dtype) -> Tensor:
        count = math.prod(entry["shape"])
        with warnings.catch_warnings(action="ignore"):  # torch has no read-only tensors
            flat = torch.frombuffer(data, dtype=dtype, count=count, offset=entry["start"])
        return flat.view(entry["shape"])

    # The check also pages the file in, which the first request would otherwise pay for.
    with ThreadPoolExecutor(4) as threads:
        if not all(threads.map(intact, (e for m in index["matrices"].values() for e in m[2:]))):
            return None
    return {
        key: Matrix(rows, columns, tensor(values, torch.uint8), tensor(scales, torch.float16))
        for key, (rows, columns, values, scales) in index["matrices"].items()
    }
