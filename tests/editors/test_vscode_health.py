"""The status tells the truth, errors go with their cause, and the server comes back by itself."""

# ruff: noqa: F401, F811  (fixtures)

import re
import shlex

from playwright.sync_api import expect

from support.newcomer import write_script
from support.vscode import notebook, until, write_json
from support.vscode_scripted import AREA, session, vscode, window

FILES = {
    ".vscode/settings.json": "{}",
    "area.py": AREA,
    "cells.ipynb": notebook("private_cell = 1", "size = area"),
    "notes.md": "A private plan\n",
    "spare.py": AREA,
    "table.csv": "a,b\n",
}


def suggests(window):
    window.open("area.py")
    window.type("ea(")
    window.wait_for_ghost_text("width, height")


def test_the_status_is_about_the_file_in_front(window, vscode):
    (server,), loads = vscode.servers(), vscode.loads()
    vscode.configure(secretFiles=["spare.*"], offFiles=["*.csv"])
    window.open("spare.py")
    window.wait_for_status("off", "secret")
    window.press("Alt+Backslash")
    expect(window.status_item).to_contain_text("secret")
    window.open("table.csv")
    window.wait_for_status("off", "off-files")
    window.open("area.py")
    window.wait_for_status("ready", "on cpu")
    expect(window.status_item).to_have_text("Foretype")
    vscode.configure({"[python]": {"editor.inlineSuggest.enabled": False}})
    window.wait_for_status("off", "editor.inlineSuggest.enabled")
    window.open("table.csv")
    window.wait_for_status("ready")
    assert (vscode.servers(), vscode.loads()) == ([server], loads)


def test_silence_after_asking_by_hand_is_explained_until_the_cursor_moves(window):
    window.open("notes.md")
    window.press("Alt+Backslash")
    expect(window.status_item).to_contain_text("nothing to add")
    window.press("ArrowUp")
    expect(window.status_item).to_have_text("Foretype")
    window.wait_for_status("ready", "on cpu")


def test_snooze_and_wake(window):
    window.command("Foretype: Snooze")
    window.pick("15 minutes")
    window.wait_for_status("off", "Snoozed until")
    window.status_item.click()
    window.pick("Wake")
    window.wait_for_status("ready")


def test_one_notification_follows_the_error_and_goes_when_it_is_mended(window, vscode):
    vscode.configure(threshold="[high](command:foretype.toggle)")
    window.wait_for_status("error", "must be auto, or a number from 0 to 1")
    expect(window.notifications).to_contain_text("threshold")
    expect(window.notifications.get_by_role("link", name="high")).to_have_count(0)
    suggests(window)
    vscode.configure(model="broken")
    window.wait_for_status("error", "The checkpoint is damaged.")
    expect(window.notifications).to_have_text([re.compile("The checkpoint is damaged")])
    vscode.configure(model="mended")
    window.wait_for_status("ready", "mended")
    expect(window.notifications).to_have_count(0)
    vscode.configure()
    window.wait_for_status("ready", "auto")


def test_choosing_a_model_can_be_cancelled_and_replaces_a_wrong_one(window, vscode):
    with vscode.holding("loading"):
        window.command("Foretype: Choose Model")
        window.pick("smollm2-135m")
        window.wait_for_status("loading", "Downloading.")
        expect(window.status_item).to_contain_text("50%")
        expect(window.notifications).to_contain_text("Loading smollm2-135m")
        loads = vscode.loads()
        window.notifications.get_by_role("button", name="Cancel").click()
        until(vscode.loads, lambda now: now > loads)
    window.wait_for_status("ready", "auto")
    expect(window.notifications).to_have_count(0)
    assert not vscode.settings_file.read_text()

    vscode.configure(model="broken")
    window.notifications.get_by_role("link", name="Choose Model").click()
    (server,) = vscode.servers()
    window.pick("granite-350m")
    until(vscode.servers, lambda servers: servers and server not in servers)
    window.wait_for_status("ready", "granite-350m")
    expect(window.notifications).to_have_count(0)
    assert "granite-350m" in vscode.settings_file.read_text()
    assert "broken" not in (vscode.data / "Machine/settings.json").read_text()


def test_a_killed_server_comes_back_and_answers_what_was_typed_meanwhile(window, vscode):
    window.open("area.py")
    with vscode.holding("loading"):
        (server,) = vscode.servers()
        server.kill()
        window.wait_for_status("loading", "Downloading.")
        window.type("e")
        window.wait_for_popup("area")
    window.wait_for_ghost_text("a(width, height)")
    assert (
        "Foretype, loading: The server stopped (SIGKILL). Starting it again." in window.statuses()
    )
    expect(window.notifications).to_have_count(0)


def test_a_frozen_server_is_replaced(window, vscode):
    (server,) = vscode.servers()
    server.suspend()
    until(vscode.servers, lambda servers: servers and server not in servers)
    window.wait_for_status("ready")
    assert "Foretype, loading: The server is not answering." in window.statuses()
    suggests(window)


def test_a_server_that_does_not_start_is_tried_again_less_and_less_often(window, vscode, tmp_path):
    path = tmp_path / "foretype"
    vscode.configure(serverPath="./foretype")
    window.wait_for_status("error", "Cannot find the server ./foretype. Set foretype.serverPath")
    write_script(path, "echo No module named foretype_lsp >&2; exit 1")
    vscode.configure(serverPath=str(path))
    window.wait_for_status("error", "did not start (exit status 1). Set foretype.serverPath")
    seen = window.statuses()
    waits = until(
        lambda: re.findall(r"exit status 1\)\. Trying again in ([\d.]+) s", vscode.log()),
        lambda waits: len(waits) >= 3,
    )
    assert waits[:3] == ["0.5", "1", "2"]
    assert window.statuses() == seen
    assert "No module named foretype_lsp" in vscode.log()
    expect(window.notifications).to_have_text([re.compile("did not start")])
    vscode.server_path.with_name("mended").symlink_to(vscode.server_path)
    vscode.server_path.with_name("mended").replace(path)
    window.wait_for_status("ready")
    expect(window.notifications).to_have_count(0)


def test_a_language_is_switched_without_a_restart_and_its_text_stays_here(window, vscode, tmp_path):
    heard = tmp_path / "heard"
    recorder = write_script(
        tmp_path / "recorder", f"tee {shlex.quote(str(heard))} | {vscode.serve}"
    )
    off = {"[python]": {"foretype.enable": False}, "foretype.disabledLanguages": ["markdown"]}
    write_json(window.workspace / ".vscode/settings.json", off)
    window.open("area.py")
    window.wait_for_status("off", "for python")
    window.open("notes.md")
    vscode.configure(serverPath=str(recorder))
    until(lambda: heard.exists() and b"foretype/focus" in heard.read_bytes())
    window.type("that goes on")
    window.press("Alt+Backslash")
    expect(window.status_item).to_contain_text("Switched off for markdown")
    window.show("cells.ipynb")
    window.page.locator(".cell-editor-container .view-line", has_text="area").click()
    window.wait_for_status("off", "for python")
    window.open("table.csv")
    window.wait_for_status("ready")
    sent = until(heard.read_text, lambda text: re.search(r'"foretype/cursor".{0,200}/table', text))
    assert not re.search("notes.md|private", sent)

    running = vscode.servers(), vscode.loads()
    for name, text in [("notes.md", "private plan"), ("area.py", "private_cell")]:
        window.open(name)
        window.wait_for_status("off")
        window.command("Foretype: Switch On or Off for This Language")
        until(heard.read_text, lambda sent, text=text: text in sent)
        window.wait_for_status("ready")
    suggests(window)
    window.status_item.click()
    window.pick("Switch Off for python")
    until(heard.read_text, lambda sent: re.search(r'textDocument/didClose".{0,200}/area', sent))
    until(heard.read_text, lambda sent: "notebookDocument/didClose" in sent)
    assert (vscode.servers(), vscode.loads()) == running
    window.command("Foretype: Switch On or Off for This Language")
    window.wait_for_status("ready")


def test_switching_off_stops_the_server_and_logs_no_stack(window, vscode):
    start = len(vscode.log())
    for _ in range(2):  # the second time, while it is starting
        vscode.configure(enable=False)
        window.wait_for_status("off", "Switched off.")
        until(vscode.servers, lambda servers: not servers)
        window.command("Foretype: Switch On or Off")
        until(vscode.servers)
    window.wait_for_status("ready")
    assert not re.search(r"\[error\]|Traceback|\n\s+at ", vscode.log()[start:])


def test_open_settings_shows_the_model_in_a_remote_window(window):
    window.command("Foretype: Open Settings")
    expect(window.page.locator('.setting-item-contents[data-key="foretype.model"]')).to_be_visible()
