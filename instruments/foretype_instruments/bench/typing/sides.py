"""What answers a replay's keys: the real server over stdio, or a peer in this process."""

import time
from pathlib import Path
from typing import Protocol

from foretype_instruments.bench.typing.replay import KeyEdit, Reply, place_of
from foretype_instruments.client import EditorClient
from foretype_lsp.syntax.languages import language_of

_COUNTS = ("model_calls", "computed_tokens", "output_tokens")


class ServerSide:
    def __init__(self, editor: EditorClient, documents: dict[Path, str]) -> None:
        self._editor = editor
        self._latest: KeyEdit | None = None
        self._usage = dict.fromkeys(_COUNTS, 0)
        self._uris = {file: file.as_uri() for file in documents}
        for file, text in documents.items():
            editor.open(self._uris[file], text, language_of(file.name).name)

    def arrive(self, file: Path, text: str, cursor: int) -> None:
        self._editor.rest_cursor(self._uris[file], place_of(text, cursor))

    async def press(self, edit: KeyEdit) -> Reply | None:
        self._latest, uri = edit, self._uris[edit.file]
        start, end, cursor = edit.places
        self._editor.edit(uri, edit.inserted, start, end)
        text = await self._editor.suggestion(uri, cursor)
        at = time.perf_counter()
        if self._latest is not edit:
            return None  # the server's empty reply to a superseded request answers nothing
        await self._editor.ready()  # a failure must not pass for a quick answer
        usage = await self._editor.request("foretype/usage")
        before, self._usage = self._usage, usage
        return Reply(text, at, *(usage[name] - before[name] for name in _COUNTS))


class Peer(Protocol):
    def recall(self, file: Path, text: str, cursor: int) -> str | None: ...

    def answer(self, file: Path, text: str, cursor: int) -> tuple[str, int, int]:
        """The suggestion, and how many tokens were read and written for it."""


class PeerSide:
    """For a typist who waits for each reply, so that no key is charged for an earlier one."""

    def __init__(self, peer: Peer) -> None:
        self._peer = peer

    def arrive(self, file: Path, text: str, cursor: int) -> None:
        pass

    async def press(self, edit: KeyEdit) -> Reply:
        place = (edit.file, edit.after, edit.cursor)
        if (known := self._peer.recall(*place)) is not None:
            return Reply(known, time.perf_counter())
        text, *tokens = self._peer.answer(*place)
        return Reply(text, time.perf_counter(), 1, *tokens)
