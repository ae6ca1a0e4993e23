"""A Mosquitto of our own, on a free loopback port."""

import asyncio
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from foretype_inference.api import ForetypeError

_OPEN = "listener {port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n"


def find_mosquitto() -> str:
    # Debian keeps it in a folder that is only on root's PATH.
    found = shutil.which("mosquitto", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if found and Path(found).is_absolute():  # Windows looks in the current folder first
        return found
    raise ForetypeError("This needs the program mosquitto, which is not installed.")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


class Mosquitto:
    def __init__(self, config: Path, port: int) -> None:
        self.port = port
        self.url = f"mqtt://127.0.0.1:{port}"
        self._config = config
        self._process: subprocess.Popen[bytes] | None = None

    async def start(self) -> None:
        command = find_mosquitto(), "-c", self._config.name
        self._process = subprocess.Popen(
            command, cwd=self._config.parent, stderr=subprocess.DEVNULL
        )
        while self._process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return
            await asyncio.sleep(0.01)
        raise ForetypeError(f"Mosquitto stopped with exit status {self._process.returncode}.")

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()


@asynccontextmanager
async def running_mosquitto() -> AsyncIterator[Mosquitto]:
    """One that takes any user name on trust."""
    with tempfile.TemporaryDirectory(prefix="foretype-") as folder:
        path, port = Path(folder, "mosquitto.conf"), free_port()
        path.write_text(_OPEN.format(port=port), encoding="utf-8")
        broker = Mosquitto(path, port)
        try:
            await broker.start()
            yield broker
        finally:
            broker.kill()
