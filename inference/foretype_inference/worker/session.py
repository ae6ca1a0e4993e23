"""The worker's half of a conversation with one client, over any transport."""

import asyncio
from contextlib import aclosing

from foretype_inference.api import Backend, Finished, ForetypeError, Request
from foretype_inference.backends.messages import (
    Cancel,
    Describe,
    Failed,
    Message,
    MessageError,
    Send,
)
from foretype_inference.tasks import explain, spawn


class WorkerSession:
    """Runs one client's calls on a backend, which other sessions may share."""

    def __init__(self, backend: Backend, send: Send) -> None:
        self._backend = backend
        self._send = send
        self._calls: dict[int, asyncio.Task[None]] = {}

    @property
    def open_calls(self) -> int:
        """Without those that are cancelled, which end at the loop's next turn."""
        return sum(not task.cancelling() for task in self._calls.values())

    def receive(self, message: Message) -> None:
        """Act on a message without waiting, or raise MessageError."""
        call, body = message.id, message.body
        if isinstance(body, Cancel):
            if task := self._calls.get(call):
                task.cancel()
        elif not isinstance(body, Request | Describe):
            raise MessageError(f"A client may not send {type(body).__name__}.")
        elif call in self._calls:
            raise MessageError(f"The call {call} is already open.")
        else:
            self._calls[call] = spawn(self._answer(call, body))
            self._calls[call].add_done_callback(lambda _: self._calls.pop(call))

    async def close(self) -> None:
        """Cancel this client's work. The backend stays open."""
        tasks = list(self._calls.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _answer(self, call: int, body: Request | Describe) -> None:
        try:
            if isinstance(body, Describe):
                self._send(Message(call, await self._backend.ready()))
            else:
                await self._stream(call, body)
        except Exception as error:
            self._send(Message(call, Failed(explain(error))))

    async def _stream(self, call: int, request: Request) -> None:
        async with aclosing(self._backend.generate(request)) as events:
            async for event in events:
                self._send(Message(call, event))
                if isinstance(event, Finished):
                    return
        raise ForetypeError("The model's answer broke off before its end.")
