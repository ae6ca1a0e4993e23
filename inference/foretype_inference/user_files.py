"""Reads what a user or a repository supplies in bounded time and memory, and writes atomically."""

import codecs
import os
import re
import shutil
import stat
import tomllib
import uuid
from pathlib import Path
from typing import Any

from foretype_inference.api import ForetypeError

MAX_TOML_BYTES = 2**20
MAX_NESTING = 100
# tomllib's memory grows with the square of a dotted key's length.
_KEY = r"""[\w-]++|"(?:[^"\\\n]|\\.){0,99}+"|'[^'\n]{0,99}+'"""
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_KEY})[ \t]*+){{{MAX_NESTING}}}")


def read_bytes(file: Path, limit: int) -> bytes:
    """Raises OSError as `open` does, and ForetypeError for what could take for ever."""
    if not stat.S_ISREG(file.stat().st_mode) and not file.is_dir() and file != Path(os.devnull):
        raise ForetypeError(f"{file} is a pipe or a device; name an ordinary file.")
    with file.open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        if size > limit:
            raise ForetypeError(f"{file} is larger than the limit of {limit / 2**20:g} MiB.")
        return stream.read(limit if size == 0 else size)  # some systems' files claim no size


def write_whole(file: Path, data: bytes) -> None:
    """No reader ever sees half of it. A file that was there keeps its permissions."""
    file.parent.mkdir(parents=True, exist_ok=True)
    new = file.with_suffix(f".{uuid.uuid4().hex}.partial")
    try:
        with new.open("xb") as stream:
            if file.exists():
                shutil.copymode(file, new)
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        new.replace(file)
    finally:
        new.unlink(missing_ok=True)


def read_toml(file: Path, role: str) -> dict[str, Any]:
    """Raises OSError or ForetypeError. The message never quotes the file, which may be secret."""
    data, start = read_bytes(file, MAX_TOML_BYTES), f"The {role} file {file}"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data:
        raise ForetypeError(f"{start} is saved as UTF-16; save it as UTF-8.")
    try:
        text = data.decode("utf-8-sig")
        if _DEEP_KEY.search(text):
            raise RecursionError
        return tomllib.loads(text)
    except RecursionError:
        raise ForetypeError(f"{start} is nested deeper than the limit of {MAX_NESTING}.") from None
    except UnicodeError:
        raise ForetypeError(f"{start} is not saved as UTF-8; save it as that.") from None
    except ValueError as error:
        line = found[1] if (found := re.search(r"at line (\d+)", str(error))) else None
        remedy = 'write each line as key = "value", and each key once'
        if re.search(r"Unescaped|hex value|Escaped character", str(error)):
            remedy = "put a value with backslashes in single quotes, as in 'C:\\models'"
        place = f"line {line}" if line else "its end"
        raise ForetypeError(f"{start} is not valid TOML at {place}; {remedy}.") from None
