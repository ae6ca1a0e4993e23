"""Finds the models that LM Studio has downloaded, which are plain files."""

import os
from contextlib import suppress
from pathlib import Path

from foretype_inference.api import ForetypeError
from foretype_inference.model import files, gguf_names

_HOMES = ("~/.lmstudio", "~/.cache/lm-studio")  # the second is that of early releases


def model_paths() -> list[Path]:
    """Each GGUF model's first file, and each folder of safetensors."""
    found: list[Path] = []
    for folder in _folders():
        with suppress(OSError):
            # Its layout is publisher/model/file. A deeper search could wander over a whole disk.
            paths = [path for depth in range(4) for path in folder.glob("*/" * depth + "*")]
            found += map(Path, gguf_names.first_parts(map(str, paths)))
            found += sorted({it.parent for it in paths if it.name in (files.WEIGHTS, files.INDEX)})
    return found


def _folders() -> list[Path]:
    folders = []
    for home in map(Path, map(os.path.expanduser, _HOMES)):
        folders.append(home / "models")
        with suppress(ForetypeError):
            chosen = files.read_json(home / "settings.json").get("downloadsFolder")
            if isinstance(chosen, str) and Path(chosen).is_absolute():
                folders.append(Path(chosen))
    return list({os.path.realpath(folder): folder for folder in folders}.values())
