"""Whether an automatic request is worth a call to the model."""

import re

from foretype_lsp.completion.closers import open_angles
from foretype_lsp.completion.place import Place

_CLOSES = re.compile(r"[)\]},;:{]|[/?%]?>(?![=>] | \w)|</|-->|\*/")
_WORD_END = re.compile(r"\w\W")


def reason_to_stay_silent(place: Place) -> str:
    """A sentence, or "" where a suggestion may help."""
    rest = place.rest.strip()
    if rest and not place.typed.strip() and not (place.typed and rest == place.closing_run):
        return "The cursor is before the text of its line, where Tab indents."
    ends_type = rest.startswith(">") and open_angles(place.typed) > 0
    is_free = place.closing_run or _CLOSES.match(rest) or ends_type
    if rest and not is_free and not _WORD_END.match(place.typed[-1:] + place.rest):
        return "The cursor is in the middle of existing text."
    if not (place.typed + place.above + place.below + place.language.edge).strip():
        return "The file is empty."
    return ""
