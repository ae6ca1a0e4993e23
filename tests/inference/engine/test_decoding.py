"""Healing, drafts and the order of work."""

import math
import queue
import threading
from dataclasses import replace

import pytest

from foretype_inference.api import Finished, Piece, Request, Started
from foretype_inference.engine.drafts import Drafter
from foretype_inference.engine.scheduler import Job, Scheduler
from foretype_inference.model.transformer import Transformer
from support.checkpoints import save_checkpoint, tiny_checkpoint, tiny_model
from support.kernel_sets import KERNEL_SETS, engine_on, record_steps
from support.tokenizers import code_sample

CLASS = "class Box:\n    def __init__(self, width, height, depth):\n        self.width = width\n"


def text_of(engine, prefix, **fields):
    events = engine.answer(Request("a.py", prefix, "", **fields))
    return "".join(event.text for event in events if isinstance(event, Piece))


@pytest.mark.parametrize(
    ("prefix", "start"),
    [
        ("import os\nimport nump", "y"),
        ("def f(x):\n    if isinsta", "nce("),
        (CLASS + " " * 8, "self"),
    ],
)
def test_a_half_typed_word_is_finished(smollm2, prefix, start):
    assert text_of(engine_on(KERNEL_SETS[1], smollm2), prefix, max_tokens=3).startswith(start)


def test_a_key_inside_a_word_takes_no_step_and_gets_the_same_answer(smollm2, monkeypatch):
    engine, fresh = (engine_on(KERNEL_SETS[1], smollm2) for _ in range(2))
    text_of(engine, "def f(x):\n    re", max_tokens=1)
    request = Request("a.py", "def f(x):\n    ret", "", 1)
    _, *expected = filter(None, fresh.answer(request))
    steps = record_steps(monkeypatch)
    _, *events = filter(None, engine.answer(request))
    assert (events, steps) == (expected, [])
    assert events[0].text == "urn"


def test_drafts_save_steps_and_change_nothing_in_float32(smollm2, monkeypatch):
    engines = [engine_on("torch", smollm2, drafts=drafts) for drafts in (False, True)]
    steps, counts, texts = record_steps(monkeypatch), [], []
    for engine in engines:
        steps.clear()
        texts.append(text_of(engine, CLASS * 2 + CLASS[:25], max_tokens=16))
        counts.append(len(steps))
    assert texts[0] == texts[1] != ""
    assert counts[1] < counts[0] / 2


@pytest.mark.parametrize(
    ("tokens", "last_answer", "guess"),
    [
        ([1, 2, 3], [], []),
        ([1, 2, 3, 4, 5, 6, 1], [], [2]),
        ([1, 2, 3, 4, 5, 6, 1, 2], [], [3, 4, 5]),
        ([1, 2, 3, 9, 2, 8, 1, 2], [], [3, 9, 2]),  # the longer match, not the later one
        ([1, 2, 3, 1, 2], [1, 2, 7, 8], [7, 8]),
        ([1, 2, 3, 1, 2], [5, 1, 2], [3, 1]),  # the last answer ends at the match
    ],
)
def test_a_guess_is_as_long_as_its_evidence(tokens, last_answer, guess):
    assert Drafter(tokens, last_answer).guess() == guess


def test_idle_prefill_yields_within_a_small_chunk_and_then_finishes(tmp_path, monkeypatch):
    engine = engine_on("torch", tiny_checkpoint(tmp_path), chunk=64)
    scheduler, events, steps = Scheduler(), queue.SimpleQueue(), []
    idle = Job(Request("a.py", code_sample()[:300], "", 0), lambda e: events.put(("idle", e)))
    asked = Job(Request("b.py", "x = 1", "", 1), lambda e: events.put(("asked", e)))
    forward = Transformer.forward

    def interrupting(self, tokens, cache, outputs):
        steps.append(len(tokens))
        if len(steps) == 3:
            scheduler.submit(asked)
        return forward(self, tokens, cache, outputs)

    monkeypatch.setattr(Transformer, "forward", interrupting)
    scheduler.submit(idle)
    thread = threading.Thread(target=scheduler.run, args=[engine])
    thread.start()
    seen = [(name, type(event)) for name, event in (events.get(timeout=30) for _ in range(5))]
    scheduler.stop()
    thread.join()
    asked_events = [("asked", kind) for kind in (Started, Piece, Finished)]
    assert seen == [("idle", Started), *asked_events, ("idle", Finished)]
    assert steps[:5] == [8, 8, 8, 5, 8]
    assert sum(steps) <= 305  # nothing was computed twice


def test_an_answer_that_avoids_the_likeliest_start_owns_up_to_its_doubt(smollm2):
    engine = engine_on(KERNEL_SETS[1], smollm2)
    for prefix in ("import nump", 'if __name__ == "__main__":\n    main(', CLASS + " " * 8):
        request = Request("a.py", prefix, "", 1)
        _, first, _ = filter(None, engine.answer(request))
        _, other, _ = filter(None, engine.answer(replace(request, avoid=(first.text[0],))))
        assert other.text[0] != first.text[0]
        assert math.exp(first.logprob) + math.exp(other.logprob) <= 1.001


def test_an_answer_that_must_start_does_not_end(tmp_path):
    model = tiny_model()
    model.model.embed_tokens.weight[:, 0] = model.lm_head.weight[256, 0] = 50  # always the end
    model.model.norm.weight[0], model.lm_head.weight[0, 0] = 1, 40  # and then `!`
    engine = engine_on("torch", save_checkpoint(model, tmp_path))
    assert not text_of(engine, "a", heal=False)
    assert text_of(engine, "a", heal=False, avoid=()) == "!"


def test_an_answer_is_held_to_whole_names_and_is_as_sure_as_they_are_likely(smollm2):
    engine, prefix = engine_on(KERNEL_SETS[1], smollm2), "import os\n\npath = os.path."

    def first(*names, prefix=prefix):
        events = engine.answer(Request("a.py", prefix, "", 8, names=names))
        pieces = [event for event in events if isinstance(event, Piece)]
        return "".join(it.text for it in pieces), math.exp(pieces[0].logprob) if pieces else 0

    assert text_of(engine, prefix, max_tokens=2).startswith(("join", "dirname"))
    text, chance = first("joinery", "dirge", "abspath")
    assert text.startswith("abspath(") and 0.3 < chance < 1
    assert first("ame", "ge", prefix=prefix + "dirn")[0].startswith("ame(")
    assert first("zqx_wvk_jjy") == ("", 0)
