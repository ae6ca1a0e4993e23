"""What a real server costs in time and memory, measured from the editor's side."""

import asyncio
import os
import sysconfig
import tempfile
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import psutil

from foretype_inference.api import StateListener
from foretype_instruments.client import SERVE, EditorClient
from foretype_lsp.settings import SPECS, Settings, key_of

# Long modules that every supported Python has as single files.
_MODULES = ("argparse", "inspect", "typing", "tarfile", "subprocess", "pickle", "doctest")
_QUIETING = ("automatic", "snooze", "off_files")  # the user's would leave nothing to measure
_LONG_LINE = 40
_SAMPLE_SECONDS = 0.05


def library_modules() -> dict[str, str]:
    library = Path(sysconfig.get_path("stdlib"))
    return {name: (library / f"{name}.py").read_text(encoding="utf-8") for name in _MODULES}


def library_code() -> str:
    """The later half of each module, which is past its licence and its manual."""
    texts = library_modules().values()
    return "".join(text[text.index("\n", len(text) // 2) + 1 :] for text in texts)


def unfinished_files() -> list[str]:
    """Each module, cut off halfway through the first long line after its middle."""
    files = []
    for text in library_modules().values():
        lines = text.split("\n")
        middle = len(lines) // 2
        row = next(i for i in range(middle, len(lines)) if len(lines[i].strip()) >= _LONG_LINE)
        files.append("\n".join([*lines[:row], lines[row][: -len(lines[row].strip()) // 2]]))
    return files


def processes_in(folder: Path) -> list[psutil.Process]:
    """Those whose working folder is this one, or lies in it."""
    everything = psutil.process_iter(["cwd"])
    return [each for each in everything if Path(each.info["cwd"] or "").is_relative_to(folder)]


class MeasuredServer:
    def __init__(self, settings: Settings, on_state: StateListener) -> None:
        values = {key_of(name): getattr(settings, name) for name in SPECS if name not in _QUIETING}
        values["secret-files"] = ",".join(settings.secret_files)
        flags = [f"--{key}={value}" for key, value in values.items() if value is not None]
        self._command = [*SERVE, *flags]
        self.editor = EditorClient(on_state)
        self._opened = 0
        self._runtime_folder = ""
        self._workers: list[psutil.Process] = []
        self.info: dict[str, object] = {}
        self.ready_seconds = 0.0  # from the start of the process
        self.peak_megabytes = 0.0

    @asynccontextmanager
    async def running(
        self,
        env: Mapping[str, str] | None = None,
        *,
        watch_memory: bool = False,
        beside: "MeasuredServer | None" = None,
        **initialize_params: object,
    ) -> AsyncIterator[None]:
        """Start the server and wait for its model. Watching memory takes a little of the CPU.

        It shares a worker with the server that it runs `beside`, never with the user's editors.
        """
        async with AsyncExitStack() as stack:
            own = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            self._runtime_folder = beside._runtime_folder if beside else os.path.realpath(own)
            env = {**(env or os.environ), "XDG_RUNTIME_DIR": self._runtime_folder}
            env["FORETYPE_COUNTS"] = str(Path(own, "threshold.json"))  # a script is not the user
            start = time.perf_counter()
            await stack.enter_async_context(
                self.editor.running(self._command, env=env, **initialize_params)
            )
            if watch_memory:
                stack.callback(asyncio.create_task(self._watch_memory()).cancel)
            self.info = (await self.editor.ready())["info"]
            self.ready_seconds = time.perf_counter() - start
            yield

    async def cold_request(self, text: str) -> float:
        """Milliseconds from opening a new file to the suggestion for its end."""
        self._opened += 1
        uri = f"untitled:/module{self._opened}.py"  # files with no name would share two caches
        elapsed = await self.request(uri, text)
        # Left open, it would lend snippets to the next prompt, which the peer does not get.
        self.editor.protocol.notify("textDocument/didClose", {"textDocument": {"uri": uri}})
        return elapsed

    async def request(self, uri: str, text: str, *, is_open: bool = False) -> float:
        """Milliseconds to an invoked request's suggestion for the end of a file."""
        end = (text.count("\n"), len(text.rpartition("\n")[2]))
        start = time.perf_counter()
        if not is_open:
            self.editor.open(uri, text)
        await self.editor.suggestion(uri, end, invoked=True)
        elapsed = (time.perf_counter() - start) * 1000
        await self.editor.ready()  # a failure must not pass for a quick answer
        return elapsed

    def megabytes(self, *others: "MeasuredServer") -> float:
        """The resident memory of these servers and their workers, mapped weights included."""
        total = 0
        with suppress(psutil.NoSuchProcess):
            for process in {each for server in (self, *others) for each in server._processes()}:
                total += process.memory_info().rss
        return total / 1e6

    def cpu_seconds(self) -> float:
        times = [process.cpu_times() for process in self._processes()]
        return sum(spent.user + spent.system for spent in times)

    def _processes(self) -> set[psutil.Process]:
        """A private worker is the server's child; a shared one works in the runtime folder."""
        if not (self._workers and all(worker.is_running() for worker in self._workers)):
            self._workers = processes_in(Path(self._runtime_folder))
        server = psutil.Process(self.editor.process.pid)
        return {server, *server.children(recursive=True), *self._workers}

    async def _watch_memory(self) -> None:
        while True:
            self.peak_megabytes = max(self.peak_megabytes, self.megabytes())
            await asyncio.sleep(_SAMPLE_SECONDS)
