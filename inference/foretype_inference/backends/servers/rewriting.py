"""Healing with no tokenizer or no probabilities: let the model write the last word anew.

Its answer counts if it begins with what was typed. That mends a cut word or a trailing space
wherever the model agrees with the user, and costs one more request where it does not.
"""

import math
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from foretype_inference.api import Request
from foretype_inference.prompt.builder import Prompt, PromptBuilder
from foretype_inference.prompt.pieces import Output
from foretype_inference.prompt.tokenizer import Tokenizer

# Vocabularies join a space or punctuation to the word after it.
_LAST_WORD = re.compile(r"(?: ?[^\w\s]+| )?\w*\Z")
_LONGEST_WORD = 32  # characters


def without_last_word(request: Request, builder: PromptBuilder, tokenizer: Tokenizer) -> Prompt:
    tail = request.prefix[-_LONGEST_WORD:]
    found = _LAST_WORD.search(tail) if request.heal else None
    word = found[0] if found and found[0] != tail else ""
    prefix = request.prefix.removesuffix(word)
    typed = request.typed and max(0, request.typed - len(word))
    prompt = builder.build(replace(request, prefix=prefix, typed=typed, heal=False))
    ids = tokenizer.encode(word, bare=True)
    retype = prompt.retype + b"".join(tokenizer.token_bytes[token] for token in ids)
    return Prompt(prompt.ids, ids, retype)


async def after(
    typed: bytes, outputs: AsyncGenerator[Output, None]
) -> AsyncGenerator[Output, None]:
    """What the outputs add to `typed`; nothing if they begin otherwise."""
    async with aclosing(outputs):
        async for output in outputs:
            if not typed:
                yield output
            elif output.data is None or not _agree(output.data, typed):
                return
            elif len(output.data) <= len(typed):
                typed = typed[len(output.data) :]
            else:
                yield _given(typed, output)
                typed = b""


def _given(typed: bytes, output: Output) -> Output:
    """The rest of a token. The rivals that the user has ruled out no longer count against it."""
    others = [it for data, it in output.rivals.items() if not _agree(data, typed)]
    left = 1 - sum(map(math.exp, others))
    total = max(output.logprob, math.log(left)) if left > 0 else output.logprob
    rivals = {
        data[len(typed) :]: logprob - total
        for data, logprob in output.rivals.items()
        if data.startswith(typed) and data != typed
    }
    return Output((output.data or b"")[len(typed) :], output.logprob - total, 1, rivals)


def _agree(data: bytes, typed: bytes) -> bool:
    return bool(data) and (data.startswith(typed) or typed.startswith(data))
