"""Admits the messages of many users' editors to their sessions, or refuses them at once."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from foretype_inference.api import Backend, ForetypeError, Request
from foretype_inference.backends.messages import (
    LONGEST_MESSAGE,
    TOO_LONG,
    Cancel,
    Failed,
    Message,
    call_of,
    decode,
)
from foretype_inference.tasks import spawn
from foretype_inference.worker.limits import Allowance, TeamLimits, trimmed
from foretype_inference.worker.session import WorkerSession

_LONGEST_CANCEL = 128  # bytes


@dataclass
class _User:
    backend: Backend  # one for all the editors, so that more windows get no more turns
    allowance: Allowance
    sessions: dict[str, WorkerSession] = field(default_factory=dict)  # the last used last

    @property
    def open_calls(self) -> int:
        return sum(session.open_calls for session in self.sessions.values())


class Admission:
    def __init__(
        self,
        backend_for: Callable[[str], Backend],
        limits: TeamLimits,
        send: Callable[[str, str, Message], None],
    ) -> None:
        """`backend_for` takes a user; `send` takes a user, an editor and a reply."""
        self.token_budget: int | None = None  # known once the model is loaded
        self._backend_for = backend_for
        self._limits = limits
        self._send = send
        self._users: dict[str, _User] = {}  # the last heard last
        self._closing: set[asyncio.Task[None]] = set()

    @property
    def editors(self) -> int:
        return sum(len(user.sessions) for user in self._users.values())

    def receive(self, name: str, editor: str, payload: bytes) -> None:
        try:
            self._admit(name, editor, payload)
        except ForetypeError as error:
            self._send(name, editor, Message(call_of(payload), Failed(str(error))))

    def drop(self, name: str, editor: str) -> None:
        """Cancel an editor's work and forget it."""
        if (user := self._users.get(name)) and (session := user.sessions.pop(editor, None)):
            self._closing.add(task := spawn(session.close()))
            task.add_done_callback(self._closing.discard)

    async def close(self) -> None:
        for name in list(self._users):
            self._forget(name)
        await asyncio.gather(*self._closing)

    def _admit(self, name: str, editor: str, payload: bytes) -> None:
        user, limits = self._user(name), self._limits
        # A cancellation is never refused, and nothing long is parsed before it is counted.
        short = decode(payload, "editor") if len(payload) <= _LONGEST_CANCEL else None
        if short and isinstance(short.body, Cancel):
            if session := user.sessions.get(editor):
                session.receive(short)
            return
        if not user.allowance.take():
            raise ForetypeError(
                f"The worker's rate limit is {limits.rate} requests a second a user."
            )
        if len(payload) > LONGEST_MESSAGE:
            raise ForetypeError(TOO_LONG)
        message = short or decode(payload, "editor")
        if self.token_budget is None:
            raise ForetypeError("The worker has not loaded its model.")
        if isinstance(message.body, Request):
            if user.open_calls >= limits.share:
                raise ForetypeError(
                    f"The worker's queue has room for only {limits.share} of a user's requests."
                )
            if sum(other.open_calls for other in self._users.values()) >= limits.queue:
                raise ForetypeError(f"The worker's queue of {limits.queue} requests is full.")
            message = Message(message.id, trimmed(message.body, self.token_budget))
        self._session(name, editor).receive(message)

    def _user(self, name: str) -> _User:
        user = self._users.pop(name, None)
        if len(self._users) >= self._limits.users:
            self._forget(min(self._users, key=lambda other: self._users[other].open_calls))
        user = user or _User(self._backend_for(name), Allowance(self._limits.rate))
        self._users[name] = user
        return user

    def _session(self, name: str, editor: str) -> WorkerSession:
        user = self._users[name]
        session = user.sessions.pop(editor, None)
        if len(user.sessions) >= self._limits.editors:
            self.drop(name, min(user.sessions, key=lambda other: user.sessions[other].open_calls))
        session = session or WorkerSession(
            user.backend, lambda reply: self._send(name, editor, reply)
        )
        user.sessions[editor] = session
        return session

    def _forget(self, name: str) -> None:
        for editor in list(self._users[name].sessions):
            self.drop(name, editor)
        del self._users[name]
