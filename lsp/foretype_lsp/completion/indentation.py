"""Give a draft the file's own indentation, where the file shows what that is."""

import re
from collections import Counter
from dataclasses import replace

from foretype_lsp.completion.answer import Draft
from foretype_lsp.completion.place import TAB_WIDTH, Place, indent_of, width_of

_STEP_IN = re.compile(r"^([ \t]*)(?=\S).*[:{]\n+\1([ \t]+)\S", re.MULTILINE)


def indented(draft: Draft, place: Place) -> Draft:
    text = draft.text
    first, *others = text.split("\n")
    is_stray = first.strip() and indent_of(first) and not place.typed.strip()
    if not (is_stray or others) or not place.blank.tree or place.is_in_text():
        return draft
    unit, shift, position = _unit(place), 0, len(first) + 1
    if is_stray:
        written, typed = width_of(place.typed + first), width_of(place.typed)
        wanted = max(_wanted_width(text, place, written, unit), typed) if typed else written
        # The later lines went astray too only if they line up with the first as it was written.
        second = next((width_of(line) for line in others if line.strip()), 0)
        if second >= written + first.rstrip().endswith((":", "{", "(", "[")):
            shift = written - wanted
        if wanted != written or _is_foreign(first, unit, place):
            first = _indentation(wanted - typed, unit) + first.lstrip()
    lines = [first]
    for line in others:
        is_moved = line.strip() and (shift or _is_foreign(line, unit, place))
        if is_moved and not place.is_in_text(text, position):
            width = len(indent_of(line).expandtabs(width_of(unit) or TAB_WIDTH)) - shift
            lines.append(_indentation(width, unit) + line.lstrip(" \t"))
        else:
            lines.append(line)
        position += len(line) + 1
    return replace(draft, text="\n".join(lines))


def _unit(place: Place) -> str:
    """One level of the file's indentation, or "" if nothing near the cursor shows it."""
    near = place.above + place.typed + "x" + place.below
    steps = Counter(step for _, step in _STEP_IN.findall(near))
    return "\t" if place.language.tabs else steps.most_common(1)[0][0] if steps else ""


def _is_foreign(line: str, unit: str, place: Place) -> bool:
    """Indented by spaces where the file has only tabs, or the other way round."""
    if not unit or not indent_of(line) or unit[0] in indent_of(line):
        return False
    near = place.above + place.below
    if place.language.tabs:  # but a continued line, or one in a condition, may have spaces
        return not re.search(r"\\\n|\nif", near) and not line.endswith("\\")
    return f"\n{line[0] * 2 if line[0] == ' ' else line[0]}" not in near


def _wanted_width(text: str, place: Place, written: int, unit: str) -> int:
    """That of the body that the line starts, or of the statement that it comes after."""
    above, typed = place.code_above, width_of(place.typed)
    if above.endswith((":", "{")) and written > width_of(above):
        if width_of(place.next_line) > width_of(above):
            return min(written, width_of(place.next_line))
        if unit:
            return width_of(above) + width_of(unit)
        return typed if typed > width_of(above) else written
    if written == typed + 1 == width_of(above) + 1:
        return typed
    text = text if place.parses(text) else text.lstrip()
    start = place.position(indent_of(text))
    node = place.with_text(text).node_at(start)
    while node and node.parent and node.parent.start_byte == start:
        node = node.parent
    while node and (node := node.prev_named_sibling) and node.is_extra:
        pass
    is_level = node and node.start_point.column == len(place.typed)
    return typed if is_level and not above.endswith(("(", "[", "=")) else written


def _indentation(width: int, unit: str) -> str:
    return "\t" * -(-width // TAB_WIDTH) if "\t" in unit else " " * width
