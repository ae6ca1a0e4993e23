"""The places where the user is plainly waiting for a whole body, function or callback."""

import re

from foretype_lsp.completion.place import Place

NOT_CODE = "\r\n}@#/"  # starts a blank line, the block's end, a decorator or a comment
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
