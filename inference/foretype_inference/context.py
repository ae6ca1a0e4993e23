"""The public way to use a model directly: add tokens, read logits."""

import operator
import os
from collections.abc import Iterable
from typing import get_args

import torch
from torch import Tensor

from foretype_inference.api import Device, ForetypeError, ModelOptions, Weights
from foretype_inference.engine.engine import load_parts
from foretype_inference.engine.reading import check_tokens, read, shift_of
from foretype_inference.model.loaded import explaining_lack_of_memory


class Context:
    """A model and one sliding cache. The arguments mean what the settings of those names mean."""

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        context: int | None = None,
        keep: int | None = None,
        discard: int | None = None,
        chunk: int | None = None,
        format: str | None = None,
        weights: Weights = "auto",
        device: Device = "auto",
        threads: int | None = None,
    ) -> None:
        options = ModelOptions(
            os.fspath(model),
            format,
            device,
            weights,
            threads,
            context=context,
            chunk=chunk,
            keep=keep,
            discard=discard,
        )
        _check(options)
        loaded, self._tokenizer, family = load_parts(options, lambda state: None)
        bos = family.bos_ids(self._tokenizer)
        self._model = loaded.model
        self._shift = shift_of(loaded.limits, bos)
        with explaining_lack_of_memory():
            self._cache = self._model.new_cache(loaded.limits.context)
        self._logits: Tensor | None = None
        self.add(bos)

    @property
    def tokens(self) -> list[int]:
        """The tokens in the context, BOS included."""
        return list(self._cache.tokens)

    @property
    def logits(self) -> Tensor:
        """The model's score for each token that could come next."""
        if self._logits is None:
            raise ForetypeError("There are no logits until a token has been added.")
        return self._logits

    def encode(self, text: str) -> list[int]:
        """The ids of a text, with no BOS and no control token."""
        return self._tokenizer.encode(text)

    def decode(self, tokens: Iterable[int]) -> str:
        """The text of some ids, with its leading space. A control token has none."""
        table = self._tokenizer.token_bytes
        data = b"".join(table[token] for token in tokens if 0 <= token < len(table))
        return data.decode(errors="replace")

    def add(self, tokens: Iterable[int]) -> None:
        """Read more tokens, shifting the context whenever it is full."""
        try:
            ids = [operator.index(token) for token in tokens]
        except TypeError as error:
            raise ForetypeError("add takes a list of token ids, such as encode gives.") from error
        check_tokens(self._model, ids)
        with explaining_lack_of_memory():
            for logits in read(self._model, self._cache, ids, self._shift, every=False):
                if len(logits):
                    self._logits = torch.tensor(logits[-1])


def _check(options: ModelOptions) -> None:
    for name, least in {"context": 1, "keep": 0, "discard": 1, "chunk": 1, "threads": 1}.items():
        count = getattr(options, name)
        if count is not None and not (isinstance(count, int) and count >= least):
            raise ForetypeError(f"{name} must be a whole number from {least}, not {count!r}.")
    for name, choices in {"weights": get_args(Weights), "device": get_args(Device)}.items():
        if (choice := getattr(options, name)) not in choices:
            raise ForetypeError(f"{name} must be {' or '.join(choices)}, not {choice!r}.")
