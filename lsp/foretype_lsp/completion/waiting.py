"""The places where the user is plainly waiting for a whole body or function."""

import re

from foretype_lsp.completion.place import Place

_KEYWORDS = re.compile(r"\s*(?:(?:export|pub|async|def|func|fn|function) +)*")
_CONTROL = r"(?:if|else|elif|for|while|with|switch|match|catch|except|return|go|defer)\b"
_DEFINES = re.compile(rf"\s*(?:@\w|(?!{_CONTROL})[\w#*].*(?:\(.*[{{:}};]|[(<])\s*$)")


def is_waiting(place: Place, text: str = "") -> bool:
    """Whether the user awaits what an answer that starts with `text` may become."""
    if place.rest.strip() or place.state.inside:
        return False
    if _is_empty_body(place):
        return True
    # Only the model can tell that a comment describes a function: it then writes one.
    line, is_whole, _ = text.lstrip("\n").partition("\n")
    return _is_under_comment(place) and (not is_whole or bool(_DEFINES.match(place.typed + line)))


def _is_empty_body(place: Place) -> bool:
    state = place.line_state
    opener = "{" if place.language.braces else ":"
    is_code = place.language.name not in ("json", "yaml", "toml")
    is_first = not place.typed.strip() and state.last == opener
    return is_code and is_first and place.opens_empty_block(state)


def _is_under_comment(place: Place) -> bool:
    """And not between a comment and the code that it is about."""
    language = place.language
    line = place.above.removesuffix("\n").rpartition("\n")[2].strip()
    ends_comment = language.block_comment and line.endswith(language.block_comment[1])
    is_comment = ends_comment or line.startswith(language.line_comments)
    below = place.below[1:].partition("\n")[0]
    return bool(is_comment and _KEYWORDS.fullmatch(place.typed) and not below.strip(" \t};"))
