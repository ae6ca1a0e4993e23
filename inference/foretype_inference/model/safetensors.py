"""A folder as transformers saves it.

The safetensors library would map whole files, and its numpy side has no bfloat16.
"""

import json
import math
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from foretype_inference.api import ForetypeError
from foretype_inference.kernels.interface import Stored
from foretype_inference.model import files
from foretype_inference.model.shape import read_shape
from foretype_inference.model.tensor_file import PLAIN_TYPES, TensorPlace, damaged, place_of
from foretype_inference.model.tensor_names import stored_place
from foretype_inference.prompt.tokenizer import Tokenizer
from foretype_inference.prompt.vocabulary import marker_like

_LONGEST_HEADER = 100_000_000  # bytes; the format's own limit


class SafetensorsCheckpoint:
    def __init__(self, folder: Path) -> None:
        self.path = folder
        self.config = files.read_json(folder / files.CONFIG)
        self.shape = read_shape(self.config)
        self.files = [folder / name for name in (files.CONFIG, *files.weight_names(folder))]

    def tokenizer(self) -> Tokenizer:
        return Tokenizer.load(self.path)

    def markers(self) -> set[str]:
        described = files.read_json(path := self.path / files.TOKENIZER)
        try:
            added = [token["content"] for token in described.get("added_tokens", ())]
            pieces = (it if isinstance(it, str) else it[0] for it in described["model"]["vocab"])
            return marker_like([*added, *pieces])
        except (LookupError, TypeError) as error:
            raise damaged(path, "it has no vocabulary") from error

    def tensor(self, name: str, size: tuple[int, ...]) -> Stored:
        assert self.shape
        stored, index, count = stored_place(self.shape, name)
        place = place_of(self._places, stored, (size[0] * count, *size[1:]), self.path)
        if place.type not in PLAIN_TYPES:
            cause = f"{stored} is {place.type}, not floating point of 16 bits or more"
            raise damaged(self.path, cause)
        start = place.start + index * math.prod(size) * PLAIN_TYPES[place.type][0]
        return replace(place, size=size, start=start).as_plain()

    @cached_property
    def _places(self) -> dict[str, TensorPlace]:
        return {place.name: place for path in self.files[1:] for place in _read_header(path)}


def _read_header(path: Path) -> list[TensorPlace]:
    """The file is the header's length, the header as JSON, and the tensors."""
    try:
        with path.open("rb") as file:
            length, size = int.from_bytes(file.read(8), "little"), path.stat().st_size
            if length > min(_LONGEST_HEADER, size - 8):
                raise damaged(path, "it is not a safetensors file, or is cut short")
            header = json.loads(file.read(length))
        places = []
        for name, entry in (it for it in header.items() if it[0] != "__metadata__"):
            (start, stop), kind = map(int, entry["data_offsets"]), str(entry["dtype"])
            places.append(TensorPlace(path, name, kind, tuple(entry["shape"]), 8 + length + start))
            if not 0 <= start <= stop <= size - 8 - length:
                raise damaged(path, "it is cut short")
            count = math.prod(map(int, entry["shape"]))
            if kind in PLAIN_TYPES and stop - start != count * PLAIN_TYPES[kind][0]:
                raise damaged(path, "a tensor's length does not fit its shape")
        return places
    except OSError as error:
        raise ForetypeError(f"Cannot read {path}: {error.strerror}.") from error
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise damaged(path, "its header cannot be read") from error
