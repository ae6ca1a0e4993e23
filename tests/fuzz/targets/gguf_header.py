"""Any header gives a model that can be read and run, or else one sentence.

An input is a header, or JSON that describes one, in which a value can change its type and length.
"""

import json
import math
import struct
import warnings
from pathlib import Path

import numpy as np

from foretype_inference.api import ForetypeError
from foretype_inference.model.gguf.checkpoint import GgufCheckpoint
from foretype_inference.model.gguf.header import read_header
from foretype_inference.model.rotary import Rotary
from foretype_inference.model.weights import tensor_sizes, with_gains
from fuzz.json_mutation import mutate  # noqa: F401
from fuzz.tiny_gguf import write_tiny

_PATH = Path("a-00001-of-00002.gguf")
_WEIGHTS = b"\x30" * 40_000  # small, finite numbers in every type
_MODELS = (
    ("llama", "Q4_0", None, [1, 1, 2, 8]),
    ("qwen2", "F16", "qwen2"),
    ("qwen3", "Q8_0", "llama-bpe"),
    ("starcoder2", "F32", "starcoder"),
    ("granite", "BF16", "dbrx"),
)
warnings.simplefilter("error", RuntimeWarning)  # numpy's, when a weight stops being finite


def seeds():
    for model in _MODELS:
        header = read_header(write_tiny(_PATH, *model))
        first = min(it.start for it in header.tensors.values())
        kinds = {"F32": 0, "F16": 1, "BF16": 30}
        tensors = {
            name: [
                it.size,
                kinds.get(it.type) or int(it.type != "F32" and it.type),
                it.start - first,
            ]
            for name, it in header.tensors.items()
        }
        described = json.dumps([header.values, tensors], default=np.ndarray.tolist).encode()
        for seed in _PATH.read_bytes()[:first], described:
            _read(seed)
            yield seed


def check(data):
    try:
        _read(data)
    except ForetypeError as error:
        sentence = str(error)
        assert sentence.endswith(".") and sentence.isprintable(), sentence
        assert len(sentence) < 500, sentence


def _read(data):
    _PATH.write_bytes(_header(data) + _WEIGHTS)
    checkpoint = GgufCheckpoint(_PATH)
    shape = checkpoint.shape
    assert all(type(it) is str for it in checkpoint.markers())
    assert 0 < shape.epsilon < math.inf and len(shape.frequencies) * 2 == shape.heads.size
    assert np.isfinite(Rotary(shape.frequencies).at(2**31, 1)).all()
    for name, size in tensor_sizes(shape).items():
        numbers = with_gains(shape, checkpoint.tensor)(name, size).whole()
        assert (numbers.shape, numbers.dtype) == (size, np.float32), "C checks neither"
        assert np.isfinite(numbers).all()
    tokenizer = checkpoint.tokenizer()
    ids = tokenizer.encode("ab a\n<s> é1<|fim_prefix|>")
    assert all(0 <= it < tokenizer.size for it in ids)
    assert tokenizer.control_ids.isdisjoint(ids)


def _header(data):
    try:
        values, tensors = json.loads(data)
        parts = [b"GGUF", struct.pack("<IQQ", 3, len(tensors), len(values))]
        for key, value in values.items():
            kind, body = _value(value)
            parts += [_value(key)[1], struct.pack("<I", kind), body]
        for name, (size, kind, offset) in tensors.items():
            numbers = struct.pack(f"<I{len(size)}QIQ", len(size), *size[::-1], kind, offset)
            parts += [_value(name)[1], numbers]
        return b"".join(parts)
    except (ValueError, TypeError, AttributeError, RecursionError, struct.error):
        return data


def _value(value):
    """Its type's number, and its bytes."""
    if isinstance(value, str):
        text = value.encode(errors="surrogatepass")
        return 8, struct.pack("<Q", len(text)) + text
    if isinstance(value, list):
        items = [_value(it) for it in value]
        start = struct.pack("<IQ", items[0][0] if items else 8, len(items))
        return 9, start + b"".join(body for _, body in items)
    if type(value) is int:
        return (10, struct.pack("<Q", value)) if value >= 2**63 else (11, struct.pack("<q", value))
    return (7, bytes([value])) if type(value) is bool else (12, struct.pack("<d", value))
