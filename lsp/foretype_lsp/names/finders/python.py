"""Python's import path, as far as it can be known without running anything."""

import os
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from foretype_lsp.names.library import Library, Module
from foretype_lsp.names.locations import (
    FRONTS,
    MAX_SOURCE_FOLDERS,
    Location,
    descend,
    folders_above,
)


def find(library: Library, importer: Module, module: str) -> Location | None:
    assert importer.file
    names = module.lstrip(".").split(".")
    if level := len(module) - len(module.lstrip(".")):
        for base in importer.file.parents[level - 1 : level]:
            if names[0]:
                return descend(library, base, names, "python")
            fronts = (base / it for it in FRONTS["python"])
            return Location(tuple(filter(library.exists, fronts))[:1], (base,))
        return None
    loose = None
    for base, is_guess in _python_path(library, importer, names[0] in sys.stdlib_module_names):
        if found := descend(library, base, names, "python"):
            if found.files == (importer.file,):  # `celery.py` does not import itself
                continue
            if found.files:
                return Location(found.files, found.folders, is_guess)
            loose = loose or Location((), found.folders, True)  # a namespace has other parts
    return loose


def _python_path(
    library: Library, importer: Module, is_standard: bool
) -> Iterator[tuple[Path, bool]]:
    assert importer.file

    def is_package(folder: Path) -> bool:
        return "__init__.py" in library.listing(folder)

    if importer.is_installed:
        yield from ((it, False) for it in importer.file.parents if it.name == "site-packages")
        return
    above = folders_above(library, importer)
    for folder in (it for it in above if not is_package(it)):
        is_top = folder in library.disk.roots or folder.name == "src"
        yield folder, is_standard or not (is_top or "pyproject.toml" in library.listing(folder))
    if is_standard:
        return
    for root in library.disk.roots:
        yield root.parent if is_package(root) else root, False
    yield from ((folder / "src", False) for folder in (*above, *library.disk.roots))
    yield from ((folder, False) for folder in _site_packages(library, above))
    yield importer.file.parent, True
    for root in library.disk.roots:
        inside = sorted(name for name, is_folder in library.listing(root).items() if is_folder)
        folders = (root / name for name in inside if not name.startswith("."))
        yield from ((it, True) for it in islice(folders, MAX_SOURCE_FOLDERS) if not is_package(it))


def _site_packages(library: Library, above: list[Path]) -> Iterator[Path]:
    """Of the project's own environment, or else of the one that the editor was started in."""
    inside = (
        folder / name
        for folder in above
        for name, is_folder in sorted(library.listing(folder).items())
        if is_folder and "env" in name.lower() and library.exists(folder / name / "pyvenv.cfg")
    )
    active = (Path(it) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if (it := os.environ.get(name)))
    for environment in islice((*inside, *active), 1) if above else ():
        yield environment / "Lib" / "site-packages"
        versions = (it for it in library.listing(environment / "lib") if it.startswith("py"))
        yield from (environment / "lib" / it / "site-packages" for it in sorted(versions))
