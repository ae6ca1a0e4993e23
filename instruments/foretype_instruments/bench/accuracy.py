"""What quantizing costs: perplexity, and how often the top token stays that of float32."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from foretype_inference.kernels.interface import Floats
from foretype_inference.model.interface import Model
from foretype_instruments.bench.sides import Contest, Side
from foretype_instruments.perplexity import perplexity


@dataclass(frozen=True)
class Accuracy:
    perplexity: float
    tokens: int  # that were scored
    top_tokens: list[int]

    def excess(self, exact: "Accuracy") -> float:
        """Perplexity above the exact model's, in percent."""
        return 100 * (self.perplexity / exact.perplexity - 1)

    def agreement(self, exact: "Accuracy") -> float:
        """Places with the same top token as the exact model, in percent."""
        same = sum(a == b for a, b in zip(self.top_tokens, exact.top_tokens, strict=True))
        return 100 * same / len(self.top_tokens)


class _Watched:
    """A model that notes its top tokens, so that one pass gives both figures."""

    def __init__(self, model: Model[Any]) -> None:
        self.top_tokens: list[int] = []
        self._model = model

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def forward(self, tokens: Sequence[int], cache: Any, outputs: int) -> Floats:
        logits = self._model.forward(tokens, cache, outputs)
        self.top_tokens += logits.argmax(axis=1).tolist()
        return logits


def accuracy(contest: Contest, side: Side, ids: list[int]) -> Accuracy:
    watched = _Watched(side.model)
    progress = partial(contest.announce, f"Scoring {side.name}")
    score = perplexity(watched, ids, contest.loaded.limits, contest.bos, False, progress)
    return Accuracy(score.perplexity, score.tokens, watched.top_tokens)
