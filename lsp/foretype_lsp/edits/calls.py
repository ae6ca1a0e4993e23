"""An argument that came or went in a call or a signature, and the calls that must follow."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from foretype_lsp.history import Edit
from foretype_lsp.syntax.languages import Language
from foretype_lsp.syntax.outline import WORD

REACH = 1500  # characters that a list of arguments may span
_MARK = re.compile(
    r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`"""
    r"""|(?<=\w)<(?=[\w&'\[][^()\n]*>)|(?<![-= ])>|[][(){},]"""
)
_CALLEE = re.compile(r"([^\W\d][\w$]*+)(?:<[^()\n]*>| = (?:async )?)?\(")
_DECLARES = re.compile(r"\b(?:def|fn|func|function\*?|fun)\s+(?:\([^()]*\)\s*)?\Z")
# A method or function in a language that has no word for one.
_HEADER = re.compile(r"[ \t]*+(?!(?:return|new|else|await|case|if|for|while)\b)[\w<>\[\],*&: ]*+")
_BODY = re.compile(r"(?::[^=;\n{]+| throws [\w, .]+| const)?\s*(?:\{|=>)")
_CONTROL = ("if", "for", "while", "switch", "catch", "return", "func", "function", "match", "elif")
_RECEIVER = re.compile(r"(?:&(?:'\w+ )?)?(?:mut )?(?:self|cls)\b|this:")
_KEYWORD = re.compile(r"([\w$]+)\s*=(?![=>])")

Replacement = tuple[int, int, str]  # a span, and its new text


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
    start: int = field(compare=False)  # of the function's name
    value: str = field(default="", repr=False)  # what a call was given for the new parameter

    def is_for(self, other: "Argument") -> bool:
        """Whether it is of the same function, or of a constructor that the other may call."""
        return self.name in (other.name, "__init__", "constructor")


def call_at(text: str, found: re.Match[str]) -> Call | None:
    """`found` ends just inside the parenthesis, and its first group is the name."""
    cuts, depth = [found.end() - 1], 0
    for mark in _MARK.finditer(text, found.end(), found.end() + REACH):
        depth += (mark[0] in "([{<") - (mark[0] in ")]}" or (mark[0] == ">" and depth > 0))
        if (mark[0] == "," and not depth) or depth < 0:
            cuts.append(mark.start())
        if depth < 0:
            break
    has_comments = re.search(r"\s(?:#|//) ", text[found.end() : cuts[-1]])
    if depth >= 0 or found[1] in _CONTROL or has_comments:
        return None
    spans = []
    for low, high in pairwise(cuts):
        if body := (piece := text[low + 1 : high]).strip():
            spans.append((low + 1 + piece.index(body), low + 1 + piece.index(body) + len(body)))
    lead = text[max(0, found.start() - 200) : found.start()].rpartition("\n")[2]
    is_header = _HEADER.fullmatch(lead) and _BODY.match(text, cuts[-1] + 1, cuts[-1] + 200)
    arguments = tuple(text[low:high] for low, high in spans)
    is_signature = bool(_DECLARES.search(lead) or is_header)
    if " = " in found[0] and not is_signature:
        return None
    if arguments == ("void",):
        spans, arguments = [], ()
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
        start = edit.offset - len(before) + now.start
        for index, argument in reversed([*enumerate(more)]):
            if more[:index] + more[index + 1 :] == fewer:
                is_added = len(now.arguments) > len(was.arguments)
                return Argument(
                    now.name, index, len(fewer), argument, is_added, now.is_signature, fewer, start
                )
        return None
    return None


def followed(argument: Argument, call: Call, text: str, language: Language) -> Replacement | None:
    """None if the call needs no change."""
    given = call.arguments
    if call.is_signature or any(it.startswith(("*", "...")) for it in (*given, argument.text)):
        return None
    is_python = language.name == "python"
    keywords = [found[1] if is_python and (found := _KEYWORD.match(it)) else "" for it in given]
    follow = _after_signature if argument.is_in_signature else _after_call
    if not (step := follow(argument, given, keywords, language)):
        return None
    return _with(call, *step, text) if argument.is_added else _without(call, step[0])


def _after_signature(
    parameter: Argument, given: tuple[str, ...], keywords: list[str], language: Language
) -> tuple[int, str] | None:
    """The index of the call's argument, and what a new one is given."""
    declared, index, placed = parameter.text, parameter.index, keywords.count("")
    is_unfinished = language.family in ("java", "c") and len(WORD.findall(declared)) < 2
    if is_unfinished or declared[0] in "{[(" or "..." in declared:
        return None
    name, required = (
        _parameter(declared, language),
        sum(not _is_optional(it) for it in parameter.others),
    )
    if not parameter.is_added:
        is_placed = index < placed and len(given) > required
        return (
            (keywords.index(name), "") if name in keywords else (index, "") if is_placed else None
        )
    is_named = language.name == "python" and any(it[0] == "*" for it in parameter.others[:index])
    is_given = name in (*keywords, *given[index : index + 1])
    is_spare = _is_optional(declared) and (index >= placed or is_named)
    if (
        is_given
        or is_spare
        or len(given) < required
        or (len(given) > parameter.count and not is_named)
    ):
        return None
    value = parameter.value or name
    return (len(given), f"{name}={value}") if index > placed or is_named else (index, value)


def _after_call(
    argument: Argument, given: tuple[str, ...], keywords: list[str], language: Language
) -> tuple[int, str] | None:
    written = argument.text
    if keyword := _KEYWORD.match(written) if language.name == "python" else None:
        if argument.is_added == (keyword[1] in keywords):
            return None
        return len(given) if argument.is_added else keywords.index(keyword[1]), written
    is_alike = len(given) == argument.count + (not argument.is_added)
    return (
        (argument.index, written)
        if is_alike and not (argument.is_added and written in given)
        else None
    )


def call_of(text: str, start: int) -> Call | None:
    found = _CALLEE.match(text, start)
    return call_at(text, found) if found else None


def _is_optional(declared: str) -> bool:
    return bool(re.search(r"=(?!>)|\?:|\.\.\.|^[*/]", declared))


def _parameter(declared: str, language: Language) -> str:
    head = declared.partition("=")[0]
    names = WORD.findall(head if language.family in ("java", "c") else head.partition(":")[0])
    return (names[0] if language.name == "go" else names[-1]) if names else declared


def _with(call: Call, index: int, written: str, text: str) -> Replacement:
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


def _without(call: Call, index: int) -> Replacement:
    start, end = call.spans[index]
    if index:
        return call.spans[index - 1][1], end, ""
    return start, call.spans[1][0] if len(call.spans) > 1 else end, ""
