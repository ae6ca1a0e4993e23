"""Seeded damage to messages. FORETYPE_FUZZ=N runs N times as many rounds."""

import asyncio
import json
import math
import os
import random
from contextlib import suppress
from dataclasses import replace

import pytest

from foretype_inference.api import (
    Finished,
    ForetypeError,
    ModelInfo,
    ModelOptions,
    Piece,
    Request,
    Snippet,
    Started,
    State,
)
from foretype_inference.backends.client import Client
from foretype_inference.backends.in_process import InProcessBackend
from foretype_inference.backends.messages import (
    Cancel,
    Describe,
    Failed,
    Message,
    MessageError,
    Presence,
    decode,
    encode,
)
from foretype_inference.worker.admission import Admission
from foretype_inference.worker.limits import TeamLimits
from foretype_lsp.completion.completer import Completer
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.settings import Settings
from support.checkpoints import save_checkpoint, tiny_model
from support.tokenizers import byte_tokenizer

SCALE = int(os.environ.get("FORETYPE_FUZZ", "1"))

SNIPPETS = (Snippet("a.py", "secret = 1\n"), Snippet("b.py", "import os\n"))
REQUEST = Request("a.py", "secret = 1\ndef f(x):\n    return ", "\n", 3, snippets=SNIPPETS, typed=4)
INFO = ModelInfo("m", "qwen", True, "cpu", "torch", "int8", 2, 1024, ("A note.",), 300.0, 9.0)
STATE = State("loading", "Downloading", 0.5)
ANSWER = (Started(9, 2), Piece("total", -0.1), Piece("(x)\n", -0.1), Finished("end", -0.1))
BODIES = (REQUEST, INFO, STATE, *ANSWER, Describe(), Cancel(), Failed("No."), ModelOptions())
BODIES += (Presence("w", "m", STATE, 1),)

ABSURD = {
    int: [0, -1, 1, -(2**31), 2**31, 2**63, -(2**63), 10**400, -(10**400)],
    float: [math.nan, math.inf, -math.inf, 1e308, -1e308, 800.0, -1.0, 5e-324, 10**400],
    str: ["", "\0", "\ud800", "\r\n", "{0}{path}", "<|fim_prefix|>", "🙂" * 9000, "x" * 200_000],
    bool: [True, False],
}
ABSURD[type(None)] = ABSURD[int]


def absurd(chance, body, call=1, any_type=False):
    """The message with up to three of its values changed, to others of their type or of any."""
    fields = json.loads(encode(Message(call, body)))
    for _ in range(chance.randint(1, 3)):
        if not (found := list(places(fields if any_type else fields["body"]))):
            break
        holder, key = chance.choice(found)
        if any_type:
            holder[key] = chance.choice(chance.choice([*ABSURD.values(), [None, [], {}, [[]]]]))
        elif isinstance(holder[key], list):
            holder[key] = (holder[key] * chance.choice([0, 60, 5000]))[:10_000]
            break
        else:
            holder[key] = chance.choice(ABSURD.get(type(holder[key]), [holder[key]]))
    return json.dumps(fields).encode()


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], list | dict):
            yield from places(value[key])


def garbled(chance, data):
    for _ in range(chance.randint(1, 4)):
        start = chance.randint(0, len(data))
        others = [b"", chance.randbytes(2), data[chance.randint(0, len(data)) :], b"9" * 5000]
        new = chance.choice([*others, b"[" * 5000, b'"\\ud800"', b"NaN", b"1e999", b"-", b"\0"])
        data = data[:start] + new + data[start + chance.choice([0, 1, 8, 999]) :]
    return data


def test_any_bytes_are_read_faithfully_or_refused_without_being_quoted():
    chance, read, refused = random.Random(0), 0, 0
    for number in range(6000 * SCALE):
        body = chance.choice(BODIES)
        if number % 2:
            data = garbled(chance, encode(Message(1, body)))
        else:
            data = absurd(chance, body, any_type=True)
        try:
            message = decode(data)
        except MessageError as error:
            refused += 1
            assert "secret" not in str(error)
            assert len(str(error)) < 200
        else:
            read += 1
            assert decode(encode(message)) == message
    assert read > 100 < refused


class Replayer:
    """A backend whose worker says what it is given."""

    def __init__(self, info, answer):
        self.client = Client(self.reply, lambda state: None)
        self.ready, self.generate = self.client.describe, self.client.generate
        self.replies = {Describe: [info], Request: answer, Cancel: []}

    def reply(self, message):
        for data in self.replies[type(message.body)]:
            self.client.receive(replace(decode(data), id=message.id))
        if isinstance(message.body, Request):
            self.client.receive(Message(message.id, Failed("That was all.")))


async def test_absurd_replies_give_the_editor_text_or_a_sentence():
    chance, shown = random.Random(1), 0
    text = "def f(x):\n    return "
    for _ in range(300 * SCALE):
        events = list(ANSWER)
        if chance.random() < 0.2:
            events = chance.choices([*ANSWER, INFO], k=chance.choice([1, 3, 6]))
        info, *answer = (
            absurd(chance, body) if chance.random() < 0.3 else encode(Message(1, body))
            for body in (INFO, *events)
        )
        cursor = Cursor(text, len(text), "a.py", language="python", invoked=chance.random() < 0.5)
        with suppress(ForetypeError):
            suggestion = await Completer(Replayer(info, answer), Settings()).complete(cursor)
            assert len(suggestion.text.encode()) < 50_000
            assert 0 <= suggestion.reused_tokens < 2**53 > suggestion.output_tokens >= 0
            shown += bool(suggestion.text)
    assert shown > 30


@pytest.mark.parametrize("format", ["prefix", "qwen"])
async def test_absurd_requests_end_properly_and_leave_the_model_as_it_was(tmp_path, format):
    tokenizer = byte_tokenizer(
        ["<|endoftext|>", "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"]
    )
    folder = save_checkpoint(tiny_model(vocab_size=260), tmp_path, tokenizer)
    options = ModelOptions(str(folder), format, "cpu", "float32", threads=1, token_budget=128)
    backend, replies = InProcessBackend(options, lambda state: None), asyncio.Queue()
    limits = TeamLimits(rate=2**20)
    admission = Admission(backend.for_client, limits, lambda *to: replies.put_nowait(to[-1]))

    async def answer(data):
        admission.receive("ann", "editor", data)
        said = []
        async with asyncio.timeout(60):
            while not said or not isinstance(said[-1], Finished | Failed):
                said.append(decode(encode(await replies.get())).body)
        return said

    async def usual_text():
        said = await answer(encode(Message(next(calls), REQUEST)))
        return [piece.text for piece in said[1:-1]], said[-1].reason

    try:
        admission.token_budget = (await backend.ready()).token_budget
        chance, calls, answered = random.Random(2), iter(range(1, 2**31)), 0
        before = await usual_text()
        for _ in range(120 * SCALE):
            *_, end = await answer(data := absurd(chance, REQUEST, next(calls)))
            assert "unexpected" not in getattr(end, "message", ""), data[:1000]
            answered += isinstance(end, Finished)
        assert await usual_text() == before
        assert answered > 30
    finally:
        await backend.close()
