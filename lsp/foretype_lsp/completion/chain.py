"""The list of steps, and their run from a model's answer to the text that is shown."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from foretype_lsp.completion import closers, fit, stop
from foretype_lsp.completion.answer import Answer, Draft
from foretype_lsp.completion.confidence import Threshold, worth_a_key
from foretype_lsp.completion.context.inquiry import Source
from foretype_lsp.completion.context.sources.definitions import definitions
from foretype_lsp.completion.context.sources.documents import open_files, same_file
from foretype_lsp.completion.context.sources.repository import repository
from foretype_lsp.completion.place import Place
from foretype_lsp.completion.trigger import reason_to_stay_silent
from foretype_lsp.settings import Settings

Step = Callable[[Draft, Place], Draft]


@dataclass(frozen=True)
class Steps:
    """All that a Completer does, in order. Evaluation builds one from fewer."""

    # Any of them can give a reason not to ask the model while the user types.
    triggers: tuple[Callable[[Place, Settings], str], ...] = (reason_to_stay_silent,)
    # Recent edits are no source: in replayed commits, putting them first gained nothing.
    sources: tuple[Source, ...] = (same_file, open_files, definitions, repository)
    heals: bool = True
    # These find where an answer ends, so they also run while it streams.
    ends: tuple[Step, ...] = (
        stop.at_prompt_text,
        closers.before_doubled_closer,
        stop.at_scope_end,
        stop.at_following_text,
        stop.at_loop,
        closers.to_what_follows,
    )
    has_threshold: bool = True
    offers_first_part: bool = True  # of a line that is under the threshold as a whole
    fits: tuple[Step, ...] = (
        fit.at_whole_statement,
        fit.without_open_ends,
        fit.indented,
        fit.without_trailing_space,
        fit.without_new_errors,
    )
    vetoes: tuple[Step, ...] = (worth_a_key,)  # only while the user types
    goes_past_closers: bool = True
    checks_names: bool = True
    tries_again: bool = True  # by hand, when nothing of the first answer can be shown


ALL_STEPS = Steps()
_LOOK_EVERY = 8  # pieces, for a loop within a line
_LINE_BREAKS = re.compile(r"\s*\n")
_MOST_LEADING_BREAKS = 3


@dataclass(frozen=True)
class Chain:
    place: Place
    threshold: Threshold | None  # None for an invoked request
    steps: Steps = ALL_STEPS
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
        if self.threshold:
            draft = self._through(self.steps.vetoes, draft)
        if self._goes_past(answer):
            whole, line = self._whole_line.shown(answer), self._whole_line.place
            breaks = whole.is_part and self.place.parses("") and not line.parses(whole.text)
            breaks |= (
                line.with_text(whole.text).open_count > self.place.with_text(draft.text).open_count
            )
            if closers.goes_past(whole.text, draft.text, self.place.rest) and not breaks:
                return replace(whole, replaced=len(self.place.rest))
        return draft

    @property
    def least_probability(self) -> float:
        return self._judge.least_probability(self.place) if self._judge else 0.0

    @property
    def _judge(self) -> Threshold | None:
        return self.threshold if self.steps.has_threshold else None

    @cached_property
    def _whole_line(self) -> "Chain":
        return replace(self, place=replace(self.place, rest=""))

    def _goes_past(self, answer: Answer) -> bool:
        """Whether the model has written the closers that end the line, and may write on."""
        place = self.place
        is_free = self.may_replace and place.typed.strip() and place.rest == place.closing_run
        if not is_free or not place.rest or not self.steps.goes_past_closers:
            return False
        return closers.before_doubled_closer(Draft(answer, answer.text), place).end is not None

    def _fitted(self, draft: Draft) -> Draft:
        """The lower bar is only for what is still whole once it is fitted."""
        judge, place = self._judge, self.place
        if judge and judge.is_awaited(draft, place):
            whole = self._through(self.steps.fits, draft)
            if not whole.is_part:
                return whole
        if judge:
            draft = judge.likely(draft, place, parts=self.steps.offers_first_part)
        return self._through(self.steps.fits, draft)

    def _lead(self, answer: Answer) -> str:
        """By hand, a line that the model finds finished gets what comes after it."""
        found = (
            None if self.threshold or self.place.rest.strip() else _LINE_BREAKS.match(answer.text)
        )
        return found[0] if found else ""

    def _after(self, lead: str) -> "Chain":
        return replace(self, place=self.place.after(lead))

    def _ended(self, answer: Answer) -> Draft:
        return self._through(self.steps.ends, Draft.of(answer))

    def _through(self, steps: tuple[Step, ...], draft: Draft) -> Draft:
        for step in steps:
            draft = step(draft, self.place)
        return draft
