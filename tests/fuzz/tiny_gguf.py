"""The least GGUF files that load, from llama.cpp's own writer. They need no torch."""

import gguf
import numpy as np

from foretype_inference.model.gguf.config import config_of
from foretype_inference.model.shape import read_shape
from foretype_inference.model.tensor_names import gguf_name
from foretype_inference.model.weights import tensor_sizes

_PIECES = ["<unk>", "<s>", "</s>", "a", "b", "ab", "▁", "▁a", "Ġ", "<0x0A>", "<|fim_prefix|>"]
_KINDS = [2, 3, 3, 1, 1, 1, 1, 1, 1, 6, 4]
_SIZES = {
    "block_count": 1,
    "context_length": 64,
    "embedding_length": 32,
    "feed_forward_length": 64,
    "attention.head_count": 4,
    "attention.head_count_kv": 2,
    "attention.key_length": 8,
    "attention.sliding_window": 16,
    "attention.layer_norm_rms_epsilon": 1e-5,
    "rope.dimension_count": 8,
    "rope.freq_base": 1e4,
    "rope.scaling.type": "linear",
    "rope.scaling.factor": 2.0,
    "expert_count": 0,
    "embedding_scale": 2.0,
    "attention.scale": 0.5,
    "residual_scale": 0.5,
    "logit_scale": 4.0,
}


def write_tiny(path, family="llama", kind="F16", pre="qwen2", divisors=None, changes=()):
    """With no `pre`, the vocabulary is SentencePiece's. `changes` go over the metadata."""
    vocabulary = {"tokens": _PIECES, "token_type": _KINDS, "bos_token_id": 1, "eos_token_id": 2}
    vocabulary |= {"unknown_token_id": 0, "add_bos_token": False}
    if pre:
        vocabulary |= {"model": "gpt2", "pre": pre, "merges": ["a b"]}
    else:
        vocabulary |= {"model": "llama", "scores": [-float(n) for n in range(len(_PIECES))]}
    values = {f"{family}.{key}": it for key, it in _SIZES.items()}
    values |= {f"tokenizer.ggml.{key}": it for key, it in vocabulary.items()}
    values |= {"general.name": "tiny", "general.alignment": 32, "split.count": 1, "split.no": 0}
    config = config_of(values | {"general.architecture": family}, path)
    shape = read_shape(config | {"vocab_size": len(_PIECES)})
    writer, rng = gguf.GGUFWriter(path, family), np.random.default_rng(0)
    for key, value in (values | dict(changes)).items():
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for name, size in tensor_sizes(shape).items():
        stored = gguf.GGMLQuantizationType[kind if len(size) == 2 else "F32"]
        numbers = gguf.quantize(rng.normal(0, 0.2, size).astype("f4"), stored)
        writer.add_tensor(gguf_name(name), numbers, raw_dtype=stored)
    if divisors is not None:
        writer.add_tensor("rope_freqs.weight", np.array(divisors, "f4"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
