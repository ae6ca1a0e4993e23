"""The files that a command is told to write. It replaces none that it did not write itself."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from foretype_inference.api import ForetypeError
from foretype_lsp.syntax.languages import language_of

_READ = 16 * 2**20  # bytes, in which a file of ours shows itself
_SCRATCH_KINDS = ("unknown", "json", "text", "markdown", "xml")  # a picture may be XML


def check_output(file: Path, is_ours: Callable[[bytes], bool]) -> None:
    """Call it before a long run. A pipe or a device has nothing to lose."""
    try:
        if not file.parent.is_dir():
            raise ForetypeError(f"Cannot write {file}: there is no folder {file.parent}.")
        if not (file.is_file() or file.is_dir()):
            return
        with file.open("rb") as stream:
            start = stream.read(_READ)
    except OSError as error:
        raise ForetypeError(f"Cannot write {file}: {error.strerror}.") from error
    # `mktemp` and an interrupted run leave an empty file, but an empty `__init__.py` is source.
    is_scratch = not start and language_of(file.name).name in _SCRATCH_KINDS
    if not (is_scratch or is_ours(start)):
        raise ForetypeError(
            f"{file} is not an earlier output of this option, so it is left as it is; "
            "name a new file."
        )


def private(path: str, flags: int) -> int:
    """An `opener` for a file that will hold code, which only its owner may then read."""
    descriptor = os.open(path, flags, 0o600)
    mode = os.fstat(descriptor).st_mode
    if stat.S_ISREG(mode) and mode & 0o077:
        with suppress(PermissionError):  # a disk that keeps no modes
            Path(path).chmod(0o600)
    return descriptor
