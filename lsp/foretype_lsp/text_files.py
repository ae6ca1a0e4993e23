"""Reads a user's file as an editor would show it."""

import io
from pathlib import Path

from foretype_inference.api import ForetypeError
from foretype_inference.user_files import read_bytes

MAX_FILE_BYTES = 64 * 2**20


def read_text(file: Path) -> str:
    """The text with `\\n` line ends and no byte-order mark."""
    try:
        data = read_bytes(file, MAX_FILE_BYTES)
    except OSError as error:
        raise ForetypeError(f"Cannot read {file}: {error.strerror}.") from error
    if b"\0" in data:
        raise ForetypeError(f"{file} is binary or UTF-16; Foretype reads text saved as UTF-8.")
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", errors="replace").read()
