"""Keeps a folder of our own up to date, without losing anything that the user put there."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path

from foretype_inference.api import ForetypeError

RECORD = ".foretype-setup.json"  # marks the folder as ours, and holds each file's digest


def is_ours(folder: Path) -> bool:
    return (folder / RECORD).is_file()


def differs(folder: Path, files: Mapping[str, bytes]) -> bool:
    """Whether these are other files than the last ones written."""
    written = _written(folder)
    return any(written.get(name) != _digest(content) for name, content in files.items())


def write_folder(folder: Path, files: Mapping[str, bytes]) -> Iterator[str]:
    """Make the folder hold these files, and yield a sentence for each change."""
    is_new = not is_ours(folder)
    if is_new:
        if folder.is_symlink() or folder.is_file() or any(folder.glob("*")):
            raise ForetypeError(
                f"{folder} was not written by `foretype setup`, so it is left as it is; "
                "move it away and run this again."
            )
        folder.mkdir(parents=True, exist_ok=True)
        (folder / RECORD).write_text("{}")  # first, so that an interrupted run can be repeated

    written, changed = _written(folder), []
    present = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    for name in sorted({*files, *(present & written.keys())}):
        path = folder / name
        old = path.read_bytes() if name in present else None
        if old == files.get(name):
            continue
        changed.append(name)
        if old is not None and _digest(old) != written.get(name):
            yield f"Kept your changed {name} as {path.rename(spare_name(path))}"
        path.unlink(missing_ok=True)
        if name in files:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(files[name])
    digests = {name: _digest(content) for name, content in files.items()}
    (folder / RECORD).write_text(json.dumps(digests, indent=2))

    if is_new:
        yield f"Wrote {folder}"
    elif changed:
        yield f"Updated {', '.join(changed)} in {folder}"
    else:
        yield f"Nothing changed in {folder}"


def _written(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / RECORD).read_bytes()))
    except (ValueError, TypeError):  # every file then counts as the user's, and is kept
        return {}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def spare_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    return next(name for name in names if not name.exists())
