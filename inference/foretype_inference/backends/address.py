"""Where the shared worker for some settings listens. Equal addresses mean an equal model."""

import hashlib
import json
import os
import stat
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from importlib import metadata
from pathlib import Path

from foretype_inference.api import ForetypeError, ModelOptions
from foretype_inference.folders import cache_folder
from foretype_inference.model import gguf_names, ollama_store
from foretype_inference.model.names import InOllama, identify

_PACKAGE = Path(__file__).parents[1]
_LONGEST_PATH = 103  # bytes, on macOS; Linux allows four more
# The variables that decide which weights run, and on what.
_MODEL_VARIABLES = (
    "FORETYPE_KERNELS",
    "CUDA_VISIBLE_DEVICES",
    "HF_ENDPOINT",
    "HF_HOME",
    "HF_HUB_CACHE",
    "OLLAMA_MODELS",
)
_PATH_VARIABLES = (
    "FORETYPE_CACHE",
    "HF_HOME",
    "HF_HUB_CACHE",
    "HF_TOKEN_PATH",
    "OLLAMA_MODELS",
    "PYTHONPATH",
)


@dataclass(frozen=True)
class WorkerAddress:
    socket: Path
    # Both mean the same in any working folder, since the worker leaves the editor's.
    options: ModelOptions
    environment: dict[str, str]

    @property
    def log(self) -> Path:
        return self.socket.with_name("worker.log")


def address_of(options: ModelOptions) -> WorkerAddress:
    """Raises OSError where there can be no socket that only this user can open."""
    environment = dict(os.environ)
    for name in filter(environment.get, _PATH_VARIABLES):
        environment[name] = os.pathsep.join(map(_absolute, environment[name].split(os.pathsep)))
    files = [path for path in _PACKAGE.rglob("*") if path.suffix in (".py", ".so")]
    model, model_files = _settled(options.model)
    options = replace(options, model=model)
    identity = [
        asdict(options),
        [environment.get(name) for name in _MODEL_VARIABLES],
        [sys.prefix, _installed_version(), _absolute(str(cache_folder()))],
        _stamps(files + model_files),
    ]
    name = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]
    socket = _runtime_folder() / f"{name}.sock"
    if len(bytes(socket)) > _LONGEST_PATH:
        raise OSError(f"{socket.parent} is too long a path for a socket")
    _make_private(socket.parent)
    return WorkerAddress(socket, options, environment)


def _runtime_folder() -> Path:
    base = os.environ.get("XDG_RUNTIME_DIR") or tempfile.gettempdir()
    return Path(base).absolute() / f"foretype-{os.getuid()}"


def _make_private(folder: Path) -> None:
    """Whoever can replace the socket gets the user's code, so the parent folder counts too."""
    parent = folder.parent.stat()
    shared = parent.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not parent.st_mode & stat.S_ISVTX
    if parent.st_uid not in (os.getuid(), 0) or shared:
        raise OSError(f"other users can change {folder.parent}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise OSError(f"{folder} is not a folder that only this user can open")


def _settled(model: str) -> tuple[str, list[Path]]:
    """The model's name in any working folder, and those of its files that the user may replace."""
    with suppress(ForetypeError):  # the worker says what is wrong with the name
        source = None if model == "auto" else identify(model)
        if isinstance(source, InOllama):
            return model, [ollama_store.find(source.name)]
        if isinstance(source, Path):
            path = source.parent.resolve() / source.name  # a link's name can tell the format
            if not path.is_dir():
                return str(path), [path.with_name(it) for it in gguf_names.parts_of(path.name)]
            return str(path), [
                it for it in path.iterdir() if it.suffix in (".json", ".safetensors")
            ]
    return model, []


def _absolute(path: str) -> str:
    return os.path.realpath(os.path.expandvars(os.path.expanduser(path)))  # noqa: PTH111


def _installed_version() -> str | None:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version("foretype")
    return None


def _stamps(files: Iterable[Path]) -> list[tuple[str, int, int]]:
    """Enough to notice an upgrade, an edit or new weights, without reading the files."""
    found = [(str(path), path.stat()) for path in sorted(files) if path.exists()]
    return [(path, status.st_size, status.st_mtime_ns) for path, status in found]
