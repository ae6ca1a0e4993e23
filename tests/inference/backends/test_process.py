import asyncio
import subprocess
import sys
from contextlib import aclosing, suppress

import psutil
import pytest

from foretype_inference.api import ForetypeError, ModelOptions, Request, Started
from foretype_inference.backends import process, pulse
from foretype_inference.backends.process import WorkerBackend
from support.scripted_worker import COMMAND


@pytest.fixture
async def start(monkeypatch):
    """Makes a backend, and the queue of the states that it reports."""
    monkeypatch.setattr(process, "FIRST_DELAY", 0.01)
    monkeypatch.setattr(process, "SAME_FAILURE_DELAY", 0.03)
    backends = []

    def start(model="fine", command=COMMAND):
        states = asyncio.Queue()
        backends.append(WorkerBackend(ModelOptions(model), states.put_nowait, command))
        return backends[-1], states

    yield start
    for backend in backends:
        await backend.close()


async def until(states, name):
    """The states up to the next one of that name."""
    seen = []
    async with asyncio.timeout(60):
        while not seen or seen[-1].state != name:
            seen.append(await states.get())
    return seen


async def ask(backend, prefix, suffix=""):
    return [event async for event in backend.generate(Request("", prefix, suffix))]


async def test_a_killed_worker_fails_its_requests_once_and_comes_back_unprompted(start):
    backend, states = start()
    first = await backend.ready()
    await until(states, "ready")
    streams = [backend.generate(Request("", "wait", "")) for _ in range(3)]
    for stream in streams:
        await anext(stream)
    psutil.Process(int(first.model)).kill()
    for stream in streams:
        with pytest.raises(ForetypeError, match="The model worker"):
            await anext(stream)
        assert await anext(stream, "over") == "over"
    names = [state.state for state in await until(states, "ready")]
    assert names == ["error", "loading", "loading", "ready"]
    assert (await backend.ready()).model != first.model


async def test_a_retry_straight_after_a_death_waits_for_the_next_worker(start):
    backend, _ = start()
    stream = backend.generate(Request("", "wait", ""))
    await anext(stream)
    psutil.Process(int((await backend.ready()).model)).kill()
    with pytest.raises(ForetypeError):
        await anext(stream)
    assert (await ask(backend, "again"))[1].text == "again"


async def test_a_load_error_is_reported_once_and_retried_until_it_passes(start, tmp_path):
    backend, states = start(str(tmp_path / "model"))
    with pytest.raises(ForetypeError, match="No such model"):
        await backend.ready()
    assert (await until(states, "error"))[-1].message == "No such model."
    failed = backend._worker
    while backend._worker is failed:
        await asyncio.sleep(0.01)
    (tmp_path / "model").touch()
    assert len(await until(states, "ready")) == 1  # the error stood through the retries
    assert (await ask(backend, "x"))[1].text == "x"


async def test_restarts_back_off_up_to_a_limit(start, monkeypatch):
    delays, sleep = asyncio.Queue(), asyncio.sleep

    async def record(delay):
        if delay == pulse.TICK_SECONDS:
            return await sleep(delay)
        delays.put_nowait(delay)
        return await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", record)
    monkeypatch.setattr(process, "LONGEST_DELAY", 0.1)
    backend, _ = start(command=(sys.executable, "-c", "raise SystemExit(3)"))
    with pytest.raises(ForetypeError, match="exit status 3"):
        await backend.ready()
    assert [await delays.get() for _ in range(5)] == [0.01, 0.03, 0.06, 0.1, 0.1]


@pytest.mark.parametrize(
    ("model", "command", "cause"),
    [
        ("crash", COMMAND, "exit status 3"),
        ("fine", ("no-such-python",), "Cannot start the model worker"),
    ],
)
async def test_a_worker_that_never_loads_gets_one_sentence(start, model, command, cause):
    backend, states = start(model, command)
    with pytest.raises(ForetypeError, match=cause):
        await backend.ready()
    assert cause in (await until(states, "error"))[-1].message


async def test_closing_a_stream_cancels_the_work_in_the_worker(start):
    backend, _ = start()
    async with aclosing(backend.generate(Request("", "wait", ""))) as stream:
        await anext(stream)
        assert (await ask(backend, "x"))[0] == Started(2, 0)
    await ask(backend, "x")
    assert (await ask(backend, "x"))[0] == Started(1, 0)


async def test_stray_output_goes_to_stderr(start, capfd):
    backend, _ = start()
    assert (await ask(backend, "print"))[1].text == "print"
    output = capfd.readouterr()
    assert output.out == ""
    assert all(f"from {source}" in output.err for source in ("Python", "C", "a child"))


async def test_any_text_of_any_size_crosses_unchanged(start):
    backend, _ = start()
    text = "a\r\n\x00\x1a\u2028 é🙂" * 20_000
    # An editor may send half of a character, though no model writes one.
    assert (await ask(backend, text, "\ud800"))[1].text == text


async def test_a_fault_ends_one_request_and_logs_no_source(start, capfd):
    backend, _ = start()
    first = await backend.ready()
    with pytest.raises(ForetypeError, match="unexpected KeyError") as raised:
        await ask(backend, "raise", "secret")
    with pytest.raises(ForetypeError, match="broke off"):
        await ask(backend, "break off")
    log = capfd.readouterr().err
    assert "KeyError" in log
    assert "secret" not in log + str(raised.value)
    assert await backend.ready() == first


async def test_closing_in_mid_load_ends_the_wait_and_the_worker(start):
    backend, states = start("hang")
    waiting = asyncio.create_task(backend.ready())
    await states.get()
    worker = psutil.Process(int((await states.get()).message))
    await backend.close()
    with pytest.raises(ForetypeError, match="closed"):
        await waiting
    assert not worker.is_running()


def test_the_worker_exits_when_its_parent_is_killed_in_mid_load():
    code = f"""
import asyncio, sys
from foretype_inference.api import ModelOptions
from foretype_inference.backends.process import WorkerBackend
assert "torch" not in sys.modules
def report(state):
    if state.fraction:
        print(state.message, flush=True)
asyncio.run(WorkerBackend(ModelOptions("hang"), report, {COMMAND!r}).ready())
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
        try:
            # The worker shares this stderr, which therefore ends only when both have gone.
            assert parent.communicate(timeout=60) == (b"", b"")
        finally:
            with suppress(psutil.NoSuchProcess):
                worker.kill()


async def test_the_worker_imports_nothing_from_the_current_folder(start, tmp_path, monkeypatch):
    for module in ("json", "torch", "cattrs", "foretype_inference"):
        (tmp_path / f"{module}.py").write_text("raise SystemExit(7)")
    monkeypatch.chdir(tmp_path)
    backend, _ = start("./absent", process.WORKER_COMMAND)
    with pytest.raises(ForetypeError, match="not a folder"):
        await backend.ready()
