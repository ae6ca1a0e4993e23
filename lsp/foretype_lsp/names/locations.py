"""Where the module that a file imports lies, by each language's own rules."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from foretype_lsp.names.library import Library, Module

SCRIPT_ENDINGS = (".ts", ".tsx", ".d.ts", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
MAX_SOURCE_FOLDERS = 32
_MOST_EXTENDED = 8  # tsconfig files
# JSON with comments and trailing commas, which TypeScript's settings may have.
_JSONC = re.compile(r'("(?:\\.|[^"\\\n])*+")|//.*|/\*[\s\S]*?(?:\*/|\Z)')
_LAST_COMMA = re.compile(r'("(?:\\.|[^"\\\n])*+")|,(?=\s*+[}\]])')


@dataclass(frozen=True)
class Location:
    """A module or a package: the files that define its names, and the folders of its children."""

    files: tuple[Path, ...] = ()
    folders: tuple[Path, ...] = ()
    is_guess: bool = False  # the language's own tools might find another
    is_own: bool = False  # the package that the file is in, and not one that it imports


def locate(library: Library, importer: Module, module: str) -> Location | None:
    finder = _FINDERS.get(importer.outline.language.family)
    is_sane = importer.file and len(module) < 256 and "\0" not in module
    return finder(library, importer, module) if finder and is_sane else None


def package_of(library: Library, module: Module, user: Module) -> Location | None:
    """The files whose names this one has without any import, as the file `user` sees them."""
    family, file = module.outline.language.family, module.file
    if file and family == "go":
        found = _go_package(library, file.parent, user)
        return found and replace(found, is_own=True)
    if file and family == "java":
        return _java(library, module, module.outline.package) or Location((), (file.parent,))
    return None


def child_of(
    library: Library, folders: tuple[Path, ...], name: str, family: str
) -> Location | None:
    for path in (folder / name for folder in folders):
        is_folder = library.listing(path.parent).get(name)
        inside = [path / it for it in _FRONTS.get(family, ()) if is_folder]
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


def _descend(library: Library, base: Path, names: list[str], family: str) -> Location | None:
    found: Location | None = Location((), (base,))
    for name in names:
        found = found and child_of(library, found.folders, name, family)
    return found


def _above(library: Library, module: Module) -> list[Path]:
    """The file's folder and those above it, as far as the workspace reaches."""
    assert module.file
    return list(filter(library.disk.holds, module.file.parents))


def _python(library: Library, importer: Module, module: str) -> Location | None:
    assert importer.file
    names = module.lstrip(".").split(".")
    if level := len(module) - len(module.lstrip(".")):
        for base in importer.file.parents[level - 1 : level]:
            if names[0]:
                return _descend(library, base, names, "python")
            fronts = (base / it for it in _FRONTS["python"])
            return Location(tuple(filter(library.exists, fronts))[:1], (base,))
        return None
    loose = None
    for base, is_guess in _python_path(library, importer, names[0] in sys.stdlib_module_names):
        if found := _descend(library, base, names, "python"):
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
    above = _above(library, importer)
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


def _script(library: Library, importer: Module, module: str) -> Location | None:
    assert importer.file
    paths = [(importer.file.parent / module, False)]
    if not module.startswith("."):
        above = _above(library, importer)
        paths = [(path, False) for path in _mapped(library, above, module)]
        if module.startswith(("@/", "~/")):  # a bundler's alias, whose settings are a program
            paths += [(base / module[2:], True) for it in above for base in (it / "src", it)]
    for given, is_guess in paths:
        path = Path(os.path.normpath(given))
        # TypeScript names the compiled file, and means its source.
        stem = path.with_suffix("") if path.suffix in SCRIPT_ENDINGS else path
        files = (Path(f"{start}{it}") for start in (stem, path / "index") for it in SCRIPT_ENDINGS)
        if file := next(filter(library.exists, files), None):
            return Location((file,), (), is_guess)
    return None


def _mapped(library: Library, above: list[Path], module: str) -> Iterator[Path]:
    """By `paths` and `baseUrl` of the nearest settings, and of those that they name."""
    files = (folder / name for folder in above for name in ("tsconfig.json", "jsconfig.json"))
    chain = list(islice(filter(library.exists, files), 1))
    options: dict[str, tuple[Path, Any]] = {}
    for file in islice(chain, _MOST_EXTENDED):
        settings = _json(library.text(file))
        for key, value in _as(dict, settings.get("compilerOptions")).items():
            options.setdefault(key, (file.parent, value))
        referred = (_as(dict, it).get("path") for it in _as(list, settings.get("references")))
        others = [settings.get("extends"), *_as(list, settings.get("extends")), *referred]
        for other in (it for it in others if isinstance(it, str) and it.startswith(".")):
            chain.append(
                Path(os.path.normpath(file.parent / f"{other.removesuffix('.json')}.json"))
            )
    home, paths = options.get("paths", (Path(), {}))
    folder, base = options.get("baseUrl", (home, None))
    home = folder / base if isinstance(base, str) else home
    for pattern, targets in sorted(_as(dict, paths).items(), key=lambda it: -len(it[0])):
        start, star, end = pattern.partition("*")
        if module == pattern or (star and module.startswith(start) and module.endswith(end)):
            middle = module[len(start) : len(module) - len(end)]
            yield from (home / _as(str, it).replace("*", middle) for it in _as(list, targets))
    if isinstance(base, str):
        yield home / module


def _json(text: str) -> dict[str, Any]:
    try:
        return dict(_as(dict, json.loads(_LAST_COMMA.sub(r"\1", _JSONC.sub(r"\1", text)))))
    except (ValueError, RecursionError):
        return {}


def _as(kind: type, value: object) -> Any:
    return value if isinstance(value, kind) else kind()


def _go(library: Library, importer: Module, module: str) -> Location | None:
    above = _above(library, importer)
    homes = [it for it in above if library.exists(it / "go.mod")][:1]
    for folder in above:  # a Go workspace lists the other modules
        used = re.findall(r"(?m)^(?:use)?\s*(\.[^\s)]*)", library.text(folder / "go.work"))
        homes += (Path(os.path.normpath(folder / it)) for it in used[:MAX_SOURCE_FOLDERS])
    names = (
        (re.search(r"(?m)^module\s+\"?([^\s\"]+)", library.text(it / "go.mod")), it) for it in homes
    )
    for name, home in sorted(((found[1], it) for found, it in names if found), reverse=True):
        if f"{module}/".startswith(f"{name}/"):
            return _go_package(library, home / module[len(name) + 1 :], importer)
    return _go_package(library, homes[0] / "vendor" / module, importer) if homes else None


def _go_package(library: Library, folder: Path, user: Module) -> Location | None:
    with_tests = user.file and user.file.parent == folder and user.file.name.endswith("_test.go")
    names = sorted((*library.listing(folder), *library.unsaved_in(folder)))
    files = [it for it in names if it.endswith(".go") and (with_tests or it[-8:] != "_test.go")]
    return Location(tuple(folder / it for it in files)) if files else None


def _rust(library: Library, importer: Module, module: str) -> Location | None:
    assert importer.file
    crates = [it for it in _above(library, importer) if library.exists(it / "Cargo.toml")]
    file, (first, *rest) = importer.file, module.split("::")
    is_front = file.stem in ("mod", "lib", "main") or (
        file.parent.parent in crates[:1] != [] and (file.parent.name != "src")
    )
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
        return _descend(library, folder, rest, "rust")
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


def _java(library: Library, importer: Module, module: str) -> Location | None:
    assert importer.file
    names, own = module.split("."), importer.outline.package
    depth = own.count(".") + 1 if own else 0
    bases = list(importer.file.parents[depth : depth + 1])
    bases += [
        Path(f"{it}/".replace("/src/test/", "/src/main/")) for it in map(Path.as_posix, bases)
    ]
    found = filter(None, (_descend(library, base, names, "java") for base in dict.fromkeys(bases)))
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


def _c(library: Library, importer: Module, module: str) -> Location | None:
    above = _above(library, importer)
    paths = (base / module for it in above for base in (it, it / "include", it / "src"))
    near = filter(library.exists, (Path(os.path.normpath(it)) for it in paths))
    files = list(islice(near, 1)) or library.catalog.ending_in(module)[:1]
    return Location(tuple(files), (), True) if files else None


_FRONTS = {"python": ("__init__.py", "__init__.pyi"), "rust": ("mod.rs",)}
_ENDINGS = {"python": (".py", ".pyi"), "rust": (".rs",), "java": (".java",)}
_FINDERS: dict[str, Callable[[Library, Module, str], Location | None]] = {
    "python": _python,
    "script": _script,
    "go": _go,
    "rust": _rust,
    "java": _java,
    "c": _c,
}
