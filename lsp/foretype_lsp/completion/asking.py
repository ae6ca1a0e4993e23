"""Gets one suggestion from the model within one deadline, asking again where a name is wrong."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from foretype_inference.api import Event, Piece, Request, Started
from foretype_lsp.completion.answer import Answer, Draft
from foretype_lsp.completion.chain import Chain
from foretype_lsp.completion.context.inquiry import Inquiry
from foretype_lsp.completion.context.project import Project
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.completion.name_check import Missing, doubted, findings, steered, up_to

_CHECKING_SECONDS = 0.25  # that the names may take, even at the deadline
_MOST_STEERINGS = 2


@dataclass
class Asking:
    cursor: Cursor
    chain: Chain
    project: Project | None  # which knows the names; with none, they are not checked
    deadline: int  # milliseconds from the start; 0 for none
    start: float
    generate: Callable[[Request], Awaitable[AsyncGenerator[Event, None]]]
    _started: Started | None = None
    _first_token_ms: float | None = None
    _output_tokens: int = 0

    async def draft(
        self,
        request: Request,
        kept: tuple[Piece, ...] = (),
        is_useless: Callable[[Answer], bool] = lambda answer: False,
    ) -> Draft:
        """What can be shown of the answer. The request goes on from the `kept` pieces."""
        given = len(Answer(kept).text)
        if is_useless(answer := await self._read(request, kept, is_useless)):
            return Draft(answer, "")
        draft, missing = await self._checked(answer, request)
        for _ in range(_MOST_STEERINGS):
            if not missing or missing.start < given:
                break
            kept = up_to(draft.answer, missing.start)
            if not (again := steered(request, Answer(kept).text[given:], missing.choices)):
                break
            if (answer := await self._read(again, kept, is_useless)).pieces == kept:
                break
            if is_useless(answer):
                return Draft(answer, "")
            draft, missing = await self._checked(answer, request)
        if not missing:
            return draft
        # No name fits, or the backend cannot be steered. The lines above may still do.
        above = draft.answer.text.rfind("\n", 0, missing.start) + 1
        draft = await asyncio.to_thread(self._fitted, Answer(up_to(draft.answer, above), "limit"))
        return replace(draft, reason=f"The model wrote {missing.name}, which does not exist there.")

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

    async def _read(
        self, request: Request, kept: tuple[Piece, ...], is_useless: Callable[[Answer], bool]
    ) -> Answer:
        """As much of the answer as can matter."""
        answer = Answer(kept)
        try:
            async with (
                asyncio.timeout(self._seconds_left()),
                aclosing(await self.generate(request)) as events,
            ):
                async for event in events:
                    if isinstance(event, Started):
                        self._started = self._started or event
                    elif isinstance(event, Piece):
                        self._first_token_ms = self._first_token_ms or self._milliseconds()
                        self._output_tokens += event.tokens
                        answer = Answer((*answer.pieces, event))
                        if is_useless(answer) or self.chain.has_enough(answer):
                            break
                    else:
                        answer = Answer(answer.pieces, event.reason, event.logprob)
        except TimeoutError:
            answer = Answer(answer.pieces, "deadline")
        return answer

    async def _checked(self, answer: Answer, request: Request) -> tuple[Draft, Missing | None]:
        def check(inquiry: Inquiry) -> tuple[Draft, Missing | None]:
            """The lines that would be shown, or else the first, which a real name may mend."""
            draft = self._fitted(answer)
            lines = answer.text.split("\n")[: draft.text.count("\n") + 1]
            lent = "\n".join(snippet.text for snippet in request.snippets)
            found = findings(inquiry, answer, len("\n".join(lines)), self.chain.place, lent)
            if found.nowhere:
                draft = self._fitted(doubted(answer, found.nowhere))
            return draft, found.missing

        checked = None
        if self.project and answer.text.strip():
            try:
                async with asyncio.timeout(self._seconds_left(_CHECKING_SECONDS)):
                    checked = await self.project.ask(self.cursor, check, is_fresh=False)
                    if checked and checked[1]:  # only the files as they are now can prove that
                        checked = await self.project.ask(self.cursor, check, is_fresh=True)
            except TimeoutError:
                return Draft(Answer((), "deadline"), ""), None
        return checked or (await asyncio.to_thread(self._fitted, answer), None)

    def _fitted(self, answer: Answer) -> Draft:
        return replace(self.chain.shown(answer), answer=answer)

    def _seconds_left(self, least: float = 0.0) -> float | None:
        return max(least, (self.deadline - self._milliseconds()) / 1000) if self.deadline else None

    def _milliseconds(self) -> float:
        return round((time.perf_counter() - self.start) * 1000, 2)
