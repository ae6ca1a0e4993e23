"""Helix in a terminal, after `foretype setup helix`, with the real server and a scripted model."""

import os
import re
import time

import pytest

from support.newcomer import program
from support.terminal import Terminal

OWN = """\
# My languages
[[language]]
name = "python"
auto-format = false
"""
BEFORE = """\
class Shape:
    def __init__(self, height):
        self.name = "🙂"; self.
"""


@pytest.fixture
def terminal(tmp_path):
    terminal = Terminal(tmp_path)
    (terminal.user.bin / "hx").symlink_to(program("hx"))
    (folder := terminal.user.home / ".config/helix").mkdir(parents=True)
    (folder / "languages.toml").write_text(OWN, newline="\r\n")
    return terminal


def test_helix_keeps_its_own_servers(terminal):
    def servers():
        said = [terminal.user.run(program("hx"), "--health", it).stdout for it in ("python", "go")]
        return [re.findall(r"(?m)^  \S+ (\S+): ", it.split("debug adapter")[0]) for it in said]

    before = servers()
    terminal.user.foretype("setup", "helix")
    assert all(before)
    assert servers() == [[*names, "foretype"] for names in before]


def test_type_choose_from_the_menu_and_save(terminal):
    terminal.user.foretype("setup", "helix")
    (file := terminal.user.home / "shape.py").write_text(BEFORE, encoding="utf-8", newline="\r\n")

    def is_offered():
        if "height = height" in terminal.screen():
            return True
        terminal.type("C-x")  # the server may not have been ready
        time.sleep(0.5)
        return False

    with terminal.running(f"PATH={os.devnull}", program("hx"), file.name):
        terminal.see(" NOR ")
        terminal.type("3ggAhei")
        terminal.wait(is_offered, "the item")
        terminal.type("Tab", "Enter", "Escape")
        terminal.see(" NOR ")
        terminal.type(":w", "Enter")
        expected = BEFORE.removesuffix("\n") + "height = height\n"
        terminal.see_saved(file, expected.replace("\n", "\r\n"))
