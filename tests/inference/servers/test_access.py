"""Addresses, models' names, TLS and API keys."""

import logging
from dataclasses import replace

import pytest

from foretype_inference.api import ForetypeError
from foretype_inference.backends.credentials import Credentials
from foretype_inference.backends.servers.address import ServerAddress
from support.checkpoints import save_checkpoint, tiny_model
from support.gateway import Gateway, self_signed
from support.model_servers import NAME, llama_server, only_llama, only_ollama
from support.served_model import MARKERS, MERGES, ask
from support.tokenizers import byte_tokenizer

KEY, WRONG_KEY = "sk-hunter2-right", "sk-hunter2-wrong"


async def refusal(backend):
    with pytest.raises(ForetypeError) as raised:
        await backend.ready()
    await backend.shows("error", str(raised.value))
    return str(raised.value)


@pytest.mark.parametrize(
    ("url", "base", "model"),
    [
        ("vllm+http://gpu:8000", "http://gpu:8000", ""),
        ("vllm+https://gpu/v1/", "https://gpu", ""),
        ("vllm+http://gpu/Qwen/Qwen2.5-Coder-7B", "http://gpu", "Qwen/Qwen2.5-Coder-7B"),
        ("llamacpp+https://gpu/team/llm/v1/my%20coder", "https://gpu/team/llm", "my coder"),
        ("ollama+http://[::1]:11434/coder:1.5b-base", "http://[::1]:11434", "coder:1.5b-base"),
    ],
)
def test_a_url_may_hold_a_prefix_and_a_model(url, base, model):
    assert (ServerAddress.of(url).base, ServerAddress.of(url).model) == (base, model)


async def test_through_a_gateway_with_tls_a_key_and_a_prefix(
    served, connect, hasty, tmp_path, caplog
):
    caplog.set_level(logging.DEBUG)
    tls = self_signed(tmp_path)
    with Gateway(served, KEY, tls, "/team").running() as gateway:
        backend = connect(f"{gateway.url}/team/v1/{NAME}", Credentials(api_key=KEY))
        assert "is not trusted" in await refusal(backend)
        assert not gateway.paths

        backend.credentials = Credentials(ca_file=tls[0])
        await backend.shows("error", "wants an API key")
        backend.credentials = replace(backend.credentials, api_key=WRONG_KEY)
        await backend.shows("error", "refused the API key")
        backend.credentials = replace(backend.credentials, api_key=f"{KEY}\r\n")
        await backend.shows("ready")
        assert (await ask(backend)).text == (await ask(connect(served.url))).text != ""
    assert all(path.startswith("/team/") for path in gateway.paths)
    assert "HTTP Request" in caplog.text
    assert "hunter2" not in caplog.text + repr(backend.states)


async def test_llama_servers_own_tls_and_key(connect, gguf, tmp_path):
    certificate, key = self_signed(tmp_path)
    flags = "--ssl-cert-file", certificate, "--ssl-key-file", key, "--api-key", KEY
    with llama_server(tmp_path, gguf, *flags) as served:
        url = served.url.replace("+http", "+https")
        wrong, right = (Credentials(api_key=k, ca_file=certificate) for k in (WRONG_KEY, KEY))
        assert "refused the API key" in await refusal(connect(url, wrong))
        assert (await ask(connect(url, right))).text
        assert "use https" in await refusal(connect(served.url, right))


@only_llama
async def test_a_trusted_certificate_for_another_name_is_refused(served, connect, tmp_path):
    tls = self_signed(tmp_path, "DNS:other.example")
    with Gateway(served, KEY, tls).running() as gateway:
        backend = connect(gateway.url, Credentials(api_key=KEY, ca_file=tls[0]))
        assert "mismatch" in await refusal(backend)
    assert not gateway.paths


@only_llama
async def test_https_to_a_plain_server(served, connect):
    assert "does not speak TLS" in await refusal(connect(served.url.replace("+http", "+https")))


@only_llama
async def test_a_key_that_cannot_be_sent_is_not_quoted(served, connect):
    message = await refusal(connect(served.url, Credentials(api_key="hunter2\nHost: x")))
    assert "HTTP cannot carry" in message and "hunter2" not in message


@only_llama
async def test_nothing_goes_to_a_proxy_or_follows_a_redirect(served, gateway, connect, monkeypatch):
    with Gateway(served).running() as other:
        elsewhere = f"http://127.0.0.1:{other.server_port}"
        monkeypatch.setenv("http_proxy", elsewhere)
        monkeypatch.setenv("no_proxy", "")
        gateway.writing_fault = lambda call: call.reply(307, {}, Location=elsewhere + call.path)
        assert "redirects elsewhere" in await refusal(connect(gateway.url))
    assert gateway.prompts and not other.paths


@only_ollama
async def test_ollama_refusing_a_gateways_host_name_is_not_put_down_to_the_key(gateway, connect):
    gateway.headers = {"Host": "gpu.example"}
    assert "must send localhost as the Host" in await refusal(connect(gateway.url))


@only_ollama
async def test_a_model_that_ollama_would_run_on_another_host_is_not_used(gateway, connect):
    listed = {"models": [{"name": "big:cloud", "remote_host": "https://cloud.example"}]}
    gateway.fault = lambda call: call.reply(200, listed)
    assert "has no model" in await refusal(connect(f"{gateway.url}/big:cloud"))
    assert not gateway.prompts


async def test_a_model_that_the_server_lacks_lists_those_that_it_has(served, connect):
    message = await refusal(connect(f"{served.url}/other"))
    assert f"has no model other; end the backend's URL with one of: {NAME}" in message


@pytest.mark.parametrize("served", ["llamacpp", "ollama", "vllm"], indirect=True)
async def test_another_models_tokenizer_is_noticed(served, connect, tmp_path):
    tokenizer = byte_tokenizer(MARKERS, [("x", "y"), *MERGES])
    folder = save_checkpoint(tiny_model(vocab_size=tokenizer.get_vocab_size()), tmp_path, tokenizer)
    message = await refusal(connect(served.url, model=str(folder)))
    assert "set model to the model that the server runs" in message


@only_llama
async def test_the_model_must_be_named(served, connect):
    assert "needs the setting model" in await refusal(connect(served.url, model="auto"))


async def test_the_wrong_kind_of_server(served, connect):
    other = "llamacpp" if served.kind == "ollama" else "ollama"
    assert "check the URL" in await refusal(connect(replace(served, kind=other).url))


@pytest.mark.parametrize("host", ["127.0.0.1:99999", "127.0.0.1:port", "[::1"])
async def test_a_bad_host_or_port(connect, host):
    assert await refusal(connect(f"vllm+http://{host}")) == f"{host} is not a valid host and port."
