"""Each key takes one press while VS Code's own popup is open, and that popup never waits for us."""

# ruff: noqa: F401, F811  (fixtures)

import pytest
from playwright.sync_api import expect

from support.vscode import until
from support.vscode_scripted import AREA, session, vscode, window

TALLY = "def tally(items):\n    total = count = 0\n    for x in it"
LINES = "ms:\n        total += x\n        count += 1"
MODES = ("on", "offWhenInlineCompletions")
FILES = {
    **{f"{name}_{mode}.py": AREA for name in ("tab", "word", "cycle") for mode in MODES},
    **{f"line_{mode}.py": TALLY for mode in MODES},
    "area.py": AREA,
    "tally.py": TALLY,
    "order.py": "import os\n\nparcel =",
    "scales.py": "def weigh_parcel(count):\n    return count\n",
}


@pytest.fixture(params=MODES)
def mode(request, window, vscode):
    """The defaults of `editor.quickSuggestions`, old and new."""
    vscode.settle(window, {"editor.quickSuggestions": {"other": request.param}})
    return request.param


@pytest.fixture
def type_beside_popup(window, vscode, mode):
    def start(name, word="area", ghost_text="a(width, height)"):
        window.open(name.format(mode))
        with vscode.holding("answering"):
            window.type("e")
            window.wait_for_popup(word)
        # Had VS Code given up waiting for us, it would have dropped this answer.
        window.wait_for_ghost_text(ghost_text)
        expect(window.popup).to_be_visible()
        return name.format(mode)

    return start


def test_the_popup_opens_while_the_model_hangs_and_tab_takes_the_late_answer(
    window, type_beside_popup
):
    name = type_beside_popup("tab_{}.py")
    window.press("Tab")
    expect(window.popup).to_have_count(0)
    assert window.save(name) == AREA + "ea(width, height)"


def test_a_word_and_then_the_rest(window, type_beside_popup):
    name = type_beside_popup("word_{}.py")
    window.press("Control+ArrowRight")
    window.wait_for_ghost_text("(width, height)")
    window.press("Tab")
    assert window.save(name) == AREA + "ea(width, height)"


def test_a_line_and_then_the_rest(window, type_beside_popup):
    name = type_beside_popup("line_{}.py", "items", LINES)
    window.press("Control+ArrowDown")
    window.wait_for_ghost_text("        total += x")
    expect(window.popup).to_have_count(0)
    window.press("Tab")
    assert window.save(name) == f"{TALLY}e{LINES}"


def test_a_line_beside_a_popup_that_was_opened_by_hand(window, vscode):
    vscode.settle(window)
    window.open("tally.py")
    window.press("Control+Space")
    window.wait_for_ghost_text("e" + LINES)
    window.press("Control+ArrowDown")
    window.wait_for_ghost_text("        total += x")


def test_escape_closes_both(window, type_beside_popup):
    type_beside_popup("area.py")
    window.press("Escape")
    expect(window.popup).to_have_count(0)
    window.wait_for_no_ghost_text()


def test_other_suggestions_in_both_directions(window, type_beside_popup):
    name = type_beside_popup("cycle_{}.py")
    for key, arguments in [
        ("Right", "3, 4"),
        ("Left", "width, height"),
        ("Left", "height, 2"),
        ("Right", "width, height"),
        ("Right", "3, 4"),
    ]:
        window.press(f"Alt+Bracket{key}")
        window.wait_for_ghost_text(f"a({arguments})")
    window.press("Tab")
    assert window.save(name) == AREA + "ea(3, 4)"


def test_by_hand_only_with_a_sign_of_waiting_that_escape_ends(window, vscode):
    window.open("area.py")
    window.status_item.click()
    window.pick("Suggest Only by Hand")
    window.wait_for_status("ready", "only when you ask")
    window.type("e")
    window.wait_for_popup("area")
    assert not window.ghost_text()
    with vscode.holding("answering"):
        window.press("Alt+Backslash")
        window.wait_for_status("waiting")
        window.press("Escape")
        window.wait_for_status("ready")
        window.press("Alt+Backslash")
        window.wait_for_status("waiting")
    window.wait_for_ghost_text("a(width, height)")
    window.wait_for_status("ready")
    window.command("Foretype: Switch By-Hand-Only Mode On or Off")
    until(window.statuses, lambda labels: "only when you ask" not in labels[-1])


def test_an_accepted_name_is_followed_by_its_import(window):
    window.open("order.py")
    until(window.statuses, lambda labels: "Indexing" not in labels[-1])
    window.type(" ")
    window.wait_for_ghost_text("weigh_parcel(3)")
    window.press("Tab")
    until(window.offered, lambda texts: "Tab imports: from scales import weigh_parcel" in texts)
    window.press("Tab")
    window.wait_for_text("from scales")
    expected = "import os\nfrom scales import weigh_parcel\n\nparcel = weigh_parcel(3)"
    assert window.save("order.py") == expected
