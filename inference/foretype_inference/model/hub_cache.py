"""Reads the Hugging Face cache without the hub's client, whose import would slow each start."""

import codecs
import re
from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants

from foretype_inference.api import ForetypeError
from foretype_inference.model import files, gguf_names

PLAIN_NAME = re.compile(r"\w[\w.-]{0,199}")  # a commit or an ETag that is safe as a file's name
HEAD_BYTES = 256


def root() -> Path:
    return Path(constants.HF_HUB_CACHE).absolute()


def repository(hub_id: str) -> Path:
    return root() / f"models--{hub_id.replace('/', '--')}"


def hub_ids() -> list[str]:
    names = (path.name.removeprefix("models--") for path in root().glob("models--*--*"))
    return sorted(name.replace("--", "/") for name in names)


def snapshot(hub_id: str) -> Path | None:
    """The folder of the main branch, as it was last fetched. It may lack any file."""
    with suppress(OSError, ValueError):
        commit = (repository(hub_id) / "refs" / "main").read_text(encoding="ascii").strip()
        if PLAIN_NAME.fullmatch(commit):
            return repository(hub_id) / "snapshots" / commit
    return None


def starts_rightly(name: str, head: bytes) -> bool:
    """False for what a proxy or a sign-in page sends, with status 200, in a file's place."""
    if gguf_names.is_gguf(name):
        return head.startswith(b"GGUF")
    if name.endswith(".safetensors"):
        return head[5:9] == b"\0\0\0{"  # the end of a small length, and the header that it counts
    return head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")


def holds(path: Path, name: str = "") -> bool:
    """Whether the file is there, and of the kind that its name, or else `name`, says."""
    with suppress(OSError), path.open("rb") as file:
        return starts_rightly(name or path.name, file.read(HEAD_BYTES))
    return False


def tokenizer_folder(hub_id: str) -> Path | None:
    """The folder of an earlier download that has the config and the tokenizer."""
    if not (folder := snapshot(hub_id)):
        return None
    needed = [folder / files.CONFIG, folder / files.TOKENIZER]
    if all(map(holds, needed)):
        optional = filter(Path.exists, (folder / name for name in files.OPTIONAL))
        return folder if all(map(holds, optional)) else None
    return None


def model_folder(hub_id: str) -> Path | None:
    """The folder of a complete earlier download."""
    with suppress(ForetypeError):  # a damaged index is fetched again
        folder = tokenizer_folder(hub_id)
        if folder and all(holds(folder / name) for name in files.weight_names(folder)):
            return folder
    return None


def gguf_files(hub_id: str) -> dict[str, Path]:
    """By their names on the hub. A later download of one leaves the others in older snapshots."""
    found: dict[str, Path] = {}
    with suppress(OSError):
        main, folders = snapshot(hub_id), (repository(hub_id) / "snapshots").iterdir()
        for folder in sorted(folders, key=lambda it: (it == main, it.stat().st_mtime)):
            names = (path.relative_to(folder).as_posix() for path in folder.rglob("*"))
            for name in gguf_names.first_parts(names):
                if name not in found or not _is_whole(found[name]) or _is_whole(folder / name):
                    found[name] = folder / name
    return found


def gguf_file(hub_id: str, quant: str) -> Path | None:
    """The first part of a complete earlier download."""
    whole = {name: path for name, path in gguf_files(hub_id).items() if _is_whole(path)}
    return whole[name] if (name := gguf_names.choose(whole, quant)) else None


def _is_whole(first: Path) -> bool:
    return all(holds(first.with_name(name)) for name in gguf_names.parts_of(first.name))
