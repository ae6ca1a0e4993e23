"""The places where the user is plainly waiting for a whole body or function."""

import re

from foretype_lsp.completion.place import Place

NOT_CODE = "\r\n}@#/"  # starts a blank line, the block's end, a decorator or a comment
_DATA = ("css", "json", "sql", "text", "toml", "yaml")
_KEYWORD = r"(?:export|public|private|protected|static|pub|async|def|func|fn|function)"
_KEYWORDS = re.compile(rf"\s*(?:{_KEYWORD} +)*")
_CONTROL = r"(?:if|else|elif|for|while|with|switch|match|catch|except|return|go|defer)\b"
_DEFINES = re.compile(
    rf"\s*(?:(?!{_CONTROL})\w[^.(]*\(.*(?:[{{:]|\{{.*\}})|{_KEYWORD} .*[(<])\s*(?:(?:#|//).*)?$"
)
# A brace that opens a value or a list of names.
_OPENS_VALUE = re.compile(r"(?:[=(\[,:?]|\b(?:return|import|export|type|const|let))\s*\{$|\w\{$")
_LABEL = re.compile(r"\s*(?:case\b|(?:default|public|private|protected):)")


def is_waiting(place: Place, text: str = "") -> bool:
    """Whether the user awaits what an answer that starts with `text` may become."""
    if place.rest.strip() or place.language.name in _DATA or place.state.inside:
        return False
    if _is_empty_body(place):
        return True
    # Only the model can tell that a comment describes a function: it then writes one.
    line, is_whole, _ = text.lstrip("\n").partition("\n")
    return _is_under_comment(place) and (not is_whole or bool(_DEFINES.match(place.typed + line)))


def _is_empty_body(place: Place) -> bool:
    state = place.line_state
    if place.typed.strip() or not place.opens_empty_block(state):
        return False
    if not place.language.braces:
        return state.last == ":" and not state.brackets
    is_other = _OPENS_VALUE.search(place.previous_line) or _LABEL.match(place.next_line)
    return state.last == "{" and not is_other


def _is_under_comment(place: Place) -> bool:
    """And not between a comment and the code that it is about."""
    language = place.language
    line = place.above.removesuffix("\n").rpartition("\n")[2].strip()
    ends_comment = language.block_comment and line.endswith(language.block_comment[1])
    is_comment = ends_comment or (line.startswith(language.line_comments) and line[1:2] != "!")
    below = place.below[1:].partition("\n")[0]
    return bool(is_comment and _KEYWORDS.fullmatch(place.typed) and not below.strip(" \t};"))
