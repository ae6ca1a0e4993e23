"""A GGUF file's metadata, and where its tensors lie.

The gguf package's reader takes seconds over a vocabulary, and believes the sizes that it reads.
"""

import math
import mmap
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from foretype_inference.api import ForetypeError
from foretype_inference.model.tensor_file import TensorPlace, damaged

_NUMBERS = dict(enumerate("BbHhIif?")) | {10: "Q", 11: "q", 12: "d"}  # by type, as struct's codes
_STRING, _ARRAY = 8, 9
_PLAIN_TYPES = {0: "F32", 1: "F16", 30: "BF16"}  # the others go by their numbers
_LENGTH = struct.Struct("<Q")
_LONGEST_HEADER = 64 * 2**20  # bytes; the largest vocabularies take 12 MB
_MOST_ENTRIES = 20_000  # keys, or tensors
_MOST_STRINGS = 2_000_000  # in all the lists


@dataclass(frozen=True)
class Header:
    values: dict[str, Any]  # a list of numbers is an array
    tensors: dict[str, TensorPlace]


def read_header(path: Path) -> Header:
    try:
        if not path.is_file():
            raise ForetypeError(f"The model file {path} is missing.")
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise ForetypeError(f"{path} is not a GGUF file.")
            size = path.stat().st_size
            with mmap.mmap(
                file.fileno(), min(size, _LONGEST_HEADER), access=mmap.ACCESS_READ
            ) as data:
                return _Parser(path, data).header(size)
    except OSError as error:
        raise ForetypeError(f"Cannot read {path}: {error.strerror}.") from error
    except (struct.error, OverflowError):
        raise damaged(path, "it is cut short, or its header claims an impossible size") from None


class _Parser:
    """Reading past the end raises struct.error, before anything of that size is made."""

    def __init__(self, path: Path, data: mmap.mmap) -> None:
        self._path, self._data, self._at = path, data, 4
        self._strings_left = _MOST_STRINGS

    def header(self, file_size: int) -> Header:
        if (version := self._number("I")) not in (2, 3):
            raise ForetypeError(
                f"{self._path} is in GGUF version {version}, and only 2 and 3 are read."
            )
        tensors, keys = self._count(_MOST_ENTRIES), self._count(_MOST_ENTRIES)
        values = {self._strings(1)[0]: self._value(self._number("I")) for _ in range(keys)}
        entries = [self._tensor() for _ in range(tensors)]
        alignment = values.get("general.alignment", 32)
        if type(alignment) is not int or alignment < 1:
            raise damaged(self._path, "its alignment is no positive number")
        first = self._at + -self._at % alignment
        places = {}
        for name, kind, size, offset in entries:
            if (
                first + offset + math.prod(size) // 8 > file_size
            ):  # no type has under a bit a weight
                raise damaged(self._path, "it is cut short")
            places[name] = TensorPlace(self._path, name, kind, size, first + offset)
        return Header(values, places)

    def _tensor(self) -> tuple[str, str, tuple[int, ...], int]:
        name, dimensions = self._strings(1)[0], self._count(4, "I")
        size = tuple(reversed([self._number("Q") for _ in range(dimensions)]))
        kind = self._number("I")
        return name, _PLAIN_TYPES.get(kind, str(kind)), size, self._number("Q")

    def _value(self, kind: int) -> Any:
        if kind == _STRING:
            return self._strings(1)[0]
        if kind != _ARRAY:
            return self._number(self._code(kind))
        if (kind := self._number("I")) == _STRING:
            return self._strings(self._count(self._strings_left))
        dtype = np.dtype("<" + self._code(kind))
        length = self._count((len(self._data) - self._at - 8) // dtype.itemsize) * dtype.itemsize
        self._at += length
        return np.frombuffer(self._data[self._at - length : self._at], dtype)

    def _code(self, kind: int) -> str:
        if kind not in _NUMBERS:
            raise damaged(self._path, f"its header has a value of the unknown type {kind}")
        return _NUMBERS[kind]

    def _number(self, code: str) -> Any:
        (number,) = struct.unpack_from("<" + code, self._data, self._at)
        self._at += struct.calcsize("<" + code)
        return number

    def _count(self, most: int, code: str = "Q") -> int:
        if (count := int(self._number(code))) > most:
            raise struct.error
        return count

    def _strings(self, count: int) -> list[str]:
        data, at, size, strings = self._data, self._at, len(self._data), []
        for _ in range(count):
            start = at + 8
            if (at := start + _LENGTH.unpack_from(data, at)[0]) > size:
                raise struct.error
            strings.append(data[start:at].decode(errors="replace"))
        self._at, self._strings_left = at, self._strings_left - count
        return strings
