"""One editor's calls to one worker, which end when that worker goes or falls silent."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, suppress

from foretype_inference.api import Event, ForetypeError, ModelInfo, Request
from foretype_inference.backends.client import Client
from foretype_inference.backends.messages import (
    LONGEST_MESSAGE,
    TOO_LONG,
    Message,
    MessageError,
    decode,
    encode,
)
from foretype_inference.tasks import spawn

# A machine that loses power sends no will until the broker's keep-alive runs out.
QUIET_SECONDS = 1.0  # without a reply, before the worker is asked whether it is there
ANSWER_SECONDS = 3.0
# A broker that is overloaded may drop a message, and with it a call's end.
LOST_SECONDS = 120.0


class Conversation:
    def __init__(self, worker: str, publish: Callable[[bytes], None], ids: Iterator[int]) -> None:
        self.worker = worker
        self.over = asyncio.Event()
        self._publish = publish
        self._client = Client(self._send, lambda state: None, ids)
        self._heard = 0.0

    @property
    def ended(self) -> str | None:
        return self._client.ended

    def receive(self, payload: bytes) -> None:
        self._heard = time.monotonic()
        try:
            self._client.receive(decode(payload))
        except MessageError as error:
            self.end(str(error))

    def end(self, reason: str) -> None:
        if not self.ended:
            self._client.end(reason)
            self._publish(b"")
            self.over.set()

    async def describe(self) -> ModelInfo:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                return await self._client.describe()
        except TimeoutError:
            self.end("The worker does not answer.")
            raise ForetypeError(self.ended) from None

    async def generate(self, request: Request) -> AsyncGenerator[Event, None]:
        watching = spawn(self._watch(), self.end)
        try:
            async with aclosing(self._client.generate(request)) as events:
                while event := await _next(events):
                    yield event
        finally:
            watching.cancel()

    async def _watch(self) -> None:
        while not self.ended:
            await asyncio.sleep(QUIET_SECONDS)
            if time.monotonic() - self._heard >= QUIET_SECONDS:
                with suppress(ForetypeError):  # even a refusal shows that the worker is there
                    await self.describe()

    def _send(self, message: Message) -> None:
        if len(payload := encode(message)) > LONGEST_MESSAGE:
            raise ForetypeError(TOO_LONG)  # the broker might drop the connection for it
        self._publish(payload)


async def _next(events: AsyncGenerator[Event, None]) -> Event | None:
    try:
        async with asyncio.timeout(LOST_SECONDS):
            return await anext(events, None)
    except TimeoutError:
        raise ForetypeError(f"The worker sent nothing for {LOST_SECONDS:.0f} seconds.") from None
