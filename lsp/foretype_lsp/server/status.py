"""What the user is told: `foretype/status`, and the standard messages for other clients."""

import asyncio
import contextlib
import logging
import uuid
from dataclasses import asdict

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from foretype_inference.api import ModelInfo, State
from foretype_inference.tasks import spawn
from foretype_lsp.index.indexer import Report
from foretype_lsp.server.connection import Connection

logger = logging.getLogger(__name__)

STATUS = "foretype/status"


class Status:
    """Folds the backend's state, a bad setting and the last silence into one status."""

    def __init__(self, connection: Connection, *, progress: bool) -> None:
        self._connection = connection
        self._progress = _Progress(connection) if progress else None
        self._index_progress = _Progress(connection) if progress else None
        self._index: Report | None = None
        self._state = State("loading", "Starting.")
        self._info: ModelInfo | None = None
        self._bad_setting = ""
        self._silence = ""
        self._sent: dict[str, object] = {}
        self._shown_error = ""

    def not_ready(self, state: State) -> None:
        self._state, self._info, self._silence = state, None, ""
        self._publish()

    def ready(self, info: ModelInfo) -> None:
        loaded = f"{info.model} on {info.device} ({info.kernels} kernels, {info.weights} weights)."
        self._state, self._info = State("ready", " ".join([loaded, *info.notes])), info
        self._publish()

    def index(self, report: Report) -> None:
        self._index = report
        if self._index_progress:
            is_busy = report.state == "indexing"
            self._index_progress.show(
                State("loading" if is_busy else "ready", report.message, report.fraction)
            )
        self._publish()

    def bad_setting(self, cause: str) -> None:
        """Show an error until this is called again with no cause."""
        self._bad_setting = cause
        self._publish()

    def silence(self, reason: str) -> None:
        """Say why the last request showed nothing; no reason means that it showed something."""
        if reason != self._silence:
            self._silence = reason
            self._publish()

    def warn(self, message: str) -> None:
        """Tell of something that was refused, while all else goes on."""
        if message != self._silence:
            logger.warning("%s", message)
            self.log(message)
        self.silence(message)

    def log(self, message: str) -> None:
        params = types.LogMessageParams(types.MessageType.Info, message)
        self._connection.notify(types.WINDOW_LOG_MESSAGE, params)

    def _publish(self) -> None:
        state = State("error", self._bad_setting) if self._bad_setting else self._state
        params: dict[str, object] = {"state": state.state, "message": state.message}
        if state.fraction is not None:
            params["fraction"] = round(state.fraction, 2)
        if state.state == "ready" and self._info:
            params["info"] = asdict(self._info)
            if self._silence:
                params.update(message=self._silence, reason=self._silence)
            elif self._index and self._index.message:
                params["message"] = f"{self._index.message} {state.message}"
        if self._index and (state.state == "ready" or self._index.state == "indexing"):
            told = asdict(self._index).items()
            params["index"] = {key: it for key, it in told if key != "changes" and it is not None}
        if params == self._sent:
            return
        self._sent = params
        self._connection.notify(STATUS, params)
        if self._progress:
            self._progress.show(state)
        if state.state == "ready":
            self._shown_error = ""
        elif state.state == "error" and state.message != self._shown_error:
            # Retries that fail in the same way interrupt the user only once.
            self._shown_error = state.message
            logger.error("%s", state.message)
            shown = types.ShowMessageParams(types.MessageType.Error, f"Foretype: {state.message}")
            self._connection.notify(types.WINDOW_SHOW_MESSAGE, shown)


class _Progress:
    """One work-done progress for each stretch of loading."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._state = State("loading", "")
        self._token: str | None = None
        self._creating: asyncio.Task[None] | None = None

    def show(self, state: State) -> None:
        self._state = state
        if self._token is None:
            if state.state == "loading" and (self._creating is None or self._creating.done()):
                self._creating = spawn(self._create())
        elif state.state == "loading":
            percentage = None if state.fraction is None else round(state.fraction * 100)
            self._send(types.WorkDoneProgressReport(message=state.message, percentage=percentage))
        else:
            self._send(types.WorkDoneProgressEnd(message=state.message))
            self._token = None

    async def _create(self) -> None:
        token = str(uuid.uuid4())
        with contextlib.suppress(JsonRpcException):
            params = types.WorkDoneProgressCreateParams(token)
            await self._connection.ask(types.WINDOW_WORK_DONE_PROGRESS_CREATE, params)
            self._token = token
            self._send(types.WorkDoneProgressBegin(title="Foretype", percentage=0))
            self.show(self._state)

    def _send(self, value: object) -> None:
        assert self._token
        self._connection.notify(types.PROGRESS, types.ProgressParams(self._token, value))
