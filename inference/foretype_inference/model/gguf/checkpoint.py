"""A model in one GGUF file, or split over several."""

import math
import re
from dataclasses import replace
from pathlib import Path

from foretype_inference.api import ForetypeError
from foretype_inference.kernels.interface import Floats, Stored
from foretype_inference.model.families import FAMILIES
from foretype_inference.model.gguf.config import config_of
from foretype_inference.model.gguf.header import Header, read_header
from foretype_inference.model.gguf.vocabulary import check_vocabulary, tokenizer_of
from foretype_inference.model.presets import ROUNDED_SHARE, Config
from foretype_inference.model.shape import Shape, read_shape
from foretype_inference.model.tensor_file import PLAIN_TYPES, Bytes, TensorPlace, damaged, place_of
from foretype_inference.model.tensor_names import gguf_name
from foretype_inference.model.weights import tensor_sizes
from foretype_inference.prompt.tokenizer import Tokenizer
from foretype_inference.prompt.vocabulary import marker_like

_PART = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")
_MOST_PARTS = 1000
_EVEN_STEPS = ("2", "3", "12")  # Q4_0, Q4_1 and Q4_K, whose blocks of 32 we hold as they are
_DIVISORS = "rope_freqs.weight"
_LARGEST_FACTOR = 1e20  # far beyond any model's, and it leaves float32 room for a product


class GgufCheckpoint:
    def __init__(self, path: Path) -> None:
        header = read_header(path)
        self.path, self.files = path, _parts(path, header)
        self._values, self._places = header.values, header.tensors
        for part in self.files[1:]:
            self._places |= read_header(part).tensors
        self.config = config_of(self._values, path) | self._told_by_tensors()
        check_vocabulary(self._values, path)
        self.shape: Shape | None = self._checked_shape()

    def tokenizer(self) -> Tokenizer:
        """The vocabulary's lists are let go, since they are as large as the tokenizer."""
        values, self._values = self._values or read_header(self.path).values, {}
        try:
            return tokenizer_of(values)
        except MemoryError:
            raise
        except Exception as error:  # the library raises nothing narrower
            raise damaged(self.path, "its vocabulary does not make a tokenizer") from error

    def markers(self) -> set[str]:
        tokens = (self._values or read_header(self.path).values).get("tokenizer.ggml.tokens")
        return marker_like(tokens if isinstance(tokens, list) else [])

    def tensor(self, name: str, size: tuple[int, ...]) -> Stored:
        assert self.shape
        stored = _decoded(place_of(self._places, gguf_name(name), size, self.path))
        pairs = FAMILIES[self.config["model_type"]].gguf_pairs
        if pairs == "halves" or not re.search(r"[qk]_proj", name):
            return stored
        head = self.shape.heads.size

        def rows(start: int, stop: int) -> Floats:
            first = start - start % head
            heads = stored.rows(first, stop + -stop % head).reshape(-1, head // 2, 2, size[1])
            return heads.swapaxes(1, 2).reshape(-1, size[1])[start - first : stop - first]

        return replace(stored, rows=rows)

    def _told_by_tensors(self) -> Config:
        places = self._places
        if "token_embd.weight" not in places or len(places["token_embd.weight"].size) != 2:
            raise damaged(self.path, "it has no tensor token_embd.weight")
        counts = [(math.prod(it.size), it.type in _EVEN_STEPS) for it in places.values()]
        rounded = sum(count for count, is_rounded in counts if is_rounded)
        told: Config = {
            "vocab_size": places["token_embd.weight"].size[0],
            "tie_word_embeddings": "output.weight" not in places,
            ROUNDED_SHARE: rounded / max(1, sum(count for count, _ in counts)),
        }
        if place := places.get(_DIVISORS):
            if len(place.size) != 1 or not 0 < place.size[0] <= 256:
                raise damaged(self.path, f"{_DIVISORS} is {place.size}")
            divisors = _decoded(place).whole().tolist()
            return told | {"rope_scaling": {"rope_type": "divisors", "divisors": divisors}}
        return told

    def _checked_shape(self) -> Shape:
        """A tensor that we would leave out, such as a bias, is as bad as one that is missing."""
        try:
            shape = read_shape(self.config)
        except ForetypeError as error:
            raise damaged(self.path, f"in its header, {error.__cause__!s:.160}") from error
        if not shape or self.config["rotated_size"] not in (None, shape.heads.size):
            raise ForetypeError(f"{self.path} has a kind of attention that Foretype does not run.")
        factors = (shape.epsilon, *shape.gains.values(), max(1, *map(abs, shape.frequencies)))
        if not all(1 / _LARGEST_FACTOR < it < _LARGEST_FACTOR for it in factors):
            raise damaged(self.path, "its header has a scale that is too large or too small")
        sizes = {gguf_name(name): size for name, size in tensor_sizes(shape).items()}
        for name, size in sizes.items():
            place_of(self._places, name, size, self.path)
        if others := sorted(self._places.keys() - sizes.keys() - {_DIVISORS}):
            raise ForetypeError(
                f"{self.path} has the tensor {others[0][:60]!r}, which Foretype does not run."
            )
        return shape


def _parts(first: Path, header: Header) -> list[Path]:
    count, number = (header.values.get(f"split.{key}", 0) for key in ("count", "no"))
    if type(count) is not int or type(number) is not int or count > _MOST_PARTS:
        raise damaged(first, "its count of parts is impossible")
    if count > 1 and (number or not _PART.search(first.name)):
        raise ForetypeError(
            f"{first} is part {number + 1} of {count}; name the first, which ends in "
            f"-00001-of-{count:05}.gguf and lies beside the others."
        )
    names = (_PART.sub(f"-{n:05}-of-{count:05}", first.name) for n in range(2, count + 1))
    return [first, *map(first.with_name, names)]


def _decoded(place: TensorPlace) -> Stored:
    if place.type in PLAIN_TYPES:
        return place.as_plain()
    import gguf  # a start that finds the packed file is spared its quarter of a second

    try:
        kind = gguf.GGMLQuantizationType(int(place.type))
    except ValueError:
        raise ForetypeError(
            f"{place.path} has weights of the type {place.type}, which Foretype does not know."
        ) from None
    block, length = gguf.GGML_QUANT_SIZES[kind]
    if len(place.size) != 2 or place.size[1] % block:
        raise damaged(place.path, f"{place.name} does not fill blocks of {kind.name}")

    def decode(data: Bytes) -> Floats:
        try:
            return gguf.dequantize(data, kind)
        except NotImplementedError:
            raise ForetypeError(
                f"{place.path} has weights of the type {kind.name}, which Foretype does not read."
            ) from None

    stored = place.stored(place.size[1] // block * length, decode)
    return replace(stored, is_rounded=place.type in _EVEN_STEPS)
