"""From a cursor to what the model is asked, such that a key changes only the prompt's end."""

import asyncio
from collections.abc import AsyncGenerator, Hashable
from dataclasses import dataclass, replace

from foretype_inference.api import CHARACTERS_PER_TOKEN, ModelInfo, Request, Snippet
from foretype_lsp.completion.anchor import Anchor
from foretype_lsp.completion.context.project import REMEMBERED_FILES, Choice, Project
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.completion.place import Place
from foretype_lsp.completion.waiting import NOT_CODE, is_waiting
from foretype_lsp.settings import Settings

# The reader stops at the end of the statement or block, so a limit only bounds a runaway answer.
_LINE_TOKENS = 64
_AUTOMATIC_TOKENS = 128
_AWAITED_TOKENS = 192
_INVOKED_TOKENS = 384

HEADROOM = 48  # tokens before a jump of the window at which it is prepared
# New snippets and a new anchor cost a whole prefill, so they wait for this many typed characters.
RENEW_WHILE_TYPING = 320
RENEW_IN_A_PAUSE = 60
PAUSE_SECONDS = 1.0


@dataclass(frozen=True)
class _Renewal:
    """What will be in force once its prompt is cached."""

    document: Hashable
    anchor: Anchor
    choice: Choice | None


class Planner:
    def __init__(
        self, project: Project | None, settings: Settings, without: frozenset[str]
    ) -> None:
        self._project = None if "snippets" in without else project
        self._reorder = settings.reorder
        self._is_auto = settings.threshold == "auto"
        self._without = without
        self._anchors: dict[Hashable, Anchor] = {}  # the most recent last
        self._renewal: _Renewal | None = None

    async def request(self, cursor: Cursor, place: Place, info: ModelInfo) -> Request:
        snippets: tuple[Snippet, ...] = ()
        if self._project:
            snippets = await self._project.snippets(cursor, info.token_budget, self._without)
        return self._request(cursor, place, info, self._anchor(cursor, place), snippets)

    async def warm_ups(self, cursor: Cursor, info: ModelInfo) -> AsyncGenerator[Request, None]:
        """The prompts that the next keys will need, by urgency. Compute each before the next."""
        cursor, project = replace(cursor, invoked=False, selected=""), self._project
        place = Place.of(cursor)
        is_new = project and not project.in_force(cursor, info.token_budget, self._without)
        if project and is_new and project.files.worth_settling(cursor):
            await project.settle(cursor)  # or the first prompt would be computed for nothing
        current = replace(await self.request(cursor, place, info), max_tokens=0)
        yield current
        renewal = self._renewal
        if not (renewal and renewal.document == cursor.name and renewal.anchor.holds(cursor)):
            yield replace(current, headroom=HEADROOM)
            if not self._is_due(cursor, place, RENEW_WHILE_TYPING):
                await asyncio.sleep(PAUSE_SECONDS)
                if not self._is_due(cursor, place, RENEW_IN_A_PAUSE):
                    return
            choice = project.rank(cursor, info.token_budget, self._without) if project else None
            renewal = self._renewal = _Renewal(cursor.name, Anchor.at_line(cursor, place), choice)
            yield current  # so that its cache is not the one to be given up
        snippets = renewal.choice.snippets if renewal.choice else ()
        renewed = self._request(cursor, place, info, renewal.anchor, snippets)
        yield replace(renewed, max_tokens=0)
        self._renewal, self._anchors[cursor.name] = None, renewal.anchor
        if project and renewal.choice:
            project.adopt(cursor, renewal.choice)
        yield replace(renewed, max_tokens=0, headroom=HEADROOM)

    def _is_due(self, cursor: Cursor, place: Place, characters: int) -> bool:
        if Anchor.at_line(cursor, place).offset - self._anchor(cursor, place).offset >= characters:
            return True
        return bool(self._project and self._project.is_behind(cursor, self._without))

    def _anchor(self, cursor: Cursor, place: Place) -> Anchor:
        anchor = self._anchors.pop(cursor.name, None)
        if anchor is None or not anchor.keeps_suffix(cursor):
            anchor = Anchor.at_word(cursor, place)
        elif not anchor.holds(cursor):  # the user is deleting, and may go on
            anchor = Anchor.at_line(cursor, place)
        self._anchors[cursor.name] = anchor
        if len(self._anchors) > REMEMBERED_FILES:
            del self._anchors[next(iter(self._anchors))]
        return anchor

    def _request(
        self,
        cursor: Cursor,
        place: Place,
        info: ModelInfo,
        anchor: Anchor,
        snippets: tuple[Snippet, ...],
    ) -> Request:
        reach = reach_of(info)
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
            snippets=snippets,
            offset=start,
            heal="healing" not in self._without,
            comment=place.language.comment or "#",
            typed=typed if self._reorder and info.infill else None,
            avoid=NOT_CODE if is_awaited and not place.rest.strip() else None,
        )


def reach_of(info: ModelInfo) -> int:
    """Characters on each side of the cursor: either may get the whole budget."""
    return info.token_budget * CHARACTERS_PER_TOKEN
