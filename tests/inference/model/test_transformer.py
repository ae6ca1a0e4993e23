"""Our forward pass against transformers, which reads the same folder."""

import pytest
import torch
from transformers import AutoModelForCausalLM

from foretype_inference.model.files import read_json
from foretype_inference.model.presets import PRESETS
from foretype_inference.model.shape import read_shape
from foretype_inference.prompt.tokenizer import Tokenizer
from support.checkpoints import edit_config, save_checkpoint, tiny_model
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
from support.tokenizers import code_sample

LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
LINEAR = {"rope_type": "linear", "factor": 4.0}
SLIDING = {"use_sliding_window": True, "sliding_window": 7}
KINDS = ["sliding_attention", "full_attention"]
SCALARS = {
    "embedding_multiplier": 3,
    "attention_multiplier": 0.15,
    "residual_multiplier": 0.4,
    "logits_scaling": 2,
}
GRANITE_4 = {
    "num_local_experts": 0,
    "position_embedding_type": "rope",
    "shared_intermediate_size": 80,
    "layer_types": ["attention"] * 2,
}
# The family, what shapes its tensors, and what its config.json then says.
CASES = {
    "llama": ("llama", {}, {}),
    "tied": ("llama", {"tie_word_embeddings": True}, {}),
    "one key head": ("llama", {"num_key_value_heads": 1}, {}),
    "null key heads": ("llama", {"num_key_value_heads": 4}, {"num_key_value_heads": None}),
    "wide heads": ("llama", {"head_dim": 40}, {}),
    "large epsilon": ("llama", {}, {"rms_norm_eps": 0.01}),
    "old theta": ("llama", {}, {"rope_theta": 1e6, "rope_scaling": None}),
    "new theta": ("llama", {}, {"rope_parameters": {"rope_type": "default", "rope_theta": 1e6}}),
    "old linear": (
        "llama",
        {},
        {"rope_theta": 1e5, "rope_scaling": {"type": "linear", "factor": 4}},
    ),
    "new linear": ("llama", {}, {"rope_parameters": LINEAR | {"rope_theta": 1e5}}),
    "old llama3": ("llama", {}, {"rope_theta": 500.0, "rope_scaling": LLAMA3}),
    "new llama3": ("llama", {}, {"rope_parameters": LLAMA3 | {"rope_theta": 500.0}}),
    "mistral": ("mistral", {}, {"sliding_window": 7}),
    "null window": ("mistral", {}, {"sliding_window": None}),
    "mistral's layer types": ("mistral", {}, {"sliding_window": 7, "layer_types": KINDS}),
    "qwen2": ("qwen2", {}, {}),
    "tied qwen2": ("qwen2", {"tie_word_embeddings": True}, {}),
    "unused window": ("qwen2", {}, {"sliding_window": 7, "max_window_layers": 0}),
    "window in late layers": ("qwen2", {}, SLIDING | {"max_window_layers": 1}),
    "window in every layer": ("qwen2", {}, SLIDING | {"max_window_layers": 0}),
    "qwen2's layer types": ("qwen2", {}, SLIDING | {"layer_types": KINDS}),
    "qwen3": ("qwen3", {"head_dim": 24}, {}),
    "tied qwen3": ("qwen3", {"tie_word_embeddings": True}, {}),
    "starcoder2": ("starcoder2", {}, {"sliding_window": 7, "norm_epsilon": 0.01}),
    "untied starcoder2": ("starcoder2", {"tie_word_embeddings": False, "hidden_size": 72}, {}),
    "granite": ("granite", SCALARS, {}),
    "granite 4": ("granitemoehybrid", SCALARS | GRANITE_4, GRANITE_4),
    "tied granite 4": (
        "granitemoehybrid",
        SCALARS | GRANITE_4 | {"tie_word_embeddings": True},
        GRANITE_4,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_logits_agree_with_transformers(tmp_path, case):
    family, sizes, config = CASES[case]
    save_checkpoint(tiny_model(family, **sizes), tmp_path)
    edit_config(tmp_path, without=("rope_parameters", "layer_types"), **config)
    tokens = random_tokens(70)
    expected = reference_logits(AutoModelForCausalLM.from_pretrained(tmp_path), tokens)
    for kernel_set in KERNEL_SETS:
        actual = logits_of(model_on(kernel_set, tmp_path, chunk=32), tokens)
        assert error(actual, expected) < tolerance(kernel_set), kernel_set


@pytest.mark.parametrize(
    "change",
    [
        {"layer_types": ["attention", "mamba"]},
        {"layer_types": None},
        {"num_local_experts": 4},
        {"position_embedding_type": "nope"},
        {"attention_bias": True},
    ],
)
def test_a_granite_that_is_no_llama_is_left_to_transformers(change):
    config = PRESETS["granite-350m"].config
    assert read_shape(config)
    assert read_shape(config | change) is None


def test_a_missing_window_is_transformers_default(tmp_path):
    edit_config(save_checkpoint(tiny_model("mistral"), tmp_path), without=["sliding_window"])
    stock = AutoModelForCausalLM.from_pretrained(tmp_path)
    assert (
        read_shape(read_json(tmp_path / "config.json")).window
        == stock.config.sliding_window
        == 4096
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("kernel_set", KERNEL_SETS[:2])
def test_shards_give_what_one_file_gives(tmp_path, kernel_set, dtype):
    stock, tokens = tiny_model("qwen2").to(dtype), random_tokens(20)
    whole = save_checkpoint(stock, tmp_path / "whole")
    shards = save_checkpoint(stock, tmp_path / "shards", max_shard_size="20KB")
    assert len(list(shards.glob("*.safetensors"))) > 5
    logits = logits_of(model_on(kernel_set, shards), tokens)
    assert torch.equal(logits, logits_of(model_on(kernel_set, whole), tokens))
    exact = AutoModelForCausalLM.from_pretrained(whole, dtype=torch.float32)
    assert error(logits, reference_logits(exact, tokens)) < tolerance(kernel_set)


@pytest.mark.parametrize("kernel_set", NATIVE_SETS)
def test_int4_follows_transformers(tmp_path, kernel_set):
    stock, tokens = tiny_model("qwen2"), random_tokens(40)
    model = model_on(kernel_set, save_checkpoint(stock, tmp_path), weights="int4")
    assert (
        error(logits_of(model, tokens).flatten(), reference_logits(stock, tokens).flatten()) < 0.25
    )


def test_smollm2s_real_weights(smollm2):
    check_real_weights(smollm2)


def test_granites_real_weights(granite):
    check_real_weights(granite)


def check_real_weights(folder):
    tokens = Tokenizer.load(folder).encode(code_sample()[4000:6000])[:96]
    stock = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    expected = reference_logits(stock, tokens)
    del stock
    assert error(logits_of(model_on("torch", folder, chunk=50), tokens), expected) < 1e-3
    for kernel_set in NATIVE_SETS:
        actual = logits_of(model_on(kernel_set, folder), tokens).log_softmax(1)
        divergence = (expected.softmax(1) * (expected.log_softmax(1) - actual)).sum(1)
        # The first token's activations are huge and then cancel, which magnifies any rounding.
        assert divergence[1:].mean() < 0.004, kernel_set
