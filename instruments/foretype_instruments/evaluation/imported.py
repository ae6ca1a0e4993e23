"""The names that a file imports from the file that defines them.

This shares nothing with the Completer's own resolver, or the holes would be only those it solves.
"""

import ast
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from foretype_instruments.evaluation.sources import Source
from foretype_instruments.evaluation.syntax import parse_python

_TYPESCRIPT_IMPORT = re.compile(
    r"""^(import|export)\s[^{;'"]*\{([^}]*)\}\s*from\s*['"]([^'"]+)['"]""", re.MULTILINE
)
_TYPESCRIPT_EXPORT = re.compile(
    r"^export\s+(?:(?:declare|abstract|async|const)\s+)*"
    r"(?:function\*?|class|interface|type|enum|const|let|var)\s+([\w$]+)",
    re.MULTILINE,
)
_GO_DEFINITION = re.compile(r"^(?:func|type|var|const) (\w+)", re.MULTILINE)
_GO_GROUP = re.compile(r"^(?:type|var|const) \($(.*?)^\)", re.MULTILINE | re.DOTALL)
_GO_IMPORT = re.compile(r'^(?:import |\t)(?:(\w+) )?"([^"]+)"$', re.MULTILINE)
_GO_NAME = re.compile(r"(?<![\w.])(\w+)(?:\.(\w+))?")


@dataclass(frozen=True)
class _ImportedName:
    name: str
    local_name: str
    candidates: list[Path]  # the files that the module may be, the likeliest first
    rows: range


def uses_of_imports(source: Source, sources: Mapping[Path, Source]) -> dict[int, list[int]]:
    """For each row outside the imports themselves, the columns at which such a name starts."""
    if source.language == "go":
        return _go_uses(source, sources)
    python = source.language == "python"
    imports = list(_python_imports(source) if python else _typescript_imports(source))
    names = set()
    for item in imports:
        module = next((sources[file] for file in item.candidates if file in sources), source)
        if module is not source and item.name in _definitions(module):
            names.add(item.local_name)
    if not names:
        return {}
    use = re.compile(rf"(?<![\w$.])(?:{'|'.join(map(re.escape, names))})(?![\w$])")
    import_rows = {row for item in imports for row in item.rows}
    return {
        row: columns
        for row, line in enumerate(source.text.split("\n"))
        if row not in import_rows and (columns := [match.start() for match in use.finditer(line)])
    }


def _go_uses(source: Source, sources: Mapping[Path, Source]) -> dict[int, list[int]]:
    """Go imports no single names: they come from sibling files, and from the module's packages."""

    def defined_in(folder: Path) -> set[str]:
        files = (it for file, it in sources.items() if file.parent == folder and it is not source)
        return {name for it in files if it.language == "go" for name in _definitions(it)}

    local = {*_definitions(source), *re.findall(r"(\w+)(?:, \w+)* :=", source.text), "_"}
    siblings = defined_in(source.file.parent) - local
    packages = {}
    if (manifest := source.root / "go.mod").is_file():
        module = re.findall(r"^module (\S+)", manifest.read_text(errors="replace"), re.MULTILINE)
        for alias, path in _GO_IMPORT.findall(source.text):
            if module and f"{path}/".startswith(f"{module[0]}/"):
                folder = source.root / path.removeprefix(module[0]).lstrip("/")
                packages[alias or path.rpartition("/")[2]] = defined_in(folder)

    def columns_in(line: str) -> Iterator[int]:
        for use in _GO_NAME.finditer(line):
            if use[2] in packages.get(use[1], ()):
                yield use.start(2)
            elif use[1] in siblings:
                yield use.start()

    lines = enumerate(source.text.split("\n"))
    return {row: columns for row, line in lines if (columns := list(columns_in(line)))}


def _python_imports(source: Source) -> Iterator[_ImportedName]:
    tree = parse_python(source.text)
    for node in ast.walk(tree) if tree else ():
        if not isinstance(node, ast.ImportFrom):
            continue
        folders = source.file.parents
        if node.level:
            bases = list(folders[node.level - 1 : node.level])
        else:  # a package's own folder is not on the import path
            bases = [folder for folder in folders if not (folder / "__init__.py").exists()]
        modules = [base.joinpath(*(node.module or "").split(".")) for base in bases]
        files = [file for m in modules for file in (m / "__init__.py", Path(f"{m}.py"))]
        rows = range(node.lineno - 1, node.end_lineno or node.lineno)
        for alias in node.names:
            yield _ImportedName(alias.name, alias.asname or alias.name, files, rows)


def _typescript_imports(source: Source) -> Iterator[_ImportedName]:
    for match in _TYPESCRIPT_IMPORT.finditer(source.text):
        keyword, names, module = match.groups()
        stem = os.path.normpath(source.file.parent / re.sub(r"\.[jt]sx?$", "", module))
        local = keyword == "import" and module.startswith(".")
        files = [Path(stem + end) for end in (".ts", ".tsx", ".d.ts", "/index.ts") if local]
        first = source.text.count("\n", 0, match.start())
        rows = range(first, first + match[0].count("\n") + 1)
        for name, alias in re.findall(r"(?:\btype\s+)?([\w$]+)(?:\s+as\s+([\w$]+))?", names):
            yield _ImportedName(name, alias or name, files, rows)


@lru_cache(maxsize=256)
def _definitions(source: Source) -> set[str]:
    if source.language == "go":
        grouped = re.findall(r"^\t(\w+)", "".join(_GO_GROUP.findall(source.text)), re.MULTILINE)
        return {*_GO_DEFINITION.findall(source.text), *grouped}
    if source.language != "python":
        return set(_TYPESCRIPT_EXPORT.findall(source.text))
    tree = parse_python(source.text)
    names = set()
    for node in tree.body if tree else ():
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names.add(node.name)
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                names.add(name)
    return names
