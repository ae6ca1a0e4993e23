"""Java's packages."""

from pathlib import Path

from foretype_lsp.names.library import Library, Module
from foretype_lsp.names.locations import Location, descend


def find(library: Library, importer: Module, module: str) -> Location | None:
    assert importer.file
    names, own = module.split("."), importer.outline.package
    depth = own.count(".") + 1 if own else 0
    bases = list(importer.file.parents[depth : depth + 1])
    bases += [
        Path(f"{it}/".replace("/src/test/", "/src/main/")) for it in map(Path.as_posix, bases)
    ]
    found = filter(None, (descend(library, base, names, "java") for base in dict.fromkeys(bases)))
    for location in (packages := list(found)):
        if location.files:  # `import static`, or a nested class
            return location
    folders = [folder for location in packages for folder in location.folders]
    for item in importer.outline.imports:  # another module of the build may have it
        if item.module == module:
            path = f"{'/'.join(names)}/{item.name}.java"
            folders += (it.parent for it in library.catalog.ending_in(path))
    # Generated code and libraries add classes to a package.
    return Location((), tuple(dict.fromkeys(folders)), True) if folders and module else None
