"""Which folders and programs set-up chooses."""

import os
from pathlib import Path

import pytest

from foretype_lsp.cli.main import main
from foretype_lsp.installation import emacs, places, programs, vim
from support.newcomer import write_script

pytestmark = pytest.mark.usefixtures("release")


@pytest.mark.parametrize(
    ("editor", "files", "folder"),
    [
        (emacs, [], ".emacs.d"),
        (emacs, [".config/emacs/init.el"], ".config/emacs"),
        (emacs, [".config/emacs/init.el", ".emacs"], ".emacs.d"),
        (vim, [], ".vim"),
        (vim, [".config/vim/vimrc"], ".config/vim"),
        (vim, [".config/vim/vimrc", ".vimrc"], ".vim"),
    ],
)
def test_the_folder_is_the_one_that_the_editor_reads(editor, files, folder, user):
    for name in files:
        (user.home / name).parent.mkdir(parents=True, exist_ok=True)
        (user.home / name).touch()
    assert editor.plugin_folder().is_relative_to(user.home / folder)


@pytest.mark.parametrize(("platform", "name"), [("linux", "npm"), ("win32", "npm.cmd")])
def test_no_program_comes_from_the_current_folder(platform, name, user, monkeypatch):
    monkeypatch.setattr("sys.platform", platform)
    monkeypatch.setenv("PATH", os.pathsep.join(["", ".", str(user.bin)]))
    monkeypatch.chdir(user.home)
    here = write_script(user.home / name, "")
    assert programs.find("npm") is None
    assert programs.find("./npm") == here
    assert write_script(user.bin / name, "") == programs.find("npm")


@pytest.mark.parametrize(
    ("editor", "said", "sentence"),
    [
        (emacs, "GNU Emacs 27.1", "is Emacs 27.1, and the plugin needs 28.1"),
        (vim, "VIM - Vi IMproved 9.0 (x)\nIncluded patches: 1-749", "is Vim 9.0.749, and"),
        (vim, "VIM - Vi IMproved 9.1 (x)\n-textprop", "is a small build"),
    ],
)
def test_an_editor_that_cannot_run_the_plugin(editor, said, sentence, user):
    user.add_program(editor.__name__.rpartition(".")[2], f"echo '{said}'")
    assert sentence in editor.too_old()


def test_a_folder_that_windows_redirects(user, capsys, monkeypatch):
    """A link stands in for what Windows does to the Store's Python."""
    (hidden := user.home / "Packages/Python/LocalCache/Local").mkdir(parents=True)
    (local := user.home / "Local").symlink_to(hidden)
    monkeypatch.setattr(places, "data_folder", lambda: local / "foretype")
    monkeypatch.setattr("sys.executable", str(local / "venv/python.exe"))
    monkeypatch.setenv("XDG_DATA_HOME", str(local))
    assert Path(places.python()) == hidden / "venv/python.exe"
    for editor, name in (("jetbrains", "jetbrains"), ("vscode", "vscode/foretype.vsix")):
        assert main(["setup", editor]) == 0
        assert f" {hidden / 'foretype' / name}\n" in capsys.readouterr().out
    assert main(["setup", "nvim"]) == 1
    assert f"copy {hidden}" in capsys.readouterr().err
