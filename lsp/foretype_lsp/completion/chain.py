"""The ordered steps from a model's answer to the text that is shown."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from foretype_lsp.completion import closers, fit, indentation, stop
from foretype_lsp.completion.answer import Answer, Draft
from foretype_lsp.completion.confidence import Gate, worth_a_key
from foretype_lsp.completion.place import Place

Step = Callable[[Draft, Place], Draft]

# These find where an answer ends, so they also run while it streams.
_ENDS: tuple[tuple[str, Step], ...] = (
    ("headers", stop.at_prompt_text),
    ("closers", closers.before_doubled_closer),
    ("blocks", stop.at_scope_end),
    ("following-text", stop.at_following_text),
    ("loops", stop.at_loop),
    ("closers", closers.to_what_follows),
)
# Then comes the threshold, and then these.
_FITS: tuple[tuple[str, Step], ...] = (
    ("whole-statements", fit.at_whole_statement),
    ("open-ends", fit.without_open_ends),
    ("indentation", indentation.indented),
    ("", fit.without_trailing_space),
    ("syntax", fit.without_new_errors),
)
_NAMED = dict.fromkeys(name for name, _ in _ENDS + _FITS if name)
NAMES = ("threshold", "first-part", "past-closers", *_NAMED)
_LOOK_EVERY = 8  # pieces, for a loop within a line
_LINE_BREAKS = re.compile(r"\s*\n")
_MOST_LEADING_BREAKS = 3


@dataclass(frozen=True)
class Chain:
    place: Place
    gate: Gate | None  # None for an invoked request
    without: frozenset[str] = frozenset()
    may_replace: bool = False

    def has_enough(self, answer: Answer) -> bool:
        """Whether no more of the answer can change what is shown."""
        if self._goes_past(answer):
            return self._whole_line.has_enough(answer)
        if self._judge and self._judge.is_hopeless(answer, self.place):
            return True
        if lead := self._lead(answer):
            rest = answer.after(len(lead))
            if lead.count("\n") > _MOST_LEADING_BREAKS:
                return True
            return bool(rest.pieces) and self._after(lead).has_enough(rest)
        text, newest = answer.text, answer.pieces[-1].text
        at_line_start = not text[text.rfind("\n") + 1 : -len(newest) or None].strip()
        may_close = self.place.rest.strip() and not newest.strip().isalnum()
        if "\n" in newest or at_line_start or may_close or len(answer.pieces) % _LOOK_EVERY == 0:
            return self._ended(answer).end is not None
        return False

    def shown(self, answer: Answer) -> Draft:
        """This parses, so call it off the event loop."""
        if lead := self._lead(answer):
            draft = self._after(lead).shown(answer.after(len(lead)))
            return replace(draft, text=draft.text and "\n" * lead.count("\n") + draft.text)
        draft = self._fitted(self._ended(answer))
        if self.gate and "trigger" not in self.without:
            draft = worth_a_key(draft, self.place)
        if self._goes_past(answer):
            whole, line = self._whole_line.shown(answer), self._whole_line.place
            breaks = whole.is_part and self.place.parses("") and not line.parses(whole.text)
            if closers.goes_past(whole.text, draft.text, self.place.rest) and not breaks:
                return replace(whole, replaced=len(self.place.rest))
        return draft

    @property
    def least_probability(self) -> float:
        return self._judge.least_probability(self.place) if self._judge else 0.0

    @property
    def _judge(self) -> Gate | None:
        return None if "threshold" in self.without else self.gate

    @cached_property
    def _whole_line(self) -> "Chain":
        return replace(self, place=replace(self.place, rest=""))

    def _goes_past(self, answer: Answer) -> bool:
        """Whether the model has written the closers that end the line, and may write on."""
        place = self.place
        is_free = self.may_replace and place.typed.strip() and place.rest == place.closing_run
        if not is_free or not place.rest or "past-closers" in self.without:
            return False
        return closers.before_doubled_closer(Draft(answer, answer.text), place).end is not None

    def _fitted(self, draft: Draft) -> Draft:
        """The lower bar is only for what is still whole once it is fitted."""
        judge, place = self._judge, self.place
        if judge and judge.is_awaited(draft, place):
            whole = self._through(_FITS, draft)
            if not whole.is_part:
                return whole
        if judge:
            draft = judge.likely(draft, place, parts="first-part" not in self.without)
        return self._through(_FITS, draft)

    def _lead(self, answer: Answer) -> str:
        """By hand, a line that the model finds finished gets what comes after it."""
        found = None if self.gate or self.place.rest.strip() else _LINE_BREAKS.match(answer.text)
        return found[0] if found else ""

    def _after(self, lead: str) -> "Chain":
        return replace(self, place=self.place.after(lead))

    def _ended(self, answer: Answer) -> Draft:
        draft = Draft.of(answer)
        if "blocks" in self.without:
            draft = stop.at_line_end(draft, self.place)
        return self._through(_ENDS, draft)

    def _through(self, steps: tuple[tuple[str, Step], ...], draft: Draft) -> Draft:
        for name, step in steps:
            if name not in self.without:
                draft = step(draft, self.place)
        return draft
