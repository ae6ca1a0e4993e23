"""An open document: its columns, and its text in blocks, which an edit need not copy."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from lsprotocol.types import Position, Range

MAX_DOCUMENT_CHARACTERS = 16_000_000
SURROGATE = re.compile("[\ud800-\udfff]")
ASTRAL = re.compile("[\U00010000-\U0010ffff]")
BLOCK_UNITS = 8192
# The protocol knows only these three; str.splitlines also splits at form feeds and more.
LINE_BREAK = re.compile(r"\r\n?|\n")


@dataclass(frozen=True)
class Encoding:
    """A way to count columns. It turns text into *units*: one character for each code unit.

    A column is then an index, and an edit lands where the client put it, even inside a character.
    """

    to_units: Callable[[str], str]
    to_text: Callable[[str], str]  # a broken character becomes U+FFFD
    inside: re.Pattern[str]  # matches at an index that would split a character or a CRLF


def _without_surrogates(text: str) -> str:
    # U+FFFD is as wide as a lone surrogate in every encoding.
    return text if text.isascii() else SURROGATE.sub("\ufffd", text)


def _surrogate_pair(match: re.Match[str]) -> str:
    high, low = divmod(ord(match[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)


ENCODINGS = {
    "utf-8": Encoding(
        lambda text: _without_surrogates(text).encode().decode("latin-1"),
        lambda units: units.encode("latin-1").decode(errors="replace"),
        re.compile("(?<=\r)\n|(?<=[\x80-\xff])[\x80-\xbf]"),
    ),
    "utf-16": Encoding(
        lambda text: text if text.isascii() else ASTRAL.sub(_surrogate_pair, text),
        lambda units: units.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace"),
        re.compile("(?<=\r)\n|(?<=[\ud800-\udbff])[\udc00-\udfff]"),
    ),
    "utf-32": Encoding(_without_surrogates, lambda units: units, re.compile("(?<=\r)\n")),
}


@dataclass(frozen=True, slots=True)
class _Block:
    units: str  # exactly what the client holds
    text: str  # the same, as a model should see it
    breaks: int

    def line_start(self, line: int) -> int:
        """An index in `units`, for a line counted from the block's start."""
        if line and "\r" in self.units:
            return len(self.units) - len(LINE_BREAK.split(self.units, line)[-1])
        return len(self.units) - len(self.units.split("\n", line)[-1])


class Document:
    """No block begins inside a character or a CRLF, so each can be read by itself."""

    def __init__(self, text: str, language: str, encoding: Encoding) -> None:
        self.language = language
        self.version = 0  # the client's
        self._encoding = encoding
        self._blocks: list[_Block] = []
        self._joined: list[str] = []  # the text, once it has been asked for
        self.replace(None, text)

    def __len__(self) -> int:
        """In characters, with a line end counted as one."""
        return sum([len(block.text) for block in self._blocks])

    @property
    def line_end(self) -> str:
        found = LINE_BREAK.search(self._blocks[0].units)
        return found[0] if found else "\n"

    def text(self) -> str:
        """The text with `\\n` line ends, no byte-order mark and no lone surrogates."""
        joined = self._joined  # any thread may ask, and an edit meanwhile makes a new list
        if not joined:
            first, *others = [block.text for block in self._blocks.copy()]
            joined.append("".join([first.removeprefix("\ufeff"), *others]))
        return joined[0]

    def replace(self, span: Range | None, text: str) -> None:
        """Apply one change. Without a range, it replaces everything."""
        units = self._encoding.to_units(text)
        if span is None:
            self._blocks, self._joined = self._split(units), []
            return
        blocks = self._blocks
        (first, start), (last, end) = sorted(self._find(at)[:2] for at in (span.start, span.end))
        # The neighbours are cut again too: the edit may join a character across a border.
        low, high = max(first - 1, 0), last + 2
        before = [block.units for block in blocks[low:first]] + [blocks[first].units[:start]]
        after = [blocks[last].units[end:]] + [block.units for block in blocks[last + 1 : high]]
        blocks[low:high] = self._split("".join([*before, units, *after]))
        self._joined = []

    def as_text(self, written: str, *, is_start: bool) -> str:
        """A client's text, as `text()` would have it."""
        text = self._read(self._encoding.to_units(written))
        return text.removeprefix("\ufeff") if is_start else text

    def locate(self, position: Position) -> tuple[int, Position]:
        """The offset in `text()`, and the position itself, moved back to a real place."""
        number, found, line, column = self._find(position)
        units = self._blocks[number].units
        index = self._whole(units, found)
        offset = sum([len(block.text) for block in self._blocks[:number]])
        offset += len(self._read(units[:index]))
        if offset and self._blocks[0].text.startswith("\ufeff"):
            offset -= 1
        return offset, Position(line, column - (found - index))

    def position(self, offset: int) -> Position:
        """Of an offset in `text()`."""
        text = self.text()
        line, before = text.count("\n", 0, offset), text[text.rfind("\n", 0, offset) + 1 : offset]
        mark = "\ufeff" * (not line and self._blocks[0].text.startswith("\ufeff"))
        return Position(line, len(self._encoding.to_units(mark + before)))

    def _find(self, position: Position) -> tuple[int, int, int, int]:
        """A block's number, an index in its units, and the line and column that this reached."""
        line = 0
        for number, block in enumerate(self._blocks):
            if line + block.breaks >= position.line:
                return self._walk(number, block.line_start(position.line - line), position)
            line += block.breaks
        return self._find(Position(line, 2**31 - 1))

    def _walk(self, number: int, start: int, position: Position) -> tuple[int, int, int, int]:
        """Go from the start of a line to a column, or to the line's end if that comes first."""
        column = 0
        while True:
            block = self._blocks[number]
            line_end = LINE_BREAK.search(block.units, start) if block.breaks else None
            end = line_end.start() if line_end else len(block.units)
            step = min(end - start, position.character - column)
            column += step
            if column == position.character or line_end or number + 1 == len(self._blocks):
                return number, start + step, position.line, column
            number, start = number + 1, 0

    def _split(self, units: str) -> list[_Block]:
        count = len(units) // BLOCK_UNITS + 1
        starts = sorted({self._whole(units, len(units) * n // count) for n in range(count)})
        blocks = []
        for start, end in zip(starts, [*starts[1:], len(units)], strict=True):
            text = self._read(units[start:end])
            blocks.append(_Block(units[start:end], text, text.count("\n")))
        return blocks

    def _whole(self, units: str, index: int) -> int:
        """The nearest index, at or before this one, that splits no character and no CRLF."""
        while self._encoding.inside.match(units, index):
            index -= 1
        return index

    def _read(self, units: str) -> str:
        text = units if units.isascii() else self._encoding.to_text(units)
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
