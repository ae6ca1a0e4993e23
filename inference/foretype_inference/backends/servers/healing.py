"""Token healing through a server that shows only the few likeliest tokens at each place.

Each place in the tokens that were taken back is a chance to spell the rest with one longer token.
Whole spellings are compared, as in the engine, and each place costs a request for one token.
Places before the first real choice cost nothing, so one such request is usual.
"""

import math
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass

from foretype_inference.backends.servers.model_text import ModelText
from foretype_inference.backends.servers.server import Server
from foretype_inference.prompt.builder import Prompt
from foretype_inference.prompt.pieces import Output

_MOST_NAMED = 1024  # vLLM takes no more ids, and so many are sure to include a likely one


@dataclass(frozen=True)
class Branch:
    before: list[int]  # of the tokens that were taken back
    own: int  # the next of them
    covering: dict[bytes, int]  # the tokens that spell all the rest, and perhaps more


def places_of(prompt: Prompt, text: ModelText) -> list[Branch]:
    """Those from the first choice on. The last one's own token ends the prefix."""
    table = text.tokenizer.token_bytes
    own = prompt.taken_back
    if prompt.retype and not own:  # the implicit space of an empty prefix
        own = [t for t in text.index.allowed(prompt.retype) if table[t] == prompt.retype][-1:]
    places: list[Branch] = []
    for index, token in enumerate(own):
        rest = b"".join(table[t] for t in own[index:])
        # Text, which some servers are sent, cannot stop inside a character.
        covering = {
            table[t]: t
            for t in text.index.allowed(rest)
            if len(table[t]) >= len(rest) and is_whole(table[t])
        }
        if places or covering.keys() - {rest}:
            places.append(Branch(own[:index], token, covering))
    return places


async def retype(prompt: Prompt, places: list[Branch], server: Server) -> tuple[list[int], Output]:
    """The best spelling, and what it adds, with its probability among all the spellings."""
    table = server.text.tokenizer.token_bytes
    found: list[tuple[float, list[int]]] = []
    unseen: list[float] = []
    score = 0.0
    for place in places:
        if found and score < max(found)[0]:
            unseen.append(score)  # the later places could not have more than this between them
            break
        if not is_whole(b"".join(table[token] for token in place.before)):
            continue
        among = sorted({*place.covering.values(), place.own})
        row = await likeliest(prompt.ids + place.before, server, among)
        seen = row.keys() & place.covering.keys()
        found += [(score + row[data], [*place.before, place.covering[data]]) for data in seen]
        floor = min(row.values(), default=0.0)
        if len(seen) < len(place.covering):
            unseen.append(score + floor)
        score += row.get(table[place.own], floor)
    if not found:
        own = [*places[-1].before, places[-1].own] if places else prompt.taken_back
        return own, Output(b"", tokens=0)
    best, tokens = max(found)
    scores = [*(score for score, _ in found), *unseen]
    top = max(scores)
    total = top + math.log(sum(math.exp(score - top) for score in scores))

    def added(spelling: list[int]) -> bytes:
        return b"".join(table[token] for token in spelling)[len(prompt.retype) :]

    new = added(tokens)
    rivals = {added(other): rank - total for rank, other in sorted(found) if added(other)}
    return tokens, Output(new, best - total, int(bool(new)), rivals if new else {})


async def likeliest(
    ids: list[int], server: Server, among: Sequence[int] = ()
) -> dict[bytes, float]:
    written = server.write(ids, 1, server.most_rivals, among if len(among) <= _MOST_NAMED else ())
    async with aclosing(written):
        outputs = [output async for output in written]  # to its end, which keeps the connection
    if not outputs or not outputs[0].rivals:
        return {}
    return {outputs[0].data or b"": outputs[0].logprob, **outputs[0].rivals}


def is_whole(data: bytes) -> bool:
    return data.isascii() or data.decode(errors="ignore").encode() == data
