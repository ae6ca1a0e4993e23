"""GGUF files of each family and kind of weights, against transformers."""

import json
import subprocess
import sys

import gguf
import pytest
import torch

from foretype_inference.api import ForetypeError
from foretype_inference.model.checkpoint import open_checkpoint
from foretype_inference.model.int4 import narrow_rows
from foretype_inference.model.packed_file import packed_path
from foretype_inference.model.presets import PRESETS
from foretype_inference.model.shape import read_shape
from foretype_inference.model.tensor_names import gguf_name
from foretype_inference.model.weights import tensor_sizes
from support.gguf_files import llama_tool, write_gguf
from support.kernel_sets import (
    KERNEL_SETS,
    NATIVE_SETS,
    error,
    logits_of,
    model_on,
    random_tokens,
    reference_logits,
    tolerance,
)

TOKENS = random_tokens(40)
SCALARS = {"embedding_multiplier": 3, "attention_multiplier": 0.15, "residual_multiplier": 0.4}
WIDE = {"hidden_size": 256, "intermediate_size": 512}  # the K types have blocks of 256


def as_granite(writer):
    keys = writer.kv_data[0]
    for key in list(keys):
        keys[key.replace("llama.", "granite.")] = keys.pop(key)
    writer.arch = "granite"
    writer.add_architecture()
    writer.add_embedding_scale(3)
    writer.add_attention_scale(0.15)
    writer.add_residual_scale(0.4)
    writer.add_logit_scale(2)
    writer.add_head_count_kv([2, 2])  # as llama.cpp writes Granite 4's


@pytest.mark.parametrize(
    ("family", "config", "edit"),
    [
        ("llama", {"head_dim": 40}, None),
        ("qwen2", {"tie_word_embeddings": True}, None),
        ("qwen3", {"head_dim": 24}, None),
        ("starcoder2", {}, None),
        ("granite", SCALARS | {"logits_scaling": 2}, as_granite),
    ],
)
def test_each_family_agrees_with_transformers(saved, tmp_path, family, config, edit):
    model, folder = saved(family, **config)
    path = write_gguf(folder, tmp_path / "a.gguf", edit=edit)
    checkpoint = open_checkpoint(path)
    assert checkpoint.config["model_type"] == family
    architecture = gguf.MODEL_ARCH[family.upper()]
    theirs = gguf.get_tensor_name_map(architecture, 2).get_name
    for name in tensor_sizes(checkpoint.shape):
        assert gguf_name(name) == theirs(name, try_suffixes=(".weight", ".bias"))
    for kernel_set in KERNEL_SETS[:2]:
        found = error(
            logits_of(model_on(kernel_set, path), TOKENS), reference_logits(model, TOKENS)
        )
        assert found < tolerance(kernel_set) + 0.005


def test_scaled_rotary_positions_are_read(saved, tmp_path):
    def scale(writer):
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(4)

    _, folder = saved()
    plain = open_checkpoint(write_gguf(folder, tmp_path / "a.gguf")).shape.frequencies
    scaled = open_checkpoint(write_gguf(folder, tmp_path / "b.gguf", edit=scale)).shape.frequencies
    assert scaled == tuple(it / 4 for it in plain)


@pytest.fixture(scope="module")
def wide(saved, tmp_path_factory):
    model, folder = saved(**WIDE)
    return model, write_gguf(folder, tmp_path_factory.mktemp("wide") / "a.gguf")


@pytest.mark.parametrize(
    ("kind", "weights", "rounding"),
    [
        ("BF16", "int8", 0.003),
        ("Q8_0", "int8", 0.007),
        ("Q6_K", "int8", 0.025),
        ("Q5_0", "int8", 0.05),
        ("Q5_K_M", "int8", 0.05),
        ("Q4_0", "int4", 0.1),
        ("Q4_K_M", "int4", 0.1),
        ("Q3_K_S", "int8", 0.2),
        ("Q2_K", "int8", 0.35),
    ],
)
def test_a_quantized_file_loses_little_more(wide, tmp_path, kind, weights, rounding):
    model, whole = wide
    llama_tool("llama-quantize", whole, path := tmp_path / "a.gguf", kind, 1)
    exact = logits_of(model_on("torch", path), TOKENS)
    checkpoint = open_checkpoint(path)
    for name, weight in model.named_parameters():
        read = checkpoint.tensor(name, tuple(weight.shape)).whole()
        assert error(read.flatten(), weight.flatten()) < rounding, name
    for kernel_set in NATIVE_SETS:
        ours = model_on(kernel_set, path, weights="auto")
        assert ours.kernels.weights == weights
        assert error(logits_of(ours, TOKENS), exact) < tolerance(kernel_set)
    if weights == "int4":
        assert packed_path(path, weights).stat().st_size < 1.25 * path.stat().st_size


def test_a_split_file_is_the_same_model(wide, tmp_path):
    llama_tool("llama-gguf-split", "--split-max-tensors", 8, wide[1], tmp_path / "a")
    first, second, third = sorted(tmp_path.glob("*.gguf"))
    split, whole = (logits_of(model_on("torch", it), TOKENS) for it in (first, wide[1]))
    assert torch.equal(split, whole)
    with pytest.raises(ForetypeError, match="part 2 of 3; name the first"):
        open_checkpoint(second)
    third.unlink()
    with pytest.raises(ForetypeError, match=f"{third.name} is missing"):
        open_checkpoint(first)


@pytest.mark.parametrize(("preset", "megabytes"), [("granite-350m", 233.5), ("codellama-7b", 4081)])
def test_int4_takes_what_q4_k_m_takes(preset, megabytes):
    """These are the sizes of llama.cpp's files, less their vocabularies."""
    shape = read_shape(PRESETS[preset].config)
    columns = {"down": shape.inner, "attention_out": shape.heads.query * shape.heads.size}
    narrow = sum(
        len(rows) * columns.get(key.rpartition(".")[2], shape.hidden)
        for key, rows in narrow_rows(shape).items()
    )
    assert 0.99 * megabytes < (8.5 * shape.parameters - 4 * narrow) / 8e6 <= megabytes


@pytest.mark.parametrize("kernel_set", NATIVE_SETS[:1])
@pytest.mark.parametrize("is_gguf", [False, True])
def test_the_native_worker_imports_no_heavy_library(kernel_set, saved, tmp_path, is_gguf):
    _, folder = saved()
    code = """
import json, sys
import foretype_inference.worker.__main__
from foretype_inference.api import ModelOptions, Request
from foretype_inference.engine.engine import load_engine
engine = load_engine(ModelOptions(sys.argv[1], context=64), lambda state: None)
list(engine.answer(Request("a.py", "x = 1\\n" * 20, "", max_tokens=80)))
print(json.dumps(list(sys.modules)))
"""
    model = write_gguf(folder, tmp_path / "a.gguf") if is_gguf else folder
    imported = json.loads(subprocess.check_output([sys.executable, "-c", code, model]))
    assert "numpy" in imported
    assert {"torch", "transformers", "httpx", "gguf"}.isdisjoint(imported)
