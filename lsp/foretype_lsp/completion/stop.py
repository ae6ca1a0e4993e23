"""Where an answer ends: with its line, statement or block, or where it goes wrong."""

import re
from collections.abc import Iterator

from foretype_lsp.completion.answer import Draft
from foretype_lsp.completion.excerpt import CARRIES_ON
from foretype_lsp.completion.place import Place, width_of

_CONTROL = re.compile(r"[\0-\x08\x0b-\x0c\x0e-\x1f\ud800-\udfff]|\r(?=[^\n])")
_MARKER = re.compile(r"<[|\uff5c][\w\u2581]+[|\uff5c]>|<EOT>|```")
_HEADER = re.compile(r"\s*(?:#|//|--|/\*|<!--) *(?:Path|File): *\S+[./]\w")
_CARRIES_ON = re.compile(rf"\s*{CARRIES_ON}")
_UNFINISHED_WORD = re.compile(r"\s*[a-z<>/-]{1,7}")
_REPEATS = re.compile(r"(\S.{0,23}?)\1{3,}")
_LOOP_LENGTH = 160  # characters: a row of zeros, dashes or empty cells may be real up to here
_LONGEST_CYCLE = 4  # lines
_ROUNDS_OF_DATA = 8  # rows that are all the same may be real up to here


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
    text = draft.text
    if place.is_mid_line or "\n" not in text:
        return at_line_end(draft, place)
    first = text.partition("\n")[0]
    # The user's own long string or comment has no statements, so it goes a line at a time.
    if not place.rest.strip() and place.is_in_text() and place.is_in_text(first + "\n"):
        return draft.cut(len(first))
    in_block = place.is_first_in_block(place.typed + first)
    base = width_of(place.code_above if in_block else place.typed + first)
    for start, end, line in lines_of(text, place):
        if start and line.strip():
            in_block = width_of(line) > base
            if not in_block and not _goes_on(draft, start, line, base, place):
                return draft.cut(start - 1)
        is_judged = end < len(text) and not in_block and (line.strip() or not start)
        if is_judged and _is_finished(text[:end], base, place):
            return draft.cut(end)
    return draft


def _is_finished(text: str, base: int, place: Place) -> bool:
    """Where the grammar cannot tell, the next line's start does."""
    if place.rest.strip() and (not text.strip() or text.rstrip().endswith(",")):
        return False
    has_body = width_of(place.next_line) > base and place.is_balanced(text)
    is_sound = has_body or place.parses(text)
    return is_sound and not place.awaits_body(text)


def _goes_on(draft: Draft, start: int, line: str, base: int, place: Place) -> bool:
    """Whether a line that is not indented under the statement still belongs to it."""
    before = draft.text[:start].rstrip()
    if place.parses(before) and not place.awaits_body(before):
        return bool(place.rest.strip()) and bool(_CARRIES_ON.match(line))
    is_open = not place.is_balanced(before)
    if is_open and (place.is_in_text(before + "\n") or line.lstrip().startswith("#")):
        return True
    if before.endswith(",") and not width_of(line):  # as in a list of selectors
        return True
    if place.language.name == "yaml" and line.startswith("- ", base):  # level with its key
        return True
    is_growing = draft.end is None and start + len(line) == len(draft.text)
    if _CARRIES_ON.match(line) or (is_growing and _UNFINISHED_WORD.fullmatch(line)):
        return is_open or width_of(line) == base
    return is_open and width_of(line) == base and draft.text.count("\n", len(before), start) == 1


def at_prompt_text(draft: Draft, place: Place) -> Draft:
    """Models imitate the markers, headers and fences of their prompts, and repeat the line."""
    reason = "The model wrote a marker, a fence or a file header, not code."
    if control := _CONTROL.search(draft.text):
        draft = draft.cut(control.start(), reason)
    if place.language.edge.startswith("<") and place.language.edge in draft.text:
        draft = draft.cut(draft.text.index(place.language.edge), reason)
    for marker in _MARKER.finditer(draft.text):
        is_prose = marker[0] == "```" and place.language.is_prose
        if not is_prose and not place.is_in_text(draft.text[: marker.start()]):
            draft = draft.cut(marker.start(), reason)
            break
    for start, _, line in lines_of(draft.text, place):
        if _HEADER.match(line):
            return draft.cut(max(0, start - 1), reason)
    typed = place.typed.lstrip()
    if re.match(r"\w.{2,}[ (]$", typed) and draft.text.lstrip().startswith(typed):
        return draft.cut(0, "The model repeated what is typed.")
    return draft


def at_following_text(draft: Draft, place: Place) -> Draft:
    """At a whole line that is the next line of the file, unless the file needs it twice."""
    following = place.next_line
    for start, end, line in lines_of(draft.text, place):
        is_whole = end < len(draft.text) or draft.end is not None
        if not is_whole or not following or _gist(line, place) != _gist(following, place):
            continue
        # A nested block's closer or `return` only looks like the one that follows.
        is_stray = not start and not _CARRIES_ON.match(line)
        before = draft.text[: max(0, start - 1)]
        is_needed = place.parses(draft.text[:end]) and not place.blank.parses
        if (width_of(line) == width_of(following) or is_stray) and (
            not is_needed or place.parses(before)
        ):
            return draft.cut(len(before), "The model repeated the text that follows.")
    return draft


def _gist(line: str, place: Place) -> str:
    remark = rf"\s(?:{place.language.comment or '<!--'}|/\*) .*"
    return re.sub(remark, "", line.strip()).rstrip().replace("'", '"')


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
            is_data = any(it.endswith((",", ">", "|")) for it in seen[-size:])
            rounds = _ROUNDS_OF_DATA if is_data else 2
            if seen[-size:] * rounds == seen[-rounds * size :]:
                return draft.cut(starts[(1 - rounds) * size], reason)
    return draft


def _stutters(line: str, never_ended: bool) -> bool:
    runs = _REPEATS.finditer(line) if never_ended or len(line) >= _LOOP_LENGTH else ()
    return any(
        len(run[0]) >= _LOOP_LENGTH or (never_ended and len(line) - run.end() < len(run[1]))
        for run in runs
    )
