"""vLLM's `/v1/completions`, with token ids in both directions."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from foretype_inference.backends.servers.server import Server
from foretype_inference.prompt.pieces import Output


class Vllm(Server):
    async def open(self) -> None:
        models = await self.models()
        self.name = self._choose(list(models))
        self.context = int(models[self.name].get("max_model_len") or 0) or None
        await self._check_tokenizer("prompt", add_special_tokens=False)

    async def write(
        self, ids: list[int], max_tokens: int, rivals: int = 0, among: Sequence[int] = ()
    ) -> AsyncGenerator[Output, None]:
        body = {
            "model": self.name,
            "prompt": ids,
            "max_tokens": max_tokens,
            "stream": True,
            "logprobs": max(1, rivals),
            "return_tokens_as_token_ids": True,
            "allowed_token_ids": list(among) or None,
            "temperature": 0,
            "repetition_penalty": 1,  # or the model's generation_config.json would set it
        }
        async with aclosing(self.link.stream("/v1/completions", body)) as events:
            async for event in events:
                for choice in event["choices"]:
                    if scores := choice.get("logprobs"):
                        columns = scores["tokens"], scores["token_logprobs"], scores["top_logprobs"]
                        for token, logprob, top in zip(*columns, strict=True):
                            others = {self._named(t) or b"": float(p) for t, p in top.items()}
                            yield Output(self._named(token), float(logprob), 1, others)
                    if choice.get("finish_reason") == "stop":
                        yield Output(None)

    def _named(self, token: str) -> bytes | None:
        return self._bytes(int(token.removeprefix("token_id:")))
