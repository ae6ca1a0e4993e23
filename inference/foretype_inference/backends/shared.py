"""One worker for all of a user's editors that want the same model, over a Unix socket."""

import asyncio
import logging
import os
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

import psutil
from filelock import FileLock

from foretype_inference.api import ForetypeError, ModelOptions, StateListener
from foretype_inference.backends import pulse
from foretype_inference.backends.address import WorkerAddress, address_of
from foretype_inference.backends.process import LONGEST_LINE, WorkerBackend, WorkerLink
from foretype_inference.tasks import spawn

_ANSWER_SECONDS = 60.0
_EXIT_SECONDS = 3.0
_MOST_TRIES = 3
_LONGEST_LOG = 2**20
# The shell ends at once. Editors end a server with all its descendants, and the worker is none.
_DETACHED = ("/bin/sh", "-c", '"$@" &', "sh")

_log = logging.getLogger(__name__)


class SharedBackend(WorkerBackend):
    """Joins the worker, starting it if need be. Where no socket is safe, it has a private one."""

    async def _start(self) -> WorkerLink:
        if sys.platform == "win32":
            return await super()._start()
        for _ in range(_MOST_TRIES):
            try:
                address, connection, started = await self._connect()
            except OSError as error:
                _log.warning("This editor has a model worker of its own: %s", error)
                return await super()._start()
            if link := await _SocketLink.open(connection, address, self._report):
                return link
            if started:  # else it was a worker on its way out
                break
        raise ForetypeError(f"The model worker did not start; see {address.log}.")

    async def _connect(self) -> tuple[WorkerAddress, socket.socket, bool]:
        work = asyncio.create_task(asyncio.to_thread(_join_or_start, self._options, self._command))
        try:
            return await asyncio.shield(work)
        except asyncio.CancelledError:
            with suppress(OSError):  # a connection left open would keep its worker alive
                (await work)[1].close()
            raise


def worker_is_running(options: ModelOptions) -> bool:
    if sys.platform != "win32":
        with suppress(OSError), _connection_to(address_of(options)):
            return True
    return False


def _join_or_start(
    options: ModelOptions, command: Sequence[str]
) -> tuple[WorkerAddress, socket.socket, bool]:
    """The socket listens before the worker starts, so an editor that comes second only queues."""
    address = address_of(options)
    with FileLock(address.socket.with_name("lock"), timeout=_ANSWER_SECONDS, mode=0o600):
        with suppress(FileNotFoundError, ConnectionRefusedError):
            return address, _connection_to(address), False
        address.socket.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(os.fspath(address.socket))
            address.socket.chmod(0o600)
            listener.listen()
            _start_worker(command, address, listener)
            return address, _connection_to(address), True


def _connection_to(address: WorkerAddress) -> socket.socket:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_ANSWER_SECONDS)
        connection.connect(os.fspath(address.socket))
        return connection.dup()


def _start_worker(command: Sequence[str], address: WorkerAddress, listener: socket.socket) -> None:
    """It gets none of the editor's pipes, nor its folder or terminal."""
    address.log.touch(mode=0o600)
    with address.log.open("ab") as log:
        if log.tell() > _LONGEST_LOG:
            log.truncate(0)
        subprocess.run(
            [*_DETACHED, *command, str(listener.fileno()), address.socket],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            cwd=address.socket.parent,
            env=address.environment,
            start_new_session=True,
            check=False,
            timeout=_ANSWER_SECONDS,
        )


def _workers_at(address: WorkerAddress) -> list[psutil.Process]:
    """By the end of its command, since a frozen worker cannot say who it is."""
    return [
        process
        for process in psutil.process_iter(["cmdline", "uids"])
        if (process.info["cmdline"] or [""])[-1] == str(address.socket)
        and (process.info["cmdline"][-2:-1] or [""])[0].isdigit()
        and process.info["uids"].real == os.getuid()
    ]


async def _end_if_frozen(address: WorkerAddress) -> None:
    """Cancel it once the worker has spoken."""
    await asyncio.sleep(pulse.TICK_SECONDS)
    workers = await asyncio.to_thread(_workers_at, address)

    def patience() -> int:
        if any(pulse.is_stopped(worker.pid) for worker in workers):
            return pulse.STOPPED_TICKS
        is_old = all(time.time() - it.create_time() > pulse.LOADING_TICKS for it in workers)
        return pulse.READY_TICKS if is_old else pulse.LOADING_TICKS

    await pulse.silence(asyncio.Event(), patience)
    for worker in workers:
        with suppress(psutil.Error):
            worker.kill()


class _SocketLink(WorkerLink):
    _stopped: str

    @classmethod
    async def open(
        cls, connection: socket.socket, address: WorkerAddress, on_state: StateListener
    ) -> WorkerLink | None:
        """None if the worker ended before it said who it is."""
        reader, writer = await asyncio.open_unix_connection(sock=connection, limit=LONGEST_LINE)
        link, watching = None, spawn(_end_if_frozen(address))
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                pid = int(await reader.readline())
            link = cls(pid, (reader, writer), address.options, on_state)
            link._stopped = (
                f"The model worker stopped, perhaps because memory ran out; see {address.log}."
            )
        except TimeoutError:
            raise ForetypeError(f"The model worker at {address.socket} does not answer.") from None
        except (OSError, ValueError):
            pass
        finally:
            watching.cancel()
            if not link:
                writer.close()
        return link

    async def _hang_up(self) -> str:
        """The last client hears the end only as the worker exits, so its next model has room."""
        try:
            with suppress(OSError):  # which a timeout is too
                if not self._input.is_closing():
                    self._input.write_eof()
                    async with asyncio.timeout(_EXIT_SECONDS):
                        await self._output.read()
        finally:
            self._input.transport.abort()
        return self._stopped
