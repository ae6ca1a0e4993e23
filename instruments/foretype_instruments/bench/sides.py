"""The engines that a benchmark compares, each loaded on the same checkpoint."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

from foretype_inference.api import ForetypeError, ModelOptions, State, StateListener, Weights
from foretype_inference.engine.choice import choose, logprobs
from foretype_inference.engine.engine import load_parts
from foretype_inference.kernels.interface import Floats
from foretype_inference.model.interface import Model
from foretype_inference.model.load import load_model
from foretype_inference.model.packed_file import packed_path

PEER_KINDS = {"int8": "Q8_0", "int4": "Q4_K_M"}


@dataclass(frozen=True)
class Side:
    name: str
    model: Model[Any]
    pick: Callable[[Floats], list[int]]  # the best token of each row of logits
    file_bytes: int


class Contest:
    """One checkpoint, loaded as the options say. Other sides are loaded on request."""

    def __init__(self, options: ModelOptions, report: StateListener) -> None:
        loaded, self.tokenizer, self.family = load_parts(options, report)
        self.loaded = loaded
        self.checkpoint = loaded.checkpoint
        self.is_gguf = loaded.checkpoint.path.is_file()
        self.ours = self._our_side(loaded.model, loaded.weights)
        self.notes = list(loaded.notes)
        self.peer_version: str | None = None
        self.bos = self.family.bos_ids(self.tokenizer)
        self._options = replace(options, model=str(self.checkpoint.path))
        self._report = report

    def announce(self, stage: str, fraction: float = 0.0) -> None:
        self._report(State("loading", stage, fraction))

    def with_weights(self, weights: Weights) -> Side | None:
        """Our engine with these weights, or None and a note on why not."""
        if weights == self.loaded.weights:
            return self.ours
        try:
            loaded = load_model(replace(self._options, weights=weights), self._report)
        except ForetypeError as error:
            self._note(f"{weights} is left out. {error}")
            return None
        if loaded.weights != weights:
            self._note(f"{weights} is left out, because it does not run here.")
            return None
        return self._our_side(loaded.model, weights)

    def peer(self, kind: str) -> Side | None:
        """llama.cpp with weights of a kind such as Q8_0, or None and a note on why not."""
        if not find_spec("llama_cpp"):
            self._note("To compare with llama.cpp, install Foretype with its `peer` extra.")
            return None
        from foretype_instruments.bench import gguf_export, peer

        shape = self.checkpoint.shape
        if shape is None or any(w and w < self.loaded.limits.context for w in shape.windows):
            self._note("Only the native families, within any window, are run on llama.cpp.")
            return None
        self.announce(f"Loading llama.cpp's {kind}")
        try:
            files = self.checkpoint.files
            if self.is_gguf:
                kind = "on the same file"
            else:
                files = [gguf_export.gguf_file(self.checkpoint, kind)]
            model = peer.PeerModel(files[0], shape, self.loaded.threads)
        except ForetypeError as error:
            self._note(str(error))
            return None
        self.peer_version = peer.VERSION
        return Side(f"llama.cpp {kind}", model, _peer_pick, sum(it.stat().st_size for it in files))

    def _our_side(self, model: Model[Any], weights: str) -> Side:
        packed = packed_path(self.checkpoint.path, weights)
        paths = [packed] if packed.is_file() else self.checkpoint.files
        size = sum(path.stat().st_size for path in paths)
        return Side(f"Foretype {weights}", model, _our_pick, size)

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)


def _our_pick(logits: Floats) -> list[int]:
    return [choose(row).token for row in logprobs(logits)]


def _peer_pick(logits: Floats) -> list[int]:
    """The cheapest choice there is: unlike ours, it computes no probability."""
    tokens: list[int] = logits.argmax(axis=1).tolist()
    return tokens
