"""Workers in processes of their own. Run as a program, this is one of them.

It prints a line once it is ready, then its model's milliseconds for each answer in TIMED_PATH.
"""

import asyncio
import os
import subprocess
import sys
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress

from foretype_inference.api import (
    Backend,
    Event,
    Finished,
    ForetypeError,
    ModelInfo,
    ModelOptions,
    Piece,
    Request,
    Started,
    State,
)
from foretype_inference.backends.credentials import Credentials
from foretype_inference.backends.in_process import InProcessBackend
from foretype_inference.backends.messages import NO_CALL, Failed, Message, decode, encode
from foretype_inference.backends.mqtt.backend import MqttBackend
from foretype_inference.backends.mqtt.broker import Broker
from foretype_inference.worker.limits import CACHES, TeamLimits
from foretype_inference.worker.team import TeamWorker

ECHO = ModelInfo("echo", "prefix", False, "cpu", "none", "none", 1, 1024)
TIMED_PATH = "timed.py"


class Echo:
    """Stands in for a model, with an answer that shows whose request it belongs to."""

    def __init__(self, user: str) -> None:
        self._user = user

    @staticmethod
    def answer(user: str, request: Request) -> list[str]:
        return [f"{word} " for word in f"{user} wrote {request.prefix}".split()]

    async def ready(self) -> ModelInfo:
        return ECHO

    async def generate(self, request: Request) -> AsyncGenerator[Event, None]:
        yield Started(0, 0)
        for word in self.answer(self._user, request):
            await asyncio.sleep(0.01)
            yield Piece(word, 0.0)
        yield Finished("end")

    async def close(self) -> None:
        pass


class WorkerProcess:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout
        self.pid = process.pid
        self._process, self._output = process, process.stdout

    async def ready(self) -> None:
        line = await self._output.readline()
        said = decode(line).body if line else Failed("The benchmark's worker has stopped.")
        if isinstance(said, Failed):
            raise ForetypeError(said.message)

    async def last_answer_ms(self) -> float:
        return float(await self._output.readline())

    async def kill(self) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()
        await self._process.communicate()


@asynccontextmanager
async def worker_process(url: str, options: ModelOptions | None) -> AsyncIterator[WorkerProcess]:
    """With no options, it has an Echo for a model."""
    model = [encode(Message(NO_CALL, options)).decode()] if options else []
    command = sys.executable, "-P", "-m", __name__, url, *model
    process = await asyncio.create_subprocess_exec(
        *command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    worker = WorkerProcess(process)
    try:
        yield worker
    finally:
        await worker.kill()


def editor_of(user: str, url: str) -> MqttBackend:
    return MqttBackend(url, "auto", lambda state: None, lambda: Credentials(user))


async def until_ready(editor: Backend) -> ModelInfo:
    async with asyncio.timeout(60):
        while True:
            with suppress(ForetypeError):
                return await editor.ready()
            await asyncio.sleep(0.02)


class _Timed:
    def __init__(self, backend: Backend) -> None:
        self.ready, self.close, self._generate = backend.ready, backend.close, backend.generate

    async def generate(self, request: Request) -> AsyncGenerator[Event, None]:
        began = time.perf_counter()
        async with aclosing(self._generate(request)) as events:
            async for event in events:
                if isinstance(event, Finished) and request.path == TIMED_PATH:
                    print((time.perf_counter() - began) * 1000, flush=True)
                yield event


async def _serve(url: str, options: ModelOptions | None) -> None:
    connected = asyncio.Event()

    def on_state(state: State) -> None:
        if state.state == "ready":
            connected.set()

    model = InProcessBackend(options, lambda state: None, CACHES) if options else None
    backend_for: Callable[[str], Backend] = (
        (lambda user: _Timed(model.for_client(user))) if model else Echo
    )
    worker = TeamWorker(Broker.at(url), Credentials, TeamLimits(), "", on_state)
    try:
        worker.offer(info := await (model or Echo("")).ready())
    except ForetypeError as error:
        print(encode(Message(NO_CALL, Failed(str(error)))).decode(), flush=True)
        return
    serving = asyncio.create_task(worker.serve(backend_for))
    await connected.wait()
    print(encode(Message(NO_CALL, info)).decode(), flush=True)
    await serving


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    given = decode(sys.argv[2].encode()).body if sys.argv[2:] else None
    assert isinstance(given, ModelOptions | None)
    asyncio.run(_serve(sys.argv[1], given))
