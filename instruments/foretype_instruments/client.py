"""A small editor: starts a server on stdio, edits documents and asks for suggestions."""

import asyncio
import contextlib
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Any

from lsprotocol.converters import get_converter
from pygls.client import JsonRPCClient

from foretype_inference.api import ForetypeError, State, StateListener

# -P keeps the current folder, which may be any repository, off the module path.
SERVE = (sys.executable, "-P", "-m", "foretype_lsp", "serve")
# Columns count code points, as Python does.
CAPABILITIES = {
    "general": {"positionEncodings": ["utf-32"]},
    "textDocument": {"inlineCompletion": {}},
}
EXIT_SECONDS = 10

Place = tuple[int, int]  # line and column, from 0


class EditorClient(JsonRPCClient):
    """Messages are plain JSON, so that what is measured or tested is what is on the wire."""

    def __init__(self, on_state: StateListener | None = None) -> None:
        super().__init__(converter_factory=get_converter)
        self.capabilities: dict[str, Any] = {}  # the server's
        self.statuses: list[dict[str, Any]] = []
        self.stderr = ""  # the server's, once it has ended
        self._on_state = on_state
        self._news = asyncio.Event()
        self._version = 0
        self.on("foretype/status", self._on_status)
        for method in ("window/logMessage", "window/showMessage"):
            self.on(method, lambda _: None)

    @property
    def process(self) -> asyncio.subprocess.Process:
        assert self._server, "the server has not been started"
        return self._server

    def on(self, method: str, handler: Callable[[Any], object]) -> None:
        """Handle a notification or a request from the server."""
        self.protocol.fm.add_builtin_feature(method, handler)

    @contextlib.asynccontextmanager
    async def running(
        self,
        command: Sequence[str] = SERVE,
        *,
        env: Mapping[str, str] | None = None,
        **initialize_params: object,
    ) -> AsyncIterator[None]:
        """Start and initialize a server, and end it on the way out."""
        await self.start_io(*command, env=env)
        assert self.process.stderr and self.process.stdin
        stderr = asyncio.create_task(self.process.stderr.read())
        try:
            params = {"processId": None, "capabilities": CAPABILITIES, **initialize_params}
            try:
                self.capabilities = (await self.request("initialize", params))["capabilities"]
            except RuntimeError as error:  # pygls's word for a server that has ended
                last_line = (await stderr).decode(errors="replace").strip().rpartition("\n")[2]
                raise ForetypeError(f"The server did not start: {last_line}") from error
            self.protocol.notify("initialized", {})
            yield
            if self.process.returncode is None:
                await self.request("shutdown")
                self.protocol.notify("exit")
        finally:
            self.process.stdin.close()
            try:
                await asyncio.wait_for(self.process.wait(), EXIT_SECONDS)
            except TimeoutError:
                self.process.kill()
            self.stderr = (await stderr).decode(errors="replace")
            await self.stop()  # type: ignore[no-untyped-call]

    def request(self, method: str, params: object = None) -> "asyncio.Future[Any]":
        """Send a request at once; await the result when it is wanted."""
        answer: asyncio.Future[Any] = self.protocol.send_request_async(method, params)
        return answer

    async def status(self, *states: str) -> dict[str, Any]:
        """Wait until the latest status has one of these states."""
        while not (self.statuses and self.statuses[-1]["state"] in states):
            if self.process.returncode is not None:
                raise ForetypeError(f"The server ended with status {self.process.returncode}.")
            self._news.clear()
            await self._news.wait()
        return self.statuses[-1]

    async def ready(self) -> dict[str, Any]:
        """Wait for the model and return the status, or raise the cause of the failure."""
        status = await self.status("ready", "error")
        if status["state"] == "error":
            raise ForetypeError(status["message"])
        return status

    def open(self, uri: str, text: str, language: str = "python") -> None:
        document = {"uri": uri, "languageId": language, "version": self._version, "text": text}
        self.protocol.notify("textDocument/didOpen", {"textDocument": document})

    def edit(self, uri: str, text: str, start: Place, end: Place | None = None) -> None:
        """Insert text at `start`, in place of everything up to `end`."""
        self._version += 1
        span = {"start": _position(start), "end": _position(end or start)}
        self.protocol.notify(
            "textDocument/didChange",
            {
                "textDocument": {"uri": uri, "version": self._version},
                "contentChanges": [{"range": span, "text": text}],
            },
        )

    def rest_cursor(self, uri: str, place: Place) -> None:
        params = {"textDocument": {"uri": uri}, "position": _position(place)}
        self.protocol.notify("foretype/cursor", params)

    def inline_completion(
        self, uri: str, place: Place, *, invoked: bool = False
    ) -> "asyncio.Future[list[dict[str, Any]]]":
        params = {
            "textDocument": {"uri": uri},
            "position": _position(place),
            "context": {"triggerKind": 1 if invoked else 2},
        }
        return self.request("textDocument/inlineCompletion", params)

    async def suggestion(self, uri: str, place: Place, *, invoked: bool = False) -> str:
        """The suggested text, which is empty if there is none."""
        items = await self.inline_completion(uri, place, invoked=invoked)
        return str(items[0]["insertText"]) if items else ""

    async def alternative(self, uri: str, place: Place, shown: Sequence[str]) -> str:
        params = {"textDocument": {"uri": uri}, "position": _position(place), "shown": shown}
        items = await self.request("foretype/alternative", params)
        return str(items[0]["insertText"]) if items else ""

    def next_edits(
        self, uri: str, place: Place, version: int | None = None
    ) -> "asyncio.Future[list[dict[str, Any]]]":
        params = {"textDocument": {"uri": uri, "version": version}, "position": _position(place)}
        asked = self.request("textDocument/copilotInlineEdit", params)

        async def edits() -> list[dict[str, Any]]:
            return list((await asked)["edits"])

        return asyncio.ensure_future(edits())

    async def server_exit(self, server: asyncio.subprocess.Process) -> None:
        self._news.set()

    def _on_status(self, status: dict[str, Any]) -> None:
        self.statuses.append(status)
        self._news.set()
        if self._on_state:
            self._on_state(State(status["state"], status["message"], status.get("fraction")))


def _position(place: Place) -> dict[str, int]:
    return {"line": place[0], "character": place[1]}
