"""The editor's open documents, notebooks and folders. Nothing here reads the disk."""

from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from lsprotocol import types

from foretype_inference.api import ForetypeError
from foretype_lsp.completion.context.project import Project
from foretype_lsp.completion.cursor import Cursor, display_path
from foretype_lsp.history import History
from foretype_lsp.server.connection import dig
from foretype_lsp.server.document import ENCODINGS, LINE_BREAK, MAX_DOCUMENT_CHARACTERS, Document
from foretype_lsp.server.edit_recorder import EditRecorder
from foretype_lsp.server.uris import Key, file_of, is_original, key, notebook_of

_shown_path = lru_cache(maxsize=64)(display_path)


class Workspace:
    """The project sees a notebook as one file, and any other document as a file of one cell."""

    def __init__(self, initialize_params: Any) -> None:
        offered = dig(initialize_params, "capabilities", "general", "positionEncodings") or []
        self.encoding_name: str = next((name for name in offered if name in ENCODINGS), "utf-16")
        self.encoding = ENCODINGS[self.encoding_name]
        folders = [dig(item, "uri") for item in dig(initialize_params, "workspaceFolders") or []]
        self.project = Project(_paths(folders or [dig(initialize_params, "rootUri")]))
        self.history = History()
        self.edits = EditRecorder(self.history)
        self._buffers = self.project.buffers
        self._documents: dict[Key, Document] = {}
        self._lost: dict[Key, str] = {}  # why an open document's text is not known
        self._notebook_of: dict[Key, Key] = {}
        self._cells: dict[Key, list[Key]] = {}  # in order

    def owner(self, uri: str) -> Key:
        """The notebook that a cell is in, or else the document itself."""
        return self._notebook_of.get(name := key(uri), name)

    def open(self, params: types.DidOpenTextDocumentParams) -> None:
        name = self._open(params.text_document)
        # A cell that comes as a plain document has no place but its order of arrival.
        if name not in self._notebook_of and (notebook := notebook_of(params.text_document.uri)):
            self._arrange(notebook, [*self._cells.get(notebook, []), name])
        self._announce(self._notebook_of.get(name, name))

    def change(self, params: types.DidChangeTextDocumentParams) -> None:
        self._change(params.text_document, params.content_changes)
        self._buffers.edited(self.owner(params.text_document.uri))

    def lose(self, uri: str, reason: str) -> None:
        """News of a document was refused, so what is held of it is no longer what the user sees."""
        owner = self.owner(uri)
        for name in self._cells.get(owner, [owner]):
            self._lost[name] = reason
        self._announce(owner)

    def close(self, params: types.DidCloseTextDocumentParams) -> None:
        name, owner = key(params.text_document.uri), self.owner(params.text_document.uri)
        self._documents.pop(name, None)
        self._lost.pop(name, None)
        self.history.forget(name)
        self._arrange(owner, [cell for cell in self._cells.get(owner, []) if cell != name])
        self._announce(owner)

    def open_notebook(self, params: types.DidOpenNotebookDocumentParams) -> None:
        for item in params.cell_text_documents:
            self._open(item)
        notebook = params.notebook_document
        self._arrange(key(notebook.uri), [key(cell.document) for cell in notebook.cells])
        self._announce(key(notebook.uri))

    def change_notebook(self, params: types.DidChangeNotebookDocumentParams) -> None:
        notebook, changes = key(params.notebook_document.uri), params.change.cells
        if changes and (structure := changes.structure):
            for closed in structure.did_close or ():
                self._documents.pop(key(closed.uri), None)
            for item in structure.did_open or ():
                self._open(item)
            cells, splice = list(self._cells.get(notebook, [])), structure.array
            new = [key(cell.document) for cell in splice.cells or ()]
            cells[splice.start : splice.start + splice.delete_count] = new
            self._arrange(notebook, cells)
            self._announce(notebook)
        for content in (changes and changes.text_content) or ():
            self._change(content.document, content.changes)
            self._buffers.edited(notebook)

    def close_notebook(self, params: types.DidCloseNotebookDocumentParams) -> None:
        notebook = key(params.notebook_document.uri)
        for cell in self._cells.get(notebook, []):
            self._documents.pop(cell, None)
        self._arrange(notebook, [])
        self._announce(notebook)

    def change_folders(self, params: types.DidChangeWorkspaceFoldersParams) -> None:
        self.project.roots -= _paths([folder.uri for folder in params.event.removed])
        self.project.roots |= _paths([folder.uri for folder in params.event.added])
        for owner in dict.fromkeys(self._notebook_of.get(it, it) for it in self._documents):
            self._announce(owner)

    def cursor(
        self,
        uri: str,
        position: types.Position,
        *,
        invoked: bool,
        popup: types.SelectedCompletionInfo | None = None,
    ) -> tuple[Cursor, types.Position]:
        """The cursor and its real position, or a ForetypeError that says why there is none."""
        name, owner = key(uri), self.owner(uri)
        document = self._documents.get(name)
        if reason := self._lost.get(name):
            raise ForetypeError(
                f"{reason} This document is out of step; close it and open it again."
            )
        if document is None:
            raise ForetypeError("The editor has not opened this document.")
        cells = self._cells.get(owner, [])
        earlier = self._in_language(cells[: cells.index(name)], document.language) if cells else []
        if sum(map(len, [*earlier, document])) > MAX_DOCUMENT_CHARACTERS:
            raise ForetypeError(
                "This document is too large for suggestions: "
                f"the limit is {MAX_DOCUMENT_CHARACTERS:,} characters."
            )
        offset, position = document.locate(position)
        text, above = document.text(), _joined(earlier)
        selected = ""
        if popup:
            start = document.locate(popup.range.start)[0]
            typed = text[start:offset]
            if start > offset or not popup.text.startswith(typed):
                raise ForetypeError("The item selected in the popup would replace what is typed.")
            selected = self.encoding.to_text(self.encoding.to_units(popup.text[len(typed) :]))
        file, path = self._place(owner)
        return Cursor(
            above + text,
            len(above) + offset,
            path,
            file,
            document.language,
            invoked,
            selected,
            owner,
        ), position

    def whole(self, uri: str) -> Cursor:
        """A cursor at the document's start, for what does not depend on a place."""
        return self.cursor(uri, types.Position(0, 0), invoked=False)[0]

    def is_open(self, uri: str) -> bool:
        return key(uri) in self._documents or key(uri) in self._lost

    def version(self, uri: str) -> int:
        document = self._documents.get(key(uri))
        return -1 if document is None else document.version

    def line_end(self, uri: str) -> str:
        return self._documents[key(uri)].line_end

    def in_cell(self, uri: str, position: types.Position) -> Cursor:
        """The cursor in the document's own text, without a notebook's earlier cells."""
        cursor, document = self.cursor(uri, position, invoked=False)[0], self._documents[key(uri)]
        return replace(cursor, text=document.text(), offset=document.locate(position)[0])

    def range_of(self, uri: str, start: int, end: int) -> types.Range:
        document = self._documents[key(uri)]
        return types.Range(document.position(start), document.position(end))

    def end_of(self, change: types.TextDocumentContentChangePartial) -> types.Position:
        """Where an edit most likely leaves the cursor."""
        *above, last = LINE_BREAK.split(change.text)
        start = change.range.start
        column = (0 if above else start.character) + len(self.encoding.to_units(last))
        return types.Position(start.line + len(above), column)

    def _open(self, item: types.TextDocumentItem) -> Key:
        self._lost.pop(name := key(item.uri), None)
        self._documents[name] = Document(item.text, item.language_id, self.encoding)
        self._documents[name].version = item.version
        self.history.forget(name)
        return name

    def _change(self, identifier: types.VersionedTextDocumentIdentifier, changes: Any) -> None:
        if (document := self._documents.get(name := key(identifier.uri))) is not None:
            document.version = identifier.version
            self.edits.apply(name, document, changes)
            is_whole = any(getattr(change, "range", None) is None for change in changes)
            if is_whole and self._lost.pop(name, ""):
                self.history.forget(name)
                self._announce(self.owner(identifier.uri))

    def _arrange(self, notebook: Key, cells: list[Key]) -> None:
        for cell in self._cells.pop(notebook, []):
            self._notebook_of.pop(cell, None)
        if cells:
            self._cells[notebook] = cells
            self._notebook_of.update(dict.fromkeys(cells, notebook))

    def _in_language(self, cells: list[Key], language: str) -> list[Document]:
        documents = (self._documents.get(cell) for cell in cells)
        return [it for it in documents if it is not None and it.language == language]

    def _place(self, owner: Key) -> tuple[Path | None, str]:
        file = file_of(owner)
        return file, _shown_path(file, self.project.roots) if file else ""

    def _announce(self, owner: Key) -> None:
        """Tell the project what a file is made of now."""
        cells = [cell for cell in self._cells.get(owner, [owner]) if cell in self._documents]
        if not cells or not is_original(owner) or not self._lost.keys().isdisjoint(cells):
            self._buffers.remove(owner)
            return
        languages = [self._documents[cell].language for cell in cells]
        language = next((it for it in languages if it != "markdown"), "markdown")
        documents = self._in_language(cells, language)
        read = documents[0].text if len(documents) == 1 else partial(_joined, documents)
        self._buffers.add(owner, *self._place(owner), language, read)


def _joined(documents: list[Document]) -> str:
    texts = (document.text() for document in documents)
    return "".join(text if text.endswith("\n") else text + "\n" for text in texts if text)


def _paths(uris: list[Any]) -> set[Path]:
    return {path for uri in uris if isinstance(uri, str) and isinstance(path := key(uri), Path)}
