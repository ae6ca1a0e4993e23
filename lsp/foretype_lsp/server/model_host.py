"""Keeps a backend running for the settings in force."""

import asyncio
from collections.abc import Callable, Sequence

from foretype_inference.api import Backend, ForetypeError, ModelInfo, State, StateListener
from foretype_inference.tasks import explain, spawn
from foretype_lsp.completion.completer import Completer, Suggestion
from foretype_lsp.completion.context.project import Project
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.completion.threshold import Learned, counts_file
from foretype_lsp.server.status import Status
from foretype_lsp.settings import Settings

BackendFactory = Callable[[Settings, StateListener], Backend]


class ModelHost:
    def __init__(self, make_backend: BackendFactory, status: Status, project: Project) -> None:
        self._make_backend = make_backend
        self._status = status
        self._project = project
        self.settings = Settings()
        self.info: ModelInfo | None = None
        self._learned = Learned(counts_file())
        self._backend: Backend | None = None
        self._completer: Completer | None = None
        self._state = "loading"
        self._loaded = asyncio.Event()
        self._applying = asyncio.Lock()
        self._waiting: asyncio.Task[None] | None = None

    async def apply(self, settings: Settings) -> None:
        """Load again only if the settings change the model. A failed backend retries by itself."""
        old, self.settings = self.settings, settings
        same = (old.backend, old.model_options()) == (settings.backend, settings.model_options())
        if self._backend is None or not same:
            self._not_ready(State("loading", "Starting the model."))
            async with self._applying:
                await self.close()  # first, so that two models are never in memory
                self._backend = backend = self._make_backend(
                    settings, lambda state: self._on_state(backend, state)
                )
            self._wait_until_ready(backend)
        elif settings == old:
            return
        self._completer = Completer(self._backend, settings, self._project, learned=self._learned)

    async def loaded(self) -> None:
        """Wait until the model is ready, or raise why it is not."""
        while backend := self._backend:
            try:
                await backend.ready()
            except ForetypeError:
                async with self._applying:  # a changed setting may be why it ended
                    if backend is self._backend:
                        raise
            else:
                return

    async def suggest(self, cursor: Cursor, quiet: str, shown: Sequence[str] | None) -> Suggestion:
        """An alternative, if told what is `shown`. It never waits for a model to load, and never
        raises: a failure is a reason."""
        cursor = await self._project.unmasked(cursor)
        if self._completer is None or self._state != "ready":
            return Suggestion()  # the status already says why
        try:
            if shown:
                return await self._completer.alternative(cursor, shown)
            return await self._completer.complete(cursor, quiet)
        except Exception as error:
            return Suggestion(reason=explain(error))

    async def prepare(self, cursor: Cursor) -> None:
        """Warm the model for a place, once it is loaded. The next request reports any failure."""
        cursor = await self._project.unmasked(cursor)
        await self._loaded.wait()
        if self._completer:
            try:
                await self._completer.prepare(cursor)
            except Exception as error:
                explain(error)

    async def close(self) -> None:
        backend, self._backend, self._completer = self._backend, None, None
        if self._waiting:
            self._waiting.cancel()
        if backend:
            await backend.close()

    def _on_state(self, backend: Backend, state: State) -> None:
        if backend is not self._backend:
            return
        if state.state == "ready":
            self._wait_until_ready(backend)  # only `ready()` tells what was loaded
        else:
            self._not_ready(state)

    def _not_ready(self, state: State) -> None:
        self._state, self.info = state.state, None
        self._loaded.clear()
        self._status.not_ready(state)

    def _wait_until_ready(self, backend: Backend) -> None:
        async def wait() -> None:
            try:
                info = await backend.ready()
            except Exception as error:
                self._not_ready(State("error", explain(error)))
            else:
                self._state, self.info = "ready", info
                self._loaded.set()
                self._status.ready(info)

        if self._waiting:
            self._waiting.cancel()
        self._waiting = spawn(wait())
