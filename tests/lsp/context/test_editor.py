"""Context, secrets, notebooks and the popup, through the real server on stdio."""

import asyncio
import json
from types import SimpleNamespace

import pytest
import pytest_asyncio

from support.lsp_client import ANSWER, ScriptedEditor

pytestmark = pytest.mark.asyncio(loop_scope="module")
LINE = "ledger.post_entry(account, cents)\n"
ASKING = "x = ledger.po"


class Editor(ScriptedEditor):
    def __init__(self, folder):
        super().__init__(folder)
        self.root = folder.resolve() / "project"
        self.root.mkdir()
        self.opened = []

    def uri(self, path):
        return path if ":" in path else (self.root / path).as_uri()

    def show(self, path, text, language="python"):
        self.opened.append(path)
        self.open(self.uri(path), text, language)

    def close(self, path):
        self.protocol.notify("textDocument/didClose", {"textDocument": {"uri": self.uri(path)}})

    async def prompt(self, path, line=0, *, invoked=True):
        """What the model is asked for the end of a line."""
        asked = len(self.backend("request"))
        await self.inline_completion(self.uri(path), (line, 999), invoked=invoked)
        return SimpleNamespace(**self.backend("request")[asked])

    async def snippets(self, path, expected, line=0):
        """Rest the cursor there until idle time has caught up with the index."""
        wanted = [{"path": path, "text": f"{text}\n"} for path, text in expected]
        earlier = len(self.backend("warm"))
        for _ in range(300):
            self.rest_cursor(self.uri(path), (line, 999))
            await asyncio.sleep(0.1)
            found = [seen["snippets"] for seen in self.backend("warm")[earlier:][-1:]]
            if found == [wanted]:
                break
        assert found == [wanted]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def server(tmp_path_factory):
    editor = Editor(tmp_path_factory.mktemp("server"))
    flags = "--deadline", "0", "--threshold", "0.1", "--secret-files", "vault/"
    async with editor.serving(*flags, rootUri=editor.root.as_uri()):
        await editor.ready()
        yield editor
    assert not editor.stderr.replace("A stray print must not reach the protocol.", "").strip()


@pytest.fixture
def editor(server):
    yield server
    while server.opened:
        server.close(server.opened.pop())
    assert "canary" not in json.dumps([*map(server.backend, ("request", "warm")), server.statuses])


async def test_an_open_file_is_context_as_it_now_stands_until_it_closes(editor):
    editor.show("lib/b.py", LINE.replace("\n", "\r\n"))
    editor.show("a.py", ASKING)
    await editor.snippets("a.py", [("lib/b.py", LINE)])
    editor.edit(editor.uri("lib/b.py"), "euros", (0, 27), (0, 32))
    assert "cents" not in str((await editor.prompt("a.py", invoked=False)).snippets)
    await editor.snippets("a.py", [("lib/b.py", LINE.replace("cents", "euros"))])
    editor.close("lib/b.py")
    assert (await editor.prompt("a.py")).snippets == []


async def test_an_import_is_followed_on_disk(editor):
    (editor.root / "books.py").write_text("def ledger(year):\n    pass\n")
    editor.show("imports.py", "from books import ledger\nx = ledger(")
    [snippet] = (await editor.prompt("imports.py", 1)).snippets
    assert snippet == {"path": "books.py", "text": "def ledger(year):\n\n"}


async def test_edits_back_and_forth_bring_each_line_once(editor):
    editor.show("first.py", LINE)
    editor.show("second.py", "")
    for path, text in (("first.py", "\n"), ("second.py", ASKING), ("first.py", "\n")):
        editor.edit(editor.uri(path), text, (0, 0))
    await editor.snippets("second.py", [("first.py", LINE)])


async def test_unsaved_buffers_are_context_for_each_other(editor):
    editor.show("untitled:Untitled-1", LINE)
    editor.show("untitled:Untitled-2", ASKING)
    await editor.snippets("untitled:Untitled-2", [("", LINE)])


async def test_two_spellings_of_a_windows_path_are_one_file(editor):
    editor.show("file:///c%3A/p/a.py", LINE)
    editor.show("file:///C:/p/a.py", ASKING)
    prompt = await editor.prompt("file:///c%3A/p/a.py")
    assert (prompt.path, prompt.prefix, prompt.snippets) == ("a.py", ASKING, [])


@pytest.mark.parametrize("path", [".env", "vault/a.py", "git:/p/.env?HEAD", "link.py"])
async def test_a_secret_file_gets_no_suggestion_and_is_no_context(editor, tmp_path, path):
    if path == "link.py":
        try:
            (editor.root / path).symlink_to(tmp_path / ".env")
        except OSError:
            pytest.skip("this account may not make symbolic links")
    editor.show(path, "ledger.post_key = 'canary'\nx = ")
    for invoked in (True, False):
        assert await editor.inline_completion(editor.uri(path), (1, 4), invoked=invoked) == []
        assert "secrets" in editor.statuses[-1]["reason"]
    editor.show("b.py", LINE)
    editor.show("a.py", ASKING)
    await editor.snippets("a.py", [("b.py", LINE)])


async def test_a_pattern_added_later_takes_back_a_chosen_snippet(editor):
    editor.show("later.py", LINE)
    editor.show("a.py", ASKING)
    await editor.snippets("a.py", [("later.py", LINE)])
    settings = {"foretype": {"secretFiles": ["later.py"]}}
    editor.protocol.notify("workspace/didChangeConfiguration", {"settings": settings})
    await editor.snippets("a.py", [])


async def test_earlier_cells_of_the_same_language_are_the_prefix(editor):
    notebook = {"uri": editor.uri("n.ipynb"), "version": 0}

    def notify(event, **params):
        editor.protocol.notify(
            f"notebookDocument/{event}", {"notebookDocument": notebook, **params}
        )

    def cell(name, text, language="python"):
        return {"uri": f"cell:{name}", "languageId": language, "version": 0, "text": text}

    def listed(*cells):
        return [{"kind": 2, "document": it["uri"]} for it in cells]

    cells = cell(1, "rate = 2"), cell(2, "Prose", "markdown"), cell(3, "ra"), cell(4, "late = 1")
    whole = {**notebook, "notebookType": "jupyter-notebook", "cells": listed(*cells)}
    notify("didOpen", notebookDocument=whole, cellTextDocuments=cells)
    prompt = await editor.prompt("cell:3")
    assert (prompt.path, prompt.prefix, prompt.suffix) == ("n.ipynb", "rate = 2\nra", "")
    [item] = await editor.inline_completion("cell:3", (0, 2), invoked=True)
    assert item["range"]["start"] == {"line": 0, "character": 2}

    new = cell(5, "import math\r\n")
    splice = {"start": 1, "deleteCount": 1, "cells": listed(new)}
    structure = {"array": splice, "didOpen": [new], "didClose": [{"uri": "cell:2"}]}
    edit = {"document": {"uri": "cell:1", "version": 1}, "changes": [{"text": "rate = 3"}]}
    notify("didChange", change={"cells": {"structure": structure, "textContent": [edit]}})
    assert (await editor.prompt("cell:3")).prefix == "rate = 3\nimport math\nra"

    notify("didClose", cellTextDocuments=[])
    assert await editor.inline_completion("cell:3", (0, 2)) == []
    assert "not opened" in editor.statuses[-1]["reason"]


async def test_cells_that_come_as_plain_documents(editor):
    first, second = (f"vscode-notebook-cell:/p/n.ipynb#W{n}sZmlsZQ%3D%3D" for n in (0, 1))
    editor.show(first, "rate = 2")
    editor.show(second, "ra")
    assert (await editor.prompt(second)).prefix == "rate = 2\nra"
    editor.close(first)
    assert (await editor.prompt(second)).prefix == "ra"


async def test_a_suggestion_extends_the_item_selected_in_the_popup(editor):
    editor.show("popup.py", "x = é.to")
    span = {"start": {"line": 0, "character": 6}, "end": {"line": 0, "character": 8}}

    def ask(text):
        context = {"triggerKind": 2, "selectedCompletionInfo": {"range": span, "text": text}}
        place = {"textDocument": {"uri": editor.uri("popup.py")}, "position": span["end"]}
        return editor.request("textDocument/inlineCompletion", {**place, "context": context})

    assert await ask("total_") == [{"insertText": f"total_{ANSWER}", "range": span}]
    assert editor.backend("request")[-1]["prefix"] == "x = é.total_"
    assert await ask("get_total") == []
    assert "popup" in editor.statuses[-1]["reason"]
