"""A case is a file with ▮ for the cursor, what the model answers, and the text to be shown."""

import asyncio
import math
import random
import re
from typing import NamedTuple

from foretype_inference.api import Finished, ModelInfo, Piece, Started
from foretype_instruments.evaluation.ablation import steps_without
from foretype_lsp.completion.completer import Completer
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.settings import Settings

DOUBT = "¿"  # in an answer, before a token that the model is unsure of
_UNSURE = math.log(0.05)


class Infill(NamedTuple):
    before: str
    typed: str
    shown: str
    after: str

    @property
    def filled(self):
        return "".join(self)


# For real weights: only the text after the cursor tells what the parameter is called.
INFILL = Infill(
    "class Order:\n    def __init__(self, name,",
    " del",
    "ivery_window):",
    "\n        self.name = name\n        self.delivery_window = delivery_window\n",
)


class Model:
    """Answers with `pieces`, then its `ending`: "end", "limit", or "stall" to say no more."""

    def __init__(self, pieces, ending="end"):
        self.pieces, self.ending = pieces, ending
        self.requests = []

    async def ready(self):
        return ModelInfo("scripted", "plain", False, "cpu", "script", "int8", 1, 1024)

    async def generate(self, request):
        self.requests.append(request)
        yield Started(prompt_tokens=7, reused_tokens=3)
        for piece in self.pieces:
            yield Piece(piece.removeprefix(DOUBT), _UNSURE if DOUBT in piece else -0.001)
        if self.ending == "stall":
            await asyncio.Event().wait()
        yield Finished(self.ending)


async def complete(marked, model, *, path="a.py", without=(), settings=None, **cursor):
    cursor = Cursor(marked.replace("▮", ""), marked.index("▮"), path, **cursor)
    completer = Completer(model, settings or Settings(), steps=steps_without(without))
    return await completer.complete(cursor)


def cuts(answer):
    """The answer in pieces: as long as can be, characters, words, and seeded random runs."""
    rng = random.Random(answer)
    for pattern in (".+", ".", r"\s+|\w+|.", *(f".{{1,{rng.randint(2, 7)}}}" for _ in range(2))):
        pieces = []
        for index, run in enumerate(answer.split(DOUBT)):
            found = re.findall(pattern, run, re.DOTALL)
            pieces += [DOUBT * (index > 0) + piece for piece in found[:1]] + found[1:]
        yield pieces


async def check(marked, answer, expected, *, ending="end", **options):
    """However the answer is cut into pieces, `expected` is shown, and a silence has a reason."""
    for pieces in cuts(answer):
        suggestion = await complete(marked, Model(pieces, ending), **options)
        assert suggestion.text == expected, (pieces, suggestion)
        assert suggestion.text or suggestion.reason
    return suggestion
