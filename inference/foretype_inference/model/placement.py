"""Puts a model on the CPU, if it fits the memory that is free."""

from dataclasses import replace

import psutil

from foretype_inference.api import ForetypeError, ModelOptions, StateListener
from foretype_inference.kernels.choose import CPU_CHUNK, cpu_kernels, native_set
from foretype_inference.model.checkpoint import Checkpoint
from foretype_inference.model.hub import Located
from foretype_inference.model.int4 import is_rounded
from foretype_inference.model.limits import settle_limits
from foretype_inference.model.loaded import Loaded, load_with
from foretype_inference.model.presets import ROUNDED_SHARE, Config
from foretype_inference.model.shape import read_shape
from foretype_inference.model.transformer import cache_bytes

BYTES_PER_WEIGHT = {"float32": 4, "bfloat16": 2, "int8": 34 / 32, "int4": 20 / 32}
CACHE_MEMORY = 1400 * 2**20  # two caches for CodeLlama-7B at the default budget
_NO_KERNELS = (
    "The slower torch path is in use, in float32, because the native kernels were not built; "
    "install a C compiler, then install Foretype again."
)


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

    def check_fits(self, config: Config) -> None:
        check_unquantized(config)
        weights, cache = self._weights(config), 0
        if shape := read_shape(config):
            limits = settle_limits(self._options, None if shape.window else shape.positions)
            cache = cache_bytes(shape, weights, limits.context, self._options.chunk or CPU_CHUNK)
        each = BYTES_PER_WEIGHT[weights]
        if weights == "int4" and is_rounded(config):
            each = BYTES_PER_WEIGHT["int8"] - config[ROUNDED_SHARE] * 14 / 32
        needed = parameters_of(config) * each + cache
        if needed > (free := psutil.virtual_memory().available):
            raise ForetypeError(
                f"The model needs {needed / 1e9:.1f} GB of memory with {weights} weights, and "
                f"{free / 1e9:.1f} GB is free; "
                "choose a smaller --model, --weights or --token-budget."
            )

    def load(self, found: tuple[Located, Checkpoint], report: StateListener) -> Loaded:
        options, config = self._options, found[1].config
        self.check_fits(config)
        weights = self._weights(config)
        chosen = cpu_kernels(options, weights)
        loaded = load_with(chosen.kernels, weights, chosen.threads, found, options, report)
        # Other programs get the rest.
        cache_memory = min(CACHE_MEMORY, psutil.virtual_memory().available // 4)
        notes = loaded.notes + chosen.notes
        if found[1].shape and weights == "float32" != options.weights:
            notes += (_NO_KERNELS,)
        return replace(loaded, cache_memory=cache_memory, notes=notes)

    def _weights(self, config: Config) -> str:
        """Only the native kernels take quantized weights."""
        if (asked := self._options.weights) in ("float32", "bfloat16"):
            return asked
        if not (native_set() and read_shape(config)):
            return "float32"
        return asked if asked != "auto" else "int4" if is_rounded(config) else "int8"
