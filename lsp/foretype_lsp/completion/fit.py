"""Fit a draft to the closers and the text that are already after the cursor."""

import re
from collections.abc import Iterator
from dataclasses import replace

from foretype_lsp.completion.answer import Draft
from foretype_lsp.completion.place import Place
from foretype_lsp.completion.scan import CLOSER_OF, CLOSERS

_DOUBLED = "The model only wrote what is already there."
_WORD = re.compile(r"\w\w")
_OPENS_ANGLE = re.compile(r"(?<=\w)<(?![<=])|(?<!<)<[A-Za-z/]")  # type arguments, or a tag
_ANGLE = re.compile(r"(?<![-= ])>")
_WORD_AND_QUOTE = re.compile(r"""\w["']\w""")
_PART_END = re.compile(r"""\w+|[)\]}"'`]""")


def splits_word(text: str, index: int) -> bool:
    return index > 0 and bool(_WORD.match(text, index - 1))


def before_doubled_closer(draft: Draft, place: Place) -> Draft:
    """End where the model closes a string or bracket that the file closes too."""
    if not place.rest.strip():
        return _before_later_closer(draft, place)
    state = place.state
    if state.inside and place.rest.startswith(CLOSERS):
        draft = _before_closer_in_text(draft, place.rest[0])
    on_line = [mark for mark in place.later_closers[0] if mark.start < len(place.rest)]
    closed = len(state.brackets) - len(place.unclosed(state))
    is_quoted = bool(state.inside) and state.inside in place.rest
    for start, token, after in place.marks(draft.text):
        if is_quoted and not after.inside:
            return _without_overlap(draft.cut(max(0, start), _DOUBLED), place, state.inside)
        if on_line and token == on_line[0].token and len(state.brackets) <= closed:
            return _without_overlap(draft.cut(start, _DOUBLED), place, token)
        state = after
    return _without_overlap(draft, place, "\n") if draft.end is not None else draft


def _before_closer_in_text(draft: Draft, closer: str) -> Draft:
    """Editors also pair brackets inside strings and comments, as in `f"{name}"`."""
    depth = 0
    for index, character in enumerate(draft.text):
        depth += (CLOSER_OF.get(character) == closer) - (character == closer)
        if depth < 0:
            return draft.cut(index, _DOUBLED)
    return draft


def _before_later_closer(draft: Draft, place: Place) -> Draft:
    """A later line has the closer. Unless the model opens it again, as `} else {` does."""
    if draft.end is None:
        return draft
    closed = len(place.state.brackets) - len(place.unclosed(place.state))
    marks = list(place.marks(draft.text))
    if len(marks[-1].state.brackets) >= closed:
        return draft
    first = next(mark for mark in marks if len(mark.state.brackets) < closed)
    return draft.cut(first.start, _DOUBLED)


def _without_overlap(draft: Draft, place: Place, closer: str) -> Draft:
    """Drop the end of the text where the rest of the line, up to `closer`, starts with it."""
    text, rest = draft.text.rstrip(), place.rest.partition(closer)[0].strip()
    for size in range(min(len(text), len(rest)), 0, -1):
        start = len(text) - size
        if not text.endswith(rest[:size]):
            continue
        in_word = splits_word(text, start) or splits_word(rest, size)
        is_alike = in_word and not (size == len(rest) and place.rest[0].isalnum())
        if not is_alike and place.state_after(text[:start]).depth <= place.state.depth:
            return replace(draft, text=text[:start], reason=_DOUBLED)
    return draft


def with_own_closers(draft: Draft, place: Place) -> Draft:
    """Close what the model opened and left, or it would take the closer after the cursor."""
    if not place.closing_run or place.state.inside or draft.end is None or "\n" in draft.text:
        return draft
    state = place.state_after(draft.text)
    own = state.brackets[len(place.state.brackets) :]
    if state.inside == "\n" or (own and state.last in "([{,"):
        return draft.cut(0, "The suggestion would not fit before the closing bracket.")
    closers = state.inside + "".join(bracket.closer for bracket in reversed(own))
    return replace(draft, text=draft.text + closers, is_part=draft.is_part and not closers)


def without_open_ends(draft: Draft, place: Place) -> Draft:
    """Back to before a bracket or quote that nothing closes: an editor closes only typed ones."""
    opened = place.opened_by(draft.text)
    if not opened:
        return draft
    state = place.state_after(draft.text.rstrip() + "\n")
    is_closed = place.is_closed(state) if state.inside else not opened[-1].state.inside
    own = sum(not mark.state.inside for mark in opened)
    if is_closed and not (own and place.unclosed(state)):
        return draft
    reason = draft.reason or "The suggestion would leave a bracket or a quote open."
    return draft.part(next(part_ends(draft, place, opened[0].start), 0), reason)


def part_ends(draft: Draft, place: Place, longest: int) -> Iterator[int]:
    """Where a start of the text may end, the latest first: after a word, with nothing open."""
    said = draft.answer.text
    for end in reversed([found.end() for found in _PART_END.finditer(draft.text, 0, longest)]):
        part = draft.text[:end]
        # A word with a quote right behind it is a string's prefix, or half of `don't`.
        is_joined = splits_word(said, end) or _WORD_AND_QUOTE.match(said, end - 1)
        if is_joined or place.opened_by(part):
            continue
        if place.language.braces and len(_OPENS_ANGLE.findall(part)) > len(_ANGLE.findall(part)):
            continue
        # With a closer right behind it, a name that the model went on to call would look finished.
        if not (place.closing_run and said.startswith(tuple(CLOSER_OF), end)):
            yield end


def without_trailing_space(draft: Draft, place: Place) -> Draft:
    """Space stays only where it parts the text from what follows on the line."""
    text = draft.text.replace("\r\n", "\n").removesuffix("\r")
    stays = text.strip() and place.rest[:1].strip()
    return replace(draft, text=text if stays else text.rstrip())
