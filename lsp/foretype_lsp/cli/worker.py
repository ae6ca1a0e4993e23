"""`foretype worker`: one model for a team's editors."""

import asyncio
import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing, suppress
from functools import partial

from foretype_inference.api import DeviceLostError, ForetypeError, State
from foretype_inference.worker.limits import CACHES, TeamLimits
from foretype_lsp.cli.options import add_common_flags, settings_from
from foretype_lsp.settings import Settings, user_file

_NUMBERS = {
    "caches": (CACHES, "prompts that stay warm, as far as memory allows; allow two for each user"),
    "queue": (TeamLimits.queue, "open requests, of which one user may have a quarter"),
    "rate": (TeamLimits.rate, "requests a second from one user"),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--broker", required=True, metavar="URL", help="mqtt://HOST[:PORT] or mqtts://HOST[:PORT]"
    )
    for name, (default, help) in _NUMBERS.items():
        help += f" (default: {default})"
        parser.add_argument(f"--{name}", type=int, default=default, metavar="N", help=help)
    add_common_flags(parser)
    parser.set_defaults(run=run)


def run(args: Namespace) -> int:
    for name in _NUMBERS:
        if not 1 <= (number := getattr(args, name)) <= 2**20:
            raise ForetypeError(f"--{name} must be from 1 to {2**20}, not {number}.")
    if args.backend not in (None, "local"):
        raise ForetypeError("A worker runs the model itself, so it takes no --backend.")
    with suppress(asyncio.CancelledError):
        try:
            asyncio.run(_serve(args, settings_from(args)))
        except DeviceLostError as error:
            print(error, file=sys.stderr, flush=True)
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    return 0


async def _serve(args: Namespace, settings: Settings) -> None:
    from foretype_inference.backends.credentials import read_credentials
    from foretype_inference.backends.in_process import InProcessBackend
    from foretype_inference.backends.mqtt.broker import Broker
    from foretype_inference.worker.team import TeamWorker
    from foretype_lsp.progress import LoadingBar

    said = ""

    def say(state: State) -> None:
        nonlocal said
        if state.message != said:
            print(said := state.message, file=sys.stderr, flush=True)

    def on_model_state(state: State) -> None:
        bar(state)
        worker.announce(state)

    async def load() -> None:
        worker.offer(info := await backend.ready())
        for line in (*info.notes, f"Loaded {info.model} on {info.device}."):
            say(State("ready", line))
        await backend.device_lost()
        raise DeviceLostError("The GPU failed, so the worker starts again.")

    limits, folder = TeamLimits(args.queue, args.rate), user_file().parent
    broker = Broker.at(args.broker)
    credentials = partial(read_credentials, folder, args.broker)
    worker = TeamWorker(broker, credentials, limits, settings.model, say)
    backend = InProcessBackend(settings.model_options(), on_model_state, args.caches)
    tasks = asyncio.create_task(load()), asyncio.create_task(worker.serve(backend.for_client))
    loop = asyncio.get_running_loop()
    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(tasks[1].cancel))
    with closing(LoadingBar()) as bar:
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)  # the goodbye goes first, so that editors move at once
            await backend.close()
