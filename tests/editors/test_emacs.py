"""Emacs in a terminal, after `foretype setup emacs`, with the real server and a scripted model."""

import pytest

from foretype_lsp.installation import emacs
from support.ghost_text import GhostText
from support.newcomer import program
from support.terminal import Terminal

INIT = """\
;; -*- lexical-binding: t -*-
(setq inhibit-startup-screen t make-backup-files nil python-indent-guess-indent-offset nil
      native-comp-jit-compilation nil native-comp-deferred-compilation nil)
(electric-indent-mode -1)
(global-set-key (kbd "TAB") (lambda () (interactive) (insert "[own]")))
(global-set-key (kbd "C-c p") 'foretype-previous)
(global-set-key [f5] (lambda () (interactive)
  (dotimes (_ 6) (timer-event-handler foretype--pulse))))
(global-set-key [f6] (lambda () (interactive) (message "rows: %d" (window-body-height))))
(global-set-key (kbd "C-c t") (lambda () (interactive) (run-at-time 0 nil (lambda ()
  (save-excursion (goto-char 1) (insert "# timer\\n"))))))
"""


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    if sentence := program("emacs") and emacs.too_old():
        pytest.skip(sentence)
    terminal = Terminal(tmp_path_factory.mktemp("emacs"))
    (terminal.user.home / ".emacs").write_text(INIT)
    terminal.user.foretype("setup", "emacs")
    with terminal.running(program("emacs"), "-nw"):
        terminal.see("*scratch*")
        yield terminal
        terminal.type("C-x", "b", "*Messages*", "Enter", "M-x", "how-many", "Enter")
        terminal.type("Foretype: (\\|Error ", "Enter")
        terminal.see("0 occurrences")


class TestEmacs(GhostText):
    DISMISS, PREVIOUS, OWN_TAB, SAVE = "C-g", ("C-c", "p"), "[own]", ("C-x", "C-s")
    TO_LAST_ROW, OWN_ROWS = ("C-u", "-1", "C-l"), 3

    def visit(self, editor, name):
        editor.type("C-x", "C-f", name, "Enter", "M->", "C-b")
        editor.see(f"  {name}  ")

    def test_a_change_that_no_key_made_ends_the_suggestion(self, editor, start):
        file = start("total =")
        editor.type(" ")
        editor.see("price")
        editor.type("C-c", "t")
        editor.see("# timer\ntotal =\n")
        editor.type("Tab")
        self.save(editor, file, "# timer\ntotal = [own]\n")

    def test_a_buffer_without_a_file_is_left_alone(self, editor):
        editor.type(
            "C-x", "b", "*scratch*", "Enter", "total = ", "M-x", "foretype-suggest", "Enter"
        )
        editor.see("no suggestions in this buffer")
        assert "price" not in editor.screen()
