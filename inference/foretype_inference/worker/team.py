"""Serve a model to a team, through a broker."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

from aiomqtt import Will

from foretype_inference.api import Backend, ForetypeError, ModelInfo, State, StateListener
from foretype_inference.backends.credentials import Credentials
from foretype_inference.backends.messages import NO_CALL, Message, Presence, encode
from foretype_inference.backends.mqtt import topics
from foretype_inference.backends.mqtt.broker import Broker, UnreachableError, keep_trying
from foretype_inference.backends.mqtt.link import RETAINED_SECONDS, BrokerLink
from foretype_inference.worker.admission import Admission
from foretype_inference.worker.limits import TeamLimits

ECHO_SECONDS = 5.0
_RENEW_SECONDS = RETAINED_SECONDS / 3
_LEAST_GAP_SECONDS = 0.05  # between announcements, which every editor receives
_LONGEST_TOPIC = 1024


class TeamWorker:
    def __init__(
        self,
        broker: Broker,
        read_credentials: Callable[[], Credentials],
        limits: TeamLimits,
        model: str,
        on_state: StateListener,
    ) -> None:
        """`on_state` hears of the connection to the broker."""
        self._broker = broker
        self._read_credentials = read_credentials
        self._limits = limits
        self._on_state = on_state
        self._presence = Presence(
            topics.new_id(), model, State("loading", "Starting the worker"), 0
        )
        self._info: ModelInfo | None = None
        self._changed = asyncio.Event()
        self._has_connected = False

    def announce(self, state: State) -> None:
        """The model's StateListener. Being ready is announced by `offer`."""
        if state.state != "ready":
            self._presence = replace(self._presence, state=state)
            self._changed.set()

    def offer(self, info: ModelInfo) -> None:
        self._info = info
        self._presence = replace(self._presence, model=info.model, state=State("ready", "Ready"))
        self._changed.set()

    async def serve(self, backend_for: Callable[[str], Backend]) -> NoReturn:
        """Until cancelled. Raises if the broker refuses this worker from the start."""

        def on_failure(error: ForetypeError) -> None:
            if not (self._has_connected or isinstance(error, UnreachableError)):
                raise error
            self._on_state(State("error", str(error)))

        await keep_trying(
            lambda credentials: self._use(credentials, backend_for),
            self._read_credentials,
            on_failure,
        )

    async def _use(self, credentials: Credentials, backend_for: Callable[[str], Backend]) -> None:
        worker, echoed = topics.new_id(), asyncio.Event()
        own_topic = topics.workers(worker)

        def send(user: str, editor: str, reply: Message) -> None:
            link.publish(topics.replies(user, editor, worker), encode(reply))

        def on_message(topic: str, payload: bytes, retained: bool) -> None:
            kind, *names = topics.parts(topic)
            if kind == "workers":
                echoed.set()
            elif not retained and len(topic) <= _LONGEST_TOPIC:
                editors = admission.editors
                if kind == "requests" and payload:
                    admission.receive(names[0], names[1], payload)
                else:
                    admission.drop(names[0], names[1])
                if admission.editors != editors:
                    self._changed.set()

        def publish_presence() -> None:
            self._changed.clear()
            admission.token_budget = self._info.token_budget if self._info else None
            presence = replace(self._presence, editors=admission.editors)
            link.publish(own_topic, encode(Message(NO_CALL, presence)), retain=True)

        async def stay_present() -> NoReturn:
            publish_presence()
            # A broker drops in silence what its access list forbids.
            if not await _is_set_within(echoed, ECHO_SECONDS):
                raise ForetypeError(
                    f"The {self._broker} does not let this account be a worker; "
                    "use the worker's account from its access list."
                )
            self._has_connected = True
            self._on_state(State("ready", f"Connected to the {self._broker}."))
            while True:
                await _is_set_within(self._changed, _RENEW_SECONDS)
                publish_presence()
                await asyncio.sleep(_LEAST_GAP_SECONDS)

        everyone = topics.ANY, topics.ANY
        filters = own_topic, topics.goodbyes(*everyone), topics.requests(*everyone, worker)
        admission = Admission(backend_for, self._limits, send)
        link = BrokerLink(
            self._broker, credentials, filters, Will(own_topic, retain=True), on_message
        )
        try:
            await link.run(stay_present)
        finally:
            await admission.close()


async def _is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
