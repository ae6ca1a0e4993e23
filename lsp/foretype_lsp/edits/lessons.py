"""What the latest edits say about the rest of a document."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from foretype_lsp.edits.calls import Argument, argument_of
from foretype_lsp.edits.changes import (
    changes_of,
)
from foretype_lsp.edits.due import Due, calls_to_follow, renamed, rest_of_rename
from foretype_lsp.edits.sites import (
    MOST_CALLS,
    Example,
    Site,
    lines_beside,
    of_argument,
    of_change,
    of_line,
)
from foretype_lsp.history import Edit
from foretype_lsp.syntax.languages import Language

LATEST_EDITS = 3  # whose changes are offered again
_LATEST_RENAMES = 12  # edits after which a rename is still finished
_RUN = 4  # edits
_MOST_CHANGES = 12  # of one edit, and that may be renames
_MOST_REPEATED = 8  # changes

Repeats = dict[tuple[str, str], list[Example]]  # by a change's key, the latest first


class Lessons:
    def __init__(self, text: str, offset: int, edits: Sequence[Edit], language: Language) -> None:
        """The latest edit comes last."""
        self._text, self._offset, self._edits, self.language = text, offset, edits, language
        self._repeats, self._arguments = _repeats(text, edits), _arguments(text, edits)
        self._renames = {}
        for key, examples in list(self._repeats.items())[:_MOST_CHANGES]:
            plain = [(it.change, it.start) for it in examples if it.change.is_plain_renaming]
            if plain and (found := renamed(text, plain, language)):
                self._renames[key] = found

    def due(self) -> Iterator[Due]:
        text, offset, arguments = self._text, self._offset, self._arguments
        for change, binding in self._renames.values():
            yield from rest_of_rename(text, offset, change, binding, self.language)
        if signature := next((it for it in arguments if it.is_in_signature), None):
            # A call that was changed after its signature shows what the others are to be given.
            given = "" if arguments[0] is signature else arguments[0].text
            rule = replace(signature, value=re.sub(r"^\w+=(?!=)", "", given))
            yield from calls_to_follow(text, offset, rule, signature.start, self.language)

    def sites(self) -> Iterator[Site]:
        """Where the same change could be made. What is due has its own rules, and is left out."""
        text, offset, repeats = self._text, self._offset, self._repeats
        changes = (changes_of(it.old, it.new) for it in self._edits[-_RUN:])
        run = sum(any(len(repeats.get(it.key, ())) > 1 for it in each) for each in changes) / _RUN
        latest = [key for key in repeats if repeats[key][0].age < LATEST_EDITS][:_MOST_REPEATED]
        is_signature = any(it.is_in_signature for it in self._arguments)
        for key in latest:
            if key not in self._renames and len(repeats[key]) > is_signature:
                for site in of_change(text, offset, repeats[key], self.language):
                    yield replace(site, evidence=site.evidence._replace(run=run))
        if self._renames.keys().isdisjoint(latest[:1]):
            yield from of_line(text, offset, self._edits, run)
        if self._arguments and not is_signature:
            yield from of_argument(text, offset, self._arguments, self.language, run)


def _repeats(text: str, edits: Sequence[Edit]) -> Repeats:
    repeats: Repeats = {}
    for age, edit in enumerate(reversed(edits)):
        for change in changes_of(edit.old, edit.new)[-_MOST_CHANGES:]:
            is_wanted = age < _LATEST_RENAMES or change.key in repeats
            start = edit.place_of(change.start, len(change.new)) if is_wanted else None
            if start is not None:
                beside = lines_beside(text, start, start + len(change.new), change.is_lines)
                repeats.setdefault(change.key, []).append(Example(change, start, age, *beside))
    return repeats


def _arguments(text: str, edits: Sequence[Edit]) -> list[Argument]:
    """The latest that came or went, and the earlier ones of its function."""
    made = (argument_of(edit, text) for edit in edits[::-1][:LATEST_EDITS])
    if not (first := next(filter(None, made), None)):
        return []
    every = filter(None, (argument_of(edit, text) for edit in edits[::-1][:MOST_CALLS]))
    return [it for it in every if it.is_added == first.is_added and it.is_for(first)]
