"""A server in trouble gives a status that names the cause, and is used again once it is well."""

import asyncio
import json
from contextlib import suppress
from dataclasses import replace

import httpx
import pytest

from foretype_inference.api import ForetypeError
from foretype_inference.backends.servers import backend as supervision
from foretype_inference.backends.servers import link
from foretype_instruments.bench.team.mosquitto import free_port
from support.lsp_client import until
from support.model_servers import llama_server, only_llama
from support.served_model import REQUEST, ask

pytestmark = pytest.mark.usefixtures("hasty")

QUOTE = "cannot handle: total = a + b"  # a server's words may quote the prompt
LOADING = {"error": {"code": 503, "message": "Loading model", "type": "unavailable_error"}}


def replying(status, body):
    return lambda call: call.reply(status, body)


def streaming(event):
    return lambda call: call.stream([f"data: {json.dumps(event)}\n\n".encode()])


def breaking_off(call):
    def chunks():
        yield b"\n"
        raise ConnectionError

    call.stream(chunks())


FAULTS = {
    "full or unavailable (HTTP 503)": replying(503, {"error": "server busy, please try again."}),
    "full or unavailable (HTTP 429)": replying(429, b"Too Many Requests"),
    "down or slow behind its gateway": replying(502, b"<html>Bad Gateway</html>"),
    "too little memory": replying(500, {"error": "model requires more system memory"}),
    "wants an API key": replying(401, {"error": "Unauthorized"}),
    "failed (HTTP 500)": streaming({"error": {"code": 500, "message": QUOTE}}),
    "does not answer as llama.cpp does": streaming({"something": "else"}),
    "gave no completion": replying(200, b"<html>Sign in</html>"),
    "broke off": breaking_off,
    "refused the request (HTTP 400)": replying(400, {"error": QUOTE}),
}


@only_llama
@pytest.mark.parametrize("words", FAULTS)
async def test_a_fault_is_named_and_passes(gateway, connect, words):
    backend = connect(gateway.url)
    expected = await ask(backend)
    gateway.writing_fault = FAULTS[words]
    with pytest.raises(ForetypeError) as raised:
        await ask(backend)
    await backend.shows("error", words)
    assert words in str(raised.value) and "a + b" not in str(raised.value)
    gateway.writing_fault = None
    await backend.shows("ready")
    assert (await ask(backend)).text == expected.text


@only_llama
async def test_a_request_waits_for_a_server_that_is_loading(gateway, connect):
    gateway.fault = replying(503, LOADING)
    backend = connect(gateway.url)
    answer = asyncio.create_task(ask(backend))
    await backend.shows("loading", "is loading its model")
    gateway.fault = None
    assert (await answer).text
    assert "error" not in [state.state for state in backend.states]


async def test_a_real_server_that_starts_late_dies_and_comes_back_smaller(
    connect, gguf, tmp_path, monkeypatch
):
    monkeypatch.setattr(supervision, "WATCH_SECONDS", 0.1)
    port = free_port()
    backend = connect(f"llamacpp+http://127.0.0.1:{port}", token_budget=1024)
    with pytest.raises(ForetypeError, match=rf"Cannot reach llama.cpp at 127.0.0.1:{port}: it is"):
        await backend.ready()
    for context, budget in ((2048, 1024), (512, 384)):
        server = llama_server(tmp_path, gguf, "-c", context, port=port)
        await asyncio.to_thread(server.__enter__)
        try:
            await backend.shows("ready")
            assert (await backend.ready()).token_budget == budget
            assert (await ask(backend, replace(REQUEST, prefix="x = 1\n" * 500))).text
        finally:
            server.__exit__(None, None, None)
        await backend.shows("error", "it is down")  # with no request to find it out


@only_llama
async def test_retries_back_off_and_requests_add_none(gateway, connect, monkeypatch):
    monkeypatch.setattr(supervision, "LONGEST_DELAY", 0.16)
    waits, sleep = [], asyncio.sleep

    def noting(seconds):
        if asyncio.current_task() is backend._supervisor and seconds:
            waits.append(seconds)
        return sleep(seconds)

    gateway.fault = replying(503, {})
    backend = connect(gateway.url)
    monkeypatch.setattr(asyncio, "sleep", noting)
    while len(waits) < 6:
        with pytest.raises(ForetypeError, match="full"):
            await ask(backend)
        await sleep(0.002)
    assert len(gateway.paths) == len(waits)
    for wait, most in zip(waits, (0.02, 0.04, 0.08, 0.16, 0.16, 0.16), strict=True):
        assert 0.75 * most <= wait <= most


async def give_up(backend, request=REQUEST):
    with suppress(TimeoutError):
        await asyncio.wait_for(ask(backend, request), 0.05)


async def test_many_short_waits_show_a_slow_server(gateway, connect, monkeypatch):
    """As with quick typing or a short deadline, where no one request waits long."""
    monkeypatch.setattr(supervision, "DOUBT_SECONDS", 0.3)
    backend, request = connect(gateway.url), replace(REQUEST, heal=False)
    await backend.ready()
    monkeypatch.setattr(supervision, "SLOW_SECONDS", 0.1)
    gateway.bodies.clear()
    gateway.flowing.clear()
    for _ in range(30):
        if backend.states[-1].state == "ready":
            await give_up(backend, request)
    await backend.shows("loading", "slow, full or loading")
    gateway.flowing.set()
    await backend.shows("ready")
    # The check sent the same prompt, and so left it in the server's cache.
    assert len(set(map(str, gateway.prompts))) == 1


@only_llama
async def test_a_server_that_never_answers(gateway, connect, monkeypatch):
    backend = connect(gateway.url)
    await backend.ready()
    monkeypatch.setattr(link, "PATIENCE_SECONDS", 0.5)
    gateway.flowing.clear()
    with pytest.raises(ForetypeError, match=r"too slow or full: it gave no answer in 0\.5 s"):
        await ask(backend)
    await backend.shows("error", "too slow or full")


@only_llama
async def test_a_real_server_whose_one_slot_is_taken(served, connect, monkeypatch):
    monkeypatch.setattr(supervision, "DOUBT_SECONDS", 0.01)
    backend = connect(served.url)
    await backend.ready()
    monkeypatch.setattr(supervision, "SLOW_SECONDS", 0.1)
    endless = {"prompt": "x", "stream": True, "ignore_eos": True, "top_k": 1}
    route = f"http://127.0.0.1:{served.port}/completion"
    async with (
        httpx.AsyncClient(trust_env=False, timeout=60) as other,
        other.stream("POST", route, json=endless) as response,
    ):
        lines = response.aiter_lines()
        await anext(lines)
        await give_up(backend)
        await backend.shows("loading", "slow, full or loading")
    await backend.shows("ready")


async def test_a_model_that_goes_is_noticed_between_requests(gateway, connect, monkeypatch):
    monkeypatch.setattr(supervision, "WATCH_SECONDS", 0.02)
    backend = connect(gateway.url)
    await backend.ready()
    prompts, calls = len(gateway.prompts), len(gateway.paths)
    await until(lambda: len(gateway.paths) > calls + 2)
    assert len(gateway.prompts) == prompts  # looking does not keep the model awake
    gateway.fault = replying(200, {"data": [], "models": []})
    await backend.shows("error", "has no model")
