import re

import pytest

from support.cases import check

FILES = {
    "a.py": "def f(a):\n    b = 1\n    c = ▮\n    return c\n",
    "a.js": "class A {\n  f(a) {\n    let c = ▮\n    return c;\n  }\n}\n",
    "a.ts": "function f(a: number) {\n  const c = ▮\n  return c;\n}\n",
    "a.tsx": "function f(a: number) {\n  const c = ▮\n  return <p>{c}</p>;\n}\n",
    "a.go": "package a\n\nfunc f(a int) int {\n\tc := ▮\n\treturn c\n}\n",
    "a.rs": "impl A {\n    fn f(a: u8) -> u8 {\n        let c = ▮\n        c\n    }\n}\n",
    "A.java": "class A {\n  int f(int a) {\n    int c = ▮\n    return c;\n  }\n}\n",
    "a.c": "int f(int a) {\n  int c = ▮\n  return c;\n}\n",
    "a.cpp": "int A::f(int a) {\n  if (a) {\n    auto c = ▮\n  }\n  return 0;\n}\n",
}


@pytest.mark.parametrize("path", FILES)
async def test_an_error_is_dropped_and_sound_code_is_kept(path):
    await check(FILES[path], "g(a, 1);\n", "g(a, 1);", path=path)
    assert "syntax" in (await check(FILES[path], "g(a 1 +);\n", "", path=path)).reason


@pytest.mark.parametrize("path", FILES)
async def test_an_error_elsewhere_is_not_the_suggestions(path):
    below = re.sub(r"▮\n(\s*)", r"▮\n\1x y = =\n\1", FILES[path])
    for marked in (") = = (\n" + FILES[path], below):
        await check(marked, "g(a, 1);\n", "g(a, 1);", path=path)


@pytest.mark.parametrize(
    ("marked", "answer", "expected"),
    [
        ("a ▮", "+ 1 = 2\n", ""),
        ("f(a=1, ▮)", "2)\n", ""),
        ("print ▮", '"a"\n', ""),
        ("def f():\n    a = 1\n    ▮\n        go()", "b = 2\n", ""),
        ("a = 1\n▮\n    go()", "else:\n", ""),
        ("if a:\n    b\n▮\n    go()", "else:\n", "else:"),
        ("try:\n    a = ▮", "1\n", "1"),
        ("f(a, ▮\n  c)", "b\n", ""),
        ("@f(\n    a▮\n    c,\n)\ndef g(): ...", ",  # b\n", ",  # b"),
        ("a = f(\n    g▮\n        b\n    )\n    + c\n)", "(d) + e\n", ""),
        ("f(\n    a▮\n    c,\n    d,\n)", " + b\n", ""),
        ("def f▮\n    a,\n    b,\n):\n    pass", "(a):\n", ""),
        ("def f():\n    ▮", "a = 1\n    b = = 2\n", "a = 1"),
        ("class A:\n    @▮", "property\n", "property"),
        ("class A:\n    a = ▮\n\n    @property\n    def b(self): ...", "1\n", "1"),
        ("a = {\n" + "    1: 2,\n" * 40 + "    3▮\n}", ": 4,\n", ": 4,"),
        ("a = {\n" + "    1: 2,\n" * 900 + "    3▮\n}", ": 4,\n", ": 4,"),
    ],
    ids=lambda text: text[-30:],
)
async def test_python_is_judged_as_python_judges(marked, answer, expected):
    await check(marked, answer, expected)


@pytest.mark.parametrize(
    ("path", "marked", "answer", "expected"),
    [
        ("a.c", "void f() {\n  g(▮)\n}", "1);\n", "1"),
        ("a.c", "void f() {\n  if (▮)\n}", "a) {\n", "a"),
        ("a.rs", "fn f() {\n    let a = g(▮)\n    h();\n}", "1);\n", "1"),
        ("a.py", "for a in range(▮)\nb = 1", "3):\n", "3"),
        ("a.py", "a = [b for b in f(▮)", "c)]\n", "c"),
        ("a.js", "const f = (▮)\ng();", "...a) => {\n", "...a"),
        ("a.ts", "if (a) {\n" + "  b();\n" * 40 + "} el▮\n  c();\n}", "se {\n", "se {"),
        ("a.hs", "let a = ▮", "b c +\n", "b c +"),
    ],
    ids=lambda text: text[-30:],
)
async def test_unfinished_code_is_normal(path, marked, answer, expected):
    await check(marked, answer, expected, path=path)


GO_BRANCH = "func f() {\n\t▮\n\t\treturn\n\t}\n\tg()\n}\n"
TS_CALL = "function f() {\n  g▮\n    a,\n    b,\n  );\n}\n"


@pytest.mark.parametrize(
    ("path", "marked", "answer", "expected"),
    [
        ("a.go", GO_BRANCH, "h()\n", ""),
        ("a.go", GO_BRANCH, "if a {\n", "if a {"),
        ("a.go", GO_BRANCH, "if a b {\n", ""),
        ("a.ts", TS_CALL, "(c);\n", ""),
        ("a.ts", TS_CALL, "o(\n", "o("),
        ("a.ts", "let a = 1;\ntype B▮\n  C,\n> = C;\n", "<\n", "<"),
        ("a.c", "int a;\nAPI int f▮\nAPI int g(int c);\n", "(int b);\n", "(int b);"),
    ],
)
async def test_a_line_opens_what_the_lines_below_close(path, marked, answer, expected):
    await check(marked, answer, expected, path=path)


async def test_a_first_part_with_the_wrong_closer_is_dropped():
    await check("a = ▮", "first(second[0]) + ¿b\n", "first(second[0])")
    await check("a = ▮", "first(second[0)]) + ¿b\n", "")
