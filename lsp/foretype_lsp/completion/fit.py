"""Fit a draft to the file: the longest cut that leaves it no worse, in its own indentation."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from foretype_lsp.completion import closers
from foretype_lsp.completion.answer import Draft
from foretype_lsp.completion.excerpt import HEADS_NEXT
from foretype_lsp.completion.place import TAB_WIDTH, Place, indent_of, width_of
from foretype_lsp.syntax.reading import CLOSER_OF

_JOINED = re.compile(r"""\w["']?\w|(["'`])\1""")  # a word, `don't`, `f"a`, or a long quote
_PART_END = re.compile(r"""\w+|[)\]}"'`]""")
_VALUES = ("", "a", "0")
_HEADERS = ("{", "if a {", "if (a) {", "a(", "a = [", "if a:", "def a(", "if a then", "if a")
_STEP_IN = re.compile(r"^([ \t]*)(?=\S).*[:{]\n+\1([ \t]+)\S", re.MULTILINE)


def at_whole_statement(draft: Draft, place: Place) -> Draft:
    """Back from the middle of a statement, where a limit or another step ended the text."""
    text, ends = draft.text, [found.end() for found in re.finditer(r".*\S", draft.text)]
    if draft.is_part or not ends:
        return draft
    reason = draft.reason or "The model stopped in the middle of a statement."
    if draft.end is None and "\n" not in text[ends[-1] :]:
        ends.pop()
    for end in reversed(ends):
        if not place.awaits_body(text[:end]) and not _does_damage(text[:end], place):
            is_all = draft.end is not None and not text[end:].strip()
            return draft if is_all else draft.cut(end, reason)
    # One line that the token limit cut short still serves.
    serves = not ends and draft.answer.ending == "limit" and not _does_damage(text, place)
    return draft.part(ends[0] if ends else len(text) * serves, reason)


def without_open_ends(draft: Draft, place: Place) -> Draft:
    """Back to before a bracket or quote that nothing closes: an editor closes only typed ones."""
    text = draft.text
    if not text or not _does_damage(text, place):
        return draft
    if not place.blank.tree and place.with_text(text).open_count <= place.blank.open_count:
        return draft  # a lone closer may be right, as in `1)`
    ends = (end for end in part_ends(draft, place, len(text)) if is_no_worse(text[:end], place))
    reason = draft.reason or "The suggestion would leave a bracket or a quote open."
    return draft.part(next(ends, 0) if place.with_text(text).open_count else 0, reason)


def part_ends(draft: Draft, place: Place, longest: int) -> Iterator[int]:
    """Where a start of the text may end, the latest first: after a word or a closer."""
    said = draft.answer.text
    for end in reversed([found.end() for found in _PART_END.finditer(draft.text, 0, longest)]):
        # With a closer right behind it, a name that the model went on to call would look finished.
        is_called = place.closing_run and said.startswith(tuple(CLOSER_OF), end)
        if not (_JOINED.match(said, end - 1) or is_called or closers.open_angles(said[:end]) > 0):
            yield end


def is_no_worse(part: str, place: Place) -> bool:
    """For text that the user will add to: it opens nothing, and breaks no file that parses."""
    if closers.splits_word(part + place.rest, len(part)) or place.damage(part) > place.damage(""):
        return False
    return place.parses(part) or not place.parses("")


def without_new_errors(draft: Draft, place: Place) -> Draft:
    """Without its last comma or its last statements, if need be."""
    reason = "The suggestion would add a syntax error."
    for _ in range(closers.MOST_TRIES):
        text = draft.text
        if text.endswith(",") and not place.parses(text) and place.parses(text[:-1]):
            return replace(draft, text=text[:-1])
        if not text or not _adds_error(draft, place):
            return draft
        draft = at_whole_statement(draft.cut(len(text.rpartition("\n")[0].rstrip()), reason), place)
        if draft.is_part:
            break
    return replace(draft, text="", reason=reason)


def _adds_error(draft: Draft, place: Place) -> bool:
    """Only where some other text would make the file parse: else it was broken already."""
    text, line = draft.text, place.typed + draft.text + place.rest
    if place.parses(text) or not place.with_text(text).tree or place.adds_no_code(text):
        return False
    is_beyond = place.language.beyond and re.search(place.language.beyond, line, re.MULTILINE)
    if is_beyond or HEADS_NEXT.match(line.rpartition("\n")[2]):
        return False
    if draft.is_part:
        return not is_no_worse(text, place)
    if place.rest.strip():
        is_sound = any(place.parses(it, closers.SEQUELS if it else ("",)) for it in _VALUES)
        return is_sound and not place.parses(text, closers.SEQUELS)
    if place.parses(text, (" pass",) if line.endswith(":") else (")", ");", "]")):
        return False
    headers = _HEADERS if width_of(place.next_line) > width_of(line) else ()
    lines = ("", *(place.typed + it for it in _VALUES), *(indent_of(line) + it for it in headers))
    return any(place.with_line(it).parses for it in lines)


def _does_damage(text: str, place: Place) -> bool:
    if place.with_text(text).open_count and place.parses(""):
        return True
    is_worse = place.damage(text) and place.damage(text) > place.damage("")
    return bool(is_worse) and closers.rank(text, place) == closers.OPEN


def without_trailing_space(draft: Draft, place: Place) -> Draft:
    """Space stays only where it parts the text from what follows on the line."""
    text = draft.text.replace("\r\n", "\n").removesuffix("\r")
    stays = text.strip() and place.rest[:1].strip() and ("\n" in text) == ("\n" in text.rstrip())
    return replace(draft, text=text if stays else text.rstrip())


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
