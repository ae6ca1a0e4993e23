"""Puts a model on the CPU, if it fits the memory that is free."""

from dataclasses import replace

import psutil

from foretype_inference.api import ForetypeError, ModelOptions, StateListener
from foretype_inference.kernels.choose import cpu_kernels
from foretype_inference.model import files
from foretype_inference.model.hub import Located
from foretype_inference.model.limits import settle_limits
from foretype_inference.model.loaded import Loaded, load_with
from foretype_inference.model.presets import Config
from foretype_inference.model.shape import read_shape
from foretype_inference.model.transformer import cache_bytes

BYTES_PER_WEIGHT = {"float32": 4, "bfloat16": 2, "int8": 34 / 32, "int4": 19 / 32}
CACHE_MEMORY = 1400 * 2**20  # two caches for CodeLlama-7B at the default budget


def check_unquantized(config: Config) -> None:
    if config.get("quantization_config"):
        raise ForetypeError("The model is already quantized; name its original checkpoint.")


def parameters_of(config: Config) -> int:
    if shape := read_shape(config):
        return shape.parameters
    from foretype_inference.model.stock import count_parameters

    return count_parameters(config)


class Processor:
    def __init__(self, options: ModelOptions) -> None:
        self._options = options
        self._chosen = cpu_kernels(options)

    def check_fits(self, config: Config) -> None:
        check_unquantized(config)
        weights, cache = self._weights(config), 0
        if shape := read_shape(config):
            limits = settle_limits(self._options, None if shape.window else shape.positions)
            cache = cache_bytes(shape, weights, limits.context, self._chosen.kernels.chunk)
        needed = parameters_of(config) * BYTES_PER_WEIGHT[weights] + cache
        if needed > (free := psutil.virtual_memory().available):
            raise ForetypeError(
                f"The model needs {needed / 1e9:.1f} GB of memory with {weights} weights, and "
                f"{free / 1e9:.1f} GB is free; "
                "choose a smaller --model, --weights or --token-budget."
            )

    def load(self, located: Located, report: StateListener) -> Loaded:
        chosen, config = self._chosen, files.read_json(located.path / files.CONFIG)
        self.check_fits(config)
        weights = self._weights(config)
        loaded = load_with(chosen.kernels, weights, chosen.threads, located, self._options, report)
        # Other programs get the rest.
        cache_memory = min(CACHE_MEMORY, psutil.virtual_memory().available // 4)
        notes = loaded.notes + (chosen.notes if read_shape(config) else ())
        return replace(loaded, cache_memory=cache_memory, notes=notes)

    def _weights(self, config: Config) -> str:
        """transformers' classes take no quantized weights."""
        weights = self._chosen.kernels.weights
        return "float32" if "int" in weights and not read_shape(config) else weights
