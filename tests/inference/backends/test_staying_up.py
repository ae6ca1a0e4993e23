"""A worker that freezes is replaced, and a task that fails says so and runs again."""

import asyncio
import sys
import time

import psutil
import pytest

from foretype_inference.api import ForetypeError, ModelOptions, Piece, Request
from foretype_inference.backends import pulse
from foretype_inference.backends.in_process import InProcessBackend
from foretype_inference.backends.process import WorkerBackend
from foretype_inference.backends.shared import SharedBackend
from foretype_inference.engine.scheduler import Scheduler
from support.checkpoints import tiny_checkpoint
from support.lsp_client import PATIENCE_SECONDS, until
from support.scripted_worker import COMMAND
from support.workers import pids_in

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs shared workers")


@pytest.fixture
async def start(runtime):
    backends = []

    def start(kind=SharedBackend):
        states = []
        backends.append(kind(ModelOptions("fine"), states.append, COMMAND))
        return backends[-1], states

    yield start
    for backend in backends:
        await backend.close()


async def ask(backend, prefix="hello"):
    async with asyncio.timeout(PATIENCE_SECONDS):
        events = [event async for event in backend.generate(Request("", prefix, ""))]
    return "".join(event.text for event in events if isinstance(event, Piece))


async def worker_of(backend):
    return psutil.Process((await backend.ready()).worker_pid)


@pytest.mark.parametrize(
    ("kind", "fault"),
    [(SharedBackend, "signal"), (WorkerBackend, "signal"), (SharedBackend, "stuck step")],
)
async def test_a_frozen_worker_fails_its_request_and_is_replaced(start, kind, fault):
    backend, states = start(kind)
    frozen = await worker_of(backend)
    if fault == "signal":
        frozen.suspend()
    with pytest.raises(ForetypeError, match="stopped answering"):
        await ask(backend, fault)
    assert await ask(backend) == "hello"
    assert await worker_of(backend) != frozen
    assert pulse.FROZEN in [state.message for state in states if state.state == "error"]


async def test_a_new_editor_replaces_a_frozen_worker_that_nobody_watches(start, runtime):
    first, _ = start()
    frozen = await worker_of(first)
    first._worker._watching.cancel()
    frozen.suspend()
    assert await ask(start()[0]) == "hello"
    assert frozen.pid not in pids_in(runtime)


async def test_a_frozen_worker_does_not_outlive_its_editor(start, runtime):
    backend, _ = start()
    worker = await worker_of(backend)
    worker.suspend()
    await until(lambda: pulse.is_stopped(worker.pid))
    await backend.close()
    await until(lambda: not pids_in(runtime))


async def test_waking_from_sleep_is_no_fault(start):
    backend, states = start()
    worker = await worker_of(backend)
    worker.suspend()
    time.sleep(pulse.READY_TICKS * pulse.TICK_SECONDS + 1)  # the editor's loop stands still too
    worker.resume()
    await asyncio.sleep(2 * pulse.TICK_SECONDS)
    assert await worker_of(backend) == worker
    assert "error" not in [state.state for state in states]


def fail_once(monkeypatch, owner, name):
    original = getattr(owner, name)

    def failing(*args):
        monkeypatch.setattr(owner, name, original)
        raise KeyError("canary")

    monkeypatch.setattr(owner, name, failing)


async def test_a_failed_supervisor_says_so_and_runs_again(start, monkeypatch, caplog):
    fail_once(monkeypatch, SharedBackend, "_start")
    backend, states = start()
    with pytest.raises(ForetypeError, match="unexpected KeyError"):
        await backend.ready()
    await until(lambda: states[-1].state == "ready")
    assert await ask(backend) == "hello"
    assert "KeyError" in caplog.text and "KeyError: " not in caplog.text


async def test_a_failed_scheduler_says_so_and_runs_again(tmp_path, monkeypatch):
    states = []
    backend = InProcessBackend(ModelOptions(str(tiny_checkpoint(tmp_path))), states.append)
    try:
        expected = await ask(backend)
        fail_once(monkeypatch, Scheduler, "_next_job")
        with pytest.raises(ForetypeError, match="unexpected KeyError"):
            await ask(backend)
        assert await ask(backend) == expected
        assert [state.state for state in states[-2:]] == ["error", "ready"]
    finally:
        await backend.close()
