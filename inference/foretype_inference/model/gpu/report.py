"""What `foretype doctor` says of a GPU."""

from dataclasses import asdict
from typing import Any

from foretype_inference.api import ModelOptions, StateListener
from foretype_inference.kernels.gpu.card import open_card
from foretype_inference.kernels.gpu.setup import GPU_CHUNK, Setup
from foretype_inference.model.gpu.verdicts import forget_verdicts, verdict_on


def examine(options: ModelOptions, report: StateListener) -> dict[str, Any]:
    """Proves each kernel set anew, and the fastest that passes with each kind of weights."""
    card = open_card(options.device)
    forget_verdicts()
    proofs: list[dict[str, Any]] = []

    def prove(tier: Any, weights: str) -> None:
        setup = Setup(tier, weights, options.chunk or GPU_CHUNK)
        verdict = verdict_on(card, setup, None, report)
        proofs.append({"kernels": tier, "weights": weights, **asdict(verdict)})

    for tier in card.tiers:
        prove(tier, str(card.dtype).removeprefix("torch."))
    for passed in [it for it in proofs if not it["failure"]][:1]:
        for weights in ("int8", "int4")[: 1 + card.has_int4]:
            prove(passed["kernels"], weights)
    return {**card.facts(), "free_mb": round(card.free() / 1e6), "proofs": proofs}
