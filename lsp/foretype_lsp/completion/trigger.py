"""Whether an automatic request is worth a call to the model."""

import re

from foretype_lsp.completion.closers import open_angles
from foretype_lsp.completion.place import Place
from foretype_lsp.settings import Settings

_CLOSES = re.compile(r"[)\]},;:{]|[/?%]?>(?![=>] | \w)|</|-->|\*/")
_WORD_END = re.compile(r"\w\W")


def reason_to_stay_silent(place: Place, settings: Settings) -> str:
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
    return _reason_by_settings(place, settings)


def _reason_by_settings(place: Place, settings: Settings) -> str:
    """For the comments and strings in which the user wants none."""
    if (settings.in_comments and settings.in_strings) or place.language.is_prose:
        return ""
    reading = place.with_text("")
    if (start := reading.text_around(place.position(""))) is not None:
        node = reading.node_at(start)
        kinds = f"{node.type} {node.parent and node.parent.type}" if node else ""
        is_comment = "comment" in kinds or reading.source.startswith(b"/*", start)
    elif not reading.tree and place.language.comment:
        if not re.search(rf"(?<!\S){re.escape(place.language.comment)}", place.typed):
            return ""
        is_comment = True
    else:
        return ""
    if settings.in_comments if is_comment else settings.in_strings:
        return ""
    return f"Automatic suggestions are off in {'comments' if is_comment else 'strings'}."
