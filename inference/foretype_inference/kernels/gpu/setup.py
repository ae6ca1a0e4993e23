"""One way to run a model on a GPU."""

from dataclasses import dataclass

from foretype_inference.kernels.gpu.card import Card, Tier
from foretype_inference.kernels.gpu.graphs import GraphKernels
from foretype_inference.kernels.gpu.plain import PlainKernels

GPU_CHUNK = 512
TITLES = {
    "triton": "The Triton kernels",
    "torch-graphs": "CUDA graphs",
    "torch": "torch's GPU operations",
}


@dataclass(frozen=True)
class Setup:
    tier: Tier
    weights: str
    chunk: int

    def kernels(self, card: Card) -> PlainKernels:
        if self.tier == "triton":
            from foretype_inference.kernels.gpu.triton.kernels import TritonKernels

            return TritonKernels(card, self.weights, self.chunk)
        kind = GraphKernels if self.tier == "torch-graphs" else PlainKernels
        return kind(card, self.weights, self.chunk)
