"""What the engine asks of a model, whether our forward pass runs it or transformers does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self, TypeVar

from foretype_inference.kernels.interface import Floats


@dataclass(frozen=True)
class Speed:
    threads: int
    prompt_tokens_per_second: float
    token_ms: float


class Cache(Protocol):
    """What a model has computed for `tokens`."""

    tokens: list[int]

    @property
    def room(self) -> int:
        """How many more tokens fit before one must be given up. A window makes its own room."""

    def reusable(self, count: int) -> int:
        """How many of the first `count` tokens could be kept, as a fresh pass would leave them."""

    def rewind(self, count: int) -> int:
        """Forget all but the first `count` tokens, and return how many could really be kept."""

    def slide(self, keep: int, discard: int) -> None:
        """Keep the first `keep` tokens, drop the next `discard`, and close the gap."""

    def copy_from(self, other: Self, count: int) -> None:
        """Hold the first `count` reusable tokens of `other`, or none if they cannot be copied."""


CacheT = TypeVar("CacheT", bound=Cache)


class Model(Protocol[CacheT]):
    vocabulary: int
    chunk: int  # the most tokens in one call of forward
    positions: int | None  # the longest context it can read; None if its window has no end

    def cache_bytes(self, context: int) -> int: ...

    def new_cache(self, context: int) -> CacheT: ...

    def forward(self, tokens: Sequence[int], cache: CacheT, outputs: int) -> Floats:
        """Add tokens to a cache that has room, and give float32 logits for the last `outputs`."""
