"""The source files under some paths that are fit to cut holes in."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from foretype_inference.api import ForetypeError
from foretype_lsp.completion.cursor import display_path
from foretype_lsp.privacy.disk import MAX_CHARACTERS, Disk
from foretype_lsp.privacy.gate import TextGate
from foretype_lsp.syntax.languages import language_of

Split = Literal["tune", "report", "all"]

_NOT_CODE = ("unknown", "text", "markdown", "html", "xml", "json", "yaml", "toml", "make")
_NOT_OWN_CODE = re.compile(r"\..*|node_modules|site-packages")
_GENERATED_NAME = re.compile(r"\.min\.|\.pb\.|_pb2|\.generated\.|\.ipynb$")
_GENERATED_HEAD = re.compile(
    r"^\W+.*(@generated|do not edit|auto-?generated|automatically generated)", re.I | re.M
)
_MINIFIED_LINE = 1000  # characters


@dataclass(frozen=True, eq=False)
class Source:
    root: Path
    file: Path
    path: str  # from the root
    language: str
    text: str = field(repr=False)


def find_sources(paths: Iterable[Path], secret_files: tuple[str, ...] = ()) -> list[Source]:
    """A folder gives the programs in it; a file that is named may be in any language."""
    sources: dict[Path, Source] = {}
    for path in paths:
        if not path.exists():
            raise ForetypeError(f"There is no file or folder {path}.")
        place = path.resolve()
        root = place if place.is_dir() else place.parent
        disk = Disk([root], TextGate(secret_files))
        for file in _programs_under(root) if place.is_dir() else [place]:
            text = disk.read(file)
            if text and file.stat().st_size <= MAX_CHARACTERS and _is_written(file.name, text):
                name = display_path(file, [root])
                sources.setdefault(file, Source(root, file, name, language_of(name).name, text))
    return list(sources.values())


def in_split(name: str, split: Split) -> bool:
    """The same for every seed and machine, so that no file that was tuned on is reported on."""
    half = "report" if hashlib.sha256(name.encode(errors="replace")).digest()[0] % 2 else "tune"
    return split in (half, "all")


def _programs_under(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if not _NOT_OWN_CODE.fullmatch(name))
        for file in sorted(Path(folder, name) for name in names if not name.startswith(".")):
            if language_of(file.name).name not in _NOT_CODE and not file.is_symlink():
                yield file


def _is_written(name: str, text: str) -> bool:
    """By a person, as far as one can tell: not binary, minified or generated."""
    lines = text.split("\n")
    if "\0" in text or max(map(len, lines)) > _MINIFIED_LINE or _GENERATED_NAME.search(name):
        return False
    return not _GENERATED_HEAD.search("\n".join(lines[:10]))
