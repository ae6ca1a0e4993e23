"""A model's files, in either format. Nothing above this knows which."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from foretype_inference.kernels.interface import Stored
from foretype_inference.model.gguf.checkpoint import GgufCheckpoint
from foretype_inference.model.presets import Config
from foretype_inference.model.safetensors import SafetensorsCheckpoint
from foretype_inference.model.shape import Shape
from foretype_inference.prompt.tokenizer import Tokenizer


class Checkpoint(Protocol):
    path: Path
    config: Config  # as transformers' config.json
    shape: Shape | None  # None if our forward pass does not run it
    files: list[Path]  # those that decide the weights

    def tokenizer(self) -> Tokenizer: ...

    def markers(self) -> set[str]:
        """The tokens that look like markers. This is much quicker than making the tokenizer."""

    def tensor(self, name: str, size: tuple[int, ...]) -> Stored:
        """By Llama's name, and in Llama's order of rows. Raises unless it has that size."""


def open_checkpoint(path: Path) -> Checkpoint:
    return SafetensorsCheckpoint(path) if path.is_dir() else GgufCheckpoint(path)


def fingerprint(files: Iterable[Path]) -> str:
    """Changes whenever one of the files does."""
    return repr([(it.st_size, it.st_mtime_ns, it.st_ctime_ns) for it in map(Path.stat, files)])
