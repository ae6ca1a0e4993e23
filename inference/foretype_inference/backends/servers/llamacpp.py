"""llama-server's own `/completion` route, which takes token ids."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from urllib.parse import urlencode

from foretype_inference.backends.servers.server import Server, logprob_of
from foretype_inference.prompt.pieces import Output

_FAVOUR = 100  # added to a logit; the probabilities that come back are from before that
_UNSCORED = {"logprob": 0.0, "top_logprobs": ()}


class LlamaCpp(Server):
    most_rivals = 64

    async def open(self) -> None:
        self.name = self._choose(list(await self.models()))
        properties = await self.link.ask(f"/props?{urlencode({'model': self.name})}")
        self.context = int(properties["default_generation_settings"]["n_ctx"])
        await self._check_tokenizer("content", add_special=False)

    async def write(
        self, ids: list[int], max_tokens: int, rivals: int = 0, among: Sequence[int] = ()
    ) -> AsyncGenerator[Output, None]:
        body = {
            "model": self.name,
            "prompt": ids,
            "n_predict": max_tokens,
            "stream": True,
            "cache_prompt": True,
            "n_probs": max(1, rivals),
            # Naming the samplers leaves out any penalty that the server was started with.
            "samplers": ["top_k"],
            "top_k": 1,
            "logit_bias": [[token, _FAVOUR] for token in among],
            "response_fields": ["stop", "stop_type"],
        }
        counted = 0
        async with aclosing(self.link.stream("/completion", body)) as events:
            async for event in events:
                if event["stop"]:
                    if event["stop_type"] == "eos":
                        yield Output(None)
                    continue
                # Of the tokens that make one character, only the last is sent. So read the text.
                data = self._bytes(event["tokens"][-1]) and event["content"].encode()
                count, counted = event["tokens_predicted"] - counted, event["tokens_predicted"]
                # A token that speculative decoding drafted comes with no probabilities.
                (token,) = event.get("completion_probabilities") or [_UNSCORED]
                others = {
                    bytes(t["bytes"]): logprob_of(t["logprob"]) for t in token["top_logprobs"]
                }
                yield Output(data, logprob_of(token["logprob"]), count, others)
