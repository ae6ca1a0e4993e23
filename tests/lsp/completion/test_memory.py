"""Keys that the Completer answers without the model."""

import pytest

from foretype_lsp.completion.completer import Completer
from foretype_lsp.completion.context.project import Project
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.settings import Settings
from support.cases import DOUBT, Model


class Typist:
    def __init__(self, *pieces, project=None):
        self.model = Model(pieces)
        self._completer = Completer(self.model, Settings(), project)

    async def at(self, marked, path="a.py", **cursor):
        """What is shown, or None if the model had to be asked."""
        asked = len(self.model.requests)
        cursor = Cursor(marked.replace("▮", ""), marked.index("▮"), path, **cursor)
        suggestion = await self._completer.complete(cursor)
        assert suggestion.text or suggestion.reason
        return suggestion.text if len(self.model.requests) == asked else None


async def test_typing_along_accepting_a_part_and_backspacing():
    typist = Typist("total", " + tax", "\n")
    assert await typist.at("x = ▮\ny = 1") is None
    for typed in ("t", "to", "total", "total + ta", "tot", ""):
        assert await typist.at(f"x = {typed}▮\ny = 1") == "total + tax".removeprefix(typed)
    assert await typist.at("x = total + tax▮\ny = 1") is None


async def test_deleting_a_slip_brings_the_suggestion_back():
    typist = Typist("total", "\n")
    await typist.at("x = ▮")
    assert await typist.at("x = toz▮") is None
    assert await typist.at("x = to▮") == "tal"


@pytest.mark.parametrize(
    ("line", "rest"),
    [
        ("get(▮)", '"id", 0'),
        ('get("▮")', "id"),
        ('get("id▮")', ""),
        ('get("id"▮)', ", 0"),
        ('get("id", 0▮)', ""),
        ('get("id", 0)▮', " + 1"),
        ("get(▮", '"id", 0) + 1'),
    ],
)
async def test_the_rest_fits_closers_that_the_editor_added(line, rest):
    typist = Typist('get("id", 0) + 1', "\n")
    await typist.at("x = ▮\ny = 1")
    assert await typist.at(f"x = {line}\ny = 1") == rest


async def test_typing_on_inside_closers_gives_what_a_first_look_there_gives():
    lines = ["get(▮)", 'get("▮")', 'get("i▮")', 'get("id▮")', 'get("id"▮)', 'get("id",▮)']
    lines += ['get("id", 0▮)', 'get("id", 0)▮', 'get("id", 0▮', "get(▮)", "get(▮"]
    steady = Typist('get("id", 0) + 1', "\n")
    await steady.at("x = ▮\ny = 1")
    for line in lines:
        fresh = Typist('get("id", 0) + 1', "\n")
        await fresh.at("x = ▮\ny = 1")
        assert await steady.at(f"x = {line}\ny = 1") == await fresh.at(f"x = {line}\ny = 1")


async def test_a_block_is_accepted_line_by_line():
    typist = Typist("if a:\n", "        b()\n", "    c()\n", "\nd")
    await typist.at("def f():\n    ▮")
    assert await typist.at("def f():\n    if a:▮") == "\n        b()\n    c()"
    assert await typist.at("def f():\n    if a:\n        ▮") == "b()\n    c()"


async def test_silence_stands_until_the_doubtful_token_is_reached():
    typist = Typist("self", DOUBT + ".name", "\n")
    await typist.at("x = ▮")
    assert await typist.at("x = ▮") == ""
    assert await typist.at("x = se▮") == ""
    assert await typist.at("x = self.▮") is None


@pytest.mark.parametrize(
    ("marked", "cursor"),
    [
        ("a = 2\nx = t▮\ny = 1", {}),
        ("a = 1\nx = t▮\ny = 2", {}),
        ("a = 1\nx = t▮, z\ny = 1", {}),
        ("a = 1\nx = t▮\ny = 1", {"path": "b.py"}),
        ("a = 1\nx = t▮\ny = 1", {"invoked": True}),
        ("a = 1\nx = t▮\ny = 1", {"selected": "op"}),
    ],
    ids=["above", "below", "rest of line", "other file", "invoked", "popup"],
)
async def test_anything_else_asks_the_model(marked, cursor):
    typist = Typist("total", "\n")
    await typist.at("a = 1\nx = ▮\ny = 1")
    assert await typist.at(marked, **cursor) is None


async def test_a_change_in_another_file_asks_the_model():
    project = Project([])
    typist = Typist("total", "\n", project=project)
    await typist.at("x = ▮")
    assert await typist.at("x = t▮") == "otal"
    project.opened(None, "b.py", "toll = 1\n")
    assert await typist.at("x = to▮") is None
    project.close()


@pytest.mark.parametrize(
    ("path", "answer", "before", "after", "rest"),
    [
        ("a.rs", "Vec<String> = Vec::new();", "let v: ▮", "let v: Vec<▮>", "String"),
        ("a.rs", "f(Vec::<u8>::new());", "let v = ▮", "let v = f(Vec::<▮>)", "u8"),
        ("a.py", "'name' from the row", "# take ▮", "# take '▮'", "name"),
    ],
)
async def test_so_are_angles_and_quotes_in_comments_fitted(path, answer, before, after, rest):
    typist = Typist(answer, "\n")
    await typist.at(before, path)
    assert await typist.at(before, path) == answer
    assert await typist.at(after, path) == rest


async def test_a_client_that_replaces_closers_keeps_the_whole_line_while_typing_along():
    typist = Typist('get("id", 0) + 1', "\n")
    await typist.at("x = ▮\ny = 1", may_replace=True)
    for line, rest in [
        ("get(▮)", '"id", 0) + 1'),
        ("get(▮)", '"id", 0) + 1'),
        ('get("▮")', 'id", 0) + 1'),
        ('get("id"▮)', ", 0) + 1"),
        ('get("id", 0)▮', " + 1"),
    ]:
        assert await typist.at(f"x = {line}\ny = 1", may_replace=True) == rest


async def test_typing_along_beside_a_popup():
    typist = Typist(" + 1", "\n")
    assert await typist.at("x = t▮\ny = 1", selected="otal") is None
    assert await typist.at("x = to▮\ny = 1", selected="tal") == "tal + 1"
    assert await typist.at("x = total▮\ny = 1") == " + 1"
    assert await typist.at("x = to▮\ny = 1", selected="p") is None


async def test_an_answer_asked_for_by_hand_is_followed_but_not_offered_again():
    typist = Typist(DOUBT + "total", "\n")
    await typist.at("x = ▮", invoked=True)
    assert await typist.at("x = to▮") == "tal"
    assert await typist.at("x = ▮") is None
    assert await typist.at("x = ▮") == ""
