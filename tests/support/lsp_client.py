"""An editor for tests, attached to the real server with a scripted backend."""

import asyncio
import contextlib
import json
import os
import sys

from foretype_instruments.client import EditorClient
from support import scripted

ANSWER = "answer()"
PATIENCE_SECONDS = 120  # turns a hang into a failure; no test measures time


class ScriptedEditor(EditorClient):
    def __init__(self, folder):
        super().__init__()
        self._record = folder / "record.jsonl"
        self._record.touch()

    @contextlib.asynccontextmanager
    async def serving(self, *flags, **initialize_params):
        env = {**os.environ, "SCRIPT_RECORD": str(self._record)}
        command = [sys.executable, scripted.__file__, *flags]
        async with (
            asyncio.timeout(PATIENCE_SECONDS),
            self.running(command, env=env, **initialize_params),
        ):
            yield self

    def backend(self, kind):
        """What the backend has seen of one kind: made, request, warm, ended or closed."""
        whole_lines = self._record.read_text().split("\n")[:-1]
        return [entry[kind] for entry in map(json.loads, whole_lines) if kind in entry]


async def until(condition):
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not condition():
            await asyncio.sleep(0.01)
