"""The open documents: as the editor holds them, and as the background thread has read them."""

import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import count
from pathlib import Path

from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.completion.place import indent_of
from foretype_lsp.index.catalog import Catalog
from foretype_lsp.index.store import SCHEMA, FileEntry, IndexStore, passages_of
from foretype_lsp.names.library import Library, Module
from foretype_lsp.names.resolver import Resolver
from foretype_lsp.privacy.disk import MAX_CHARACTERS, identity, lendable
from foretype_lsp.privacy.gate import TextGate
from foretype_lsp.privacy.masks import masked
from foretype_lsp.syntax.languages import Language, language_of
from foretype_lsp.syntax.outline import LONGEST_LINE, outline_of

OPEN_FILES = 12  # the most recently opened or edited, which are searched
SMALL_TEXT = 24_000  # characters that are outlined again for each new line
_HEAD, _AROUND = 4000, 6000  # of a larger text: its imports, and each side of the cursor
_BLOCK_START = re.compile(r"\n\n(?=([ \t]*)(?:(?:async )?def |class |func |[@a-z]\w*\b.*[{(]\n|@))")
_TYPE_HEADER = re.compile(r"\n((?:[a-z]+ )*(?:class|impl)\b.*\n)")
OWN = 0  # the cursor's file in the store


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


@dataclass(frozen=True)
class Sheet:
    """One reading of an open document."""

    buffer: Buffer
    number: int  # in the store
    module: Module


@dataclass(frozen=True)
class Own:
    """The cursor's file less the cursor's line, which is all that typing changes."""

    key: Hashable
    above: str
    below: str
    module: Module
    position: int  # of that line in the module's outline


class Desk:
    resolver: Resolver  # for the job that has begun

    def __init__(self, gate: TextGate) -> None:
        self.library = Library(gate)
        self.sheets: dict[Hashable, Sheet] = {}
        self._gate = gate
        self._numbers = count(OWN + 1)
        self._own: Own | None = None
        self._terms: object = None
        self._stored: list[Module] = []

    @cached_property
    def store(self) -> IndexStore:
        connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        connection.executescript(SCHEMA)
        return IndexStore(connection)

    def read(self, buffer: Buffer) -> Sheet:
        sheet = self.sheets.get(buffer.name)
        if sheet is None or sheet.buffer is not buffer:
            text, number = buffer.read(), sheet.number if sheet else next(self._numbers)
            lent = lendable(text)
            outline = outline_of(lent, buffer.language)
            file = buffer.file and self.library.real(buffer.file)
            sheet = Sheet(buffer, number, Module(file, outline, is_cut=len(text) > MAX_CHARACTERS))
            self.store.put(number, FileEntry(list(passages_of(outline.lines)), set()))
            self.sheets[buffer.name] = sheet
        return sheet

    def tidy(self, buffers: Sequence[Buffer]) -> None:
        """Forget the documents that are closed, and the oldest once there are many."""
        names = {buffer.name for buffer in buffers[-4 * OPEN_FILES :]}
        for name in self.sheets.keys() - names:
            self.store.remove(self.sheets.pop(name).number)

    def begin(self, cursor: Cursor, buffers: Sequence[Buffer], catalog: Catalog) -> Own:
        """Start a job for a cursor."""
        own, real = self._own_of(cursor, buffers), self.library.real
        opened = {real(it.file): partial(self._lent, it) for it in buffers if it.file}
        if own.module.file:
            opened[own.module.file] = partial(lambda it: it.whole or it, own.module)
        self.library.begin(opened, catalog)
        terms = own.module, self.library.disk, [it for it in buffers if it.name != cursor.name]
        if terms != self._terms:  # or else what it has found out still holds
            self._terms, self.resolver = terms, Resolver(self.library, own.module)
        return own

    def store_own(self, own: Module) -> None:
        parts = [own.whole] if own.whole else []
        parts += [own] if not own.whole or own.whole.is_cut else []
        if parts != self._stored:
            passages = [text for part in parts for text in passages_of(part.outline.lines)]
            self.store.put(OWN, FileEntry(passages, set()))
            self._stored = parts

    def others(self, cursor: Cursor, buffers: Sequence[Buffer]) -> list[Sheet]:
        """Those that may lend to the cursor's file, each file once, the most recent first."""
        disk, found = self.library.disk, []
        circle = disk.circle(cursor.file)
        seen: set[Hashable] = {cursor.file and identity(cursor.file)}
        for buffer in reversed(buffers):
            is_near = not buffer.file or disk.circle(buffer.file) == circle
            itself = identity(buffer.file) if buffer.file else buffer.name
            if (
                buffer.name != cursor.name
                and is_near
                and itself not in seen
                and self._lends(buffer)
            ):
                seen.add(itself)
                found.append(self.read(buffer))
            if len(found) == OPEN_FILES:
                break
        return found

    def _lends(self, buffer: Buffer) -> bool:
        is_secret = self._gate.is_secret(buffer.name, buffer.path)
        return not is_secret and (not buffer.file or self.library.admits(buffer.file))

    def _lent(self, buffer: Buffer) -> Module | None:
        return self.read(buffer).module if self._lends(buffer) else None

    def _own_of(self, cursor: Cursor, buffers: Sequence[Buffer]) -> Own:
        text, own, sheet = cursor.text, self._own, self.sheets.get(cursor.name)
        start, end = text.rfind("\n", 0, cursor.offset) + 1, text.find("\n", cursor.offset)
        end = len(text) if end < 0 else end
        language, indent = language_of(cursor.path, cursor.language), indent_of(text[start:end])
        # Only its indentation tells which block a line of Python is in.
        stand_in = indent[:LONGEST_LINE] + "_" if language.indents else ""
        key = cursor.name, cursor.file, language, start, len(text) - end, stand_in
        if own and own.key == key and text.startswith(own.above) and text.endswith(own.below):
            whole = own.module.whole
            if not (sheet and whole) or whole is sheet.module:
                return own
        above, below = text[:start], text[end:]
        before, after, whole = above, below, None
        if len(text) > SMALL_TEXT:
            given = Buffer(cursor.name, cursor.file, cursor.path, language, lambda: text)
            buffer = next((it for it in buffers if it.name == cursor.name), given)
            whole = (sheet or self.read(buffer)).module
            before, after = _part_above(above), below[: max(0, below.rfind("\n", 0, _AROUND))]
        part = masked(before + stand_in + after)
        outline = outline_of(part, language)
        outline.lines[before.count("\n")] = ""
        file = cursor.file and self.library.real(cursor.file)
        position = len(part[: len(before + stand_in[:-1])].encode(errors="replace"))
        self._own = Own(
            key, above, below, Module(file, outline, False, bool(whole), whole), position
        )
        return self._own


def _part_above(above: str) -> str:
    """The file's start, and the last functions under the line that opens their class."""
    head = above[: max(0, above.rfind("\n\n", 0, _HEAD))] + "\n"
    edge = len(above) - _AROUND
    if edge <= _HEAD:
        return above
    starts = _BLOCK_START.finditer(above, max(len(head), edge - _AROUND))
    first = min(starts, key=lambda it: (len(it[1]), abs(it.start() - edge)), default=None)
    if first is None:
        return head + above[edge:].partition("\n")[2]
    earlier = (max(0, first.start() - MAX_CHARACTERS), first.end())
    headers = _TYPE_HEADER.findall(above, *earlier) if first[1] else []
    return "".join([head, *headers[-1:], above[first.end() :]])
