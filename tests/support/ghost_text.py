"""What ghost text does in every terminal editor. One editor serves a class, a file each test."""

import os
import signal

import pytest


class GhostText:
    """A subclass has the fixture `editor`, and the keys that differ."""

    DISMISS = PREVIOUS = SAVE = OWN_TAB = None

    def visit(self, editor, name):
        """Open the file, ready to type at the end of its last line."""
        raise NotImplementedError

    @pytest.fixture
    def start(self, editor, request):
        def start(text="", name=f"{request.node.name[5:25]}.py"):
            (file := editor.user.home / name).write_bytes(f"{text}\n".encode())
            self.visit(editor, name)
            return file

        if not editor.records("prefix"):  # the first test waits for the server
            start("total =", "first.py")
            editor.type(" ")
            editor.see("price")
        return start

    def save(self, editor, file, text):
        editor.type(*self.SAVE)
        editor.see_saved(file, text)

    def test_tab_accepts_what_is_left_after_typing_along(self, editor, start):
        file = start()
        editor.type("total = ")
        editor.see("total = price * count\n")
        editor.see_cursor(8)
        editor.type("pr")
        editor.see_cursor(10)
        editor.see("total = price * count\n")
        editor.type("Tab", "Tab")
        self.save(editor, file, f"total = price * count{self.OWN_TAB}\n")

    def test_inside_a_line(self, editor, start):
        file = start("f()")
        editor.type("Left", "total = ")
        editor.see("f(total = price * count)")
        editor.see_cursor(10)
        editor.type("Tab")
        self.save(editor, file, "f(total = price * count)\n")

    def test_a_line_and_a_word_of_a_block(self, editor, start):
        file = start("def area()")
        editor.type(":", "M-\\")
        editor.see("def area():\n    side = 2\n    return side\n")
        editor.see_no("Waiting")
        editor.type("M-Down", "M-Right", "!")
        editor.see_no("return side")
        self.save(editor, file, "def area():\n    side = 2\n    return!\n")

    def test_stale_or_dismissed_text_is_not_accepted(self, editor, start):
        file = start()
        editor.type("total = ")
        editor.see("price * count")
        editor.type("x", "Tab", "Enter", "total = ")
        editor.see(f"x{self.OWN_TAB}\ntotal = price * count")
        editor.type(self.DISMISS)
        editor.see_no("price")
        editor.type("Tab")
        self.save(editor, file, f"total = x{self.OWN_TAB}\ntotal = {self.OWN_TAB}\n")

    def test_asking_by_hand_shows_the_wait_and_the_reason(self, editor, start):
        start("slow =")
        editor.type(" ", "M-\\")
        editor.see("Foretype: Waiting")
        (editor.folder / "go").touch()
        editor.see("slow = late")
        editor.see_no("Waiting")
        start("key =", ".env")
        editor.type(" ", "M-\\")
        editor.see("secret")

    def test_other_suggestions(self, editor, start):
        file = start("pick =")
        editor.type(" ")
        editor.see("pick = first")
        editor.type("M-]")
        editor.see("pick = second")
        editor.type(*self.PREVIOUS)
        editor.see("pick = first")
        editor.type("M-]", "Tab")
        self.save(editor, file, "pick = second\n")

    def test_crlf_and_text_that_is_not_ascii(self, editor, start):
        file = start("# 名\r\na = '🙂e\u0301ÜÝÛ'; \r", "näme#1%41.py")
        editor.type("Üé = ")
        editor.see("'naïve 名'")
        assert editor.records("prefix")[-1].endswith("# 名\na = '🙂e\u0301ÜÝÛ'; Üé = ")
        editor.type("Tab")
        self.save(editor, file, "# 名\r\na = '🙂e\u0301ÜÝÛ'; Üé = 'naïve 名'\r\n")

    def test_a_dead_server_comes_back(self, editor, start):
        start()
        editor.wait(lambda: editor.records("pid"), "the server")
        os.kill(editor.records("pid")[-1], signal.SIGKILL)
        editor.see("The server stopped")
        editor.type("total = ")
        editor.see("total = price * count")
