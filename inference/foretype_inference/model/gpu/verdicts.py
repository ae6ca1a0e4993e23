"""Whether a way to run on this GPU has been proved, now or at an earlier start."""

import hashlib
import json
import math
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from foretype_inference.api import State, StateListener
from foretype_inference.folders import cache_folder
from foretype_inference.kernels import gpu
from foretype_inference.kernels.gpu.card import Card
from foretype_inference.kernels.gpu.setup import TITLES, Setup
from foretype_inference.kernels.interface import Heads
from foretype_inference.model.families import Traits
from foretype_inference.model.gpu import proof
from foretype_inference.model.shape import Shape

_USUAL_LAYER = Heads(32, 8, 128), Traits()
# bfloat16's own rounding comes to about 0.01, and one wrong key to many times this.
_TOLERANCE = 0.04


@dataclass(frozen=True)
class Verdict:
    failure: str  # a clause, or "" if it passed
    error: float | None = None  # of the worst logits, if it ran to the end


def forget_verdicts() -> None:
    shutil.rmtree(cache_folder() / "proofs", ignore_errors=True)


def verdict_on(card: Card, setup: Setup, shape: Shape | None, report: StateListener) -> Verdict:
    """Only a proof that ran to its end is kept: a compiler may be installed by the next start."""
    heads, traits = (shape.heads, shape.traits) if shape else _USUAL_LAYER
    order = json.dumps([card.kind, astuple(setup), astuple(heads), astuple(traits)])
    code = b"".join(map(Path.read_bytes, sorted(Path(gpu.__file__).parent.rglob("*.py"))))
    key = hashlib.sha256(json.dumps([order, card.facts()]).encode() + code).hexdigest()[:16]
    path = cache_folder() / "proofs" / f"{key}.json"
    with suppress(OSError, ValueError, TypeError):
        return _judged(*json.loads(path.read_bytes()))
    report(State("loading", f"{TITLES[setup.tier]} are being checked against the CPU"))
    outcome = _run(order)
    if isinstance(outcome, str):
        return Verdict(f"their check failed ({outcome})")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(outcome), encoding="utf-8")
    return _judged(*outcome)


def _judged(error: float, step: str) -> Verdict:
    if not math.isfinite(error):
        return Verdict(f"they gave numbers that are not finite for {step}")
    if error > _TOLERANCE:
        return Verdict(f"they differed from the CPU by {error:.0%} for {step}", error)
    return Verdict("", error)


def _run(order: str) -> tuple[float, str] | str:
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", proof.__name__, order],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            timeout=proof.MOST_SECONDS,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            check=False,
        )
        outcome: tuple[float, str] | str = json.loads(done.stdout.splitlines()[-1])
    except subprocess.TimeoutExpired:
        return f"it took over {proof.MOST_SECONDS} s"
    except (IndexError, ValueError):
        return f"it crashed with status {done.returncode}"
    return outcome
