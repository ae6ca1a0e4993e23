"""The real server, worker and proof on a stand-in card, with a fault in each kernel set."""

import asyncio
import json
import subprocess
import sys
from contextlib import aclosing

import psutil
import pytest

from foretype_inference.api import Finished, ForetypeError, ModelOptions, Request
from foretype_inference.backends import process
from foretype_inference.backends.shared import SharedBackend
from foretype_instruments.client import SERVE, EditorClient
from support.checkpoints import tiny_checkpoint
from support.infill import ANSWERS, PREFIX, suffix_for, trained_checkpoint
from support.stand_in_card import environment

FORETYPE = SERVE[:-1]
REQUEST = Request("a.py", "x = ", "", max_tokens=2)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return trained_checkpoint(tmp_path_factory.mktemp("model"), "codellama")


async def served(folder, env, *flags):
    """The status message, once the server has given each right answer."""
    command = [*SERVE, "--model", str(folder), "--format", "codellama", "--device", "cuda", *flags]
    editor, uri = EditorClient(), "file:///project/a.py"
    async with asyncio.timeout(600), editor.running(command, env=env):
        message = (await editor.ready())["message"]
        for answer in ANSWERS:
            editor.open(uri, PREFIX + suffix_for(answer))
            assert await editor.suggestion(uri, (1, len("x = ")), invoked=True) == answer
    return message


@pytest.mark.parametrize(
    ("faults", "said"),
    [
        (
            {"triton": "compile"},
            [
                "on cuda (torch-graphs kernels, float16 weights)",
                "The Triton kernels are not used, because their check failed (RuntimeError: ptxas",
            ],
        ),
        (
            {"triton": "crash", "torch-graphs": "slot"},
            [
                "on cuda (torch kernels",
                "(it crashed with status 139)",
                "CUDA graphs are not used, because they differed from the CPU by",
            ],
        ),
        (
            {"triton": "compile", "torch-graphs": "real shape", "torch": "nan"},
            [
                "on cpu (",
                "CUDA graphs are not used, because they failed on this model (RuntimeError",
                "torch's GPU operations are not used, because they gave numbers that are not fin",
            ],
        ),
    ],
)
async def test_each_fault_is_a_step_down_with_its_reason(trained, tmp_path, faults, said):
    pytest.importorskip("triton")
    env = environment(tmp_path, triton=True, faults=faults)
    message = await served(trained, env, "--chunk", "2")
    assert [words for words in said if words not in message] == [], message


@pytest.mark.gpu
@pytest.mark.parametrize("weights", ["bfloat16", "int8", "int4"])
async def test_a_real_card_passes_and_answers_from_the_suffix(trained, weights):
    message = await served(trained, None, "--weights", weights)
    assert "on cuda" in message and "differed" not in message and "failed" not in message


@pytest.fixture
async def worker(tmp_path, monkeypatch, runtime):
    """Makes a backend, whose `states` are those that it has reported."""
    made, folder = [], tiny_checkpoint(tmp_path / "model")

    def make(kind=process.WorkerBackend, device="cuda", model=folder, **card):
        for name, value in environment(tmp_path, **card).items():
            monkeypatch.setenv(name, value)
        states = []
        made.append(kind(ModelOptions(str(model), device=device, chunk=4), states.append))
        made[-1].states = states
        return made[-1]

    yield make
    for backend in made:
        await backend.close()


async def answers(backend):
    async with aclosing(backend.generate(REQUEST)) as events:
        return isinstance([event async for event in events][-1], Finished)


async def test_a_proof_is_made_once_for_a_driver_and_only_when_asked(worker):
    checks = []
    for options in {"device": "auto"}, {}, {}, {"driver": "2.0"}:
        info = await (backend := worker(**options)).ready()
        checks.append((info.device, any("being checked" in it.message for it in backend.states)))
        await backend.close()
    assert checks == [("cpu", False), ("cuda", True), ("cuda", False), ("cuda", True)]
    assert info.token_ms and "because Triton is not installed" in info.notes[0]


async def test_an_architecture_that_transformers_runs_goes_to_apples_gpu(worker, tmp_path):
    folder = tiny_checkpoint(tmp_path / "gpt2", "gpt2")
    card = {"tiers": ["torch"], "without_triton": ""}
    info = await (backend := worker(device="mps", model=folder, **card)).ready()
    assert (info.kernels, info.weights) == ("transformers", "float16")
    assert any("being checked" in it.message for it in backend.states)
    assert await answers(backend)


@pytest.mark.parametrize("kind", [process.WorkerBackend, SharedBackend])
async def test_a_fatal_error_restarts_the_worker(worker, tmp_path, kind):
    backend = worker(kind, lost_if=str(tmp_path / "lost"))
    first = (await backend.ready()).worker_pid
    (tmp_path / f"lost.{first}").touch()
    with pytest.raises(ForetypeError, match="The GPU failed"):
        await answers(backend)
    async with asyncio.timeout(120):
        while (await backend.ready()).worker_pid == first:
            await asyncio.sleep(0.1)
    assert await answers(backend)
    errors = {it.message for it in backend.states if it.state == "error"}
    assert errors == {"The GPU failed, so the model is started again."}


async def test_an_idle_card_is_given_back_until_the_next_request(worker, monkeypatch):
    monkeypatch.setattr(process, "IDLE_SECONDS", 1)
    first = (await (backend := worker()).ready()).worker_pid
    async with asyncio.timeout(30):
        while psutil.pid_exists(first):
            await asyncio.sleep(0.1)
    assert backend.states[-1].state == "ready"
    assert await answers(backend)
    assert "error" not in [it.state for it in backend.states]


def test_doctor_proves_each_kernel_set_and_times_the_model(tmp_path):
    folder = tiny_checkpoint(tmp_path / "model")
    command = [*FORETYPE, "doctor", "--device", "cuda", "--chunk", "4", "--model", str(folder)]
    env = environment(tmp_path, faults={"torch": "slot"}) | {"HOME": str(tmp_path)}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 1
    for words in (
        "torch-graphs, float16: passed, within 0.",
        "torch-graphs, int4: passed",
        "torch, float16: they differed from the CPU",
        "ms a new token",
        "have not run its GPU path on a card",
    ):
        assert words in done.stdout


@pytest.mark.parametrize("is_real", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_the_benchmark_reports_every_figure(tmp_path, is_real):
    folder = tiny_checkpoint(tmp_path / "model", num_hidden_layers=1, num_attention_heads=2)
    command = [*FORETYPE, "bench", "--device", "cuda", "--model", str(folder), "--json"]
    env = None if is_real else environment(tmp_path, gigabytes=0.7, dtype="float32")
    report = json.loads(subprocess.check_output(command, env=env, timeout=600))
    rows = {row["key"]: row["values"] for row in report["rows"]}
    assert list(rows) == ["token", "draft", "prefill", "keystroke", "floor", "memory"]
    assert list(rows["prefill"]) == ["Foretype", "transformers"]


def test_the_cpu_needs_no_triton():
    code = "import sys; sys.modules['triton'] = None; import foretype_inference.model.gpu.load"
    subprocess.run([sys.executable, "-c", code], check=True)
