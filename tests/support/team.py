"""A real broker, the real team worker and real editors, around a model that follows a script."""

import asyncio
import contextlib
import functools
import re
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import aiomqtt
import pytest

from foretype_inference.api import ForetypeError, Piece, Request, Started
from foretype_inference.backends.credentials import Credentials
from foretype_inference.backends.in_process import InProcessBackend
from foretype_inference.backends.mqtt.backend import MqttBackend
from foretype_inference.backends.mqtt.broker import Broker
from foretype_inference.worker.limits import TeamLimits
from foretype_inference.worker.team import TeamWorker
from foretype_instruments.bench.team.mosquitto import Mosquitto, find_mosquitto, free_port
from foretype_instruments.bench.team.relay import Relay
from foretype_instruments.bench.team.workers import ECHO, Echo, until_ready
from support.subjects import Subject

DOCS = Path(__file__).parents[2] / "docs"
PASSWORD = "hunter2-of-{}"
ODD_USERS = ("zoë@example.org", "$SYS", "%u", "{user}")
HELD = Request("a.py", "my code HOLD and more", "")


def need_mosquitto():
    try:
        find_mosquitto()
    except ForetypeError as error:
        pytest.skip(str(error))


@functools.cache
def shipped_config():
    """The one that the guide names for the installed broker."""
    usage = subprocess.run([find_mosquitto(), "-h"], capture_output=True, text=True).stdout
    return "mosquitto-2.0.conf" if "version 2.0." in usage else "mosquitto.conf"


@contextlib.contextmanager
def broker_folder():
    """The shipped configuration and access list, with the files that the guide's commands make."""
    need_mosquitto()
    script = re.search(r"```sh\n(.*?)```", (DOCS / "team.md").read_text("utf-8"), re.DOTALL)[1]
    commands = script.replace("\\\n", "").replace("broker.example", "localhost").splitlines()
    with tempfile.TemporaryDirectory() as name:
        folder = shutil.copytree(DOCS / "team", Path(name), dirs_exist_ok=True)
        for command in map(str.strip, commands):
            if command.startswith(("openssl ", "mosquitto_passwd ")):
                typed = f"{PASSWORD.format(command.split()[-1])}\n".encode() * 2
                # With no terminal of its own, the password is read from the input.
                options = {"shell": True, "check": True, "start_new_session": True}
                subprocess.run(command, cwd=folder, input=typed, capture_output=True, **options)
        for user in ("bo", "cy", "di", "ed", *ODD_USERS):
            add = "mosquitto_passwd", "-b", "passwords", user, PASSWORD.format(user)
            subprocess.run(add, cwd=folder, check=True)
        for path in (folder, *folder.iterdir()):
            path.chmod(0o755)  # started as root, Mosquitto becomes a user of its own
        yield folder


async def stop(task):
    task.cancel()
    await asyncio.wait([task])


class Model(Echo):
    """An Echo that stops before the word HOLD until its worker is released."""

    def __init__(self, user, worker):
        super().__init__(user)
        self.worker = worker

    async def generate(self, request):
        self.worker.asked.append(request)
        self.worker.running += 1
        try:
            async for event in super().generate(request):
                if event == Piece("HOLD ", 0.0):
                    await self.worker.released.wait()
                yield event
        finally:
            self.worker.running -= 1


class ScriptedWorker:
    def __init__(self, url, credentials, model, limits):
        self.asked, self.running, self.states = [], 0, []
        self.released = asyncio.Event()
        self.real = TeamWorker(
            Broker.at(url), lambda: credentials, limits, model, self.states.append
        )
        self.real.offer(replace(ECHO, model=model))
        self.task = asyncio.create_task(self.real.serve(lambda user: Model(user, self)))

    async def connected(self):
        while not (self.states and self.states[-1].state == "ready"):
            await asyncio.wait([self.task], timeout=0.01)
            if self.task.done():
                self.task.result()


class Team(contextlib.AsyncExitStack):
    """Starts the shipped broker, then workers and editors, and stops them all at its exit."""

    def __init__(self, folder):
        super().__init__()
        port, config = free_port(), folder / "loopback.conf"
        shipped = (folder / shipped_config()).read_text()
        assert "\nlistener 8883\n" in shipped
        config.write_text(shipped.replace("listener 8883", f"listener {port} 127.0.0.1"))
        self.broker, self.url = Mosquitto(config, port), f"mqtts://localhost:{port}"
        self.certificate = folder / "broker.crt"

    async def __aenter__(self):
        self.callback(self.broker.kill)
        await self.broker.start()
        return self

    def account(self, user):
        return Credentials(user, PASSWORD.format(user), ca_file=self.certificate)

    async def relay(self):
        relay = await self.enter_async_context(Relay(self.broker.port).open())
        relay.url = relay.url.replace("mqtt://127.0.0.1", "mqtts://localhost")
        return relay

    async def worker(self, model="echo", url=None, user="worker", **limits):
        worker = ScriptedWorker(url or self.url, self.account(user), model, TeamLimits(**limits))
        self.push_async_callback(stop, worker.task)
        await worker.connected()
        return worker

    def editor(self, user="ann", model="auto", url=None, **changes):
        states, credentials = [], replace(self.account(user), **changes)
        editor = MqttBackend(url or self.url, model, states.append, lambda: credentials)
        editor.states = states
        self.push_async_callback(editor.close)
        return editor

    async def ready_editor(self, user="ann", **options):
        await until_ready(editor := self.editor(user, **options))
        return editor

    async def plain_client(self, user, *filters, **options):
        """A client that is not Foretype's, and keeps to none of its rules."""
        broker, credentials = Broker.at(self.url), self.account(user)
        client = aiomqtt.Client(
            broker.host,
            broker.port,
            username=credentials.username,
            password=credentials.password,
            tls_context=credentials.tls_context(),
            protocol=aiomqtt.ProtocolVersion.V5,
            **options,
        )
        await self.enter_async_context(client)
        for topic in filters:
            await client.subscribe(topic)
        return client


async def heard(client):
    """Everything that the broker has for a plain client so far."""
    await client.subscribe("nothing")  # a round trip
    return [await anext(client.messages) for _ in range(len(client.messages))]


async def words(stream):
    async with asyncio.timeout(60), contextlib.aclosing(stream):
        return "".join([event.text async for event in stream if isinstance(event, Piece)])


async def say(editor, prefix="my code"):
    return await words(editor.generate(Request("a.py", prefix, "")))


async def held(editor):
    """A stream that has been read up to where the model stops."""
    stream = editor.generate(HELD)
    assert isinstance(await anext(stream), Started)
    while await anext(stream) != Piece("code ", 0.0):
        pass
    return stream


@contextlib.asynccontextmanager
async def team_subject(options):
    """The behaviour suite's entry: each model that it asks for gets a real worker."""
    with broker_folder() as folder:
        async with Team(folder) as team:

            async def serve(options):
                connected, account = asyncio.Event(), team.account("worker")
                worker = TeamWorker(
                    Broker.at(team.url),
                    lambda: account,
                    TeamLimits(),
                    options.model,
                    lambda state: connected.set(),
                )
                model = InProcessBackend(options, worker.announce)

                async def load():
                    with contextlib.suppress(ForetypeError):
                        worker.offer(await model.ready())

                team.push_async_callback(model.close)
                for work in (worker.serve(model.for_client), load()):
                    team.push_async_callback(stop, asyncio.create_task(work))
                await connected.wait()

            workers = {}

            class Editor(MqttBackend):
                def __init__(self, options, on_state):
                    super().__init__(team.url, options.model, on_state, lambda: team.account("ann"))
                    if options not in workers:
                        workers[options] = asyncio.create_task(serve(options))
                    self.worker = workers[options]

                async def _supervise(self):
                    await asyncio.shield(self.worker)  # or it would find that there is none
                    await super()._supervise()

            yield Subject(Editor, options)
