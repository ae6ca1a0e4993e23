"""TypeScript's and JavaScript's relative paths, and the aliases of `tsconfig.json`."""

import json
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from foretype_lsp.names.library import Library, Module
from foretype_lsp.names.locations import (
    Location,
    folders_above,
)

SCRIPT_ENDINGS = (".ts", ".tsx", ".d.ts", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
_MOST_EXTENDED = 8  # tsconfig files
# JSON with comments and trailing commas, which TypeScript's settings may have.
_JSONC = re.compile(r'("(?:\\.|[^"\\\n])*+")|//.*|/\*[\s\S]*?(?:\*/|\Z)')
_LAST_COMMA = re.compile(r'("(?:\\.|[^"\\\n])*+")|,(?=\s*+[}\]])')


def find(library: Library, importer: Module, module: str) -> Location | None:
    assert importer.file
    paths = [(importer.file.parent / module, False)]
    if not module.startswith("."):
        above = folders_above(library, importer)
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
