"""Rust's modules, in the crate and its Cargo workspace."""

import re
from pathlib import Path

from foretype_lsp.names.library import Library, Module
from foretype_lsp.names.locations import Location, descend, folders_above


def find(library: Library, importer: Module, module: str) -> Location | None:
    assert importer.file
    crates = [it for it in folders_above(library, importer) if library.exists(it / "Cargo.toml")]
    file, (first, *rest) = importer.file, module.split("::")
    is_target = file.parent.parent in crates[:1] and file.parent.name != "src"  # as in `tests`
    is_front = is_target or file.stem in ("mod", "lib", "main")
    folder = file.parent if is_front else file.with_suffix("")
    if first == "crate":
        sources = (it for it in file.parents if it.name == "src")
        folder = next(sources, file.parent)
    elif first in ("self", "super"):
        for _ in range([first, *rest].count("super")):
            folder = folder.parent
        rest = [name for name in rest if name != "super"]
    elif any(it.module == f"self::{first}" for it in importer.outline.imports):
        rest = [first, *rest]
    elif crate := _crate(library, crates, first):
        folder = crate / "src"
    else:
        return None
    if rest:
        return descend(library, folder, rest, "rust")
    fronts = [*(folder / it for it in ("lib.rs", "main.rs", "mod.rs")), Path(f"{folder}.rs")]
    # Inside `mod tests { … }` these words mean something else, and a crate may have two roots.
    return Location(tuple(filter(library.exists, fronts))[:1], (folder,), True)


def _crate(library: Library, crates: list[Path], name: str) -> Path | None:
    """The file's own, or another of its Cargo workspace."""
    spellings = {name, name.replace("_", "-")}
    beside = [
        base / it for top in crates[-1:] for base in (top, top / "crates") for it in spellings
    ]
    named = re.compile(rf'(?m)^name\s*=\s*"({"|".join(map(re.escape, spellings))})"')
    return next(
        (it for it in (*crates, *beside) if named.search(library.text(it / "Cargo.toml"))), None
    )
