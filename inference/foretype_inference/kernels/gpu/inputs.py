"""What changes from step to step, in one buffer on the card that the kernels read.

A recorded graph repeats its arguments, so the count of tokens, the slot and even the cache's
address reach the kernels as data.
"""

import torch

from foretype_inference.kernels.interface import Step

KEYS, VALUES, CAPACITY, START, COUNT = range(5)
_HEADER = 6  # 64-bit words; an even number keeps what follows aligned to 16 bytes
_SIZES = (1, 2, 4, 8, 16, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536)


def step_sizes(chunk: int) -> list[int]:
    """A recorded step is padded to the next of these."""
    return [size for size in _SIZES if size < chunk] + [chunk]


class Inputs:
    """Room for `rows` tokens. Rows past a step's count hold old data, whose results go unused."""

    def __init__(self, rows: int, pairs: int, device: torch.device) -> None:
        self.rows = rows
        self._host = torch.zeros(_HEADER + rows * pairs + rows, dtype=torch.int64)
        self._card = self._host.to(device, copy=True)
        sizes = [_HEADER, rows * pairs, rows]
        self.header, turns, self.tokens = self._card.split_with_sizes(sizes)
        self.turns = turns.view(torch.float32).view(rows, 2, pairs)  # cosines, then sines
        header, turns, tokens = self._host.split_with_sizes(sizes)
        self._header, self._tokens = header.numpy(), tokens.numpy()
        self._turns = turns.view(torch.float32).view(rows, 2, pairs).numpy()

    def clear(self) -> None:
        """A step of no tokens stores nothing."""
        self._card.zero_()

    def send(self, step: Step) -> None:
        count, keys, values = len(step.tokens), step.store.keys, step.store.values
        addresses = keys.data_ptr(), values.data_ptr()
        self._header[: COUNT + 1] = *addresses, keys.shape[2], step.start, count
        self._tokens[:count] = step.tokens
        self._turns[:count, 0] = step.cos
        self._turns[:count, 1] = step.sin
        # The copy waits for the step before, so a cancelled prefill has no queue to work off.
        self._card.copy_(self._host)
