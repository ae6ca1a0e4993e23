"""Loads the model and tries one completion, as an editor's request by hand would."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from foretype_inference.api import Backend, ForetypeError, ModelInfo
from foretype_lsp.completion.completer import Completer, Suggestion
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.settings import Settings

PATIENCE_SECONDS = 120
SAMPLE = '''\
class Rectangle:
    """A rectangle with its sides along the axes."""

    def __init__(self, left, top, width, height):
        self.left = left
        self.top = top
        self.width = width
        self.height = height

    def perimeter(self):
        return 2 * (self.width + self.height)

    def area(self):
        return self.'''


@dataclass(frozen=True)
class SpeedEstimate:
    prompt_tokens_per_second: float | None
    token_ms: float | None
    source: str  # "calibration" or "trial"


@dataclass
class TrialRun:
    """Filled in as far as the trial gets."""

    info: ModelInfo | None = None
    load_ms: float | None = None
    suggestion: Suggestion | None = None
    worker_bytes: int = 0  # none if the model is on another machine

    async def run(self, backend: Backend, settings: Settings) -> None:
        start = time.perf_counter()
        try:
            self.info = await backend.ready()
            self.load_ms = round((time.perf_counter() - start) * 1000)
            cursor = Cursor(SAMPLE, len(SAMPLE), language="python", invoked=True)
            async with asyncio.timeout(PATIENCE_SECONDS):
                self.suggestion = await Completer(backend, settings).complete(cursor)
            if self.info.worker_pid:
                with suppress(psutil.Error):
                    worker = psutil.Process(self.info.worker_pid)
                    # On Windows, a virtual environment's Python only starts the real one.
                    family = [worker, *worker.children(recursive=True)]
                    self.worker_bytes = sum(process.memory_info().rss for process in family)
        except TimeoutError:
            raise ForetypeError(f"The model gave no answer in {PATIENCE_SECONDS} s.") from None
        finally:
            await backend.close()

    def speed(self) -> SpeedEstimate | None:
        info, tried = self.info, self.suggestion
        if info and info.prompt_tokens_per_second and info.token_ms:
            return SpeedEstimate(info.prompt_tokens_per_second, info.token_ms, "calibration")
        # Ollama's tokens arrive several at once, so their times say nothing about one.
        if not (info and tried and tried.first_token_ms) or info.kernels == "Ollama":
            return None
        computed, later = tried.prompt_tokens - tried.reused_tokens, tried.output_tokens - 1
        return SpeedEstimate(
            1000 * computed / tried.first_token_ms or None,
            (tried.total_ms - tried.first_token_ms) / later if later > 0 else None,
            "trial",
        )
