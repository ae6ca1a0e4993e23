"""A model in a process of its own, which is started again whenever it dies or fails to load."""

import asyncio
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace

from foretype_inference.api import (
    Event,
    ForetypeError,
    ModelInfo,
    ModelOptions,
    Request,
    State,
    StateListener,
)
from foretype_inference.backends import pulse
from foretype_inference.backends.client import Client
from foretype_inference.backends.messages import NO_CALL, Message, MessageError, decode, encode
from foretype_inference.backends.supervised import CLOSED, Supervised
from foretype_inference.tasks import explain, spawn

# -P keeps the current folder, which is the user's repository, off the module path.
WORKER_COMMAND = (sys.executable, "-P", "-m", "foretype_inference.worker")
# The worker's first output. What Python's own start-up printed before it is skipped.
GREETING = b"foretype worker\n"

FIRST_DELAY = 0.5
SAME_FAILURE_DELAY = 30.0
LONGEST_DELAY = 300.0
STEADY_SECONDS = 60.0  # a worker that served this long resets the delay
IDLE_SECONDS = 30 * 60.0  # unused for this long, a GPU's memory is given back
LONGEST_LINE = 2**24
_EXIT_SECONDS = 1.0


class WorkerBackend(Supervised[tuple[Client, ModelInfo]]):
    def __init__(
        self,
        options: ModelOptions,
        on_state: StateListener,
        command: Sequence[str] = WORKER_COMMAND,
    ) -> None:
        super().__init__(on_state)
        self._options = options
        self._command = command
        self._worker: WorkerLink | None = None
        self._used_at = 0.0
        self._load_failure = ""
        self._wanted = asyncio.Event()

    async def ready(self) -> ModelInfo:
        _, info = await self._loaded()
        return info

    async def generate(self, request: Request) -> AsyncGenerator[Event, None]:
        client, _ = await self._loaded()
        async with aclosing(client.generate(request)) as events:
            async for event in events:
                yield event

    async def close(self) -> None:
        await super().close()
        if self._worker:
            await self._worker.stop()

    async def _start(self) -> "WorkerLink":
        try:
            process = await asyncio.create_subprocess_exec(
                *self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                limit=LONGEST_LINE,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise ForetypeError(f"Cannot start the model worker: {error.strerror}.") from error
        return _PipeLink(process, self._options, self._report)

    async def _loaded(self) -> tuple[Client, ModelInfo]:
        self._used_at = time.monotonic()
        self._wanted.set()
        if isinstance(self._outcome, tuple) and self._outcome[0].ended:
            self._decide(None)  # a failed caller can retry before the supervisor has heard
        return await self._answerer()

    async def _supervise(self) -> None:
        delay, self._load_failure = FIRST_DELAY, ""
        if self._worker:  # left by a supervisor that failed
            await self._worker.stop()
        while True:
            self._decide(None)
            self._report(State("loading", "Starting the model worker"))
            try:
                self._worker = await self._start()
                info = replace(await self._worker.client.describe(), worker_pid=self._worker.pid)
            except ForetypeError as error:
                reason = str(error)
                self._decide(reason)
                if reason == self._load_failure:  # no accident, so only the user can mend it
                    delay = max(delay, SAME_FAILURE_DELAY)
                self._load_failure = reason
            else:
                self._load_failure = ""
                self._decide((self._worker.client, info))
                loaded_at = self._used_at = time.monotonic()
                if info.device != "cpu" and await self._goes_idle(self._worker):
                    await self._rest(self._worker)
                    continue
                reason = await asyncio.shield(self._worker.ending)
                self._decide(None)  # callers wait for the next worker
                if time.monotonic() - loaded_at > STEADY_SECONDS:
                    delay = FIRST_DELAY
            self._report(State("error", reason))
            if self._worker:
                await self._worker.stop()
            await asyncio.sleep(delay)
            delay = min(2 * delay, LONGEST_DELAY)

    def _report(self, state: State) -> None:
        """After a failed load the error stands, until a retry succeeds or downloads."""
        is_retry = self._load_failure and state.state == "loading"
        if not is_retry or state.message.startswith("Downloading"):
            super()._report(state)

    async def _goes_idle(self, worker: "WorkerLink") -> bool:
        """False if the worker ends first."""
        while not worker.ending.done():
            if (left := self._used_at + IDLE_SECONDS - time.monotonic()) <= 0:
                return True
            await asyncio.wait([worker.ending], timeout=left)
        return False

    async def _rest(self, worker: "WorkerLink") -> None:
        self._wanted.clear()
        self._decide(None)
        await worker.stop()
        await self._wanted.wait()


class WorkerLink(ABC):
    """The conversation with one worker process."""

    def __init__(
        self,
        pid: int,
        streams: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        options: ModelOptions,
        on_state: StateListener,
    ) -> None:
        self.pid = pid
        self._output, self._input = streams
        self.client = Client(self._send, on_state)
        self._send(Message(NO_CALL, options))
        self._heard = asyncio.Event()
        self._is_loaded = self._was_frozen = False
        self._watching = spawn(self._watch())
        self.ending = spawn(self._listen())  # its result says why the worker ended

    async def stop(self) -> None:
        self._watching.cancel()
        self.ending.cancel()
        self.client.end(CLOSED)
        await asyncio.wait([self.ending])
        if self._is_connected and pulse.is_stopped(self.pid):  # or it would outlive its editors
            pulse.kill(self.pid)
        await self._hang_up()

    @abstractmethod
    async def _hang_up(self) -> str:
        """Wait until the worker has let go. Returns what to say if it had stopped by itself."""

    def _send(self, message: Message) -> None:
        if not (self.client.ended or self._input.is_closing()):
            self._input.write(encode(message) + b"\n")

    @property
    def _is_connected(self) -> bool:
        """While it is, the process id is still the worker's."""
        return not (self._output.at_eof() or self._input.is_closing())

    async def _watch(self) -> None:
        def patience() -> int:
            if pulse.is_stopped(self.pid):
                return pulse.STOPPED_TICKS
            return pulse.READY_TICKS if self._is_loaded else pulse.LOADING_TICKS

        await pulse.silence(self._heard, patience)
        self._was_frozen = True
        pulse.kill(self.pid)

    async def _listen(self) -> str:
        last_words = ""
        try:
            await self._output.readuntil(GREETING)
            while True:
                if (line := await self._output.readuntil(b"\n")) == pulse.BEAT:
                    self._heard.set()
                else:
                    self.client.receive(message := decode(line))
                    self._is_loaded |= isinstance(message.body, ModelInfo)
                    if isinstance(state := message.body, State):
                        last_words = state.message if state.state == "error" else ""
        except MessageError as error:
            reason = str(error)
        except asyncio.LimitOverrunError:
            reason = "The model worker sent a message that is too long."
        except (asyncio.IncompleteReadError, OSError):
            self._watching.cancel()
            guess = await self._hang_up()
            reason = last_words or guess
        except Exception as error:
            reason = explain(error)
        self._watching.cancel()
        reason = pulse.FROZEN if self._was_frozen else reason
        self.client.end(reason)
        return reason


class _PipeLink(WorkerLink):
    def __init__(
        self, process: asyncio.subprocess.Process, options: ModelOptions, on_state: StateListener
    ) -> None:
        assert process.stdin and process.stdout
        self._process = process
        super().__init__(process.pid, (process.stdout, process.stdin), options, on_state)

    async def _hang_up(self) -> str:
        self._input.close()  # the worker exits at the end of its input
        with suppress(TimeoutError):
            async with asyncio.timeout(_EXIT_SECONDS):
                return _explain_exit(await self._process.wait())
        with suppress(ProcessLookupError):
            self._process.kill()
        return _explain_exit(await self._process.wait())


def _explain_exit(status: int) -> str:
    if status == -9:
        return "The model worker was killed, perhaps because memory ran out."
    cause = f"signal {-status}" if status < 0 else f"exit status {status}"
    return f"The model worker stopped with {cause}."
