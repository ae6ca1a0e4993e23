"""What the user is told: `foretype/status`, and the standard messages for other clients."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

from lsprotocol import types

from foretype_inference.api import ModelInfo, State
from foretype_lsp.index.indexer import IndexStatus
from foretype_lsp.server.connection import Connection, dig
from foretype_lsp.server.quiet import BY_HAND_ONLY, Quiet
from foretype_lsp.server.work_done import WorkDone

logger = logging.getLogger(__name__)

STATUS = "foretype/status"
_STARTING = State("loading", "Starting.")


@dataclass(frozen=True)
class Facts:
    """All that the status is derived from."""

    engine: State = _STARTING
    info: ModelInfo | None = None
    index: IndexStatus | None = None
    bad_settings: str = ""  # why the latest are not in force
    bad_value: str = ""  # the others are
    uri: str | None = None  # of the document in front of the user
    off: str = ""  # why it gets no suggestions while the user types
    is_snoozed: bool = False
    is_automatic: bool = True
    is_waiting: bool = False  # for a request by hand
    silence: str = ""  # why the last request at this place showed nothing


def describe(facts: Facts, *, tells_off: bool) -> dict[str, Any]:
    """The one status. Only a client that `tells_off` from ready gets that state."""
    engine, index = facts.engine, facts.index
    status: dict[str, Any] = {"state": engine.state, "message": engine.message}
    if engine.fraction is not None:
        status["fraction"] = round(engine.fraction, 2)
    is_ready = status["state"] == "ready"
    if is_ready and facts.info:
        status["info"] = asdict(facts.info)
        remarks = (
            "" if facts.is_automatic else BY_HAND_ONLY,
            index.message if index else "",
            status["message"],
        )
        status["message"] = facts.silence or facts.off or " ".join(filter(None, remarks))
        status |= {"reason": facts.silence} if facts.silence else {}
        status |= {"waiting": True} if facts.is_waiting else {}
        if tells_off:
            status |= {"snoozed": facts.is_snoozed, "automatic": facts.is_automatic}
            status |= {"uri": facts.uri} if facts.uri else {}
            status |= {"state": "off", "message": facts.off} if facts.off else {}
    if facts.bad_settings or (facts.bad_value and is_ready):
        status |= {"state": "error", "message": facts.bad_settings or facts.bad_value}
    elif facts.bad_value:
        status["message"] = f"{status['message'].removesuffix('.')}. {facts.bad_value}"
    if index and (is_ready or index.state == "indexing"):
        told = asdict(index).items()
        status["index"] = {key: it for key, it in told if key != "changes" and it is not None}
    return status


class Status:
    """Gathers the facts, and sends the status whenever they change it."""

    def __init__(self, connection: Connection, params: Any) -> None:
        client = dig(params, "capabilities")
        self.why_off: Callable[[str], str] = lambda uri: ""  # for a document's address
        self.quiet = Quiet(self.reconsider, dig(params, "processId"))
        self._connection = connection
        self._is_ours = dig(client, "experimental", "fileStatus") is True
        has_progress = dig(client, "window", "workDoneProgress") and not self._is_ours
        self._loading = WorkDone(connection) if has_progress else None
        self._indexing = WorkDone(connection) if has_progress else None
        self._facts = Facts()
        self._position: types.Position | None = None  # that the silence is about
        self._sent: dict[str, Any] = {}
        self._shown_error = ""

    def not_ready(self, state: State) -> None:
        self._learn(engine=state, info=None, silence="")

    def ready(self, info: ModelInfo) -> None:
        loaded = f"{info.model} on {info.device} ({info.kernels} kernels, {info.weights} weights)."
        self._learn(engine=State("ready", " ".join([loaded, *info.notes])), info=info)

    def index(self, report: IndexStatus) -> None:
        if self._indexing:
            is_busy = report.state == "indexing"
            self._indexing.show(is_busy, report.message, report.fraction)
        self._learn(index=report)

    def settings_refused(self, cause: str) -> None:
        self._learn(bad_settings=cause)

    def settings_applied(self, bad_value: str) -> None:
        self._learn(bad_settings="", bad_value=bad_value)

    def focus(self, uri: str | None, position: types.Position | None = None) -> None:
        """The user is here. What was said of another place no longer holds."""
        if uri != self._facts.uri or position not in (None, self._position):
            self._position, is_same = position, uri == self._facts.uri
            self._judge(uri, silence="", is_waiting=self._facts.is_waiting and is_same)

    def reconsider(self) -> None:
        """A document or a setting has changed."""
        self._judge(self._facts.uri, silence="")

    def waiting(self, is_waiting: bool) -> None:
        self._learn(is_waiting=is_waiting, **{"silence": ""} if is_waiting else {})

    def silence(self, uri: str, reason: str) -> None:
        """Say why the last request showed nothing; no reason means that it showed something."""
        if uri == self._facts.uri:
            self._learn(silence=reason, is_waiting=False)

    def warn(self, message: str) -> None:
        """Tell of something that was refused, while all else goes on."""
        if message != self._facts.silence:
            logger.warning("%s", message)
            self.log(message)
        self._learn(silence=message)

    def log(self, message: str) -> None:
        params = types.LogMessageParams(types.MessageType.Info, message)
        self._connection.notify(types.WINDOW_LOG_MESSAGE, params)

    def _judge(self, uri: str | None, **news: Any) -> None:
        snoozed = self.quiet.snoozed
        news |= {"is_snoozed": bool(snoozed), "is_automatic": self.quiet.is_automatic}
        self._learn(uri=uri, off=(uri and self.why_off(uri)) or snoozed, **news)

    def _learn(self, **news: Any) -> None:
        if all(getattr(self._facts, name) == value for name, value in news.items()):
            return
        self._facts = replace(self._facts, **news)
        if (status := describe(self._facts, tells_off=self._is_ours)) == self._sent:
            return
        self._sent, state, message = status, status["state"], status["message"]
        self._connection.notify(STATUS, status)
        if self._loading:
            self._loading.show(state == "loading", message, status.get("fraction"))
        if state in ("ready", "off"):
            self._shown_error = ""
        elif state == "error" and message != self._shown_error:
            # Retries that fail in the same way interrupt the user only once.
            self._shown_error = message
            logger.error("%s", message)
            if not self._is_ours:  # ours show it themselves, and take it back once it is mended
                shown = types.ShowMessageParams(types.MessageType.Error, f"Foretype: {message}")
                self._connection.notify(types.WINDOW_SHOW_MESSAGE, shown)
