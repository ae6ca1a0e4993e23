"""Chooses among the names that an answer must start with.

Forcing the best allowed token at each step would follow `get` into `get_items` when the model
meant `get_total`, though `total` is a name too. So whole names are compared, the likeliest first.
"""

import math
import re
from collections.abc import Generator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from foretype_inference.engine.choice import Row
from foretype_inference.engine.healing import Healed, Reader
from foretype_inference.prompt.builder import Prompt
from foretype_inference.prompt.pieces import Output
from foretype_inference.prompt.tokenizer import PrefixIndex, Tokenizer

_MOST_STEPS = 5  # of the model, each of which scores one name in full
# The name may be one that is yet to be written, so the only one left is not certain for that.
_UNLISTED = 0.003
_LEAST_LIKELY = 0.0001  # the model means something else altogether
_WORD = re.compile(rb"[\w$\x80-\xff]")

_Tokens = tuple[int, ...]


class Steerer:
    def __init__(self, tokenizer: Tokenizer, index: PrefixIndex) -> None:
        self._index = index
        self._tokenizer = tokenizer

    @cached_property
    def ends_name(self) -> NDArray[np.bool_]:
        """For each token."""
        return np.array([not _WORD.match(it) for it in self._tokenizer.token_bytes])

    def steer(
        self, names: Sequence[str], prompt: Prompt, read: Reader, room: int
    ) -> Generator[None, None, Healed | None]:
        """The likeliest, with its probability among them. None if none is likely and fits."""
        typed, encode = prompt.retype.decode(errors="replace"), self._tokenizer.encode
        spellings = {tuple(encode(typed + name, True)): name for name in names}
        spellings = {it: name for it, name in spellings.items() if 0 < len(it) <= room}
        rows: dict[_Tokens, Row] = {}  # what the model expects after some tokens

        def known(tokens: _Tokens) -> tuple[_Tokens, float]:
            """How far a spelling is scored, and its score so far, which can only fall."""
            score = 0.0
            for length, token in enumerate(tokens):
                if (row := rows.get(tokens[:length])) is None:
                    return tokens[:length], score
                score += float(row[token]) if token < len(row) else -np.inf
            if (row := rows.get(tokens)) is None:
                return tokens, score
            return (*tokens, -1), score + float(
                np.logaddexp.reduce(row[self.ends_name[: len(row)]])
            )

        for _ in range(_MOST_STEPS if spellings else 0):
            best = max(spellings, key=lambda it: (known(it)[1], -len(it)))
            if best in rows:
                break
            after = yield from read([*prompt.ids, *best], len(best) + 1, len(best) + 1)
            rows.update((best[:length], row) for length, row in enumerate(after))
        if not (scored := [it for it in spellings if it in rows]):
            return None
        best = max(scored, key=lambda it: known(it)[1])
        unlisted = self._logprob_of(prompt.retype, best, rows) + math.log(_UNLISTED)
        total = np.logaddexp.reduce([unlisted, *dict(map(known, spellings)).values()])
        if not (logprob := float(known(best)[1] - total)) > math.log(_LEAST_LIKELY):
            return None
        return Healed(
            list(best), Output(spellings[best].encode(), logprob, len(best)), [rows[best]]
        )

    def _logprob_of(self, typed: bytes, tokens: _Tokens, rows: dict[_Tokens, Row]) -> float:
        """That the model writes what is typed, whatever follows, starting as these tokens do."""
        score = 0.0
        for length, token in enumerate(tokens):
            row, data = rows[tokens[:length]], self._tokenizer.token_bytes[token]
            if len(data) >= len(typed):
                fitting = (
                    [it for it in self._index.allowed(typed) if it < len(row)] if typed else []
                )
                return score + (float(np.logaddexp.reduce(row[fitting])) if fitting else 0.0)
            score, typed = score + float(row[token]), typed[len(data) :]
        return score
