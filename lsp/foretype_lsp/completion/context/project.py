"""Which snippets suit a place, and which are in force there."""

import asyncio
import contextlib
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path

from foretype_inference.api import Snippet
from foretype_lsp.completion.context.files import Files, Ready
from foretype_lsp.completion.context.pack import Excerpt, locate, pack, shown_anyway
from foretype_lsp.completion.context.rank import Place, rank
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.privacy.gate import TextGate

SOURCES = ("same-file", "open-files", "imports")
REMEMBERED_FILES = 16
SAME_PLACE = 240  # characters that the cursor may move, typing aside, without a new choice
INVOKED_WAIT_SECONDS = 0.5


@dataclass(frozen=True)
class Choice:
    """The snippets ranked for one place."""

    excerpts: tuple[Excerpt, ...]
    terms: tuple[int, frozenset[str]]  # the token budget, and the sources that were off
    basis: frozenset[Hashable]  # what there was to choose from
    length: int  # of the cursor's text

    @property
    def snippets(self) -> tuple[Snippet, ...]:
        return tuple(excerpt.snippet for excerpt in self.excerpts)


class Project:
    """Use it from one event loop. The server tells `files` what the editor does."""

    def __init__(self, roots: Iterable[Path], secret_files: tuple[str, ...] = ()) -> None:
        self.gate = TextGate(secret_files)
        self.files = Files(roots, self.gate)
        # With the characters before and after the cursor at the last request.
        self._in_force: dict[Hashable, tuple[Choice, int, int]] = {}

    def opened(self, file: Path | None, path: str, text: str) -> None:
        """Add an open file whose text will not change."""
        self.files.add(file or path, file, path, "", lambda: text)

    def close(self) -> None:
        self.files.close()

    async def settle(self, cursor: Cursor) -> None:
        """Wait until everything that this place can use has been read and indexed."""
        await self.files.settle(cursor)

    async def snippets(
        self, cursor: Cursor, token_budget: int, without: frozenset[str] = frozenset()
    ) -> tuple[Snippet, ...]:
        """The most useful first. They stay the same while the user types on at one place."""
        if cursor.invoked and self.files.worth_settling(cursor):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.settle(cursor), INVOKED_WAIT_SECONDS)
        choice = self.in_force(cursor, token_budget, without)
        # A key must not wait for a new prompt, so it leaves news of the project to idle time.
        if choice is None or (cursor.invoked and self.is_behind(cursor, without)):
            choice = self.rank(cursor, token_budget, without)
        self.adopt(cursor, choice)
        return choice.snippets

    def rank(
        self, cursor: Cursor, token_budget: int, without: frozenset[str] = frozenset()
    ) -> Choice:
        """The best snippets for this place among what is ready. The choice in force stays."""
        ready = self._ready(cursor, without)
        ranked = rank(Place(cursor), ready.sources, shown_anyway(cursor, token_budget))
        if "same-file" in without:
            ranked = [candidate for candidate in ranked if candidate.source.offset is None]
        excerpts = tuple(pack(ranked, cursor, token_budget, ready.growth))
        self.files.refresh(cursor)
        return Choice(excerpts, (token_budget, without), ready.basis, len(cursor.text))

    def adopt(self, cursor: Cursor, choice: Choice) -> None:
        """Put a choice in force at this place."""
        self._in_force.pop(cursor.name, None)
        self._in_force[cursor.name] = choice, cursor.offset, len(cursor.text) - cursor.offset
        if len(self._in_force) > REMEMBERED_FILES:
            del self._in_force[next(iter(self._in_force))]

    def _ready(self, cursor: Cursor, without: frozenset[str]) -> Ready:
        return self.files.ready(
            cursor, imports="imports" not in without, open_files="open-files" not in without
        )

    def is_behind(self, cursor: Cursor, without: frozenset[str]) -> bool:
        """Whether there is more to choose from than when the choice in force was made."""
        choice, _, _ = self._in_force.get(cursor.name, (None, 0, 0))
        return choice is None or not self._ready(cursor, without).basis <= choice.basis

    def in_force(self, cursor: Cursor, token_budget: int, without: frozenset[str]) -> Choice | None:
        """The last choice, unless the cursor has jumped or its lines have changed."""
        choice, before, after = self._in_force.get(cursor.name, (None, 0, 0))
        if choice is None or choice.terms != (token_budget, without):
            return None
        # Typing and accepting leave the text after the cursor as long as it was.
        rest = len(cursor.text) - cursor.offset
        if min(abs(cursor.offset - before), abs(rest - after)) > SAME_PLACE:
            return None
        ready = self._ready(cursor, without)
        growth = len(cursor.text) - choice.length

        def holds(excerpt: Excerpt) -> bool:
            if excerpt.source.offset is None:
                return ready.has(excerpt.source.path, excerpt.lines.values())
            return None not in (locate(cursor, it, at, growth) for at, it in excerpt.lines.items())

        return choice if all(map(holds, choice.excerpts)) else None
