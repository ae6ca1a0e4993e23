"""A tiny infill model for the model servers, and a reader of its answers."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass
from itertools import pairwise

from foretype_inference.api import Request
from support.checkpoints import END, save_checkpoint, tiny_model
from support.lsp_client import PATIENCE_SECONDS
from support.tokenizers import byte_tokenizer

MARKERS = (END, "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>")
# What healing can choose between: "re" may go on as "ret", "res" or "return".
MERGES = (("r", "e"), ("re", "t"), ("re", "s"), ("u", "r"), ("ur", "n"), ("ret", "urn"))
REQUEST = Request("a.py", "def add(a, b):\n    total = a + b\n    return ", "\n", max_tokens=4)


def served_checkpoint(folder, ending=END):
    """It writes random ASCII for ever. But 🙂 and `ending` follow `@`, and `^~` repeats itself."""
    tokenizer = byte_tokenizer(MARKERS, MERGES)
    end, size = tokenizer.token_to_id(END), tokenizer.get_vocab_size()
    model = tiny_model(vocab_size=size, eos_token_id=end)
    embedding, head = model.model.embed_tokens.weight, model.lm_head.weight
    written = tokenizer.encode("".join(chr(n) for n in range(32, 127) if n not in b"@^~")).ids
    written += [tokenizer.token_to_id(first + second) for first, second in MERGES]
    head *= 3  # sure enough that a server's rounding changes no choice
    head[[token for token in range(size) if token not in written]] = 0
    # Each step of a fixed answer gets a channel that nothing else writes to.
    face = [*tokenizer.encode("@🙂").ids, tokenizer.token_to_id(ending)]
    steps = [*pairwise(face), *pairwise(tokenizer.encode("^~^").ids)]
    for channel, (before, after) in enumerate(steps):
        for layer in model.model.layers:
            layer.self_attn.o_proj.weight[channel] = layer.mlp.down_proj.weight[channel] = 0
        embedding[:, channel] = head[:, channel] = 0
        embedding[before, channel], head[after, channel] = 100, 4
        model.model.norm.weight[channel] = 1
    return save_checkpoint(model.half().float(), folder, tokenizer)


@dataclass(frozen=True)
class Answer:
    text: str
    logprobs: list[float]  # of each piece
    tokens: int
    reason: str


async def ask(backend, request=REQUEST):
    async with asyncio.timeout(PATIENCE_SECONDS), aclosing(backend.generate(request)) as stream:
        _, *pieces, finished = [event async for event in stream]
    return Answer(
        "".join(piece.text for piece in pieces),
        [piece.logprob for piece in pieces],
        sum(piece.tokens for piece in pieces),
        finished.reason,
    )
