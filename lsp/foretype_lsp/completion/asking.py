"""Reads the model's answers for one suggestion, within one deadline, and counts their costs."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from foretype_inference.api import Event, Piece, Request, Started
from foretype_lsp.completion.answer import Answer, Draft
from foretype_lsp.completion.chain import Chain
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.completion.place import Place


@dataclass
class Asking:
    cursor: Cursor
    steps: Chain
    deadline: int  # milliseconds from the start; 0 for none
    start: float
    generate: Callable[[Request], Awaitable[AsyncGenerator[Event, None]]]
    _started: Started | None = None
    _first_token_ms: float | None = None
    _output_tokens: int = 0

    @property
    def place(self) -> Place:
        return self.steps.place

    async def draft(self, request: Request, kept: tuple[Piece, ...] = ()) -> Draft:
        """From as much of the answer as can matter. The request goes on from the `kept` pieces."""
        answer = Answer(kept)
        try:
            async with (
                asyncio.timeout(self.seconds_left()),
                aclosing(await self.generate(request)) as events,
            ):
                async for event in events:
                    if isinstance(event, Started):
                        self._started = self._started or event
                    elif isinstance(event, Piece):
                        self._first_token_ms = self._first_token_ms or self._milliseconds()
                        self._output_tokens += event.tokens
                        answer = Answer((*answer.pieces, event))
                        if self.steps.has_enough(answer):
                            break
                    else:
                        answer = Answer(answer.pieces, event.reason, event.logprob)
        except TimeoutError:
            answer = Answer(answer.pieces, "deadline")
        return await self.fitted(answer)

    async def fitted(self, answer: Answer) -> Draft:
        return replace(await asyncio.to_thread(self.steps.shown, answer), answer=answer)

    def seconds_left(self, least: float = 0.0) -> float | None:
        return max(least, (self.deadline - self._milliseconds()) / 1000) if self.deadline else None

    def costs(self) -> dict[str, Any]:
        """As fields of a Suggestion."""
        started = self._started or Started(0, 0)
        return {
            "prompt_tokens": started.prompt_tokens,
            "reused_tokens": started.reused_tokens,
            "output_tokens": self._output_tokens,
            "first_token_ms": self._first_token_ms,
            "total_ms": self._milliseconds(),
        }

    def _milliseconds(self) -> float:
        return round((time.perf_counter() - self.start) * 1000, 2)
