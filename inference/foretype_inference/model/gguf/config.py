"""A GGUF file's metadata as the config.json of the same model."""

from typing import Any

import numpy as np

from foretype_inference.api import ForetypeError
from foretype_inference.model.families import FAMILIES
from foretype_inference.model.presets import Config

_KEYS = {
    "num_hidden_layers": "block_count",
    "hidden_size": "embedding_length",
    "intermediate_size": "feed_forward_length",
    "max_position_embeddings": "context_length",
    "num_attention_heads": "attention.head_count",
    "num_key_value_heads": "attention.head_count_kv",
    "head_dim": "attention.key_length",
    "sliding_window": "attention.sliding_window",
    "rms_norm_eps": "attention.layer_norm_rms_epsilon",
    "norm_epsilon": "attention.layer_norm_epsilon",
    "rope_theta": "rope.freq_base",
    "embedding_multiplier": "embedding_scale",
    "attention_multiplier": "attention.scale",
    "residual_multiplier": "residual_scale",
    "logits_scaling": "logit_scale",
}


def config_of(values: dict[str, Any], name: object) -> Config:
    """Less what only the tensors tell. Refuses what the forward pass would get wrong."""
    family = str(values.get("general.architecture"))
    if family not in FAMILIES or not FAMILIES[family].gguf_pairs:
        known = ", ".join(key for key, it in FAMILIES.items() if it.gguf_pairs)
        raise ForetypeError(
            f"{name} has the architecture {family[:40]!r}, and of GGUF files Foretype runs {known}."
        )
    own = {
        key.removeprefix(f"{family}."): _for_all_layers(value)
        for key, value in values.items()
        if key.startswith(f"{family}.")
    }
    factor = own.get("rope.scaling.factor") or own.get("rope.scale_linear") or 1
    scaling = str(own.get("rope.scaling.type", "linear"))
    obstacles = {
        "experts": own.get("expert_count"),
        f"the rotary scaling {scaling[:40]!r}": scaling not in ("none", "linear"),
        "no rotary positions": family == "granite" and own.get("rope.scaling.finetuned") is False,
    }
    if obstacle := next((words for words, is_there in obstacles.items() if is_there), None):
        raise ForetypeError(f"{name} has {obstacle}, which Foretype does not run from a GGUF file.")
    config: Config = {"num_key_value_heads": None, "head_dim": None}  # not transformers' defaults
    config |= {key: own[there] for key, there in _KEYS.items() if there in own}
    if scaling == "linear" and factor != 1:
        config["rope_scaling"] = {"rope_type": "linear", "factor": factor}
    is_mellum = str(values.get("tokenizer.ggml.pre")) == "mellum"
    return config | {
        "model_type": family,
        # The pre-tokenizer tells Mellum from StarCoder, whose markers it has.
        "_name_or_path": f"{values.get('general.name', '')}{' mellum' * is_mellum}",
        "rotated_size": own.get("rope.dimension_count"),
    }


def _for_all_layers(value: Any) -> Any:
    """Some files list a size once for each layer. Any other list is of no use here."""
    if isinstance(value, np.ndarray):
        return value[0].item() if len(value) and (value == value[0]).all() else "a list"
    return "a list" if isinstance(value, list) else value
