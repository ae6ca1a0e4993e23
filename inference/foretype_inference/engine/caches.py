"""Several caches within a memory bound, and which of them serves a user's prompt."""

import time
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from foretype_inference.engine.choice import Row
from foretype_inference.model.interface import Cache, Model

_CHEAP_TO_LOSE = 64  # prompt tokens; to overwrite more, we would rather copy to another cache
_MOST_FOR_A_FILE = 2
_ABANDONED_SECONDS = 600  # a cache that was unused for so long is anyone's to take

_KEPT = 12  # a row takes four bytes for each token of the vocabulary


def shared_length(first: list[int], second: list[int]) -> int:
    """The length of the common prefix. Comparing slices keeps the loop in C."""
    lengths = range(1, min(len(first), len(second)) + 1)
    return bisect_left(lengths, True, key=lambda length: first[:length] != second[:length])


class Predictions:
    """What the model expected near the cursor, so that the next key in a word needs no step."""

    def __init__(self) -> None:
        self._rows: dict[tuple[int, ...], Row] = {}  # by all the tokens before; the newest last

    def recall(self, tokens: list[int], count: int) -> list[Row]:
        """The rows after each of the last `count` tokens, as far as they are known."""
        rows = []
        for length in range(len(tokens) - count + 1, len(tokens) + 1):
            if (row := self._rows.pop(before := tuple(tokens[:length]), None)) is None:
                break
            self._rows[before] = row
            rows.append(row)
        return rows

    def keep(self, tokens: list[int], rows: list[Row]) -> None:
        """`rows` came after each of the last so many tokens."""
        for length, row in enumerate(rows, len(tokens) - len(rows) + 1):
            self._rows[tuple(tokens[:length])] = row
        for before in list(self._rows)[:-_KEPT]:
            del self._rows[before]


@dataclass(eq=False)
class PooledCache:
    cache: Cache
    user: str | None = None  # whose text it holds
    path: str = ""
    prompt_length: int = 0  # what follows the prompt in the cache is an old answer
    busy: bool = False
    taken_at: float = 0.0
    predictions: Predictions = field(default_factory=Predictions)

    def reusable(self, user: str, prompt: list[int]) -> int:
        if user != self.user:
            return 0
        return self.cache.reusable(shared_length(self.cache.tokens, prompt))


class CachePool:
    """A cache serves only the user who wrote it, and is emptied when it changes hands."""

    def __init__(self, model: Model[Any], context: int, count: int) -> None:
        # All are made now, so that no keystroke waits for memory or fails for lack of it.
        self._entries = [
            PooledCache(model.new_cache(context)) for _ in range(count)
        ]  # oldest first

    @property
    def free(self) -> int:
        return sum(not entry.busy for entry in self._entries)

    def free_for(self, user: str) -> list[PooledCache]:
        """The one cache that the user may take over, if there is one, and then their own."""
        free = [entry for entry in self._entries if not entry.busy]
        held = Counter(entry.user for entry in self._entries)
        others = [entry for entry in free if entry.user != user]
        long_ago = time.monotonic() - _ABANDONED_SECONDS
        spare = [entry for entry in others if entry.user is None or entry.taken_at < long_ago]
        # Only a user with nothing may take from one who would be left with less.
        richer = [entry for entry in others if not held[user] or held[entry.user] > held[user] + 1]
        richer.sort(key=lambda entry: -held[entry.user])
        return (spare or richer)[:1] + [entry for entry in free if entry.user == user]

    def take(self, user: str, path: str, prompt: list[int]) -> PooledCache:
        """The free cache that serves `prompt` best, marked busy."""
        free = self.free_for(user)
        entry = best = max(reversed(free), key=lambda entry: entry.reusable(user, prompt))
        shared = best.reusable(user, prompt)
        lost = min(best.prompt_length, len(best.cache.tokens)) - shared
        if len(free) > 1 and (lost > _CHEAP_TO_LOSE or (lost > 0 and best.path != path)):
            entry = self._least_missed(free, user, path, best if shared > _CHEAP_TO_LOSE else None)
        if entry.user != user:
            entry.cache.rewind(0)
            entry.predictions = Predictions()
        if entry is not best:
            entry.cache.copy_from(best.cache, shared)
        self._entries.remove(entry)
        self._entries.append(entry)
        entry.user, entry.path, entry.prompt_length = user, path, len(prompt)
        entry.busy, entry.taken_at = True, time.monotonic()
        return entry

    @staticmethod
    def _least_missed(
        free: list[PooledCache], user: str, path: str, spared: PooledCache | None
    ) -> PooledCache:
        """The oldest cache; but moving about in one file must not push every other file out."""
        own = [e for e in free if (e.user, e.path) == (user, path) and e.cache.tokens]
        candidates = own if len(own) >= _MOST_FOR_A_FILE else free
        return next(entry for entry in candidates if entry is not spared)
