"""Any packed file is rebuilt, or gives matrices inside which the C kernels stay.

An input is a byte of options and an index. Its checksums are put right, or nothing would get past
them; with the option for it, the input is instead the end of the file as it stands.
"""

import json
import os
import struct
import zlib
from contextlib import suppress
from pathlib import Path

from foretype_inference.kernels.native.kernels import NativeKernels
from foretype_inference.kernels.native.library import installed_library
from foretype_inference.model.checkpoint import open_checkpoint
from foretype_inference.model.packed_file import mapped_matrices, packed_files, packed_path
from foretype_inference.model.transformer import Transformer
from foretype_inference.model.weights import assemble, convert_matrices
from fuzz import json_mutation
from fuzz.tiny_gguf import write_tiny

os.fsync = lambda descriptor: None  # most inputs end in a rebuild
_AS_IT_STANDS = 4


class _Model:
    def __init__(self, family, kind, bits):
        library = installed_library()
        self.checkpoint = it = open_checkpoint(write_tiny(Path(f"{kind}.gguf"), family, kind))
        self.kernels = NativeKernels(library, next(iter(library.sets)), bits, 1, 4)
        converted = convert_matrices(it.shape, it.tensor, self.kernels, bool, kind == "Q4_0")
        self.sound = dict(converted)
        self.mapped()
        self.path = packed_path(it.path, self.kernels.weights)
        data = self.path.read_bytes()
        length = int.from_bytes(data[-12:-4], "little")
        self.arrays, index = data[: -12 - length], json.loads(data[-12 - length : -12])
        # These differ from run to run, so an input has a word in their place.
        self.words = {b'"STAMP"': index["stamp"], b'"FILE"': index["source"]}
        self.index = json.dumps(index | {"stamp": "STAMP", "source": "FILE", "files": ["FILE"]})
        self.path.unlink()

    def mapped(self):
        return mapped_matrices(self.checkpoint, self.kernels.weights, self.sound.items())

    def sealed(self, index):
        for word, value in self.words.items():
            index = index.replace(word, json.dumps(value).encode())
        with suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
            parsed = json.loads(index)
            for entry in (it for m in parsed["matrices"].values() for it in m["arrays"]):
                entry[2] = zlib.crc32(self.arrays[entry[0] : entry[1]])
            index = json.dumps(parsed).encode()
        return index + struct.pack("<QI", len(index), zlib.crc32(index))


_MODELS = [
    _Model("llama", "F16", 8),
    _Model("llama", "Q4_0", 4),
    _Model("starcoder2", "F32", 4),
    _Model("qwen3", "Q8_0", 4),
]


def seeds():
    yield from (bytes([number]) + it.index.encode() for number, it in enumerate(_MODELS))
    yield bytes([_AS_IT_STANDS]) + b"{}" + struct.pack("<QI", 2, zlib.crc32(b"{}"))


def mutate(data, rng):
    changed = json_mutation.mutate(data[1:], rng)
    return changed and data[:1] + changed


def check(data):
    options, index = sum(data[:1]), data[1:]
    model = _MODELS[options % len(_MODELS)]
    model.path.write_bytes(
        model.arrays + (index if options & _AS_IT_STANDS else model.sealed(index))
    )
    try:
        (listed,) = packed_files()
        str(listed.source).encode(errors="surrogateescape")
        matrices = model.mapped()
    finally:
        model.path.unlink()
    assert matrices.keys() == model.sound.keys()
    for key, matrix in matrices.items():
        assert (matrix.rows, matrix.columns) == (model.sound[key].rows, model.sound[key].columns)
        _check_extents(matrix)
    shape = model.checkpoint.shape
    weights = assemble(shape, model.checkpoint.tensor, model.kernels, matrices)
    transformer = Transformer(shape, weights, model.kernels)
    logits = transformer.forward([0, shape.vocabulary - 1], transformer.new_cache(2), 1)
    assert logits.shape == (1, shape.vocabulary)


def _check_extents(matrix):
    """What panel_of in kernels.h reads. An overrun within a mapped file would not crash."""
    panels, blocks = -(-matrix.rows // 32), -(-matrix.columns // 32)
    first, last = matrix.narrow_panels
    assert 0 <= first <= last <= panels
    narrow = last - first
    assert matrix.values.nbytes >= blocks * (narrow * 512 + (panels - narrow) * 1024)
    assert matrix.scales.nbytes >= blocks * panels * 64
    assert matrix.bases is None or matrix.bases.nbytes >= blocks * narrow * 64
    arrays = (it for it in (matrix.values, matrix.scales, matrix.bases) if it is not None)
    assert all(it.ctypes.data % 64 == 0 for it in arrays)
