"""Where other suggestions branch, and what they cost."""

import math
from dataclasses import replace

import pytest

from foretype_inference.api import Finished, Piece, Request, Started
from foretype_inference.prompt.pieces import may_start
from foretype_lsp.completion.alternatives import is_alike
from foretype_lsp.completion.completer import Completer
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.settings import Settings
from support.cases import Model
from support.scripted import ScriptedBackend

BEFORE = "x = "


class Branching(Model):
    """Has odds for the token after each text, and is sure that the line ends after any other."""

    def __init__(self, odds):
        super().__init__([])
        self._odds, self.written = odds, []

    async def generate(self, request):
        self.requests.append(request)
        yield Started(0, 0)
        start = text = request.prefix.removeprefix(BEFORE)
        while not text.endswith("\n"):
            odds = self._odds.get(text, {"\n": 1})
            allowed = [it for it in odds if text != start or may_start(request, it.encode())]
            if not allowed:
                break
            self.written.append(token := max(allowed, key=odds.get))
            text += token
            yield Piece(token, math.log(odds[token]))
        yield Finished("end")


async def all_of(model):
    completer, cursor = Completer(model, Settings()), Cursor(BEFORE, len(BEFORE), "a.py")
    shown = []
    while text := (await completer.alternative(cursor, shown)).text:
        shown.append(text)
    return shown


async def test_another_member_comes_though_its_token_starts_with_the_same_dot():
    members = {".exists": 0.5, ".": 0.2, ".name": 0.15, ".suffix": 0.1}
    model = Branching({"": {"path": 0.9, "None": 0.1}, "path": members})
    assert await all_of(model) == ["path.exists", "path.name", "path.suffix"]
    assert len(model.requests) == 3


async def test_a_far_fetched_branch_is_no_alternative():
    class Doubting(ScriptedBackend):
        async def generate(self, request):
            async for event in super().generate(request):
                is_branch = isinstance(event, Piece) and request.avoid
                yield replace(event, logprob=self.branch) if is_branch else event

    for logprob, expected in [(-3.0, "second()"), (-6.0, "")]:
        backend, cursor = Doubting(["answer()\n"]), Cursor("x = ", 4, "a.py")
        backend.branch, completer = logprob, Completer(backend, Settings())
        first = await completer.complete(cursor)
        assert (await completer.alternative(cursor, [first.text])).text == expected


async def test_a_far_fetched_branch_is_left_at_its_first_token_and_its_fork_with_it():
    first = {"total": 0.6, "dict": 0.005, "list": 0.004}
    model = Branching({"": first, "dict": {"(a)": 1}, "total": {"()": 0.8, "[0]": 0.2}})
    assert await all_of(model) == ["total()", "total[0]"]
    assert "dict" in model.written
    assert not {"(a)", "list"} & {*model.written}


@pytest.mark.parametrize(
    ("token", "is_allowed"),
    [(".exists", False), (" .exists()", False), (".ex", False), (".name", True), (" ", True)],
)
def test_no_spelling_of_an_avoided_text_may_start(token, is_allowed):
    assert may_start(Request("", "", "", avoid=(".exists",)), token.encode()) == is_allowed


@pytest.mark.parametrize(
    ("text", "is_same"),
    [("F('a', b)", True), ("f", True), ('f("a", b) + 1', False), ('f("a", c)', False)],
)
def test_what_counts_as_another_suggestion(text, is_same):
    assert is_alike(text, 'f("a",b)') == is_same
