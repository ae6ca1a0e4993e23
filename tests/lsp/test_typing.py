"""Typing through the Completer into the real engine: what a key computes, and what it gets."""

import asyncio
import random
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace

import pytest
import tokenizers

from foretype_inference.api import Piece, Snippet
from foretype_inference.backends.in_process import InProcessBackend
from foretype_inference.engine.engine import load_engine
from foretype_instruments.evaluation.ablation import steps_without
from foretype_lsp.completion import planner
from foretype_lsp.completion.completer import Completer
from foretype_lsp.completion.context.project import Project
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.settings import Settings
from support import infill
from support.checkpoints import save_checkpoint, tiny_model
from support.tokenizers import byte_tokenizer, code_sample, tokenizer_json

PAIRS = {"(": ")", "[": "]", "{": "}"}
QWEN = ["<|endoftext|>", "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"]


class Watched(InProcessBackend):
    """Keeps the last request that asked for text, and as much of its answer as was read."""

    async def generate(self, request):
        if request.max_tokens:
            self.asked, self.said = request, ""
        async with aclosing(super().generate(request)) as events:
            async for event in events:
                if isinstance(event, Piece):
                    self.said += event.text
                yield event


@asynccontextmanager
async def completing(folder, project=None, **settings):
    settings = Settings(model=str(folder), device="cpu", threads=1, deadline=0, **settings)
    backend = Watched(settings.model_options(), lambda _: None)
    try:
        yield Completer(backend, settings, project, steps_without(["trigger"])), backend, settings
    finally:
        await backend.close()


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(planner, "PAUSE_SECONDS", 0)


def press(cursor, key):
    """As an editor that closes brackets, and steps over the closers."""
    text, at = cursor.text, cursor.offset
    if key == "\b":
        return replace(cursor, text=text[: max(0, at - 1)] + text[at:], offset=max(0, at - 1))
    if key not in PAIRS.values() or not text.startswith(key, at):
        text = text[:at] + key + PAIRS.get(key, "") + text[at:]
    return replace(cursor, text=text, offset=at + 1)


async def computed_for_each_key(completer, keys):
    code = code_sample()[20_000:50_000]
    cursor, counts = Cursor(code, code.index("\n\n", 15_000) + 1, "a.py"), []
    await completer.prepare(cursor)
    for key in keys:
        cursor = press(cursor, key)
        suggestion = await completer.complete(cursor)
        counts.append(suggestion.prompt_tokens - suggestion.reused_tokens)
        await completer.prepare(cursor)
    return counts


def with_real_tokenizer(test_data, family, folder):
    tokenizer = tokenizers.Tokenizer.from_str(tokenizer_json(test_data, family))
    model = tiny_model(vocab_size=tokenizer.get_vocab_size(), hidden_size=32, bos_token_id=1)
    return save_checkpoint(model, folder, tokenizer)


@pytest.mark.parametrize("family", ["qwen", "codellama"])
async def test_no_key_computes_the_suffix_or_a_jump_of_the_window(test_data, tmp_path, family):
    line = "    rows[{0}] = join(name, {{'k': size(row)}}, limit + {0})\n"
    keys = "".join(map(line.format, range(10))) + "    slip\b\b\b\b"
    folder = with_real_tokenizer(test_data, family, tmp_path)
    async with completing(folder, format=family, token_budget=256) as (completer, _, _):
        assert max(await computed_for_each_key(completer, keys)) <= 8


async def test_without_reordering_each_key_computes_the_suffix(test_data, tmp_path):
    folder = with_real_tokenizer(test_data, "qwen", tmp_path)
    async with completing(folder, format="qwen", token_budget=256, reorder=False) as (it, seen, _):
        counts = await computed_for_each_key(it, "x = join(a")
        assert sum(counts) > 20 * len(counts)
        assert seen.asked.typed is None and seen.asked.suffix.startswith(")\n")


@pytest.mark.parametrize("format", ["qwen", "codellama"])
@pytest.mark.parametrize("reorder", [True, False])
async def test_the_trained_model_answers_from_the_suffix_as_keys_arrive(tmp_path, format, reorder):
    folder = infill.trained_checkpoint(tmp_path, format)
    async with completing(folder, format=format, reorder=reorder) as (completer, backend, _):
        for answer in infill.ANSWERS:
            cursor = Cursor(infill.suffix_for(answer), 0, f"{answer}.py", invoked=True)
            for key in infill.PREFIX:
                cursor = press(cursor, key)
                suggestion = await completer.complete(cursor)
            assert suggestion.text == answer
            assert backend.asked.typed == (len(infill.PREFIX) if reorder else None)


@pytest.mark.parametrize(
    ("format", "weights"), [("prefix", "float32"), ("qwen", "float32"), ("qwen", "int8")]
)
async def test_an_invoked_request_gives_what_a_fresh_engine_gives(tmp_path, format, weights):
    model = tiny_model(vocab_size=256 + len(QWEN))
    model.lm_head.weight[94:] *= 0.01  # leaves printable ASCII
    folder, rng = save_checkpoint(model, tmp_path, byte_tokenizer(QWEN)), random.Random(0)
    cursors = [Cursor(code_sample()[9000 * n :][:1500], 700, f"{n}.py") for n in range(2, 8)]
    project, snippets = Project([]), set[Snippet]()
    project.opened(None, "open.py", code_sample()[18_000:40_000])
    options = {"format": format, "weights": weights, "token_budget": 256, "chunk": 16}
    async with completing(folder, project, **options) as (completer, backend, settings):
        for _ in range(150):
            if rng.random() < 0.1:
                rng.shuffle(cursors)
            elif rng.random() < 0.05:
                cursors[0] = replace(cursors[0], offset=rng.randrange(len(cursors[0].text)))
            for key in rng.choices("self. ([)]\n\b", k=rng.choice([1, 1, 1, 30])):
                cursor = cursors[0] = press(cursors[0], key)
            work = asyncio.create_task(rng.choice([completer.complete, completer.prepare])(cursor))
            await asyncio.wait([work], timeout=rng.choice([0, 0.002, 0.01, None]))
            work.cancel()
            await asyncio.wait([work])
            assert work.cancelled() or not work.exception()
            if rng.random() < 0.15:
                await completer.complete(replace(cursor, invoked=True))
                fresh = load_engine(replace(settings.model_options(), drafts=False), lambda _: None)
                events = fresh.answer(replace(backend.asked, max_tokens=len(backend.said) + 1))
                said = "".join(event.text for event in events if isinstance(event, Piece))
                assert backend.said and said.startswith(backend.said)
                # A second try goes on from a start of the first answer.
                before = cursor.text[backend.asked.offset : cursor.offset]
                assert before and backend.asked.prefix.startswith(before)
                snippets.update(backend.asked.snippets)
    project.close()
    assert snippets
