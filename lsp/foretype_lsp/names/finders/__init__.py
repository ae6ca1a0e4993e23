"""Where the module that a file imports lies, by each language's own rules."""

from dataclasses import replace

from foretype_lsp.names.finders import c, go, java, python, rust, script
from foretype_lsp.names.library import Library, Module
from foretype_lsp.names.locations import Location

_FINDERS = {
    "python": python.find,
    "script": script.find,
    "go": go.find,
    "rust": rust.find,
    "java": java.find,
    "c": c.find,
}


def locate(library: Library, importer: Module, module: str) -> Location | None:
    finder = _FINDERS.get(importer.outline.language.family)
    is_sane = importer.file and len(module) < 256 and "\0" not in module
    return finder(library, importer, module) if finder and is_sane else None


def package_of(library: Library, module: Module, user: Module) -> Location | None:
    """The files whose names this one has without any import, as the file `user` sees them."""
    family, file = module.outline.language.family, module.file
    if file and family == "go":
        found = go.package(library, file.parent, user)
        return found and replace(found, is_own=True)
    if file and family == "java":
        return java.find(library, module, module.outline.package) or Location((), (file.parent,))
    return None
