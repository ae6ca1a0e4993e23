"""The engine on a thread of this process."""

import asyncio
import itertools
import threading
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from foretype_inference.api import (
    Backend,
    DeviceLostError,
    Event,
    Finished,
    ForetypeError,
    ModelInfo,
    ModelOptions,
    Request,
    State,
    StateListener,
)
from foretype_inference.backends.supervised import CLOSED
from foretype_inference.engine.scheduler import USUAL_CACHES, Job, Scheduler
from foretype_inference.tasks import FIRST_DELAY, explain

if TYPE_CHECKING:
    from foretype_inference.engine.engine import Engine

_STOP_SECONDS = 30  # a step always ends, but a download may hang
_LAST_WORDS_SECONDS = 0.2


class InProcessBackend:
    def __init__(
        self, options: ModelOptions, on_state: StateListener, caches: int = USUAL_CACHES
    ) -> None:
        """`caches` is how many prompts stay warm, as far as memory allows."""
        self._caches = caches
        self._options = options
        self._on_state = on_state
        self._scheduler = Scheduler()
        self._thread: threading.Thread | None = None
        self._closed = False
        self._outcome: ModelInfo | str = CLOSED  # what was loaded, or why nothing was
        self._decided = asyncio.Event()
        self._open_answers: dict[Job, asyncio.Queue[Event | Exception]] = {}
        self._client_numbers = itertools.count(1)
        self._lost = asyncio.Event()

    @property
    def turn(self) -> object:
        """The same object for as long as one step of the model lasts; None between steps."""
        return self._scheduler.turn

    async def device_lost(self) -> None:
        """Returns once only a new process can serve, and the clients have been told so."""
        await self._lost.wait()
        await asyncio.sleep(_LAST_WORDS_SECONDS)

    def for_client(self, user: str = "") -> Backend:
        """The engine as one client sees it: with turns of its own, and only this user's caches."""
        return _ClientView(self, next(self._client_numbers), user)

    async def ready(self) -> ModelInfo:
        if self._thread is None and not self._closed:
            self._loop = asyncio.get_running_loop()
            self._thread = threading.Thread(target=self._work, name="engine", daemon=True)
            self._thread.start()
        await self._decided.wait()
        if isinstance(self._outcome, str):
            raise ForetypeError(self._outcome)
        return self._outcome

    def generate(self, request: Request) -> AsyncGenerator[Event, None]:
        return self._generate(request, _ClientView(self, 0, ""))

    async def _generate(self, request: Request, view: "_ClientView") -> AsyncGenerator[Event, None]:
        await view.ready()
        answer: asyncio.Queue[Event | Exception] = asyncio.Queue()

        def deliver(event: Event | Exception) -> None:
            self._on_loop(partial(answer.put_nowait, event))
            if isinstance(event, DeviceLostError):
                self._on_loop(partial(self._decide, str(event)))
                self._on_loop(self._lost.set)

        job = Job(request, deliver, view.number, view.user)
        self._open_answers[job] = answer
        self._scheduler.submit(job)
        try:
            while True:
                event = await answer.get()
                if isinstance(event, Exception):
                    raise _failure(event) from event
                yield event
                if isinstance(event, Finished):
                    return
        finally:
            job.cancelled.set()
            del self._open_answers[job]

    def _end_answers(self, client: int | None = None) -> None:
        for job, answer in self._open_answers.items():
            if client in (None, job.client):
                job.cancelled.set()
                answer.put_nowait(ForetypeError(CLOSED))

    async def close(self) -> None:
        self._closed, self._outcome = True, CLOSED
        self._decided.set()
        self._end_answers()
        self._scheduler.stop()
        if self._thread:
            await asyncio.to_thread(self._thread.join, _STOP_SECONDS)

    def _work(self) -> None:
        try:
            engine = self._load()
        except Exception as error:
            self._on_loop(partial(self._decide, _load_failure(error)))
        else:
            self._on_loop(partial(self._decide, engine.info))
            self._keep_serving(engine)

    def _keep_serving(self, engine: "Engine") -> None:
        while not self._closed:
            try:
                self._scheduler.run(engine)
                return
            except Exception as error:
                self._scheduler.abandon(error)
                self._on_loop(partial(self._on_state, State("error", explain(error))))
                time.sleep(FIRST_DELAY)
                self._on_loop(partial(self._decide, engine.info))

    def _load(self) -> "Engine":
        self._report_loading(State("loading", "Starting the engine"))
        # Importing the engine takes time, which the event loop must not spend.
        from foretype_inference.engine.engine import load_engine

        return load_engine(self._options, self._report_loading, self._caches)

    def _report_loading(self, state: State) -> None:
        if self._closed:
            raise ForetypeError(CLOSED)
        self._on_loop(partial(self._on_state, state))

    def _decide(self, outcome: ModelInfo | str) -> None:
        if not self._closed:
            self._outcome = outcome
            self._decided.set()
            failed = isinstance(outcome, str)
            self._on_state(State("error", str(outcome)) if failed else State("ready", "Ready"))

    def _on_loop(self, call: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # the loop has closed, so nobody is listening
            self._loop.call_soon_threadsafe(call)


class _ClientView:
    def __init__(self, shared: InProcessBackend, number: int, user: str) -> None:
        self._shared = shared
        self.number = number
        self.user = user
        self._closed = False

    async def ready(self) -> ModelInfo:
        info = await self._shared.ready()
        if self._closed:
            raise ForetypeError(CLOSED)
        return info

    def generate(self, request: Request) -> AsyncGenerator[Event, None]:
        return self._shared._generate(request, self)

    async def close(self) -> None:
        """Cancel this client's work. The model stays loaded."""
        self._closed = True
        self._shared._end_answers(self.number)


def _failure(error: Exception) -> ForetypeError:
    if isinstance(error, ForetypeError):
        return ForetypeError(str(error))
    # The exception's own words could quote the user's code.
    return ForetypeError(f"The model failed with an unexpected {type(error).__name__}.")


def _load_failure(error: Exception) -> str:
    if isinstance(error, ForetypeError):
        return str(error)
    cause = str(error).partition("\n")[0].rstrip(".")
    return f"The model failed to load ({type(error).__name__}: {cause})."
