"""A checkpoint of a model's true shape with random weights. Speed does not depend on values."""

import json
import math
import shutil
from collections.abc import Callable
from pathlib import Path

import tokenizers
import torch
from safetensors.torch import save_file

from foretype_inference.api import ForetypeError
from foretype_inference.model import files
from foretype_inference.model.presets import Config
from foretype_inference.model.shape import read_shape
from foretype_inference.model.tensor_names import stored_place
from foretype_inference.model.weights import tensor_sizes

_BLOCK = 1_000_003  # random numbers, tiled; a prime, so that rows do not repeat


def write_random_checkpoint(
    config: Config, folder: Path, progress: Callable[[float], None]
) -> None:
    """Write bfloat16 weights, one tensor a shard, and a tokenizer of single bytes."""
    shape = read_shape(config)
    assert shape, "our forward pass runs every preset"
    needed, free = 2 * shape.parameters, shutil.disk_usage(folder).free
    if needed > free:
        raise ForetypeError(
            f"The random checkpoint needs {needed / 1e9:.1f} GB in {folder}, and "
            f"{free / 1e9:.1f} GB is free; set TMPDIR to a folder that can hold it."
        )
    block = (0.02 * torch.randn(_BLOCK, generator=torch.Generator().manual_seed(0))).bfloat16()
    sizes, shards = {}, {}
    for name, size in tensor_sizes(shape).items():
        stored, _, parts = stored_place(shape, name)
        sizes[stored] = (parts * size[0], *size[1:])
    for index, (name, size) in enumerate(sizes.items()):
        progress(index / len(sizes))
        count = math.prod(size)
        values = block.roll(index).repeat(math.ceil(count / _BLOCK))[:count].view(size)
        shards[name] = f"model-{index + 1:05}-of-{len(sizes):05}.safetensors"
        save_file({name: values + 1 if "norm" in name else values}, folder / shards[name])
    (folder / files.INDEX).write_text(json.dumps({"metadata": {}, "weight_map": shards}))
    (folder / files.CONFIG).write_text(json.dumps(config))
    byte_tokenizer().save(str(folder / files.TOKENIZER))


def byte_tokenizer(size: int = 0) -> tokenizers.Tokenizer:
    """Numbers fill it up to `size`."""
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    alphabet += [f"{number:06}" for number in range(size - len(alphabet))]
    vocabulary = {piece: token for token, piece in enumerate(alphabet)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    return tokenizer
