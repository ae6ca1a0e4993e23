"""A Backend on a model server, which works toward `ready` for as long as it is open.

The modules that do the work are slow to import, so a thread imports them.
"""

import asyncio
import importlib
import random
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import TYPE_CHECKING

from foretype_inference.api import (
    Event,
    ForetypeError,
    ModelInfo,
    ModelOptions,
    Request,
    State,
    StateListener,
)
from foretype_inference.backends.credentials import Credentials
from foretype_inference.backends.servers.address import OPENAI_STYLE, ServerAddress
from foretype_inference.backends.servers.failures import LoadingError, RequestError, ServerError
from foretype_inference.backends.supervised import CLOSED, Supervised

if TYPE_CHECKING:
    from foretype_inference.backends.servers.link import HttpLink
    from foretype_inference.backends.servers.model_text import ModelText
    from foretype_inference.backends.servers.session import ServerSession

FIRST_DELAY = 0.5
LONGEST_DELAY = 30.0
LOADING_DELAY = 2.0  # the longest, while the server says that it is loading
LONGEST_LOCAL_DELAY = 300.0  # for faults on this side, where each try may ask the hub
STEADY_SECONDS = 30.0  # a server that worked this long resets the delay
WATCH_SECONDS = 15.0  # between looks at a server that is not being asked anything
DOUBT_SECONDS = 1.0  # requests that were given up after this much silence in all cause a check
SLOW_SECONDS = 5.0


class ServerBackend(Supervised["ServerSession"]):
    def __init__(
        self,
        url: str,
        options: ModelOptions,
        credentials: Callable[[], Credentials],
        on_state: StateListener,
    ) -> None:
        """`credentials` is called for each attempt, so that a corrected key takes effect."""
        super().__init__(on_state)
        self._address = ServerAddress.of(url)
        self._options = options
        self._credentials = credentials
        self._text: ModelText | None = None
        self._link: HttpLink | None = None
        self._doubted = asyncio.Event()
        self._failure: ServerError | None = None  # of a request, for the supervisor to act on

    async def ready(self) -> ModelInfo:
        return (await self._answerer()).info

    async def generate(self, request: Request) -> AsyncGenerator[Event, None]:
        session = await self._answerer()
        start, info = time.monotonic(), session.info
        try:
            async with aclosing(session.generate(request)) as events:
                async for event in events:
                    yield event
        except ServerError as error:
            if self._outcome == CLOSED:
                raise ForetypeError(CLOSED) from None
            if self._outcome is session and not isinstance(error, RequestError):
                self._failure = error
                self._fail(error)
            self._doubted.set()
            raise
        except asyncio.CancelledError:
            # Keys and deadlines cancel long before any timeout would show that a server hangs.
            if session.note_given_up(start) > DOUBT_SECONDS:
                self._doubted.set()
            raise
        finally:
            if self._outcome is session and session.info != info:
                self._state = None  # the answer has added a note, so say it again
                self._report(State("ready", "Ready"))

    async def close(self) -> None:
        await super().close()
        if self._link:
            await self._link.close()

    async def _supervise(self) -> None:
        self._report(State("loading", f"Connecting to {self._address}"))
        delay = FIRST_DELAY
        while True:
            opened_at = None
            try:
                session = await self._open()
                opened_at = time.monotonic()
                await self._watch(session)
            except ForetypeError as error:
                failure = error
            except Exception as error:  # its own words could quote the key
                kind = type(error).__name__
                failure = ForetypeError(f"Using {self._address} failed with an unexpected {kind}.")
            self._fail(failure)
            if opened_at and time.monotonic() - opened_at > STEADY_SECONDS:
                delay = FIRST_DELAY
            # Uneven, so that a team's editors do not all come back in the same instant.
            await asyncio.sleep(delay * random.uniform(0.75, 1.0))
            delay = min(2 * delay, _longest_delay(failure))

    async def _open(self) -> "ServerSession":
        await asyncio.to_thread(importlib.import_module, f"{__package__}.session")
        from foretype_inference.backends.servers.guessed_text import load_or_guess
        from foretype_inference.backends.servers.link import HttpLink
        from foretype_inference.backends.servers.model_text import ModelText
        from foretype_inference.backends.servers.session import ServerSession

        loop = asyncio.get_running_loop()

        def report(state: State) -> None:
            if self._outcome is None:  # a retry leaves the last error on show
                loop.call_soon_threadsafe(self._report, state)

        if self._text is None:
            load = load_or_guess if self._address.product == OPENAI_STYLE else ModelText.load
            self._text = await asyncio.to_thread(load, self._options, report)
        if self._link:
            await self._link.close()
        self._link = await asyncio.to_thread(lambda: HttpLink(self._address, self._credentials()))
        with self._noticing_slowness():
            return await ServerSession.open(self._link, self._text, self._options)

    async def _watch(self, session: "ServerSession") -> None:
        """Ends only by raising."""
        self._failure = None
        while True:
            self._doubted.clear()
            self._decide(session)
            self._report(State("ready", "Ready"))
            with suppress(TimeoutError):
                async with asyncio.timeout(WATCH_SECONDS):
                    await self._doubted.wait()
            if not self._failure:
                with self._noticing_slowness():
                    await (session.try_out if self._doubted.is_set() else session.check_presence)()
            if self._failure:
                raise self._failure

    @contextmanager
    def _noticing_slowness(self) -> Iterator[None]:
        """Say so, and wait on: hanging up would lose our place in the queue."""
        slow = LoadingError(f"Waiting for {self._address}, which is slow, full or loading a model.")
        timer = asyncio.get_running_loop().call_later(SLOW_SECONDS, self._fail, slow)
        try:
            yield
        finally:
            timer.cancel()

    def _fail(self, error: ForetypeError) -> None:
        passing = isinstance(error, LoadingError)
        self._decide(None if passing else str(error))
        self._report(State("loading" if passing else "error", str(error)))


def _longest_delay(failure: ForetypeError) -> float:
    if isinstance(failure, LoadingError):
        return LOADING_DELAY
    return LONGEST_DELAY if isinstance(failure, ServerError) else LONGEST_LOCAL_DELAY
