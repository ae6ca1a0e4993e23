"""Recent answers, for keys that type along one or go back to where one was given."""

from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

from foretype_inference.api import Piece
from foretype_lsp.completion.answer import Answer, Draft
from foretype_lsp.completion.chain import Chain, Steps
from foretype_lsp.completion.confidence import Threshold
from foretype_lsp.completion.context.project import Project
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.completion.fit import (
    at_whole_statement,
    without_open_ends,
    without_trailing_space,
)
from foretype_lsp.completion.place import Place
from foretype_lsp.completion.planner import added_after

_REMEMBERED = 128
_SURE = Threshold(0.0)
# Less the steps that the whole answer has passed already. Its rest may be closers alone.
_AGAIN = Steps(fits=(at_whole_statement, without_open_ends, without_trailing_space))
_REST = replace(_AGAIN, vetoes=())
_NOTHING_LEFT = "The rest of the suggestion is already there."


@dataclass(frozen=True)
class _Remembered:
    document: Hashable
    offset: int
    tail: int  # characters after the cursor
    reach: int
    surroundings: int  # a hash of what the model could see
    answer: Answer
    shown: Draft
    threshold: Threshold | None  # None if it was asked for by hand


class Memory:
    def __init__(self, project: Project | None) -> None:
        self._project = project
        self._entries: deque[_Remembered] = deque(maxlen=_REMEMBERED)  # the newest first

    def keep(
        self, cursor: Cursor, reach: int, answer: Answer, shown: Draft, threshold: Threshold | None
    ) -> None:
        cursor = _past_popup_item(cursor)
        offset, tail = cursor.offset, len(cursor.text) - cursor.offset - shown.replaced
        surroundings = _surroundings(cursor.text, offset, tail, reach)
        place = (self._name(cursor), offset, tail, reach, surroundings)
        self._entries.appendleft(_Remembered(*place, answer, shown, threshold))

    def recall(self, cursor: Cursor, *, only_asked_for: bool = False) -> Draft | None:
        """The text to show or the reason for showing none, unless the model must be asked."""
        cursor = _past_popup_item(cursor)
        for entry, typed, added in self._followed(cursor):
            is_wanted = not (only_asked_for and entry.threshold)
            if is_wanted and (found := self._go_on(entry, cursor, typed, added)):
                return found
        return None

    def asked_for_at(self, cursor: Cursor) -> list[Draft]:
        """What requests by hand showed at this very place, oldest first."""
        return [
            entry.shown
            for entry, typed, added in self._followed(_past_popup_item(cursor))
            if not (entry.threshold or typed) and _replaces_rightly(entry.shown, added, cursor)
        ][::-1]

    def drafts_at(self, cursor: Cursor) -> list[Draft]:
        """What is left here of each answer that the text so far agrees with, oldest first."""
        return [
            Draft(entry.answer.after(len(typed)), entry.shown.text[len(typed) :])
            for entry, typed, _ in self._followed(_past_popup_item(cursor))
            if entry.answer.text.startswith(typed) and entry.answer.text != typed
        ][::-1]

    def _followed(self, cursor: Cursor) -> Iterator[tuple[_Remembered, str, str]]:
        """Each entry that the user has typed along, with that text and the closers added."""
        name, text = self._name(cursor), cursor.text
        for entry in self._entries:
            distance = cursor.offset - entry.offset
            longest = len(entry.shown.text + entry.answer.text)
            if entry.document != name or not 0 <= distance <= longest:
                continue
            typed = text[entry.offset : cursor.offset]
            follows = entry.shown.text.startswith(typed) or entry.answer.text.startswith(typed)
            added = added_after(cursor, entry.tail) if follows else None
            if added is None:
                continue
            if entry.surroundings == _surroundings(text, entry.offset, entry.tail, entry.reach):
                yield entry, typed, added

    def _name(self, cursor: Cursor) -> Hashable:
        """An answer may rest on another file, so a change there makes this another document."""
        changes = self._project and self._project.news_for(cursor.name)
        return cursor.name, cursor.language, changes

    def _go_on(self, entry: _Remembered, cursor: Cursor, typed: str, added: str) -> Draft | None:
        shown = entry.shown
        if not typed:
            # What was asked for by hand has passed neither the trigger nor the threshold.
            return shown if entry.threshold and _replaces_rightly(shown, added, cursor) else None
        if shown.text.startswith(typed) and (rest := shown.text[len(typed) :]).strip():
            draft = Draft.of(Answer((Piece(rest, 0.0),), "end"))
            if added:
                draft = Chain(Place.of(cursor), _SURE, _REST, cursor.may_replace).shown(
                    draft.answer
                )
                draft = replace(draft, reason="" if draft.text else _NOTHING_LEFT)
                self.keep(cursor, entry.reach, Answer(), draft, _SURE)  # fitting is slow
            return draft
        # The user is typing what the model guessed and did not show. If the doubtful token is
        # still ahead, asking again would end in the same silence.
        ahead = entry.answer.after(len(typed))
        if entry.threshold and entry.answer.text.startswith(typed) and ahead.pieces:
            steps = Chain(Place.of(cursor), entry.threshold, _AGAIN, cursor.may_replace)
            if steps.has_enough(ahead) and not (draft := steps.shown(ahead)).text and draft.reason:
                return draft
        return None


def _replaces_rightly(shown: Draft, added: str, cursor: Cursor) -> bool:
    return len(added) == shown.replaced and (cursor.may_replace or not added)


def _past_popup_item(cursor: Cursor) -> Cursor:
    """The file as it will be once the selected item is accepted, which is what the model saw."""
    if not cursor.selected:
        return cursor
    text = cursor.text[: cursor.offset] + cursor.selected + cursor.text[cursor.offset :]
    return replace(cursor, text=text, offset=cursor.offset + len(cursor.selected), selected="")


def _surroundings(text: str, offset: int, tail: int, reach: int) -> int:
    resume = len(text) - tail
    return hash((text[max(0, offset - reach) : offset], text[resume : resume + reach]))
