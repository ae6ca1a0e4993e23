"""Reads a config.json as transformers does, for the architectures that our forward pass runs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from foretype_inference.api import ForetypeError
from foretype_inference.kernels.interface import Heads
from foretype_inference.model.families import FAMILIES, Family, Traits
from foretype_inference.model.presets import Config

_LARGEST_HEAD = 256
_MOST_LAYERS = 1000


@dataclass(frozen=True)
class Shape:
    layers: int
    hidden: int
    inner: int
    vocabulary: int
    heads: Heads
    windows: tuple[int | None, ...]  # for each layer
    frequencies: tuple[float, ...]  # radians a position, for each rotary pair
    epsilon: float
    positions: int  # the context that the model was trained for
    tied: bool
    traits: Traits
    stored_as: Mapping[str, str] = field(default_factory=dict)  # see `Family`
    gains: Mapping[str, float] = field(default_factory=dict)  # what a module is multiplied by

    @property
    def window(self) -> int | None:
        """How far back any layer looks, if none looks all the way."""
        return None if None in self.windows else self.windows[0]

    @property
    def parameters(self) -> int:
        attention = 2 * (self.heads.query + self.heads.key_value) * self.heads.size
        mlp = (2 + self.traits.is_gated) * self.inner
        tables = self.vocabulary * (1 if self.tied else 2)
        return self.hidden * (self.layers * (attention + mlp) + tables)

    @property
    def cached_numbers(self) -> int:
        """How many numbers the cache holds for each token."""
        return 2 * self.layers * self.heads.key_value * self.heads.size


def read_shape(config: Config) -> Shape | None:
    """None for what the forward pass cannot run."""
    family = FAMILIES.get(str(config.get("model_type")))
    if family is None or not family.runs(config):
        return None
    try:
        return _read(family, family.defaults | config)
    except (ArithmeticError, AttributeError, TypeError, ValueError) as error:
        raise ForetypeError(f"The model's config.json is damaged: {error}.") from error


def _count(config: Config, key: str, default: int | None = None) -> int:
    value = default if config.get(key) is None else config[key]
    if type(value) is not int or not 0 < value < 2**31:
        raise ValueError(f"{key} must be a positive whole number, not {value!r}")
    return value


def _positive(config: Config, key: str, default: float | None = None) -> float:
    value = config.get(key, default)
    if not isinstance(value, int | float) or not 0 < value < math.inf:
        raise ValueError(f"{key} must be a positive number, not {value!r}")
    return float(value)


def _read(family: Family, config: Config) -> Shape | None:
    layers, hidden = _count(config, "num_hidden_layers"), _count(config, "hidden_size")
    if layers > _MOST_LAYERS:
        raise ValueError(f"it has {layers} layers, and the most is {_MOST_LAYERS}")
    queries = _count(config, "num_attention_heads")
    heads = Heads(
        queries,
        _count(config, "num_key_value_heads", queries),
        _count(config, "head_dim", hidden // queries),
    )
    if heads.query % heads.key_value or heads.size % 2:
        raise ValueError("its numbers of heads and their size do not fit together")
    frequencies = _frequencies(config, heads.size) if heads.size <= _LARGEST_HEAD else None
    if frequencies is None:
        return None
    return Shape(
        layers=layers,
        hidden=hidden,
        inner=_count(config, family.inner_key),
        vocabulary=_count(config, "vocab_size"),
        heads=heads,
        windows=_windows(family, config, layers),
        frequencies=frequencies,
        epsilon=_positive(config, family.epsilon_key, 1e-6),
        positions=_count(config, "max_position_embeddings"),
        tied=bool(config.get("tie_word_embeddings")),
        traits=family.traits,
        stored_as=family.stored_as,
        gains=_gains(config, heads) if family.multipliers else {},
    )


def _gains(config: Config, heads: Heads) -> dict[str, float]:
    """Granite's scalars, each moved into the weights before it, so that no kernel sees them."""
    embedding, attention, residual = (
        _positive(config, f"{name}_multiplier", 1)
        for name in ("embedding", "attention", "residual")
    )
    head = embedding if config.get("tie_word_embeddings") else 1  # a tied head shares that gain
    return {
        "embed_tokens": embedding,
        "self_attn.q_proj": attention * math.sqrt(heads.size),
        "self_attn.o_proj": residual,
        "mlp.down_proj": residual,
        "norm": 1 / (head * _positive(config, "logits_scaling", 1)),
    }


def _windows(family: Family, config: Config, layers: int) -> tuple[int | None, ...]:
    on_request = family.windows == "on request"
    slides = family.windows == "every layer" or (on_request and config.get("use_sliding_window"))
    if not slides or config["sliding_window"] is None:
        return (None,) * layers
    window = _count(config, "sliding_window")
    if kinds := config.get("layer_types"):
        pairs = zip(kinds, range(layers), strict=True)
        return tuple(window if kind == "sliding_attention" else None for kind, _ in pairs)
    first = config["max_window_layers"] if on_request else 0
    return tuple(window if i >= first else None for i in range(layers))


def _frequencies(config: Config, head_size: int) -> tuple[float, ...] | None:
    # transformers 5 writes rope_parameters; older configs have rope_theta and rope_scaling.
    rope: dict[str, Any] = config.get("rope_scaling") or config.get("rope_parameters") or {}
    theta = _positive(config | rope, "rope_theta", 1e4)
    plain = [math.pow(theta, -i / head_size) for i in range(0, head_size, 2)]
    match rope.get("rope_type", rope.get("type", "default")):
        case "default":
            return tuple(plain)
        case "linear":
            return tuple(frequency / _positive(rope, "factor") for frequency in plain)
        case "llama3":
            return tuple(_stretch_slow_pairs(frequency, rope) for frequency in plain)
        case "divisors":  # a GGUF file has them worked out
            return tuple(it / float(by) for it, by in zip(plain, rope["divisors"], strict=True))
    return None


def _stretch_slow_pairs(frequency: float, rope: dict[str, Any]) -> float:
    turns = _positive(rope, "original_max_position_embeddings") * frequency / math.tau
    low, high = _positive(rope, "low_freq_factor"), _positive(rope, "high_freq_factor")
    kept = min(1.0, max(0.0, (turns - low) / (high - low)))
    return frequency * (kept + (1 - kept) / _positive(rope, "factor"))
