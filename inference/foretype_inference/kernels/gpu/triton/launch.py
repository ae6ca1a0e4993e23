"""What every Triton kernel here does at its start, and how it is launched."""

from dataclasses import dataclass
from typing import Any

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait


@triton.jit
def take_turn(OVERLAP: tl.constexpr) -> None:
    """Wait for the kernel before, and let the next one be set up while this one works."""
    if OVERLAP:
        gdc_wait()
        gdc_launch_dependents()


@dataclass(frozen=True)
class Launcher:
    processors: int
    overlap: bool  # whether the card can start a kernel before the last has ended

    def __call__(
        self, kernel: Any, grid: tuple[int, ...], *arguments: object, **named: object
    ) -> None:
        kernel[grid](*arguments, **named, OVERLAP=self.overlap, launch_pdl=self.overlap)
