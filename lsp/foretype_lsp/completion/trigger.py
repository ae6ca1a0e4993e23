"""Where to speak: places that are not worth a call to the model, and those where the user waits."""

import re

from foretype_lsp.completion.closers import open_angles
from foretype_lsp.completion.place import Place
from foretype_lsp.settings import Settings

_CLOSES = re.compile(r"[)\]},;:{]|[/?%]?>(?![=>] | \w)|</|-->|\*/")
_WORD_END = re.compile(r"\w\W")
NOT_CODE = tuple("\r\n}@#/")  # starts a blank line, the block's end, a decorator or a comment
_KEYWORD = r"(?:export|public|private|protected|static|pub|async|def|func|fn|function)"
_KEYWORDS = re.compile(rf"\s*(?:{_KEYWORD} +)*")
_CONTROL = r"(?:if|else|elif|for|while|with|switch|match|catch|except|return|go|defer)\b"
_DEFINES = re.compile(
    rf"\s*(?:(?!{_CONTROL})\w[^.(]*\(.*(?:[{{:]|\{{.*\}})|{_KEYWORD} .*[(<])\s*(?:(?:#|//).*)?$"
)
# A brace that opens a value or a list of names.
_OPENS_VALUE = re.compile(r"(?:[=(\[,:?]|\b(?:return|import|export|type|const|let))\s*\{$|\w\{$")
_LABEL = re.compile(r"\s*(?:case\b|(?:default|public|private|protected):)")
_CALLBACK = re.compile(r" ?(?:async )?(?:\(.*\).*[-=]>|func(?:tion)?\b.*) *[{)]\s*$")
_MAY_CALL_BACK = re.compile(r" ?(?:$|\(|async\b|func)")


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


def is_waiting(place: Place, text: str = "") -> bool:
    """Whether the user awaits what an answer that starts with `text` may become."""
    if place.language.is_data:
        return False
    line, is_whole, _ = text.lstrip("\n").partition("\n")
    if place.rest.strip():
        is_argument = place.closing_run[:1] == ")" and place.typed.rstrip().endswith(("(", ","))
        has_callbacks = is_argument and not place.language.indents and not place.is_mid_line
        return has_callbacks and bool((_CALLBACK if is_whole else _MAY_CALL_BACK).match(line))
    if _is_empty_body(place):
        return True
    # Only the model can tell that a comment describes a function: it then writes one.
    return _is_under_comment(place) and (not is_whole or bool(_DEFINES.match(place.typed + line)))


def _is_empty_body(place: Place) -> bool:
    if not place.is_first_in_block(place.typed) or _LABEL.match(place.next_line):
        return False
    header = place.code_above
    if place.language.indents or header.endswith(("(", "[", ":")):
        return place.language.indents and header.endswith(":")
    return not _OPENS_VALUE.search(header) if header.endswith("{") else bool(place.language.ends)


def _is_under_comment(place: Place) -> bool:
    """And not between a comment and the code that it is about."""
    line = place.above.removesuffix("\n").rpartition("\n")[2].strip()
    is_comment = line.endswith("*/") or re.match(f"{place.language.comment}(?!!)", line)
    below = place.below[1:].partition("\n")[0]
    is_free = _KEYWORDS.fullmatch(place.typed) and not below.strip(" \t};")
    return bool(is_comment and is_free and not place.is_in_text())
