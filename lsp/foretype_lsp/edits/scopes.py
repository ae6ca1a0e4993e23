"""Where a renamed name is the same name: its definition's scope, by the syntax tree."""

import re
from dataclasses import dataclass
from functools import lru_cache

from rapidfuzz.fuzz import ratio

from foretype_lsp.syntax.languages import Language
from foretype_lsp.syntax.outline import Definition, Outline, outline_of

REACH = 12_000  # characters on each side of a name that are parsed
_TOP_LINE = re.compile(r"\n(?=[^\W\d]|@)")
_FUNCTION_LINE = re.compile(r"\n\n(?=[ \t]+(?:@|(?:\w+ )*\w+\(.*[:{(]\n))")
_outline = lru_cache(maxsize=16)(outline_of)


@dataclass(frozen=True)
class Binding:
    """A definition that was renamed."""

    scope: range
    kind: str  # of what holds it: "file", "type", or "function" for a local
    function: str = ""  # whose parameter it is, if a caller can give it by name

    def reaches(self, text: str, start: int, end: int, *, is_exact: bool) -> bool:
        """Whether the name there may be this one. `is_hidden` has the last word."""
        lead, rest = text[max(0, start - 400) : start], text[end : end + 3]
        is_member = bool(re.search(r"(?<!\.)\.\Z|->\Z", lead[-2:]))
        is_keyword = re.match(r"=[^=]", rest) and re.search(r"[(,]\s*\Z", lead)
        if self.function and is_keyword:
            return bool(re.search(rf"\b{re.escape(self.function)}\((?:[^()]|\([^()]*\))*\Z", lead))
        if self.kind == "type":
            return is_member or start in self.scope
        return start in self.scope and not (is_exact and (is_member or is_keyword))


def binding_at(text: str, start: int, old: str, new: str, language: Language) -> Binding | None:
    """If `new` at that offset defines a name, where the old name's definition was."""
    outline, low, position = _around(text, start, language)
    holders = outline.around(position)
    row = outline.source.count(b"\n", 0, position)
    for holder in holders:
        named = [it for it in holder.inner if it.name == new]
        if (
            named
            and (named[0].rows.start <= row < named[0].rows.stop)
            and _names(named[0], outline, position)
        ):
            # If the old name is bound before this, it is another variable that goes on existing.
            if any(it.name == old and it.start < position for it in holder.inner):
                return None
            if holder.kind in ("file", "type", "extension") or named[0].owner:
                is_member = holder.kind != "file" or named[0].owner
                scope = _span(outline, holder, low) if is_member else range(len(text))
                return Binding(
                    range(0) if named[0].owner else scope, "type" if is_member else "file"
                )
            is_parameter = language.name == "python" and position < holder.head
            return Binding(_span(outline, holder, low), "function", holder.name * is_parameter)
    # Another name in an import is mostly another thing, unless it is much like the old.
    is_imported = any(
        it.local == new and (it.name != new or ratio(old, new) > 50) for it in outline.imports
    )
    line = outline.lines[row].lstrip()
    if (
        is_imported
        and not any(it.local == old for it in outline.imports)
        and not re.search(r"[=(]\S", line)
    ):
        return Binding(range(len(text)), "file")
    return None


def is_hidden(binding: Binding, text: str, start: int, end: int, language: Language) -> bool:
    """Whether a function there has a variable of its own with that name."""
    if text[max(0, start - 1) : start] == "." or (binding.function and start not in binding.scope):
        return False
    outline, low, position = _around(text, start, language)
    for holder in outline.around(position):
        scope = _span(outline, holder, low)
        if holder.kind in ("function", "scope") and holder.named(text[start:end]):
            return scope.start > binding.scope.start or binding.kind != "function"
    return binding.kind == "type" and language.family in ("python", "script", "go", "rust")


def _names(definition: Definition, outline: Outline, position: int) -> bool:
    """Whether the name at that position is the definition's own, and no use on the same line."""
    name = re.compile(rb"(?<![\w$])" + re.escape(definition.name.encode()) + rb"(?![\w$])")
    first = name.search(outline.source, definition.start)
    return bool(first and first.start() == position)


def _span(outline: Outline, holder: Definition, low: int) -> range:
    ends = (len(outline.source[:at].decode(errors="replace")) for at in (holder.start, holder.end))
    return range(*(low + it for it in ends))


def _around(text: str, offset: int, language: Language) -> tuple[Outline, int, int]:
    """The outline of the top-level block at an offset; its start, and the offset's position."""
    edge = max(0, offset - REACH)
    starts = [it.end() for it in _TOP_LINE.finditer(text, edge, offset + 1)]
    starts = starts or [it.end() for it in _FUNCTION_LINE.finditer(text, edge, offset + 1)][:1]
    low = starts[-1] if starts else edge
    following = _TOP_LINE.search(text, offset, offset + REACH)
    high = following.end() if following else offset + REACH
    return _outline(text[low:high], language), low, len(text[low:offset].encode(errors="replace"))
