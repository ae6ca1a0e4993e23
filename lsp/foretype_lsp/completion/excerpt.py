"""A file folded to the blocks around one line, so that parsing it is quick at any size.

Indentation shows which blocks the line is in. Each keeps its header, its end and the statement
nearest the line. A wrong fold does not parse, and then nothing is judged by it.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from foretype_lsp.syntax.languages import Language, language_of

REACH = 256_000  # characters on each side, in which headers and ends are looked for
LONGEST = 6_000  # characters on each side, once folded
_SHORT = 400  # characters on a side that are not worth folding
_MOST_CUTS = 30  # tried in one block
_LONGEST_BODY = 240  # of a neighbouring statement
# Starts a line that belongs to the statement above, although it is not indented under it.
CARRIES_ON = (
    r"(?:[)\]}{]|</|/?>|-->|(?:end|fi|done|esac|until|else|elif|else?if|except|finally|catch"
    r"|rescue|ensure|after|when|then|do|where)\b)"
)
HEADS_NEXT = re.compile(r"\s*(?:@|#?\[\w|template\b)|.*\\$")  # a decorator, or the like
_CODE = r"(?!#|//|-- |/\*|\w+:\n\s*[^\s-])\S"  # comments and labels keep to no indentation
_pattern: Callable[[str], re.Pattern[str]] = lru_cache(maxsize=512)(re.compile)


def embedded(before: str, after: str, language: Language) -> tuple[Language, str, str]:
    """The language at the cursor, and the text of it on each side."""
    edge = _pattern(f"(?s:.*)(?:{language.embeds})").match(before) if language.embeds else None
    if not edge or not edge.lastindex:
        return language, before, after
    end = _pattern(language.embeds).search(after)
    inner = replace(language_of("", edge[edge.lastindex]), edge=end[0] if end else "```")
    return inner, "\n" + before[edge.end() :], after[: end.start()] if end else after


def folded(above: str, below: str, language: Language) -> tuple[str, str] | None:
    """The lines on each side of the cursor's, unless there is no grammar or they stay too long."""
    if not language.grammar:
        return None
    head = _above(above, language) if len(above) > _SHORT else above
    tail = _below(below, language) if len(below) > _SHORT else below
    head = language.prelude * (language.prelude[:2] in above and "<?" not in head) + head + "\n"
    return None if max(len(head), len(tail)) > LONGEST else (head.lstrip("\n"), tail + "\n")


def _above(text: str, language: Language) -> str:
    """Lines that each start with their line break, folded from the last one up."""
    quote, kept, end = language.long_quote, "", len(text)
    header = _last(text, 0, end, r"([ \t]*)" + _code(language))
    while header and len(kept) <= LONGEST:
        indent = header[2]
        header = _last(text, 0, header.start(1), _outside(indent, language)) if indent else None
        top = text.index("\n", header.end()) if header else 0
        start = _statement(indent, language)
        found = _pattern("\n" + start).search(text, top, end) if header else None
        first, last = found.start() if found else top, end
        # Counting quotes needs a sure start, and goes wrong after a stray one.
        sure = None if header else _last(text, 0, end, r"(?:def|class|func|function|export) ")
        is_counted = quote and (header or sure or len(text) < REACH - LONGEST)
        quotes = text.count(quote, sure.end() if sure else first, end) if is_counted else 0
        counted = end
        while (found := _last(text, first, last, start)) and quotes:
            quotes, counted = quotes - text.count(quote, found.start(1), counted), found.start(1)
            if not quotes % 2:
                break
            last = text.rfind(quote, first, counted) + 1
        last = found.start(1) if found else first
        if text.startswith(item := f"\n{indent}- ", last):  # a list may be level with its key
            first = text.find(item, first)
        kept, end = text[top:first] + _collapsed(text[last:end], indent, language) + kept, top
    return text[:end] * (end < LONGEST) + kept


def _below(text: str, language: Language) -> str:
    """The same, from the first one down."""
    kept, top = "", 0
    line = _pattern(r"\n([ \t]*)" + _code(language)).search(text)
    while line and len(kept) <= LONGEST:
        indent, first = line[1], line.end()
        line = _pattern("\n" + _outside(indent, language)).search(text, first) if indent else None
        cut = end = line.start() if line else len(text)
        # At the top level, a statement after the cursor's own has no bearing on it.
        start = top if kept and not indent and not language.is_data else first
        statements = _pattern("\n" + _statement(indent, language)).finditer(text, start, end)
        for at in (found.start() for found in islice(statements, _MOST_CUTS)):
            if line and end - at < _LONGEST_BODY:
                break
            if HEADS_NEXT.match(text, text.rfind("\n", 0, at) + 1, at):
                continue
            # What is left out is counted. At the top level that is the rest of the file.
            if not _splits(text[at:end] if line else text[top:at], language, brackets=bool(line)):
                cut = at
                break
            if cut - top > LONGEST:  # a stray bracket in a comment may be all that is wrong
                cut = at
        part = _collapsed(text[top:cut], indent, language)
        if part.rfind("/*") > part.rfind("*/") and (closed := text.find("*/", cut, end)) > 0:
            part += text[cut : closed + 2]
        if cut < end and not text[end - 80 : end].rstrip().endswith(","):
            part = part.rstrip().removesuffix(",")
        kept, top = kept + part, end
    return kept + text[top:]


def _collapsed(lines: str, indent: str, language: Language) -> str:
    """Without the long strings and bodies of its statements."""

    def emptied(body: re.Match[str]) -> str:
        is_last = not language.indents and not _pattern(r"\s*\S").match(lines, body.end())
        if len(body[0]) < _LONGEST_BODY or is_last or _splits(body[0], language, brackets=True):
            return body[0]
        return f"\n{indent} pass" if language.name == "python" else ""

    def shortened(string: re.Match[str]) -> str:
        return string[0] if len(string[0]) < _LONGEST_BODY else language.long_quote * 2

    if quote := language.long_quote:
        lines = _pattern(f"(?s){quote}.*?{quote}").sub(shortened, lines)
    return _pattern(rf"(?<!\n)(?:\n++{indent}[ \t].*)++").sub(emptied, lines)


def _splits(text: str, language: Language, *, brackets: bool) -> bool:
    """Whether it seems to hold one end of a long string, a list in brackets or a tag."""
    if language.long_quote and text.count(language.long_quote) % 2:
        return True
    pairs = ("()", "[]", "<>")[: 2 + language.is_data]
    return brackets and sum(text.count(pair[1]) - text.count(pair[0]) for pair in pairs) > 0


def _last(text: str, start: int, end: int, line: str) -> re.Match[str] | None:
    return _pattern(rf"(?s:.*)(\n){line}").match(text, start, end)


def _code(language: Language) -> str:
    return r"[^\s#]" if language.indents or language.tabs else _CODE


def _outside(indent: str, language: Language) -> str:
    return rf"([ \t]{{0,{len(indent) - 1}}}){_code(language)}"


def _statement(indent: str, language: Language) -> str:
    """A line that starts a statement, or an item of a list."""
    other = rf"{CARRIES_ON}|case\b|default\b|[.,:?|&+*=][\s/|&]|\.\w*\("
    return rf"(?:{indent}(?!{other}){_code(language)}|(?<=[,\[]\n){indent}\{{)"
