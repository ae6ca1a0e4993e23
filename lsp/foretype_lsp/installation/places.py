"""Where this installation's Python and its editor clients are."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from foretype_inference.api import ForetypeError

# -P keeps the current folder, which may be any repository, off the module path.
ARGUMENTS = ("-P", "-m", "foretype_lsp")
PACKAGED = Path(__file__).with_name("bundled")  # setup.py copies editors/ here
_CHECKOUT = Path(__file__).parents[3] / "editors"
_NOT_SOURCES = ("node_modules", "out", "foretype.vsix")


@dataclass(frozen=True)
class InstalledClient:
    """A client that was found in an editor."""

    editor: str
    place: Path
    python: str | None  # that it starts; None if it names none
    remedy: str  # what points it at this installation
    outdated: bool = False
    note: str = ""  # what may be wrong, and cannot be seen from here


def python() -> str:
    """Never resolved: a virtual environment's link leads to a Python without Foretype."""
    program = Path(sys.executable).absolute()
    return str(real(program.parent) / program.name)


def real(path: Path) -> Path:
    """As other programs see it: Windows redirects what the Store's Python writes under AppData."""
    resolved = Path(os.path.realpath(path))
    return resolved if "LocalCache" in resolved.parts and "LocalCache" not in path.parts else path


def check_visible(path: Path) -> None:
    """For a place that the editor chooses, so that no other path can be handed to it."""
    if real(path) != path:
        raise ForetypeError(
            f"Windows hides {path} from the editor, because this Python is from the Microsoft "
            f"Store; copy {real(path)} there, or install Foretype with another Python."
        )


def xdg_config(home: Path) -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config").expanduser()


def is_this_python(other: str) -> bool:
    """`python` and `python3` in one folder are the same; two environments on one base are not."""
    try:
        return Path(other).samefile(python()) and Path(other).parent.samefile(Path(python()).parent)
    except (OSError, ValueError):
        return False


def data_folder() -> Path:
    return user_data_path("foretype", appauthor=False)


def client_folder(editor: str) -> Path:
    folder = (PACKAGED if PACKAGED.is_dir() else _CHECKOUT) / editor
    if not folder.is_dir():
        raise ForetypeError(f"This installation lacks {folder}; install Foretype again.")
    return folder


def client_sources(editor: str) -> dict[str, bytes]:
    """Each file of a client by its relative name, without what a build left there."""
    folder = client_folder(editor)
    tops = [top for top in folder.iterdir() if top.name not in _NOT_SOURCES]
    files = sorted(path for top in tops for path in (top, *top.rglob("*")) if path.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
