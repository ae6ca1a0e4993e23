"""The editor's side: stay with one worker, and move to another when it goes."""

import asyncio
import itertools
import random
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from functools import partial
from typing import NoReturn

from aiomqtt import Will

from foretype_inference.api import (
    Event,
    ForetypeError,
    ModelInfo,
    Piece,
    Request,
    State,
    StateListener,
)
from foretype_inference.backends.credentials import Credentials
from foretype_inference.backends.messages import NO_CALL
from foretype_inference.backends.mqtt import topics
from foretype_inference.backends.mqtt.broker import Broker, keep_trying
from foretype_inference.backends.mqtt.conversation import Conversation
from foretype_inference.backends.mqtt.known_workers import KnownWorkers
from foretype_inference.backends.mqtt.link import BrokerLink
from foretype_inference.backends.supervised import CLOSED, Supervised

IDLE_SECONDS = 30.0  # without a request, before a warm cache is given up for a less busy worker
_GONE = "The worker has stopped or lost its connection."


class MqttBackend(Supervised[tuple[Conversation, ModelInfo]]):
    def __init__(
        self,
        url: str,
        model: str,
        on_state: StateListener,
        read_credentials: Callable[[], Credentials],
    ) -> None:
        """A `model` of "auto" takes whichever model the workers have."""
        super().__init__(on_state)
        self._url = url
        self._model = model
        self._read_credentials = read_credentials
        self._ids = itertools.count(NO_CALL + 1)  # never reused, so a late reply finds no call
        self._talk: Conversation | None = None
        self._last_worker = ""  # its name, which outlasts its connections
        self._was_used = False

    async def ready(self) -> ModelInfo:
        _, info = await self._attached()
        return info

    async def generate(self, request: Request) -> AsyncGenerator[Event, None]:
        """If the worker goes, another is asked, and what was already said is skipped."""
        said: list[Event] = []
        for may_move in (True, False):  # only once, in case this request is what kills them
            talk, _ = await self._attached()
            self._was_used = True
            repeated = iter(said.copy())
            try:
                async with aclosing(talk.generate(request)) as events:
                    async for event in events:
                        if (before := next(repeated, None)) is None:
                            said.append(event)
                            yield event
                        elif _words(before) != _words(event):
                            raise ForetypeError(_GONE)
                return
            except ForetypeError:
                if not (may_move and talk.ended):
                    raise

    async def close(self) -> None:
        await super().close()
        if self._talk:
            self._talk.end(CLOSED)

    async def _attached(self) -> tuple[Conversation, ModelInfo]:
        while (attached := await self._answerer())[0].ended:
            self._decide(None)  # the supervisor has yet to hear, and will find another worker
        return attached

    async def _supervise(self) -> None:
        def on_failure(error: ForetypeError) -> None:
            self._report(State("error", str(error)))

        try:
            broker = Broker.at(self._url)
        except ForetypeError as error:
            on_failure(error)
        else:
            self._report(State("loading", f"Connecting to the {broker}"))
            await keep_trying(partial(self._use, broker), self._read_credentials, on_failure)

    async def _use(self, broker: Broker, credentials: Credentials) -> None:
        user, editor = topics.user_level(credentials.username), topics.new_id()
        workers, changed = KnownWorkers(broker, self._model), asyncio.Event()

        def on_message(topic: str, payload: bytes, retained: bool) -> None:
            kind, *_, worker = topics.parts(topic)
            talk = self._talk if self._talk and self._talk.worker == worker else None
            if kind == "workers":
                workers.hear(worker, payload)
                changed.set()
                if talk and worker not in workers:
                    talk.end(_GONE)
            elif talk:
                talk.receive(payload)

        async def follow_workers() -> NoReturn:
            while True:
                changed.clear()
                worker = workers.choose(self._last_worker)
                if isinstance(worker, State):
                    self._report(worker)
                    await changed.wait()
                else:
                    publish = partial(link.publish, topics.requests(user, editor, worker))
                    await self._stay_with(Conversation(worker, publish, self._ids), workers)

        filters = topics.workers(topics.ANY), topics.replies(user, editor, topics.ANY)
        link = BrokerLink(
            broker, credentials, filters, Will(topics.goodbyes(user, editor)), on_message
        )
        await link.run(follow_workers)

    async def _stay_with(self, talk: Conversation, workers: KnownWorkers) -> None:
        self._talk, self._last_worker = talk, workers.name_of(talk.worker)
        try:
            info = await talk.describe()
        except ForetypeError as error:
            talk.end(str(error))
        else:
            self._decide((talk, info))
            self._state = None  # another worker may have other settings, so say it again
            self._report(State("ready", "Ready"))
        while not talk.ended:
            self._was_used = False
            with suppress(TimeoutError):
                async with asyncio.timeout(IDLE_SECONDS * random.uniform(1, 2)):
                    await talk.over.wait()
            if not (talk.ended or self._was_used) and workers.is_crowded(talk.worker):
                self._last_worker = ""
                talk.end("The editor has moved to a less busy worker.")
                return
        workers.shun(talk.worker, talk.ended)

    def _report(self, state: State) -> None:
        if state.state == "error":
            self._decide(state.message)
            if self._talk:
                self._talk.end(state.message)
        elif state.state == "loading":
            self._decide(None)
        super()._report(state)


def _words(event: Event) -> object:
    """What two workers must agree on. Their caches, and so their rounding, may differ."""
    return event.text if isinstance(event, Piece) else type(event)
