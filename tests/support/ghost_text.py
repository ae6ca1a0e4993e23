"""What ghost text does in every terminal editor. One editor serves a class, a file each test."""

import os
import signal

import pytest


class GhostText:
    """A subclass has the fixture `editor`, and the keys that differ."""

    DISMISS = PREVIOUS = SAVE = OWN_TAB = None
    TO_LAST_ROW = OWN_ROWS = None  # keys that scroll; rows of the screen that show no text
    # Each editor's set-up has F5 run the plugin's next six ticks, and F6 tell the window's height.

    def visit(self, editor, name):
        """Open the file, ready to type at the end of its last line."""
        raise NotImplementedError

    @pytest.fixture
    def start(self, editor, request):
        def start(text="", name=f"{request.node.name[5:25]}.py", end="\n"):
            (file := editor.user.home / name).write_bytes(f"{text}{end}".encode())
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

    def test_a_file_with_bom_crlf_tabs_and_no_last_newline(self, editor, start):
        file = start("\ufeffdef f():\r\n\tif tabs", end="")
        editor.type("End", ":", "M-\\")
        editor.see(f"\n{' ' * 16}one = 1\n{' ' * 16}return one\n")
        assert editor.records("prefix")[-1] == "def f():\n\tif tabs:"
        assert editor.records("suffix")[-1] == ""
        editor.type("Tab")  # both editors end the last line as they save
        self.save(editor, file, "\ufeffdef f():\r\n\tif tabs:\r\n\t\tone = 1\r\n\t\treturn one\r\n")

    def test_a_block_on_the_last_row_is_seen_or_counted(self, editor, start):
        start("x = 1\n" * 40 + "def tall()")
        editor.type(*self.TO_LAST_ROW, ":", "M-\\")
        editor.see("def tall():\n    a = 1\n")
        editor.see("    return g\n")
        editor.type(self.DISMISS)
        editor.see_no("return g")
        with editor.rows(self.OWN_ROWS + 5):
            editor.wait(lambda: self.is_resized(editor), "the smaller window")
            editor.type("M-\\")
            editor.see("def tall():\n    a = 1\n    b = f(a)\n    c = [b]\n    del a [+4 more]\n")
            editor.type(self.DISMISS)
            editor.see_no("more]")

    def is_resized(self, editor):
        editor.type("F6")
        return "rows: 5" in editor.screen()

    def test_dismiss_ends_a_request_by_hand(self, editor, start):
        file = start("never =")
        editor.type(" ", "M-\\")
        editor.see("Foretype: Waiting")

        def running():
            return editor.records("prefix").count("never = ") - len(editor.records("cancelled"))

        editor.wait(running, "the model to work")
        editor.type(self.DISMISS)
        editor.see_no("Waiting")
        editor.wait(lambda: not running(), "the model to stop")
        editor.type("Tab")
        self.save(editor, file, f"never = {self.OWN_TAB}\n")

    def test_a_bad_setting_stops_nothing(self, editor, start):
        file = start("total =")
        with editor.setting("in-coments = false"):
            editor.see("There is no setting")
            editor.type(" ")
            editor.see("total = price * count")
            editor.type("Tab")
            self.save(editor, file, "total = price * count\n")

    def test_a_mended_error_leaves_the_screen(self, editor, start):
        start()
        with editor.setting("x ="):
            editor.see("Foretype: The settings file")
        editor.see_no("Foretype:")

    @pytest.mark.parametrize("fault", ["killed", "suspended", "hung"])
    def test_a_server_comes_back(self, editor, start, fault):
        start("hang =", f"{fault}.py")
        pid = editor.records("pid")[-1]
        with editor.no_new_server():
            if fault == "hung":
                editor.type(" ", "M-\\")
                editor.see("Foretype: Waiting")
                editor.wait(lambda: "hang = " in editor.records("prefix"), "the server to hang")
            else:
                os.kill(pid, signal.SIGKILL if fault == "killed" else signal.SIGSTOP)
            if fault != "killed":
                editor.type("F5")
            editor.see("The server stopped")
            editor.see_no("Waiting")
        editor.see_no("The server stopped")
        editor.type("Enter", "total = ")
        editor.see("total = price * count")
        assert editor.records("pid")[-1] != pid
