"""Token healing: the likeliest tokens that spell the end of the prefix and may run on past it.

Taking the best allowed token at each step goes wrong. After `import nump`, ` n` beats ` numpy`
only until `ump` has to follow it. So whole spellings are compared, the likeliest first.
"""

from collections.abc import Callable, Generator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foretype_inference.api import Request
from foretype_inference.engine.choice import Row, likeliest
from foretype_inference.prompt.builder import Prompt
from foretype_inference.prompt.pieces import RIVALS, Output, may_start
from foretype_inference.prompt.tokenizer import PrefixIndex, Tokenizer

# Gives the rows after the last so many of these tokens, pausing before each step of the model.
# It may stop short, once it has as many as the third argument asks for.
Reader = Callable[[list[int], int, int], Generator[None, None, list[Row]]]
_Spelling = tuple[float, list[int]]  # a log-probability, and the tokens that have it

_MOST_EXTRA_STEPS = 2
_HEAD_START = 1.0  # an unfinished spelling earns a step only if it leads by this much


class Healed(NamedTuple):
    tokens: list[int]
    output: Output  # what they add, with their probability among the spellings of what was typed
    next_rows: list[Row]  # for the token after them, if that came for free


class Healer:
    def __init__(self, tokenizer: Tokenizer, vocabulary: int) -> None:
        self._bytes = tokenizer.token_bytes
        self._vocabulary = vocabulary
        self.index = PrefixIndex(tokenizer)
        self._allowed = lru_cache(maxsize=64)(self._split_allowed)

    def heal(
        self, request: Request, prompt: Prompt, read: Reader, room: int
    ) -> Generator[None, None, Healed]:
        """The best spelling. At most `room` tokens are read after the prompt."""
        finished: list[_Spelling] = []
        unfinished: list[_Spelling] = []
        masses: list[float] = []

        def added(tokens: list[int]) -> bytes:
            return b"".join(self._bytes[token] for token in tokens)[len(prompt.retype) :]

        def is_allowed(spelling: _Spelling) -> bool:
            return not (new := added(spelling[1])) or may_start(request, new)

        def extend(score: float, tokens: list[int], row: Row) -> None:
            covering, partial = self._allowed(
                prompt.retype[sum(len(self._bytes[t]) for t in tokens) :]
            )
            unfinished.extend((score + float(row[token]), [*tokens, token]) for token in partial)
            if not len(covering):
                return
            scores = row[covering]
            top = scores.max()
            masses.append(score + float(top + np.log(np.exp(scores - top).sum())))
            ranked = np.argsort(-scores) if request.avoid else likeliest(scores)
            spellings = ((score + float(scores[at]), [*tokens, int(covering[at])]) for at in ranked)
            finished.extend(islice(filter(is_allowed, spellings), RIVALS))

        # One step scores every way of leaving the tokenizer's own spelling.
        own = prompt.taken_back
        rows = yield from read(prompt.ids + own, len(own) + 1, max(1, len(own)))
        extend(0.0, [], rows[0])
        for length in range(1, len(own)):
            spelling = next(found for found in unfinished if found[1] == own[:length])
            unfinished.remove(spelling)
            extend(*spelling, rows[length])

        for _ in range(_MOST_EXTRA_STEPS):
            spelling = max(
                (found for found in unfinished if len(found[1]) <= room), default=(-np.inf, [])
            )
            if spelling[0] < max(finished)[0] + _HEAD_START:
                break
            unfinished.remove(spelling)
            extend(*spelling, (yield from read(prompt.ids + spelling[1], 1, 1))[0])
        score, tokens = max(finished)
        total, new = float(np.logaddexp.reduce(masses)), added(tokens)
        rivals = {added(other): rank - total for rank, other in sorted(finished) if added(other)}
        output = Output(new, score - total, int(bool(new)), rivals if new else {})
        return Healed(tokens, output, rows[len(own) :] if tokens == own else [])

    def _split_allowed(self, pending: bytes) -> tuple[NDArray[np.int64], list[int]]:
        """The tokens that spell all of `pending`, and those that spell only a start of it."""
        allowed = [token for token in self.index.allowed(pending) if token < self._vocabulary]
        covering = [token for token in allowed if len(self._bytes[token]) >= len(pending)]
        partial = [token for token in allowed if len(self._bytes[token]) < len(pending)]
        return np.array(covering, dtype=np.int64), partial
