"""What a grammar makes of a short text: whether it parses, what is loose, and what is not code."""

import ast
import re
import textwrap
import time
import warnings
from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

from tree_sitter import Node, Tree

from foretype_lsp.syntax.languages import Language

CLOSER_OF = {"(": ")", "[": "]", "{": "}"}
CLOSERS = (")", "]", "}")
QUOTES = ('"', "'", "`")
_PAIRED = re.compile(rb"""\"\"\"|'''|```|[][(){}"'`]""")
# All that is known with no grammar.
_PLAIN = r"""%s"(?:\\.|[^"\\\n])*"|\B'(?:\\.|[^'\\\n])*'\B|```|[][(){}"]"""
_TAGS = re.compile(r"start_tag|(?:erroneous_)?end_tag|[SE]Tag|jsx_(?:opening|closing)_element")
_LONE = re.compile("<(area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr|body|html)$")
_TEXT = re.compile(
    r"(?<!concatenated_)string(?!_scalar)|comment|heredoc_(?!redirect)|regex|quote|block_scalar"
)
_CODE_IN_TEXT = re.compile(r"interpolat|substitution|expansion")
# What Python has learned since 3.11, which the one that runs Foretype may not know.
_NEWER_PYTHON = re.compile(r"""(?i)\btype \w|\b(?:def|class) \w+\[|\br?[ft]r?["']|\bexcept \S+,""")
# YAML's scanner overruns its buffer, and ends the process, at 255 levels. A column can hold two.
_TOO_DEEP = re.compile(rb"[\r\n](?:[-?:]?[ \t]){120}")
_MOST_SKIPPED = 32  # open marks between a closer and its partner
_CHUNK = 1024  # bytes handed to the parser at a time, and again for each node's text
_FILE_NAME = "<foretype>"
# Python's warnings quote the source, which must not reach a log.
warnings.filterwarnings("ignore", module=_FILE_NAME)


class Mark(NamedTuple):
    """A bracket, a quote, a tag such as `<p` or `</p`, or a keyword that ends a block."""

    start: int  # in bytes, as all positions here
    token: str


class Reading:
    def __init__(self, source: bytes, language: Language, tree: Tree | None) -> None:
        self.source, self.language, self.tree = source, language, tree

    @classmethod
    def of(
        cls, source: bytes, language: Language, seconds: float, old: Tree | None = None
    ) -> "Reading":
        """With no tree if there is no grammar, or if it takes more processor time than that."""
        parser, end = language.parser(), time.thread_time() + seconds
        if not parser or seconds <= 0 or _TOO_DEEP.search(b"\n" + source):
            return cls(source, language, None)
        try:
            tree = (partial(parser.parse, old_tree=old) if old else parser.parse)(
                lambda start, _: source[start : start + _CHUNK],
                progress_callback=lambda *_: time.thread_time() > end,
            )
        except ValueError:
            tree = None
        return cls(source, language, tree)

    def with_inserted(self, at: int, text: bytes, seconds: float) -> "Reading":
        source = self.source[:at] + text + self.source[at:]
        if not self.tree:
            return Reading(source, self.language, None)
        old, end = self.tree.copy(), at + len(text)
        first, last = (
            (source.count(b"\n", 0, it), it - source.rfind(b"\n", 0, it) - 1) for it in (at, end)
        )
        old.edit(at, at, end, first, first, last)
        return Reading.of(source, self.language, seconds, old)

    @cached_property
    def parses(self) -> bool:
        if not self.tree or self.tree.root_node.has_error or self.loose:
            return False
        if self.language.name != "python":
            return True
        text = self.source.decode()
        return _python_accepts(textwrap.dedent(text) if self.language.edge else text)

    @cached_property
    def loose(self) -> list[Mark]:
        """The marks that have no partner, in order."""
        opened: list[Mark] = []
        awaited: list[str] = []
        loose = list(self._stray_keywords())
        for mark in self._tree_marks(self.tree) if self.tree else self._plain_marks():
            near = awaited[: -2 if mark.token[0] in QUOTES else -_MOST_SKIPPED : -1]
            if mark.token in near:
                partner = -1 - near.index(mark.token)
                loose += opened[partner:][1:]
                del opened[partner:], awaited[partner:]
            elif closer := closer_of(mark.token):
                opened.append(mark)
                awaited.append(closer)
            else:
                loose.append(mark)
        return sorted(loose + opened)

    @property
    def open_count(self) -> int:
        """Of brackets and quotes."""
        return sum(mark.token[0] in (*CLOSER_OF, *QUOTES) for mark in self.loose)

    def node_at(self, start: int) -> Node | None:
        return (
            self.tree.root_node.descendant_for_byte_range(start, start + 1) if self.tree else None
        )

    def text_around(self, at: int) -> int | None:
        """The start of the string or comment that this position is in, closed or not."""
        leaf, node, found = self.node_at(max(0, at - 1)), self.tree and self.tree.root_node, None
        is_ended = self.source.endswith((b"*/", b"-->", b"\n"), 0, at)
        while leaf and node and node != leaf and (node := node.child_with_descendant(leaf)):
            is_inside = at < node.end_byte or ("comment" in node.type and not is_ended)
            if _CODE_IN_TEXT.search(node.type) and node.start_byte < at and is_inside:
                found = None
            elif found is None and node.is_named and _TEXT.search(node.type) and is_inside:
                found = node.start_byte if node.start_byte < at else None
        line = self.source.rfind(b"\n", 0, at)
        for start, token in self.loose if found is None else ():
            is_long = token in ("/*", "<<", "```", self.language.long_quote)
            if start < at and (is_long or (token[0] in QUOTES and start > line)):
                return start
        return found

    def last_code(self, at: int) -> str:
        """The last line of code before this position, comments and docstrings aside."""
        code = self.source[:at].rstrip()
        while code and (start := self.text_around(len(code) - 1)) is not None:
            is_docstring = code[:start].rstrip(b" \t").endswith(b"\n") and code.endswith(b'"""')
            if not is_docstring and code[start : start + 1] not in b"#/-":
                break
            code = code[:start].rstrip()
        return code.rpartition(b"\n")[2].decode(errors="replace")

    def _tree_marks(self, tree: Tree) -> Iterator[Mark]:
        """A node with no error is balanced, so only the others are opened."""
        nodes = [tree.root_node]
        while nodes:
            node = nodes.pop()
            start, kind = node.start_byte, node.type
            if _TAGS.fullmatch(kind) and (tag := re.match(rb"</?[\w.:-]*", self.source[start:])):
                token = tag[0].decode().lower()
                if not (self.language.tags and _LONE.match(token.replace("/", ""))):
                    yield Mark(start, token)
            elif node.child_count:
                nodes += node.children[::-1] if node.has_error or self.language.tags else ()
            elif node.is_missing:
                yield from [Mark(start, kind)] * kind.lstrip("#").isalpha() * (not node.is_named)
            elif self.source.startswith(b"/*", start) and "comment" not in kind:
                yield Mark(start, "/*")
            elif kind in ("heredoc_start", "heredoc_end") and self.language.name == "shell":
                yield Mark(start, "<<")
            elif not node.is_named or node.is_error or kind in ("string_start", "string_end"):
                text = self.source[start : node.end_byte] if node.is_named else kind.encode()
                yield from (Mark(start, token.decode()) for token in _PAIRED.findall(text))

    def _plain_marks(self) -> Iterator[Mark]:
        comment = self.language.comment and rf"(?<!\S){re.escape(self.language.comment)}+ .*|"
        for found in re.finditer((_PLAIN % comment).encode(), self.source):
            if _PAIRED.fullmatch(found[0]):
                yield Mark(found.start(), found[0].decode())

    def _stray_keywords(self) -> Iterator[Mark]:
        words = rf"(?m)^[ \t]*({self.language.ends})\b(?![:?=])".encode()
        for found in re.finditer(words, self.source) if self.language.ends else ():
            if (node := self.node_at(found.start(1))) and node.type in ("identifier", "word"):
                yield Mark(found.start(1), found[1].decode())


def closer_of(token: str) -> str:
    """Empty for what opens nothing."""
    if token[0] in QUOTES or token == "<<":
        return token
    return "</" + token[1:] if re.match("<(?!/)", token) else CLOSER_OF.get(token, "")


def _python_accepts(source: str) -> bool:
    """The grammar lets much pass that Python does not, such as `a + 1 = 2` or a stray indent."""
    try:
        ast.parse(source, _FILE_NAME)
    except SyntaxError as error:
        return not isinstance(error, IndentationError) and bool(
            _NEWER_PYTHON.search(error.text or "")
        )
    except (ValueError, RecursionError, MemoryError):
        pass  # a null character, or nesting too deep to judge
    return True
