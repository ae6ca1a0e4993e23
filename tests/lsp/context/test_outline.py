"""A grammar decides what is a definition, and what is code."""

import ast
import pydoc
import random
from pathlib import Path

import pytest

from foretype_lsp.history import History
from foretype_lsp.syntax.languages import language_of
from foretype_lsp.syntax.outline import outline_of


def test_three_quotes_in_a_string_lose_no_definition():
    text = Path(pydoc.__file__).read_text(encoding="utf-8")
    outline = outline_of(text, language_of("pydoc.py"))
    real = [it for it in ast.parse(text).body if isinstance(it, ast.FunctionDef | ast.ClassDef)]
    assert len(real) > 40
    for node in real:
        assert node.lineno - 1 in [it.rows[0] for it in outline.top.named(node.name)]
        assert node.name in outline.lines[node.lineno - 1]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.lua", "--[[\nprose\n]]\n#code\n-- prose\ncode = 1 -- so"),
        ("a.py", '"""é\nprose\n"""\ncode = \'"""\'\n# prose\ncode = 1  # so'),
        ("a.rs", "/*\nprose\n*/\n#[code]\n/// prose\nfn code() {} // so"),
        ("a.rb", "=begin\nprose\n=end\ncode\n# prose\ncode # so"),
    ],
)
def test_comments_are_no_code(name, text):
    lines = outline_of(text, language_of(name)).lines
    assert lines == [line if "code" in line else "" for line in text.split("\n")]


@pytest.mark.parametrize("text", ["(" * 50_000, "x = " + "[1," * 20_000, "def f():\n " * 9000])
@pytest.mark.parametrize("name", ["a.py", "a.ts", "a.go", "a.cpp", "a.yaml"])
def test_absurd_nesting_is_outlined(name, text):
    assert len(outline_of(text, language_of(name)).lines) == text.count("\n") + 1


@pytest.mark.parametrize("seed", range(30))
def test_undoing_the_recorded_edits_gives_the_first_text(seed):
    chance, history = random.Random(seed), History()
    first = text = "".join(f"line {n}\n" for n in range(30))
    for _ in range(40):
        start = chance.randint(0, len(text))
        end = min(len(text), start + chance.choice([0, 0, 1, 9]))
        written = chance.choice(["", "x", "\n", "a\nb"])
        history.record("a", text, start, end, written)
        text = text[:start] + written + text[end:]
    for edit in sorted(history.patches, key=lambda it: -it.offset):
        assert text[edit.offset : edit.end] == edit.new != edit.old
        text = text[: edit.offset] + edit.old + text[edit.end :]
    assert text == first
