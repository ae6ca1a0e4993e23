from contextlib import aclosing
from dataclasses import replace
from unittest.mock import AsyncMock

from foretype_inference.api import Finished, ModelOptions, Piece, Request, Snippet
from foretype_instruments.evaluation.recording import Answers, RecordingBackend
from support.scripted import ScriptedBackend

PIECES = ["a", "b\n", "c", "d"]
REQUEST = Request("a.py", "x = ", "")


def recorder(file=None, model="scripted"):
    return RecordingBackend(ScriptedBackend(PIECES, ModelOptions(model)), Answers(file))


async def read(backend, most=99, **changes):
    seen = []
    async with aclosing(backend.generate(replace(REQUEST, **changes))) as events:
        async for event in events:
            if isinstance(event, Piece | Finished):
                seen.append(event.text if isinstance(event, Piece) else event.reason)
            if len(seen) == most:
                break
    return seen


async def test_a_replay_keeps_to_each_request_s_limits():
    backend = recorder()
    assert await read(backend) == await read(backend) == [*PIECES, "end"]
    assert await read(backend, max_lines=1) == ["a", "b\n", "limit"]
    assert await read(backend, max_tokens=1) == ["a", "limit"]
    assert await read(backend, max_tokens=0) == ["limit"]
    assert backend.model_calls == 1


async def test_the_model_runs_again_only_for_more_text_or_another_prompt():
    backend = recorder()
    assert await read(backend, most=1) == await read(backend, most=1) == ["a"]
    assert backend.model_calls == 1
    await read(backend, max_lines=1)
    assert await read(backend) == await read(backend) == [*PIECES, "end"]
    assert backend.model_calls == 3
    await read(backend, heal=False)
    await read(backend, snippets=(Snippet("b.py", "y = 1\n"),))
    assert backend.model_calls == 5


async def test_two_different_answers_are_never_spliced():
    model = ScriptedBackend(["a", "b"])
    backend = RecordingBackend(model, Answers())
    await read(backend, most=1)
    model.pieces = ["x", "y"]
    assert await read(backend) == ["a", "limit"]


async def test_runs_share_a_file_even_after_a_torn_write(tmp_path):
    file = tmp_path / "answers.jsonl"
    file.write_text('\n{"prompt": "12')
    first, second, other = recorder(file), recorder(file), recorder(file, "another")
    assert await read(first) == await read(second) == await read(other)
    assert (first.model_calls, second.model_calls, other.model_calls) == (1, 0, 1)


async def test_a_machine_s_speed_is_no_part_of_a_recording(monkeypatch):
    backend = recorder()
    await read(backend)
    info = replace(await backend.ready(), threads=5, prompt_tokens_per_second=9.0, token_ms=1.0)
    monkeypatch.setattr(backend, "ready", AsyncMock(return_value=info))
    assert await read(backend) == [*PIECES, "end"]
    assert backend.model_calls == 1
