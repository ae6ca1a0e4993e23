"""Next edits in a real Neovim."""

import pytest

from support.neovim import running_editor

TEXT = """\
def report(orders):
    total = 0
    for order in orders:
        total += order.total
    print("Σ total", total)
{gap}    log(total)
    return total
""".format(gap="    step()\n" * 60)
RENAMED = (
    TEXT.replace("total", "amount").replace("r.amount", "r.total").replace("Σ amount", "Σ total")
)


@pytest.fixture(scope="module")
def shared_editor(tmp_path_factory):
    with running_editor(tmp_path_factory.mktemp("nvim")) as editor:
        editor.start("")
        yield editor


@pytest.fixture
def editor(shared_editor, request):
    shared_editor.type("<Esc>")
    open_file(shared_editor, f"{abs(hash(request.node.name))}.py", TEXT)
    yield shared_editor
    assert shared_editor.errors() == ""


def open_file(editor, name, text):
    """Keys that come before the server has the file are no edit to it."""
    editor.edit(name, text)
    editor.wait_for(lambda: name in [it["path"] for it in editor.records("warm")])


def labels(editor):
    namespace = editor.nvim.api.create_namespace("foretype.next_edit")
    marks = editor.nvim.api.buf_get_extmarks(0, namespace, 0, -1, {"details": True})
    return sorted(it["virt_text"][0][0].strip() for *_, it in marks if "virt_text" in it)


def see(editor, hint):
    editor.wait_for(lambda: labels(editor), [hint, "amount"] if hint else [])


@pytest.mark.parametrize("leave", ["", "<Esc>"])
def test_a_variable_is_renamed_in_five_places_by_typing_it_once(editor, leave):
    editor.type(f"2G^cwamoi<BS>unt{leave}")
    for line in (4, 5, 66, 67):
        see(editor, f"Tab jumps ↓ line {line}")
        editor.type("<Tab>")
        see(editor, "Tab applies")
        if line == 5:
            assert editor.screen(5)[4] == '    print("Σ total", totalamount)   Tab applies'
        editor.type("<Tab>")
    assert editor.text() + "\n" == RENAMED
    editor.type("<Esc>u")
    assert editor.text() + "\n" == RENAMED.replace("return amount", "return total")


def test_escape_dismisses_and_tab_is_the_editors_again(editor):
    editor.type("2G^cwamount<Esc>")
    see(editor, "Tab jumps ↓ line 4")
    editor.type("<Esc>")
    see(editor, "")
    editor.type("a<Tab>")
    assert editor.text().split("\n")[1].split("=")[0].rstrip(" \t") == "    amount"
    assert editor.text().split("\n")[1] != "    amount = 0"


def test_an_offer_for_older_text_is_not_applied(editor):
    editor.type("2G^cwamount")
    see(editor, "Tab jumps ↓ line 4")
    editor.type("<Tab>")
    see(editor, "Tab applies")
    editor.type("x<Tab>")
    assert "amount" not in editor.text().split("\n")[3]


def test_ghost_text_wins(tmp_path):
    with running_editor(tmp_path) as editor:
        editor.start("_due")
        open_file(editor, "a.py", "total = 0\nprint(total)\n")
        editor.type_and_see("cwamount", "_due")
        editor.lua("vim.wait(600)")  # longer than the plugin rests before it asks
        assert labels(editor) == []
        editor.type("<Tab><Esc>")
        editor.wait_for(lambda: labels(editor), ["Tab jumps ↓ line 2", "amount_due"])


def test_an_accepted_name_brings_its_one_import(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "tax.py").write_text("def levy():\n    return 2\n")
    with running_editor(tmp_path) as editor:
        editor.start("levy()\n")
        open_file(editor, "a.py", "import os\n\nx = 1\n")
        editor.wait_for(lambda: editor.status().get("index", {}).get("state"), "ready")
        editor.type_and_see("Goy = ", "levy()")
        editor.type("<Tab>")
        editor.wait_for(lambda: "Tab imports: from tax import levy" in labels(editor))
        editor.type("<Tab>!")
        assert editor.text() == "import os\nfrom tax import levy\n\nx = 1\ny = levy()!"
