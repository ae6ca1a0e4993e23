"""A checkpoint as a llama.cpp file, quantized by llama.cpp. Needs the `peer` extra."""

import ctypes
import hashlib
import math
import tempfile
from pathlib import Path

import gguf
import numpy as np

from foretype_inference.api import ForetypeError
from foretype_inference.folders import cache_folder
from foretype_inference.model.checkpoint import Checkpoint, fingerprint
from foretype_inference.model.families import FAMILIES
from foretype_inference.model.shape import Shape
from foretype_inference.model.tensor_names import gguf_name
from foretype_inference.model.weights import tensor_sizes, with_gains


def gguf_file(checkpoint: Checkpoint, kind: str) -> Path:
    """The cached file of a kind such as Q8_0, written first if it is missing or stale."""
    shape, place = checkpoint.shape, _digest(bytes(checkpoint.path.resolve()))
    assert shape
    version = _digest(fingerprint(checkpoint.files).encode())
    path = cache_folder() / "gguf" / f"{place}-{version}-{kind}.gguf"
    if path.is_file():
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for stale in path.parent.glob(f"{place}-*-{kind}.gguf"):
            stale.unlink()
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            whole, quantized = Path(scratch, "F16.gguf"), Path(scratch, path.name)
            writer = new_writer(shape, whole)
            writer.add_tokenizer_model("none")  # both sides are given the same ids
            write_weights(writer, checkpoint, shape)
            _quantize(whole, quantized, kind)
            quantized.replace(path)
    except OSError as error:
        raise ForetypeError(
            f"Cannot write llama.cpp's weights to {path.parent} ({error.strerror or error}); "
            "set FORETYPE_CACHE to a folder that can hold them."
        ) from error
    return path


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def write_weights(writer: gguf.GGUFWriter, checkpoint: Checkpoint, shape: Shape) -> None:
    """Finish the file, in 16 bits."""
    sizes, pairs = tensor_sizes(shape), FAMILIES[_architecture(shape)].gguf_pairs
    for name, size in sizes.items():
        dtype = np.dtype(np.float16 if len(size) == 2 else np.float32)
        writer.add_tensor_info(gguf_name(name), size, dtype, math.prod(size) * dtype.itemsize)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for name, size in sizes.items():
            tensor = with_gains(shape, checkpoint.tensor)(name, size).whole()
            if pairs == "neighbours" and ("q_proj" in name or "k_proj" in name):
                tensor = tensor.reshape(-1, 2, shape.heads.size // 2, size[1]).swapaxes(1, 2)
            writer.write_tensor_data(tensor.reshape(size).astype("f2" if len(size) == 2 else "f4"))
    finally:
        writer.close()


def _architecture(shape: Shape) -> str:
    """Granite goes as the Llama that computes the same."""
    return next(
        name for name, it in FAMILIES.items() if it.gguf_pairs and it.traits == shape.traits
    )


def new_writer(shape: Shape, path: Path) -> gguf.GGUFWriter:
    """A file that describes the model, and still lacks a vocabulary and weights."""
    writer = gguf.GGUFWriter(path, _architecture(shape))
    writer.add_block_count(shape.layers)
    writer.add_context_length(shape.positions)
    writer.add_embedding_length(shape.hidden)
    writer.add_feed_forward_length(shape.inner)
    writer.add_head_count(shape.heads.query)
    writer.add_head_count_kv(shape.heads.key_value)
    writer.add_key_length(shape.heads.size)
    writer.add_value_length(shape.heads.size)
    writer.add_layer_norm_rms_eps(shape.epsilon)
    writer.add_layer_norm_eps(shape.epsilon)
    writer.add_rope_freq_base(_rotary_base(shape))
    writer.add_vocab_size(shape.vocabulary)
    return writer


def _rotary_base(shape: Shape) -> float:
    pairs = len(shape.frequencies)
    base = math.pow(shape.frequencies[1], -pairs)
    if not np.allclose(shape.frequencies, base ** (-np.arange(pairs) / pairs), atol=0):
        raise ForetypeError("A model with scaled rotary positions is not exported to llama.cpp.")
    return base


def _quantize(source: Path, target: Path, kind: str) -> None:
    import llama_cpp  # type: ignore[import-not-found, unused-ignore]

    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = gguf.LlamaFileType[f"MOSTLY_{kind}"]
    if llama_cpp.llama_model_quantize(bytes(source), bytes(target), ctypes.pointer(options)):
        raise OSError(f"llama.cpp failed to quantize them to {kind}")
