"""Questions to the indexes of a workspace. A missing, busy or damaged one has no answers."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from foretype_lsp.index.database import database_of, discard, is_damage, reader
from foretype_lsp.index.store import COMMON, IndexStore

T = TypeVar("T")
_MOST_FILES = 32


class Catalog:
    """Made for one job, and closed after it. What it names may have changed since it was read."""

    def __init__(self, folders: Iterable[Path] = (), indexes: Path | None = None) -> None:
        self._files = {folder: database_of(folder, indexes) for folder in folders if indexes}
        self._open: dict[Path, sqlite3.Connection | None] = {}
        self._numbers: dict[tuple[Path, Path | None], list[int]] = {}

    def close(self) -> None:
        for connection in filter(None, self._open.values()):
            connection.close()
        self._open.clear()

    def passages(self, terms: list[str], most: int, but: Path | None) -> list[tuple[Path, str]]:
        def ask(folder: Path, store: IndexStore) -> Iterator[tuple[Path, str]]:
            for hit in store.search(terms, most, but=self._number(folder, store, but)):
                found = store.sql("SELECT folder || name FROM files WHERE id = ?", (hit.file,))
                yield from ((folder / path, hit.text) for (path,) in found)

        return self._each(ask)

    def count(self, term: str, but: Path | None, most: int = COMMON) -> int:
        """How many passages have it, in all files but one."""
        return sum(
            self._each(lambda at, store: [store.count(term, self._number(at, store, but), most)])
        )

    def is_whole(self) -> bool:
        """Whether there is an index, and it has read all that it found."""
        query = "SELECT 1 FROM files WHERE NOT EXISTS (SELECT 1 FROM files WHERE tries < 2) LIMIT 1"
        return 0 < len(self._files) == len(self._each(lambda _, store: store.sql(query)))

    def definers(self, name: str) -> list[Path]:
        """The files that define a name at their top."""
        return self._paths("JOIN definitions ON file = id WHERE definitions.name = ?", name)

    def ending_in(self, path: str) -> list[Path]:
        *folders, name = path.split("/")
        ending = "/" + "".join(f"{it}/" for it in folders)
        condition = "WHERE name = ? AND substr('/' || folder, ?) = ?"
        return self._paths(condition, name, -len(ending), ending)

    def _number(self, folder: Path, store: IndexStore, file: Path | None) -> list[int]:
        if file and (folder, file) not in self._numbers and folder in file.parents:
            place = "".join(f"{it}/" for it in file.parent.relative_to(folder).parts)
            rows = store.sql(
                "SELECT id FROM files WHERE folder = ? AND name = ?", (place, file.name)
            )
            self._numbers[folder, file] = [number for (number,) in rows]
        return self._numbers.get((folder, file), [])

    def _paths(self, condition: str, *values: str | int) -> list[Path]:
        query = f"SELECT folder || files.name FROM files {condition} LIMIT {_MOST_FILES}"
        return self._each(lambda root, store: (root / it for (it,) in store.sql(query, values)))

    def _each(self, ask: Callable[[Path, IndexStore], Iterable[T]]) -> list[T]:
        found: list[T] = []
        for folder, file in self._files.items():
            if folder not in self._open:
                self._open[folder] = reader(file)
            if connection := self._open[folder]:
                try:
                    found += ask(folder, IndexStore(connection))
                except (sqlite3.Error, ValueError) as error:
                    if is_damage(error):  # the keeper's next walk builds it again
                        connection.close()
                        self._open[folder] = None
                        discard(file)
        return found
