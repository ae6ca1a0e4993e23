"""The outlines of the files that may lend, as they are now. One thread uses it."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from foretype_lsp.index.catalog import Catalog
from foretype_lsp.privacy.disk import MAX_CHARACTERS, Disk, real_path
from foretype_lsp.privacy.gate import TextGate
from foretype_lsp.privacy.ignore import Stamps, have_changed, stamp_of
from foretype_lsp.syntax.languages import Language, language_of
from foretype_lsp.syntax.outline import Outline, outline_of

MAX_READS = 256  # files that one job may read; what lies beyond is unknown
MAX_LISTED = 50_000  # entries of one folder
_MOST_STAMPS = 4000
_MOST_KEPT = 4_000_000  # characters of the files whose outlines are remembered


@dataclass(frozen=True, eq=False)
class Module:
    file: Path | None
    outline: Outline
    is_installed: bool = False  # it lends its signatures alone
    is_cut: bool = False  # the file has more than this
    whole: "Module | None" = None  # if this is only the part around a cursor; it may be older


class Library:
    """It remembers what it finds on disk, until `refresh` sees a change there."""

    def __init__(self, gate: TextGate) -> None:
        self.catalog = Catalog()
        self.disk = Disk([], gate)
        self.stamps: Stamps = {}  # of the files and folders that were looked at
        self.rules: Stamps = {}  # and of the ignore rules
        self.reads = 0
        self._gate = gate
        self._terms: object = None
        self._opened: Mapping[Path, Callable[[], Module | None]] = {}
        self._modules: dict[Path, Module | None] = {}
        self._listings: dict[Path, dict[str, bool]] = {}
        self._texts: dict[Path, str] = {}
        self._admitted: dict[Path, bool] = {}
        self._outlines: dict[tuple[str, Language], Outline] = {}  # the most recent last
        self.real = lru_cache(maxsize=4096)(real_path)

    def refresh(self, roots: Iterable[Path]) -> None:
        terms = frozenset(roots), self._gate.patterns
        is_full = len(self.stamps) > _MOST_STAMPS or len(self._modules) > 2 * MAX_READS
        if terms == self._terms and not is_full and not have_changed(self.stamps | self.rules):
            return
        self._terms, self.stamps, self.rules = terms, {}, {}
        self.disk = Disk(terms[0], self._gate, self.rules)
        for remembered in (self._modules, self._listings, self._texts, self._admitted):
            remembered.clear()
        self.real.cache_clear()

    def begin(self, opened: Mapping[Path, Callable[[], Module | None]], catalog: Catalog) -> None:
        """Start a job. An open document, under its real path, hides the file on disk."""
        self._opened, self.catalog, self.reads = opened, catalog, 0

    def module(self, file: Path) -> Module | None:
        if opened := self._opened.get(self.real(file)):
            return opened()
        if file not in self._modules:
            if self.reads >= MAX_READS:
                return None
            self.stamps[file] = stamp_of(file)
            self._modules[file] = self._read(file) if self.stamps[file] else None
        return self._modules[file]

    def is_open(self, real: Path) -> bool:
        return real in self._opened

    def has_line(self, file: Path, line: str) -> bool:
        """Whether a file on disk may lend, and has this line now."""
        if module := self._modules.get(file):
            return module.is_installed or line in module.outline.lines
        return line in map(str.rstrip, self.text(file).split("\n"))

    def exists(self, file: Path) -> bool:
        return file.name in self.listing(file.parent) or self.real(file) in self._opened

    def listing(self, folder: Path) -> dict[str, bool]:
        """The names in it, and for each whether it is a folder."""
        if folder not in self._listings:
            self.stamps[folder], found = stamp_of(folder), {}
            with contextlib.suppress(OSError, ValueError), os.scandir(folder) as entries:
                for entry, _ in zip(entries, range(MAX_LISTED), strict=False):
                    found[entry.name] = entry.is_dir()
            self._listings[folder] = found
        return self._listings[folder]

    def unsaved_in(self, folder: Path) -> list[str]:
        """The names of open files there that the disk does not have yet."""
        real, listed = self.real(folder), self.listing(folder)
        return [it.name for it in self._opened if it.parent == real and it.name not in listed]

    def text(self, file: Path) -> str:
        """Empty if it may not lend."""
        if file not in self._texts:
            self.stamps[file] = stamp_of(file)
            self._texts[file] = self.disk.read(file) or ""
        return self._texts[file]

    def admits(self, file: Path) -> bool:
        if file not in self._admitted:
            self._admitted[file] = self.disk.admits(file)
        return self._admitted[file]

    def outline(self, text: str, language: Language) -> Outline:
        key = text, language
        if (outline := self._outlines.pop(key, None)) is None:
            outline = outline_of(text, language)
            while sum(len(it) for it, _ in self._outlines) > _MOST_KEPT - len(text):
                del self._outlines[next(iter(self._outlines))]
        self._outlines[key] = outline
        return outline

    def _read(self, file: Path) -> Module | None:
        self.reads += 1
        is_installed = "site-packages" in file.parts and not (
            self.disk.holds(file) and any("site-packages" in it.parts for it in self.disk.roots)
        )
        text = self.disk.read_installed(file) if is_installed else self.disk.read(file)
        if text is None:
            return None
        is_cut = (self.stamps[file] or (0, 0))[1] > MAX_CHARACTERS
        return Module(file, self.outline(text, language_of(file.name)), is_installed, is_cut)
