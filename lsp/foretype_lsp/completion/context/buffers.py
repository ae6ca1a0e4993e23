"""The documents that are open in the editor."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from pathlib import Path

from foretype_lsp.syntax.languages import Language, language_of


@dataclass(eq=False)
class Buffer:
    """One version of a document: an edit makes a new one."""

    name: Hashable  # the one that its cursors have, which may be an address
    file: Path | None
    path: str
    language: Language
    read: Callable[[], str] = field(repr=False)  # any thread may call it
    real: Path | None = None  # where its links lead, once that is known


class Buffers:
    def __init__(self, on_change: Callable[[Hashable, bool], None]) -> None:
        """`on_change` hears a document's name, and whether it was only edited."""
        self.by_name: dict[Hashable, Buffer] = {}  # the most recent last
        self._on_change = on_change
        self._changes: Counter[Hashable] = Counter()
        self._total = 0

    def add(
        self, name: Hashable, file: Path | None, path: str, language: str, read: Callable[[], str]
    ) -> None:
        self._set(name, Buffer(name, file, path, language_of(path, language), read), False)

    def edited(self, name: Hashable) -> None:
        if buffer := self.by_name.get(name):
            self._set(name, replace(buffer), True)

    def remove(self, name: Hashable) -> None:
        self._set(name, None, False)
        del self._changes[name]

    def changes_elsewhere(self, name: Hashable) -> int:
        """It grows whenever another document is opened, edited or closed."""
        return self._total - self._changes[name]

    def _set(self, name: Hashable, buffer: Buffer | None, is_edit: bool) -> None:
        self._changes[name] += 1
        self._total += 1
        self.by_name.pop(name, None)
        if buffer:
            self.by_name[name] = buffer
        self._on_change(name, is_edit)
