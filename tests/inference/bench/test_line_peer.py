"""The llama.vim way of driving a model, on our own engine so that no peer is needed."""

from pathlib import Path

import pytest

from foretype_inference.api import ModelOptions
from foretype_inference.prompt.formats import FORMATS
from foretype_instruments.bench.line_peer import LINE_TOKENS, LinePeer, infill_layout
from foretype_instruments.bench.sides import Contest
from support.checkpoints import tiny_checkpoint

BUDGET = 400  # tokens, which are bytes here
FILE = Path("a.py")
TEXT = "".join(f"value_{number} = {number**2}\n" for number in range(80))


@pytest.fixture
def peer(tmp_path):
    options = ModelOptions(str(tiny_checkpoint(tmp_path)), device="cpu", threads=1)
    contest = Contest(options, lambda state: None)
    return LinePeer(contest.ours, contest.tokenizer, contest.family, BUDGET)


def test_the_cache_is_shifted_when_lines_leave_the_window(peer):
    _, read, written = peer.answer(FILE, TEXT, 600)
    assert BUDGET - 20 < read <= BUDGET
    assert written == LINE_TOKENS
    for cursor in range(610, 800, 10):
        assert peer.answer(FILE, TEXT, cursor)[1] <= 10


def test_backspacing_does_not_bring_a_line_back_into_the_window(peer):
    peer.answer(FILE, TEXT, 700)
    assert [peer.answer(FILE, TEXT, cursor)[1] for cursor in range(695, 650, -5)] == [1] * 9


def test_the_peer_has_llama_cpps_infill_order_whatever_ours_is():
    assert infill_layout(FORMATS["granite"]) == FORMATS["qwen"].layout
    assert infill_layout(FORMATS["codellama"]) == FORMATS["codellama-psm"].layout
    assert infill_layout(FORMATS["codestral"]) == FORMATS["codestral"].layout


def test_typing_along_and_back_is_free(peer):
    answer, _, _ = peer.answer(FILE, "x = ", 4)
    assert len(answer) > 3
    for typed in (1, 3, 0):
        assert peer.recall(FILE, f"x = {answer[:typed]})", 4 + typed) == answer[typed:]
    assert peer.recall(FILE, "x = é", 5) is None
    assert peer.recall(FILE, "y = ", 4) is None
    assert peer.recall(Path("b.py"), "x = ", 4) is None
