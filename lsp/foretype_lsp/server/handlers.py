"""The language server: what each message from the editor does."""

import asyncio
import contextlib
import gc
import logging
import os
import re
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from lsprotocol import types

from foretype_inference.api import ForetypeError
from foretype_inference.tasks import keep_running, spawn
from foretype_lsp import __version__
from foretype_lsp.completion.completer import Suggestion
from foretype_lsp.server.configuration import Configuration
from foretype_lsp.server.connection import CURSOR, Connection, dig
from foretype_lsp.server.idle import Idle
from foretype_lsp.server.indexing import Indexing
from foretype_lsp.server.model_host import BackendFactory, ModelHost
from foretype_lsp.server.next_edits import NextEdits
from foretype_lsp.server.status import Status
from foretype_lsp.server.uris import Key, file_of, key
from foretype_lsp.server.usage import USAGE, Usage
from foretype_lsp.server.workspace import Workspace
from foretype_lsp.settings import Settings

LONGEST_WORD = 100
EXIT_SECONDS = 1.5


def serve(load_settings: Callable[[], Settings], make_backend: BackendFactory) -> int:
    """Serve one editor on stdio, and return the exit status that the protocol asks for."""
    logging.basicConfig(format="foretype: %(message)s")
    gc.freeze()  # a key should not wait while the collector walks the imported modules
    sys.setswitchinterval(0.0005)  # nor for 5 ms at a time while a thread indexes a file
    return asyncio.run(_serve(load_settings, make_backend))


async def _serve(load_settings: Callable[[], Settings], make_backend: BackendFactory) -> int:
    connection = Connection()
    session: Session | None = None

    def initialize(params: Any) -> types.InitializeResult:
        nonlocal session
        session = session or Session(connection, params, load_settings, make_backend)
        return types.InitializeResult(
            session.capabilities(), types.ServerInfo("foretype", __version__)
        )

    connection.on(types.INITIALIZE, initialize)
    connection.on(types.EXIT, lambda _: connection.stop())
    try:
        await connection.run_on_stdio()
    finally:
        status = 0 if session and session.was_shut_down else 1
        # Python would wait for every thread, and one may be waiting for a silent hub or disk.
        last_resort = threading.Timer(EXIT_SECONDS, os._exit, [status])
        last_resort.daemon = True
        last_resort.start()
        if session:
            await session.close()
    if session is None:
        load_settings()  # no editor came to hear of a bad setting, so let the terminal
    return status


class Session:
    """Everything that exists between `initialize` and `exit`."""

    def __init__(
        self,
        connection: Connection,
        params: Any,
        load_settings: Callable[[], Settings],
        make_backend: BackendFactory,
    ) -> None:
        client = dig(params, "capabilities")
        self.was_shut_down = False
        self._has_ghost_text = dig(client, "textDocument", "inlineCompletion") is not None
        self._may_replace = dig(client, "experimental", "replaceClosers") is True
        self._workspace = Workspace(params)
        self._status = Status(connection, progress=bool(dig(client, "window", "workDoneProgress")))
        self._host = ModelHost(make_backend, self._status, self._workspace.project)
        self._indexing = Indexing(self._workspace.project, self._status)
        self._next_edits = NextEdits(connection, self._workspace, client, self._status.warn)
        self._config = Configuration(
            connection,
            self._host,
            self._status,
            self._workspace.project.gate,
            self._switch,
            load_settings,
            params,
        )
        self._following: list[asyncio.Task[None]] = []
        self._pending: dict[Key, asyncio.Task[Suggestion]] = {}
        self._idle = Idle(self._status.silence)
        self._usage = Usage()

        connection.on_refusal = self._refused
        connection.on(types.INITIALIZED, self._initialized)
        connection.on(types.SHUTDOWN, self._shutdown)
        connection.on(types.WORKSPACE_DID_CHANGE_CONFIGURATION, self._config.changed)
        connection.on(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS, self._folders_changed)
        connection.on(types.TEXT_DOCUMENT_DID_SAVE, self._saved)
        for method, handler in (
            (types.TEXT_DOCUMENT_DID_OPEN, self._opened),
            (types.TEXT_DOCUMENT_DID_CHANGE, self._changed),
            (types.TEXT_DOCUMENT_DID_CLOSE, self._workspace.close),
            (types.NOTEBOOK_DOCUMENT_DID_OPEN, self._workspace.open_notebook),
            (types.NOTEBOOK_DOCUMENT_DID_CHANGE, self._workspace.change_notebook),
            (types.NOTEBOOK_DOCUMENT_DID_CLOSE, self._workspace.close_notebook),
        ):
            connection.on(method, self._superseding(handler))
        connection.on(types.TEXT_DOCUMENT_INLINE_COMPLETION, self._inline_completion)
        connection.on(types.TEXT_DOCUMENT_COMPLETION, self._popup_completion)
        connection.on(CURSOR, lambda at: self._prepare(at.text_document.uri, at.position))
        connection.on(USAGE, lambda _: asdict(self._usage))

    def capabilities(self) -> types.ServerCapabilities:
        folders = types.WorkspaceFoldersServerCapabilities(True, change_notifications=True)
        return types.ServerCapabilities(
            position_encoding=self._workspace.encoding_name,
            text_document_sync=types.TextDocumentSyncOptions(
                open_close=True, change=types.TextDocumentSyncKind.Incremental, save=True
            ),
            notebook_document_sync=types.NotebookDocumentSyncOptions(
                [types.NotebookDocumentFilterWithNotebook("*")]
            ),
            inline_completion_provider=types.InlineCompletionOptions(),
            completion_provider=None if self._has_ghost_text else types.CompletionOptions(),
            **self._next_edits.capabilities(),
            workspace=types.WorkspaceOptions(workspace_folders=folders),
        )

    async def close(self) -> None:
        self._idle.stop()
        self._next_edits.stop()
        tasks = [*self._pending.values(), *self._following]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._workspace.project.close()
        await self._host.close()

    def _initialized(self, _: object) -> None:
        self._following = self._following or [
            keep_running(self._config.follow, self._status.bad_setting),
            keep_running(self._workspace.project.follow_disk, self._status.warn),
            keep_running(self._indexing.run, self._indexing.failed),
        ]

    def _switch(self, settings: Settings) -> None:
        self._indexing.switch(settings.index)
        self._next_edits.switch(settings.next_edits)

    def _refused(self, reason: str, uri: str | None) -> None:
        self._status.warn(reason)
        if uri:
            self._supersede(uri)
            self._workspace.lose(uri, reason)

    async def _shutdown(self, _: object) -> None:
        self.was_shut_down = True
        await self.close()

    def _superseding(self, handler: Callable[[Any], None]) -> Callable[[Any], None]:
        """Wrap a handler that changes a document, and so makes its pending answer stale."""

        def handle(params: Any) -> None:
            changed = getattr(params, "notebook_document", None) or params.text_document
            self._supersede(changed.uri)
            self._next_edits.stop()
            handler(params)

        return handle

    def _opened(self, params: types.DidOpenTextDocumentParams) -> None:
        self._workspace.open(params)
        self._indexing.tell()

    def _saved(self, params: types.DidSaveTextDocumentParams) -> None:
        self._indexing.tell(file_of(key(params.text_document.uri)))

    def _folders_changed(self, params: types.DidChangeWorkspaceFoldersParams) -> None:
        self._workspace.change_folders(params)
        self._indexing.tell()

    def _changed(self, params: types.DidChangeTextDocumentParams) -> None:
        self._workspace.change(params)
        last = params.content_changes[-1] if params.content_changes else None
        if isinstance(last, types.TextDocumentContentChangePartial):
            self._prepare(params.text_document.uri, end := self._workspace.end_of(last))
            self._next_edits.changed(params.text_document.uri, end)

    def _prepare(self, uri: str, position: types.Position) -> None:
        async def prepare() -> None:
            with contextlib.suppress(ForetypeError):  # a request there would say what is wrong
                await self._host.prepare(self._workspace.cursor(uri, position, invoked=False)[0])

        self._idle.start(prepare)

    def _supersede(self, uri: str) -> None:
        self._idle.stop()
        self._indexing.stay_awake()
        if task := self._pending.pop(self._workspace.owner(uri), None):
            task.cancel()

    async def _inline_completion(
        self, params: types.InlineCompletionParams
    ) -> list[types.InlineCompletionItem]:
        invoked = params.context.trigger_kind == types.InlineCompletionTriggerKind.Invoked
        uri, popup = params.text_document.uri, params.context.selected_completion_info
        found = await self._suggest(uri, params.position, invoked=invoked, popup=popup)
        if found is None:
            return []
        word, suggestion, at = found
        text = suggestion.text
        if popup:  # an editor shows only what has the selected item's range, and extends its text
            return [
                types.InlineCompletionItem(word + text, range=types.Range(popup.range.start, at))
            ]
        end = types.Position(at.line, at.character + suggestion.replaced)  # closers are ASCII
        return [types.InlineCompletionItem(insert_text=text, range=types.Range(at, end))]

    async def _popup_completion(self, params: types.CompletionParams) -> types.CompletionList:
        """The same suggestion for a client without ghost text."""
        items = []
        # A popup reports typing as "invoked" too, so it is always held to the deadline.
        if not self._has_ghost_text and (
            found := await self._suggest(params.text_document.uri, params.position, invoked=False)
        ):
            # A popup filters on the word before the cursor, so the item must begin with it.
            word, suggestion, at = found
            width = len(self._workspace.encoding.to_units(word))
            span = types.Range(types.Position(at.line, at.character - width), at)
            edit = types.TextEdit(span, word + suggestion.text)
            items.append(types.CompletionItem(edit.new_text.strip(), text_edit=edit))
        return types.CompletionList(is_incomplete=True, items=items)

    async def _suggest(
        self,
        uri: str,
        position: types.Position,
        *,
        invoked: bool,
        popup: types.SelectedCompletionInfo | None = None,
    ) -> tuple[str, Suggestion, types.Position] | None:
        """The word before the cursor, what to insert and its position; or None."""
        start = time.perf_counter()
        self._supersede(uri)
        try:
            cursor, position = self._workspace.cursor(uri, position, invoked=invoked, popup=popup)
        except ForetypeError as error:
            self._status.silence(str(error))
            return None
        if not invoked and self._next_edits.was_just_made(cursor):
            return None  # ghost text here would take the Tab that is meant for the next edit
        name = self._workspace.owner(uri)
        cursor = replace(
            cursor, may_replace=self._may_replace and self._has_ghost_text and not popup
        )
        task = self._pending[name] = spawn(self._host.suggest(cursor))
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()  # matters if the client cancelled this request
            superseded = self._pending.get(name) is not task
            if not superseded:
                del self._pending[name]
        if superseded or task.cancelled():
            return None
        suggestion = task.result()
        self._usage.count(suggestion, time.perf_counter() - start)
        self._idle.start(partial(self._host.prepare, cursor))
        self._status.silence(suggestion.reason)
        if not suggestion.text:
            return None
        if self._has_ghost_text:
            self._next_edits.stop()
        if popup:
            return popup.text[: len(popup.text) - len(cursor.selected)], suggestion, position
        before = cursor.text[max(0, cursor.offset - LONGEST_WORD) : cursor.offset]
        return re.split(r"\W", before)[-1], suggestion, position
