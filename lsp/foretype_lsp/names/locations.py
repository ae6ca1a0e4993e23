"""Modules and packages, as files and folders."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from foretype_lsp.names.library import Library, Module

MAX_SOURCE_FOLDERS = 32
FRONTS = {"python": ("__init__.py", "__init__.pyi"), "rust": ("mod.rs",)}
_ENDINGS = {"python": (".py", ".pyi"), "rust": (".rs",), "java": (".java",)}


@dataclass(frozen=True)
class Location:
    """A module or a package: the files that define its names, and the folders of its children."""

    files: tuple[Path, ...] = ()
    folders: tuple[Path, ...] = ()
    is_guess: bool = False  # the language's own tools might find another
    is_own: bool = False  # the package that the file is in, and not one that it imports


def child_of(
    library: Library, folders: tuple[Path, ...], name: str, family: str
) -> Location | None:
    for path in (folder / name for folder in folders):
        is_folder = library.listing(path.parent).get(name)
        inside = [path / it for it in FRONTS.get(family, ()) if is_folder]
        beside = [Path(f"{path}{ending}") for ending in _ENDINGS[family]]
        file = next(filter(library.exists, [*inside, *beside]), None)
        if file or is_folder:
            has_children = is_folder and (family != "python" or file not in beside)
            return Location((file,) if file else (), (path,) if has_children else ())
    return None


def children(library: Library, location: Location) -> Iterator[tuple[str, bool]]:
    """Each name, and whether it may be told: that of a secret or ignored file may not."""
    for folder in location.folders:
        for name in (*library.listing(folder), *library.unsaved_in(folder)):
            stem, _, ending = name.partition(".")
            is_module = re.fullmatch(r"|pyi?|java|rs|(?:.*\.)?(?:so|pyd)", ending)
            if is_module and stem.isidentifier() and not stem.startswith("__"):
                file = folder / name if ending else folder / name / "__init__.py"
                yield stem, "site-packages" in file.parts or library.admits(file)


def descend(library: Library, base: Path, names: list[str], family: str) -> Location | None:
    found: Location | None = Location((), (base,))
    for name in names:
        found = found and child_of(library, found.folders, name, family)
    return found


def folders_above(library: Library, module: Module) -> list[Path]:
    """The file's folder and those above it, as far as the workspace reaches."""
    assert module.file
    return list(filter(library.disk.holds, module.file.parents))
