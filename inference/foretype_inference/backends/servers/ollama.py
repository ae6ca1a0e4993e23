"""Ollama's `/api/generate`, which takes and gives only text.

An answer is fetched in parts, never as a stream. When a client hangs up on a stream, Ollama can
block on sending the next token and keep the model's slot, so that it answers nobody again.
Hanging up on a whole reply stops the work safely.
"""

import asyncio
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from typing import Any

from foretype_inference.backends.servers.prompt_text import JOINER, PromptText
from foretype_inference.backends.servers.server import NO_PROBABILITIES, Server
from foretype_inference.backends.servers.stepping import one_by_one
from foretype_inference.prompt.pieces import Output
from foretype_inference.prompt.vocabulary import SPACE

_LOADING_SECONDS = 300.0  # Ollama's own limit; hanging up sooner would abandon the load
_RESERVED_KINDS = (2, 3, 4)  # GGUF's unknown, control and user-defined tokens
# In tokens. Most answers end early, but each request costs Ollama as much as several tokens.
_FIRST_PART = 8
_LONGEST_PART = 32
_GREEDY = {
    "temperature": 0,
    "top_k": 1,
    "repeat_penalty": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "stop": [],
}


class Ollama(Server):
    streams = False

    async def models(self) -> dict[str, Any]:
        # Ollama would pass a cloud model's prompts on to another host.
        listed = (await self.link.ask("/api/tags"))["models"]
        return {entry["name"]: entry for entry in listed if not entry.get("remote_host")}

    async def open(self) -> None:
        self.name = self._choose(list(await self.models()))
        shown = await self.link.ask("/api/show", {"model": self.name, "verbose": True})
        self.weights = str(shown["details"].get("quantization_level") or self.weights)
        self._speller = await asyncio.to_thread(self._read_vocabulary, shown["model_info"])
        # Asking for a context of our own would reload the model under its other users.
        await self.link.ask("/api/generate", {"model": self.name}, _LOADING_SECONDS)
        for running in (await self.link.ask("/api/ps"))["models"]:
            if running["name"] == self.name:
                self.context = int(running.get("context_length", 0)) or None

    async def write(
        self, ids: list[int], max_tokens: int, rivals: int = 0, among: Sequence[int] = ()
    ) -> AsyncGenerator[Output, None]:
        async def fetch(ids: list[int], size: int) -> AsyncGenerator[Output, None]:
            for output in self._outputs(await self._part(ids, size, rivals)):
                yield output

        size = _FIRST_PART
        while (size := min(size, max_tokens)) > 0:
            reply = await self._part(ids, size, rivals)
            outputs, text = self._outputs(reply), reply["response"]
            if size > 1 and _hides_a_token(reply, outputs):
                text = ""
                async with aclosing(one_by_one(fetch, self._tokenizer, ids, size)) as steps:
                    async for output in steps:
                        yield output
                        if output.data is None:
                            return
                        text += output.data.decode()
            else:
                for output in outputs:
                    yield output
                if reply.get("done_reason") != "length":
                    return
            if not text:
                return
            ids = ids + self._tokenizer.encode(text, bare=True)
            max_tokens, size = max_tokens - size, min(2 * size, _LONGEST_PART)

    async def _part(self, ids: list[int], size: int, rivals: int) -> Any:
        body = {
            "model": self.name,
            "prompt": await asyncio.to_thread(self._speller.spell, ids),
            "raw": True,
            "stream": False,
            "truncate": False,
            "logprobs": True,
            "top_logprobs": rivals,
            "options": {**_GREEDY, "num_predict": size},
        }
        return await self.link.ask("/api/generate", body)

    def _outputs(self, reply: Any) -> list[Output]:
        text, scores = reply["response"], reply.get("logprobs") or []
        if text and not scores:
            self.has_probabilities = False
            self.note(NO_PROBABILITIES)
        outputs = [self._output(piece, tokens) for piece, tokens in _by_token(text, scores)]
        return outputs + [Output(None)] * (reply.get("done_reason") == "stop")

    def _output(self, text: str, tokens: list[Any]) -> Output:
        logprob = sum(float(token["logprob"]) for token in tokens)
        if len(tokens) <= 1 and text.strip() in self._tokenizer.markers:
            return Output(None, logprob)
        top = tokens[0].get("top_logprobs", ()) if tokens else ()
        others = {token["token"].encode(): float(token["logprob"]) for token in top}
        count = len(tokens)
        if not count or (
            count == 1 and not text.isascii()
        ):  # only a character's last may be listed
            count = len(self._tokenizer.encode(text, bare=True))
        return Output(text.replace(JOINER, "").encode(), logprob, max(1, count), others)

    def _read_vocabulary(self, facts: dict[str, Any]) -> PromptText:
        spellings, ours = facts["tokenizer.ggml.tokens"], self._tokenizer
        # Every kind of vocabulary writes a token of ASCII letters as those letters.
        words = {t: data.decode() for t, data in enumerate(ours.token_bytes) if data.isalpha()}
        if any(t >= len(spellings) or spellings[t] != word for t, word in words.items()):
            raise self._other_tokenizer()
        for marker in self.text.format.markers:
            token = ours.markers[marker]
            if token >= len(spellings) or spellings[token].lstrip(SPACE + " ") != marker:
                raise self._other_tokenizer()
        kinds = facts["tokenizer.ggml.token_type"]
        reserved = {t: spellings[t] for t, kind in enumerate(kinds) if kind in _RESERVED_KINDS}
        sentencepiece = facts.get("tokenizer.ggml.model") == "llama"
        return PromptText(ours, reserved, facts.get("tokenizer.ggml.add_bos_token", sentencepiece))


def _hides_a_token(reply: Any, outputs: list[Output]) -> bool:
    """From 0.30 on, a marker that the model wrote is counted, but is in neither text nor list."""
    is_listed = reply.get("logprobs") or not reply["response"]
    return bool(is_listed) and reply.get("eval_count", 0) > sum(it.tokens for it in outputs)


def _by_token(text: str, tokens: list[Any]) -> Iterator[tuple[str, list[Any]]]:
    """The text in pieces, each with the tokens that wrote it.

    A token that holds part of a character comes back garbled, so it gets what the others leave.
    """
    garbled: list[Any] = []
    for token in tokens:
        if not token["token"] or token["token"] not in text:
            garbled.append(token)
            continue
        before, piece, text = text.partition(token["token"])
        if before:
            yield before, garbled
            garbled = []
        yield piece, [*garbled, token]
        garbled = []
    if text:
        yield text, garbled
