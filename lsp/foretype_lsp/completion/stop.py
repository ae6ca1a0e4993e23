"""Where an answer ends: with its line, statement or block, or where it goes wrong."""

import re
from collections.abc import Iterator

from foretype_lsp.completion.answer import Draft
from foretype_lsp.completion.place import Place
from foretype_lsp.completion.scan import CLOSERS, State, scan, width_of

_MARKER = re.compile(
    r"<[|\uff5c][\w\u2581]+[|\uff5c]>|<EOT>|[\0-\x08\x0b-\x0c\x0e-\x1f]|\r(?=[^\n])"
)
_HEADER = re.compile(r"\s*(?:#|//|--|/\*|<!--) *(?:Path|File): *\S+[./]\w")
# Level with its `switch`, in Go. A line is judged as it streams, so half the word counts too.
_CASE = re.compile(r"\s*[cd][a-z]{0,5}\Z|\s*(?:case|default)\b")
_REPEATS = re.compile(r"(\S.{0,23}?)\1{3,}")
_LOOP_LENGTH = 40  # characters: a row of zeros may be real up to here
_RULER_LENGTH = 120  # and a row of dashes up to here
_LONGEST_CYCLE = 4  # lines


def lines_of(text: str, place: Place) -> Iterator[tuple[int, int, str]]:
    """Each line's start and end in `text`, and the line as the file would have it."""
    start, typed = 0, place.typed
    for line in text.split("\n"):
        yield start, start + len(line), typed + line
        start, typed = start + len(line) + 1, ""


def at_line_end(draft: Draft, place: Place) -> Draft:
    return draft.cut(draft.text.index("\n")) if "\n" in draft.text else draft


def at_scope_end(draft: Draft, place: Place) -> Draft:
    """After one statement, or after the block that it opens or that the cursor is first in."""
    if place.is_mid_line:
        return at_line_end(draft, place)
    state = place.line_state
    base, in_block = state.indent, False
    for start, end, line in lines_of(draft.text, place):
        if not start:
            is_deeper = width_of(line) > base or not line.strip()
            in_block = is_deeper and not place.typed.strip() and place.opens_empty_block(state)
        elif line.strip() and not state.inside and width_of(line) <= base:
            if not _goes_on(line, state, base, place):
                return draft.cut(start - 1)
            in_block = False
        if end == len(draft.text):
            break
        state = scan("\n" + line + "\n", place.language, state)
        if not start and not in_block:
            base = state.indent
        in_prose = not start and bool(place.state.inside) and state.last == place.state.last
        lists_on = bool(place.closing_run) and state.last == ","
        in_block |= lists_on or (place.opens_empty_block(state) and not in_prose)
        # The user's own long string or comment has no statements, so it goes a line at a time.
        if not in_block and ((in_prose and state.inside) or not is_open(state, base, place)):
            return draft.cut(end)
    return draft


def _goes_on(line: str, state: State, base: int, place: Place) -> bool:
    """Whether a line that is not indented under the statement still belongs to it."""
    if line.lstrip().startswith(CLOSERS):
        return is_open(state, base, place) or (bool(place.closing_run) and width_of(line) == base)
    if not state.brackets or (state.brackets[-1].closer == "}" and not _CASE.match(line)):
        return False
    return is_open(state, base, place)


def is_open(state: State, base: int, place: Place) -> bool:
    """Whether a statement at that indentation needs more lines than the file has for it."""
    if state.inside:
        return not place.is_closed(state)
    if state.last == "\\":
        return width_of(place.next_line) <= base
    return any(bracket.indent >= base for bracket in place.unclosed(state))


def at_prompt_text(draft: Draft, place: Place) -> Draft:
    """Models imitate the markers and the headers of their prompts."""
    reason = "The model wrote a marker or a file header, not code."
    if marker := _MARKER.search(draft.text):
        draft = draft.cut(marker.start(), reason)
    for start, _, line in lines_of(draft.text, place):
        if _HEADER.match(line):
            return draft.cut(max(0, start - 1), reason)
    return draft


def at_following_text(draft: Draft, place: Place) -> Draft:
    """At a whole line that is the next line of the file."""
    following = place.next_line.rstrip()
    for start, end, line in lines_of(draft.text, place):
        is_whole = end < len(draft.text) or draft.end is not None
        if not is_whole or not following or line.strip() != following.strip():
            continue
        # A nested block's closer or `return` only looks like the one that follows.
        if width_of(line) == width_of(following) or (not start and re.search(r"\w", line)):
            return draft.cut(max(0, start - 1), "The model repeated the text that follows.")
    return draft


def at_loop(draft: Draft, place: Place) -> Draft:
    """Before a line that stutters, or before the second round of the same lines."""
    reason = "The model repeated itself."
    seen, starts = [place.previous_line.rstrip()], [0]
    for start, end, line in lines_of(draft.text, place):
        is_whole = end < len(draft.text) or draft.end is not None
        if _stutters(draft.text[start:end], not is_whole and draft.answer.ending == "limit"):
            return draft.cut(max(0, start - 1), reason)
        if not is_whole or not line.strip():
            continue
        seen.append(line.rstrip())
        starts.append(max(0, start - 1))
        for size in range(1, _LONGEST_CYCLE + 1):
            if seen[-size:] == seen[-2 * size : -size]:
                return draft.cut(starts[-size], reason)
    return draft


def _stutters(line: str, never_ended: bool) -> bool:
    if len(line) < _LOOP_LENGTH and not never_ended:
        return False
    for run in _REPEATS.finditer(line):
        is_ruler = len(run[1]) == 1 and not run[1].isalnum()
        if len(run[0]) >= (_RULER_LENGTH if is_ruler else _LOOP_LENGTH):
            return True
        if never_ended and len(line) - run.end() < len(run[1]):
            return True
    return False


def at_whole_statement(draft: Draft, place: Place) -> Draft:
    """Back from the middle of a statement, where a limit or another step ended the text."""
    if draft.is_part or not draft.text.strip():
        return draft
    reason = draft.reason or "The model stopped in the middle of a statement."
    state, first_line, whole = place.line_state, 0, 0
    base = width_of(place.typed + draft.text)
    for start, end, line in lines_of(draft.text, place):
        if end == len(draft.text) and draft.end is None:
            break
        state = scan("\n" + line + "\n", place.language, state)
        if draft.text[start:end].strip():
            first_line = first_line or end
            is_header = line.rstrip().endswith(":") and place.opens_empty_block(state)
            whole = whole if is_header or is_open(state, base, place) else end
    if whole:
        is_all = draft.end is not None and not draft.text[whole:].strip()
        return draft if is_all else draft.cut(whole, reason)
    if first_line:
        return draft.part(first_line, reason)
    # One line that the token limit cut short still serves, unless it leaves something open.
    serves = draft.answer.ending == "limit" and (
        place.state_after(draft.text).depth <= place.state.depth
    )
    return draft.part(len(draft.text) if serves else 0, reason)
