"""What each server is sent, and that its answers are the ones that our own engine gives."""

import asyncio
import math
import random
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path

import pytest

from foretype_inference.api import Piece
from foretype_inference.backends.in_process import InProcessBackend
from foretype_inference.backends.servers.prompt_text import JOINER
from foretype_inference.prompt.tokenizer import Tokenizer
from support.lsp_client import until
from support.model_servers import CONTEXT
from support.served_model import MARKERS, REQUEST, ask

WHOLE = [REQUEST, replace(REQUEST, suffix="\nprint(add(1, 2))\n"), replace(REQUEST, prefix="é = ")]
CUT = [replace(REQUEST, prefix=prefix) for prefix in ("x = re", "def f():\n    retu", "y = r")]


@pytest.fixture(scope="module")
def engine(options):
    async def answers():
        backend = InProcessBackend(options, lambda state: None)
        try:
            return {request: await ask(backend, request) for request in WHOLE + CUT}
        finally:
            await backend.close()

    return asyncio.run(answers())


async def test_text_and_confidence_are_the_engines(served, connect, engine):
    backend = connect(served.url)
    assert len({engine[request].text for request in WHOLE}) == len(WHOLE)
    for request in WHOLE:
        answer = await ask(backend, request)
        assert answer.text == engine[request].text
        assert answer.logprobs == pytest.approx(engine[request].logprobs, abs=0.1)


async def test_a_cut_word_is_healed_as_the_engine_heals_it(served, connect, engine):
    backend = connect(served.url)
    for request in CUT:
        answer = await ask(backend, request)
        assert answer.text == engine[request].text
        assert answer.text != (await ask(backend, replace(request, heal=False))).text
        # Spellings that a server does not show count against the first token, never for it.
        assert -0.5 < answer.logprobs[0] - engine[request].logprobs[0] < 0.1
        assert answer.logprobs[1:] == pytest.approx(engine[request].logprobs[1:], abs=0.1)


async def test_a_character_of_several_tokens_arrives_whole_and_the_model_ends(served, connect):
    answer = await ask(connect(served.url), replace(REQUEST, prefix="@", typed=1, max_tokens=9))
    tokens = 1 if served.kind == "openai" else 4  # that route shows only the last of them
    assert (answer.text, answer.tokens, answer.reason) == ("🙂", tokens, "end")


async def test_an_answer_avoids_the_start_that_it_is_told_to(served, connect, engine):
    for request in WHOLE[0], CUT[0]:
        avoid = engine[request].text[0]
        answer = await ask(connect(served.url), replace(request, avoid=(avoid,)))
        assert answer.text[:1] not in ("", avoid)


async def test_an_unsure_answer_ends_early(served, connect):
    backend, request = connect(served.url), replace(REQUEST, max_tokens=40)
    whole = await ask(backend, request)
    short = await ask(backend, replace(request, threshold=0.01))
    assert whole.text.startswith(short.text) and short.tokens < whole.tokens
    assert sum(short.logprobs) < math.log(0.01) <= sum(short.logprobs[:-1])


async def test_our_budgeted_prompt_is_sent_and_a_marker_in_a_file_stays_text(
    served, gateway, connect, options
):
    prefix = "far away\n" + "x = 1\n" * 500 + f"{MARKERS[2]} near "
    await ask(connect(gateway.url), replace(REQUEST, prefix=prefix, heal=False))
    sent, tokenizer = gateway.prompts[-1], Tokenizer.load(Path(options.model))
    if served.kind in ("ollama", "openai"):
        assert [sent.count(marker) for marker in MARKERS] == [0, 1, 1, 1]
        text = sent.replace(JOINER, "")
    else:
        assert len(sent) <= options.token_budget
        assert [sent.count(tokenizer.markers[marker]) for marker in MARKERS] == [0, 1, 1, 1]
        text = b"".join(tokenizer.token_bytes[token] for token in sent).decode()
    assert f"x = 1\n{MARKERS[2]} near " in text and "far away" not in text


async def test_a_budget_is_cut_to_the_servers_context(served, connect):
    info = await connect(served.url, token_budget=2 * CONTEXT).ready()
    assert CONTEXT / 2 < info.token_budget < CONTEXT
    assert any(f"context of {CONTEXT} tokens" in note for note in info.notes)


@pytest.mark.parametrize("served", ["llamacpp", "vllm", "openai"], indirect=True)
async def test_text_streams_and_closing_the_stream_hangs_up(gateway, connect):
    backend = connect(gateway.url)
    await backend.ready()
    gateway.events_let_by = 1
    gateway.flowing.clear()
    async with aclosing(backend.generate(replace(REQUEST, heal=False))) as stream:
        await anext(stream)
        assert isinstance(await asyncio.wait_for(anext(stream), 60), Piece)
        assert not gateway.hang_ups
    await until(lambda: gateway.hang_ups == 1)


@pytest.mark.parametrize("served", ["llamacpp", "ollama"], indirect=True)
async def test_the_server_stops_working_on_a_cancelled_request(served, connect):
    """Each has one slot, so the next answer comes only after the old work has ended."""
    backend, sample, work = connect(served.url), CONTEXT // 8, served.cpu_seconds
    endless = replace(REQUEST, prefix="^", typed=1)  # Ollama ends a run of one token by itself
    await backend.ready()
    before = work()
    assert (await ask(backend, replace(endless, max_tokens=sample))).tokens == sample
    an_eighth = work() - before

    async with aclosing(backend.generate(replace(endless, max_tokens=CONTEXT))) as stream:
        for _ in range(4):
            assert await anext(stream)
    before = work()
    await ask(backend)
    assert work() - before < 2 * an_eighth


@pytest.mark.parametrize("served", ["llamacpp", "ollama"], indirect=True)
async def test_the_server_outlasts_hang_ups_at_any_moment(served, connect):
    backend, request = connect(served.url), replace(REQUEST, heal=False, max_tokens=12)
    expected, chance = (await ask(backend, request)).text, random.Random(0)
    for _ in range(100):
        with suppress(TimeoutError):
            await asyncio.wait_for(ask(backend, request), chance.uniform(0, 0.02))
    assert (await ask(backend, request)).text == expected
