"""What speaks for a suggestion being right, and the chance that this adds up to."""

import math
import re

from foretype_lsp.completion.place import Place

# A logistic regression, in log-odds. docs/accuracy.md says what it was fitted to.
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
