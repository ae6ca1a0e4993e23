"""From a cursor to what the model is asked, such that a key changes only the prompt's end.

This alone decides when the other parts may change, since each change costs a whole prefill.
"""

import asyncio
import re
from collections.abc import AsyncGenerator, Hashable
from dataclasses import dataclass, field, replace
from typing import Self

from foretype_inference.api import CHARACTERS_PER_TOKEN, ModelInfo, Request
from foretype_inference.tasks import spawn
from foretype_lsp.completion.chain import Steps
from foretype_lsp.completion.context.project import Project
from foretype_lsp.completion.context.selection import Selection
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.completion.place import Place
from foretype_lsp.completion.trigger import NOT_CODE, is_waiting
from foretype_lsp.settings import Settings
from foretype_lsp.syntax.reading import CLOSER_OF

# What editors add after the cursor by themselves: closers, and the line that Enter moves them to.
_ADDED = re.compile(r"""[)\]}>"'`;,\s]{0,200}""")
_LAST_WORD = re.compile(r"[ \t]*\S*[ \t]*\Z")
_PAIRS = {**CLOSER_OF, "<": ">", '"': '"', "'": "'", "`": "`"}
_LONGEST_WORD = 32
_KNOWN_BY = 64  # characters
# The reader stops at the end of the statement or block, so a limit only bounds a runaway answer.
_LINE_TOKENS = 64
_AUTOMATIC_TOKENS = 128
_AWAITED_TOKENS = 192
_INVOKED_TOKENS = 384

REMEMBERED_FILES = 16
HEADROOM = 48  # tokens before a jump of the window at which it is prepared
# New snippets and a new anchor wait for this many typed characters.
RENEW_WHILE_TYPING = 320
RENEW_IN_A_PAUSE = 60
PAUSE_SECONDS = 1.0
SAME_PLACE = 240  # characters that the cursor may move, typing aside, and keep its snippets
# New excerpts must be worth this much; or half of all that would be shown, and the least.
WORTH_A_PREFILL, LEAST_GAIN = 0.15, 0.01
# For the snippets of a new place. A prompt without them would soon be computed again.
AUTOMATIC_WAIT_SECONDS, INVOKED_WAIT_SECONDS = 0.25, 10.0


def added_after(cursor: Cursor, tail: int) -> str | None:
    """What an editor put between the cursor and the file's last `tail` characters, or None."""
    added = _ADDED.fullmatch(cursor.text, cursor.offset, max(0, len(cursor.text) - tail))
    return added[0] if added and len(cursor.text) - tail >= cursor.offset else None


@dataclass(frozen=True)
class Anchor:
    """The point at which a prompt is split, which stays put while the user types on.

    The model is asked for the text from `offset` up to the file's last `tail` characters.
    """

    offset: int
    tail: int
    before: str = field(repr=False)  # a little text from each side, to know the place by
    after: str = field(repr=False)
    closers: str  # those just after the cursor when it was set, which the suffix leaves out

    @classmethod
    def at_word(cls, cursor: Cursor, place: Place) -> Self:
        """As near to the family's own order as healing allows."""
        word = _LAST_WORD.search(place.typed.removesuffix(cursor.selected)[-_LONGEST_WORD:])
        assert word
        return cls._before(cursor, place, len(word[0]))

    @classmethod
    def at_line(cls, cursor: Cursor, place: Place) -> Self:
        """With room to backspace."""
        return cls._before(cursor, place, len(place.typed.removesuffix(cursor.selected)))

    @classmethod
    def _before(cls, cursor: Cursor, place: Place, distance: int) -> Self:
        text, offset = cursor.text, cursor.offset - distance
        resume = cursor.offset + len(place.closing_run)
        before, after = text[max(0, offset - _KNOWN_BY) : offset], text[resume : resume + _KNOWN_BY]
        return cls(offset, len(text) - resume, before, after, place.closing_run)

    def keeps_suffix(self, cursor: Cursor) -> bool:
        is_there = cursor.text.startswith(self.after, len(cursor.text) - self.tail)
        added = added_after(cursor, self.tail) if is_there else None
        if added is None or added[-1:].isspace() or ";" in added or "," in added:
            return False
        # The file's own closers come to lie after the cursor when a line is opened above them.
        typed = cursor.text[self.offset : cursor.offset]
        return all(
            added.count(closer) <= self.closers.count(closer) + typed.count(opener)
            for opener, closer in _PAIRS.items()
        )

    def holds(self, cursor: Cursor) -> bool:
        is_there = cursor.text.endswith(self.before, 0, self.offset)
        return is_there and self.offset <= cursor.offset and self.keeps_suffix(cursor)


@dataclass(frozen=True)
class _Search:
    """For the snippets of one place. It goes on when the request that began it is cancelled."""

    found: asyncio.Future[Selection]
    before: int  # characters on each side of the cursor
    after: int
    terms: Hashable
    news: Hashable

    def is_near(self, cursor: Cursor) -> bool:
        # Typing and accepting leave the text after the cursor as long as it was.
        after = len(cursor.text) - cursor.offset
        return min(abs(cursor.offset - self.before), abs(after - self.after)) <= SAME_PLACE


@dataclass
class _Plan:
    """The parts of one document's prompt that stand still."""

    anchor: Anchor | None = None
    search: _Search | None = None
    selection: Selection | None = None
    is_late: bool = False  # the search outlasted a key, which went on without it


class Planner:
    def __init__(self, project: Project | None, settings: Settings, steps: Steps) -> None:
        self._project = project if steps.sources else None
        self._sources = list(steps.sources)
        self._reorder = settings.reorder
        self._is_auto = settings.threshold == "auto"
        self._heal = steps.heals
        self._plans: dict[Hashable, _Plan] = {}  # the most recent last
        self._renewal: tuple[Hashable, _Plan] | None = None  # in force once its prompt is cached

    async def request(self, cursor: Cursor, place: Place, info: ModelInfo) -> Request:
        wait = INVOKED_WAIT_SECONDS if cursor.invoked else AUTOMATIC_WAIT_SECONDS
        return self._request(cursor, place, info, await self._plan(cursor, place, info, wait))

    async def warm_ups(self, cursor: Cursor, info: ModelInfo) -> AsyncGenerator[Request, None]:
        """The prompts that the next keys will need, by urgency. Compute each before the next."""
        cursor = replace(cursor, invoked=False, selected="")
        place = Place.of(cursor)
        plan = await self._plan(cursor, place, info, None)
        current = replace(self._request(cursor, place, info, plan), max_tokens=0)
        yield current
        name, renewal = self._renewal or (None, _Plan())
        is_begun = name == cursor.name and renewal.anchor and renewal.anchor.holds(cursor)
        if not (is_begun and self._holds(renewal, cursor, info)):
            yield replace(current, headroom=HEADROOM)
            if (renewal := await self._renewed(plan, cursor, place, info)) is plan:
                return
            self._renewal = cursor.name, renewal
            yield current  # so that its cache is not the one to be given up
        renewed = replace(self._request(cursor, place, info, renewal), max_tokens=0)
        yield renewed
        self._renewal, self._plans[cursor.name] = None, renewal
        yield replace(renewed, headroom=HEADROOM)

    async def _renewed(self, plan: _Plan, cursor: Cursor, place: Place, info: ModelInfo) -> _Plan:
        """A better plan, now or after a pause; or else the same one."""
        assert plan.anchor
        anchor = Anchor.at_line(cursor, place)
        typed = anchor.offset - plan.anchor.offset
        has_news = plan.is_late or (plan.search and plan.search.news != self._news(cursor))
        for pause, due in ((0, RENEW_WHILE_TYPING), (PAUSE_SECONDS, RENEW_IN_A_PAUSE)):
            await asyncio.sleep(pause)
            if pause or has_news or typed >= due:
                search = self._search(cursor, info)
                better = await asyncio.shield(search.found)
                if typed >= due or self._is_worth(better, plan):
                    return _Plan(anchor, search, better)
                assert plan.search
                plan.search, plan.is_late = replace(plan.search, news=search.news), False
        return plan

    async def _plan(
        self, cursor: Cursor, place: Place, info: ModelInfo, wait: float | None
    ) -> _Plan:
        plan = self._plans[cursor.name] = self._plans.pop(cursor.name, _Plan())
        if len(self._plans) > REMEMBERED_FILES:
            del self._plans[next(iter(self._plans))]
        if plan.anchor is None or not plan.anchor.keeps_suffix(cursor):
            plan.anchor = Anchor.at_word(cursor, place)
        elif not plan.anchor.holds(cursor):  # the user is deleting, and may go on
            plan.anchor = Anchor.at_line(cursor, place)
        if cursor.invoked and self._project:
            await self._project.check_disk()
        if not self._holds(plan, cursor, info):
            plan.search, plan.selection = self._search(cursor, info), None
        elif cursor.invoked and plan.selection:
            search = self._search(cursor, info)
            await asyncio.wait([search.found], timeout=wait)
            if search.found.done() and self._is_worth(search.found.result(), plan):
                plan.search, plan.selection = search, None
        if plan.selection is None:
            assert plan.search
            if not (found := plan.search.found).done():
                await asyncio.wait([found], timeout=wait)
            plan.is_late = not found.done()
            plan.selection = Selection() if plan.is_late else found.result()
            if not self._holds(plan, cursor, info):  # a file changed during the search
                plan.selection, plan.is_late = Selection(), True
        return plan

    def _holds(self, plan: _Plan, cursor: Cursor, info: ModelInfo) -> bool:
        search, selection, project = plan.search, plan.selection, self._project
        if search is None or project is None:
            return search is not None
        if not search.is_near(cursor) or search.terms != (
            project.terms_for(cursor.name),
            info.token_budget,
        ):
            return False
        if selection is None:
            return True
        is_true = selection.is_true_to(cursor, project.buffers.by_name)
        return is_true and not selection.repeats(cursor, info.token_budget)

    def _is_worth(self, better: Selection, plan: _Plan) -> bool:
        if plan.selection is None or not plan.selection.excerpts:
            return bool(better.excerpts)
        gain, total = better.gain_over(plan.selection), better.gain_over(Selection())
        return gain >= min(WORTH_A_PREFILL, max(LEAST_GAIN, total / 2))

    def _news(self, cursor: Cursor) -> Hashable:
        return self._project and self._project.news_for(cursor.name)

    def _search(self, cursor: Cursor, info: ModelInfo) -> _Search:
        found: asyncio.Future[Selection] = asyncio.Future()
        if project := self._project:
            found = spawn(project.select(cursor, self._sources, info.token_budget, info.infill))
        else:
            found.set_result(Selection())
        sides = cursor.offset, len(cursor.text) - cursor.offset
        terms = project and project.terms_for(cursor.name), info.token_budget
        return _Search(found, *sides, terms, self._news(cursor))

    def _request(self, cursor: Cursor, place: Place, info: ModelInfo, plan: _Plan) -> Request:
        reach, anchor = reach_of(info), plan.anchor
        assert anchor
        start = max(0, cursor.offset - reach)
        resume = len(cursor.text) - anchor.tail if self._reorder else cursor.offset
        typed = cursor.offset - anchor.offset + len(cursor.selected)
        is_awaited = (cursor.invoked or self._is_auto) and is_waiting(place)
        tokens = _AWAITED_TOKENS if is_awaited else _AUTOMATIC_TOKENS
        tokens = _INVOKED_TOKENS if cursor.invoked else tokens
        return Request(
            path=cursor.path,
            prefix=cursor.text[start : cursor.offset] + cursor.selected,
            suffix=cursor.text[resume : resume + reach],
            max_tokens=_LINE_TOKENS if place.is_mid_line else tokens,
            max_lines=1 if place.is_mid_line else None,
            snippets=plan.selection.snippets if plan.selection else (),
            offset=start,
            heal=self._heal,
            comment=place.language.comment or "#",
            typed=typed if self._reorder and info.infill else None,
            avoid=NOT_CODE if is_awaited and not place.rest.strip() else None,
        )


def reach_of(info: ModelInfo) -> int:
    """Characters on each side of the cursor: either may get the whole budget."""
    return info.token_budget * CHARACTERS_PER_TOKEN
