"""What the steps know about the text around a cursor, read from a bounded part of the file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.completion.languages import Language, language_of
from foretype_lsp.completion.scan import (
    CLOSER_OF,
    CLOSERS,
    Bracket,
    Mark,
    State,
    file_marks,
    marks,
    scan,
    width_of,
)

_REACH = 2000  # characters on each side
_FAR_REACH = 8000  # for a line that is surely outside a long string
_LONGEST_LINE = 500
_STRING_PREFIX = re.compile(r"(?i)\b[rbfut]{1,2}\Z")
_HEADER = r"(?:export |pub |async )*(?:def|class|func|fn|function) [\w(][^\n]*[:{(,]\n"
_DEFINITION = re.compile(rf".*\n(?=[ \t]*{_HEADER})", re.DOTALL)
_OUTER_DEFINITION = re.compile(rf".*\n(?={_HEADER})", re.DOTALL)


@dataclass(frozen=True)
class Place:
    language: Language
    above: str = field(repr=False)  # whole lines
    typed: str = field(repr=False)  # the cursor's line, before the cursor
    rest: str = field(repr=False)  # and after it
    below: str = field(repr=False)  # from the line break that ends it
    goes_on: bool = False  # the file has more after that

    @classmethod
    def of(cls, cursor: Cursor) -> "Place":
        language = language_of(cursor.path, cursor.language)
        before = cursor.text[max(0, cursor.offset - _FAR_REACH) : cursor.offset] + cursor.selected
        above, line_break, typed = before.rpartition("\n")
        above = "\n" * (cursor.offset <= _FAR_REACH) + above + line_break
        definition = _DEFINITION.match(above) if language.long_quotes else None
        if definition and any(above.count(q, definition.end()) % 2 for q in language.long_quotes):
            # It may be an example in a docstring.
            definition = _OUTER_DEFINITION.match(above) or definition
        if definition:
            above = above[definition.end() :]
        else:
            reach = _FAR_REACH + 1 if language.long_quotes else _REACH
            above = above[-reach:].partition("\n")[2]
            if cursor.offset > _FAR_REACH and not language.braces:
                above = _past_open_string(above, language)
        after = cursor.text[cursor.offset : cursor.offset + _REACH]
        rest, line_break, below = after.partition("\n")
        is_cut = len(after) == _REACH
        if is_cut:
            below = below.rpartition("\n")[0]  # half a line would pass for an error
        return cls(language, above, typed[-_LONGEST_LINE:], rest, line_break + below, is_cut)

    def after(self, lines: str) -> "Place":
        """Once text that ends in a line break is written here."""
        return replace(self, above=self.above + self.typed + lines, typed="")

    @cached_property
    def line_state(self) -> State:
        """At the start of the cursor's line."""
        return file_marks("\n" + self.above, self.language, State(), forgive=True)[-1].state

    @cached_property
    def state(self) -> State:
        return self.state_after("")

    def marks(self, text: str) -> Iterator[Mark]:
        """Those of `text`, written at the cursor."""
        line = "\n" + self.typed
        for start, token, state in marks(line + text, self.language, self.line_state):
            if start + len(token) > len(line) or not token:
                yield Mark(start - len(line), token, state)

    def state_after(self, text: str) -> State:
        return scan("\n" + self.typed + text, self.language, self.line_state)

    def opened_by(self, text: str) -> list[Mark]:
        """The brackets, and then the quote, that `text` opens here and does not close."""
        opened: list[Mark] = []
        depth = self.state.depth
        for mark in self.marks(text):
            if mark.state.depth > depth:
                opened.append(mark)
            elif mark.state.depth < depth:
                del opened[-1:]
            depth = mark.state.depth
        return [mark for mark in opened if not self._is_harmless(mark, text)]

    def _is_harmless(self, opener: Mark, text: str) -> bool:
        """A comment that ends with its line, or an apostrophe, as in the text between tags."""
        before = (self.typed + text)[: len(self.typed) + opener.start]
        is_apostrophe = opener.token == "'" and before[-1:].isalnum()
        if is_apostrophe and self.language.name == "python":
            return not _STRING_PREFIX.search(before[-3:])
        return is_apostrophe or opener.state.inside == "\n"

    @cached_property
    def previous_line(self) -> str:
        """The nearest line above that is not blank."""
        return self.above.rstrip().rpartition("\n")[2]

    @cached_property
    def next_line(self) -> str:
        """The nearest line below that is not blank."""
        match = re.search(r"^.*\S.*", self.below, re.MULTILINE)
        return match[0] if match else ""

    @cached_property
    def closing_run(self) -> str:
        """The brackets and the quote just after the cursor, which editors close by themselves."""
        inside = self.state.inside.strip()
        quote = f"(?:{re.escape(inside)})?" if inside else ""
        match = re.match(rf"[)\]}}]*{quote}[)\]}}]*", self.rest)
        return match[0] if match else ""

    @property
    def is_mid_line(self) -> bool:
        return bool(self.rest[len(self.closing_run) :].strip(" \t;,"))

    def opens_empty_block(self, state: State) -> bool:
        """Whether the code that ends in `state` awaits a body, and the file has none."""
        opens = state.last in (":", "{", "(", "[") and self.language.name != "text"
        return opens and width_of(self.next_line) <= state.indent

    @cached_property
    def later_closers(self) -> tuple[list[Mark], int]:
        """The closers after the cursor that nothing after it opens, and the least indentation.

        Each mark's state has the least indentation of the lines on the way to it.
        """
        inside = self.state.inside if self.rest.strip() or self.is_closed(self.state) else ""
        found: list[Mark] = []
        previous, least = State(inside=inside, indent=_REACH), _REACH
        for mark in file_marks(self.rest + self.below, self.language, previous):
            if mark.token.startswith("\n") and mark.state.indent != previous.indent:
                least = min(least, mark.state.indent)
            elif mark.token in CLOSERS and not previous.brackets:
                found.append(mark._replace(state=State(indent=least)))
            previous = mark.state
        return found, least

    def is_closed(self, state: State) -> bool:
        """Whether the text after the cursor ends the long string or comment open in `state`."""
        after = self.rest + self.below
        if state.inside not in self.language.long_quotes:
            return state.inside in after
        # The next quote may instead open a string, as one that starts a docstring does.
        before, quote, beyond = after.partition(state.inside)
        opens = before.rstrip().endswith((":", "=", "(")) or beyond[:1].isalnum()
        return bool(quote) and not opens

    def unclosed(self, state: State) -> tuple[Bracket, ...]:
        """The innermost brackets of `state`, which the text after the cursor does not close."""
        for kept in range(len(state.brackets), 0, -1):
            if self._closes(state.brackets[:kept]):
                return state.brackets[kept:]
        # The user may have left an outer bracket open, and the editor closed the inner one.
        if state.brackets and self.closing_run.startswith(state.brackets[-1].closer):
            return ()
        return state.brackets

    def _closes(self, brackets: tuple[Bracket, ...]) -> bool:
        found, least = self.later_closers
        for index, bracket in enumerate(reversed(brackets)):
            is_block = bracket.closer == "}" and self.language.braces
            if is_block and index:
                break  # the blocks around the statement may be left for later
            if index == len(found):
                # A long block or list may end out of reach.
                is_list = self.next_line.rstrip().endswith((",", *CLOSER_OF))
                return self.goes_on and least > bracket.indent and (is_block or is_list)
            if found[index].token != bracket.closer or found[index].state.indent < bracket.indent:
                return False
        return True


def _past_open_string(lines: str, language: Language) -> str:
    """Lines cut out of a file may start inside a docstring, whose end would seem to open one."""
    for quote in language.long_quotes:
        before, found, beyond = lines.partition(quote + "\n")
        if found and quote not in before and not before.rstrip("rfb \n").endswith(tuple(":=(,")):
            return beyond
    return lines
