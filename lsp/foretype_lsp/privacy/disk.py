"""Which files on disk may lend text to another. It runs on a background thread."""

import contextlib
import logging
import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from foretype_inference.api import ForetypeError
from foretype_lsp.privacy.gate import TextGate
from foretype_lsp.privacy.ignore import Ignores, Stamps, repository_of
from foretype_lsp.privacy.masks import is_key_file, masked

logger = logging.getLogger(__name__)

MAX_CHARACTERS = 256_000  # read and indexed of one file

Identity = tuple[int, int] | Path


def real_path(file: Path) -> Path:
    try:
        return Path(os.path.realpath(file))
    except ValueError:  # a name that no file can have
        return file


def identity(file: Path) -> Identity:
    """The same for every link to a file and every spelling of its path."""
    with contextlib.suppress(OSError, ValueError):
        status = file.stat()
        if status.st_ino:
            return status.st_dev, status.st_ino
    return real_path(file)


class Disk:
    """Made anew for each job, since it remembers the ignore rules."""

    def __init__(self, roots: Iterable[Path], gate: TextGate, stamps: Stamps | None = None) -> None:
        self.roots = sorted(map(real_path, roots))
        self._gate = gate
        self._ignores = Ignores(self.roots, stamps)

    def holds(self, path: Path) -> bool:
        return any(path.is_relative_to(root) for root in self.roots)

    def read(self, file: Path) -> str | None:
        """The start of a file that may lend, with its secrets masked."""
        with contextlib.suppress(OSError, ValueError):
            is_there = self.holds(file) and file.is_file()
            if is_there and self.admits(file):
                return _text_of(file)
        return None

    def read_installed(self, file: Path) -> str | None:
        """A module of an installed Python package, of which only signatures may be lent."""
        with contextlib.suppress(OSError, ValueError):
            real = real_path(file)
            is_module = "site-packages" in real.parts and real.suffix in (".py", ".pyi")
            if is_module and real.is_file() and not self._gate.is_secret(file, real):
                return _text_of(real)
        return None

    def admits(self, file: Path) -> bool:
        """Whether both its names and its place allow it to lend."""
        return not self._gate.is_secret(file, real_path(file)) and self.lends(file)

    def enters(self, folder: Path) -> bool:
        """Whether files in it may lend. It is in the workspace, and no link leads to it."""
        with contextlib.suppress(ForetypeError, OSError, ValueError):
            return not (self._is_personal(folder) or self._ignores.has_folder(folder))
        return False

    def lends(self, file: Path) -> bool:
        """Whether its place allows it: in the workspace and not ignored, at both ends of a link."""
        places = {real_path(file), real_path(file.parent) / file.name}
        if self.holds(file):
            places.add(file)
        try:
            return all(
                (self.holds(it) or not self.roots)
                and not self._is_personal(it)
                and not self._ignores.has(it)
                for it in places
            )
        except ForetypeError as error:
            _warn_once(f"{error} Files there lend no snippets.")
        except (OSError, ValueError):
            pass
        return False

    def circle(self, file: Path | None) -> Path | None:
        """With no folder open, files lend only within their repository, or else their folder."""
        if self.roots or file is None:
            return None
        folder = real_path(file).parent
        with contextlib.suppress(OSError, ValueError):
            return repository_of(folder) or folder
        return folder

    def _is_personal(self, file: Path) -> bool:
        """Starting an editor in the home folder does not make its hidden files a project."""
        home = real_path(Path.home())
        if home not in file.parents or not file.relative_to(home).parts[0].startswith("."):
            return False
        return not any(home in root.parents and root in file.parents for root in self.roots)


def _text_of(file: Path) -> str:
    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        text = stream.read(MAX_CHARACTERS + 1)
    return "" if "\0" in text else lendable(text)


def lendable(text: str) -> str:
    """What of a file's text another may see."""
    return "" if is_key_file(text) else masked(whole_lines(text))


def whole_lines(text: str, limit: int = MAX_CHARACTERS) -> str:
    """As much of the start of a text as the limit allows."""
    return text if len(text) <= limit else text[: text.rfind("\n", 0, limit) + 1]


@lru_cache(maxsize=64)
def _warn_once(sentence: str) -> None:
    logger.warning("%s", sentence)
