"""Answers from Ollama come in parts, since hanging up on its streams can block it for good."""

import asyncio
from contextlib import aclosing
from dataclasses import replace

import pytest

from foretype_inference.backends.servers import ollama
from foretype_lsp.installation.trial import TrialRun
from foretype_lsp.settings import Settings
from support.lsp_client import until
from support.model_servers import CONTEXT, only_ollama
from support.served_model import REQUEST, ask

pytestmark = only_ollama

ENDLESS = replace(REQUEST, prefix="^", typed=1, heal=False, max_tokens=100)


@pytest.fixture
async def backend(gateway, connect):
    backend = connect(gateway.url)
    await backend.ready()
    return backend


def sizes(gateway):
    return [body["options"]["num_predict"] for body in gateway.bodies[1:]]  # after the trial


async def test_parts_grow_and_none_is_a_stream(gateway, backend):
    answer = await ask(backend, ENDLESS)
    assert (answer.text, answer.tokens, answer.reason) == ("~^" * 50, 100, "limit")
    assert sizes(gateway) == [8, 16, 32, 32, 12]
    assert {body["stream"] for body in gateway.bodies} == {False}


async def test_parts_join_up_as_one_answer(backend, monkeypatch):
    request = replace(REQUEST, max_tokens=30)
    in_parts = await ask(backend, request)
    monkeypatch.setattr(ollama, "_FIRST_PART", request.max_tokens)
    whole = await ask(backend, request)
    assert (in_parts.text, in_parts.tokens) == (whole.text, 30)
    assert in_parts.logprobs == pytest.approx(whole.logprobs, abs=0.1)


async def test_a_part_is_asked_for_only_when_read_and_cancelling_hangs_up(gateway, backend):
    async with aclosing(backend.generate(ENDLESS)) as stream:
        for _ in range(1 + 8):
            await anext(stream)
        assert sizes(gateway) == [8]
        gateway.flowing.clear()
        reading = asyncio.ensure_future(anext(stream))
        await until(lambda: sizes(gateway) == [8, 16])
        reading.cancel()
        await asyncio.wait([reading])
    await until(lambda: gateway.hang_ups == 1)


async def test_ollama_stops_working_on_a_cancelled_part(served, connect, monkeypatch):
    monkeypatch.setattr(ollama, "_FIRST_PART", CONTEXT)  # so that there is much work to stop
    backend, work = connect(served.url), served.cpu_seconds
    await backend.ready()
    before = work()
    await ask(backend, replace(ENDLESS, max_tokens=CONTEXT // 8))
    an_eighth = work() - before

    before = work()
    asking = asyncio.create_task(ask(backend, replace(ENDLESS, max_tokens=CONTEXT)))
    await until(lambda: work() - before > an_eighth / 4)
    assert asking.cancel()
    before = work()
    await ask(backend)  # it has one slot, so this waits for the old work to end
    assert work() - before < 2 * an_eighth


async def test_doctor_takes_no_speed_from_tokens_that_arrive_together(backend):
    trial = TrialRun()
    await trial.run(backend, Settings())
    assert trial.suggestion.first_token_ms and trial.speed() is None


@pytest.mark.parametrize(
    ("text", "spellings", "pieces", "tokens"),
    [
        ("a🙂b", ["a", "\ufffd\ufffd", "\ufffd\ufffd", "b"], ["a", "🙂", "b"], 4),
        ("a é", ["a", " \ufffd", "\ufffd"], ["a", " é"], 3),
        ("aé a", ["a", "\ufffd", "\ufffd", " a"], ["a", "é", " a"], 4),
        ("a\ufffdb", ["a", "\ufffd", "b"], ["a", "\ufffd", "b"], 3),
        ("ab", ["a", "", "b"], ["a", "b"], 3),
        ("no probabilities", [], ["no probabilities"], 0),
    ],
)
async def test_a_part_is_split_into_whole_characters(
    gateway, backend, text, spellings, pieces, tokens
):
    logprobs = [{"token": spelling, "logprob": -1} for spelling in spellings]
    reply = {"response": text, "done": True, "done_reason": "stop", "logprobs": logprobs}
    gateway.writing_fault = lambda call: call.reply(200, reply)
    _, *written, _ = [event async for event in backend.generate(ENDLESS)]
    assert [piece.text for piece in written] == pieces
    assert sum(piece.logprob for piece in written) == -tokens
