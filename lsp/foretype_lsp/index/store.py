"""Files' lines of code and definitions in SQLite, where FTS5 searches them."""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from foretype_lsp.syntax.outline import Outline

SHORTEST_PASSAGE, LONGEST_PASSAGE = 14, 32  # lines of code
COMMON = 4000  # passages; a word in more of them is too slow to search for, and says little

SCHEMA = """
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY, folder TEXT NOT NULL, name TEXT NOT NULL,
    stamp TEXT NOT NULL DEFAULT '',
    tries INTEGER,  -- null once it is read
    UNIQUE (folder, name));
CREATE INDEX IF NOT EXISTS files_by_name ON files (name);
CREATE INDEX IF NOT EXISTS files_to_read ON files (tries) WHERE tries IS NOT NULL;
CREATE TABLE IF NOT EXISTS definitions (
    file INTEGER NOT NULL, name TEXT NOT NULL, PRIMARY KEY (file, name)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS definitions_by_name ON definitions (name);
CREATE VIRTUAL TABLE IF NOT EXISTS passages USING fts5 (text, tokenize = "ascii tokenchars '_$'");
CREATE TABLE IF NOT EXISTS editors (process TEXT PRIMARY KEY, patterns TEXT NOT NULL);
"""
# A passage's row id is its file's id times this, and its number in the file.
_PER_FILE = 2**16


@dataclass(frozen=True)
class FileEntry:
    """What is stored of one file."""

    passages: list[str]
    definitions: set[str]  # the names at its top

    @classmethod
    def of(cls, outline: Outline) -> "FileEntry":
        top = (it for it in outline.top.inner if not it.owner and it.kind != "extension")
        found = {it.name for it in top if it.name}
        return cls(list(passages_of(outline.lines)), found)


@dataclass(frozen=True)
class Hit:
    file: int
    text: str


class IndexStore:
    """The same for a repository on disk, and for the open documents in memory."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.sql = connection.execute
        self._many = connection.executemany

    def put(self, file: int, entry: FileEntry) -> bool:
        """Whether any passage went. Those that have not changed stay, so a small edit is cheap."""
        span = file * _PER_FILE, (file + 1) * _PER_FILE - 1
        held = dict(self.sql("SELECT text, rowid FROM passages WHERE rowid BETWEEN ? AND ?", span))
        wanted = dict.fromkeys(entry.passages)
        gone = [(held.pop(text),) for text in list(held) if text not in wanted]
        self._many("DELETE FROM passages WHERE rowid = ?", gone)
        taken = set(held.values())
        free = (rowid for rowid in range(*span) if rowid not in taken)
        new = zip(free, (text for text in wanted if text not in held), strict=False)
        self._many("INSERT INTO passages (rowid, text) VALUES (?, ?)", new)
        self.sql("DELETE FROM definitions WHERE file = ?", (file,))
        rows = ((file, name) for name in entry.definitions)
        self._many("INSERT OR IGNORE INTO definitions VALUES (?, ?)", rows)
        return bool(gone)

    def remove(self, file: int) -> None:
        self.put(file, FileEntry([], set()))
        self.sql("DELETE FROM files WHERE id = ?", (file,))

    def search(
        self, terms: Iterable[str], most: int, only: Iterable[int] = (), but: Iterable[int] = ()
    ) -> list[Hit]:
        """The passages that match these FTS5 terms best, in some files or in all but some."""
        if not (query := " OR ".join(terms)):
            return []
        files = f"IN {_listed(only)}" if only else f"NOT IN {_listed(but)}"
        rows = self.sql(
            "SELECT rowid, (SELECT c0 FROM passages_content WHERE id = best.rowid) FROM "
            f"(SELECT rowid FROM passages WHERE passages MATCH ? AND rowid / {_PER_FILE} {files} "
            "ORDER BY bm25(passages) LIMIT ?) AS best",
            (query, most),
        )
        return [Hit(rowid // _PER_FILE, text) for rowid, text in rows]

    def count(self, term: str, but: Iterable[int] = (), most: int = COMMON) -> int:
        """How many passages have it, up to `most`, in all but some files."""
        rows = self.sql(
            "SELECT count(*) FROM (SELECT 1 FROM passages WHERE passages MATCH ? "
            f"AND rowid / {_PER_FILE} NOT IN {_listed(but)} LIMIT ?)",
            (term, most),
        )
        return int(rows.fetchone()[0])


def _listed(files: Iterable[int]) -> str:
    return f"({','.join(map(str, files))})"


def term_of(*words: str, is_start: bool = False) -> str:
    """A phrase for FTS5, in which nothing of the user's text can be an operator."""
    return '"' + " ".join(words).replace('"', '""') + '"' + "*" * is_start


def passages_of(lines: list[str]) -> Iterator[str]:
    """Cut where the code has a gap, so that an edit moves few cuts. A gap stays as a blank line."""
    passage: list[str] = []
    count = 0
    for line in lines:
        if count >= (LONGEST_PASSAGE if line else SHORTEST_PASSAGE):
            yield "\n".join(passage)
            passage, count = [], 0
        if line or (passage and passage[-1]):
            passage.append(line)
            count += bool(line)
    if passage:
        yield "\n".join(passage)
