"""JSON-RPC over stdio, on pygls, made safe against what clients really send."""

import asyncio
import contextlib
import inspect
import logging
import os
import threading
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, cast

import attrs
from lsprotocol import converters, types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams, JsonRpcInvalidRequest
from pygls.io_ import StdoutWriter
from pygls.protocol import JsonRPCProtocol
from pygls.server import JsonRPCServer

from foretype_inference.api import ForetypeError
from foretype_inference.tasks import explain
from foretype_lsp.server.framing import Refused, messages

logger = logging.getLogger(__name__)

ALTERNATIVE = "foretype/alternative"
SUGGESTION_METHODS = (
    types.TEXT_DOCUMENT_INLINE_COMPLETION,
    types.TEXT_DOCUMENT_COMPLETION,
    ALTERNATIVE,
)
DOCUMENT_METHODS = (
    types.TEXT_DOCUMENT_DID_OPEN,
    types.TEXT_DOCUMENT_DID_CHANGE,
    types.NOTEBOOK_DOCUMENT_DID_OPEN,
    types.NOTEBOOK_DOCUMENT_DID_CHANGE,
)
_READ_AHEAD = 4  # messages
CURSOR = "foretype/cursor"
NEXT_EDIT = "textDocument/copilotInlineEdit"
POPUP = "selectedCompletionInfo"
# Read as plain JSON. Typing all of a client's capabilities is slow, and fails on any value
# newer than lsprotocol; and a client may leave out the params of the others.
UNTYPED_METHODS = (types.INITIALIZE, types.INITIALIZED, types.WORKSPACE_DID_CHANGE_CONFIGURATION)


def dig(value: Any, *keys: str) -> Any:
    """A value from nested JSON objects, or None where the path ends early."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


@attrs.define
class _CursorNotification:
    method: str
    jsonrpc: str
    params: types.TextDocumentPositionParams


@attrs.define
class _NextEditParams:
    text_document: types.OptionalVersionedTextDocumentIdentifier
    position: types.Position


@attrs.define
class _NextEditRequest:
    id: int | str
    method: str
    jsonrpc: str
    params: _NextEditParams


@attrs.define
class _AlternativeParams:
    text_document: types.TextDocumentIdentifier
    position: types.Position
    context: types.InlineCompletionContext
    shown: list[str] = attrs.Factory(list)


@attrs.define
class _AlternativeRequest:
    id: int | str
    method: str
    jsonrpc: str
    params: _AlternativeParams


_OWN_TYPES = {
    CURSOR: _CursorNotification,
    NEXT_EDIT: _NextEditRequest,
    ALTERNATIVE: _AlternativeRequest,
}


class _Protocol(JsonRPCProtocol):
    """Types what comes in. Results stay plain JSON, because a client may answer with null."""

    def get_message_type(self, method: str) -> type[Any] | None:
        if method in UNTYPED_METHODS:
            return None
        return _OWN_TYPES.get(method) or types.METHOD_TO_TYPES.get(method, (None,))[0]

    def receive(self, data: dict[str, Any]) -> None:
        """Raises if the message has not the form of its method."""
        method, params = data.get("method"), data.get("params")
        data["jsonrpc"] = self.VERSION
        data.setdefault("params" if method else "result", None)
        if method in SUGGESTION_METHODS and isinstance(params, dict):
            _mend_context(params)
        elif method in DOCUMENT_METHODS:
            _mend_numbers(params)
        message = self.structure_message(data)
        # pygls tells the kinds apart by run-time protocols, which is slow before Python 3.12.
        if not hasattr(message, "method"):
            self.handle_message(message)
        elif hasattr(message, "id"):
            self._handle_request(message.id, message.method, message.params)
        else:
            self._handle_notification(message.method, message.params)
            if "id" in data:  # the client took it for a request
                self._send_response(data["id"], result=None)

    def refuse(self, request: int | str, error: JsonRpcException | None) -> None:
        """With no error, the answer is an empty list of suggestions."""
        if error:
            self._send_response(request, error=error.to_response_error())
        else:
            self._send_response(request, result=[])


def _mend_context(params: dict[str, Any]) -> None:
    """Some clients send no kind of trigger, or 0."""
    invoked = dig(params, "context", "triggerKind") == 1
    popup = dig(params, "context", POPUP)
    params["context"] = {"triggerKind": 1 if invoked else 2}
    if isinstance(dig(popup, "text"), str) and dig(popup, "range", "start"):
        params["context"][POPUP] = popup


def _mend_numbers(value: Any) -> None:
    """A version may be missing, and a huge line or column is a client's way to say "the end"."""
    if isinstance(value, dict):
        if not isinstance(value.get("text", ""), str):  # it would be read as its own spelling
            raise TypeError
        value.pop("rangeLength", None)
        if "uri" in value and not (
            isinstance(version := value.get("version"), int) and abs(version) < 2**31
        ):
            value["version"] = 0
        for name in ("line", "character"):
            if isinstance(value.get(name), int | float):
                value[name] = min(value[name], 2**31 - 1)
    for item in value.values() if isinstance(value, dict) else value or ():
        if isinstance(item, dict | list):
            _mend_numbers(item)


@contextlib.contextmanager
def _as_request_failed() -> Iterator[None]:
    try:
        yield
    except ForetypeError as error:
        raise _RequestFailedError(str(error)) from None


class _RequestFailedError(JsonRpcException):
    CODE = types.LSPErrorCodes.RequestFailed.value


class Connection(JsonRPCServer):
    """The link to one editor."""

    protocol: _Protocol

    def __init__(self) -> None:
        super().__init__(_Protocol, converters.get_converter)
        self._is_stopped = False
        # Gets the reason, and the address of the document whose news was lost, if any.
        self.on_refusal: Callable[[str, str | None], None] = lambda reason, uri: None

    def on(self, method: str, handler: Callable[[Any], object]) -> None:
        """A ForetypeError from the handler is the request's error, in the same words."""

        async def awaiting(params: Any) -> object:
            with _as_request_failed():
                return await cast(Awaitable[object], handler(params))

        def calling(params: Any) -> object:
            with _as_request_failed():
                return handler(params)

        is_async = inspect.iscoroutinefunction(handler)
        self.protocol.fm.add_builtin_feature(method, awaiting if is_async else calling)

    def notify(self, method: str, params: object) -> None:
        with contextlib.suppress(BrokenPipeError):  # the end of stdin follows
            self.protocol.notify(method, params)

    async def ask(self, method: str, params: object) -> Any:
        """The client's answer as plain JSON. Raises JsonRpcException if it refuses."""
        return await self.protocol.send_request_async(method, params)

    def stop(self) -> None:
        self._is_stopped = True

    async def run_on_stdio(self) -> None:
        """Serve until `stop` or the end of stdin."""
        # pygls logs whole messages, and so the user's code.
        logging.getLogger("pygls").setLevel(logging.CRITICAL + 1)
        # Keep both streams private: no stray print or child process may touch the protocol.
        reader, writer = os.dup(0), os.dup(1)
        with open(os.devnull, "rb") as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self.protocol.set_writer(StdoutWriter(os.fdopen(writer, "wb")))
        inbox, room = _read_on_a_thread(reader)
        while not self._is_stopped and (message := await inbox.get()) is not None:
            room.release()
            with contextlib.suppress(BrokenPipeError):  # the end of stdin follows
                self._take(message)
            # Let a request's handler start, so that it sees the text before the next edit.
            await asyncio.sleep(0)

    def _take(self, message: dict[str, Any] | Refused) -> None:
        if isinstance(message, Refused):
            self._refuse(message, JsonRpcInvalidRequest(message.reason))
            return
        try:
            self.protocol.receive(message)
        except (JsonRpcException, TypeError):
            params, method = message.get("params"), message.get("method")
            uri = dig(params, "textDocument", "uri") or dig(params, "notebookDocument", "uri")
            refused = Refused(
                "A message has the wrong form for its method.", message | {"uri": uri}
            )
            self._refuse(refused, None if method in SUGGESTION_METHODS else JsonRpcInvalidParams())

    def _refuse(self, message: Refused, error: JsonRpcException | None) -> None:
        method, request, uri = map(message.fields.get, ("method", "id", "uri"))
        if isinstance(request, int | str) and method not in DOCUMENT_METHODS:
            self.protocol.refuse(request, error)
        is_news = isinstance(uri, str) and method in (None, *DOCUMENT_METHODS)
        if is_news or isinstance(error, JsonRpcInvalidRequest):
            self.on_refusal(message.reason, uri if is_news else None)
        elif request is None:
            logger.warning("%s", message.reason)

    def report_server_error(self, error: Exception, source: object) -> None:
        if not isinstance(error, _RequestFailedError):  # which the client has been told
            # Only the type, since the message may quote a document.
            logger.warning("A message from the editor was not handled (%s).", type(error).__name__)


def _read_on_a_thread(
    descriptor: int,
) -> tuple[asyncio.Queue[dict[str, Any] | Refused | None], threading.Semaphore]:
    """A daemon thread works on Windows, and never holds up the exit. None is the end of input."""
    loop, room = asyncio.get_running_loop(), threading.Semaphore(_READ_AHEAD)
    inbox: asyncio.Queue[dict[str, Any] | Refused | None] = asyncio.Queue()

    def pump() -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            try:
                for message in messages(lambda: os.read(descriptor, 1 << 16)):
                    room.acquire()
                    loop.call_soon_threadsafe(inbox.put_nowait, message)
            except (OSError, MemoryError) as error:
                explain(error)
            finally:
                loop.call_soon_threadsafe(inbox.put_nowait, None)

    threading.Thread(target=pump, name="stdin", daemon=True).start()
    return inbox, room
