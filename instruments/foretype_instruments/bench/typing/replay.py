"""Presses a script's keys at a steady pace, and records when each was answered."""

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from foretype_instruments.bench.typing.script import Key, Passage, Script
from foretype_instruments.client import Place

# The last two are the keys after a move of the cursor, up to the first that calls the model.
Kind = Literal["steady", "cold", "return"]


@dataclass(frozen=True)
class KeyEdit:
    """`inserted` takes the place of `before[start:end]`, which gives `after`."""

    file: Path
    before: str = field(repr=False)
    start: int
    end: int
    inserted: str = field(repr=False)
    after: str = field(repr=False)
    cursor: int
    places: tuple[Place, ...] = ()  # of `start`, `end` and `cursor`, which an editor just knows


@dataclass(frozen=True)
class Reply:
    text: str = field(repr=False)
    at: float  # by `time.perf_counter`
    model_calls: int = 0
    prompt_tokens: int = 0  # those that it had to wait for
    output_tokens: int = 0


class TypingSide(Protocol):
    def arrive(self, file: Path, text: str, cursor: int) -> None: ...

    async def press(self, edit: KeyEdit) -> Reply | None:
        """None if a later key ended the request."""


@dataclass
class Press:
    key: Key
    kind: Kind
    is_along: bool  # it typed the start of the suggestion that was showing, and not all of it
    reply: Reply | None = None
    at: float = 0.0
    showing: str = field(default="", repr=False)  # when the next key was due
    milliseconds: float = math.inf  # until a reply to this key or to a later one

    @property
    def called_model(self) -> bool:
        return bool(self.reply and self.reply.model_calls)


async def replay(
    script: Script, side: TypingSide, pace: float, on_key: Callable[[int], None]
) -> list[Press]:
    """`pace` is the seconds between keys; with 0, each key follows the last one's reply."""
    typist = _Typist(script, side, pace, on_key)
    for stint in script.stints:
        await typist.type(stint)
    answered = math.inf
    for press in reversed(typist.presses):
        answered = min(answered, press.reply.at if press.reply else math.inf)
        press.milliseconds = (answered - press.at) * 1000
    return typist.presses


def keys_saved(presses: list[Press]) -> tuple[int, int]:
    """How many keys Tab would spare at every right suggestion, however late; and of how many."""
    saved = 0
    reached: dict[Passage, int] = {}
    for press in presses:
        key = press.key
        if key.count >= reached.get(key.passage, 0):
            covered = key.keys_in(press.reply.text) if press.reply else 0
            saved += max(0, covered - 1)
            reached[key.passage] = key.count + covered
    return saved, sum(reached.values())


class _Typist:
    def __init__(
        self, script: Script, side: TypingSide, pace: float, on_key: Callable[[int], None]
    ) -> None:
        self.presses: list[Press] = []
        self._documents = dict(script.documents)
        self._side = side
        self._pace = pace
        self._on_key = on_key
        self._last: dict[Passage, Key] = {}

    async def type(self, stint: list[Key]) -> None:
        """The model's first reply is waited for, so that a cold place slows no steady key."""
        passage = stint[0].passage
        kind: Kind = "return" if passage in self._last else "cold"
        last = self._last.get(passage, Key(passage))
        self._side.arrive(passage.file, self._documents[passage.file], last.cursor)
        await asyncio.sleep(self._pace)
        showing, wanted = "", 0
        waiting = []
        for key in stint:
            if key.count < wanted and key is not stint[-1]:
                continue  # Tab wrote it
            edit = self._edit(last, key)
            typed = key.typed[len(last.typed) :]
            is_along = bool(typed and showing.startswith(typed) and showing[len(typed) :].strip())
            press = Press(key, kind, is_along)
            due = time.perf_counter() + self._pace
            waiting.append(asyncio.create_task(self._ask(press, edit)))
            if kind != "steady" or not self._pace:
                await waiting[-1]
            await asyncio.sleep(due - time.perf_counter())
            showing = press.showing = press.reply.text if press.reply else ""
            wanted = key.count + key.keys_in(showing) if key.accepts else 0
            last, kind = key, "steady" if press.called_model else kind
            self.presses.append(press)
            self._on_key(len(self.presses))
        await asyncio.gather(*waiting)
        self._last[passage] = last

    async def _ask(self, press: Press, edit: KeyEdit) -> None:
        press.at = time.perf_counter()
        press.reply = await self._side.press(edit)

    def _edit(self, old: Key, new: Key) -> KeyEdit:
        file, start = new.passage.file, min(old.cursor, new.cursor)
        kept = min(len(old.closers), len(new.closers))
        while not new.closers.endswith(old.closers[len(old.closers) - kept :]):
            kept -= 1
        end = old.cursor + len(old.closers) - kept
        inserted = new.typed[start - new.passage.offset :] + new.closers[: len(new.closers) - kept]
        before = self._documents[file]
        after = self._documents[file] = before[:start] + inserted + before[end:]
        places = place_of(before, start), place_of(before, end), place_of(after, new.cursor)
        return KeyEdit(file, before, start, end, inserted, after, new.cursor, places)


def place_of(text: str, offset: int) -> Place:
    return text.count("\n", 0, offset), offset - text.rfind("\n", 0, offset) - 1
