"""Answers requests for a suggestion: as ghost text, as an alternative, or as a popup's item."""

import asyncio
import contextlib
import re
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from lsprotocol import types

from foretype_inference.api import ForetypeError
from foretype_inference.tasks import Idle, spawn
from foretype_lsp.completion.completer import Suggestion
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.server.connection import ALTERNATIVE, Connection, dig
from foretype_lsp.server.model_host import ModelHost
from foretype_lsp.server.next_edits import NextEdits
from foretype_lsp.server.quiet import Quiet
from foretype_lsp.server.status import Status
from foretype_lsp.server.uris import Key
from foretype_lsp.server.usage import USAGE, Acceptance, Usage
from foretype_lsp.server.workspace import Workspace

LONGEST_WORD = 100
POPUP_SECONDS = 0.12  # most editors hold their popup back until every server has answered
BY_HAND_SECONDS = 1.0  # a popup that opens this long after the last edit was asked for


@dataclass(frozen=True)
class _Pending:
    cursor: Cursor
    task: asyncio.Task[Suggestion]
    start: float


class Suggestions:
    """A document has one request at a time: a newer one, or an edit, ends it."""

    def __init__(
        self,
        connection: Connection,
        params: Any,
        workspace: Workspace,
        host: ModelHost,
        status: Status,
        quiet: Quiet,
        next_edits: NextEdits,
    ) -> None:
        client = dig(params, "capabilities")
        # lsp-mode declares it as null.
        declared = dig(client, "textDocument")
        self.has_ghost_text = isinstance(declared, dict) and "inlineCompletion" in declared
        self.acceptance = Acceptance()
        self._may_replace = dig(client, "experimental", "replaceClosers") is True
        # Helix opens its menu without us, and adds a late answer to it.
        self._holds_popup = dig(params, "clientInfo", "name") != "helix"
        self._workspace, self._host, self._status = workspace, host, status
        self._quiet, self._next_edits = quiet, next_edits
        self._pending: dict[Key, _Pending] = {}
        self._edited_at = 0.0
        self._idle = Idle(status.warn)
        self._usage = Usage()
        connection.on(types.TEXT_DOCUMENT_INLINE_COMPLETION, self._inline)
        connection.on(ALTERNATIVE, self._alternative)
        connection.on(types.TEXT_DOCUMENT_COMPLETION, self._popup)
        connection.on(USAGE, lambda _: asdict(self._usage))

    def supersede(self, uri: str) -> None:
        self._idle.stop()
        if pending := self._pending.pop(self._workspace.owner(uri), None):
            pending.task.cancel()
            if pending.cursor.invoked:
                self._status.waiting(False)

    def edited(self, uri: str) -> None:
        self._edited_at = time.monotonic()
        with contextlib.suppress(ForetypeError):
            self.acceptance.edited(self._workspace.owner(uri), self._workspace.whole)

    def prepare(self, uri: str, position: types.Position) -> None:
        """Warm the model for a place, unless a key comes first."""

        async def prepare() -> None:
            with contextlib.suppress(ForetypeError):  # a request there would say what is wrong
                await self._prepare(self._workspace.cursor(uri, position, invoked=False)[0])

        self._idle.start(prepare)

    async def close(self) -> None:
        self._idle.stop()
        tasks = [it.task for it in self._pending.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, self.acceptance.save(), return_exceptions=True)

    async def _prepare(self, cursor: Cursor) -> None:
        if not (self._quiet.snoozed or self._quiet.why_off(cursor)):
            await self._host.prepare(cursor)

    async def _alternative(self, params: Any) -> list[types.InlineCompletionItem]:
        return await self._inline(params, params.shown)

    async def _inline(
        self, params: Any, shown: Sequence[str] | None = None
    ) -> list[types.InlineCompletionItem]:
        uri, popup = params.text_document.uri, params.context.selected_completion_info
        invoked = params.context.trigger_kind == types.InlineCompletionTriggerKind.Invoked
        if not (found := self._locate(uri, params.position, invoked or shown is not None, popup)):
            return []
        cursor, at = found
        cursor = replace(cursor, may_replace=self._may_replace and not popup)
        # An editor shows only what has the selected item's range, and extends its text.
        word = popup.text[: len(popup.text) - len(cursor.selected)] if popup else ""
        shown = shown and [text.removeprefix(word) for text in shown]
        task = self._start(uri, cursor, self._quiet.why_not_automatic, shown)
        try:
            await asyncio.wait([task])
        finally:
            if not task.done() and self._is_pending(task):  # the client cancelled
                self.supersede(uri)
        if not (suggestion := self._taken(uri, task)).text:
            return []
        self._next_edits.stop()
        end = types.Position(at.line, at.character + suggestion.replaced)  # closers are ASCII
        span = types.Range(popup.range.start, at) if popup else types.Range(at, end)
        return [types.InlineCompletionItem(word + suggestion.text, range=span)]

    async def _popup(self, params: types.CompletionParams) -> types.CompletionList:
        """For a client without ghost text. A late answer is remembered for the next request."""
        uri, nothing = params.text_document.uri, types.CompletionList(is_incomplete=True, items=[])
        # A popup reports typing as "invoked" too, so it is always held to the threshold.
        if self.has_ghost_text or not (found := self._locate(uri, params.position, False)):
            return nothing
        cursor, at = found
        pending = self._pending.get(self._workspace.owner(uri))
        if pending and pending.cursor == cursor and not pending.task.done():
            task = pending.task
        else:
            is_asked_for = time.monotonic() - self._edited_at > BY_HAND_SECONDS
            task = self._start(uri, cursor, "" if is_asked_for else self._quiet.why_not_automatic)
        await asyncio.wait([task], timeout=POPUP_SECONDS if self._holds_popup else None)
        if not (text := self._taken(uri, task).text):
            return nothing
        # A popup filters on the word before the cursor, so the item must begin with it.
        word = re.split(r"\W", cursor.text[max(0, cursor.offset - LONGEST_WORD) : cursor.offset])[
            -1
        ]
        width = len(self._workspace.encoding.to_units(word))
        edit = types.TextEdit(
            types.Range(types.Position(at.line, at.character - width), at), word + text
        )
        item = types.CompletionItem(edit.new_text.strip(), text_edit=edit)
        return types.CompletionList(is_incomplete=True, items=[item])

    def _locate(
        self,
        uri: str,
        position: types.Position,
        invoked: bool,
        popup: types.SelectedCompletionInfo | None = None,
    ) -> tuple[Cursor, types.Position] | None:
        """The cursor and its real position, if it may get a suggestion."""
        self._status.focus(uri, position)
        try:
            cursor, position = self._workspace.cursor(uri, position, invoked=invoked, popup=popup)
            if reason := self._quiet.why_off(cursor):
                raise ForetypeError(reason)
        except ForetypeError as error:
            self.supersede(uri)
            self._status.silence(uri, str(error))
            return None
        # Ghost text there would take the Tab that is meant for the next edit.
        return (
            None if not invoked and self._next_edits.was_just_made(cursor) else (cursor, position)
        )

    def _start(
        self, uri: str, cursor: Cursor, quiet: str, shown: Sequence[str] | None = None
    ) -> asyncio.Task[Suggestion]:
        async def suggest() -> Suggestion:
            suggestion = await self._host.suggest(cursor, quiet, shown)
            self._usage.count(suggestion, time.perf_counter() - start)
            self._idle.start(partial(self._prepare, cursor))
            self._status.silence(uri, suggestion.reason)
            return suggestion

        start, owner = time.perf_counter(), self._workspace.owner(uri)
        self.supersede(uri)
        if cursor.invoked:
            self._status.waiting(True)
        task = spawn(suggest())
        self._pending[owner] = _Pending(cursor, task, start)
        return task

    def _taken(self, uri: str, task: asyncio.Task[Suggestion]) -> Suggestion:
        """Nothing if it is late, or if an edit came between its end and this turn of the loop."""
        if not task.done() or task.cancelled() or not self._is_pending(task):
            return Suggestion()
        pending, suggestion = self._pending.pop(self._workspace.owner(uri)), task.result()
        if suggestion.text:
            seconds = time.perf_counter() - pending.start
            self.acceptance.shown(uri, pending.cursor, suggestion, seconds)
        return suggestion

    def _is_pending(self, task: asyncio.Task[Suggestion]) -> bool:
        return any(it.task is task for it in self._pending.values())
