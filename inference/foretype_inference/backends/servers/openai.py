"""Any server with OpenAI's `/v1/completions`, which promises only text in both directions."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from itertools import product
from typing import Any

from foretype_inference.backends.servers.failures import NotFoundError, RequestError, ServerError
from foretype_inference.backends.servers.guessed_text import format_by_name, guessed_text
from foretype_inference.backends.servers.openai_choices import ChoiceReader
from foretype_inference.backends.servers.prompt_text import PromptText
from foretype_inference.backends.servers.server import NO_PROBABILITIES, Server
from foretype_inference.prompt.formats import FORMATS
from foretype_inference.prompt.pieces import Output

_ROUTE = "/v1/completions"
_PROBE = "def add(a, b):\n    return a +"
_RIVAL_LIMITS = (20, 5, 0)  # vLLM's, OpenAI's own, and a server's that refuses `logprobs`
# Not OpenAI's, so a strict server refuses them. Others would apply a chat model's penalty.
_NO_PENALTY = {"repeat_penalty": 1, "repetition_penalty": 1}
_SPARE_TOKENS = 2  # that a server may put before a prompt: BOS and a space


class OpenAi(Server):
    async def models(self) -> dict[str, Any]:
        try:
            listed = await super().models()
        except NotFoundError:
            if not self.link.address.model:
                raise
            return {self.link.address.model: {}}
        # LM Studio comes with such a model, and lists it beside the user's.
        return {name: it for name, it in listed.items() if not name.startswith("text-embedding")}

    async def open(self) -> None:
        models = await self.models()
        self.name = self._choose(list(models))
        facts = models[self.name]
        context = facts.get("max_model_len") or (facts.get("meta") or {}).get("n_ctx")
        self.context = int(context or 0) or None
        advice = self.text.why_guessed or "The setting model can name its preset, hub id or folder."
        await self._settle_format()
        await self._settle_fields()
        if self.text.is_guessed:
            self.note(
                f"With no tokenizer for {self.name}, the token budget is estimated, only the last "
                f"word is healed, and the format is {self.text.format.name}. {advice}"
            )
        if not self.has_probabilities:
            self.note(NO_PROBABILITIES)

    async def write(
        self, ids: list[int], max_tokens: int, rivals: int = 0, among: Sequence[int] = ()
    ) -> AsyncGenerator[Output, None]:
        body = {
            "model": self.name,
            "prompt": await asyncio.to_thread(self._speller.spell, ids),
            "max_tokens": max_tokens,
            "stream": True,
            "temperature": 0,
            "presence_penalty": 0,
            "frequency_penalty": 0,
            **self._extras,
        }
        if self.most_rivals:
            body["logprobs"] = min(max(1, rivals), self.most_rivals)
        reader = ChoiceReader(self._tokenizer.markers)
        async with aclosing(self.link.stream(_ROUTE, body)) as events:
            async for event in events:
                for choice in event["choices"]:
                    for output in reader.read(choice):
                        yield output

    async def _settle_format(self) -> None:
        """A guess that the server belies gives way, but the user's choice does not."""
        is_open = self.text.is_guessed and not self.options.format
        if self.text.is_guessed:
            format = format_by_name(self.name) if is_open else self.text.format
            self.text = guessed_text(self.name, format)
        self._speller = PromptText.for_any_server(self.text)
        if await self._knows_markers():
            return
        if not is_open:
            raise ServerError(
                f"{self.name} on {self.link.address} does not read the {self.text.format.name} "
                "format's markers; set model or format to its own, or format to prefix."
            )
        self.text = guessed_text(self.name, FORMATS["prefix"])
        self._speller = PromptText.for_any_server(self.text)

    async def _knows_markers(self) -> bool:
        """Each must count as one token. A server that does not count is trusted."""
        ids = [self._tokenizer.markers[marker] for marker in self.text.format.markers]
        if not ids:
            return True
        body = {"model": self.name, "prompt": self._speller.spell(ids), "max_tokens": 1}
        usage = (await self.link.ask(_ROUTE, body)).get("usage") or {}
        return int(usage.get("prompt_tokens") or 0) <= len(ids) + _SPARE_TOKENS

    async def _settle_fields(self) -> None:
        """Ask for less until the server accepts it, and see whether probabilities come."""
        *attempts, plainest = product(_RIVAL_LIMITS, (_NO_PENALTY, {}))
        for attempt in attempts:
            with suppress(RequestError):
                return await self._try(*attempt)
        return await self._try(*plainest)

    async def _try(self, most_rivals: int, extras: dict[str, int]) -> None:
        self.most_rivals, self._extras = most_rivals, extras
        async with aclosing(self.write(self._tokenizer.encode(_PROBE), 1, most_rivals)) as outputs:
            self.has_probabilities = any([output.rivals async for output in outputs])
