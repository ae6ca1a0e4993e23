"""Vim in a terminal, after `foretype setup vim`, with the real server and a scripted model."""

import pytest

from foretype_lsp.installation import vim
from support.ghost_text import GhostText
from support.newcomer import program
from support.terminal import Terminal

VIMRC = """\
set ttimeout ttimeoutlen=100 backspace=indent,eol,start hidden noswapfile laststatus=2
filetype on
inoremap <Tab> [global]
autocmd FileType python inoremap <buffer> <expr> <Tab> '[own]'
function Ticks()
  for _ in range(6)
    for timer in filter(timer_info(), 'v:val.time == 3000')
      call call(timer.callback, [timer.id])
    endfor
  endfor
endfunction
inoremap <F5> <Cmd>call Ticks()<CR>
inoremap <F6> <Cmd>let &l:statusline = 'rows: ' .. winheight(0)<CR>
"""


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    if sentence := program("vim") and vim.too_old():
        pytest.skip(sentence)
    terminal = Terminal(tmp_path_factory.mktemp("vim"))
    (terminal.user.home / ".vimrc").write_text(VIMRC)
    terminal.user.foretype("setup", "vim")
    with terminal.running(program("vim")):
        terminal.see("[No Name]")
        yield terminal
        terminal.type("C-\\", "C-n", ":echo 'errors:' v:errmsg 'none'", "Enter")
        terminal.see("errors:  none")


class TestVim(GhostText):
    DISMISS, PREVIOUS, OWN_TAB = "C-]", ("C-g", "["), "[own]"
    SAVE = ("C-\\", "C-n", ":w", "Enter")
    TO_LAST_ROW, OWN_ROWS = ("C-\\", "C-n", "zbA"), 2

    def visit(self, editor, name):
        editor.type("C-\\", "C-n", f":silent execute 'edit' fnameescape('{name}')", "Enter", "GA")
        editor.see(f"\n{name}  ")
        editor.see("-- INSERT --")

    def test_leaving_insert_mode_and_undo_leave_no_ghost(self, editor, start):
        file = start("total =")
        editor.type(" ")
        editor.see("price")
        editor.type("C-c")
        editor.see_no("price")
        editor.type("A")
        editor.see("price")
        editor.type("Tab", "C-\\", "C-n", "u")
        self.save(editor, file, "total = \n")
        editor.see_no("price")

    def test_vims_own_menu_has_the_keys_while_it_is_open(self, editor, start):
        file = start("pricey = pricier = 1\ntotal =")
        editor.type(" ")
        editor.see("price * count")
        editor.type("p", "C-n")
        editor.see("total = pricey\n")
        editor.type("Tab")
        self.save(editor, file, "pricey = pricier = 1\ntotal = pricey[own]\n")

    def test_a_special_buffer_is_left_alone(self, editor, start):
        start()
        editor.type("C-o", ":setlocal buftype=nofile", "Enter", "total = ", "C-g", "\\")
        editor.see("no suggestions in this buffer")
        assert "price" not in editor.screen()
