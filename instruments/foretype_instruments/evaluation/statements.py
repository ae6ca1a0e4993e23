"""Where a file has code to cut out: lines of statements, and bodies."""

import re
from functools import cached_property

from tree_sitter import Node

from foretype_instruments.evaluation.sources import Source
from foretype_instruments.evaluation.syntax import parse

MOST_BODY_LINES = 8
_FUNCTIONS = re.compile(r"(function|method)_(definition|declaration|item)")
_BODIES = {"block", "statement_block", "compound_statement", "constructor_body"}
_NAME_THEIR_BODIES = ("python", "javascript", "typescript", "tsx", "go", "rust", "java", "c", "cpp")
# For languages with no grammar.
_COMMENT = re.compile(r"(^|\s)(#|//|--|/\*)(\s|$)|^\s*(#|//|--|/\*|\*|;|%|<!--)")


class Statements:
    """Rows count from 0."""

    def __init__(self, source: Source) -> None:
        self.lines = source.text.split("\n")
        self._source = source

    def is_code(self, row: int) -> bool:
        """Whether the line has a word, and no comment, docstring or part of a long string."""
        line = self.lines[row].rstrip()
        if not re.search(r"\w", line):
            return False
        if not self._root:
            return not _COMMENT.search(line)
        return not any(
            map(_is_prose, (self._node(row, indent(line)), self._node(row, len(line) - 1)))
        )

    def is_name(self, row: int, column: int) -> bool:
        node = self._node(row, column)
        return node is not None and "identifier" in node.type

    def body_end(self, row: int) -> int | None:
        """The last row of the short body that starts on this one, if one does."""
        depth = indent(self.lines[row])
        above = self.lines[row - 1] if row else ""
        if not above.strip() or indent(above) >= depth or not self._starts_body(row):
            return None
        last = row
        for below in range(row + 1, len(self.lines)):
            if self.lines[below].strip():
                if indent(self.lines[below]) < depth:
                    break
                last = below
        rows = range(row, last + 1)
        all_code = all(self.is_code(n) or not re.search(r"\w", self.lines[n]) for n in rows)
        return last if len(rows) <= MOST_BODY_LINES and all_code else None

    def described_function_end(self, row: int) -> int | None:
        """The last row of the short function that starts on this one, right under a comment."""
        above = self._node(row - 1, indent(self.lines[row - 1])) if row else None
        if not above or "comment" not in above.type:
            return None
        # Its first words, such as `export`, may lie outside its node.
        for word in re.finditer(r"\w+", self.lines[row].partition("(")[0]):
            node = self._node(row, word.start())
            while node and node.start_point.row == row:
                if _FUNCTIONS.fullmatch(node.type):
                    last = node.end_point.row
                    return last if last - row <= MOST_BODY_LINES + 1 else None
                node = node.parent
        return None

    def _starts_body(self, row: int) -> bool:
        if self._source.language not in _NAME_THEIR_BODIES:
            return True
        node = self._node(row, indent(self.lines[row]))
        while node and node.start_point.row >= row - 1:
            if node.type in _BODIES and node.named_children:
                return node.named_children[0].start_point.row == row
            node = node.parent
        return False

    @cached_property
    def _root(self) -> Node | None:
        return parse(self._source.path, self._source.text)

    def _node(self, row: int, column: int) -> Node | None:
        start = len(self.lines[row][:column].encode())
        return self._root and self._root.descendant_for_point_range((row, start), (row, start + 1))


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_prose(node: Node | None) -> bool:
    while node:
        if "comment" in node.type:
            return True
        if "string" in node.type and node.parent:
            alone = node.parent.type in ("expression_statement", "block", "module")
            if alone or node.start_point.row != node.end_point.row:
                return True
        node = node.parent
    return False
