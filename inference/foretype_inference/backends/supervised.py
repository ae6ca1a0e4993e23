"""What backends share when a task of their own keeps the model within reach."""

import asyncio
from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from foretype_inference.api import ForetypeError, State, StateListener
from foretype_inference.tasks import keep_running

CLOSED = "The model has been closed."

Answerer = TypeVar("Answerer")


class Supervised(ABC, Generic[Answerer]):
    def __init__(self, on_state: StateListener) -> None:
        self._on_state = on_state
        self._state: State | None = None
        self._supervisor: asyncio.Task[None] | None = None
        # What answers requests, or why nothing does; None while that is still to be seen.
        self._outcome: Answerer | str | None = None
        self._decided = asyncio.Event()

    async def close(self) -> None:
        if self._supervisor:
            self._supervisor.cancel()
            await asyncio.wait([self._supervisor])
        self._decide(CLOSED)

    @abstractmethod
    async def _supervise(self) -> None:
        """Runs from the first call until closed, and passes each outcome to `_decide`."""

    async def _answerer(self) -> Answerer:
        if self._supervisor is None and self._outcome is None:
            self._supervisor = keep_running(self._supervise, self._failed)
        while self._outcome is None:
            await self._decided.wait()
        if isinstance(self._outcome, str):
            raise ForetypeError(self._outcome)
        return self._outcome

    def _failed(self, sentence: str) -> None:
        self._decide(sentence)
        self._report(State("error", sentence))

    def _decide(self, outcome: Answerer | str | None) -> None:
        self._outcome = outcome
        if outcome is None:
            self._decided.clear()
        else:
            self._decided.set()

    def _report(self, state: State) -> None:
        if state != self._state and self._outcome != CLOSED:
            self._state = state
            self._on_state(state)
