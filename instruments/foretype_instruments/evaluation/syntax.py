"""Judges syntax by parsing a whole file, apart from the Completer's own check. Nothing is run."""

import ast
import re
import warnings
from functools import lru_cache

from tree_sitter import Node

from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.syntax.languages import language_of
from foretype_lsp.syntax.reading import Reading

_PARSE_SECONDS = 5
_STRING = r"""(?P<quote>["'`])(?:\\.|(?!(?P=quote)).)*(?P=quote)"""
_GOES_ON = re.compile(r"([,:\\=*/%&|^.<?]|=>|->|(?<!\+)\+|(?<!-)-)$")


def parse(path: str, text: str) -> Node | None:
    tree = Reading.of(text.encode(errors="replace"), language_of(path), _PARSE_SECONDS).tree
    return tree.root_node if tree else None


def parse_python(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # they would quote the code
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@lru_cache(maxsize=64)
def is_valid(path: str, text: str) -> bool | None:
    """None for a language with no grammar."""
    if language_of(path).name == "python":
        return parse_python(text) is not None
    root = parse(path, text)
    return not root.has_error if root else None


def ends_statement(lines: str, language: str) -> bool:
    """Whether these lines close the brackets that they open, and end in no operator or comma."""
    code = _code_of(lines, language)
    return not _depth(code) and not _GOES_ON.search(code.rstrip())


def leaves_open(cursor: Cursor, text: str) -> bool:
    """Whether its lines leave a bracket, a quote or a block open, and the file does so too."""
    before, after = cursor.text[: cursor.offset], cursor.text[cursor.offset :]
    language = language_of(cursor.path).name
    code = _code_of(before.rpartition("\n")[2] + text + after.partition("\n")[0], language)
    is_header = language == "python" and code.rstrip().endswith(":")
    is_open = is_header or _depth(code) or re.search(r"""["'`]""", code)
    return bool(is_open) and not is_valid(cursor.path, before + text + after)


def _code_of(lines: str, language: str) -> str:
    """Without comments, and with a zero for each string that ends."""
    comments = [f"{re.escape(start)}.*" for start in language_of("", language).comment.split()]
    return re.sub("|".join([_STRING, *comments]), lambda m: "0" if m["quote"] else "", lines)


def _depth(code: str) -> int:
    depth = 0
    for character in code:
        depth = max(0, depth + (character in "([{") - (character in ")]}"))
    return depth
