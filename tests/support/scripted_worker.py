"""The real worker around a backend that misbehaves as the model's name or the prefix tells it."""

import asyncio
import os
import subprocess
import sys
import threading
from pathlib import Path

from foretype_inference.api import Finished, ForetypeError, ModelInfo, Piece, Started, State
from foretype_inference.worker.shared import serve_socket
from foretype_inference.worker.stdio import serve_parent

COMMAND = (sys.executable, "-P", __file__)


class ScriptedBackend:
    def __init__(self, options, on_state):
        self.model, self.on_state = options.model, on_state
        self.running = 0
        self.turn = None

    async def device_lost(self):
        await asyncio.Event().wait()

    def for_client(self):
        return self

    async def ready(self):
        self.on_state(State("loading", str(os.getpid()), 0.5))
        if self.model == "hang":
            threading.Event().wait()
        if self.model == "crash":
            os._exit(3)
        if self.model == "slow":
            await asyncio.Event().wait()
        if Path(self.model).is_absolute() and not Path(self.model).exists():
            self.on_state(State("error", "No such model."))
            raise ForetypeError("No such model.")
        self.on_state(State("ready", "Ready"))
        return ModelInfo(str(os.getpid()), "prefix", False, "cpu", "none", "float32", 1, 64)

    async def generate(self, request):
        self.running += 1
        try:
            yield Started(self.running, 0)
            match request.prefix:
                case "wait":
                    await asyncio.Event().wait()
                case "stuck step":
                    self.turn = object()
                    await asyncio.Event().wait()
                case "print":
                    print("from Python", flush=True)
                    os.write(1, b"from C")
                    subprocess.run([sys.executable, "-c", "print('from a child', end='')"])
                    assert sys.stdin.read() == ""
                case "raise":
                    raise KeyError(request.suffix)
                case "break off":
                    return
            yield Piece(request.prefix, -1.0)
            yield Finished("end")
        finally:
            self.running -= 1


if __name__ == "__main__":
    print("from start-up", end="", flush=True)
    if sys.argv[1:]:
        serve_socket(ScriptedBackend, int(sys.argv[1]))
    else:
        serve_parent(ScriptedBackend)
