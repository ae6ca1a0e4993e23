"""The headers of C and C++."""

import os
from itertools import islice
from pathlib import Path

from foretype_lsp.names.library import Library, Module
from foretype_lsp.names.locations import Location, folders_above


def find(library: Library, importer: Module, module: str) -> Location | None:
    above = folders_above(library, importer)
    paths = (base / module for it in above for base in (it, it / "include", it / "src"))
    near = filter(library.exists, (Path(os.path.normpath(it)) for it in paths))
    files = list(islice(near, 1)) or library.catalog.ending_in(module)[:1]
    return Location(tuple(files), (), True) if files else None
