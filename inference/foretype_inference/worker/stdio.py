"""Serve a backend to the process that started this one, for as long as that process listens."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import BinaryIO, NoReturn

from foretype_inference.api import ModelOptions, StateListener
from foretype_inference.backends import pulse
from foretype_inference.backends.in_process import InProcessBackend
from foretype_inference.backends.messages import NO_CALL, Message, decode, encode
from foretype_inference.backends.process import GREETING
from foretype_inference.tasks import spawn
from foretype_inference.worker.session import WorkerSession

MakeBackend = Callable[[ModelOptions, StateListener], InProcessBackend]


def serve_parent(make_backend: MakeBackend) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which decides
    reader, writer = _take_standard_streams()
    asyncio.run(_serve(make_backend, reader, writer))


def _take_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Move the channel to private descriptors, where no library's print or read can reach it."""
    reader, writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return reader, writer


async def _serve(make_backend: MakeBackend, reader: BinaryIO, writer: BinaryIO) -> None:
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[bytes] = asyncio.Queue()

    # A thread, because Windows cannot wait on a pipe, and so that the parent's death is noticed
    # whatever the loop is doing.
    def listen() -> None:
        try:
            for line in reader:
                if line.endswith(b"\n"):  # else the parent died while writing it
                    loop.call_soon_threadsafe(lines.put_nowait, line)
        finally:
            _exit_now()

    def write(data: bytes) -> None:
        try:
            writer.write(data)
            writer.flush()
        except OSError:
            _exit_now()

    def send(message: Message) -> None:
        write(encode(message) + b"\n")

    threading.Thread(target=listen, name="parent", daemon=True).start()
    write(GREETING)
    options = decode(await lines.get(), "editor").body
    assert isinstance(options, ModelOptions)
    backend = make_backend(options, lambda state: send(Message(NO_CALL, state)))
    spawn(pulse.beat(write, lambda: backend.turn))
    spawn(exit_if_lost(backend))
    session = WorkerSession(backend, send)
    while True:
        session.receive(decode(await lines.get(), "editor"))


async def exit_if_lost(backend: InProcessBackend) -> None:
    """Its editors then start another worker."""
    await backend.device_lost()
    _exit_now()


def _exit_now() -> NoReturn:
    """A load cannot be interrupted, and the worker holds nothing that needs saving."""
    os._exit(0)
