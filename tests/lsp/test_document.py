import random
import re

import pytest
from lsprotocol.types import Position, Range

from foretype_lsp.server import document as document_module
from foretype_lsp.server.document import ENCODINGS, Document

ALPHABET = ["a", "b", " ", "\t", "\n", "\r", "\r\n", "é", "€", "🙂", "\x0c", "\u2028", "\x85"]
WIDTH = {"utf-8": 1, "utf-16": 2, "utf-32": 4}


def position_of(text, offset, encoding):
    lines = re.split(r"\r\n|\r|\n", text[:offset])
    codec = encoding if encoding == "utf-8" else f"{encoding}-le"
    return Position(len(lines) - 1, len(lines[-1].encode(codec)) // WIDTH[encoding])


def clean(text):
    return text.replace("\r\n", "\n").replace("\r", "\n")


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("block", [3, 16, 8192])
def test_random_edits_match_a_plain_string(encoding, block, monkeypatch):
    monkeypatch.setattr(document_module, "BLOCK_UNITS", block)
    chance = random.Random(block)
    text = ""
    document = Document(text, "", ENCODINGS[encoding])
    for _ in range(600):
        places = [i for i in range(len(text) + 1) if i == 0 or text[i - 1 : i + 1] != "\r\n"]
        first = chance.randrange(len(places))
        start, end = places[first], chance.choice(places[first : first + 12])
        at = position_of(text, start, encoding)
        assert document.locate(at) == (len(clean(text[:start])), at)
        new = "".join(chance.choices(ALPHABET, k=chance.randrange(11)))
        document.replace(Range(at, position_of(text, end, encoding)), new)
        text = text[:start] + new + text[end:]
        assert document.text() == clean(text)


@pytest.mark.parametrize(
    ("text", "encoding", "asked", "offset", "real"),
    [
        ("ab\r\ncd", "utf-16", (0, 3), 2, (0, 2)),
        ("ab\ncd", "utf-16", (9, 0), 5, (1, 2)),
        ("import os\n", "utf-16", (1, 0), 10, (1, 0)),
        ("", "utf-8", (3, 3), 0, (0, 0)),
        ("a🙂", "utf-16", (0, 2), 1, (0, 1)),
        ("a🙂", "utf-8", (0, 4), 1, (0, 1)),
        ("\ufeffab", "utf-16", (0, 2), 1, (0, 2)),
        ("\ufeffab", "utf-8", (0, 0), 0, (0, 0)),
        ("\ud83dab", "utf-8", (0, 4), 2, (0, 4)),
        ("\ud83dab", "utf-16", (0, 2), 2, (0, 2)),
    ],
)
def test_odd_positions_land_on_a_real_place(text, encoding, asked, offset, real):
    document = Document(text, "", ENCODINGS[encoding])
    assert document.locate(Position(*asked)) == (offset, Position(*real))


def test_halves_of_a_character_join_when_both_have_come():
    document = Document("\ufeffa\ud83d", "", ENCODINGS["utf-16"])
    assert document.text() == "a\ufffd"
    document.replace(Range(Position(0, 3), Position(0, 3)), "\ude42")
    assert document.text() == "a🙂"
