"""The text around a cursor, and what becomes of it once something is written there."""

import re
import time
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from foretype_lsp.completion import excerpt
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.syntax.languages import Language, language_of
from foretype_lsp.syntax.reading import CLOSERS, Reading

TAB_WIDTH = 4
PARSE_SECONDS = 0.1  # of processor time for the excerpt, and as much for all the ways to fill it
_NEAR = 2000  # characters on each side that are kept as they stand, and the longest line
_CLOSING_RUN = re.compile(r"""([)\]}]*)((["'`])(?:\3\3)?[)\]}]*)?""")
# A header whose body needs no brace, and so would be whatever comes next.
_BARE_HEADER = re.compile(
    r"\s*(?:(?:\} *)?else|(?:(?:\} *)?else )?(?:if|for|foreach|while|using|lock) *"
    r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))$"
)
# It stays the same from key to key, and so does a grammar's failure to finish.
_read_excerpt = lru_cache(maxsize=8)(Reading.of)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def width_of(line: str) -> int:
    """Of the line's indentation."""
    return len(indent_of(line).expandtabs(TAB_WIDTH))


@dataclass(frozen=True, repr=False)
class Place:
    language: Language
    above: str  # whole lines
    typed: str  # the cursor's line, before the cursor
    rest: str  # and after it
    below: str  # from the line break that ends it
    head: str  # the excerpt that is parsed, above the line
    tail: str  # and below it
    _readings: dict[str, Reading] = field(default_factory=dict, init=False)
    _costs: list[float] = field(default_factory=list, init=False)

    @classmethod
    def of(cls, cursor: Cursor) -> "Place":
        text, at = cursor.text, cursor.offset
        language, before, after = excerpt.embedded(
            "\n" + text[max(0, at - excerpt.REACH) : at] + cursor.selected,
            text[at : at + excerpt.REACH],
            language_of(cursor.path, cursor.language),
        )
        above, _, typed = before.rpartition("\n")
        rest = after.partition("\n")[0]
        below = after[len(rest) :]
        if max(len(typed), len(rest)) > _NEAR:
            language = replace(language, grammar="")
        folded = excerpt.folded(above, below, language)
        above, below = (above[-_NEAR:] + "\n").partition("\n")[2], below[:_NEAR]
        return cls(language, above, typed[-_NEAR:], rest[:_NEAR], below, *folded or (above, below))

    def after(self, lines: str) -> "Place":
        """Once text that ends in a line break is written here."""
        lines = self.typed + lines
        return replace(self, above=self.above + lines, head=self.head + lines, typed="")

    @cached_property
    def blank(self) -> Reading:
        """The excerpt, with nothing on the cursor's line."""
        return _read_excerpt((self.head + self.tail).encode(), self.language, PARSE_SECONDS)

    def with_line(self, line: str) -> Reading:
        if line and line not in self._readings:
            blank, start, left = self.blank, time.thread_time(), PARSE_SECONDS - sum(self._costs)
            self._readings[line] = blank.with_inserted(len(self.head.encode()), line.encode(), left)
            self._costs.append(time.thread_time() - start)
        return self._readings.get(line, self.blank)

    def with_text(self, text: str) -> Reading:
        return self.with_line(self.typed + text + self.rest)

    def plainly(self, text: str) -> Reading:
        """From the start of the cursor's line, with no grammar."""
        return Reading((self.typed + text).encode(), self.language, None)

    def position(self, text: str) -> int:
        """In `with_text`, where `text` ends."""
        return len((self.head + self.typed + text).encode())

    def parses(self, text: str, sequels: tuple[str, ...] = ("",)) -> bool:
        """With one of the sequels at the end of the line."""
        line = self.typed + text + self.rest
        return any(self.with_line(line + it).parses for it in sequels) and not self.swallows(text)

    def damage(self, text: str) -> int:
        """How many brackets, quotes, tags and blocks lack a partner with `text` written here."""
        strays = [it.token for it in self.blank.loose if it.start < len(self.head.encode())]
        if self.blank.tree and not set(strays).isdisjoint(CLOSERS):  # broken above, or misfolded
            return self.plainly(text + self.rest + self.below).open_count
        is_lax = any(it.token[0] == "<" for it in self.blank.loose)  # HTML may leave out end tags
        loose = [it for it in self.with_text(text).loose if not (is_lax and it.token[0] == "<")]
        return len(loose) + self.swallows(text)

    def is_balanced(self, text: str) -> bool:
        """Whether it does no damage, and closes what the user has left open on this line."""
        if not (damage := self.damage(text)) or damage > self.damage(""):
            return not damage
        return self.with_text(text).open_count <= self.blank.open_count and not self.swallows(text)

    def is_in_text(self, text: str = "", length: int | None = None) -> bool:
        """Whether that much of `text`, or all, ends in a string or a comment."""
        return self.with_text(text).text_around(self.position(text[:length])) is not None

    def swallows(self, text: str) -> bool:
        """Whether a string or comment of its own takes in the code after it."""
        reading, end = self.with_text(text), self.position(text)
        following = re.match(r"\s*\S", self.rest + self.tail)
        start = reading.text_around(end + following.end()) if following else None
        if start is None or any(mark.start == start for mark in reading.loose):
            return False
        if self.rest.strip():
            return self.position("") <= start < end
        # Or else the lines below are its own, and this one is what they lacked.
        is_code = self.blank.parses and width_of(self.next_line) <= width_of(self.typed + text)
        return is_code and len(self.head.encode()) <= start <= end

    def adds_no_code(self, text: str) -> bool:
        """Whether it is only a comment, or more of the user's own long string."""
        reading, end = self.with_text(text), self.position(text)
        start = reading.text_around(end)
        if start is not None and reading.source.startswith((b'"""', b"`", b"/*"), start):
            return start < self.position("")
        return not self.damage(text) and reading.last_code(end) == self.code_above

    @cached_property
    def code_above(self) -> str:
        return self.blank.last_code(len(self.head.encode()))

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
        run = _CLOSING_RUN.match(self.rest)
        assert run, "the pattern matches any text"
        return run[0] if run[2] and (self.typed.count(run[3]) % 2 or self.is_in_text()) else run[1]

    @property
    def is_mid_line(self) -> bool:
        return not re.fullmatch(r"(?:</[\w.:-]*>)*[ \t;,]*", self.rest[len(self.closing_run) :])

    def awaits_body(self, text: str) -> bool:
        """Whether `text` ends by opening a block or list, and the file has nothing in it."""
        code = self.with_text(text).last_code(self.position(text))
        opens = code.endswith((":", "{", "(", "[", "\\")) and not self.language.is_prose
        opens |= bool(_BARE_HEADER.match(code)) and not self.next_line.lstrip().startswith("{")
        return opens and width_of(self.next_line) <= width_of(code) and not self.is_in_text(text)

    def is_first_in_block(self, line: str) -> bool:
        """Whether the cursor's line, written so, starts a body that the file does not have."""
        code = "" if self.typed.strip() or self.language.is_prose else self.code_above
        is_under = width_of(line) > width_of(code) >= width_of(self.next_line)
        if is_under and code and not code.endswith((",", ";")):
            return not self.is_in_text()
        return bool(code) and not line.strip() and self.awaits_body("")
