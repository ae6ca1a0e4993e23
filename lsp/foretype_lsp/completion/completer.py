"""From a cursor to the text to insert there."""

import time
from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial

from foretype_inference.api import Backend, Event, ModelInfo, Request
from foretype_lsp.completion.alternatives import (
    MOST_SUGGESTIONS,
    MOST_TRIES,
    NO_OTHER,
    fork,
    is_alike,
    is_far_fetched,
)
from foretype_lsp.completion.answer import Draft
from foretype_lsp.completion.asking import Asking
from foretype_lsp.completion.chain import ALL_STEPS, Chain, Steps
from foretype_lsp.completion.confidence import Threshold
from foretype_lsp.completion.context.project import Project
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.completion.memory import Memory
from foretype_lsp.completion.place import Place
from foretype_lsp.completion.planner import Planner, reach_of
from foretype_lsp.completion.threshold import Learned, Offers, threshold_of
from foretype_lsp.completion.trigger import is_waiting
from foretype_lsp.privacy.gate import (
    HAS_A_SECRET,
    IN_A_SECRET,
    TextGate,
    is_in_secret,
    shows_secret,
)
from foretype_lsp.settings import Settings


@dataclass(frozen=True)
class Suggestion:
    """Text to insert at the cursor, or the reason why there is none."""

    text: str = ""
    reason: str = ""  # beside text, only if the deadline cut it short
    prompt_tokens: int = 0
    reused_tokens: int = 0  # the part of the prompt that was cached
    output_tokens: int = 0
    first_token_ms: float | None = None
    total_ms: float = 0.0
    remembered: bool = False  # the model was not asked again
    replaced: int = 0  # how many closers after the cursor the text writes over


class Completer:
    """The one path that the server, the command line and the benchmarks share."""

    def __init__(
        self,
        backend: Backend,
        settings: Settings,
        project: Project | None = None,
        steps: Steps = ALL_STEPS,
        learned: Learned | None = None,
    ) -> None:
        """With nothing `learned`, the automatic threshold stays at the model's starting value."""
        self._backend = backend
        self._settings = settings
        self._text_gate = project.gate if project else TextGate(settings.secret_files)
        self._planner = Planner(project, settings, steps)
        self._memory = Memory(project)
        self._names = project if steps.checks_names else None
        self._learned = learned if settings.threshold == "auto" else None
        self._offers = Offers()
        self._model = ""  # whose offers those are
        self._steps = steps

    async def complete(self, cursor: Cursor, quiet: str = "") -> Suggestion:
        """Wait for the model, then suggest what comes next. May raise ForetypeError.

        With a reason to be `quiet`, typing only goes on with what was asked for by hand.
        """
        if refusal := await self._text_gate.refusal(cursor):
            return Suggestion(reason=refusal)
        self._learn(cursor)
        if not cursor.invoked:
            if known := self._memory.recall(cursor, only_asked_for=bool(quiet)):
                text = known.text and cursor.selected + known.text
                return Suggestion(text, known.reason, remembered=True, replaced=known.replaced)
            if quiet:
                return Suggestion(reason=quiet)
        place = Place.of(cursor)
        for trigger in () if cursor.invoked else self._steps.triggers:
            if reason := trigger(place, self._settings):
                return Suggestion(reason=reason)
        if is_in_secret(cursor):
            return Suggestion(reason=IN_A_SECRET)

        info, request, asking = await self._begin(cursor, place)
        draft = await asking.draft(request)
        if cursor.invoked and not draft.text and self._steps.tries_again:
            second = await asking.draft(*fork([draft], request, place))
            draft = second if second.text else draft
        draft = _without_secret(draft, cursor, request)

        answer, threshold = draft.answer, asking.chain.threshold
        reason = "" if draft.text else draft.reason or "The model had nothing to add here."
        if answer.ending == "deadline":
            reason = f"The model did not finish within the deadline of {asking.deadline} ms."
        if draft.text or answer.ending != "deadline":
            self._memory.keep(
                cursor, reach_of(info), answer, replace(draft, reason=reason), threshold
            )
        text = draft.text and cursor.selected + draft.text
        # What passed the lower bar says nothing about the usual one.
        if text and threshold and self._learned and not is_waiting(place, text + "\n"):
            self._offers.add(cursor, text, draft.replaced)
        return Suggestion(text, reason, replaced=draft.replaced, **asking.costs())

    async def alternative(self, cursor: Cursor, shown: Collection[str]) -> Suggestion:
        """A suggestion that is none of those `shown` here, as if asked for by hand."""
        if refusal := await self._text_gate.refusal(cursor):
            return Suggestion(reason=refusal)
        if is_in_secret(cursor):
            return Suggestion(reason=IN_A_SECRET)
        if len(shown) >= MOST_SUGGESTIONS:
            return Suggestion(reason=NO_OTHER)
        cursor, place = replace(cursor, invoked=True), Place.of(cursor)

        def is_new(draft: Draft) -> bool:
            return bool(draft.text) and not any(
                is_alike(cursor.selected + draft.text, it) for it in shown
            )

        if draft := next(filter(is_new, self._memory.asked_for_at(cursor)), None):
            return Suggestion(
                cursor.selected + draft.text, remembered=True, replaced=draft.replaced
            )
        info, request, asking = await self._begin(cursor, place)
        known = self._memory.drafts_at(cursor)
        for _ in range(MOST_TRIES):
            if known:
                branch, kept = fork(known, request, place)
                draft = await asking.draft(branch, kept, partial(is_far_fetched, kept))
            else:
                draft = await asking.draft(request)
            known.append(draft := _without_secret(draft, cursor, request))
            if is_new(draft):
                self._memory.keep(cursor, reach_of(info), draft.answer, draft, None)
                text = cursor.selected + draft.text
                return Suggestion(text, replaced=draft.replaced, **asking.costs())
        return Suggestion(reason=NO_OTHER, **asking.costs())

    async def prepare(self, cursor: Cursor) -> None:
        """Compute what the next keys at this place will need, then return. Cancel it at a key."""
        if await self._text_gate.refusal(cursor) or self._text_gate.is_wary:
            return
        self._learn(cursor)
        async with aclosing(self._planner.warm_ups(cursor, await self._backend.ready())) as wanted:
            async for request in wanted:
                async with aclosing(await self._generate(cursor, request)) as events:
                    async for _ in events:
                        pass

    async def _begin(self, cursor: Cursor, place: Place) -> tuple[ModelInfo, Request, Asking]:
        info = await self._backend.ready()
        start = time.perf_counter()
        request = await self._planner.request(cursor, place, info)
        threshold = None if cursor.invoked else self._threshold(info, request)
        deadline = 0 if cursor.invoked else self._settings.deadline
        chain = Chain(place, threshold, self._steps, cursor.may_replace)
        names = None if self._text_gate.is_wary else self._names
        asking = Asking(cursor, chain, names, deadline, start, partial(self._generate, cursor))
        return info, replace(request, threshold=chain.least_probability), asking

    def _threshold(self, info: ModelInfo, request: Request) -> Threshold:
        if self._settings.threshold != "auto":
            return Threshold(self._settings.threshold)
        self._model = info.model
        least = (self._learned.threshold if self._learned else threshold_of)(info.model)
        texts = (*(snippet.text for snippet in request.snippets), request.suffix, request.prefix)
        return Threshold(least, is_auto=True, context="\n".join(texts))

    def _learn(self, cursor: Cursor) -> None:
        if self._learned and (verdicts := list(self._offers.verdicts(cursor))):
            self._learned.count(self._model, verdicts)

    async def _generate(self, cursor: Cursor, request: Request) -> AsyncGenerator[Event, None]:
        """The only way from an editor's text to a backend."""
        return self._backend.generate(await self._text_gate.screened(request, cursor))


def _without_secret(draft: Draft, cursor: Cursor, request: Request) -> Draft:
    if draft.text and shows_secret(cursor.selected + draft.text, cursor, request):
        return replace(draft, text="", reason=HAS_A_SECRET, replaced=0)
    return draft
