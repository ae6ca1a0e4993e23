"""Past each limit comes a refusal that names it, and the next request is served.

The server runs under a cap on memory and time, and is spoken to in bytes.
"""

import asyncio
import json
import os
import random
import socket
import sys

import pytest
import pytest_asyncio

from foretype_lsp.server.framing import messages
from support import scripted
from support.limits import CAPPED, run_capped
from support.lsp_client import ANSWER, PATIENCE_SECONDS

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the caps need a POSIX shell")
in_module_loop = pytest.mark.asyncio(loop_scope="module")
URI = "file:///a.py"
PLACE = {"textDocument": {"uri": URI}, "position": {"line": 0, "character": 99}}


def body_of(method, params, **fields):
    return json.dumps({"jsonrpc": "2.0", **fields, "method": method, "params": params}).encode()


def framed(body, header=b"Content-Length: %d\r\n\r\n"):
    return header % len(body) + body


class Wire:
    def __init__(self, process):
        self.process, self.write = process, process.stdin.write
        self.told = []

    def notify(self, method, params):
        self.write(framed(body_of(method, params)))

    def open(self, text):
        document = {"uri": URI, "languageId": "python", "version": 0, "text": text}
        self.notify("textDocument/didOpen", {"textDocument": document})

    def change(self, text, start=None, end=None, version=1):
        ends = {"start": {"line": 0, "character": start}, "end": {"line": 0, "character": end}}
        changes = [{"text": text} | ({} if start is None else {"range": ends})]
        document = {"uri": URI, "version": version}
        self.notify("textDocument/didChange", {"textDocument": document, "contentChanges": changes})

    async def until(self, is_wanted):
        async with asyncio.timeout(PATIENCE_SECONDS):
            while True:
                header = await self.process.stdout.readuntil(b"\r\n\r\n")
                message = json.loads(await self.process.stdout.readexactly(int(header.split()[1])))
                if message.get("method") == "foretype/status":
                    self.told.append(message["params"]["message"])
                if is_wanted(message):
                    return message

    async def reply(self, request):
        return await self.until(lambda message: message.get("id") == request)

    async def suggestion(self):
        params = {**PLACE, "context": {"triggerKind": 1}}
        self.write(framed(body_of("textDocument/inlineCompletion", params, id="next")))
        return "".join(item["insertText"] for item in (await self.reply("next"))["result"])


async def started(*command, env=None):
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
    wire = Wire(await asyncio.create_subprocess_exec(*command, **pipes, env=env))
    wire.write(framed(body_of("initialize", {"capabilities": {}}, id=0)))
    wire.notify("initialized", {})
    return wire


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def server(tmp_path_factory):
    record = tmp_path_factory.mktemp("limits") / "record.jsonl"
    env = {**os.environ, "SCRIPT_RECORD": str(record), "MALLOC_ARENA_MAX": "2"}
    wire = await started(*CAPPED, sys.executable, scripted.__file__, env=env)
    wire.record = record
    await wire.until(lambda message: message.get("params", {}).get("state") == "ready")
    yield wire
    wire.process.stdin.close()
    await wire.process.wait()


@pytest_asyncio.fixture(loop_scope="module")
async def wire(server):
    server.told.clear()
    yield server
    server.open("x = ")
    assert await server.suggestion() == ANSWER


def usage(params):
    return b'{"jsonrpc":"2.0","id":7,"method":"foretype/usage","params":%b}' % params


@in_module_loop
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"Content-Length: 99999999999\r\n\r\n" + usage(b"{}"), "limit of 64 MiB"),
        (
            lambda: framed(
                usage(b"{}"), b"X: " + b"a" * 70_000 + b"\r\nContent-Length: %d\r\n\r\n"
            ),
            "limit of 8 KiB",
        ),
        (lambda: framed(usage(b"[" * 100_000 + b"]" * 100_000)), "limit of 100"),
        (lambda: framed(usage(b"[" * 101 + b"]" * 101)), "limit of 100"),
        (lambda: framed(usage(b"[" + b"[]," * 20_000_000 + b"0]")), "limit of 4 MiB"),
        (lambda: framed(usage(b"{no")), "not JSON"),
        (lambda: b"Content-Length: 900\r\n\r\n" + usage(b"{}") + framed(b"{}"), "shorter than"),
    ],
)
async def test_a_request_past_a_limit_is_refused(wire, make, cause):
    wire.write(make())
    assert cause in (await wire.reply(7))["error"]["message"]


@in_module_loop
async def test_a_huge_document_is_refused_without_being_held(wire):
    wire.open("x = ")
    start = b'{"jsonrpc":"2.0","params":{"contentChanges":[{"text":"'
    end = b'"}],"textDocument":{"uri":"%b"}},"method":"textDocument/didChange"}' % URI.encode()
    wire.write(b"Content-Length: %d\r\n\r\n%b" % (len(start + end) + 1600 * 2**20, start))
    for _ in range(1600):
        wire.write(b"a" * 2**20)
        await wire.process.stdin.drain()
    wire.write(end)
    assert await wire.suggestion() == ""
    assert "limit of 64 MiB" in wire.told[-1] and "out of step" in wire.told[-1]


@in_module_loop
async def test_a_document_too_large_for_suggestions_says_so(wire):
    wire.open("x = [1, 2]\n" * 1_500_000)
    assert await wire.suggestion() == ""
    assert "limit is 16,000,000" in wire.told[-1]


@in_module_loop
async def test_an_odd_change_is_applied_or_marks_the_document(wire):
    wire.open("old = ")
    wire.change("new = ", 0, 2**53, version=None)
    assert await wire.suggestion() == ANSWER
    assert '"prefix": "new = "' in wire.record.read_text()
    wire.change("a", -1, -1)
    assert await wire.suggestion() == ""
    assert "out of step" in wire.told[-1]
    wire.change("whole = ")
    assert await wire.suggestion() == ANSWER


@in_module_loop
@pytest.mark.parametrize(
    ("length", "text"),
    [(b"-1", "a"), (b"9", "a" * 20_000), (b"%d", None)],
    ids=["negative", "short", "null"],
)
async def test_a_change_in_a_bad_frame_marks_the_document(wire, length, text):
    wire.open("old = ")
    params = {"textDocument": {"uri": URI, "version": 1}, "contentChanges": [{"text": text}]}
    body = body_of("textDocument/didChange", params)
    wire.write(b"Content-Length: %b\r\n\r\n%b" % (length.replace(b"%d", b"%d" % len(body)), body))
    assert await wire.suggestion() == ""
    assert "out of step" in wire.told[-1]


@in_module_loop
async def test_odd_requests_are_answered(wire):
    wire.write(framed(usage(b"{}"), b"content-type: a\r\ncontent-length:%d\r\n\r\n"))
    assert "result" in await wire.reply(7)
    wire.write(framed(body_of("foretype/cursor", PLACE, id=8)))
    assert (await wire.reply(8))["result"] is None


def test_messages_are_the_same_however_the_bytes_arrive():
    rng = random.Random(0)
    sent = [{"id": n, "text": "Content-Length: 2\r\n\r\n{}é" * rng.randrange(9)} for n in range(50)]
    data = b"".join(framed(json.dumps(it, indent=rng.choice([None, 1])).encode()) for it in sent)
    for size in (1, 7, 100, len(data)):
        parts = (data[at : at + size] for at in range(0, len(data), size))
        assert list(messages(lambda parts=parts: next(parts, b""))) == sent


async def test_the_server_exits_while_the_hub_is_silent():
    with socket.create_server(("127.0.0.1", 0)) as hub:
        address = f"http://127.0.0.1:{hub.getsockname()[1]}"
        waits = dict.fromkeys(("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"), "600")
        flags = f"--backend=llamacpp+{address}", "--model=owner/name"
        env = {**os.environ, **waits, "HF_ENDPOINT": address, "NO_PROXY": "127.0.0.1"}
        wire = await started(sys.executable, "-m", "foretype_lsp", "serve", *flags, env=env)
        hub.settimeout(PATIENCE_SECONDS)
        with (await asyncio.to_thread(hub.accept))[0]:
            wire.process.stdin.close()
            async with asyncio.timeout(8):  # the hub's client would wait longer
                await wire.process.communicate()


@pytest.mark.parametrize(
    ("kind", "cause"), [("huge", "64 MiB"), ("zero", "device"), ("fifo", "pipe")]
)
def test_a_command_refuses_a_file_with_no_end(tmp_path, kind, cause):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "zero").symlink_to("/dev/zero")
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(2**32)
    named = {**os.environ, "FORETYPE_CONFIG": str(tmp_path / kind)}
    [line] = run_capped("-m", "foretype_lsp", "complete", tmp_path / kind).stderr.splitlines()
    assert cause in line
    [line] = run_capped("-m", "foretype_lsp", "complete", __file__, env=named).stderr.splitlines()
    assert cause.replace("64", "1") in line
