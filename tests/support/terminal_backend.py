"""Gives `foretype serve` a scripted model, whoever starts it. See terminal.py."""

import asyncio
import json
import os
import time
from collections import Counter
from pathlib import Path

from foretype_inference.api import Finished, Piece, Started
from foretype_lsp.cli import backends
from support.scripted import ScriptedBackend

FOLDER = Path(os.environ["SCRIPT_FOLDER"])
TALL = ("a = 1", "b = f(a)", "c = [b]", "del a", "e = c * 2", "print(e)", "g += 7", "return g")
# By the end of the prefix. Each request there gets the next text, and the last one repeats.
ANSWERS = {
    "total = ": ["price * count"],
    "pick = ": ["first", "second"],
    "slow = ": ["late"],
    "def area():": ["\n    side = 2\n    return side\n"],
    "def tall():": ["".join(f"\n    {it}" for it in TALL) + "\n"],
    "if tabs:": ["\n\t\tone = 1\n\t\treturn one\n"],
    "é = ": ["'naïve 名'"],
    "self.hei": ["ght = height"],
}


class Backend(ScriptedBackend):
    def __init__(self, settings, on_state):
        super().__init__([], settings.model_options(), on_state)
        self._asked = Counter()
        self._note(pid=os.getpid())

    def _note(self, **entry):
        with (FOLDER / "record.jsonl").open("a") as file:
            print(json.dumps(entry), file=file)

    async def generate(self, request):
        yield Started(prompt_tokens=7, reused_tokens=3)
        if request.max_tokens:
            self._note(prefix=request.prefix, suffix=request.suffix)
            if request.prefix.endswith("hang = "):
                time.sleep(600)  # the whole server, which still counts as running
            if request.prefix.endswith("never = "):
                try:
                    await asyncio.Event().wait()
                finally:
                    self._note(cancelled=request.prefix)
            while request.prefix.endswith("slow = ") and not (FOLDER / "go").exists():
                await asyncio.sleep(0.01)
            for end, texts in ANSWERS.items():
                if request.prefix.endswith(end):
                    yield Piece(texts[min(self._asked[end], len(texts) - 1)], logprob=-0.01)
                    self._asked[end] += 1
        yield Finished("end")


while (FOLDER / "hold").exists():  # a test is looking at the editor without a server
    time.sleep(0.01)
backends.for_editor = Backend
