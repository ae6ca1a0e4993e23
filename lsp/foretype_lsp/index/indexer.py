"""The server's side of the process that keeps the index."""

import asyncio
import contextlib
import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

import psutil

from foretype_inference.api import ForetypeError

SIGN_OF_LIFE_SECONDS = 5.0


@dataclass(frozen=True)
class Order:
    roots: list[str] = field(default_factory=list)
    patterns: list[str] = field(default_factory=list)  # of secret files
    opened: list[str] = field(default_factory=list)
    is_on: bool = True  # if not, the index is deleted
    saved: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class IndexStatus:
    state: Literal["indexing", "ready", "partial", "off", "error"]
    message: str = ""
    fraction: float | None = None
    files: int = 0
    changes: int = 0  # grows whenever the index does


class Indexer:
    def __init__(
        self, wanted: Callable[[], Order | None], on_report: Callable[[IndexStatus], None]
    ) -> None:
        """Nothing is indexed while None is `wanted`."""
        self._wanted = wanted
        self._on_report = on_report
        self._saved: dict[str, None] = {}
        self._news = asyncio.Event()
        self._next_sign = 0.0

    def tell(self, saved: Path | None = None) -> None:
        """That a file was saved, or that what is wanted may have changed."""
        if saved:
            self._saved[str(saved)] = None
        self._news.set()

    def stay_awake(self) -> None:
        """The disk is only watched while the user works."""
        if (now := asyncio.get_running_loop().time()) > self._next_sign:
            self._next_sign = now + SIGN_OF_LIFE_SECONDS
            self.tell()

    async def run(self) -> None:
        """Until cancelled. Raises ForetypeError if the process dies."""
        done = None
        while True:
            self._news.clear()
            order = self._wanted()
            if order and order.roots and (order.is_on or order.roots != done):
                await self._serve()
                done = order.roots
            else:
                await self._news.wait()

    async def _serve(self) -> None:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "foretype_lsp.index"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert process.stdin, "it is a pipe"
        assert process.stdout, "it is a pipe"
        sending = asyncio.create_task(self._send(process.stdin, process.pid))
        try:
            async for line in process.stdout:
                self._on_report(IndexStatus(**json.loads(line)))
            if await process.wait():
                raise ForetypeError("The indexer stopped, and is started again.")
        finally:
            sending.cancel()
            process.stdin.close()
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await asyncio.gather(sending, process.wait(), return_exceptions=True)

    async def _send(self, pipe: asyncio.StreamWriter, pid: int) -> None:
        while order := self._wanted():
            self._news.clear()
            order, self._saved = replace(order, saved=list(self._saved)), {}
            pipe.write(json.dumps(asdict(order)).encode() + b"\n")
            await pipe.drain()
            await self._news.wait()
            await _end_if_frozen(pid)
        pipe.close()  # which ends the process


async def _end_if_frozen(pid: int) -> None:
    """It is looked at twice, since a suspended editor's processes wake one by one."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_STOPPED:
            await asyncio.sleep(1)
            if process.status() == psutil.STATUS_STOPPED:
                process.kill()
