"""A Backend that runs the model once for each prompt, and replays the answer after that."""

import hashlib
import json
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from foretype_inference.api import (
    Backend,
    Event,
    Finished,
    ForetypeError,
    ModelInfo,
    Piece,
    Request,
    Started,
)
from foretype_instruments.outputs import check_output, private

# The first entry, or what a crash left of it.
_FIRST_ENTRY = re.compile(rb'\s*\{"prompt": "\w*", "prompt_tokens"|\n\{("[^\n]{0,64})?(\n|\Z)')


@dataclass
class Recording:
    """As much of one greedy answer as any reader has wanted."""

    prompt_tokens: int
    pieces: list[Piece] = field(default_factory=list)
    ending: Finished | None = None  # only where the answer could not have gone on

    def __len__(self) -> int:
        return 1 + len(self.pieces) + (self.ending is not None)


class Answers:
    """Recordings by key. With a file, they outlive the run and other processes share them."""

    def __init__(self, file: Path | None = None) -> None:
        if file:
            check_output(file, _is_answers)
            if file.exists() and not file.is_file():
                raise ForetypeError(f"{file} is a pipe or a device; name an ordinary file.")
        self._file = file
        self._recordings: dict[str, Recording] = {}
        self._read_to = 0
        self._read_new()

    def get(self, key: str) -> Recording | None:
        self._read_new()
        return self._recordings.get(key)

    def put(self, key: str, recording: Recording) -> None:
        if self._keep(key, recording) and self._file:
            # One appending write cannot mix with another's. The first line break ends an entry
            # that a crash cut short.
            entry = f"\n{json.dumps({'prompt': key, **asdict(recording)})}\n"
            try:
                with open(self._file, "ab", buffering=0, opener=private) as file:
                    file.write(entry.encode())
            except OSError as error:
                raise ForetypeError(f"Cannot write {self._file}: {error.strerror}.") from error

    def _keep(self, key: str, recording: Recording) -> bool:
        longer = len(recording) > len(self._recordings.get(key, ()))
        if longer:
            self._recordings[key] = recording
        return longer

    def _read_new(self) -> None:
        if not self._file:
            return
        try:
            with open(self._file, "a+b", opener=private) as file:
                file.seek(self._read_to)
                data = file.read()
        except OSError as error:
            raise ForetypeError(f"Cannot open {self._file}: {error.strerror}.") from error
        whole_lines = data[: data.rfind(b"\n") + 1]
        self._read_to += len(whole_lines)
        for line in filter(None, whole_lines.splitlines()):
            with suppress(ValueError, TypeError, KeyError):  # a damaged entry only costs time
                entry = json.loads(line)
                pieces = [Piece(**piece) for piece in entry["pieces"]]
                ending = Finished(**entry["ending"]) if entry["ending"] else None
                self._keep(entry["prompt"], Recording(entry["prompt_tokens"], pieces, ending))


class RecordingBackend:
    """Requests that differ only in their limits share a recording, which grows on demand."""

    def __init__(self, backend: Backend, answers: Answers) -> None:
        self._backend = backend
        self._answers = answers
        self.model_calls = 0

    async def ready(self) -> ModelInfo:
        return await self._backend.ready()

    async def generate(self, request: Request) -> AsyncGenerator[Event, None]:
        tokens = lines = 0
        async with aclosing(self._events(request)) as events:
            async for event in events:
                yield event
                if isinstance(event, Finished):
                    return
                if isinstance(event, Piece):
                    tokens, lines = tokens + event.tokens, lines + event.text.count("\n")
                if tokens >= request.max_tokens or 0 < (request.max_lines or 0) <= lines:
                    break
        yield Finished("limit")

    async def close(self) -> None:
        await self._backend.close()

    async def _events(self, request: Request) -> AsyncGenerator[Event, None]:
        key = _key(await self.ready(), request)
        known = self._answers.get(key)
        if known:
            yield Started(known.prompt_tokens, 0)
            for piece in known.pieces:
                yield piece
            if known.ending:
                yield known.ending
                return
        replayed = known.pieces if known else []
        recording = Recording(0)
        self.model_calls += 1
        try:
            async with aclosing(self._backend.generate(replace(request, threshold=0))) as events:
                async for event in events:
                    if isinstance(event, Started):
                        recording.prompt_tokens = event.prompt_tokens
                        if not known:
                            yield event
                    elif isinstance(event, Finished):
                        recording.ending = event
                        yield event
                    elif (index := len(recording.pieces)) >= len(replayed):
                        recording.pieces.append(event)
                        yield event
                    elif event.text == replayed[index].text:
                        recording.pieces.append(replayed[index])
                    else:  # rounding broke a near tie the other way; never splice two answers
                        return
        finally:
            self._answers.put(key, recording)


def _is_answers(start: bytes) -> bool:
    return bool(_FIRST_ENTRY.match(start))


def _key(info: ModelInfo, request: Request) -> str:
    model = asdict(replace(info, threads=0, notes=()))
    del model["prompt_tokens_per_second"], model["token_ms"], model["worker_pid"]
    prompt = asdict(replace(request, max_tokens=0, max_lines=None))
    del prompt["threshold"]
    if request.avoid is None:  # what is not asked for is no part of the key
        del prompt["avoid"]
    if not request.names:
        del prompt["names"]
    return hashlib.sha256(json.dumps([model, prompt]).encode()).hexdigest()[:32]
