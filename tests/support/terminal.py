"""A real editor in tmux, set up by `foretype setup`, whose server has a scripted model."""

import json
import os
import time
from contextlib import contextmanager
from pathlib import Path

from support.newcomer import Newcomer, program

PATIENCE_SECONDS = 60
_SITE = "import sys\nif 'foretype_lsp' in sys.orig_argv: import support.terminal_backend\n"


class Terminal:
    def __init__(self, folder):
        self.folder, self.user = folder, Newcomer(folder)
        self._tmux = (program("tmux"), "-u", "-f", os.devnull, "-S", "tmux.socket")
        self.user.settings.write_text("deadline = 0\nindex = false\n")
        (folder / "record.jsonl").touch()
        (folder / "sitecustomize.py").write_text(_SITE)

    def tmux(self, *command, **variables):
        return self.user.run(*self._tmux, *command, **variables).stdout

    @contextmanager
    def running(self, *command):
        path = os.pathsep.join([str(self.folder), str(Path(__file__).parents[1])])
        variables = {"PYTHONPATH": path, "SCRIPT_FOLDER": str(self.folder), "LC_ALL": "C.UTF-8"}
        self.tmux("new-session", "-d", "-x", "120", "-y", "20", "env", *command, **variables)
        try:
            yield self
        finally:
            self.tmux("kill-server")

    @contextmanager
    def no_new_server(self):
        (hold := self.folder / "hold").touch()
        try:
            yield
        finally:
            hold.unlink()

    @contextmanager
    def rows(self, count):
        self.tmux("resize-window", "-y", str(count))
        try:
            yield
        finally:
            self.tmux("resize-window", "-y", "20")

    @contextmanager
    def setting(self, line):
        before = self.user.settings.read_text()
        self.user.settings.write_text(f"{before}{line}\n")
        try:
            yield
        finally:
            self.user.settings.write_text(before)

    def type(self, *keys):
        """Each is tmux's name for a key, or else text."""
        self.tmux("send-keys", "--", *keys)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def wait(self, holds, what):
        end = time.monotonic() + PATIENCE_SECONDS
        while not holds():
            assert time.monotonic() < end, f"waited for {what}:\n{self.screen()}"
            time.sleep(0.02)

    def see(self, text):
        self.wait(lambda: text in self.screen(), repr(text))

    def see_no(self, text):
        self.wait(lambda: text not in self.screen(), f"no {text!r}")

    def see_cursor(self, column):
        self.wait(lambda: int(self.tmux("display", "-p", "#{cursor_x}")) == column, "the cursor")

    def see_saved(self, file, text):
        self.wait(lambda: file.exists() and file.read_bytes() == text.encode(), f"{text!r} on disk")

    def records(self, kind):
        lines = (self.folder / "record.jsonl").read_text().split("\n")[:-1]
        return [entry[kind] for entry in map(json.loads, lines) if kind in entry]
