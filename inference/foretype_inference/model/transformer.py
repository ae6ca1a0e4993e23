"""The forward pass of Llama and its relatives, on any kernel set."""

from collections.abc import Sequence

from foretype_inference.kernels.interface import Array, Floats, Kernels, Step
from foretype_inference.model.cache import SlidingCache
from foretype_inference.model.rotary import Rotary
from foretype_inference.model.shape import Shape
from foretype_inference.model.weights import ModelWeights

_AFFORDABLE_WINDOW = 4096


def cache_plan(shape: Shape, context: int, chunk: int, on_gpu: bool) -> tuple[int, int | None]:
    """A cache's slots, and the window that it slides by, if any.

    A window far beyond the context would never be reached, so it gets no memory. On a GPU, where
    unused slots cost memory too, that goes for any window beyond the context.
    """
    if shape.window and shape.window <= max(context, 0 if on_gpu else _AFFORDABLE_WINDOW):
        return shape.window + chunk, shape.window
    return context, None


def cache_bytes(shape: Shape, weights: str, context: int, chunk: int, on_gpu: bool = False) -> int:
    slots, _ = cache_plan(shape, context, chunk, on_gpu)
    return slots * shape.cached_numbers * (4 if weights == "float32" else 2)


class Transformer:
    def __init__(self, shape: Shape, weights: ModelWeights, kernels: Kernels) -> None:
        self.shape = shape
        self.kernels = kernels
        self.vocabulary = shape.vocabulary
        self.chunk = kernels.chunk
        self.positions = None if shape.window else shape.positions
        self._weights = weights
        self._rotary = Rotary(shape.frequencies)
        self._run = kernels.compile(self._pass)

    def _pass(self, step: Step) -> Array:
        kernels, weights, shape = self.kernels, self._weights, self.shape
        x = kernels.embed(weights.embedding, step)
        for index, layer in enumerate(weights.layers):
            qkv = kernels.project(x, layer.attention_norm, layer.qkv, layer.qkv_bias)
            mixed = kernels.attend(
                qkv, shape.heads, index, shape.windows[index], step, layer.head_norm
            )
            x = kernels.add_product(x, mixed, layer.attention_out, layer.attention_out_bias)
            if shape.traits.is_gated:
                inner = kernels.gate(x, layer.mlp_norm, layer.up)
            else:
                inner = kernels.gelu(x, layer.mlp_norm, layer.up, layer.up_bias)
            x = kernels.add_product(x, inner, layer.down, layer.down_bias)
        return kernels.logits(x, weights.final_norm, weights.head, step)

    def cache_bytes(self, context: int) -> int:
        return cache_bytes(
            self.shape, self.kernels.weights, context, self.chunk, self.kernels.on_gpu
        )

    def new_cache(self, context: int) -> SlidingCache:
        slots, window = cache_plan(self.shape, context, self.chunk, self.kernels.on_gpu)
        store = self.kernels.new_store(self.shape.layers, self.shape.heads, slots)
        return SlidingCache(store, slots, window, self._rotary)

    def forward(self, tokens: Sequence[int], cache: SlidingCache, outputs: int) -> Floats:
        cache.make_room(len(tokens))
        cos, sin = self._rotary.at(cache.position, len(tokens))
        logits = self._run(Step(tokens, cache.slot, outputs, cos, sin, cache.store))
        cache.tokens.extend(tokens)
        return logits
