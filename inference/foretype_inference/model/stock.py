"""Any other causal model, run by transformers' own class behind the engine's interface."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import transformers
from torch import Tensor
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from foretype_inference.api import ForetypeError
from foretype_inference.kernels.interface import Floats
from foretype_inference.model import files
from foretype_inference.model.presets import Config

_LENGTH_KEYS = ("max_seq_len", "max_position_embeddings")  # the first is MPT's


class StockCache:
    """Positions are transformers' business, so a slide cuts the tokens and reads them again."""

    def __init__(self, context: int) -> None:
        self.tokens: list[int] = []
        self.past = DynamicCache()  # with no config, every layer keeps every token
        self._context = context

    @property
    def room(self) -> int:
        return self._context - len(self.tokens)

    def reusable(self, count: int) -> int:
        return min(count, self.past.get_seq_length())

    def rewind(self, count: int) -> int:
        del self.tokens[count:]
        self._forget_from(count)
        return len(self.tokens)

    def slide(self, keep: int, discard: int) -> None:
        del self.tokens[keep : keep + discard]
        self._forget_from(keep)

    def copy_from(self, other: Self, count: int) -> None:
        self.rewind(0)
        if count:
            self.tokens = other.tokens[:count]
            for index, layer in enumerate(other.past.layers):
                assert isinstance(layer, DynamicLayer)
                assert layer.keys is not None and layer.values is not None
                self.past.update(layer.keys[..., :count, :], layer.values[..., :count, :], index)

    def _forget_from(self, count: int) -> None:
        if not count:
            self.past = DynamicCache()
        elif (surplus := self.past.get_seq_length() - count) > 0:
            self.past.crop(-surplus)


class StockModel:
    def __init__(self, module: Any, chunk: int) -> None:
        self._module = module
        self.device: torch.device = module.device
        self.chunk = chunk
        config = module.config.get_text_config()
        self.positions: int | None = next(
            (getattr(config, key) for key in _LENGTH_KEYS if hasattr(config, key)), None
        )
        parameters = inspect.signature(module.forward).parameters
        self._trims_logits = "logits_to_keep" in parameters
        # transformers is renaming this argument within the releases that we support.
        self._cache_name = "cache" if "cache" in parameters else "past_key_values"
        probe = module(torch.zeros(1, 1, dtype=torch.int64, device=self.device), use_cache=True)
        self.vocabulary: int = probe.logits.shape[-1]
        layers: list[Any] = next(
            (part.layers for part in probe.values() if isinstance(part, DynamicCache)), []
        )
        # A recurrent state cannot rewind, so such a model reads its whole context at each step.
        kinds = {type(layer) for layer in layers}
        self._caches = bool(kinds) and kinds <= {DynamicLayer, DynamicSlidingWindowLayer}
        self._token_bytes = (
            sum(layer.keys.nbytes + layer.values.nbytes for layer in layers) if self._caches else 1
        )

    def cache_bytes(self, context: int) -> int:
        return context * self._token_bytes

    def new_cache(self, context: int) -> StockCache:
        return StockCache(context)

    def forward(self, tokens: Sequence[int], cache: StockCache, outputs: int) -> Floats:
        if not outputs and not self._caches:
            cache.tokens.extend(tokens)
            return np.empty((0, self.vocabulary), np.float32)
        unread = [*cache.tokens[cache.past.get_seq_length() :], *tokens]
        extras: dict[str, Any] = {self._cache_name: cache.past} if self._caches else {}
        if self._trims_logits:
            extras["logits_to_keep"] = max(1, outputs)
        ids = torch.tensor([unread], device=self.device)
        logits: Tensor = self._module(ids, use_cache=self._caches, **extras).logits[0]
        cache.tokens.extend(tokens)
        return logits[len(logits) - outputs :].float().cpu().numpy()


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except (ForetypeError, MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # transformers raises every kind
        if "allocate memory" in str(error):
            raise MemoryError from error
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise ForetypeError(f"{what} ({cause}).") from error


def count_parameters(config: Config) -> int:
    """The model's size, from its config alone. Refuses what transformers cannot run."""
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    if "model_type" not in config:
        raise ForetypeError("The model's config.json is damaged: it has no model_type.")
    family = str(config["model_type"])
    if (
        family not in transformers.CONFIG_MAPPING
        or transformers.CONFIG_MAPPING[family] not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    ):
        raise ForetypeError(
            f"transformers has no causal language model of type {family!r}, "
            "and Foretype never runs a checkpoint's own code."
        )
    with _explained("The model's config.json is damaged"), torch.device("meta"):
        factory: Any = transformers.AutoModelForCausalLM
        return int(factory.from_config(_settings(config), trust_remote_code=False).num_parameters())


def _settings(config: Config) -> Any:
    return transformers.CONFIG_MAPPING[config["model_type"]].from_dict(dict(config))


def load_stock(folder: Path, device: torch.device, dtype: torch.dtype, chunk: int) -> StockModel:
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    damaged = f"The checkpoint in {folder} is damaged"
    with _explained(damaged):
        factory: Any = transformers.AutoModelForCausalLM
        module, found = factory.from_pretrained(
            folder,
            config=_settings(files.read_json(folder / files.CONFIG)),
            dtype=dtype,
            use_safetensors=True,
            trust_remote_code=False,
            local_files_only=True,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # so that we can name the tensor, below
        )
    # transformers would fill the gap with random numbers and carry on.
    if missing := sorted(found["missing_keys"]):
        raise ForetypeError(f"{damaged}: it has no tensor {missing[0]}.")
    if mismatched := sorted(found["mismatched_keys"]):
        name, size, needed = mismatched[0]
        raise ForetypeError(
            f"{damaged}: {name} is {tuple(size)}, but its config needs {tuple(needed)}."
        )
    for name, weight in module.requires_grad_(False).named_parameters():
        if weight.numel() and not all(end.isfinite() for end in weight.aminmax()):
            raise ForetypeError(f"{damaged}: {name} holds numbers that are not finite.")
    return StockModel(module.to(device).eval(), chunk)
