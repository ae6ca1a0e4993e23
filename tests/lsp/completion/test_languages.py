"""What the grammar gives in each language, at the places where editors leave the cursor."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.completion.place import Place
from foretype_lsp.syntax.languages import LANGUAGES, language_of
from support.cases import Model, check, complete

# A file with a hole, a sound answer of several lines, and an answer that does not parse.
BLOCKS = {
    "a.cs": ("class A\n{\n    ▮\n}\n", "int B()\n    {\n        return 1;\n    }", "int = = 1;"),
    "a.kt": ("class A {\n    ▮\n}\n", "fun b() {\n        c()\n    }", "val = = 1"),
    "a.swift": ("class A {\n    ▮\n}\n", "func b() {\n        c()\n    }", "let = = 1"),
    "a.scala": ("class A {\n  ▮\n}\n", "def b() = {\n    c()\n  }", "val = = 1"),
    "a.dart": ("class A {\n  ▮\n}\n", "void b() {\n    c();\n  }", "int = = 1;"),
    "a.zig": ("const a = 1;\n▮\n", "fn b() void {\n    c();\n}", "const = = 1;"),
    "a.php": ("<?php\n$a = 1;\n▮\n", "function b() {\n    c();\n}", "$b = = 1;"),
    "a.rb": ("a = 1\n▮\n", "if a\n  b\nelse\n  c\nend", "b = = 1"),
    "a.lua": ("local a = 1\n▮\n", "for i = 1, 2 do\n  b()\nend", "local = = 1"),
    "a.ex": ("a = 1\n▮\n", "if a do\n  b()\nend", "b = = ="),
    "a.sh": ("a=1\n▮\n", 'case "$a" in\n  1) b ;;\nesac', "b | | c"),
    "b.sh": ("a=1\n▮\necho\n", "cat <<EOF\nIt's here\nEOF", "fi"),
    "a.html": ("<div>\n  <br>\n  ▮\n</div>\n", "<div>\n    <hr>\n  </div>", "<b>a</i>"),
    "a.xml": ("<a>\n  <c/>\n  ▮\n</a>\n", "<b>\n    <c/>\n  </b>", "<b c></b>"),
    "a.css": ("a {}\n▮\n", "b {\n  color: red;\n}", "b { : ; red }"),
    "a.json": ('{\n  "a": 1,\n  "b": ▮\n}\n', '{\n    "c": 2\n  }', "1 2"),
    "a.yaml": ("a: 1\n▮\n", "b:\n  - c\n  - d", "b: c: d"),
    "a.toml": ("a = 1\n▮\n", 'b = [\n  "c",\n]', "b = = 1"),
}


@pytest.mark.parametrize("path", BLOCKS)
async def test_a_block_comes_whole_and_an_error_not_at_all(path):
    marked, block, error = BLOCKS[path]
    await check(marked, block + "\n" + marked.rpartition("▮\n")[2], block, path=path)
    await check(marked, error + "\n", "", path=path)


@pytest.mark.parametrize(
    ("path", "marked", "answer", "expected"),
    [
        ("a.tsx", "const a = <Row ▮ />;", "onClick={() => go()} />;\n", "onClick={() => go()}"),
        ("a.tsx", "const a = <p ▮>b</p>;", 'id="c">b</p>;\n', 'id="c"'),
        ("a.tsx", "const a = <p>You have ▮</p>;", "{n} notes</p>;\n", "{n} notes"),
        ("a.html", "<div>▮</div>", "<div>a</div></div>\n", "<div>a</div>"),
        ("a.ts", "const a = useState<To▮>([]);", "do[]>([]);\n", "do[]"),
        ("a.ts", "const a = useState<▮>([]);", "Array<string>>([]);\n", "Array<string>"),
        ("a.rs", "fn f() {\n    let a: Vec<▮>\n}", "Vec<u8>> = b;\n", "Vec<u8>"),
        ("a.py", "def f():\n    return g▮ / len(a)", "ross / len(a)\n", "ross"),
        ("a.py", "gr▮ += order.subtotal()", "oss += order.subtotal()\n", "oss"),
        ("a.py", "gr▮ += order.subtotal()", "oss", "oss"),
        ("a.py", "f(▮, c)", "a, b, c)\n", "a, b"),
        ("a.js", "console.l▮(items);", 'og("items", items);\n', "og"),
        ("a.py", "a = g▮ / len(b)", "ross / count\n", "ross"),
        ("a.md", "The qu▮ brown fox.", "ick red fox jumps.\n", "ick"),
        ("a.java", "class A {\n  List<▮> b;\n}", "String> b;\n", "String"),
        ("a.jsx", "const a = <Tab>▮</Tab>;", "<TabIcon /></Tab>;\n", "<TabIcon />"),
        ("a.html", "<b>▮</b>", "Tom<br>& Jerry</b>\n", "Tom<br>& Jerry"),
        ("a.html", "<ul>▮</ul>", "<li>\n  a\n</li></ul>\n", "<li>\n  a\n</li>"),
        ("a.html", "<script>▮</script>", "go(1);</script>\n", "go(1);"),
    ],
)
async def test_it_speaks_before_tags_and_angles_and_at_a_words_end(path, marked, answer, expected):
    await check(marked, answer, expected, path=path)


@pytest.mark.parametrize(
    ("path", "marked", "callback"),
    [
        ("a.tsx", "useEffect(▮)", "() => {\n  ¿load();\n}, []"),
        ("a.js", 'it("counts", ▮)', "async () => {\n  ¿expect(1).toBe(1);\n}"),
        ("a.go", "func f() {\n\tt.Run(a, ▮)\n}", "func(t *T) {\n\t\t¿g()\n\t}"),
    ],
)
async def test_a_callback_is_waited_for_and_comes_closed(path, marked, callback):
    await check(marked, callback + ")\n", callback.replace("¿", ""), path=path)
    await check(marked, "¿other)\n", "", path=path)


@pytest.mark.parametrize(
    ("path", "marked", "answer", "line", "inserted"),
    [
        (
            "a.ts",
            "import {▮}",
            ' load } from "./api";\n',
            'import { load } from "./api";',
            " load ",
        ),
        ("a.ts", "const [a, ▮]", "setA] = f(1);\n", "const [a, setA] = f(1);", "setA"),
        ("a.py", "def sub(▮)\n    b", "a) -> int:\n", "def sub(a) -> int:\n    b", "a"),
        ("a.py", 'a = f("▮")', 'b", 1).c\nd\n', 'a = f("b", 1).c', "b"),
        ("a.c", "void f() {\n  g(▮)\n}", "1);\n", "void f() {\n  g(1);\n}", "1"),
        ("a.py", "a = f(▮)", "b)\n", "a = f(b)", "b"),
        ("a.py", "a = f(▮)", "b) + ¿c\n", "a = f(b)", "b"),
        ("a.py", "a = f(▮)", "b) + = c\n", "a = f(b)", "b"),
        ("a.py", 'assert "a▮"', 'bcd" not in ¿e\n', 'assert "abcd"', "bcd"),
        ("a.py", "a = f(▮) + 1", "b) + 2\n", "a = f(b) + 1", "b"),
    ],
)
async def test_only_a_client_that_asks_gets_text_past_the_closers(
    path, marked, answer, line, inserted
):
    assert not (await check(marked, answer, inserted, path=path)).replaced
    shown = await complete(
        marked, Model(re.findall(r"¿?[^¿]", answer)), path=path, may_replace=True
    )
    before, after = marked.split("▮")
    assert before + shown.text + after[shown.replaced :] == line


@pytest.mark.parametrize(
    ("path", "marked", "answer", "expected"),
    [
        (
            "a.go",
            "func f() {\n\tb, err := read(p)\n\t▮\n}",
            "\tif b {\n\t\t\tg()\n\t\t}\n",
            "if b {\n\t\tg()\n\t}",
        ),
        ("a.sql", "SELECT\n  a,\n  ▮\nFROM t;", " b\n", "b"),
        ("a.py", 'sys.audit("send▮', "', self, s)\n", ""),
        ("a.py", 'print("sum", ▮acc)', "grand_total", ""),
        ("a.py", "text.split(▮)", '"<EOT>")\n', '"<EOT>"'),
        ("a.py", "text.split(▮)", '"', ""),
        ("a.h", "class A {\n  int a▮\n};\n}  // namespace\n", "{0};\n", "{0};"),
        ("a.go", "var a = ▮\nError #2`\n", "`Error #1\n", "`Error #1"),
        ("a.lisp", "(let▮)", " ((a 1)\n  (b 2))\n  a)\n", " ((a 1)\n  (b 2))\n  a"),
        ("a.js", "f(▮);", "a // b", "a"),
        ("a.json", '{\n  "a": 1,\n  ▮\n}', '"b": 2,\n}\n', '"b": 2'),
        ("a.sql", "SELECT '▮';", "O''Brien';\n", "O''Brien"),
        ("a.js", "▮\ngo();", "if (!a)\n  b();\n", "if (!a)\n  b();"),
        ("a.cs", "▮\nGo();", "if (a)\n{\n  B();\n}\n", "if (a)\n{\n  B();\n}"),
        ("a.c", "int a;\n▮\n", "#ifdef A\nint b;\n#endif\n", "#ifdef A\nint b;\n#endif"),
        ("a.css", "a {}\n▮\n", "b,\ni {\n  top: 0;\n}\n", "b,\ni {\n  top: 0;\n}"),
        ("a.yaml", "a: 1\n▮\n", "b:\n- c\ne: 2\n", "b:\n- c"),
        ("a.rb", "class A\n  def b\n    c = ▮\n  end\nend", "<<~D\n  e\n  D\n", "<<~D\n  e\n  D"),
        ("a.vue", "<p>{{ ▮ }}</p>", "a && b }}</p>\n", "a && b"),
        ("a.md", "1. Run:\n   ```python\n   a = ▮\n   ```\n", "f(1)\n", "f(1)"),
        ("a.c", "int a;\n▮\n", "local void f(int b);\n", "local void f(int b);"),
        ("a.c", "void f() {\n  ▮\n}", "FOREVER g();\n", "FOREVER g();"),
        ("a.py", "a = 1\n▮\n", "type Vector = list[float]\n", "type Vector = list[float]"),
        ("a.py", "a = ▮\n", 'f"{d["k"]}"\n', 'f"{d["k"]}"'),
        ("a.py", "a = 1\n▮\n", "def f[T](a: T): ...\n", "def f[T](a: T): ..."),
        ("a.c", "/*\n * A.\n */\nvoid f() {\n\t▮\n}", "c();\n    d();\n", "c();\n\td();"),
        ("a.js", "a(1,\n\t2);\nif (b) {\n  ▮\n}", "c(3,\n\t4);\n", "c(3,\n\t4);"),
        ("a.py", "a = 1▮;", "\nb = 2\n", ""),
        (
            "a.py",
            "def f():\n    x\n    a = ▮",
            "[\n        1\n# c\n    ]\n",
            "[\n        1\n# c\n    ]",
        ),
        ("a.py", "a = 1▮", "\n\n\nb = 2\n", "\n\n\nb = 2"),
    ],
)
async def test_fitting_by_hand(path, marked, answer, expected):
    await check(marked, answer, expected, path=path, invoked=True)


@pytest.mark.parametrize(
    ("path", "around"),
    [
        ("a.md", "Run:\n\n```js\n{}\n```\n\nDone (a.\n"),
        ("a.md", "1. Run:\n~~~typescript title\n{}\n~~~\n"),
        ("a.html", "<style>a {{}}</style>\n<script>\n{}\n</script>\n"),
        ("a.html", '<script type="text/javascript">\n{}\n</script>\n'),
        ("a.vue", '<template><p/></template>\n<script setup lang="ts">\n{}\n</script>\n'),
        ("a.svelte", '<script type="module">\n{}\n</script>\n{{#if a}}b{{/if}}\n'),
    ],
)
async def test_code_inside_other_text_is_fitted_by_its_own_language(path, around):
    await check(around.format("f(▮);"), "/[)]/);\n", "/[)]/", path=path)
    await check(around.format("let a = ▮"), "b c +\n", "", path=path)
    await check(around.format("f();") + "▮", "b c +\n", "b c +", path=path)


@pytest.mark.parametrize(
    ("path", "marked", "answer"),
    [
        ("a.hs", "f = do\n  a\n  ▮", "  b"),
        ("a.txt", "Steps:\n▮", "1) first"),
        ("a.nim", "if a:\n\t▮", "   go()"),
        ("a.js", "}}\nlet = = (\n▮", "    b c +"),
    ],
)
async def test_with_no_grammar_or_in_a_broken_file_nothing_goes_on_a_guess(path, marked, answer):
    await check(marked, answer + "\n", answer, path=path)


@pytest.mark.parametrize("path", ["a.py", "a.java", "a.json"])
async def test_a_block_of_any_length_is_still_judged(path):
    first, item, hole, last = {
        "a.py": ("class A:\n", "    def f(a):\n        b()\n\n", "    c = ▮\n", ""),
        "a.java": ("class A {\n", "  void f() {\n    b();\n  }\n", "  int c = ▮;\n", "}\n"),
        "a.json": ("[\n", '  {\n    "a": 1\n  },\n', "  ▮,\n", "  0\n]\n"),
    }[path]
    marked = first + item * 2000 + hole + item * 2000 + last
    await check(marked, "12\n", "12", path=path, invoked=True)
    await check(marked, "1 = = 2\n", "", path=path, invoked=True)
    place = Place.of(Cursor(marked.replace("▮", ""), marked.index("▮"), path))
    assert len(place.head + place.tail) < 600


def test_every_grammar_loads_and_the_docs_list_every_language():
    table = (Path(__file__).parents[3] / "docs" / "suggestions.md").read_text().lower()
    for language in LANGUAGES:
        assert bool(language.parser()) == bool(language.grammar)
        assert language_of("", language.name) == language
        assert f"`{language.name}`" in table


def test_a_grammar_loads_only_when_its_language_is_first_used():
    program = """
import sys
import foretype_lsp.server.handlers
from foretype_lsp.completion.place import Cursor, Place
Place.of(Cursor("a = ", 4, "a.rb")).parses("1")
print(*sorted(it for it in sys.modules if it.startswith("tree_sitter_") and "." not in it))
"""
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert loaded.stdout.split() == ["tree_sitter_ruby"]
