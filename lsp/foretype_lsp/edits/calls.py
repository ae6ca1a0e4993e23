"""An argument that came or went in a call or a signature, and the calls that must follow."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from foretype_lsp.edits.changes import NAME
from foretype_lsp.history import Edit
from foretype_lsp.syntax.languages import Language

REACH = 1500  # characters that a list of arguments may span
_MARK = re.compile(
    r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`"""
    r"""|(?<=\w)<(?=[\w&'\[][^()\n]*>)|(?<![-= ])>|[][(){},]"""
)
_CALLEE = re.compile(r"([^\W\d][\w$]*)(?:<[^()]*>)?\(")
_DECLARES = re.compile(r"\b(?:def|fn|func|function\*?|fun)\s+(?:\([^()]*\)\s*)?\Z")
# A method or function in a language that has no word for one.
_HEADER = re.compile(r"[ \t]*(?:(?!return|new|else|await|case|if|for|while)[\w<>\[\],*&:]+[ *&]+)*")
_BODY = re.compile(r"[ \t]*(?::[^=;\n]+|throws [\w, .]+|const\s*)?\s*\{[ \t]*(?:\n|\Z)")
_CONTROL = ("if", "for", "while", "switch", "catch", "return", "func", "function", "match", "elif")
_RECEIVER = re.compile(r"(?:&(?:'\w+ )?)?(?:mut )?(?:self|cls)\b|this:")
_KEYWORD = re.compile(r"([\w$]+)\s*=(?![=>])")


@dataclass(frozen=True)
class Call:
    """Or a signature."""

    name: str
    start: int  # of the name
    opened: int  # just inside the parenthesis
    spans: tuple[tuple[int, int], ...]  # of the arguments
    arguments: tuple[str, ...] = field(repr=False)
    is_signature: bool


@dataclass(frozen=True)
class Argument:
    """One that came or went."""

    name: str  # of the function
    index: int
    count: int  # of the others
    text: str
    is_added: bool
    is_in_signature: bool = field(compare=False)
    others: tuple[str, ...] = field(compare=False, repr=False)
    value: str = field(default="", repr=False)  # what a call was given for the new parameter


def call_at(text: str, found: re.Match[str]) -> Call | None:
    """`found` ends just inside the parenthesis, and its first group is the name."""
    cuts, depth = [found.end() - 1], 0
    for mark in _MARK.finditer(text, found.end(), found.end() + REACH):
        depth += (mark[0] in "([{<") - (mark[0] in ")]}" or (mark[0] == ">" and depth > 0))
        if (mark[0] == "," and not depth) or depth < 0:
            cuts.append(mark.start())
        if depth < 0:
            break
    if depth >= 0 or found[1] in _CONTROL:
        return None
    spans = []
    for low, high in pairwise(cuts):
        if body := (piece := text[low + 1 : high]).strip():
            spans.append((low + 1 + piece.index(body), low + 1 + piece.index(body) + len(body)))
    lead = text[max(0, found.start() - 200) : found.start()].rpartition("\n")[2]
    is_header = _HEADER.fullmatch(lead) and _BODY.match(text, cuts[-1] + 1, cuts[-1] + 200)
    arguments = tuple(text[low:high] for low, high in spans)
    is_signature = bool(_DECLARES.search(lead) or is_header)
    return Call(found[1], found.start(), found.end(), tuple(spans), arguments, is_signature)


def argument_of(edit: Edit, text: str) -> Argument | None:
    """If that is all that the edit did to some call."""
    before, after = (
        text[max(0, edit.offset - REACH) : edit.offset],
        text[edit.end : edit.end + REACH],
    )
    old, new = before + edit.old + after, before + edit.new + after
    same = next(
        (n for n, (a, b) in enumerate(zip(edit.old, edit.new, strict=False)) if a != b), None
    )
    edge = len(before) + (min(len(edit.old), len(edit.new)) if same is None else same)
    for found in reversed([*_CALLEE.finditer(new, 0, edge)][-12:]):
        was, now = call_at(old, found), call_at(new, found)
        if not was or not now or was.arguments == now.arguments:
            continue
        fewer, more = sorted((was.arguments, now.arguments), key=len)
        if now.is_signature and more and _RECEIVER.match(more[0]):
            fewer, more = fewer[1:], more[1:]
        for index, argument in reversed([*enumerate(more)]):
            if more[:index] + more[index + 1 :] == fewer:
                is_added = len(now.arguments) > len(was.arguments)
                return Argument(
                    now.name, index, len(fewer), argument, is_added, now.is_signature, fewer
                )
        return None
    return None


def followed(
    argument: Argument, call: Call, text: str, language: Language
) -> tuple[int, int, str] | None:
    """The span of the call to replace, and with what; or None if the call needs no change."""
    given, index, written = call.arguments, argument.index, argument.text
    keywords = [
        found[1] if language.name == "python" and (found := _KEYWORD.match(it)) else ""
        for it in given
    ]
    placed = keywords.count("")
    if call.is_signature or any(it.startswith(("*", "...")) for it in (*given, written)):
        return None
    if argument.is_in_signature:
        name, is_optional = _parameter(written, language), "=" in written or "?:" in written
        required = sum("=" not in it and "?:" not in it for it in argument.others)
        if not argument.is_added:
            is_there = index < placed and len(given) > required
            index = keywords.index(name) if name in keywords else index if is_there else -1
        elif (
            name in keywords
            or (is_optional and index >= placed)
            or len(given) > argument.count
            or not required <= len(given)
            or name in given[index : index + 1]
        ):
            return None
        elif index > placed:
            index, written = len(given), f"{name}={argument.value or name}"
        else:
            written = argument.value or name
    elif keyword := _KEYWORD.match(written) if language.name == "python" else None:
        if argument.is_added == (keyword[1] in keywords):
            return None
        index = len(given) if argument.is_added else keywords.index(keyword[1])
    elif len(given) != argument.count + (not argument.is_added) or (
        argument.is_added and written in given
    ):
        return None
    if argument.is_added:
        return _with(call, index, written, text)
    return _without(call, index) if index >= 0 else None


def calls_of(name: str, text: str, starts: Iterator[int]) -> Iterator[Call]:
    for start in starts:
        if (
            (found := _CALLEE.match(text, start))
            and found[1] == name
            and (call := call_at(text, found))
        ):
            yield call


def _parameter(declared: str, language: Language) -> str:
    head = declared.partition("=")[0]
    names = NAME.findall(head if language.family in ("java", "c") else head.partition(":")[0])
    return (names[0] if language.name == "go" else names[-1]) if names else declared


def _with(call: Call, index: int, written: str, text: str) -> tuple[int, int, str]:
    if not call.spans:
        return call.opened, call.opened, written
    first = call.spans[0][0]
    lead = text[call.opened : first]
    gap = (
        lead[lead.rfind("\n") :]
        if "\n" in lead and "\n" in text[first : call.spans[-1][1]]
        else " "
    )
    if index < len(call.spans):
        return call.spans[index][0], call.spans[index][0], f"{written},{gap}"
    return call.spans[-1][1], call.spans[-1][1], f",{gap}{written}"


def _without(call: Call, index: int) -> tuple[int, int, str]:
    start, end = call.spans[index]
    if index:
        return call.spans[index - 1][1], end, ""
    return start, call.spans[1][0] if len(call.spans) > 1 else end, ""
