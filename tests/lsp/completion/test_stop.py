import json
import shutil
from itertools import islice
from pathlib import Path

import pytest

from foretype_instruments.evaluation.holes import cut_holes
from foretype_instruments.evaluation.sources import find_sources
from support.cases import Model, check, complete


@pytest.mark.parametrize(
    ("marked", "answer", "expected"),
    [
        ("a = ▮", "1\nb = 2", "1"),
        ("a = ▮", "1 \r\nb = 2", "1"),
        ("a = 1▮", "\nb = 2", ""),
        ("a =▮", "  ", ""),
        ("retu▮", "rn 1\n", "rn 1"),
        ("a = ▮", "[\n    1,\n]\nb = 2", "[\n    1,\n]"),
        ("a = f(▮", "1,\n      2)\nb = 2", "1,\n      2)"),
        ("a = f(▮\n      3)", "1,\n      2)\n", "1,"),
        ("a = [\n    ▮\n    3,\n]", "1,\n    2,\n]", "1,"),
        ("a = ▮", '"""b\nc\n"""\nd', '"""b\nc\n"""'),
        ("def f():\n    ▮", "a = 1\n\n    return a\n\ndef g():", "a = 1\n\n    return a"),
        ("def f():▮\n\nx = 1", "\r\n    a = 1\r\n    b = 2\r\ny", "\n    a = 1\n    b = 2"),
        ('def f(\n    a,\n):\n    """Doc."""\n▮', "    b\n    c\nd", "    b\n    c"),
        ("def f():\n    ▮\n    return a", "a = 1\n    b = 2\n", "a = 1"),
        ("if ▮", "a:\n    b\n    c\nd", "a:\n    b\n    c"),
        ("if ▮\n    go()", "a:\n    b\n", "a:"),
        ("def f():\n    # Not▮", "hing\n    pass\n", "hing"),
        ('def f():\n    """Use:\n    def g():\n    """\nif ▮', "a:\n    b\nc", "a:\n    b"),
        ("a = 1\n# Note▮", ":\n    b\n", ":"),
        ('def f():\n    """Ad▮\n    """\n', "d.\n    More.\n", "d."),
    ],
)
async def test_one_line_or_statement_or_the_block_that_opens(marked, answer, expected):
    await check(marked, answer, expected)


async def test_the_end_of_a_very_long_docstring_opens_no_string():
    marked = 'def f():\n    """\n' + "    Words.\n" * 900 + '    """\n    if ▮'
    await check(marked, "a:\n        b\n    c", "a:\n        b")


async def test_a_long_body_is_not_taken_for_the_rest_of_its_header():
    await check("def f(a, ▮\n" + "    go()\n" * 400, "b):\n    c\n", "b):")


@pytest.mark.parametrize("kind", ["rest", "line", "block"])
async def test_in_real_code_a_right_answer_survives_every_step(kind, tmp_path):
    """The model writes the true text, and goes on with the rest of the file."""
    sources = find_sources([shutil.copytree(Path(json.__file__).parent, tmp_path / "json")], ())
    holes = list(islice(cut_holes(sources, kind, cross_file=False, split="all", seed=0), 40))
    harmed = []
    for hole in holes:
        before, after = (
            hole.cursor.text[: hole.cursor.offset],
            hole.cursor.text[hole.cursor.offset :],
        )
        model = Model((hole.truth + after[:300]).splitlines(keepends=True), "limit")
        if (await complete(f"{before}▮{after}", model, invoked=True)).text != hole.truth:
            harmed.append(hole.name)
    # Now and then a true line is the same as the next one.
    assert len(harmed) <= len(holes) // 20 > 0, harmed


@pytest.mark.parametrize("path", ["a.js", "a.ts", "a.java", "a.c", "a.cpp", "a.cs", ""])
@pytest.mark.parametrize(
    ("marked", "answer", "expected"),
    [
        ("if (a) {\n  ▮\n}", "b();\n  c();\n}\nd();", "b();\n  c();"),
        ("if (a) {\n  ▮", "b();\n}\nd();", "b();\n}"),
        ("if (a) {▮}", "\n  b();\n}\nd();", "\n  b();\n"),
        ("if (a) {▮\n}", "\n  b();\n}\nd();", "\n  b();"),
        ("if (a) {\n  ▮\n}", "if (b) {\n    c();\n  }\n}", "if (b) {\n    c();\n  }"),
        (
            "while (x) {\n  y();\n  if ▮\n}",
            "(a) {\n    b();\n  } else {\n    c();\n  }\n  d();",
            "(a) {\n    b();\n  } else {\n    c();\n  }",
        ),
        ("if ▮\n  b();\n}", "(a) {\n  c();\n}", "(a) {"),
        ("if (a) {\n  b();\n  ▮\n  c();\n}", "} else {\n  d();", "} else {"),
    ],
)
async def test_blocks_in_braces(path, marked, answer, expected):
    await check(marked, answer, expected, path=path)


@pytest.mark.parametrize(
    ("marked", "answer", "expected"),
    [
        ("a = 1\n▮\nc = 3", "b = 2\nc = 3", "b = 2"),
        ("a = 1\nc▮\n\nc = 3", " = 3\n", ""),
        ("old_▮\nlimit_max = 9", "limit_max = 5", "limit_max = 5"),
        ("old_▮\nlimit = 9", "limit = 9", "limit = 9"),
        ("▮\nc = 3", "c = 30\n", "c = 30"),
        ("def f():\n    if a:\n        ▮\n    return", "b\n        return\n", "b\n        return"),
        ("a = ▮", "1<|endoftext|>b", "1"),
        ("a = ▮", "1<EOT>", "1"),
        ("a = 1\n▮", "# Path: b.py\nb = 2", ""),
        ("a = 1\n# ▮", "Path: src/b.py\n", ""),
        ("a = 1\n# ▮", "Path: where it is\n", "Path: where it is"),
        ("def f():\n    ▮", "a = 1\n    # Path: b.py\n    b = 2", "a = 1"),
        ("def f():\n    print(▮", "print(a)\n", ""),
        ("def f():\n    a = 1\n    ▮\nc = 3", "c = 3\n", ""),
        (
            "if a:\n    if b:\n        c\n    ▮\nelse:\n    d",
            "else:\n        e\n",
            "else:\n        e",
        ),
        ("def f():\n    ▮\n    # Note this", "# Note that\n", "# Note that"),
        ("def f():\n    ▮\n    b = 2", "b = 2\n    c = 3", ""),
    ],
)
async def test_text_of_the_file_or_the_prompt_is_not_repeated(marked, answer, expected):
    await check(marked, answer, expected)


@pytest.mark.parametrize(
    ("marked", "answer", "expected"),
    [
        ("a = ▮", "b." * 60, ""),
        ("a = ▮", "b" * 12, ""),
        ("a = ▮", "[0, 0, 0, 0, 0]\n", "[0, 0, 0, 0, 0]"),
        ("# ▮", "-" * 77 + "\n", "-" * 77),
        ("def f():\n    ▮", "a()\n" + "    b()\n" * 9, "a()\n    b()"),
        ("def f():\n    ▮", "a()\n    b()\n    " * 9, "a()\n    b()"),
        ("def f():\n    ▮", "a = 1\n    b = [2,", "a = 1"),
        ("def f():\n    ▮", "a = 1\n    b = tot", "a = 1"),
        ("def f():\n    ▮", 'a = 1\n    b = """c\n', "a = 1"),
        ("a = 1\n▮", "b = [2,", ""),
        ("a = ▮", "b + c", "b + c"),
        ("a = ▮", "b + 100000 + c", "b + 100000 + c"),
        ("a = ▮", "ab.ab.ab.ab.ab.a", ""),
        ("def f():\n    ▮", "a = 1\n\n\n    b = 2\n", "a = 1\n\n\n    b = 2"),
        ("def f():\n    ▮", "a()\n    b() \n    b()\n    c()\n", "a()\n    b()"),
        ("def f():\n    a\n    ▮\nif c:\n    d", "if c:\n        e\n        f", ""),
    ],
)
async def test_loops_and_the_token_limit(marked, answer, expected):
    await check(marked, answer, expected, ending="limit", invoked=True)
