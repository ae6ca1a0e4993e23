"""The real server, with a model that knows a few texts by heart. Its home is VSCODE_SCRIPT.

Loading waits while that folder has a file named `loading`, and answering while it has `answering`.
"""

import asyncio
import os
import re
import sys
from pathlib import Path

from foretype_inference.api import Finished, Piece, Started, State
from support.scripted import ScriptedBackend

LOOP = "for x in items:\n        total += x\n        count += 1"
SIZES = [f"size = area({arguments})" for arguments in ("width, height", "3, 4", "height, 2")]
TEXTS = [LOOP, *SIZES, "parcel = weigh_parcel(3)"]
LEAST_TYPED = 6


def rests(prefix):
    """How each text goes on, if the prefix ends in its start."""
    for text in TEXTS:
        lengths = range(len(text), LEAST_TYPED - 1, -1)
        if typed := next((n for n in lengths if prefix.endswith(text[:n])), None):
            yield text[typed:]


async def released(name):
    while Path(os.environ["VSCODE_SCRIPT"], name).exists():
        await asyncio.sleep(0.02)


class Reciter(ScriptedBackend):
    async def _load(self):
        self._on_state(State("loading", "Downloading.", 0.5))
        await released("loading")
        await super()._load()

    async def generate(self, request):
        yield Started(prompt_tokens=7, reused_tokens=3)
        if request.max_tokens:
            await released("answering")
            avoided = request.avoid or ()
            rest = next((it for it in rests(request.prefix) if not it.startswith(avoided)), "")
            for piece in re.finditer(r"\w+|\s+|.", rest):
                is_arguable = (request.prefix + rest[: piece.start()]).endswith("area(")
                yield Piece(piece[0], logprob=-2 if is_arguable else -0.001)
        yield Finished("end")


def main():
    from foretype_lsp.server.handlers import serve
    from foretype_lsp.settings import user_settings

    def make_backend(settings, on_state):
        print(f"Loading the model {settings.model}", file=sys.stderr, flush=True)
        return Reciter([], settings.model_options(), on_state)

    return serve(user_settings, make_backend)


if __name__ == "__main__":
    sys.exit(main())
