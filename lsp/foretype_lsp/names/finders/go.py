"""Go's packages, in the module, its workspace and `vendor`."""

import os
import re
from pathlib import Path

from foretype_lsp.names.library import Library, Module
from foretype_lsp.names.locations import MAX_SOURCE_FOLDERS, Location, folders_above


def module_name(library: Library, folder: Path) -> str:
    """By the folder's own `go.mod`; empty if it has none."""
    found = re.search(r"(?m)^module\s+\"?([^\s\"]+)", library.text(folder / "go.mod"))
    return found[1] if found else ""


def find(library: Library, importer: Module, module: str) -> Location | None:
    above = folders_above(library, importer)
    homes = [it for it in above if library.exists(it / "go.mod")][:1]
    for folder in above:  # a Go workspace lists the other modules
        used = re.findall(r"(?m)^(?:use)?\s*(\.[^\s)]*)", library.text(folder / "go.work"))
        homes += (Path(os.path.normpath(folder / it)) for it in used[:MAX_SOURCE_FOLDERS])
    for name, home in sorted(((module_name(library, it), it) for it in homes), reverse=True):
        if name and f"{module}/".startswith(f"{name}/"):
            return package(library, home / module[len(name) + 1 :], importer)
    return package(library, homes[0] / "vendor" / module, importer) if homes else None


def package(library: Library, folder: Path, user: Module) -> Location | None:
    with_tests = user.file and user.file.parent == folder and user.file.name.endswith("_test.go")
    names = sorted((*library.listing(folder), *library.unsaved_in(folder)))
    files = [it for it in names if it.endswith(".go") and (with_tests or it[-8:] != "_test.go")]
    return Location(tuple(folder / it for it in files)) if files else None
