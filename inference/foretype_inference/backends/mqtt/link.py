"""One connection to a broker.

It has a thread and a selector loop of its own, because aiomqtt cannot run on Windows' usual loop.
Everything goes at QoS 0: a request that is lost with its connection is not worth delivering late.
"""

import asyncio
import logging
import math
import socket
import threading
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NoReturn

import aiomqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from foretype_inference.api import ForetypeError
from foretype_inference.backends.credentials import Credentials
from foretype_inference.backends.mqtt.broker import Broker, LostError

RETAINED_SECONDS = 30  # so that a broker that crashed does not bring back dead workers
_KEEPALIVE_SECONDS = 10
_ANSWER_SECONDS = 5
_GOODBYE_SECONDS = 1

_SILENT = logging.Logger("mqtt", logging.CRITICAL + 1)  # each failure is reported once, as a State


class BrokerLink:
    def __init__(
        self,
        broker: Broker,
        credentials: Credentials,
        filters: Sequence[str],
        goodbye: aiomqtt.Will,
        on_message: Callable[[str, bytes, bool], None],
    ) -> None:
        """`on_message` gets a topic, a payload and whether that was retained, on this loop."""
        self._broker = broker
        self._credentials = credentials
        self._filters = filters
        self._goodbye = goodbye
        self._on_message = on_message
        self._home = asyncio.get_running_loop()
        self._loop = asyncio.SelectorEventLoop()
        self._leaving = asyncio.Event()  # of the link's own loop
        self._is_open = True
        self._sending: set[asyncio.Task[None]] = set()

    async def run(self, work: Callable[[], Coroutine[None, None, NoReturn]]) -> NoReturn:
        """Connect, then do `work` until it fails or the connection does.

        The first filter's retained messages have been delivered by the time that `work` starts.
        """
        connected, ended = self._home.create_future(), self._home.create_future()
        working: asyncio.Task[Any] | None = None
        threading.Thread(target=self._live, args=(connected, ended), daemon=True).start()
        try:
            await asyncio.wait([connected, ended], return_when=asyncio.FIRST_COMPLETED)
            if not ended.done():
                working = asyncio.create_task(work())
                await asyncio.wait([working, ended], return_when=asyncio.FIRST_COMPLETED)
            raise working.result() if working and working.done() else ended.result()
        finally:
            self._is_open = False
            _call(self._loop, self._leaving.set)
            if working:
                working.cancel()
                await asyncio.wait([working, ended], timeout=_GOODBYE_SECONDS)

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        """Send in order, without waiting."""
        if self._is_open:
            _call(self._loop, self._start_sending, topic, payload, retain)

    def _deliver(self, message: aiomqtt.Message) -> None:
        if self._is_open:
            self._on_message(message.topic.value, message.payload, message.retain)

    # The rest runs on the link's thread.

    def _live(self, connected: asyncio.Future[None], ended: asyncio.Future[ForetypeError]) -> None:
        self._loop.set_default_executor(_Here())
        self._loop.set_exception_handler(lambda loop, context: None)  # echoes of a lost socket
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            _call(self._home, ended.set_result, runner.run(self._converse(connected)))

    async def _converse(self, connected: asyncio.Future[None]) -> ForetypeError:
        listening = None
        try:
            async with self._new_client() as self._client:
                for topic in self._filters:
                    (code,) = await self._client.subscribe(topic)
                    if code not in (0, 1, 2):  # else it is the QoS that was granted
                        return ForetypeError(f"The {self._broker} denies access to {topic}.")
                _call(self._home, connected.set_result, None)
                # Messages bypass the queue, so the iterator only tells when the connection ends.
                listening = asyncio.ensure_future(anext(self._client.messages))
                leaving = asyncio.create_task(self._leaving.wait())
                await asyncio.wait([listening, leaving], return_when=asyncio.FIRST_COMPLETED)
                if leaving.done():  # a broker sends no will after a clean end
                    await self._client.publish(self._goodbye.topic, retain=self._goodbye.retain)
        except Exception as error:
            if not listening:
                return self._broker.why_not(error)
        return LostError(f"The connection to the {self._broker} was lost.")

    def _new_client(self) -> aiomqtt.Client:
        link = self

        class Forwarder(asyncio.Queue[aiomqtt.Message]):
            def put_nowait(self, message: aiomqtt.Message) -> None:
                _call(link._home, link._deliver, message)

        # The broker chooses the client id: whoever knew it could take the connection's place.
        return aiomqtt.Client(
            self._broker.host,
            self._broker.port,
            username=self._credentials.username,
            password=self._credentials.password,
            tls_context=self._credentials.tls_context() if self._broker.tls else None,
            protocol=aiomqtt.ProtocolVersion.V5,
            will=self._goodbye,
            keepalive=_KEEPALIVE_SECONDS,
            timeout=_ANSWER_SECONDS,
            socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
            queue_type=Forwarder,
            logger=_SILENT,
        )

    def _start_sending(self, topic: str, payload: bytes, retain: bool) -> None:
        properties = None
        if retain:
            properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
            properties.MessageExpiryInterval = RETAINED_SECONDS
        # The keep-alive, not a timeout, decides when a slow connection is dead.
        sending = self._client.publish(topic, payload, 0, retain, properties, timeout=math.inf)
        self._sending.add(task := self._loop.create_task(sending))
        task.add_done_callback(self._sending.discard)


class _Here(ThreadPoolExecutor):
    """Connects on the link's own thread. A pool's thread would delay the program's exit."""

    def submit(self, call: Callable[..., Any], /, *args: Any, **keywords: Any) -> Future[Any]:
        done: Future[Any] = Future()
        done.set_result(call(*args, **keywords))
        return done


def _call(loop: asyncio.AbstractEventLoop, call: Callable[..., object], *args: object) -> None:
    with suppress(RuntimeError):  # the loop has closed, so nobody is listening
        loop.call_soon_threadsafe(call, *args)
