"""Where a name is the same name as at its definition, by the syntax tree."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from rapidfuzz.fuzz import ratio

from foretype_lsp.syntax.languages import Language
from foretype_lsp.syntax.outline import Definition, Outline, outline_of

REACH = 12_000  # characters on each side of a name that are parsed
_TOP_LINE = re.compile(r"\n(?=@|[^\W\d][\w$]*(?:[ .(].*)?[:{(=].*\n|(?:import|from|use) )")
_FUNCTION_LINE = re.compile(r"\n\n(?=[ \t]{1,4}(?:@|(?:\w+ )*\w+\(.*[:{(]\n))")
_RECEIVER = re.compile(r"(?:([\w$]+)(?:\([^()]*\))?|[)\]\"'`])(?:\??\.|->|::)\Z")
_SELVES = ("self", "this", "cls", "Self")
# Members that a value of unknown type may well have from a library.
_COMMON = re.compile(
    "|".join([*dir(str), *dir(list), *dir(dict), *dir(set)])
    + "|name|path|value|id|type|key|data|text|size|length|len|new|set|has|push|map|filter|then|log"
    "|open|close|read|write|run|start|end|next|load|parse|error|string|[a-z]{1,2}",
    re.IGNORECASE,
)
_outline = lru_cache(maxsize=64)(outline_of)


@dataclass(frozen=True)
class Binding:
    """A definition."""

    scope: range
    kind: str  # of what holds it: "file", "type", or "function" for a local
    owner: str = ""  # the type that it is a member of, or the function that it is a parameter of
    value: range = range(0)  # what it is given, where the old name is another variable

    def reaches(self, text: str, start: int, end: int) -> bool:
        """Whether the name there may be this one. `is_hidden` has the last word."""
        lead, name = text[max(0, start - 400) : start], text[start:end]
        receiver = _RECEIVER.search(lead[-120:]) if lead.endswith((".", ">", ":")) else None
        if self.is_named_at(text, start, end):
            return True
        if self.kind != "type":
            return start in self.scope and start not in self.value and not receiver
        if not receiver:
            return start in self.scope
        root, owner = re.escape(receiver[1] or "\0"), re.escape(self.owner)
        if receiver[1] in _SELVES:
            headers = re.findall(
                r"(?m)^\S*(?:\w+ )*?(?:class|impl)\b.*", text[max(0, start - REACH) : start]
            )
            return start in self.scope or bool(headers and re.search(rf"\b{owner}\b", headers[-1]))
        typed = rf"\b{root}\b[ :=*&]+(?:new )?{owner}\b|\b{owner}\b[ *&]+{root}\b"
        if receiver[1] == self.owner or re.search(typed, text[max(0, start - REACH // 4) : start]):
            return True
        chain = re.search(r"([\w$]+)(?:\.[\w$]+)*\.\Z", lead[-120:])
        return bool(chain and not _COMMON.fullmatch(name) and not is_imported(text, chain[1]))

    def is_named_at(self, text: str, start: int, end: int) -> bool:
        """Whether a call or a literal gives it by name there."""
        if not re.match(r" ?=(?![=>])|:(?![:=])", text[end : end + 3]):
            return False
        opened = rf"\b{re.escape(self.owner)} ?[({{](?:(?:[^(){{}}]|\([^()]*\))*,)?\s*\Z"
        return bool(self.owner and re.search(opened, text[max(0, start - 400) : start]))


def is_imported(text: str, name: str) -> bool:
    pattern = (
        rf"(?m)^(?:(?:import|from|use)\b.*\b{re.escape(name)}\b|\t\"(?:.*/)?{re.escape(name)}\"$)"
    )
    return bool(re.search(pattern, text[:REACH]))


def binding_at(
    text: str, start: int, name: str, language: Language, was: str = ""
) -> Binding | None:
    """If the name at that offset is being defined there; and `was`, if given, is no other."""
    outline, low, position = _around(text, start, language, is_wide=True)
    holders = outline.around(position)
    for holder in holders:
        it = next(
            (it for it in holder.inner if it.name == name and _names(it, outline, position)), None
        )
        if it is None:
            continue
        is_loop = outline.source[: it.start].rstrip().endswith(b"for")
        if not is_loop and any(
            other.name == was and other.start < position for other in holder.inner if was
        ):
            return None
        if it.owner or holder.kind in ("type", "extension"):
            scope = range(0) if it.owner and holder.kind == "file" else _span(outline, holder, low)
            return Binding(scope, "type", it.owner or holder.name)
        found = Binding(range(len(text)), "file")
        if holder.kind != "file":
            is_parameter = language.name == "python" and position < holder.head
            owner = (
                holders[holders.index(holder) + 1].name
                if holder.name == "__init__"
                else holder.name
            )
            scope = _span(outline, holder, low)
            found = Binding(
                range(start, scope.stop) if is_loop else scope, "function", owner * is_parameter
            )
        elif was and re.search(rf"(?m)^{re.escape(was)} *=", text[max(0, low - 20 * REACH) : low]):
            return None
        is_variable = it.kind == "value" and not re.search(r"=>|\b(?:function|lambda)\b", it.value)
        return replace(found, value=_span(outline, it, low)) if is_variable else found
    # Another name in an import is mostly another thing, unless it is much like the old.
    imports = [it for it in outline.imports if it.local == name] if was else []
    line = text[text.rfind("\n", 0, start) + 1 : start + len(name)]
    if imports and "=" not in line and (line.endswith(f" as {name}") or ratio(was, name) > 50):
        return Binding(range(len(text)), "file")
    return None


def hiding_scope(
    binding: Binding, text: str, start: int, end: int, language: Language
) -> range | None:
    """Where the name there is another variable, if it is."""
    name = text[start:end]
    if _RECEIVER.search(text[max(0, start - 120) : start]) or binding.is_named_at(text, start, end):
        return None
    outline, low, position = _around(text, start, language, is_wide=False)
    for holder in outline.around(position):
        if holder.kind in ("function", "scope") and (others := holder.named(name)):
            scope = _span(outline, holder, low)
            if re.search(
                rf"\b(?:global|nonlocal) .*\b{re.escape(name)}\b", text[scope.start : scope.stop]
            ):
                continue
            if binding.kind != "function" or scope.start > binding.scope.start:
                return scope
            # In Rust, each `let` makes a new variable.
            first = _span(outline, others[0], low)
            is_new = language.name == "rust" and (
                start >= first.stop or _names(others[0], outline, position)
            )
            return range(start, end) if is_new else None
    is_bare_member = binding.kind == "type" and language.family not in ("java", "c")
    return range(start, end) if is_bare_member else None


def _names(definition: Definition, outline: Outline, position: int) -> bool:
    """Whether the name at that position is the definition's own, and no use on the same line."""
    name = re.compile(rb"(?<![\w$])" + re.escape(definition.name.encode()) + rb"(?![\w$])")
    first = name.search(outline.source, definition.start)
    return bool(first and first.start() == position)


def _span(outline: Outline, holder: Definition, low: int) -> range:
    ends = (len(outline.source[:at].decode(errors="replace")) for at in (holder.start, holder.end))
    return range(*(low + it for it in ends))


def _around(
    text: str, offset: int, language: Language, *, is_wide: bool
) -> tuple[Outline, int, int]:
    """The outline of the top-level block at an offset; its start, and the offset's position.

    Of a long block that need not be seen `is_wide`, only the method at the offset.
    """

    def edges(pattern: re.Pattern[str]) -> tuple[list[int], int]:
        found = [it.end() for it in pattern.finditer(text, edge, offset + REACH)]
        return [it for it in found if it <= offset], next(
            (it for it in found if it > offset), offset + REACH
        )

    edge = max(0, offset - REACH)
    starts, high = edges(_TOP_LINE)
    low = starts[-1] if starts else edge
    if high - low > REACH // 2 and ((edge and not starts) or not is_wide):
        methods, following = edges(_FUNCTION_LINE)
        if methods := [it for it in methods if it > low]:
            low, high = (methods[0], high) if is_wide else (methods[-1], min(high, following))
    return _outline(text[low:high], language), low, len(text[low:offset].encode(errors="replace"))
