"""Offers the next edit: to a client that asks for it, and to the others as a hint with a fix."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from lsprotocol import types

from foretype_inference.api import ForetypeError
from foretype_inference.tasks import Idle
from foretype_lsp.completion.context.inquiry import Inquiry
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.edits.imports import missing_import, new_names
from foretype_lsp.edits.propose import Proposal, is_sound, node_at, propose
from foretype_lsp.history import Edit
from foretype_lsp.server.connection import NEXT_EDIT, Connection, dig
from foretype_lsp.server.quiet import Quiet
from foretype_lsp.server.uris import Key, key
from foretype_lsp.server.workspace import Workspace

APPLIED, DISMISS = "foretype.editApplied", "foretype.dismissEdit"
HINT_SECONDS = 0.4  # of rest after a change
_LONGEST_QUOTE = 60


@dataclass(frozen=True)
class _EditOffer:
    uri: str
    version: int
    text: str  # of the whole document, which tells versions apart where a client does not
    proposal: Proposal
    range: types.Range
    line_end: str


class NextEdits:
    def __init__(
        self,
        connection: Connection,
        workspace: Workspace,
        client: Any,
        quiet: Quiet,
        warn: Callable[[str], None],
    ) -> None:
        """`client` has the client's capabilities."""
        self._connection, self._workspace, self._project = connection, workspace, workspace.project
        self._quiet = quiet
        self._is_on = True
        self.is_for_our_plugin = dig(client, "experimental", "nextEdits") is True
        self._wants_hints = not self.is_for_our_plugin and all(
            dig(client, "textDocument", it) is not None
            for it in ("publishDiagnostics", "codeAction")
        )
        self._has_versions = bool(dig(client, "workspace", "workspaceEdit", "documentChanges"))
        self._offers: deque[_EditOffer] = deque(maxlen=2)  # the latest last
        self._hinted: _EditOffer | None = None
        # The edit that a dismissed offer followed.
        self._silenced_by: tuple[Key, Edit] | None = None
        self._idle = Idle(warn, HINT_SECONDS)
        connection.on(NEXT_EDIT, self._asked)
        connection.on(types.TEXT_DOCUMENT_CODE_ACTION, self._fixes)

    def was_just_made(self, cursor: Cursor) -> bool:
        """Whether the cursor is at the end of an offer, and nothing else has changed since."""
        for offer in self._offers:
            it, text = offer.proposal, offer.text
            is_there = cursor.offset == it.start + len(it.text) and cursor.name == key(offer.uri)
            if is_there and cursor.text == text[: it.start] + it.text + text[it.end :]:
                return True
        return False

    def switch(self, is_on: bool) -> None:
        self._is_on = self._workspace.edits.is_on = is_on
        if not is_on:
            self.stop()

    def stop(self) -> None:
        """The document has changed or closed, or has ghost text."""
        self._idle.stop()
        self._show(None)

    def changed(self, uri: str, position: types.Position) -> None:
        async def hint() -> None:
            self._show(await self._find(uri, position))

        if self._wants_hints and self._is_on:
            self._idle.start(hint)

    async def _asked(self, params: Any) -> dict[str, Any]:
        self._wants_hints = False  # it shows them in its own way
        self.stop()
        document = params.text_document
        is_current = document.version in (None, self._workspace.version(document.uri))
        if not (offer := await self._find(document.uri, params.position) if is_current else None):
            return {"edits": []}
        span, text = offer.range, offer.proposal.text
        if not self.is_for_our_plugin and self._workspace.encoding_name != "utf-16":
            span, text = _in_whole_lines(offer)
        edit = {
            "text": text.replace("\n", offer.line_end),
            "isImport": offer.proposal.is_import,
            "range": span,
            "textDocument": {"uri": offer.uri, "version": offer.version},
            "command": {"title": "Accept", "command": APPLIED},
        }
        return {"edits": [edit]}

    async def _find(self, uri: str, position: types.Position) -> _EditOffer | None:
        workspace, name = self._workspace, key(uri)
        try:
            whole = await self._project.unmasked(workspace.cursor(uri, position, invoked=False)[0])
            if await self._project.gate.refusal(whole) or not self._is_on:
                return None
            if self._quiet.why_not_automatic or self._quiet.why_off(whole):
                return None
            await workspace.edits.settled()
            cursor, version = workspace.in_cell(uri, position), workspace.version(uri)
        except ForetypeError:
            return None
        edits = self._workspace.history.edits(name)
        line = cursor.text[max(0, cursor.offset - 200) : cursor.offset].rpartition("\n")[2]
        line += cursor.text[cursor.offset : cursor.offset + 200].partition("\n")[0]
        # On a line that has only indentation, Tab is for more of it.
        if not edits or (name, edits[-1]) == self._silenced_by or line.isspace():
            return None
        dismissed = set(self._workspace.history.dismissed(name))
        found = await asyncio.to_thread(propose, cursor, edits, dismissed)
        may_import = cursor.name == name and self._project.indexes
        if not found and may_import and any(new_names(edits[-1])):
            job = partial(_import, edit=edits[-1], dismissed=dismissed)
            found = await self._project.ask(cursor, job, is_fresh=True)
        with contextlib.suppress(ForetypeError):
            if found and workspace.in_cell(uri, position).text is cursor.text:
                span = workspace.range_of(uri, found.start, found.end)
                ending = workspace.line_end(uri)
                self._offers.append(_EditOffer(uri, version, cursor.text, found, span, ending))
                return self._offers[-1]
        return None

    def dismiss(self) -> None:
        if self._offers:
            offer = self._offers[-1]
            name, history = key(offer.uri), self._workspace.history
            history.dismiss(name, offer.proposal.start, offer.proposal.text)
            self._silenced_by = next(((name, it) for it in history.edits(name)[-1:]), None)
            self.stop()

    def _show(self, offer: _EditOffer | None) -> None:
        for it, hints in ((self._hinted, []), (offer, [_hint(offer)] if offer else [])):
            if it:
                params = types.PublishDiagnosticsParams(it.uri, hints)
                self._connection.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)
        self._hinted = offer

    def _fixes(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        offer, asked = self._hinted, params.range
        if not offer or key(params.text_document.uri) != key(offer.uri):
            return []
        if asked.start.line > offer.range.end.line or asked.end.line < offer.range.start.line:
            return []
        change = types.TextEdit(offer.range, offer.proposal.text.replace("\n", offer.line_end))
        document = types.OptionalVersionedTextDocumentIdentifier(offer.uri, offer.version)
        edit = types.WorkspaceEdit({offer.uri: [change]})
        if self._has_versions:
            edit = types.WorkspaceEdit(
                document_changes=[types.TextDocumentEdit(document, [change])]
            )
        hint, kind = _hint(offer), types.CodeActionKind.QuickFix
        dismiss = types.Command("Dismiss this edit", DISMISS)
        return [
            types.CodeAction(hint.message, kind, [hint], is_preferred=True, edit=edit),
            types.CodeAction(dismiss.title, kind, [hint], command=dismiss),
        ]


def _import(inquiry: Inquiry, edit: Edit, dismissed: set[tuple[int, str]]) -> Proposal | None:
    cursor: Cursor = inquiry.cursor
    known = inquiry.library, inquiry.resolver, inquiry.own, inquiry.position
    for used, at, text in missing_import(*known, cursor.text, edit):
        proposal = Proposal(at, at, text, is_import=True)
        if (at, text) not in dismissed and node_at(cursor, used)[0] and is_sound(cursor, proposal):
            return proposal
    return None


def _hint(offer: _EditOffer) -> types.Diagnostic:
    proposal = offer.proposal
    texts = (
        " ".join(it.split()) for it in (offer.text[proposal.start : proposal.end], proposal.text)
    )
    old, new = (it if len(it) <= _LONGEST_QUOTE else it[:_LONGEST_QUOTE] + "…" for it in texts)
    message = (
        f"Change {old} to {new}" if old and new else f"Insert {new}" if new else f"Delete {old}"
    )
    return types.Diagnostic(offer.range, message, types.DiagnosticSeverity.Hint, source="Foretype")


def _in_whole_lines(offer: _EditOffer) -> tuple[types.Range, str]:
    """Copilot's clients count UTF-16 whatever was agreed, so where that matters, count nothing."""
    text, proposal, span = offer.text, offer.proposal, offer.range
    start = text.rfind("\n", 0, proposal.start) + 1
    end = text.find("\n", proposal.end) + 1 or len(text)
    if text[start : proposal.end].isascii():
        return span, proposal.text
    lines = types.Range(types.Position(span.start.line, 0), types.Position(span.end.line + 1, 0))
    return lines, text[start : proposal.start] + proposal.text + text[proposal.end : end]
