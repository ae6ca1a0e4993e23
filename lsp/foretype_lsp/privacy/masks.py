"""Text with its secrets starred out. The length stays, and so every offset does."""

import re
import time
from collections.abc import Iterator
from functools import lru_cache

from foretype_lsp.privacy.named import LINES_ABOVE, Span, is_named_by, lone_value
from foretype_lsp.privacy.shapes import secrets_in

MASK = "*"
_MOST_CLEAN = 75_000  # about 5 MB
_MOST_AHEAD = 2_500_000  # characters, whose lines fit among those
_BASE64 = "[A-Za-z0-9+/=]"
# What code puts between the lines of a key.
_GLUE = r"""(?:\\+[rn]?|[\s"'`,#;>.]|\+(?=[\s"'])|//\ |\*\ |\bb(?=["']))*+"""
_KIND = r"[A-Z0-9\ ]{0,24}PRIVATE\ KEY(?:\ BLOCK)?\ ?-{4,5}"
_LINES = rf"(?:{_GLUE}{_BASE64}{{16,}}+)++"
_AFTER_BEGIN = re.compile(
    rf"""(?:BEGIN\ {_KIND}|Private-Lines:\ \d+)
    (?:{_GLUE}(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]*+)*+
    (?P<key>{_LINES}(?:{_GLUE}{_BASE64}++(?={_GLUE}(?:-|=|Private-MAC|\Z))){{0,2}})""",
    re.VERBOSE,
)
# A key whose lines are each wrapped in other code, such as `echo "…" >> file`.
_BETWEEN_MARKERS = re.compile(rf"BEGIN\ {_KIND}((?:(?!-----).)*+)-----END", re.VERBOSE | re.DOTALL)
_FULL_LINE = re.compile(rf"{_BASE64}{{60}}")
_WRAPPED = re.compile(rf"""{_BASE64}{{16,}}+|(?<=["'>]){_BASE64}{{4,}}+(?=["'<\\])""")
_KEY_TEXT = re.compile(rf"\\+[rn]|({_BASE64}+)")
_KEY_FILE = re.compile(rf"\s*+(?:-+\ ?BEGIN\ {_KIND}|PuTTY-User-Key-File-)", re.VERBOSE)

# Hashes of lines and paragraphs that hold nothing, so that a key scans only what it changed.
_clean: set[int] = set()


def masked(text: str) -> str:
    parts: list[str] = []
    done = 0
    for start, end in secret_spans(text):
        if end > done:
            parts += text[done:start], MASK * (end - max(start, done))
            done = end
    return "".join([*parts, text[done:]]) if parts else text


def secret_spans(text: str) -> list[Span]:
    """In order. They may overlap, and hold no line break."""
    return sorted([*_in_lines(text.split("\n")), *_in_private_keys(text)])


@lru_cache(maxsize=64)
def is_plain(text: str) -> bool:
    """Whether these whole lines hold no secret, whatever other plain lines stand around them."""
    unknown = (part for part in text.split("\n\n") if hash(part) not in _clean)
    if _names_a_key(text):
        return False
    if all(map(_has_clean_lines, unknown)):
        return True
    # A lone value near the start could be named by a line that is not here.
    first = text.split("\n", LINES_ABOVE)[:LINES_ABOVE]
    return not any(_scan(line)[1] for line in first) and not secret_spans(text)


def scan_ahead(text: str) -> None:
    """For a background thread, which gives way between paragraphs."""
    for part in text[:_MOST_AHEAD].split("\n\n"):
        if hash(part) not in _clean:
            _has_clean_lines(part)
            time.sleep(0)


def _has_clean_lines(paragraph: str) -> bool:
    if any(any(_scan(line)) for line in paragraph.split("\n") if hash(line) not in _clean):
        return False
    _note_clean(paragraph)
    return True


def _note_clean(text: str) -> None:
    if len(_clean) > _MOST_CLEAN:
        _clean.clear()
    _clean.add(hash(text))


def is_key_file(text: str) -> bool:
    return bool(_KEY_FILE.match(text, 0, 200))


def _in_lines(lines: list[str]) -> Iterator[Span]:
    hashes = list(map(hash, lines))
    if not (unknown := set(hashes).difference(_clean)):
        return
    offset = counted = 0
    for number in [number for number, it in enumerate(hashes) if it in unknown]:
        line = lines[number]
        spans, lone = _scan(line)
        if not (spans or lone):
            continue
        if lone and is_named_by(lines[max(0, number - LINES_ABOVE) : number], line):
            spans = [*spans, lone]
        offset += sum(map(len, lines[counted:number])) + number - counted
        counted = number
        yield from ((offset + start, offset + end) for start, end in spans)


@lru_cache(maxsize=256)
def _scan(line: str) -> tuple[list[Span], Span | None]:
    found = secrets_in(line), lone_value(line)
    if not any(found):
        _note_clean(line)
    return found


def _names_a_key(text: str) -> bool:
    return "PRIVATE KEY" in text or "Private-Lines" in text


def _in_private_keys(text: str) -> Iterator[Span]:
    if _names_a_key(text):
        for block in _AFTER_BEGIN.finditer(text):
            yield from (it.span() for it in _KEY_TEXT.finditer(text, *block.span("key")) if it[1])
        for block in _BETWEEN_MARKERS.finditer(text):
            if _FULL_LINE.search(text, *block.span(1)):
                yield from (it.span() for it in _WRAPPED.finditer(text, *block.span(1)))
