"""Keep as much of an automatic suggestion as is likely to be right."""

import math
import re
from dataclasses import dataclass, field, replace

from foretype_lsp.completion.answer import Answer, Draft
from foretype_lsp.completion.fit import is_no_worse, part_ends
from foretype_lsp.completion.place import Place
from foretype_lsp.completion.trigger import is_waiting

# A logistic regression, in log-odds. It was fitted to 1,800 of `eval`'s `tune` holes, answered by
# Granite and SmolLM2. The margin over the model's second choice added nothing.
_BASE = 0.25
_WEIGHTS = {
    "odds": 0.95,  # the log-odds of the model's own probability
    "copied": 0.32,  # the context has it, after the same few characters
    "known": 0.57,  # the context has each of its words
    "in word": 0.41,
    "part": -0.44,
    "length": -0.25,  # its logarithm
}
_COPIED_LEAD = 8  # characters
_SUREST = 0.999
# Evidence makes up for only so much doubt, or each key would wait for a hopeless answer.
LEAST_SHARE = 0.6  # of the threshold, for the model's own probability
SHORTEST_PART = 8  # characters; less is not worth reading unless it ends the line
# The doubt, in nats, that a body or function may have: this much, and that much for each token.
_AWAITED_DOUBT, _AWAITED_DOUBT_A_TOKEN = 7.0, 0.4


def chance(text: str, probability: float, place: Place, context: str, *, is_part: bool) -> float:
    """That `text` is right, where the model gives it that probability, which is above zero."""
    probability = min(probability, _SUREST)
    begun = re.split(r"\W", place.typed)[-1]
    evidence = {
        "odds": math.log(probability / (1 - probability)),
        "copied": place.typed.lstrip()[-_COPIED_LEAD:] + text in context,
        "known": all(word in context for word in re.findall(r"\w+", begun + text)),
        "in word": bool(begun),
        "part": is_part,
        "length": math.log(max(1, len(text))),
    }
    odds = _BASE + sum(weight * evidence[name] for name, weight in _WEIGHTS.items())
    return 1 / (1 + math.exp(-odds))


@dataclass(frozen=True)
class Threshold:
    """Decides by the model's own probability or, if `is_auto`, by all the evidence."""

    least: float
    is_auto: bool = False
    context: str = field(default="", repr=False)  # the text that an answer may have copied

    def least_probability(self, place: Place) -> float:
        """Once an answer is less probable, no more of it can pass."""
        return 0.0 if self.is_auto and is_waiting(place) else self._floor

    def is_hopeless(self, answer: Answer, place: Place) -> bool:
        """More text only ever lowers the chance, so all of it so far must pass."""
        text = answer.text
        if self._passes(answer, len(text), place):
            return False
        is_waited_for = self.is_auto and is_waiting(place, text)
        return not is_waited_for or answer.probability() < _awaited_probability(answer)

    def is_awaited(self, draft: Draft, place: Place) -> bool:
        """Whether it is a whole body or function that passes the lower bar for those."""
        if not self.is_auto or draft.end is None or not is_waiting(place, draft.text + "\n"):
            return False
        return draft.answer.probability(draft.end + 1) >= _awaited_probability(draft.answer)

    def likely(self, draft: Draft, place: Place, *, parts: bool) -> Draft:
        """All of it, or else its likely whole lines, or else a likely part of its first line."""
        answer, text = draft.answer, draft.text
        whole = len(text) if draft.end is None else draft.end
        if not text.strip() or self._passes(answer, whole, place):
            return draft
        reason = f"The suggestion's probability is under the threshold of {self.least:.2g}."
        line_ends = [line.end() for line in re.finditer(r"\S.*", text)]
        for end in reversed(line_ends):
            if end < len(text) and self._passes(answer, end, place):
                return draft.cut(end, reason)
        for end in part_ends(draft, place, line_ends[0]) if parts else ():
            if len(text[:end].strip()) < SHORTEST_PART:
                break
            if self._passes(answer, end, place, is_part=True) and _fits(text[:end], place):
                return draft.part(end, reason)
        return draft.part(0, reason)

    @property
    def _floor(self) -> float:
        return self.least * (LEAST_SHARE if self.is_auto else 1)

    def _passes(self, answer: Answer, length: int, place: Place, *, is_part: bool = False) -> bool:
        # The token that ends a line is part of that line's probability.
        probability = answer.probability(length + (not is_part))
        if not self.is_auto or probability < self._floor:
            return probability >= self._floor
        text = answer.text[:length]
        found = chance(text, probability, place, self.context, is_part=is_part)
        return found >= self.least


def _fits(part: str, place: Place) -> bool:
    """What the user opened on this line must be closed too, by the part or by the editor."""
    return is_no_worse(part, place) and (bool(place.rest.strip()) or place.is_balanced(part))


def _awaited_probability(answer: Answer) -> float:
    return math.exp(-_AWAITED_DOUBT - _AWAITED_DOUBT_A_TOKEN * len(answer.pieces))


def worth_a_key(draft: Draft, place: Place) -> Draft:
    """Closers alone save nothing, and would take Tab from a user who means to indent."""
    if draft.text and not draft.text.strip(")]};, \t\n"):
        return replace(draft, text="", reason="The model only offered closing brackets.")
    return draft
