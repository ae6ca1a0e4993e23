"""Asks for one token at a time, where a longer answer would leave something out."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from foretype_inference.backends.servers.server import Server
from foretype_inference.prompt.pieces import RIVALS, Output
from foretype_inference.prompt.tokenizer import Tokenizer

Write = Callable[[list[int], int], AsyncGenerator[Output, None]]

_LONGEST_CHARACTER = 4  # tokens
_DRAFTS = (
    "The server gives no probabilities for drafted tokens, so each token is a request of its own; "
    "switch its speculative decoding off for speed."
)


async def with_probabilities(
    server: Server, ids: list[int], max_tokens: int
) -> AsyncGenerator[Output, None]:
    """The greedy continuation. A request's first token is never a draft, so it always has one."""
    tokenizer = server.text.tokenizer
    if _DRAFTS not in server.notes:
        async with aclosing(server.write(ids, max_tokens, RIVALS)) as outputs:
            async for output in outputs:
                if server.streams and server.has_probabilities and _is_unscored(output):
                    server.note(_DRAFTS)
                    break
                yield output
                ids, max_tokens = ids + _ids(output, tokenizer), max_tokens - output.tokens
            else:
                return
    steps = one_by_one(
        lambda ids, size: server.write(ids, size, RIVALS), tokenizer, ids, max_tokens
    )
    async with aclosing(steps):
        async for output in steps:
            yield output


async def one_by_one(
    write: Write, tokenizer: Tokenizer, ids: list[int], max_tokens: int
) -> AsyncGenerator[Output, None]:
    while max_tokens > 0:
        output = await _first(write(ids, 1))
        if not output:  # part of a character, or a marker that the server does not show
            output = await _first(write(ids, _LONGEST_CHARACTER))
            if not output or (output.data or b"").isascii() or len(_ids(output, tokenizer)) == 1:
                output = Output(None)
        if output.tokens > max_tokens:
            return
        yield output
        if output.data is None:
            return
        ids, max_tokens = ids + _ids(output, tokenizer), max_tokens - output.tokens


async def _first(outputs: AsyncGenerator[Output, None]) -> Output | None:
    async with aclosing(outputs):
        written = [output async for output in outputs]  # to its end, which keeps the connection
    return written[0] if written else None


def _is_unscored(output: Output) -> bool:
    return bool(output.data) and not output.rivals


def _ids(output: Output, tokenizer: Tokenizer) -> list[int]:
    return tokenizer.encode((output.data or b"").decode(errors="ignore"), bare=True)
