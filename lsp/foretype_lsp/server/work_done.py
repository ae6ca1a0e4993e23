"""The protocol's own progress bar, for clients that do not know `foretype/status`."""

import asyncio
import contextlib
import uuid

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from foretype_inference.tasks import spawn
from foretype_lsp.server.connection import Connection


class WorkDone:
    """One progress for each stretch of work."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._latest: tuple[bool, str, float | None] = False, "", None
        self._token: str | None = None
        self._creating: asyncio.Task[None] | None = None

    def show(self, is_busy: bool, message: str, fraction: float | None) -> None:
        self._latest = is_busy, message, fraction
        if self._token is None:
            if is_busy and (self._creating is None or self._creating.done()):
                self._creating = spawn(self._create())
        elif is_busy:
            percentage = None if fraction is None else round(fraction * 100)
            self._send(types.WorkDoneProgressReport(message=message, percentage=percentage))
        else:
            self._send(types.WorkDoneProgressEnd(message=message))
            self._token = None

    async def _create(self) -> None:
        token = str(uuid.uuid4())
        with contextlib.suppress(JsonRpcException):
            params = types.WorkDoneProgressCreateParams(token)
            await self._connection.ask(types.WINDOW_WORK_DONE_PROGRESS_CREATE, params)
            self._token = token
            self._send(types.WorkDoneProgressBegin(title="Foretype", percentage=0))
            self.show(*self._latest)

    def _send(self, value: object) -> None:
        assert self._token
        self._connection.notify(types.PROGRESS, types.ProgressParams(self._token, value))
