import json
import os
import random
import re
import shlex
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from foretype_lsp.cli.main import main
from foretype_lsp.installation import jetbrains, nvim, places, vscode, vsix
from support.newcomer import program

OUTSIDE_PATH = os.environ["PATH"]


@pytest.fixture
def setup(release, capsys):
    def setup(*arguments, status=0):
        assert main(["setup", *arguments]) == status
        out, err = capsys.readouterr()
        assert err.count("\n") == status
        return err or out

    return setup


@pytest.mark.parametrize("editor", ["vscode", "nvim", "vim", "emacs", "jetbrains"])
def test_a_second_run_changes_nothing(editor, user, setup):
    before = user.files()
    assert f"Wrote {user.home}" in setup(editor)
    after = user.files()
    assert before.items() < after.items()
    assert "Nothing changed" in setup(editor)
    assert user.files() == after


@pytest.mark.parametrize("variables", [{}, {"NVIM_APPNAME": "other", "XDG_DATA_HOME": "~/dâta"}])
def test_neovim_starts_the_server_unasked(variables, user, smollm2):
    user.use_model(smollm2)
    user.foretype("setup", "nvim", **variables)
    [tags] = user.home.rglob("tags")
    ours = tags.read_bytes()
    tags.unlink()
    (script := user.home / "look.lua").write_text("""
        vim.cmd.helptags(vim.fn.fnameescape(vim.env.DOC))
        vim.wait(200000, function() return require('foretype.server').client() end)
        local seen = { require('foretype').is_set_up, vim.lsp.get_clients()[1].config.argv }
        io.write(vim.json.encode(seen))
    """)
    look = ("--headless", "a.py", "-S", script.name, "-c", "qall")
    done = user.run(program("nvim"), *look, DOC=str(tags.parent), **variables)
    assert done.stderr == ""
    command = [str(user.python), "-P", "-m", "foretype_lsp", "serve"]
    assert json.loads(done.stdout) == [True, command]
    assert ours == tags.read_bytes() != b""


@pytest.mark.parametrize("own_call", ["", "require('foretype').setup({ auto = false })"])
def test_neovim_loads_the_plugin_with_packages_turned_off(user, own_call):
    (init := user.home / ".config/nvim/init.lua").parent.mkdir(parents=True)
    # What lazy.nvim's setup() does by default.
    init.write_text(f"""
        vim.o.packpath, vim.o.loadplugins = vim.env.VIMRUNTIME, false
        vim.opt.runtimepath = {{ vim.fn.stdpath('data') .. '/site', vim.env.VIMRUNTIME }}
        vim.cmd('runtime! plugin/**/*.lua')
        {own_call}
    """)
    (script := user.home / "look.lua").write_text("""
        require('foretype.server').start = function() end
        vim.wait(5000, function() return require('foretype').is_set_up end)
        io.write(vim.fn.exists(':Foretype'), ' ', tostring(require('foretype').is_set_up))
    """)
    user.foretype("setup", "nvim")
    done = user.run(program("nvim"), "--headless", "-S", script.name, "-c", "qall")
    assert done.stdout + done.stderr == "2 true"


def test_a_setup_call_in_init_lua_is_not_repeated(user):
    (init := user.home / ".config/nvim/init.lua").parent.mkdir(parents=True)
    init.write_text("""
        require('foretype').setup({ enabled = false })
        require('foretype').setup = function() io.write('again') end
    """)
    user.foretype("setup", "nvim")
    done = user.run(program("nvim"), "--headless", "-c", "qall")
    assert done.stdout + done.stderr == ""


@pytest.mark.usefixtures("release")
def test_neovims_folder_on_windows(monkeypatch):
    monkeypatch.setattr("sys.platform", "win32")
    monkeypatch.setenv("LOCALAPPDATA", "/local")
    assert nvim.plugin_folder() == Path("/local/nvim-data/site/pack/foretype/start/foretype")


@pytest.mark.parametrize("kind", ["folder", "link", "file"])
def test_what_we_did_not_write_is_left_alone(kind, user, setup):
    folder = nvim.plugin_folder()
    folder.parent.mkdir(parents=True)
    if kind == "folder":
        shutil.copytree(places.client_folder("nvim"), folder)
    elif kind == "link":
        (user.home / "clone").mkdir()
        folder.symlink_to(user.home / "clone")
    else:
        folder.touch()
    before = user.files()
    assert "was not written by" in setup("nvim", status=1)
    assert user.files() == before


def test_an_upgrade_drops_our_old_files_and_keeps_the_users(release, setup):
    (release / "nvim/old.lua").touch()
    setup("nvim")
    (release / "nvim/old.lua").unlink()
    folder = nvim.plugin_folder()
    (folder / "notes.txt").write_text("mine")
    start = folder / "plugin/foretype_setup.lua"
    ours = start.read_text()
    for edit in ("first", "second"):
        start.write_text(edit)
        assert "Kept your changed plugin/foretype_setup.lua" in setup("nvim")
    assert [copy.read_text() for copy in sorted(folder.rglob("*.bak"))] == ["first", "second"]
    assert (start.read_text(), (folder / "notes.txt").read_text()) == (ours, "mine")
    assert not (folder / "old.lua").exists()


def test_a_folder_that_cannot_be_made_gets_one_sentence(user, setup):
    (user.home / ".local").touch()
    assert "Setting up stopped at" in setup("nvim", status=1)


def test_any_path_survives_lsp4ijs_command_line(tmp_path, setup, monkeypatch):
    pieces = [*" '\"$`\\*;&é名", "  ", "$USER_HOME$", "'\\''", "x"]
    chance = random.Random(0)
    for _ in range(40):
        python = tmp_path / ("a" + "".join(chance.choices(pieces, k=4))) / "python"
        python.parent.mkdir(exist_ok=True)
        python.write_text('#!/bin/sh\nprintf "%s\\n" "$0" "$@"')
        python.chmod(0o755)
        monkeypatch.setattr("sys.executable", str(python))
        setup("jetbrains")
        [client] = jetbrains.clients()
        assert client.python == str(python)
        line = json.loads((client.place / "template.json").read_text())["programArgs"]["default"]
        assert "$" not in line, "the IDE would expand a macro"
        words = [word.replace('"', "") for word in re.findall(r'(?:"[^"]*"|[^ "])+', line)]
        started = subprocess.check_output(words, encoding="utf-8").splitlines()
        assert started == [str(python), "-P", "-m", "foretype_lsp", "serve"]


def test_with_no_editor_the_package_is_written_and_explained(user, setup):
    said = setup("vscode")
    [file] = user.home.rglob("*.vsix")
    assert f'"Extensions: Install from VSIX..." on {file}' in said
    with zipfile.ZipFile(file) as package:
        assert package.namelist() == ["extension/package.json", "extension/installation.json"]
        command = json.loads(package.read("extension/installation.json"))["command"]
    assert command == [str(user.python), "-P", "-m", "foretype_lsp"]


def test_the_first_editor_is_used_unless_one_is_named(user, setup):
    user.add_program("codium", 'test -f "$2"')
    user.add_program("cursor", "echo It is too old. >&2; echo '    at a.js' >&2; exit 1")
    assert "--command cursor" in setup("vscode")
    assert setup("vscode", "--command", "cursor", status=1).endswith(": It is too old.\n")
    assert "no command 'kode'" in setup("vscode", "--command", "kode", status=1)


def test_a_checkouts_package_is_used_only_while_it_is_fresh(release, setup, monkeypatch):
    monkeypatch.setattr(places, "PACKAGED", release / "nowhere")
    monkeypatch.setattr(places, "_CHECKOUT", release)
    os.utime(release / "vscode/package.json", (0, 0))
    setup("vscode")
    os.utime(release / "vscode/package.json")
    os.utime(release / "vscode" / vsix.NAME, (0, 0))
    assert "needs npm" in setup("vscode", status=1)


def test_code_server_takes_a_new_path_at_the_same_version(user, setup, monkeypatch):
    # conda's launcher splits its arguments at spaces, and by default installs beside itself.
    (extensions := user.home / ".local/share/code-server/extensions").mkdir(parents=True)
    (user.bin / "extensions").symlink_to(extensions)
    monkeypatch.setenv("PATH", OUTSIDE_PATH)
    real = [program("code-server"), "--extensions-dir", str(user.bin / "extensions")]
    user.add_program("code-server", shlex.join(real) + ' "$@"')
    monkeypatch.setenv("PATH", os.pathsep.join([str(user.bin), OUTSIDE_PATH]))
    editor = str(user.bin / "code-server")
    for python in (user.home / "old/python", user.python):
        monkeypatch.setattr("sys.executable", str(python))
        setup("vscode", "--command", editor)
        assert [client.python for client in vscode.clients()] == [str(python)]
    assert not [*user.home.rglob("settings.json")]
    user.run(editor, "--uninstall-extension", vscode.EXTENSION)
    assert not [*vscode.clients()]
