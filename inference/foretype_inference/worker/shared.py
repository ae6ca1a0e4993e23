"""Serve one model to every client of a socket, until the last of them leaves."""

import asyncio
import os
import socket
from contextlib import suppress
from pathlib import Path

from foretype_inference.api import ModelOptions, State
from foretype_inference.backends import pulse
from foretype_inference.backends.in_process import InProcessBackend
from foretype_inference.backends.messages import (
    NO_CALL,
    Message,
    MessageError,
    Send,
    decode,
    encode,
)
from foretype_inference.backends.process import GREETING, LONGEST_LINE
from foretype_inference.tasks import spawn
from foretype_inference.worker.session import WorkerSession
from foretype_inference.worker.stdio import MakeBackend, exit_if_lost

_FIRST_CLIENT_SECONDS = 5  # the editor that started the worker may have died before it connected


def serve_socket(make_backend: MakeBackend, descriptor: int) -> None:
    """The socket already listens: the editor that started this process made it."""
    listener = socket.socket(fileno=descriptor)
    listener.set_inheritable(False)
    asyncio.run(_SharedWorker(make_backend, listener).serve())


class _SharedWorker:
    def __init__(self, make_backend: MakeBackend, listener: socket.socket) -> None:
        self._make_backend = make_backend
        self._listener = listener
        self._path = Path(listener.getsockname())
        self._inode = self._path.stat().st_ino
        self._backend: InProcessBackend | None = None
        self._state: State | None = None
        self._clients: set[asyncio.StreamWriter] = set()

    async def serve(self) -> None:
        self._server = await asyncio.start_unix_server(
            self._converse, sock=self._listener, limit=LONGEST_LINE
        )
        spawn(pulse.beat(self._tell_all, lambda: self._backend and self._backend.turn))
        await asyncio.sleep(_FIRST_CLIENT_SECONDS)
        self._exit_if_unused()
        await asyncio.Event().wait()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def send(message: Message) -> None:
            if not writer.is_closing():
                writer.write(encode(message) + b"\n")

        self._clients.add(writer)
        try:
            writer.write(b"%d\n%b" % (os.getpid(), GREETING))
            if self._state:
                send(Message(NO_CALL, self._state))
            await self._answer(reader, send)
        except MessageError as error:
            send(Message(NO_CALL, State("error", str(error))))
        except (asyncio.IncompleteReadError, asyncio.LimitOverrunError, OSError):
            pass
        finally:
            self._clients.remove(writer)
            self._exit_if_unused()
            writer.close()

    async def _answer(self, reader: asyncio.StreamReader, send: Send) -> None:
        options = decode(await reader.readuntil(b"\n"), "editor").body
        if not isinstance(options, ModelOptions):
            raise MessageError("A client must begin with its model's options.")
        # The socket's name stands for the options, so every client sends the same.
        if not self._backend:
            self._backend = self._make_backend(options, self._report)
            spawn(exit_if_lost(self._backend))
        session = WorkerSession(self._backend.for_client(), send)
        try:
            while True:
                session.receive(decode(await reader.readuntil(b"\n"), "editor"))
        finally:
            await session.close()

    def _report(self, state: State) -> None:
        self._state = state
        if state.state == "error":
            self._stop_listening()  # so that the next try gets a fresh process
        self._tell_all(encode(Message(NO_CALL, state)) + b"\n")

    def _tell_all(self, line: bytes) -> None:
        for writer in self._clients:
            if not writer.is_closing():
                writer.write(line)

    def _stop_listening(self) -> None:
        with suppress(OSError):
            if self._path.stat().st_ino == self._inode:  # else it is a newer worker's
                self._path.unlink()
        self._server.close()

    def _exit_if_unused(self) -> None:
        if not self._clients:
            self._stop_listening()
            os._exit(0)  # a load cannot be interrupted, and nothing needs saving
