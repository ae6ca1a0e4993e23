"""The import for a name that was just used, where the index has exactly one definition of it."""

# ruff: noqa: SIM905  (lists of words read best as text)

import builtins
import keyword
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from foretype_lsp.history import Edit
from foretype_lsp.names.finders.go import module_name
from foretype_lsp.names.library import Library, Module
from foretype_lsp.names.resolver import Resolver
from foretype_lsp.syntax.languages import language_of
from foretype_lsp.syntax.outline import WORD, Definition, Outline, outline_of

_MOST_NAMES = 8
_HEAD = 20_000  # characters in which a file's imports are looked for
_DECLARES = re.compile(
    r"(?:\b(?:def|class|let|const|var|function|func|fn|type|for|as|import|lambda) +|\.|::)\Z"
)
_IS_DECLARED = re.compile(r"\s*(?::?=(?!=)|=>)")
_IMPORT_LINE = re.compile(r"\s*(?:import|from|use|pub use|package)\b")
# The statements after which a new import goes, at the top level.
_ABOVE = {
    "python": r"(?:from [\w.]+ import (?:\([^()]*\)|(?:\\\n|.)*)|import ).*\n",
    "script": r"import\b[^'\"]*['\"].*\n",
    "go": r"import \(\n|import .*\n|package .*\n",
    "rust": r"(?:pub )?use [^;]*;.*\n",
    "java": r"(?:import|package) .*\n",
}
_BUILT_IN = {
    "python": {*dir(builtins), *keyword.kwlist},
    "script": {
        *"""Array Blob Boolean Buffer Date Document Element Error Event File FormData Headers
        Map Math Node Number Object Omit Partial Pick Promise Record Request Response Set String
        Symbol URL Worker console describe document expect fetch it process require setTimeout
        test window""".split()
    },
    "rust": {
        *"Box Clone Default Err From Iterator None Ok Option Result Some String Vec drop".split()
    },
    "java": {
        *"""Boolean Character Class Double Error Exception Integer Long Math Module Number Object
        Package Process Record Runnable String System Thread""".split()
    },
}
_TEST = re.compile(r"(?:^|[/_.])(?:tests?|spec|conftest)(?:[/_.]|$)")
_PREAMBLE = re.compile(
    r"""(?:\s*(?:#(?!\[).*|//!.*|['"]use \w+['"];?|r?("{3}|'{3})[\s\S]*?\1)\n)*"""
)


def new_names(edit: Edit) -> Iterator[tuple[int, str, str]]:
    """Those that the edit uses and does not define, the last first: where, and the member after."""
    had = set(WORD.findall(edit.old))
    for found in [*WORD.finditer(edit.new)][::-1]:
        is_key = re.match(r":(?!:)", edit.new[found.end() :]) and re.search(
            r"(?:^|[\n{,(])\s*\Z", edit.new[: found.start()]
        )
        before, after = edit.new[: found.start()].rpartition("\n")[2], edit.new[found.end() :]
        is_use = not (
            _DECLARES.search(before)
            or _IS_DECLARED.match(after)
            or _IMPORT_LINE.match(before + found[0])
        )
        if is_use and not is_key and found[0] not in had and len(found[0]) > 1:
            member = re.match(r"\.(\w+)", after)
            yield edit.offset + found.start(), found[0], member[1] if member else ""


def missing_import(
    library: Library, resolver: Resolver, own: Module, position: int, text: str, edit: Edit
) -> Iterator[tuple[int, int, str]]:
    """Where each such name is used; and where to insert its import, with the text."""
    language = own.outline.language
    if not own.file or language.family not in _ABOVE:
        return
    for _, (used, name, member) in zip(range(_MOST_NAMES), new_names(edit), strict=False):
        is_builtin = name in _BUILT_IN.get(language.family, ())
        if is_builtin or _is_known(own, name) or resolver.meaning(own, position, (name,)):
            continue
        homes = _homes(library, own, name, member)
        module = _MODULE_OF[language.family](library, own.file, homes[0]) if len(homes) == 1 else ""
        # It must lead back to that file by the language's own rules.
        found = resolver.imported(own, module) if module else None
        symbol = found and resolver.member(found, member if language.name == "go" else name)
        if symbol and symbol.definition and symbol.module.file == homes[0]:
            head = text[: min(_HEAD, text.rfind("\n", 0, used) + 1)]
            yield used, *_insertion(head, outline_of(head, language), module, name)


def _is_known(own: Module, name: str) -> bool:
    """Bound or imported anywhere in the file, where the resolver may not follow it."""
    for module in filter(None, (own, own.whole)):
        definitions = [module.outline.top]
        for definition in definitions:
            definitions += definition.inner if definition.kind != "type" or module is own else ()
        if any(it.name == name for it in definitions):
            return True
        if any(it.local == name for it in module.outline.imports):
            return True
    return False


def _homes(library: Library, own: Module, name: str, member: str) -> list[Path]:
    family = own.outline.language.family
    sought = member if family == "go" else name
    files = (it for it in library.catalog.definers(sought) if language_of(it.name).family == family)
    homes = []
    for file in files if sought else ():
        module = library.module(file) if file != own.file else None
        defined = module.outline.top.named(sought) if module else []
        is_public = bool(module and defined) and _may_import(own, module, defined[0])
        if module and defined and is_public and (family != "go" or module.outline.package == name):
            homes.append(file)
    return homes


def _may_import(own: Module, home: Module | None, it: Definition) -> bool:
    """A script's variable or a test's helper is seldom what a name means."""
    assert home and home.file and own.file
    is_test, is_for_test = (
        bool(_TEST.search("/".join(f.parts[-2:]))) for f in (home.file, own.file)
    )
    family, source = home.outline.language.family, home.outline.source
    if family == "script":
        is_default = any(
            item.local == "default" and item.name == it.name for item in home.outline.imports
        )
        is_public = it.is_exported and not is_default
    elif family == "python":
        is_public = it.kind != "value" or not re.fullmatch(r"[a-z]+", it.name)
    else:
        is_public = family != "rust" or source.startswith(b"pub", it.start)
    return is_public and (is_for_test or not is_test)


def _python(library: Library, own: Path, home: Path) -> str:
    parts = [] if home.stem == "__init__" else [home.stem]
    folders = [it for it in home.parents if library.disk.holds(it)]
    packages = [it for it in folders if library.exists(it / "__init__.py")]
    top = (
        packages[-1].parent
        if packages
        else next((it for it in folders if it.name == "src" or it in own.parents), folders[-1])
    )
    return ".".join([*home.parent.relative_to(top).parts, *parts])


def _script(library: Library, own: Path, home: Path) -> str:
    path = Path(os.path.relpath(home, own.parent)).as_posix()
    return re.sub(r"(?:/index)?(?:\.d)?\.\w+$", "", path if path.startswith("../") else f"./{path}")


def _go(library: Library, own: Path, home: Path) -> str:
    for folder in filter(library.disk.holds, home.parents):
        if name := module_name(library, folder):
            return "/".join([name, *home.parent.relative_to(folder).parts]) * (
                home.parent != own.parent
            )
    return ""


def _rust(library: Library, own: Path, home: Path) -> str:
    source = next((it for it in own.parents if it.name == "src" and it in home.parents), None)
    parts = home.with_suffix("").relative_to(source).parts if source else ()
    return "::".join(["crate", *(it for it in parts if it not in ("mod", "lib", "main"))]) * bool(
        source
    )


def _java(library: Library, own: Path, home: Path) -> str:
    module = library.module(home)
    return module.outline.package if module else ""


_MODULE_OF: dict[str, Callable[[Library, Path, Path], str]] = {
    "python": _python,
    "script": _script,
    "go": _go,
    "rust": _rust,
    "java": _java,
}


def _insertion(text: str, head: Outline, module: str, name: str) -> tuple[int, str]:
    """In the statement that imports from that module already, or else after the last import."""
    family = head.language.family
    statements = re.finditer(f"(?m)^(?:{_ABOVE[family]})", text[:_HEAD])
    above = [it for it in statements if head.lines[text.count("\n", 0, it.start())]]
    source = re.escape(module)
    listing = {
        "python": rf"from {source} import [\w, ]*\w(?=\n)",
        "script": rf"""import \{{[\w$, ]*[\w$](?= ?\}} from ['"]{source}(?:\.js)?['"])""",
    }.get(family, "(?!)")
    if joined := next(filter(None, (re.match(listing, it[0]) and it for it in above)), None):
        return joined.start() + len(re.findall(listing, joined[0])[0]), f", {name}"
    preamble = _PREAMBLE.match(text[:_HEAD])
    at, last = (above[-1].end(), above[-1][0]) if above else (preamble.end() if preamble else 0, "")
    quote, end = "'" if "'" in last else '"', "" if last and ";" not in last else ";"
    ending = ".js" * bool(re.search(r"""from ['"]\.[^'"]*\.js['"]""", text[:at]))
    statement = {
        "python": f"from {module} import {name}\n",
        "script": f"import {{ {name} }} from {quote}{module}{ending}{quote}{end}\n",
        "go": f'\t"{module}"\n' if last == "import (\n" else f'import "{module}"\n',
        "rust": f"use {module}::{name};\n",
        "java": f"import {module}.{name};\n",
    }[family]
    return at, "\n" * last.startswith("package") + statement
