"""A GPU, and all that differs between NVIDIA's and Apple's."""

import gc
import importlib.metadata
import platform
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Literal

import psutil
import torch
from torch import Tensor

from foretype_inference import nvidia
from foretype_inference.api import ForetypeError
from foretype_inference.machine import processor

Tier = Literal["triton", "torch-graphs", "torch"]  # the kernel sets, the fastest first
Work = Callable[[], Tensor]


class Card:
    """Apple's GPU, which shares the machine's memory and records no graphs."""

    kind = "mps"
    device = torch.device("mps")
    dtype: torch.dtype  # the 16-bit type that it computes in
    keeps_shapes = True  # whether each new shape of a step costs a compile, and memory for good
    tiers: tuple[Tier, ...] = ("torch",)
    without_triton = ""  # why a card that has graphs has no Triton
    has_int4 = True
    processors = 1
    overlaps = False  # whether it can start a kernel before the last has ended

    def __init__(self) -> None:
        has_bfloat16 = torch.backends.mps.is_macos_or_newer(14, 0)
        self.dtype = torch.bfloat16 if has_bfloat16 else torch.float16

    def facts(self) -> dict[str, str]:
        """A proof holds for as long as these do."""
        return {"card": processor(), "driver": platform.platform(), "torch": torch.__version__}

    def free(self) -> int:
        """Bytes, once what is no longer used has been given back."""
        gc.collect()
        torch.mps.empty_cache()
        allowed = torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()
        return min(allowed, psutil.virtual_memory().available)

    def in_use(self) -> AbstractContextManager[object]:
        return nullcontext()

    def wait(self) -> None:
        torch.mps.synchronize()

    def recorder(self) -> Callable[[Work], Work]:
        """Turns work into a graph that repeats it. Each result lasts until the next replay."""
        raise NotImplementedError

    def is_lost(self) -> bool:
        """After some errors, such as a suspend's, every call of this process fails."""
        try:
            self.wait()
        except RuntimeError:
            return True
        return False


class CudaCard(Card):
    kind = "cuda"
    keeps_shapes = False

    def __init__(self) -> None:
        cards = [torch.cuda.get_device_properties(i) for i in range(torch.cuda.device_count())]
        index = max(range(len(cards)), key=lambda index: cards[index].total_memory)
        self._properties = card = cards[index]
        self.device = torch.device("cuda", index)
        self.processors, self.overlaps = card.multi_processor_count, card.major >= 9
        self.has_int4 = card.major >= 8
        self.dtype = torch.bfloat16 if card.major >= 8 else torch.float16
        if torch.version.hip or card.major < 8:
            self.without_triton = "they need an NVIDIA card from RTX 30 on"
        elif not _triton_version():
            self.without_triton = "Triton is not installed"
        self.tiers = ("torch-graphs", "torch")
        if not self.without_triton:
            self.tiers = ("triton", *self.tiers)

    def facts(self) -> dict[str, str]:
        card = self._properties
        return {
            "card": f"{card.name}, sm_{card.major}{card.minor}, {card.total_memory / 1e9:.1f} GB",
            "driver": f"{nvidia.driver_version()} on {platform.system()}",
            "torch": f"{torch.__version__} for CUDA {torch.version.cuda}",
            "triton": _triton_version() or "not installed",
        }

    def free(self) -> int:
        gc.collect()
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(self.device)[0]

    def in_use(self) -> AbstractContextManager[object]:
        return torch.cuda.device(self.device)

    def wait(self) -> None:
        torch.cuda.synchronize(self.device)

    def recorder(self) -> Callable[[Work], Work]:
        pool = torch.cuda.graph_pool_handle()
        stream = torch.cuda.Stream(self.device)  # type: ignore[no-untyped-call]

        def record(work: Work) -> Work:
            self.wait()
            with torch.cuda.stream(stream):
                work()  # compiles and sets up, which cannot be done while recording
            self.wait()
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
                result = work()

            def replay() -> Tensor:
                graph.replay()
                return result

            return replay

        return record


def _triton_version() -> str:
    """Read from its package, since importing it may fail in any way. Windows has its own."""
    names = ("triton", "triton-windows")
    found = (it.version for name in names for it in importlib.metadata.distributions(name=name))
    return next(found, "")


def open_card(kind: str) -> Card:
    if kind == "mps":
        if not torch.backends.mps.is_available():
            raise ForetypeError("The device mps needs a Mac with Apple silicon; use --device cpu.")
        return Card()
    driver = nvidia.driver_version()
    if not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
        raise ForetypeError(
            f"NVIDIA's driver {driver} is here, but torch {torch.__version__} was built without "
            f"CUDA; run `{nvidia.REINSTALL}`."
            if driver
            else "The device cuda needs an NVIDIA card and its driver; use --device cpu."
        )
    try:
        with warnings.catch_warnings(action="ignore"):  # the error says the same
            torch.cuda.init()  # type: ignore[no-untyped-call]
        card = CudaCard()
        torch.ones(1, device=card.device).item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
        remedy = f"free its memory, update its driver or run `{nvidia.REINSTALL}`"
        raise ForetypeError(
            f"The GPU cannot be used ({cause}); {remedy if driver else 'use --device cpu'}."
        ) from error
    return card
