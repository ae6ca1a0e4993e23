"""A workspace of several folders, which the user does not trust."""

import json

import pytest
from playwright.sync_api import expect

from support.newcomer import write_script
from support.vscode_scripted import AREA, ScriptedCodeServer, write_files

FILES = {
    "first/one.py": AREA,
    "second/two.py": AREA,
    "second/hidden.py": AREA,
    "third/three.py": AREA,
    "third/.vscode/settings.json": json.dumps({"foretype.enable": False}),
}


@pytest.fixture(scope="module")
def window(tmp_path_factory):
    vscode = ScriptedCodeServer(tmp_path_factory.mktemp("vscode"), trusts=False)
    vscode.configure(offFiles=["hidden.py"])
    folder = write_files(tmp_path_factory.mktemp("project"), FILES)
    planted = write_script(folder / "planted", f"touch {folder}/planted-ran")
    wishes = {"serverPath": str(planted), "model": "planted", "offFiles": []}
    workspace = {
        "folders": [{"path": name} for name in ("first", "second", "third")],
        "settings": {f"foretype.{key}": value for key, value in wishes.items()},
    }
    (folder / "all.code-workspace").write_text(json.dumps(workspace))
    with vscode.window(folder / "all.code-workspace") as window:
        yield window


def test_restricted_mode_has_the_users_server_and_model(window):
    expect(window.page.locator(".statusbar")).to_contain_text("Restricted Mode")
    window.wait_for_status("ready", "auto on cpu")
    assert not (window.workspace / "planted-ran").exists()


@pytest.mark.parametrize("path", ["first/one.py", "second/two.py"])
def test_each_folder_gets_suggestions(window, path):
    window.open(path.partition("/")[2])
    window.type("ea(")
    window.wait_for_ghost_text("width, height")
    window.press("Tab")
    assert window.save(path) == AREA + "ea(width, height)"


def test_a_folder_can_switch_itself_off_and_the_users_patterns_hold(window):
    window.open("three.py")
    window.wait_for_status("off", "for this folder")
    window.open("hidden.py")
    window.wait_for_status("off", "off-files")
