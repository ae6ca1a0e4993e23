"""How each family that our forward pass runs differs from Llama. A new one is a new record."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from foretype_inference.model.presets import Config


@dataclass(frozen=True)
class Traits:
    """How a layer differs from Llama's."""

    qkv_bias: bool = False
    other_biases: bool = False  # on every other product of the layer
    layer_norm: bool = False  # in place of RMS norm
    head_norms: bool = False  # on each query and key, before it is rotated
    is_gated: bool = True  # or else the MLP is one product and a GELU


@dataclass(frozen=True)
class Family:
    # What transformers assumes where a key is missing. A key that is null is not missing.
    defaults: Config
    # The only values of these keys that the forward pass runs; for a list, of each of its items.
    requires: Mapping[str, tuple[object, ...]] = field(default_factory=dict)
    traits: Traits = Traits()
    windows: Literal["none", "every layer", "on request"] = "none"
    multipliers: bool = False  # whether the config has Granite's four scalars
    inner_key: str = "intermediate_size"
    epsilon_key: str = "rms_norm_eps"
    # Which rows of a head rotate together in a GGUF file; None if no such file is read.
    gguf_pairs: Literal["neighbours", "halves", None] = None
    # By Llama's name, the modules that are stored under another. Those that share one are stacked.
    stored_as: Mapping[str, str] = field(default_factory=dict)

    def runs(self, config: Config) -> bool:
        for key, allowed in {"hidden_act": ("silu",), **self.requires}.items():
            value = ({"hidden_act": "silu"} | self.defaults | config).get(key)
            if any(item not in allowed for item in (value if isinstance(value, list) else [value])):
                return False
        return True


_NO_BIAS = dict.fromkeys(("attention_bias", "mlp_bias"), (None, False))
_QWEN = {
    "max_position_embeddings": 32768,
    "num_key_value_heads": 32,
    "sliding_window": 4096,
    "max_window_layers": 28,
}

FAMILIES = {
    "llama": Family({"max_position_embeddings": 2048}, _NO_BIAS, gguf_pairs="neighbours"),
    "mistral": Family(
        {"max_position_embeddings": 131072, "num_key_value_heads": 8, "sliding_window": 4096},
        windows="every layer",
    ),
    "qwen2": Family(_QWEN, traits=Traits(qkv_bias=True), windows="on request", gguf_pairs="halves"),
    "qwen3": Family(
        _QWEN | {"head_dim": 128},
        _NO_BIAS,
        Traits(head_norms=True),
        windows="on request",
        gguf_pairs="halves",
    ),
    "starcoder2": Family(
        {
            "max_position_embeddings": 4096,
            "num_key_value_heads": 2,
            "sliding_window": None,
            "norm_epsilon": 1e-5,
            "tie_word_embeddings": True,
            "hidden_act": "gelu_pytorch_tanh",
        },
        {"hidden_act": ("gelu_pytorch_tanh",), "use_bias": (None, True)},
        Traits(qkv_bias=True, other_biases=True, layer_norm=True, is_gated=False),
        windows="every layer",
        epsilon_key="norm_epsilon",
        stored_as={"mlp.up_proj": "mlp.c_fc", "mlp.down_proj": "mlp.c_proj"},
        gguf_pairs="halves",
    ),
    "granite": Family(
        {"max_position_embeddings": 2048}, _NO_BIAS, multipliers=True, gguf_pairs="neighbours"
    ),
    # Granite 4. Its checkpoints with Mamba layers, experts or no positions go to transformers.
    "granitemoehybrid": Family(
        {"max_position_embeddings": 2048, "num_local_experts": 8, "shared_intermediate_size": 1024},
        {
            **_NO_BIAS,
            "layer_types": ("attention", "full_attention"),
            "num_local_experts": (0,),
            "position_embedding_type": ("rope",),
        },
        multipliers=True,
        inner_key="shared_intermediate_size",
        stored_as={
            "mlp.gate_proj": "shared_mlp.input_linear",
            "mlp.up_proj": "shared_mlp.input_linear",
            "mlp.down_proj": "shared_mlp.output_linear",
        },
    ),
}
