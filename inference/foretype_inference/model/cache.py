"""One linear buffer of keys and values that records its tokens, and can rewind and slide.

A ring buffer would slide for free, but cannot rewind once it has wrapped, and every keystroke
rewinds. Rotary attention sees only distances, so a slide leaves the tail's keys as they are and
lets positions keep growing. With keep 1 and discard 2:

    tokens     B a b c d      becomes     B c d
    positions  0 1 2 3 4                  2 3 4     only B's key is rotated, forward by 2
"""

import sys
from typing import Self

from foretype_inference.kernels.interface import Floats, Store
from foretype_inference.model.rotary import Rotary


class SlidingCache:
    def __init__(self, store: Store, capacity: int, window: int | None, rotary: Rotary) -> None:
        self.store = store
        self.tokens: list[int] = []
        self._capacity = capacity
        self._window = window
        self._rotary = rotary
        self._expired = 0  # first tokens that the window has passed: still listed, not stored
        self._discarded = 0  # tokens that slides removed from the list
        # Rotating 16-bit keys again at each slide would build up error, so slides start from
        # this float32 copy of the kept keys, taken when `_discarded` was `_copied_at`.
        self._kept_keys: list[Floats] = []
        self._copied_at = 0

    @property
    def slot(self) -> int:
        """Where the next token is stored."""
        return len(self.tokens) - self._expired

    @property
    def position(self) -> int:
        """The next token's rotary position."""
        return len(self.tokens) + self._discarded

    @property
    def room(self) -> int:
        return sys.maxsize if self._window else self._capacity - self.slot

    def _can_keep(self, count: int) -> bool:
        """Whether all that the token after the first `count` sees is still stored."""
        return not (self._window and self._expired) or count + 1 - self._window >= self._expired

    def reusable(self, count: int) -> int:
        # After a slide, the tail still carries the influence of the tokens that were dropped.
        return count if self._can_keep(count) and not self._discarded else 0

    def rewind(self, count: int) -> int:
        del self.tokens[count if self._can_keep(count) else 0 :]
        if self._kept_keys and len(self.tokens) < self._kept_keys[0].shape[1]:
            self._kept_keys = []
        if not self.tokens:
            self._expired = self._discarded = 0
        return len(self.tokens)

    def make_room(self, count: int) -> None:
        """Drop entries that the window has passed, if `count` more would not fit."""
        lacking = self.slot + count - self._capacity
        if lacking <= 0:
            return
        if not self._window:
            raise ValueError("The cache is full.")
        # Dropping half of the slack keeps moves rare, and leaves the other half for rewinds.
        drop = max(lacking, min(self.slot + 1 - self._window, (self._capacity - self._window) // 2))
        self._close_gap(0, drop)
        self._expired += drop

    def slide(self, keep: int, discard: int) -> None:
        self._close_gap(keep, discard)
        del self.tokens[keep : keep + discard]
        if keep:
            self._move_kept_keys(keep, discard)
        else:
            self._kept_keys = []
        self._discarded += discard

    def _close_gap(self, start: int, count: int) -> None:
        if start + count < self.slot:
            for layer in range(len(self.store.keys)):
                self.store.write(layer, start, *self.store.read(layer, start + count, self.slot))

    def _move_kept_keys(self, keep: int, distance: int) -> None:
        kept = [self.store.read(layer, 0, keep) for layer in range(len(self.store.keys))]
        if not self._kept_keys or self._kept_keys[0].shape[1] != keep:
            self._kept_keys = [self.store.floats(keys) for keys, _ in kept]
            self._copied_at = self._discarded
        turn = self._discarded + distance - self._copied_at
        for layer, (_, values) in enumerate(kept):
            self.store.write(layer, 0, self._rotary.turned(self._kept_keys[layer], turn), values)

    def copy_from(self, other: Self, count: int) -> None:
        self.rewind(0)
        if count:
            self.store.copy_from(other.store, count - other._expired)
            self.tokens = other.tokens[:count]
            self._expired = other._expired
