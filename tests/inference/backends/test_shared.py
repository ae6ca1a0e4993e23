"""The life of a shared worker, with a scripted model."""

import asyncio
import os
import socket
import stat
import sys
from pathlib import Path

import psutil
import pytest

from foretype_inference.api import ForetypeError, ModelOptions, Request, Started
from foretype_inference.backends import address, process, pulse, shared
from foretype_inference.backends.address import address_of
from foretype_inference.backends.messages import Describe, Message, encode
from foretype_inference.backends.shared import SharedBackend, worker_is_running
from support.lsp_client import until
from support.scripted_worker import COMMAND
from support.workers import pids_in

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="workers are private on Windows")

FINE = ModelOptions("fine")


class Editor(SharedBackend):
    def __init__(self, model, command):
        self.states = []
        super().__init__(ModelOptions(model), self.states.append, command)

    async def pid(self):
        async with asyncio.timeout(120):
            info = await self.ready()
        assert info.worker_pid == int(info.model)
        return info.worker_pid

    async def ask(self, prefix, suffix=""):
        return [event async for event in self.generate(Request("", prefix, suffix))]

    def seen(self):
        return [state.state for state in self.states]


@pytest.fixture
async def start(runtime, monkeypatch):
    monkeypatch.setattr(process, "FIRST_DELAY", 0.01)
    editors = []

    def start(model="fine", command=COMMAND):
        editors.append(Editor(model, command))
        return editors[-1]

    start.workers = lambda: pids_in(runtime)
    start.folder = runtime
    yield start
    for editor in editors:
        await editor.close()


async def test_racing_editors_start_one_worker_which_ends_with_the_last(start):
    assert not worker_is_running(FINE)
    editors = [start() for _ in range(6)]
    [pid] = set(await asyncio.gather(*(editor.pid() for editor in editors)))
    assert start.workers() == {pid}
    assert worker_is_running(FINE)
    answers = await asyncio.gather(*(editor.ask(f"{n}") for n, editor in enumerate(editors)))
    assert [answer[1].text for answer in answers] == list("012345")
    for editor in editors[:-1]:
        await editor.close()
    assert await editors[-1].pid() == pid
    await editors[-1].close()
    await until(lambda: not start.workers())
    assert not list(start.folder.rglob("*.sock"))


async def test_the_old_model_is_gone_before_an_editor_asks_for_another(start, monkeypatch):
    monkeypatch.setattr(shared, "_EXIT_SECONDS", 120)
    editor = start()
    worker = psutil.Process(await editor.pid())
    monkeypatch.setattr(pulse, "is_stopped", lambda pid: False)  # it is only slow
    worker.suspend()
    closing = asyncio.create_task(editor.close())
    await asyncio.sleep(0.1)
    waited = not closing.done()
    worker.resume()
    await closing
    assert waited
    assert not worker_is_running(FINE)


async def test_the_worker_is_private_and_holds_nothing_of_its_editor(start, capfd):
    editor = start()
    worker = psutil.Process(await editor.pid())
    found = address_of(FINE)
    assert found.socket.is_relative_to(os.environ["XDG_RUNTIME_DIR"])
    assert {stat.S_IMODE(file.stat().st_mode) for file in found.log.parent.iterdir()} == {0o600}
    assert Path(worker.cwd()) == found.socket.parent.resolve()
    assert worker not in psutil.Process().children(recursive=True)
    assert os.getsid(worker.pid) != os.getsid(0)
    await editor.ask("print")
    with pytest.raises(ForetypeError):
        await editor.ask("raise", "canary")
    assert capfd.readouterr() == ("", "")
    log = found.log.read_text()
    assert "from C" in log and "KeyError" in log and "canary" not in log


async def test_all_editors_hear_of_a_killed_worker_and_meet_again(start):
    editors = [start(), start()]
    [pid] = {await editor.pid() for editor in editors}
    streams = [editor.generate(Request("", "wait", "")) for editor in editors]
    for stream, editor in zip(streams, editors, strict=True):
        await anext(stream)
        editor.states.clear()
    psutil.Process(pid).kill()  # which leaves its socket behind
    for stream in streams:
        with pytest.raises(ForetypeError, match="The model worker stopped"):
            await anext(stream)
    for editor in editors:
        await until(lambda editor=editor: editor.seen()[-1:] == ["ready"])
        assert editor.seen()[:2] == ["error", "loading"]
    assert {await editor.pid() for editor in editors} == start.workers() != {pid}


async def test_a_latecomer_sees_how_far_the_load_is(start):
    editors = [start("slow"), start("slow")]
    waits = []
    for editor in editors:
        waits.append(asyncio.create_task(editor.ready()))
        await until(lambda editor=editor: any(state.fraction for state in editor.states))
    assert editors[0].states[-1] == editors[1].states[-1]
    for editor, wait in zip(editors, waits, strict=True):
        await editor.close()
        with pytest.raises(ForetypeError, match="closed"):
            await wait


async def test_a_failed_load_reaches_everyone_and_is_retried(start, tmp_path):
    editors = [start(str(tmp_path / "model")) for _ in range(2)]
    errors = await asyncio.gather(*(editor.ready() for editor in editors), return_exceptions=True)
    assert list(map(str, errors)) == ["No such model."] * 2
    (tmp_path / "model").touch()
    await until(lambda: all(editor.seen()[-1] == "ready" for editor in editors))
    assert len({await editor.pid() for editor in editors}) == 1


@pytest.mark.parametrize("command", [("no-such-python",), (sys.executable, "-m", "no_such_python")])
async def test_a_worker_that_cannot_start_points_to_its_log(start, command):
    with pytest.raises(ForetypeError, match=r"did not start; see .*worker\.log"):
        await start(command=command).ready()
    assert "python" in address_of(FINE).log.read_text()


async def test_a_frozen_worker_gets_one_sentence(start, monkeypatch):
    worker = psutil.Process(await start().pid())
    monkeypatch.setattr(shared, "_ANSWER_SECONDS", 0.2)
    worker.suspend()
    try:
        with pytest.raises(ForetypeError, match="does not answer"):
            await start().ready()
    finally:
        worker.resume()


@pytest.mark.parametrize("stale", ["socket", "file"])
async def test_what_an_old_worker_left_is_replaced(start, stale):
    path = address_of(FINE).socket
    if stale == "file":
        path.write_text("")
    else:
        with socket.socket(socket.AF_UNIX) as dead:
            dead.bind(str(path))
    assert {await start().pid()} == start.workers()


async def test_an_old_worker_does_not_take_a_newer_ones_socket_with_it(start):
    old = start()
    await old.pid()
    address_of(FINE).socket.unlink()  # as a cleaner of temporary files would
    pid = await start().pid()
    await old.close()
    assert await start().pid() == pid


async def test_after_an_upgrade_old_editors_keep_their_worker(start, monkeypatch):
    old = start()
    pid = await old.pid()
    monkeypatch.setattr(address.metadata, "version", lambda name: "99")
    assert await start().pid() != pid
    assert (await old.ask("x"))[1].text == "x"


async def test_joining_a_worker_as_it_exits_is_no_error(start):
    editor = start()
    for _ in range(3):
        await editor.pid()
        leaving, editor = editor, start()
        await asyncio.gather(leaving.close(), editor.pid())
        assert "error" not in editor.seen()


async def test_an_editor_that_leaves_takes_only_its_own_work(start):
    leaving, staying = start(), start()
    streams = [editor.generate(Request("", "wait", "")) for editor in (leaving, staying)]
    for stream in streams:
        await anext(stream)
    await leaving.close()
    assert (await staying.ask("x"))[0] == Started(2, 0)  # the script counts what is running
    for stream in streams:
        await stream.aclose()


@pytest.mark.parametrize("line", [b"{", b'{"version": 99}', encode(Message(1, Describe()))])
async def test_a_bad_client_is_told_so_and_the_others_carry_on(start, line):
    editor = start()
    await editor.pid()
    reader, writer = await asyncio.open_unix_connection(address_of(FINE).socket)
    writer.write(line + b"\n")
    assert b'"error"' in await reader.read()
    writer.close()
    assert (await editor.ask("x"))[1].text == "x"


@pytest.mark.parametrize("name", ["absent/folder", "x" * 110, "open"])
async def test_without_a_safe_socket_each_editor_has_its_own_worker(
    start, monkeypatch, caplog, name
):
    folder = start.folder / name
    if "/" not in name:
        folder.mkdir()
        folder.chmod(0o777 if name == "open" else 0o700)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(folder))
    pids = {await start().pid() for _ in range(2)}
    assert len(pids & {child.pid for child in psutil.Process().children()}) == 2
    assert name in caplog.text
