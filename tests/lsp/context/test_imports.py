"""The definitions that a file imports reach its prompt."""

import pytest

from foretype_lsp.names.resolver import Resolver

PYTHON = "def levy(amount, rate):"
SCRIPT = "export function levy(amount, rate) {"


@pytest.mark.parametrize(
    ("path", "statement", "call", "home"),
    [
        ("main.py", "from tax import levy", "levy", "tax.py"),
        ("main.py", "from tax import (\n    other,  # a, b\n    levy,\n)", "levy", "tax.py"),
        ("main.py", "from tax import levy as charge", "charge", "tax.py"),
        ("main.py", "from tax import *", "levy", "tax.py"),
        ("main.py", "import tax", "tax.levy", "tax.py"),
        ("main.py", "import shop.tax as t", "t.levy", "shop/tax.py"),
        ("main.py", "from shop import tax", "tax.levy", "shop/tax.py"),
        ("main.py", "if TYPE_CHECKING:\n    from tax import levy", "levy", "tax.pyi"),
        ("shop/main.py", "from .tax import levy", "levy", "shop/tax/__init__.py"),
        ("shop/cart/main.py", "from .. import tax", "tax.levy", "shop/tax.py"),
        ("tests/main.py", "from shop.tax import levy", "levy", "src/shop/tax.py"),
        ("main.ts", "import { levy } from './tax';", "levy", "tax.ts"),
        ("main.ts", 'import {\n  levy as charge,\n} from "./tax.js"', "charge", "tax.ts"),
        ("main.tsx", "import * as tax from './tax'", "tax.levy", "tax/index.tsx"),
        ("src/a/main.ts", "import { levy } from '@/lib/tax'", "levy", "src/lib/tax.ts"),
        ("a/main.js", "const { levy } = require('../tax')", "levy", "tax.js"),
    ],
)
async def test_each_way_to_import(tree, path, statement, call, home):
    signature = PYTHON if ".py" in path else SCRIPT
    tree.write({home: f"{signature}\n    return 0\n"})
    assert f"{home}: {signature}\n" in await tree.context(f"{statement}\n\nx = {call}(▮", path)


async def test_a_name_is_followed_through_re_exports_that_go_round(tree):
    tree.write(
        {
            "shop/__init__.py": "from .loop import *\nfrom .tax import *\n",
            "shop/loop.py": "from shop import *\n",
            "shop/tax.py": PYTHON,
            "lib/index.ts": "export { default as charge } from './tax'\n",
            "lib/tax.ts": "export default function levy(amount) {\n}\n",
        }
    )
    assert f"shop/tax.py: {PYTHON}" in await tree.context("from shop import levy\nlevy(▮")
    script = await tree.context("import { charge } from './lib'\ncharge(▮", "main.ts")
    assert "lib/tax.ts: export default function levy(amount)" in script


async def test_a_class_brings_its_public_members(tree):
    members = (
        "    def __init__(self, owner):\n",
        "    def add(self, item):\n",
        "    def _sum(self):\n",
    )
    tree.write({"cart.py": "class Cart:\n" + "\n        pass\n".join(members)})
    [snippet] = await tree.snippets("from cart import Cart\nx = Cart(▮")
    assert snippet.text == "class Cart:\n" + "".join(members[:2]) + "\n"


async def test_a_file_as_people_save_it_gives_the_same_snippets(tree):
    text, marked = "def levy(\n\tamount,\n):\n\treturn 0", "from tax import levy\nlevy(▮"
    tree.write({"tax.py": text + "\n"})
    clean = await tree.snippets(marked)
    tree.write({"tax.py": "\ufeff" + text.replace("\n", "\r\n")})
    assert await tree.snippets(marked) == clean != ()


async def test_unsaved_text_wins_over_the_disk(tree):
    tree.write({"tax.py": "def levy(saved):\n"})
    context = await tree.context("from tax import levy\nlevy(▮", opened={"tax.py": PYTHON})
    assert context == f"tax.py: {PYTHON}\n"


@pytest.mark.parametrize(
    "statement",
    [
        '"""\nimport tax\n"""',
        "from " + "." * 99 + "tax import levy",
        "from " + "x" * 999 + " import levy",
        "from folder import levy",
        "from main import levy",
    ],
    ids=["in a docstring", "above the root", "too long", "a folder", "itself"],
)
async def test_an_import_that_leads_nowhere_leaves_the_others(tree, statement):
    tree.write({"folder.py/a": "", "main.py": "def levy(saved):\n", "rates.py": "RATE = 2\n"})
    context = await tree.context(f"{statement}\nfrom rates import RATE\nlevy(RATE▮")
    assert context == "rates.py: RATE = 2\n"


GO_MODULE = {"go.mod": "module example.org/shop/v2\n"}
CRATE = {"Cargo.toml": '[package]\nname = "my-shop"\n', "src/lib.rs": "pub mod tax;\n"}
GO, RUST, JAVA = (
    "func Levy(amount int) int {",
    "pub fn levy(n: u32) {",
    "  static int levy(int n) {",
)
PATHS = '{ // aliases\n"compilerOptions": {"paths": {"#lib/*": ["./code/*"],},},}'


@pytest.mark.parametrize(
    ("path", "marked", "home", "text", "others"),
    [
        ("a.go", "package a\nfunc f() {\n\tLevy(▮\n}", "b.go", f"package a\n{GO}\n}}", {}),
        (
            "cmd/a.go",
            'package main\nimport t "example.org/shop/v2/tax"\nfunc f() {\n\tt.Levy(▮\n}',
            "tax/b.go",
            f"package tax\n{GO}\n}}",
            GO_MODULE,
        ),
        *(
            (path, f"use {use};\nfn f() {{\n    {call}(▮\n}}", home, f"\n{RUST}\n}}", CRATE)
            for path, use, call, home in [
                ("src/a.rs", "crate::tax::levy", "levy", "src/tax.rs"),
                ("src/a/b.rs", "super::super::{tax::{self, X}}", "tax::levy", "src/tax/mod.rs"),
                ("tests/a.rs", "my_shop::tax::{levy as charge}", "charge", "src/tax.rs"),
            ]
        ),
        *(
            (path, f"package {own}\nclass A {{ void f() {{\n  {call}(▮\n}} }}", home, text, {})
            for home in ["src/main/java/org/shop/Tax.java"]
            for text in [f"package org.shop; class Tax {{\n{JAVA}\n}} }}"]
            for path, own, call in [
                ("src/test/java/org/shop/A.java", "org.shop;", "Tax.levy"),
                ("src/main/java/org/A.java", "org; import org.shop.*;", "Tax.levy"),
                ("src/main/java/org/A.java", "org; import static org.shop.Tax.levy;", "levy"),
                ("web/src/A.java", "web; import org.shop.Tax;", "Tax.levy"),
            ]
        ),
        *(
            (path, f"#include {name}\nvoid f() {{\n  levy(▮\n}}", home, "\nint *levy(int n);\n", {})
            for path, name, home in [
                ("src/a.c", '"tax.h"', "src/tax.h"),
                ("src/a.cpp", "<shop/tax.h>", "include/shop/tax.h"),
                ("src/a.c", "<tax.h>", "third/party/tax.h"),
            ]
        ),
        (
            "web/a.ts",
            "import { levy } from '#lib/tax'\nlevy(▮",
            "code/tax.ts",
            f"\n{SCRIPT}\n}}",
            {"web/tsconfig.json": '{"extends": "../base"}', "base.json": PATHS},
        ),
    ],
)
async def test_each_language_finds_names_in_its_own_way(tree, path, marked, home, text, others):
    tree.write({home: text, **others})
    tree.index()
    signature = text.split("\n")[1]
    assert f"{home}: {signature}\n" in await tree.context(marked, path, sources=["imports"])


async def test_an_installed_package_lends_its_signatures_alone(tree):
    module = (
        "open('ran', 'w')\nRATE: int = 'canary'\nclass Client:\n    host = 'canary'\n"
        "    def fetch(self, url): return 'canary'\n"
    )
    packages = ".venv/lib/python3.12/site-packages"
    tree.write({".gitignore": ".venv", ".venv/pyvenv.cfg": "", f"{packages}/web/api.py": module})
    tree.write({f"{packages}/web/__init__.py": "from web.api import *\n"})
    tree.index()
    context = await tree.context("from web import Client, RATE\nClient().▮")
    assert "web/api.py:     def fetch(self, url):\n" in context
    assert "web/api.py: RATE: int\n" in context
    assert "canary" not in context
    assert not list(tree.root.rglob("ran"))
    assert b"fetch" not in b"".join(it.read_bytes() for it in tree.indexes.iterdir())


@pytest.mark.parametrize(
    ("path", "marked", "files", "line"),
    [
        (
            "tests/test_tax.py",
            "def test_levy_rounds_down():\n    assert ▮",
            {"tax.py": "def levy(n):\n    return n // 5\n"},
            "return n // 5",
        ),
        (
            "a_test.go",
            "package a\nfunc TestLevyIsZero(t *testing.T) {\n\tgot := ▮\n}",
            {"a.go": "package a\nfunc levy(n int) int {\n\treturn n / 5\n}\n"},
            "return n / 5",
        ),
    ],
)
async def test_a_test_gets_the_function_that_it_is_about(tree, path, marked, files, line):
    tree.write(files)
    tree.index()
    assert line in await tree.context(marked, path, sources=["imports"])


async def test_modules_that_all_import_each_other_take_bounded_work(tree, monkeypatch):
    stars = "".join(f"from m{n} import *\n" for n in range(100))
    tree.write({f"m{n}.py": f"{stars}def name_{n}(a):\n    pass\n" for n in range(100)})
    entered, enter = [], Resolver._enter
    monkeypatch.setattr(Resolver, "_enter", lambda *it: entered.append(0) or enter(*it))
    await tree.context(f"{stars}nothing(▮")
    assert "def name_0(a)" in await tree.context(f"{stars}name_0(▮")
    assert len(entered) < 100_000
