"""Next edits through the real server, whose model never finishes loading."""

import contextlib

import pytest
import pytest_asyncio

from support.lsp_client import ScriptedEditor, until

pytestmark = pytest.mark.asyncio(loop_scope="module")
TEXT = 'total = 0\nprint("🙂", total)\nprint(total)\n'
FILES = {
    "shop/__init__.py": "",
    "shop/tax.py": "def levy(n):\n    pass\n\nRATE = 1\n\ndef twin():\n    pass\n",
    "shop/other.py": "def twin():\n    pass\n",
    "lib/api.ts": "export function loadRows() {}\nexport const LIMIT = 1;\nfunction hidden() {}\n",
    "lib/page.ts": "export default function Page() {}\nexport function fetch() {}\n",
    "go.mod": "module example.org/shop\n",
    "tax/tax.go": "package tax\n\nfunc Levy() {}\n",
    "Cargo.toml": "",
    "src/tax.rs": "pub struct Toll;\n",
    "java/org/shop/Cart.java": "package org.shop;\n\npublic class Cart {}\n",
}


class Editor(ScriptedEditor):
    def show(self, name, text=TEXT):
        self.open(uri := (self.root / name).as_uri(), text, "")
        return uri

    def rename(self, name):
        self.edit(uri := self.show(name), "amount", (0, 0), (0, 5))
        return uri

    def change(self, uri, *changes):
        document = {"uri": uri, "version": 99}
        self.protocol.notify(
            "textDocument/didChange", {"textDocument": document, "contentChanges": changes}
        )


@contextlib.asynccontextmanager
async def serving(folder, **params):
    editor = Editor(folder)
    editor.root = folder.resolve() / "project"
    for name, text in FILES.items():
        (editor.root / name).parent.mkdir(parents=True, exist_ok=True)
        (editor.root / name).write_text(text)
    async with editor.serving("--model", "endless", rootUri=editor.root.as_uri(), **params):
        yield editor
    assert not editor.stderr


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def editor(tmp_path_factory):
    capabilities = {"textDocument": {"inlineCompletion": {}}}  # and so UTF-16
    async with serving(tmp_path_factory.mktemp("edits"), capabilities=capabilities) as editor:
        await until(lambda: any("index" in it for it in editor.statuses))
        await until(lambda: "index" not in editor.statuses[-1])
        yield editor


def span(row, start, end):
    return {"start": {"line": row, "character": start}, "end": {"line": row, "character": end}}


@pytest.mark.parametrize("text", [TEXT, "\ufeff" + TEXT.replace("\n", "\r\n").strip()])
async def test_the_reply_has_copilots_form(editor, text):
    uri, start = editor.show("form.py", text), len(text) - len(text.lstrip("\ufeff"))
    editor.edit(uri, "amount", (0, start), (0, start + 5))
    [edit] = await editor.next_edits(uri, (0, 6))
    assert (edit["text"], edit["range"]) == ("amount", span(1, 12, 17))
    assert edit["textDocument"] == {"uri": uri, "version": editor._version}
    assert (
        await editor.request("workspace/executeCommand", {"command": edit["command"]["command"]})
        is None
    )
    assert await editor.next_edits(uri, (0, 6), version=editor._version - 1) == []


async def test_a_dismissed_offer_does_not_come_back(editor):
    uri = editor.rename("dismissed.py")
    assert await editor.next_edits(uri, (0, 6))
    await editor.request("workspace/executeCommand", {"command": "foretype.dismissEdit"})
    assert await editor.next_edits(uri, (0, 6)) == []
    editor.edit(uri, "1", (0, 10))
    assert [it["range"] for it in await editor.next_edits(uri, (0, 10))] == [span(2, 6, 11)]


@pytest.mark.parametrize("name", [".env.py", "vault/secrets.yaml"])
async def test_a_secret_file_gets_none(editor, name):
    assert await editor.next_edits(editor.rename(name), (0, 6)) == []


async def test_a_reload_teaches_nothing(editor):
    uri = editor.show("reloaded.py")
    (editor.root / "reloaded.py").write_text(TEXT.replace("total", "amount", 1), encoding="utf-8")
    editor.edit(uri, "amount", (0, 0), (0, 5))
    assert await editor.next_edits(uri, (0, 6)) == []


async def test_a_formatter_teaches_nothing_and_several_cursors_do(editor):
    lines = "".join(f"f('{it}', old)\n" for it in "abcd")
    for name, second, count in (("formatted.py", "m", 0), ("cursors.py", "n", 1)):
        uri = editor.show(name, lines)
        editor.change(
            uri, {"range": span(0, 7, 10), "text": "n"}, {"range": span(1, 7, 10), "text": second}
        )
        assert len(await editor.next_edits(uri, (1, 8))) == count
    uri = editor.show("whole.py", "total = 0\nkept = 1\nf( total )\ng(total)\n")
    editor.change(uri, {"text": "amount = 0\nkept = 1\nf(total)\ng(total)\n"})
    assert await editor.next_edits(uri, (0, 6)) == []


@pytest.mark.parametrize(
    ("name", "text", "typed", "expected"),
    [
        ("a.py", '"""Doc."""\n«from shop.tax import levy\n»\n▮', "x = levy(1)", True),
        ("a.py", "import os\nfrom shop.tax import RATE«, levy»\n\n▮", "levy(", True),
        ("a.py", "▮", "twin()", False),
        ("a.py", "«from shop.tax import RATE\n»▮\nimport os\n", "if x == RATE: pass", True),
        ("a.ts", "▮", "fetch(1)", False),
        ("a.ts", "▮", "Page()", False),
        ("a.py", "▮", "print('levy')", False),
        ("a.py", "def f(levy):\n    ▮", "levy()", False),
        (
            "web/a.ts",
            "import x from 'x'\n«import { loadRows } from '../lib/api'\n»▮",
            "loadRows()",
            True,
        ),
        ("a.ts", 'import { LIMIT«, loadRows» } from "./lib/api";\n▮', "loadRows()", True),
        ("a.ts", "▮", "hidden()", False),
        (
            "a.go",
            'package a\n\nimport (\n«\t"example.org/shop/tax"\n»\t"os"\n)\n\nfunc f() {\n\t▮\n}\n',
            "tax.Levy()",
            True,
        ),
        (
            "src/a.rs",
            "use std::io;\n«use crate::tax::Toll;\n»\nfn f() {\n    ▮\n}\n",
            "g(Toll);",
            True,
        ),
        (
            "java/org/A.java",
            "package org;\n«\nimport org.shop.Cart;\n»\nclass A {\n  ▮\n}\n",
            "Cart c;",
            True,
        ),
    ],
)
async def test_the_import_for_a_name_that_has_one_home(editor, name, text, typed, expected):
    head, _, rest = text.partition("«")
    added, _, tail = rest.partition("»")
    *above, last = (head + tail).partition("▮")[0].split("\n")
    uri = editor.show(name, (head + tail).replace("▮", ""))
    editor.edit(uri, typed, (len(above), len(last)))
    edits = await editor.next_edits(uri, (len(above), len(last + typed)))
    column = len(head.rpartition("\n")[2])
    wanted = [(added, span(head.count("\n"), column, column))] * expected
    assert [(it["text"], it["range"]) for it in edits] == wanted


async def test_a_client_with_no_plugin_gets_a_hint_and_a_fix_until_it_is_switched_off(tmp_path):
    capabilities = {
        "textDocument": {"publishDiagnostics": {}, "codeAction": {}},
        "workspace": {"workspaceEdit": {"documentChanges": True}},
    }
    async with serving(tmp_path, capabilities=capabilities) as editor:
        published = []
        editor.on("textDocument/publishDiagnostics", lambda it: published.append(it["diagnostics"]))

        async def fixes(row):
            params = {
                "textDocument": {"uri": uri},
                "range": span(row, 0, 0),
                "context": {"diagnostics": []},
            }
            return await editor.request("textDocument/codeAction", params)

        uri = editor.rename("a.py")
        await until(lambda: published)
        [[hint]] = published
        assert (hint["message"], hint["severity"]) == ("Change total to amount", 4)
        fix, dismissal = await fixes(1)
        assert fix["edit"]["documentChanges"] == [
            {
                "textDocument": {"uri": uri, "version": 1},
                "edits": [{"range": span(1, 12, 17), "newText": "amount"}],
            }
        ]
        assert (dismissal["command"]["command"], await fixes(2)) == ("foretype.dismissEdit", [])
        editor.edit(uri, "amount", (1, 12), (1, 17))
        assert await fixes(1) == []
        await until(lambda: len(published) == 3)
        assert (published[1], published[2][0]["range"]) == ([], span(2, 6, 11))
        settings = {"foretype": {"nextEdits": False}}
        editor.protocol.notify("workspace/didChangeConfiguration", {"settings": settings})
        await until(lambda: published[-1] == [])
        assert await editor.next_edits(uri, (1, 18)) == []
        assert len(editor.backend("made")) == 1


async def test_a_client_that_counts_otherwise_gets_whole_lines_where_that_matters(tmp_path):
    async with serving(tmp_path) as editor:
        [edit] = await editor.next_edits(editor.rename("a.py"), (0, 6))
    assert (edit["text"], edit["range"]["end"]) == (
        'print("🙂", amount)\n',
        {"line": 2, "character": 0},
    )
