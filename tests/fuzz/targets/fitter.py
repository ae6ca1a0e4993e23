"""For any file, cursor, language and answer, what is shown keeps to docs/suggestions.md.

An input is three bytes of choices, then the text before the cursor, that after it and the answer,
parted by a byte that UTF-8 lacks.
"""

import ast
import re
from pathlib import Path

from foretype_inference.api import Piece
from foretype_lsp.completion import place as places
from foretype_lsp.completion.answer import Answer
from foretype_lsp.completion.chain import Chain
from foretype_lsp.completion.confidence import Threshold
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.completion.place import Place
from foretype_lsp.syntax.languages import LANGUAGES, language_of

places.PARSE_SECONDS = 1.5  # or the slower, instrumented code would lose its grammar by chance
LONGEST = 600
_PART = b"\xff"
_NAMES = [*(it.name for it in LANGUAGES), "unknown"]
_CUTS = (r"\s+|\w+|.", ".", ".{1,3}", ".+")
_ENDINGS = ("end", "end", "limit", "deadline")
_WORDS = (
    *"()[]{}\"'`,;:<>#\\\n\t",
    *('"""', "    ", "\r\n", "\n\n", "/*", "*/", "//", "</a>", "<a>", "```", "<EOT>", "é", "🙂"),
    *("\u2028", "\x85", "\xa0", "if a:\n    ", "end", "else", "<script>", "${", "<?php "),
)


def seeds():
    """The cases of the fitter's own tests: a marked file, then an answer."""
    found = []
    for name in ("fit", "stop", "syntax", "languages"):
        path = Path(__file__).parents[2] / "lsp" / "completion" / f"test_{name}.py"
        for node in ast.walk(ast.parse(path.read_bytes())):
            items = node.elts if isinstance(node, ast.Tuple) else getattr(node, "args", None)
            texts = [getattr(it, "value", None) for it in items] if type(items) is list else []
            texts = [it for it in texts if isinstance(it, str)]
            file = texts.pop(0) if texts and re.fullmatch(r"\w\.\w+", texts[0]) else "a.py"
            if len(texts) > 1 and texts[0].count("▮") == 1:
                found.append((language_of(file).name, *texts[0].split("▮"), texts[1]))
    found += [(name, "a = 1\nb(", ")\n", "c, [d])\n") for name in _NAMES]
    for number, (name, *texts) in enumerate(found):
        body = _PART.join(it.encode(errors="ignore") for it in texts)
        yield bytes([_NAMES.index(name), number % 256, 0]) + body


def mutate(data, rng):
    """Add syntax, or have the model echo the file, as models do."""
    at, start = rng.randint(min(3, len(data)), len(data)), rng.randint(0, len(data))
    echo = data[start : start + rng.randrange(30)].partition(_PART)[0]
    return data[:at] + rng.choice((rng.choice(_WORDS).encode(), echo)) + data[at:]


def case_of(data):
    """The cursor, the chain and the whole answer."""
    language, options, doubts = data[:3].ljust(3, b"\0")
    before, after, said = (
        it.decode(errors="ignore") for it in (data[3:] + _PART * 2).split(_PART)[:3]
    )
    before, after = (re.sub("\r\n?", "\n", it).lstrip("\ufeff") for it in (before, after))
    cursor = Cursor(before + after, len(before), "a", language=_NAMES[language % len(_NAMES)])
    gate = (None, Threshold(0.0), Threshold(0.3), Threshold(0.6, True, cursor.text))[options & 3]
    texts = re.findall(_CUTS[options >> 2 & 3], said, re.DOTALL)
    pieces = (
        Piece(it, -1.5 if doubts and n % doubts == doubts - 1 else -0.001)
        for n, it in enumerate(texts)
    )
    chain = Chain(Place.of(cursor), gate, may_replace=bool(options & 64))
    return cursor, chain, Answer(tuple(pieces), _ENDINGS[options >> 4 & 3])


def check(data):
    cursor, chain, whole = case_of(data)
    heard = (Answer(whole.pieces[: n + 1]) for n in range(len(whole.pieces)))
    answer = next(filter(chain.has_enough, heard), whole)
    draft, place = chain.shown(answer), chain.place
    text = draft.text
    about = f"{cursor.language} {place.typed!r} {place.rest!r} {answer.text!r} gives {text!r}"
    if draft.replaced:
        assert chain.may_replace and draft.replaced == len(place.rest), about
        assert not place.rest.strip(")]}\"'`"), f"writes over more than closers: {about}"
        assert text, f"only deletes: {about}"
    if answer is not whole:
        later = chain.shown(whole).text
        assert later == text, f"had enough too soon, for {later!r}: {about}"
    if not text:
        return
    assert text.strip(), f"blank: {about}"
    assert not re.search(r"[\0-\x08\x0b-\x1f]", text), f"a control character: {about}"
    own = _squeezed(text).rstrip(")]}")
    assert _squeezed(answer.text).startswith(own), f"not the model's text: {about}"
    if place.is_mid_line and not draft.replaced:
        assert "\n" not in text, f"more than a line in mid-line: {about}"
    if chain.threshold:
        assert text.strip(")]} \t\n"), f"only closers: {about}"
    if not place.rest.strip():
        assert text == text.rstrip(), f"trailing space: {about}"
    line = place.typed + text + place.rest[draft.replaced :]
    if place.parses("") and (reading := place.with_line(line)).tree:
        assert not reading.open_count, f"opens what nothing closes: {about}"


def _squeezed(text):
    return "".join(text.split())
