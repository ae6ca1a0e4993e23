"""How each family that our forward pass runs differs from Llama. A new one is a new record."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from foretype_inference.model.presets import Config


@dataclass(frozen=True)
class Family:
    # What transformers assumes where a key is missing. A key that is null is not missing.
    defaults: Config
    # The only values of these keys that the forward pass runs; for a list, of each of its items.
    requires: Mapping[str, tuple[object, ...]] = field(default_factory=dict)
    qkv_bias: bool = False
    windows: Literal["none", "every layer", "on request"] = "none"
    multipliers: bool = False  # whether the config has Granite's four scalars
    inner_key: str = "intermediate_size"
    # By Llama's name, the modules that are stored under another. Those that share one are stacked.
    stored_as: Mapping[str, str] = field(default_factory=dict)

    def runs(self, config: Config) -> bool:
        for key, allowed in {"hidden_act": ("silu",), **self.requires}.items():
            value = ({"hidden_act": "silu"} | self.defaults | config).get(key)
            if any(item not in allowed for item in (value if isinstance(value, list) else [value])):
                return False
        return True


_NO_BIAS = dict.fromkeys(("attention_bias", "mlp_bias"), (None, False))

FAMILIES = {
    "llama": Family({"max_position_embeddings": 2048}, _NO_BIAS),
    "mistral": Family(
        {"max_position_embeddings": 131072, "num_key_value_heads": 8, "sliding_window": 4096},
        windows="every layer",
    ),
    "qwen2": Family(
        {
            "max_position_embeddings": 32768,
            "num_key_value_heads": 32,
            "sliding_window": 4096,
            "max_window_layers": 28,
        },
        qkv_bias=True,
        windows="on request",
    ),
    "granite": Family({"max_position_embeddings": 2048}, _NO_BIAS, multipliers=True),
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
