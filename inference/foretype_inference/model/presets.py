"""Short names for well-known models."""

from dataclasses import dataclass
from typing import Any

Config = dict[str, Any]  # the contents of a config.json
# In a GGUF file's config: the share of its weights that have 4 bits, and can stay as they are.
ROUNDED_SHARE = "rounded_share"


@dataclass(frozen=True)
class Preset:
    hub_id: str
    format: str
    config: Config  # the model's true shape, for benchmarks that run without its weights


_QWEN: Config = {
    "architectures": ["Qwen2ForCausalLM"],
    "model_type": "qwen2",
    "num_key_value_heads": 2,
    "vocab_size": 151936,
    "rope_theta": 1e6,
    "rms_norm_eps": 1e-6,
    "max_position_embeddings": 32768,
    "tie_word_embeddings": True,
    "use_sliding_window": False,
}

PRESETS: dict[str, Preset] = {
    "smollm2-135m": Preset(
        "HuggingFaceTB/SmolLM2-135M",
        "prefix",
        {
            "architectures": ["LlamaForCausalLM"],
            "model_type": "llama",
            "num_hidden_layers": 30,
            "hidden_size": 576,
            "num_attention_heads": 9,
            "num_key_value_heads": 3,
            "intermediate_size": 1536,
            "vocab_size": 49152,
            "rope_theta": 1e5,
            "rms_norm_eps": 1e-5,
            "max_position_embeddings": 8192,
            "tie_word_embeddings": True,
        },
    ),
    "granite-350m": Preset(
        "ibm-granite/granite-4.0-350m",
        "granite",
        {
            "architectures": ["GraniteMoeHybridForCausalLM"],
            "model_type": "granitemoehybrid",
            "num_hidden_layers": 28,
            "layer_types": ["attention"] * 28,
            "num_local_experts": 0,
            "position_embedding_type": "rope",
            "hidden_size": 1024,
            "num_attention_heads": 16,
            "num_key_value_heads": 4,
            "shared_intermediate_size": 2048,
            "vocab_size": 100352,
            "rope_theta": 1e7,
            "rms_norm_eps": 1e-5,
            "max_position_embeddings": 32768,
            "tie_word_embeddings": True,
            "embedding_multiplier": 12,
            "attention_multiplier": 1 / 64,
            "residual_multiplier": 0.263,
            "logits_scaling": 4,
        },
    ),
    "qwen2.5-coder-0.5b": Preset(
        "Qwen/Qwen2.5-Coder-0.5B",
        "qwen",
        {
            **_QWEN,
            "num_hidden_layers": 24,
            "hidden_size": 896,
            "num_attention_heads": 14,
            "intermediate_size": 4864,
        },
    ),
    "qwen2.5-coder-1.5b": Preset(
        "Qwen/Qwen2.5-Coder-1.5B",
        "qwen",
        {
            **_QWEN,
            "num_hidden_layers": 28,
            "hidden_size": 1536,
            "num_attention_heads": 12,
            "intermediate_size": 8960,
        },
    ),
    "codellama-7b": Preset(
        "codellama/CodeLlama-7b-hf",
        "codellama",
        {
            "architectures": ["LlamaForCausalLM"],
            "model_type": "llama",
            "num_hidden_layers": 32,
            "hidden_size": 4096,
            "num_attention_heads": 32,
            "num_key_value_heads": 32,
            "intermediate_size": 11008,
            "vocab_size": 32016,
            "rope_theta": 1e6,
            "rms_norm_eps": 1e-5,
            "max_position_embeddings": 16384,
            "tie_word_embeddings": False,
        },
    ),
    "mistral-7b": Preset(
        "mistralai/Mistral-7B-v0.1",
        "mistral",
        {
            "architectures": ["MistralForCausalLM"],
            "model_type": "mistral",
            "num_hidden_layers": 32,
            "hidden_size": 4096,
            "num_attention_heads": 32,
            "num_key_value_heads": 8,
            "intermediate_size": 14336,
            "vocab_size": 32000,
            "rope_theta": 1e4,
            "rms_norm_eps": 1e-5,
            "max_position_embeddings": 32768,
            "sliding_window": 4096,
            "tie_word_embeddings": False,
        },
    ),
}

CPU_DEFAULT = "qwen2.5-coder-0.5b"
GPU_DEFAULT = "qwen2.5-coder-1.5b"
FALLBACKS = ("granite-350m", "smollm2-135m")  # by preference: Granite sees the suffix
