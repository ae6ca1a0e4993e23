"""Real servers over stdio share one real worker, and leave no process behind."""

import asyncio
import json
import sys

import psutil
import pytest

from foretype_inference.folders import cache_folder
from foretype_instruments.client import SERVE, EditorClient
from support.checkpoints import tiny_checkpoint
from support.lsp_client import PATIENCE_SECONDS, until
from support.workers import pids_in

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="workers are private on Windows")

TEXT = "def add(a, b):\n    total = a + b\n    return "


async def worker_of(editor):
    return (await editor.status("ready"))["info"]["worker_pid"]


async def suggestion(editor):
    editor.open("untitled:a.py", f"{TEXT}\nunsaved = 1")
    text = await editor.suggestion("untitled:a.py", (2, 11), invoked=True)
    await editor.ready()
    return text


async def complete(file, flags):
    command = [*SERVE[:-1], "complete", str(file), "--json", *flags]
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    return json.loads((await process.communicate())[0])


async def test_two_editors_hold_one_model_and_leave_no_process(runtime, tmp_path, monkeypatch):
    (tmp_path / "model").mkdir()
    folder = tiny_checkpoint(tmp_path / "model")
    (tmp_path / "a.py").write_text(TEXT)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FORETYPE_CACHE", str(tmp_path / ".cache"))  # with no other test's index
    flags = ["--device=cpu", "--threads=1", "--weights=float32", f"--model={folder}"]
    first, second = EditorClient(), EditorClient()
    async with (
        asyncio.timeout(3 * PATIENCE_SECONDS),
        first.running([*SERVE, *flags, "--model=./model"]),
        second.running([*SERVE, *flags]),
    ):
        pid = await worker_of(first)
        assert {await worker_of(second)} == pids_in(runtime) == {pid}
        expected = await suggestion(first)

        answers = [await complete("a.py", flags) for _ in range(2)]
        assert [answer["worker_pid"] for answer in answers] == [pid, pid]
        assert answers[1]["reused_tokens"] > len(TEXT) / 2

        # As an editor ends a server that it has given up on.
        starter = psutil.Process(first.process.pid)
        for process in [*starter.children(recursive=True), starter]:
            process.kill()
        await first.process.wait()
        assert await suggestion(second) == expected
        assert pids_in(runtime) == {pid}

        psutil.Process(pid).kill()
        await until(lambda: "error" in [status["state"] for status in second.statuses])
        assert {await worker_of(second)} == pids_in(runtime) != {pid}
    await until(lambda: not pids_in(runtime))
    stored = [file for place in (runtime, cache_folder()) for file in place.rglob("*")]
    assert "worker.log" in [file.name for file in stored]
    contents = {file: file.read_bytes() for file in stored if file.is_file()}
    assert not [file for file, data in contents.items() if b"unsaved" in data]
    # The index holds the saved file, if it has come that far.
    assert {file.parent.name for file, data in contents.items() if b"total = a" in data} <= {
        "index"
    }

    assert (await complete("a.py", flags))["worker_pid"] is None
