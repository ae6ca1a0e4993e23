import random

import pytest

from support.cases import Model, check, complete

PATHS = [
    f"a.{it}"
    for it in ["py", "tsx", "rs", "md", "rb", "sh", "html", "yaml", "mk", "php", "lua", "xml", "c"]
] + [""]


@pytest.mark.parametrize(
    ("marked", "answer", "expected"),
    [
        ("abs(▮)", "n)", "n"),
        ("abs(▮)", "n", "n"),
        ("abs(▮)", "n\nb = 2", "n"),
        ("abs(▮)", "n) + 1\n", "n"),
        ("abs(▮)", "len(v)", "len(v)"),
        ("abs(▮)", "len(v))", "len(v)"),
        ("abs(▮)", "len(v", "len(v)"),
        ("abs(▮)", ")", ""),
        ("abs(a[▮)", "0])", "0]"),
        ("abs(len(▮)", "v))", "v)"),
        ("f(\n    g(▮)\n)", "v),\n", "v"),
        ("if f(▮):", "g(x)):", "g(x)"),
        ("if f(▮)", "x):\n    go()", "x"),
        ("def f(▮)", "a, b):\n", "a, b"),
        ("f(▮, b)", "a, b)", "a"),
        ("f(▮)", "\n    a,\n    b,\n)\nc", "\n    a,\n    b,\n"),
        ('k = "▮"', 'id"', "id"),
        ('k = "▮"', "id", "id"),
        ('k = "▮"', 'a \\"b\\": " + c', 'a \\"b\\": '),
        ('f("▮")', 'a (b")', "a (b"),
        ('k = f"{▮}"', 'a} items"', "a"),
        ('def f():\n    """▮"""', 'Add."""\n', "Add."),
        ("log(▮)", '"["', '"["'),
        ("log(▮)", '")")', '")"'),
        ('log(")", ▮)', "a)", "a"),
        ("a = ▮ + 1", "b + 1", "b"),
        ("a = ▮b", "c + b\n", "c + "),
        ("re▮rn a", "turn a\n", "tu"),
        ("a = [\n    1,\n    ▮\n]", "2]\n", "2"),
        ("a = ▮[0]", "items[1] + 2\n", "items"),
        ("a = ▮.b", "c.d()\n", "c"),
        ("a = b ▮or c", "and d or e\n", "and d "),
        ("a = ▮ + 1", "f(b", "f"),
        ("f(▮)", "[1, 2", "[1, 2]"),
        ("a = ▮ + 1", "b * c\n", "b * c"),
        ("a = to▮ + 1", "tal * c\n", "tal"),
        ('a = "(▮)"', 'b(c) d)"\n', "b(c) d"),
        ("a = ▮b", "f(c", ""),
        ("f(▮)", "a,\n  b)\n", "a,\n  b"),
        ("a = [▮]", "\n\n\n\n\n    1,\n]\n", "\n\n\n\n\n    1,\n"),
        ("f(▮)", "a\n)\n", "a"),
        ("f(▮)", "a\n    b\n", "a"),
    ],
)
async def test_closers_and_quotes_fit_the_line(marked, answer, expected):
    await check(marked, answer, expected, invoked=True)


@pytest.mark.parametrize(
    ("path", "marked", "answer", "expected"),
    [
        ("a.rs", "fn f<'a>(▮) {}", "x: &'a str) {}", "x: &'a str"),
        ("a.c", "f(▮);", "')');", "')'"),
        ("a.js", "f(▮);", "a, /[)]\\(/);", "a, /[)]\\(/"),
        ("a.js", "f(▮);", "a /* ) */);", "a /* ) */"),
        ("a.ts", "f(▮);", "() => {\n  go();\n});\n", "() => {\n  go();\n}"),
        ("a.go", "x := `▮`", "a)`\n", "a)"),
        ("a.java", "int a = ▮;", "1;\n", "1"),
        ("a.md", "It's here (▮)", "isn't it)", "isn't it"),
        ("", "k = '▮'", "id'", "id"),
        ("a.html", "<b>▮</b>", "<b>a</b>c</b>\n", "<b>a</b>c"),
        ("a.sql", "SELECT '▮';", "a''';\n", "a''"),
        ("a.md", "<b>▮</b>", "<b>a</b>c</b>\n", "<b>a</b>c"),
    ],
)
async def test_each_language_has_its_own_strings(path, marked, answer, expected):
    await check(marked, answer, expected, path=path, invoked=True)


@pytest.mark.parametrize(
    ("marked", "answer", "expected"),
    [
        ("if a:\n\t▮", "   go()", "go()"),
        ("if a:\n\t▮", "go()\n    if b:\n        stop()\n", "go()\n\tif b:\n\t\tstop()"),
        ("if a:\n  ▮", "go()\n\tstop()\n", "go()\n  stop()"),
        ("def f():\n    ▮", "    if a:\n        b\n", "if a:\n        b"),
        ("def f():\n    ▮", "  a\n      b\n", "a\n    b"),
        ("if a:\n    b\nif c:\n  ▮", "  go()", "  go()"),
        ("if a:\n\tb\nif c:\n▮", "    go()", "\tgo()"),
        ("if a:\n    b\n    ▮", "  go()", "go()"),
        ("a = [\n    1,\n▮\n]", "    2,\n", "    2,"),
        ("if a:\n\tb\nif c:\n\t▮", 'd = """\n    e\n"""\n', 'd = """\n    e\n"""'),
        (
            "if a:\n\tb\nif c:\n\t▮",
            'd\n    e\n    f\n    j\n    k\n    l\n    g("""\n  h""")\n    i\n',
            'd\n\te\n\tf\n\tj\n\tk\n\tl\n\tg("""\n  h""")\n\ti',
        ),
        ("if a:\n  ▮\n    c", "      b()\n", "  b()"),
        ("def f():\n    ▮", "  if a: \n      b\n", "if a: \n      b"),
        ("if a:\n    b(1)\n    f(\n    ▮\n    )", " dist\n", "dist"),
    ],
)
async def test_indentation_is_the_files_own(marked, answer, expected):
    await check(marked, answer, expected)


async def test_any_text_gets_a_suggestion_or_a_reason():
    rng = random.Random(0)
    parts = [*"()[]{}\"'`\\#:,;=\n\n\n\t é", "    ", '"""', "/*", "*/", "//", "if a", "name", "\r"]
    parts += ["<p>", "</p>", "<", ">", "end", "do", "```py", "<script>", "<<EOF", "🙂", "@", "- "]
    for _ in range(1500):
        before, after, pieces = (rng.choices(parts, k=rng.randrange(12)) for _ in range(3))
        suggestion = await complete(
            "".join([*before, "▮", *after]).replace("\r", ""),
            Model(pieces, rng.choice(["end", "limit"])),
            path=rng.choice(PATHS),
            invoked=rng.random() < 0.5,
            may_replace=rng.random() < 0.5,
        )
        assert bool(suggestion.text.strip()) != bool(suggestion.reason)
        assert "\r" not in suggestion.text


async def test_a_quote_inside_a_docstring_is_not_its_end():
    await check('def f():\n    """▮"""\n', 'Say "a" or "b"."""\n', 'Say "a" or "b".')


async def test_a_cut_for_syntax_leaves_no_trailing_space():
    said = await complete("a = 1\nb(▮", Model(["),[dc \n])\n"]), path="a.js", invoked=True)
    assert said.text == said.text.rstrip()


async def test_no_quote_is_left_open_where_only_the_grammar_sees_it():
    said = await complete(
        "SELECT '▮<script>';", Model(["O''Brien';\n"]), path="a.sql", invoked=True
    )
    assert said.text.count("'") % 2 == 0
