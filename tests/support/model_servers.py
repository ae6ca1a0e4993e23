"""Model servers on free loopback ports, each with a folder of its own."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import httpx
import psutil
import pytest

from foretype_inference.backends.credentials import Credentials
from foretype_inference.backends.servers.backend import ServerBackend
from foretype_instruments.bench.team.mosquitto import free_port
from support.gguf_files import write_gguf
from support.subjects import Subject
from support.vllm_stand_in import VllmStandIn

KINDS = ("llamacpp", "ollama", "vllm", "openai")
CONTEXT = 16384
NAME = "served"  # every server's name for its model
only_llama = pytest.mark.parametrize("served", ["llamacpp"], indirect=True)
only_ollama = pytest.mark.parametrize("served", ["ollama"], indirect=True)


@dataclass(frozen=True)
class Served:
    kind: str
    port: int
    process: psutil.Process | None  # none for the stand-in

    @property
    def url(self):
        return f"{self.kind}+http://127.0.0.1:{self.port}"

    def cpu_seconds(self):
        family = [self.process, *self.process.children(recursive=True)]
        return sum(sum(process.cpu_times()[:2]) for process in family)


@contextmanager
def serving(kind, checkpoint, gguf=None):
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        model = checkpoint if kind == "vllm" else gguf or write_gguf(checkpoint, home / "m.gguf")
        start = {"llamacpp": llama_server, "ollama": ollama, "vllm": vllm, "openai": llama_server}[
            kind
        ]
        with start(home, model) as served:
            yield replace(served, kind=kind)


def entry(kind):
    """For the behaviour suite."""

    @asynccontextmanager
    async def enter(options):
        with serving(kind, Path(options.model)) as served:

            def make(options, on_state):
                return ServerBackend(served.url, options, Credentials, on_state)

            yield Subject(make, options, own_engine=False)

    return enter


@contextmanager
def llama_server(home, gguf, *flags, port=None):
    port = port or free_port()
    command = ["llama-server", "-m", gguf, "--alias", NAME, "--host", "127.0.0.1", "--port", port]
    modest = ["--offline", "--no-warmup", "--fit", "off", "-t", 1, "-np", 1, "-c", CONTEXT]
    scheme = "https" if "--ssl-cert-file" in flags else "http"
    health = f"{scheme}://127.0.0.1:{port}/health"
    with _running([*command, *modest, *flags], home, {}, health) as process:
        yield Served("llamacpp", port, process)


@contextmanager
def ollama(home, gguf):
    port = free_port()
    env = {
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_CONTEXT_LENGTH": str(CONTEXT),
    }
    # Defaults that a chat model would have, and that must not shape a suggestion.
    defaults = ["num_thread 1", "temperature 2", "repeat_penalty 2", 'stop "e"']
    lines = [
        f"FROM {gguf}",
        'TEMPLATE "User: {{ .Prompt }}"',
        *(f"PARAMETER {d}" for d in defaults),
    ]
    (home / "Modelfile").write_text("\n".join(lines))
    with _running(["ollama", "serve"], home, env, f"http://127.0.0.1:{port}/") as process:
        create = ["ollama", "create", NAME, "-f", home / "Modelfile"]
        subprocess.run(create, env=_environment(home, env), check=True, capture_output=True)
        yield Served("ollama", port, process)


@contextmanager
def vllm(home, checkpoint):
    """The real one if FORETYPE_TEST_VLLM names its program: its makers' packages need a GPU."""
    if not (program := os.environ.get("FORETYPE_TEST_VLLM")):
        with VllmStandIn(checkpoint, NAME, CONTEXT).running() as stand_in:
            yield Served("vllm", stand_in.server_port, None)
        return
    port = free_port()
    command = [program, "serve", checkpoint, "--served-model-name", NAME, "--host", "127.0.0.1"]
    modest = ["--port", port, "--max-model-len", CONTEXT, "--dtype", "float32", "--enforce-eager"]
    env = {
        "VLLM_NO_USAGE_STATS": "1",
        "HF_HUB_OFFLINE": "1",
        "VLLM_HOST_IP": "127.0.0.1",
        "VLLM_CPU_KVCACHE_SPACE": "1",
    }
    with _running([*command, *modest], home, env, f"http://127.0.0.1:{port}/health") as process:
        yield Served("vllm", port, process)


def _environment(home, env):
    return {"PATH": os.environ["PATH"], "HOME": str(home), **env}


@contextmanager
def _running(command, home, env, health):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed; `make tools` installs it")
    log = home / "server.log"
    with log.open("w") as output:
        process = psutil.Popen(
            list(map(str, command)), env=_environment(home, env), stdout=output, stderr=output
        )
    try:
        give_up = time.monotonic() + 300
        with httpx.Client(verify=False, trust_env=False) as client:
            while not _is_healthy(client, health):
                assert process.poll() is None and time.monotonic() < give_up, log.read_text()
                time.sleep(0.05)
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()


def _is_healthy(client, url):
    try:
        return client.get(url).is_success
    except httpx.TransportError:
        return False
