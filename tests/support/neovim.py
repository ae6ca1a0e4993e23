"""A real headless Neovim with the plugin on its runtime path, driven by keys."""

import contextlib
import functools
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pynvim
import pytest

PLUGIN = Path(__file__).parents[2] / "editors" / "nvim"
SCRIPTED = [sys.executable, str(Path(__file__).with_name("scripted.py")), "--deadline", "0"]


@functools.cache
def find_neovim():
    path = shutil.which("nvim")
    check = ["--clean", "--headless", "-c", "exe 'cquit' !has('nvim-0.12')"]
    if not path or subprocess.run([path, *check], timeout=60).returncode:
        pytest.skip("needs Neovim 0.12 or later on PATH")
    return path


class Editor:
    def __init__(self, folder):
        self.folder = folder
        self._record = folder / "record.jsonl"
        self._record.touch()
        self.nvim = pynvim.attach(
            "child", argv=[find_neovim(), "--clean", "--headless", "--embed", "-n"]
        )
        self.lua, self.command = self.nvim.exec_lua, self.nvim.command
        self.nvim.api.set_current_dir(str(folder))
        self.lua(
            """
            local plugin, state, record = ...
            vim.opt.runtimepath:prepend(plugin)
            vim.env.XDG_STATE_HOME, vim.env.SCRIPT_RECORD = state, record
            messages = {}
            vim.notify = function(message) table.insert(messages, message) end
            """,
            str(PLUGIN),
            str(folder),
            str(self._record),
        )

    def start(self, answer="answer()\n", cmd=SCRIPTED, **options):
        """Set the plugin up, with a model that always gives `answer`, and wait for it."""
        self.lua("vim.env.SCRIPT_PIECES = ...", json.dumps([answer]))
        self.setup(cmd=cmd, **options)
        self.wait_for_state("ready")

    def setup(self, **options):
        self.lua("require('foretype').setup(...)", options)

    def edit(self, name, text=""):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        self.command(f"edit! {self.nvim.funcs.fnameescape(str(file))}")
        return file

    def type(self, keys):
        """Send the keys in one burst. Neovim handles them all before the next call."""
        self.nvim.input(keys)
        self.nvim.eval("0")

    def type_and_see(self, keys, ghost):
        self.type(keys)
        self.wait_for(self.ghost, ghost)

    def wait_for(self, read, expected=True):
        deadline = time.monotonic() + 120
        while (value := read()) != expected and time.monotonic() < deadline:
            time.sleep(0.005)
        assert value == expected, (value, expected, self.messages(), self.status())

    def wait_for_state(self, state):
        self.wait_for(lambda: self.status()["state"], state)

    def text(self):
        return "\n".join(self.nvim.current.buffer[:])

    def note(self):
        return self.ghost("foretype.note").strip()

    def ghost(self, name="foretype"):
        namespace = self.nvim.api.create_namespace(name)
        marks = self.nvim.api.buf_get_extmarks(0, namespace, 0, -1, {"details": True})
        lines = [line for *_, it in marks for line in [it["virt_text"], *it.get("virt_lines", [])]]
        return "\n".join("".join(chunk[0] for chunk in line) for line in lines)

    def screen(self, rows):
        self.command("redraw")
        row = "range(1, &columns)->map({{_, column -> screenstring({}, column)}})->join('')"
        return [self.nvim.eval(row.format(number + 1)).rstrip() for number in range(rows)]

    def status(self):
        return self.lua("return require('foretype').status()")

    def messages(self):
        return self.lua("return messages")

    def records(self, kind):
        """What the scripted model was asked, oldest first."""
        entries = map(json.loads, self._record.read_text().split("\n")[:-1])
        return [entry[kind] for entry in entries if kind in entry]

    def errors(self):
        """A Lua error in a callback fails no call, and shows only here."""
        return self.nvim.vvars["errmsg"]

    def close(self):
        with contextlib.suppress(EOFError, OSError):
            self.command("quitall!")
        self.nvim.close()


@contextlib.contextmanager
def running_editor(folder):
    with contextlib.closing(Editor(folder)) as editor:
        yield editor
        assert editor.errors() == ""
