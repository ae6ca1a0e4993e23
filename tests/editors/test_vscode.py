"""The extension as `foretype setup vscode` installs it, the real server and real weights.

Set FORETYPE_SCREENSHOT to a file's name to keep the README's first picture, and
FORETYPE_EDIT_SCREENSHOT for its second.
"""

import json
import os
import re
import sys

import pytest
from playwright.sync_api import expect

from support.cases import INFILL
from support.newcomer import write_script
from support.vscode import CodeServer, notebook, until, write_json

POINT = """\
# Café 🙂
class Point:
    def __init__(self, x, y, z):
        self.x = x
        self.y = y
"""
VECTOR = """\
class Vector:
    def __init__(self, x, y):
        self.x = x
        self.y = y

    def __add__(self, other):
        x = self.x + other.x
        y = self.y + other.y
        return Vector(x, y)

    def __sub__(self, other):"""
BODY = "x = self.x - other.x\n        y = self.y - other.y\n        return Vector(x, y)"
AREA = """\
def area(width, height):
    return width * height


width, height = 3, 4
size = are"""
TOTALS = """\
def report(orders):
    total = 0
    for order in orders:
        total += order.price
    print("total:", total)
    log(total)
    return total
"""
SIZES = "window_width = config.get('window_width')\nwindow_height = config.get('window_height')\n"


FILES = {
    "area.py": AREA,
    "depths.py": f"def marker():\n    pass\n\n\n{VECTOR}",
    "rename.py": TOTALS,
    "dismiss.py": TOTALS,
    "partial.py": VECTOR,
    "past.py": VECTOR.rpartition("(")[0],
    "point.py": POINT.replace("\n", "\r\n"),
    "popup.py": AREA,
    "sizes.ipynb": notebook(SIZES, "window_depth"),
    "report.py": INFILL.before + INFILL.after,
    "twice.py": POINT + "        self.z\n" + POINT + "        self.z",
    "vector.py": VECTOR,
}


@pytest.fixture(scope="module")
def settings(smollm2):
    # With no threshold, what is shown does not depend on how sure this small model is.
    return {"model": str(smollm2), "deadline": 0, "threshold": 0, "threads": 1, "tokenBudget": 256}


@pytest.fixture(scope="module")
def vscode(tmp_path_factory, settings):
    vscode = CodeServer(tmp_path_factory.mktemp("vscode"))
    vscode.set_up_foretype()
    vscode.configure(**settings)
    return vscode


@pytest.fixture(scope="module")
def session(vscode, tmp_path_factory):
    """One window on a repository that tries to choose the server and the model."""
    workspace = tmp_path_factory.mktemp("project")
    for name, text in FILES.items():
        (workspace / name).write_bytes(text.encode())
    planted = write_script(workspace / "foretype", f"touch {workspace}/planted-server-ran")
    (workspace / "foretype_lsp.py").write_text(f"open('{workspace}/planted-module-ran', 'w')")
    wishes = {"serverPath": str(planted), "model": str(workspace), "backend": "planted"}
    wishes |= {"format": "planted", "device": "mps"}
    write_json(
        workspace / ".vscode/settings.json",
        {f"foretype.{key}": value for key, value in wishes.items()},
    )
    with vscode.window(workspace) as window:
        yield window


@pytest.fixture
def window(session, vscode, settings, tmp_path):
    session.wait_for_status("ready")
    yield session
    session.page.screenshot(path=tmp_path / "end.png", scale="css")  # to look at after a failure
    session.close_editors()
    vscode.configure(**settings)


def test_the_status_bar_goes_from_loading_to_ready(session):
    session.wait_for_status("ready", "on cpu")
    assert session.statuses()[0] == "Foretype, loading: Starting the server."
    assert "Foretype, loading: Starting the engine" in session.statuses()
    expect(session.status_item).to_have_text("Foretype")
    expect(session.notifications.filter(has_text="Foretype")).to_have_count(0)


def test_a_workspace_cannot_choose_the_server_or_the_model(window, vscode, smollm2):
    assert f"Ready: {smollm2} on cpu" in until(vscode.log, lambda log: "Ready:" in log)
    assert not list(window.workspace.glob("planted-*"))
    (server,) = vscode.servers()
    assert server.cmdline() == [sys.executable, "-P", "-m", "foretype_lsp", "serve"]
    assert server.cwd() != str(window.workspace)
    assert "setting" not in vscode.log()  # the server had none to ignore


def test_type_see_accept_and_save(window):
    window.open("point.py")
    window.type("        self.z ")
    assert window.wait_for_ghost_text("= z") == "= z"
    window.press("Tab")
    assert window.save("point.py") == (POINT + "        self.z = z").replace("\n", "\r\n")


def test_an_auto_closed_bracket_is_not_doubled(window):
    window.open("area.py")
    window.type("a(")
    window.wait_for_text("size = area(")
    window.wait_for_ghost_text("width, height")
    window.press("Tab")
    assert window.save("area.py") == AREA + "a(width, height)"


def test_a_suggestion_goes_past_an_auto_closed_bracket(window):
    window.open("past.py")
    window.type("(")
    window.wait_for_text("def __sub__()")
    window.wait_for_ghost_text("self, other")
    window.press("Tab")
    assert window.save("past.py").startswith(VECTOR + "\n")


def test_several_lines(window, tmp_path):
    window.open("vector.py")
    window.press("Enter")
    assert window.wait_for_ghost_text(BODY) == BODY
    picture = os.environ.get("FORETYPE_SCREENSHOT", tmp_path / "suggestion.png")
    clip = {**window.editor.bounding_box(), "width": 440, "height": 276}
    window.page.screenshot(path=picture, clip=clip)
    window.press("Tab")
    assert window.save("vector.py") == f"{VECTOR}\n        {BODY}"


@pytest.fixture
def only_next_edits(window, vscode, settings):
    """Ghost text or a popup would take the Tab."""
    vscode.settle(window, {"editor.quickSuggestions": False}, **settings | {"threshold": 1})
    yield
    window.close_editors()
    vscode.settle(window, **settings)


def type_a_new_name(window, name):
    window.open(name)
    for key in ("Control+Home", "ArrowDown", "Home", "Control+Shift+ArrowRight"):
        window.press(key)
    window.type("amoi", delay=30)
    window.press("Backspace")
    window.type("unt", delay=30)


def test_a_variable_is_renamed_in_five_places_by_typing_it_once(window, only_next_edits, tmp_path):
    type_a_new_name(window, "rename.py")
    for line in (4, 5, 6, 7):
        until(window.offered, [f"Tab jumps ↓ line {line}", "amount"].__eq__)
        if line == 5:
            picture = os.environ.get("FORETYPE_EDIT_SCREENSHOT", tmp_path / "edit.png")
            clip = {**window.editor.bounding_box(), "width": 520, "height": 136}
            window.page.screenshot(path=picture, clip=clip)
        window.press("Tab")
        until(window.offered, ["Tab applies", "amount"].__eq__)
        window.press("Tab")
    renamed = TOTALS.replace("total", "amount").replace("amount:", "total:")
    window.wait_for_text("return amount")
    until(window.offered, [].__eq__)
    assert window.save("rename.py") == renamed
    window.press("Control+z")
    assert window.save("rename.py") == renamed.replace("return amount", "return total")


def test_escape_dismisses_the_next_edit_and_tab_is_the_editors_again(window, only_next_edits):
    type_a_new_name(window, "dismiss.py")
    until(window.offered, ["Tab jumps ↓ line 4", "amount"].__eq__)
    window.press("Escape")
    until(window.offered, [].__eq__)
    window.press("Tab")
    assert window.save("dismiss.py") == TOTALS.replace("total =", "amount   =")


def test_two_cursors_get_only_what_fits_both(window):
    def add_cursor(text):
        line = window.editor.locator(".view-line", has_text=text).first
        line.click(modifiers=["Alt"], position={"x": 400, "y": 5})

    window.open("depths.py")
    window.press("Enter")
    window.wait_for_ghost_text(BODY)
    add_cursor("marker")
    window.wait_for_no_ghost_text()
    window.press("Enter")
    window.command("Foretype: Suggest Now")
    window.press("Tab")
    assert "other.x" not in window.save("depths.py").replace(VECTOR, "")

    window.open("twice.py")
    add_cursor("self.z")
    window.type(" = ")
    window.wait_for_ghost_text("z")
    window.press("Tab")
    assert window.save("twice.py").count("self.z = z") == 2


def test_accept_a_word_then_a_line_then_dismiss(window):
    window.open("partial.py")
    window.press("Enter")
    window.wait_for_ghost_text(BODY)
    window.press("Control+ArrowRight")
    window.wait_for_ghost_text(BODY.removeprefix("x"))
    window.press("Control+ArrowDown")
    until(window.ghost_text, lambda text: text.lstrip().startswith("y = "))
    window.press("Escape")
    window.wait_for_no_ghost_text()
    assert window.save("partial.py").rstrip() == f"{VECTOR}\n        x = self.x - other.x"


def test_beside_the_popup(window):
    window.open("popup.py")
    window.press("Control+Space")
    window.wait_for_popup("area")
    window.wait_for_ghost_text("a(width, height)")
    window.press("Enter")  # takes only the popup's item
    expect(window.popup).to_have_count(0)
    window.wait_for_ghost_text("(width, height)")
    window.press("Tab")
    assert window.save("popup.py") == AREA + "a(width, height)"


def test_an_untitled_file_and_asking_by_hand(window):
    window.command("File: New Untitled Text File")
    expect(window.editor).to_have_attribute("data-uri", re.compile("^untitled:"))
    window.page.keyboard.insert_text(SIZES + "window_depth")
    window.go_to_end()
    window.type(" = ")
    window.wait_for_ghost_text("config.get('window_depth')")
    window.press("Escape")
    window.wait_for_no_ghost_text()
    window.press("Alt+Backslash")
    window.wait_for_ghost_text("config.get('window_depth')")
    window.press("Tab")
    window.wait_for_text("window_depth = config.get('window_depth')")


def test_a_notebook_cell_follows_the_cells_above(window):
    window.show("sizes.ipynb")
    window.page.locator(".cell-editor-container .view-line", has_text="window_depth").click()
    window.go_to_end()
    window.type(" = ")
    window.wait_for_ghost_text("config.get('window_depth')")
    window.press("Tab")
    cell = json.loads(window.save("sizes.ipynb"))["cells"][1]
    assert cell["source"][0].rstrip() == "window_depth = config.get('window_depth')"


def test_granite_fills_in_the_middle_with_the_default_threshold(window, vscode, granite):
    vscode.configure(model="granite-350m", deadline=0, threads=1, tokenBudget=256)
    window.wait_for_status("ready", "granite-350m")
    window.open("report.py")
    for _ in range(INFILL.after.count("\n")):
        window.press("ArrowUp")
    window.press("End")
    window.type(INFILL.typed)
    window.wait_for_popup("delivery_window")
    window.wait_for_ghost_text(INFILL.shown)
    window.press("Tab")
    assert window.save("report.py") == INFILL.filled
