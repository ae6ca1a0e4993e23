"""Chunking, reuse and cancelling change how much is computed, and never the answer."""

import random

import pytest
import torch
from transformers import AutoModelForCausalLM

from foretype_inference.api import Finished, ForetypeError, Piece, Request, Started
from foretype_inference.model.transformer import Transformer
from support import infill
from support.checkpoints import save_checkpoint, tiny_checkpoint, tiny_model
from support.kernel_sets import KERNEL_SETS, engine_on, record_steps
from support.tokenizers import byte_tokenizer, code_sample

each_set = pytest.mark.parametrize("kernel_set", KERNEL_SETS)
FAMILIES = {"llama": {}, "mistral": {"sliding_window": 24}, "qwen2": {}}
CODE = code_sample()[5000:9000]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {
        family: tiny_checkpoint(tmp_path_factory.mktemp(family), family, **config)
        for family, config in FAMILIES.items()
    }


def ask(engine, prefix, path="a.py", suffix="", max_tokens=12):
    """The first event, and the text of the answer."""
    started, *pieces, finished = filter(
        None, engine.answer(Request(path, prefix, suffix, max_tokens))
    )
    assert isinstance(started, Started) and isinstance(finished, Finished)
    return started, "".join(piece.text for piece in pieces)


def abandon(engine, prefix, steps, path="a.py"):
    """Start an answer, and cancel it after this many steps of the model."""
    answer = engine.answer(Request(path, prefix, ""))
    pauses = (event for event in answer if event is None)
    for _ in range(steps + 1):
        next(pauses, None)
    answer.close()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("chunk", [1, 2, 7, 200])
def test_the_answer_is_what_transformers_generates(folders, family, chunk):
    engine, tokenizer = engine_on("torch", folders[family], chunk=chunk), byte_tokenizer()
    stock = AutoModelForCausalLM.from_pretrained(folders[family])
    for length in 1, 2, 3, 100:
        ids = torch.tensor([tokenizer.encode(CODE[:length]).ids])
        generated = stock.generate(ids, do_sample=False, max_new_tokens=12)[0, length:]
        assert ask(engine, CODE[:length])[1] == tokenizer.decode(generated.tolist())


@pytest.mark.parametrize(
    ("kernel_set", "family", "options"),
    [
        *((name, "llama", {"token_budget": 200}) for name in KERNEL_SETS),
        ("torch", "llama", {"token_budget": 96, "context": 100, "discard": 3}),  # answers shift
        ("torch", "mistral", {"token_budget": 200}),
    ],
)
def test_no_history_changes_an_answer(folders, kernel_set, family, options):
    rng, engine = random.Random(0), engine_on(kernel_set, folders[family], chunk=16, **options)
    files = {f"{n}.py": CODE[300 * (n // 2) :][: 70 + 20 * n] for n in range(6)}
    path, reused = "0.py", 0
    for _ in range(40):
        path = rng.choice(list(files)) if rng.random() < 0.3 else path
        text = files[path]
        at = rng.randrange(len(text))
        typed, erased, changed = (
            text + rng.choice("ab (\n"),
            text[:-1],
            f"{text[:at]}#{text[at + 1 :]}",
        )
        files[path] = text = rng.choice([text, typed, typed, typed, erased, changed])
        if rng.random() < 0.3:
            abandon(engine, text, rng.randrange(12), path)
        elif rng.random() < 0.2:
            assert ask(engine, text, path, max_tokens=0)[1] == ""
        started, answer = ask(engine, text, path)
        assert answer == ask(engine_on(kernel_set, folders[family], **options), text, path)[1]
        assert len(answer) == 12
        reused += started.reused_tokens > 0
    assert reused >= 5


@each_set
def test_a_keystroke_computes_only_what_is_new(kernel_set, folders, monkeypatch):
    engine = engine_on(kernel_set, folders["llama"], chunk=64, drafts=False)
    steps = record_steps(monkeypatch)
    assert ask(engine, CODE[:300], max_tokens=1)[0] == Started(300, 0)
    assert [len(step) for step in steps] == [64, 64, 64, 64, 44]
    ask(engine, CODE[1000:1300], "other.py")
    steps.clear()
    assert ask(engine, CODE[:301], max_tokens=1)[0] == Started(301, 298)
    assert [len(step) for step in steps] == [1]


@each_set
def test_cancelled_prefill_keeps_its_finished_chunks(kernel_set, folders, monkeypatch):
    engine = engine_on(kernel_set, folders["llama"], chunk=32)
    steps = record_steps(monkeypatch)
    abandon(engine, CODE[:300], 3)
    abandon(engine, CODE[:301], 2)
    assert [len(step) for step in steps] == [32] * 5
    assert ask(engine, CODE[:302])[0].reused_tokens == 5 * 32


def test_answers_in_turn_do_not_disturb_each_other(folders):
    engine, prefixes = (
        engine_on("torch", folders["llama"], chunk=16),
        [CODE[:n] for n in (90, 95, 99)],
    )
    answers = [engine.answer(Request("a.py", prefix, "", 12)) for prefix in prefixes]
    texts = [""] * len(answers)
    for turn in range(200):
        if isinstance(event := next(answers[turn % 3], None), Piece):
            texts[turn % 3] += event.text
    assert texts == [ask(engine_on("torch", folders["llama"]), prefix)[1] for prefix in prefixes]


def test_the_engine_works_again_after_memory_ran_out(folders, monkeypatch):
    engine = engine_on("torch", folders["llama"])
    expected = ask(engine, CODE[:100])[1]
    with monkeypatch.context() as patch:
        patch.setattr(Transformer, "forward", lambda *_: torch.empty(2**60, dtype=torch.uint8))
        for _ in range(10):
            with pytest.raises(ForetypeError, match="Memory ran out"):
                ask(engine, CODE[:100])
    assert ask(engine, CODE[:100])[1] == expected


@each_set
@pytest.mark.parametrize(("format", "bos"), [("mistral", [256]), ("prefix", [])])
def test_bos_comes_once_through_truncation_chunks_and_shifts(
    kernel_set, format, bos, tmp_path, monkeypatch
):
    stock, tokenizer = tiny_model(), byte_tokenizer(["<s>"])
    stock.lm_head.weight[94:] = 0  # leaves printable ASCII
    options = {"format": format, "token_budget": 40, "context": 56, "chunk": 8, "keep": 0}
    engine = engine_on(kernel_set, save_checkpoint(stock, tmp_path, tokenizer), **options)
    contexts, forward = [], Transformer.forward

    def recording(self, tokens, cache, outputs):
        contexts.append([*cache.tokens, *tokens])
        return forward(self, tokens, cache, outputs)

    monkeypatch.setattr(Transformer, "forward", recording)
    assert len(ask(engine, CODE, max_tokens=150)[1]) == 150
    assert max(map(len, contexts)) == 56
    assert all(held[: len(bos)] == bos and held.count(256) == len(bos) for held in contexts)


def test_an_infill_answer_ends_rather_than_shift_the_suffix_out(tmp_path):
    stock = tiny_model(vocab_size=infill.MID + 1)
    stock.lm_head.weight[94:] = 0
    save_checkpoint(stock, tmp_path, byte_tokenizer(["<s>", "</s>", "<PRE>", "<SUF>", "<MID>"]))
    engine = engine_on("torch", tmp_path, format="codellama", token_budget=40, context=60)
    started, text = ask(engine, CODE, suffix=CODE, max_tokens=100)
    assert len(text) == 60 - started.prompt_tokens + 1
