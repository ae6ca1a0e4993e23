"""A Backend that follows a script. Run as a program, it is the real server with that backend."""

import asyncio
import json
import os
import sys
from argparse import ArgumentParser
from dataclasses import asdict
from pathlib import Path

from foretype_inference.api import Finished, ForetypeError, ModelInfo, Piece, Started, State

OTHERS = ("second()\n", "third()\n", "fourth()\n")  # when the first answer is to be avoided


class ScriptedBackend:
    """Answers with `pieces`, unless the prefix ends in HANG, SLOW, FAIL, BUG or DIE.

    The model named "broken" fails to load, and "endless" never finishes loading.
    """

    def __init__(
        self, pieces, options=None, on_state=lambda state: None, record=None, logprob=-0.1
    ):
        self.pieces = pieces
        self.records = []
        self._logprob = logprob
        self._record = record or self.records.append
        self._on_state = on_state
        self._model = options.model if options else "scripted"
        self._budget = (options and options.token_budget) or 1024
        self._loading = None
        self._record({"made": options and asdict(options)})

    async def ready(self):
        self._loading = self._loading or asyncio.create_task(self._load())
        await asyncio.shield(self._loading)
        return ModelInfo(
            self._model, "plain", False, "cpu", "script", "int8", 1, self._budget, ("A note.",)
        )

    async def _load(self):
        self._on_state(State("loading", "Downloading.", 0.5))
        await asyncio.sleep(3600 if self._model == "endless" else 0.01)
        if self._model == "broken":
            self._on_state(State("error", "The checkpoint is damaged."))
            raise ForetypeError("The checkpoint is damaged.")
        self._on_state(State("ready", "Loaded."))

    async def generate(self, request):
        if not request.max_tokens:
            self._record({"warm": asdict(request)})
            yield Started(prompt_tokens=7, reused_tokens=3)
            yield Finished("limit")
            return
        self._record({"request": asdict(request)})
        print("A stray print must not reach the protocol.", flush=True)
        try:
            yield Started(prompt_tokens=7, reused_tokens=3)
            if request.prefix.endswith("HANG"):
                await asyncio.sleep(3600)
            if request.prefix.endswith("FAIL"):
                raise ForetypeError("There is too little memory.")
            if request.prefix.endswith("BUG"):
                raise KeyError(request.prefix)
            if request.prefix.endswith("DIE"):
                self._on_state(State("error", "The worker died."))
                self._loading = asyncio.create_task(self._load())
                raise ForetypeError("The worker died.")
            if request.prefix.endswith("SLOW"):
                await asyncio.sleep(1)
            others = (it for it in OTHERS if not it.startswith(request.avoid or ()))
            is_avoided = "".join(self.pieces).lstrip(" \t").startswith(request.avoid or ())
            is_branch = is_avoided and "".join(self.pieces)[0].isalpha()
            for piece in [next(others)] if is_branch else self.pieces:
                yield Piece(piece, logprob=self._logprob)
            yield Finished("end")
        finally:
            self._record({"ended": request.prefix})

    async def close(self):
        self._record({"closed": self._model})


def main():
    from foretype_lsp.cli.options import add_common_flags, settings_from
    from foretype_lsp.server.handlers import serve

    def record(entry):
        with Path(os.environ["SCRIPT_RECORD"]).open("a") as file:
            print(json.dumps(entry), file=file)

    def make_backend(settings, on_state):
        if settings.model == "unmakeable":
            raise KeyError
        pieces = json.loads(os.environ.get("SCRIPT_PIECES", "null")) or ["answer", "()\nmore"]
        # So sure that a name which the index has nowhere is shown too, whenever that is ready.
        logprob = float(os.environ.get("SCRIPT_LOGPROB", -0.005))
        return ScriptedBackend(pieces, settings.model_options(), on_state, record, logprob)

    parser = ArgumentParser()
    add_common_flags(parser)
    args = parser.parse_args()
    return serve(lambda: settings_from(args), make_backend)


if __name__ == "__main__":
    sys.exit(main())
