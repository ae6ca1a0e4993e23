"""Answers requests through a server that has been found and checked."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import aclosing
from itertools import takewhile
from typing import Self

from foretype_inference.api import Event, Finished, ModelInfo, ModelOptions, Request, Started
from foretype_inference.backends.servers.address import OPENAI_STYLE
from foretype_inference.backends.servers.failures import ServerError
from foretype_inference.backends.servers.healing import (
    Branch,
    is_whole,
    likeliest,
    places_of,
    retype,
)
from foretype_inference.backends.servers.link import HttpLink
from foretype_inference.backends.servers.llamacpp import LlamaCpp
from foretype_inference.backends.servers.model_text import ModelText
from foretype_inference.backends.servers.ollama import Ollama
from foretype_inference.backends.servers.openai import OpenAi
from foretype_inference.backends.servers.rewriting import after, without_last_word
from foretype_inference.backends.servers.server import Server
from foretype_inference.backends.servers.stepping import with_probabilities
from foretype_inference.backends.servers.vllm import Vllm
from foretype_inference.model.limits import settle_limits
from foretype_inference.prompt.builder import Prompt, PromptBuilder
from foretype_inference.prompt.pieces import Output, PieceWriter, may_start

_SERVERS: dict[str, type[Server]] = {
    "vLLM": Vllm,
    "llama.cpp": LlamaCpp,
    "Ollama": Ollama,
    OPENAI_STYLE: OpenAi,
}
_BYTES_A_TOKEN = 3  # of code, on the low side
_WORTH_WARMING = 32  # new tokens; fewer cost the next request less than a request of their own
_MOST_BLANK_TOKENS = 4  # each costs a request, where the answer's start is steered
_REMEMBERED_PROMPTS = 4
_REMEMBERED_SECONDS = 240.0  # Ollama unloads an idle model after 300


class ServerSession:
    @classmethod
    async def open(cls, link: HttpLink, text: ModelText, options: ModelOptions) -> Self:
        server = _SERVERS[link.address.product](link, text, options)
        with link.expecting_its_form():
            await server.open()
        session = await asyncio.to_thread(cls, server)
        await session.try_out()
        return session

    def __init__(self, server: Server) -> None:
        self._server = server
        self._limits = settle_limits(server.options, server.context)
        self._ids_a_token = _BYTES_A_TOKEN if server.text.is_guessed else 1
        budget = self._limits.token_budget
        room = budget * self._ids_a_token
        if server.context:  # in dense text, each byte is a token
            room = max(budget, min(room, server.context * 3 // 4))
        self._builder = PromptBuilder(server.text.tokenizer, server.text.format, room)
        self._computed: deque[tuple[float, list[int]]] = deque(maxlen=_REMEMBERED_PROMPTS)
        self._heard_at = time.monotonic()  # when the server last wrote a token
        self._silence = 0.0  # seconds that requests have waited in vain since then
        self._latest = self._builder.build(Request("", "x =", "", heal=False)).ids

    @property
    def info(self) -> ModelInfo:
        server = self._server
        return ModelInfo(
            # The threshold learns by this name, and answers that count as certain would skew it.
            model=server.text.name if server.has_probabilities else server.name,
            format=server.text.format.name,
            infill=server.text.format.infill,
            device=server.link.address.host,
            kernels=server.link.address.product,
            weights=server.weights,
            threads=0,
            token_budget=self._limits.token_budget,
            notes=(*self._limits.notes, *server.notes),
        )

    async def try_out(self) -> None:
        """Ready must mean that a request works.

        Any prompt but the latest would push that one out of a server's only cache.
        """
        with self._server.link.expecting_its_form():
            await self._compute(self._latest)

    def note_given_up(self, asked_at: float) -> float:
        """Gives the seconds that requests have waited in vain since the server's last token."""
        self._silence += time.monotonic() - max(asked_at, self._heard_at)
        return self._silence

    async def check_presence(self) -> None:
        """Raise if the server or its model has gone. This does not wake the model."""
        server = self._server
        with server.link.expecting_its_form():
            if server.name not in await server.models():
                raise ServerError(f"{server.link.address} no longer has {server.name}.")

    async def generate(self, request: Request) -> AsyncGenerator[Event, None]:
        if request.names:  # no server can be held to them
            yield Started(0, 0)
            yield Finished("limit")
            return
        prompt, places = await asyncio.to_thread(self._prepare, request)
        if not request.headroom:
            self._latest = prompt.ids or self._latest
        reused = self._reused(prompt.ids)
        size = len(prompt.ids) + len(prompt.taken_back)
        yield Started(size // self._ids_a_token, reused // self._ids_a_token)
        with self._server.link.expecting_its_form():
            if request.max_tokens:
                async with aclosing(self._answer(request, prompt, places)) as events:
                    async for event in events:
                        yield event
                return
            # A window that is yet to come could push the present one out of the server's cache.
            if (
                len(prompt.ids) - reused >= _WORTH_WARMING * self._ids_a_token
                and not request.headroom
            ):
                await self._compute(prompt.ids)
        yield Finished("limit")

    def _prepare(self, request: Request) -> tuple[Prompt, list[Branch] | None]:
        """With None for the places, it is the last word that is healed."""
        text = self._server.text
        if text.is_guessed or not self._server.has_probabilities:
            return without_last_word(request, self._builder, text.tokenizer), None
        prompt = self._builder.build(request)
        return prompt, places_of(prompt, text) if request.max_tokens else []

    async def _compute(self, ids: list[int]) -> None:
        async with aclosing(self._server.write(ids, 1)) as outputs:
            async for _ in outputs:
                pass
        self._remember(ids)

    async def _answer(
        self, request: Request, prompt: Prompt, places: list[Branch] | None
    ) -> AsyncGenerator[Event, None]:
        """Turn outputs into text, until the model or a limit ends it."""
        writer = PieceWriter(self._server.text.tokenizer, request)
        async with aclosing(self._outputs(request, prompt, places)) as outputs:
            async for output in outputs:
                for piece in writer.add(output):
                    yield piece
                if writer.ending:
                    break
        for event in writer.finish():
            yield event

    async def _outputs(
        self, request: Request, prompt: Prompt, places: list[Branch] | None
    ) -> AsyncGenerator[Output, None]:
        """What healing adds to the prefix, then the greedy rest."""
        server = self._server
        is_steered = request.avoid is not None and server.has_probabilities
        if places is None and prompt.retype:
            written = self._write(prompt, prompt.ids, request.max_tokens + len(prompt.retype))
            async with aclosing(after(prompt.retype, written)) as outputs:
                first = await anext(outputs, None)
                start = (first.data or b"").strip(b" \t") if first else b""
                if first and (not is_steered or (start.strip() and may_start(request, start))):
                    yield first
                    async for output in outputs:
                        yield output
                    return
        healed, output = await retype(prompt, places or [], server)
        if places:
            self._remember(prompt.ids)
        if output.data and not may_start(request, output.data):
            healed, output = prompt.taken_back, Output(b"", tokens=0)
        yield output
        ids = prompt.ids + healed
        wanted = request.max_tokens - output.tokens
        for _ in range(min(wanted, _MOST_BLANK_TOKENS) if is_steered else 0):
            if (output.data or b"").strip():
                break
            yield (output := await self._allowed_start(request, ids))
            ids = ids + server.text.tokenizer.encode((output.data or b"").decode(), bare=True)
            wanted -= 1
        async with aclosing(self._write(prompt, ids, wanted)) as outputs:
            async for output in outputs:
                yield output

    async def _write(
        self, prompt: Prompt, ids: list[int], wanted: int
    ) -> AsyncGenerator[Output, None]:
        if context := self._server.context:
            wanted = min(wanted, context - len(ids))
        if wanted > 0:
            async with aclosing(with_probabilities(self._server, ids, wanted)) as outputs:
                async for output in outputs:
                    self._remember(prompt.ids)
                    yield output

    async def _allowed_start(self, request: Request, ids: list[int]) -> Output:
        """No server can be told what to avoid, so take the best of the tokens that it shows."""
        row = await likeliest(ids, self._server)
        markers = self._server.text.tokenizer.markers
        for data in sorted(filter(is_whole, row), key=row.__getitem__, reverse=True):
            if may_start(request, data) and data.decode().strip() not in markers:
                return Output(data, row[data], 1, row)
        return Output(None)

    def _remember(self, ids: list[int]) -> None:
        self._heard_at, self._silence = time.monotonic(), 0.0
        if not self._computed or self._computed[-1][1] is not ids:
            self._computed.append((self._heard_at, ids))

    def _reused(self, ids: list[int]) -> int:
        """A guess, since no server says in advance: what it lately computed for us is cached."""
        since = time.monotonic() - _REMEMBERED_SECONDS
        return max((_shared(ids, old) for at, old in self._computed if at > since), default=0)


def _shared(first: list[int], second: list[int]) -> int:
    return sum(takewhile(bool, map(int.__eq__, first, second)))
