"""The Neovim plugin under the user's fingers, against the real server."""

import pytest

from foretype_instruments.client import SERVE
from support.cases import INFILL
from support.neovim import running_editor


@pytest.fixture(scope="module")
def shared_editor(tmp_path_factory):
    with running_editor(tmp_path_factory.mktemp("nvim")) as editor:
        editor.start("größe(a, b)\n")
        yield editor


@pytest.fixture
def editor(shared_editor, request):
    shared_editor.type("<Esc>")
    shared_editor.command("let v:errmsg = '' | set completeopt&")
    shared_editor.edit(f"{abs(hash(request.node.name))}.py", "import os\n")
    yield shared_editor
    assert shared_editor.errors() == ""


@pytest.fixture
def new_editor(tmp_path):
    with running_editor(tmp_path) as editor:
        yield editor


def last_line(editor):
    return editor.text().split("\n")[-1]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_multi_byte_text_is_accepted_and_saved(editor, line_end, mark):
    before = f"{mark}# Café 🙂{line_end}"
    file = editor.edit(f"saved{len(before)}{len(mark)}.py", before)
    editor.type_and_see("oé['🙂'] = ", "größe(a, b)")
    assert editor.records("request")[-1]["prefix"] == "# Café 🙂\né['🙂'] = "
    editor.type("<Tab><Esc>:write<CR>")
    assert file.read_bytes().decode() == f"{before}é['🙂'] = größe(a, b){line_end}"


def test_typing_along_shortens_the_ghost_text_without_the_server(editor):
    editor.type_and_see("ox = ", "größe(a, b)")
    for count, key in enumerate("größe(a", 1):
        editor.type(key)
        assert editor.ghost() == "größe(a, b)"[count:]
    editor.type("<Tab>")
    assert last_line(editor) == "x = größe(a, b)"


@pytest.mark.parametrize(
    ("burst", "line"),
    [
        ("grö<Tab>", "x = größe(a, b)"),
        ("zz<Tab>", "x = zz  "),
        ("<BS><Tab>", "x = "),
        ("<Left><Left><Tab>", "x   = "),
        ("<Esc>A<Tab>", "x =     "),
        ("<C-]><Tab>", "x =     "),
        ("<Cmd>call setline(1, 'import re')<CR><Tab>", "x =     "),
    ],
)
def test_a_tab_right_after_other_keys_never_inserts_stale_text(editor, burst, line):
    editor.type_and_see("ox = ", "größe(a, b)")
    editor.type(burst)
    assert last_line(editor) == line


def test_deleted_text_is_not_offered_back(editor):
    editor.type_and_see("oy = call(, old)<Esc>F,i", "größe(a, b)")
    editor.type("<Del><Del><Del><Del><Del><Tab>")
    assert "old" not in last_line(editor)


def test_typing_along_in_mid_line_prepares_the_cursors_place(editor):
    editor.type("oy = [] + z<Esc>")
    editor.type_and_see("F]i", "größe(a, b)")
    for key in "grö":
        editor.type(key)
        editor.command("sleep 100m")
    warmed = [each["prefix"].rpartition("\n")[2] for each in editor.records("warm")]
    assert "y = [grö" in warmed
    assert not [line for line in warmed if line.startswith("y = [g") and line.endswith("z")]


def test_words_are_accepted_one_at_a_time(editor):
    editor.type_and_see("ox = ", "größe(a, b)")
    for accepted in ["größe", "größe(", "größe(a", "größe(a,", "größe(a, b"]:
        editor.type("<M-Right>")
        assert last_line(editor) == f"x = {accepted}"
        assert accepted + editor.ghost() == "größe(a, b)"


def test_an_accept_is_one_undo_step(editor):
    editor.type_and_see("ox = ", "größe(a, b)")
    editor.type("<Tab> + 1<Esc>")
    for line in ["x = größe(a, b)", "x = ", "import os"]:
        editor.type("u")
        assert last_line(editor) == line


def test_dot_repeats_the_accepted_text(editor):
    editor.type_and_see("ox = ", "größe(a, b)")
    editor.type("<Tab> + 1<Esc>.")
    assert editor.text() == "import os" + "\nx = größe(a, b) + 1" * 2


def test_a_macro_replays_what_it_recorded(editor):
    editor.type("qqox = ")
    editor.command("sleep 200m")
    editor.type("<Tab>1<Esc>q@q")
    assert editor.text() == "import os" + "\nx =     1" * 2


def test_an_auto_closed_bracket_is_not_doubled(editor):
    editor.command("inoremap <buffer> ( ()<C-g>U<Left>")
    editor.type_and_see("ox = ", "größe(a, b)")
    editor.type("größe(")
    assert editor.ghost() == "a, b"
    assert editor.screen(2)[1] == "x = größe(a, b)"
    editor.type("<Tab>")
    assert last_line(editor) == "x = größe(a, b)"


def test_accepting_passes_by_auto_pair_mappings(editor):
    editor.command("inoremap <buffer> ( ()<C-g>U<Left>")
    editor.type_and_see("oprint(", "größe(a, b)")
    editor.type("<Tab>")
    assert last_line(editor) == "print(größe(a, b))"


@pytest.mark.parametrize(
    ("mapping", "result"),
    [
        ("inoremap <Tab> T", "T"),
        ("inoremap <buffer> <Tab> B", "B"),
        ("inoremap <buffer> <expr> <Tab> 6 * 7", "42"),
        (
            "lua vim.keymap.set('i', '<Tab>', function() vim.fn.feedkeys('L', 'i') end, {buf = 0})",
            "L",
        ),
    ],
)
def test_tab_keeps_its_old_meaning(editor, mapping, result):
    editor.command("let g:default_tab = maparg('<Tab>', 'i', 0, 1)")
    editor.command(mapping)
    editor.type_and_see("ox = ", "größe(a, b)")
    editor.type("<Tab>")
    editor.type_and_see("<CR>y = ", "größe(a, b)")
    editor.type("z<Tab><Esc>o<Tab>")
    editor.command("call mapset(g:default_tab)")
    assert editor.text() == f"import os\nx = größe(a, b)\ny = z{result}\n{result}"


def test_tab_still_jumps_in_a_snippet(editor):
    editor.type_and_see("o<Cmd>lua vim.snippet.expand('f($1, $2)')<CR>", "größe(a, b)")
    editor.type("1<Tab>2")
    assert last_line(editor) == "f(1, 2)"


def test_a_dismissed_suggestion_stays_away_until_asked_for(editor):
    editor.type_and_see("ox = ", "größe(a, b)")
    editor.type("<C-]>")
    editor.command("doautocmd CursorMovedI | sleep 100m")
    assert editor.ghost() == ""
    editor.type_and_see("<M-\\>", "größe(a, b)")


def test_the_popup_menu_wins_once_an_item_is_selected(editor):
    editor.command("set completeopt=menuone,noselect")
    editor.type_and_see("ox = ", "größe(a, b)")
    editor.type_and_see("<Cmd>call complete(5, ['gr', 'other'])<CR>", "größe(a, b)")
    editor.type_and_see("<C-n>", "")
    editor.type_and_see("<C-p>", "größe(a, b)")
    assert editor.nvim.funcs.pumvisible()
    editor.type("<Tab>")
    assert last_line(editor) == "x = größe(a, b)"
    assert not editor.nvim.funcs.pumvisible()


@pytest.mark.parametrize("keys", ["<Esc>", "<C-c>", "<Left>"])
def test_a_request_that_is_no_longer_wanted_is_cancelled(editor, keys):
    name = keys.strip("<>")[-1] + str(len(keys))
    prefix = f"import os\n{name} = HANG"
    editor.type(f"o{name} = HANG")
    editor.wait_for(lambda: prefix in [it["prefix"] for it in editor.records("request")])
    editor.type(keys)
    editor.wait_for(lambda: prefix in editor.records("ended"))


def test_a_late_reply_is_not_shown(editor):
    editor.type_and_see("ox = ", "größe(a, b)")
    # The reply arrives during the sleep, after a key that has raised no event yet.
    editor.type("<C-]><M-\\>z<Cmd>sleep 300m<CR><Tab>")
    editor.wait_for(lambda: last_line(editor), "x = z   ")


def test_several_lines_with_tabs_in_a_crlf_file(new_editor):
    editor = new_editor
    file = editor.edit("a.c", "int f() {\r\n\tgo();\r\n}\r\n")
    editor.command("set tabstop=4")
    editor.start("if (a) {\n\t\tb();\n\t}\n")
    editor.type_and_see("jo", "if (a) {\n        b();\n    }")
    assert editor.screen(6)[2:] == ["    if (a) {", "        b();", "    }", "}"]
    editor.type("<M-Down>")
    assert editor.ghost() == "\n        b();\n    }"
    editor.type("<M-Down>")
    assert editor.ghost() == "\n    }"
    editor.type("<Tab><Esc>:write<CR>")
    assert file.read_bytes() == b"int f() {\r\n\tgo();\r\n\tif (a) {\r\n\t\tb();\r\n\t}\r\n}\r\n"


def test_several_lines_before_a_closer_look_as_they_will_be(new_editor):
    editor = new_editor
    editor.edit("a.py", "x = f()\n")
    editor.start("[\n    1,\n])\n")
    editor.type_and_see("$i", "[\n    1,\n])")
    assert editor.screen(3) == ["x = f([", "    1,", "])"]
    editor.type("<Tab>")
    assert editor.text() == "x = f([\n    1,\n])"
    editor.type("<Esc>u")
    assert editor.text() == "x = f()"


def test_a_suggestion_goes_past_the_closers(new_editor):
    editor, answer = new_editor, ' load, f(é) } from "./api";'
    editor.edit("a.txt")
    editor.command("inoremap { {}<C-g>U<Left>")
    editor.command("inoremap ( ()<C-g>U<Left>")
    editor.command("inoremap <expr> } getline('.')[col('.') - 1] == '}' ? '<Right>' : '}'")
    editor.start(answer + "\n")
    line = "import {" + answer

    editor.type_and_see("iimport {", answer)
    assert editor.screen(1) == [line]
    editor.type("<Tab>")
    assert editor.text() == line
    editor.type("<Esc>u")
    assert editor.text() == "import {}"

    editor.type_and_see("ccimport {", answer)
    for accepted in [" load}", " load,}", " load, f}", " load, f(}", " load, f(é}", " load, f(é)}"]:
        editor.type("<M-Right>")
        assert (editor.text(), editor.screen(1)) == ("import {" + accepted, [line])
    editor.type("<M-Right>")
    assert editor.text() == "import { load, f(é) }"

    editor.type_and_see("<Esc>ccimport {", answer)
    editor.type(" load, f(")
    assert (editor.text(), editor.screen(1)) == ("import { load, f()}", [line])
    editor.type("é<Right> }<Tab>")
    assert editor.text() == line

    editor.type_and_see("<Esc>ccimport {", answer)
    editor.type("<Cmd>call setline(1, 'import {} // keep')<CR><Tab>")
    assert editor.text().endswith("} // keep")


def test_other_suggestions_are_asked_for_once_and_go_round(new_editor):
    editor = new_editor
    editor.edit("a.py")
    editor.start()
    editor.type_and_see("ix = ", "answer()")
    assert len(editor.records("request")) == 1
    for key, ghost, note in [
        ("]", "second()", "2/2"),
        ("[", "answer()", "1/2"),
        ("[", "third()", "1/3"),
        ("[", "second()", "3/3"),
    ]:
        editor.type_and_see(f"<M-{key}>", ghost)
        assert editor.note() == note
    editor.type_and_see("se", "cond()")
    editor.type("<Tab>")
    assert editor.text() == "x = second()"
    assert [it["prefix"] for it in editor.records("request")].count("x = ") == 3


@pytest.mark.parametrize(
    ("key", "line", "ghost"),
    [
        ("<Tab>", "x = imgröße(a, b)", ""),
        ("<M-Right>", "x = imgröße", "(a, b)"),
        ("<M-Down>", "x = imgröße(a, b)", ""),
        ("<C-]>", "x = im", ""),
        ("<M-]>", "x = im", "second()"),
        ("<M-[>", "x = im", "second()"),
        ("<C-]><M-\\>", "x = im", "größe(a, b)"),
    ],
)
def test_each_key_works_in_one_press_with_the_popup_open(editor, key, line, ghost):
    editor.command("set completeopt=menuone,noselect")
    editor.type_and_see("ox = im<C-n>", "größe(a, b)")
    assert editor.nvim.funcs.pumvisible()
    editor.type(key)
    assert last_line(editor) == line
    if ghost or key == "<C-]>":
        editor.wait_for(editor.ghost, ghost)


def test_by_hand_shows_that_it_waits_and_why_nothing_came(editor):
    editor.type("oHANG<M-\\>")
    editor.wait_for(
        lambda: editor.lua("return require('foretype').statusline()"), "Foretype waiting"
    )
    assert editor.screen(2)[1] == "HANG  waiting…"
    editor.type("<C-]>")
    assert editor.note() == ""
    editor.wait_for(lambda: editor.status().get("waiting"), None)
    editor.type("<M-\\> FAIL")
    editor.wait_for(editor.note, "")
    editor.type("<M-\\>")
    editor.wait_for(editor.note, "There is too little memory.")
    editor.type("<Left>")
    assert editor.note() == ""


def test_alt_arrows_move_when_nothing_shows(editor):
    editor.type("i<M-Right>X<M-Down>Y")
    assert editor.text() == "import XYos"


def test_lines_below_the_window_are_counted(new_editor):
    editor = new_editor
    editor.edit("a.py", "a = 1\n" * 50 + "def f():\n")
    editor.start("x = 1\n    y = 2\n    z = 3\n    return z\n")
    editor.type("Gzbo")
    editor.wait_for(editor.note, "+3 more lines")
    assert any(row.endswith("+3 more lines") for row in editor.screen(23))
    editor.type("<C-x><C-e>")
    editor.wait_for(editor.note, "+2 more lines")


# Stand-ins with each plugin's own events, which map Tab as it does: as Insert mode starts.
MENUS = {
    "blink.cmp": """function tell(is_open)
        local pattern = is_open and 'BlinkCmpMenuOpen' or 'BlinkCmpMenuClose'
        vim.api.nvim_exec_autocmds('User', { pattern = pattern })
      end""",
    "nvim-cmp": """local listeners = {}
      package.loaded.cmp = { event = { on = function(_, name, call) listeners[name] = call end } }
      function tell(is_open) listeners[is_open and 'menu_opened' or 'menu_closed']({}) end""",
}


@pytest.mark.parametrize("plugin", MENUS)
def test_a_completion_plugin_keeps_tab_while_its_menu_is_open(new_editor, plugin):
    editor = new_editor
    editor.edit("a.py")
    editor.start()
    editor.lua(MENUS[plugin])
    editor.command("autocmd InsertEnter * inoremap <buffer> <Tab> <Cmd>let g:tabs += 1<CR>")
    editor.command("let g:tabs = 0")
    editor.type_and_see("ix = ", "answer()")
    editor.type("<Cmd>lua tell(true)<CR><Tab>")
    editor.wait_for(editor.ghost, "")
    editor.type("<Tab>")
    assert (editor.nvim.vars["tabs"], editor.text()) == (2, "x = ")
    editor.type_and_see("<Cmd>lua tell(false)<CR>", "answer()")
    editor.type("<Tab>")
    assert (editor.nvim.vars["tabs"], editor.text()) == (2, "x = answer()")


def test_real_weights(new_editor, smollm2):
    editor = new_editor
    before = "class Point:\n    def __init__(self, x, height):\n        self.x = x\n"
    file = editor.edit("point.py", before)
    editor.start(cmd=list(SERVE), model=str(smollm2), settings={"deadline": 0, "threads": 1})
    # Long enough to show as a first part, however unsure the model is of the line's end.
    editor.type_and_see("Goself.height", " = height")
    editor.type("<Tab><Esc>:write<CR>")
    assert file.read_text() == before + "        self.height = height\n"


def test_granite_fills_in_the_middle_with_the_default_threshold(new_editor, granite):
    editor = new_editor
    file = editor.edit("report.py", INFILL.before + INFILL.after)
    editor.start(cmd=list(SERVE), model="granite-350m", settings={"deadline": 0, "threads": 1})
    row = INFILL.before.count("\n") + 1
    editor.type_and_see(f"{row}GA{INFILL.typed}", INFILL.shown)
    editor.type("<Tab><Esc>:write<CR>")
    assert file.read_text() == INFILL.filled
