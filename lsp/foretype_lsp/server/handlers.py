"""The language server: what each message from the editor does."""

import asyncio
import gc
import logging
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from lsprotocol import types

from foretype_inference.api import ForetypeError
from foretype_inference.tasks import keep_running, spawn
from foretype_lsp import __version__
from foretype_lsp.server.configuration import Configuration
from foretype_lsp.server.connection import CURSOR, Connection, dig
from foretype_lsp.server.indexing import Indexing
from foretype_lsp.server.model_choice import ModelChoice
from foretype_lsp.server.model_host import BackendFactory, ModelHost
from foretype_lsp.server.next_edits import APPLIED, DISMISS, NextEdits
from foretype_lsp.server.status import Status
from foretype_lsp.server.suggestions import Suggestions
from foretype_lsp.server.uris import file_of, key
from foretype_lsp.server.workspace import Workspace
from foretype_lsp.settings import Settings

FOCUS = "foretype/focus"
SNOOZE, SNOOZE_MINUTES = "foretype.snooze", 15
EXIT_SECONDS = 1.5


def serve(load_settings: Callable[[], Settings], make_backend: BackendFactory) -> int:
    """Serve one editor on stdio, and return the exit status that the protocol asks for."""
    logging.basicConfig(format="foretype: %(message)s")
    gc.freeze()  # a key should not wait while the collector walks the imported modules
    sys.setswitchinterval(0.0005)  # nor for 5 ms at a time while a thread indexes a file
    return asyncio.run(_serve(load_settings, make_backend))


async def _serve(load_settings: Callable[[], Settings], make_backend: BackendFactory) -> int:
    connection = Connection()
    session: EditorSession | None = None

    def initialize(params: Any) -> types.InitializeResult:
        nonlocal session
        session = session or EditorSession(connection, params, load_settings, make_backend)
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


class EditorSession:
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
        self._workspace = workspace = Workspace(params)
        self._status = status = Status(connection, params)
        self._quiet = status.quiet
        self._host = ModelHost(make_backend, status, workspace.project)
        self._indexing = Indexing(workspace.project, status)
        self._next_edits = NextEdits(connection, workspace, client, self._quiet, status.warn)
        self._suggestions = Suggestions(
            connection, params, workspace, self._host, status, self._quiet, self._next_edits
        )
        gate = workspace.project.gate
        self._config = Configuration(
            connection, self._host, status, gate, self._switch, load_settings, params
        )
        ModelChoice(connection, self._config, self._host)
        self._following: list[asyncio.Task[None]] = []

        status.why_off = self._why_off
        connection.on_refusal = self._refused
        connection.on(types.INITIALIZED, self._initialized)
        connection.on(types.SHUTDOWN, self._shutdown)
        connection.on(types.WORKSPACE_DID_CHANGE_CONFIGURATION, self._config.changed)
        connection.on(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS, self._folders_changed)
        connection.on(types.WORKSPACE_EXECUTE_COMMAND, self._command)
        connection.on(types.TEXT_DOCUMENT_DID_SAVE, self._saved)
        for method, handler in (
            (types.TEXT_DOCUMENT_DID_OPEN, self._opened),
            (types.TEXT_DOCUMENT_DID_CHANGE, self._changed),
            (types.TEXT_DOCUMENT_DID_CLOSE, workspace.close),
            (types.NOTEBOOK_DOCUMENT_DID_OPEN, workspace.open_notebook),
            (types.NOTEBOOK_DOCUMENT_DID_CHANGE, workspace.change_notebook),
            (types.NOTEBOOK_DOCUMENT_DID_CLOSE, workspace.close_notebook),
        ):
            connection.on(method, self._superseding(handler))
        connection.on(CURSOR, self._rested)
        connection.on(FOCUS, self._focused)

    def capabilities(self) -> types.ServerCapabilities:
        folders = types.WorkspaceFoldersServerCapabilities(True, change_notifications=True)
        has_ghost_text = self._suggestions.has_ghost_text
        # Our own plugins know these without being told.
        for_others: dict[str, Any] = {
            "code_action_provider": types.CodeActionOptions([types.CodeActionKind.QuickFix]),
            "execute_command_provider": types.ExecuteCommandOptions([APPLIED, DISMISS, SNOOZE]),
        }
        return types.ServerCapabilities(
            position_encoding=self._workspace.encoding_name,
            text_document_sync=types.TextDocumentSyncOptions(
                open_close=True, change=types.TextDocumentSyncKind.Incremental, save=True
            ),
            notebook_document_sync=types.NotebookDocumentSyncOptions(
                [types.NotebookDocumentFilterWithNotebook("*")]
            ),
            inline_completion_provider=types.InlineCompletionOptions(),
            completion_provider=None if has_ghost_text else types.CompletionOptions(),
            **{} if self._next_edits.is_for_our_plugin else for_others,
            workspace=types.WorkspaceOptions(workspace_folders=folders),
        )

    async def close(self) -> None:
        self._next_edits.stop()
        for task in self._following:
            task.cancel()
        await asyncio.gather(self._suggestions.close(), *self._following, return_exceptions=True)
        self._workspace.project.close()
        await self._host.close()

    def _initialized(self, _: object) -> None:
        self._following = self._following or [
            keep_running(self._config.follow, self._status.settings_refused),
            keep_running(self._workspace.project.follow_disk, self._status.warn),
            keep_running(self._indexing.run, self._indexing.failed),
            spawn(self._quiet.resume()),
            spawn(self._suggestions.acceptance.keep_saving(), self._status.log),
        ]

    def _switch(self, settings: Settings) -> None:
        self._indexing.switch(settings.index)
        self._next_edits.switch(settings.next_edits)
        self._quiet.follow(settings)

    def _why_off(self, uri: str) -> str:
        try:
            cursor = self._workspace.whole(uri)
        except ForetypeError as error:
            return str(error) if self._workspace.is_open(uri) else ""
        return self._workspace.project.gate.why_secret(cursor) or self._quiet.why_off(cursor)

    def _command(self, params: types.ExecuteCommandParams) -> None:
        if params.command == DISMISS:
            self._next_edits.dismiss()
        elif params.command == SNOOZE:
            minutes = params.arguments[0] if params.arguments else SNOOZE_MINUTES
            self._quiet.snooze(Settings().updated({"snooze": minutes}, "the command").snooze)

    def _refused(self, reason: str, uri: str | None) -> None:
        if uri:
            self._suggestions.supersede(uri)
            self._workspace.lose(uri, reason)
            self._status.reconsider()
        self._status.warn(reason)

    async def _shutdown(self, _: object) -> None:
        self.was_shut_down = True
        await self.close()

    def _superseding(self, handler: Callable[[Any], None]) -> Callable[[Any], None]:
        """Wrap a handler that changes a document, and so makes its pending answer stale."""

        def handle(params: Any) -> None:
            changed = getattr(params, "notebook_document", None) or params.text_document
            self._suggestions.supersede(changed.uri)
            self._next_edits.stop()
            self._indexing.stay_awake()
            handler(params)
            self._suggestions.edited(changed.uri)
            self._status.reconsider()

        return handle

    def _opened(self, params: types.DidOpenTextDocumentParams) -> None:
        self._workspace.open(params)
        self._indexing.tell()

    def _saved(self, params: types.DidSaveTextDocumentParams) -> None:
        self._indexing.tell(file_of(key(params.text_document.uri)))

    def _folders_changed(self, params: types.DidChangeWorkspaceFoldersParams) -> None:
        self._workspace.change_folders(params)
        self._indexing.tell()
        self._status.reconsider()

    def _changed(self, params: types.DidChangeTextDocumentParams) -> None:
        self._workspace.change(params)
        last = params.content_changes[-1] if params.content_changes else None
        if isinstance(last, types.TextDocumentContentChangePartial):
            self._suggestions.prepare(params.text_document.uri, end := self._workspace.end_of(last))
            self._next_edits.changed(params.text_document.uri, end)

    def _rested(self, params: types.TextDocumentPositionParams) -> None:
        self._indexing.stay_awake()
        self._status.focus(params.text_document.uri, params.position)
        self._suggestions.prepare(params.text_document.uri, params.position)

    def _focused(self, params: Any) -> None:
        self._status.focus(uri if isinstance(uri := dig(params, "uri"), str) else None)
