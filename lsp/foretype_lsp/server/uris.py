"""What a document's URI says: which file or notebook it is, and whether it is only a view."""

from functools import lru_cache
from pathlib import Path

from pygls.uris import to_fs_path

Key = Path | str
CELL_SCHEME = "vscode-notebook-cell:"


@lru_cache(maxsize=1024)  # each keystroke asks several times
def key(uri: str) -> Key:
    """A file's path, which is the same however its URI is spelled; or any other URI as it is."""
    try:
        path = to_fs_path(uri)
    except ValueError:
        return uri
    return Path(path) if path else uri


def file_of(name: Key) -> Path | None:
    """The path in a URI of any scheme, so that a remote or old `.env` is still known by name."""
    if isinstance(name, Path):
        return name
    rest = name.partition(":")[2]
    path = key(f"file:{rest}") if rest.startswith("/") else None
    return path if isinstance(path, Path) else None


def is_original(name: Key) -> bool:
    """False for a view such as `git:`, which may be an old copy of a file."""
    return isinstance(name, Path) or name.startswith("untitled:")


def notebook_of(uri: str) -> Key | None:
    """The notebook of a cell that VS Code sends as a plain document."""
    if not uri.startswith(CELL_SCHEME):
        return None
    notebook = uri.partition("#")[0]
    return file_of(notebook) or "untitled:" + notebook.removeprefix(CELL_SCHEME)
