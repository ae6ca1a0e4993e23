"""Which host is shown a credential, and over what."""

import os

import pytest

from foretype_inference.api import ForetypeError
from foretype_inference.backends.credentials import Credentials, read_credentials

GPU, OTHER = "vllm+https://gpu.example/v1/name", "vllm+https://other.example"


@pytest.fixture
def save(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("FORETYPE_MQTT", "FORETYPE_API"))]:
        monkeypatch.delenv(name)

    def save(text, mode=0o600):
        (tmp_path / "credentials.toml").write_text(text)
        (tmp_path / "credentials.toml").chmod(mode)
        return lambda url: read_credentials(tmp_path, url)

    return save


def test_a_first_version_file_belongs_to_the_hosts_that_it_is_first_used_with(save, tmp_path):
    text = 'username = "ann"\npassword = "pw"\napi-key = "key"\nca-file = "a.crt"\n'
    read, authority = save(text), tmp_path / "a.crt"
    for _ in range(2):
        assert read(GPU) == Credentials(api_key="key", ca_file=authority)
        assert read("mqtts://broker.example") == Credentials("ann", "pw", ca_file=authority)
        for url in (OTHER, "vllm+https://localhost", "mqtts://gpu.example"):
            assert read(url) == Credentials(ca_file=authority)
    assert (tmp_path / "credentials.toml").read_text() == text
    assert save('api-key = "new"')(OTHER).api_key == "new"


def test_each_host_gets_its_own_table(save):
    read = save('["GPU.example"]\napi-key = "a"\n["gpu.example:8443"]\napi-key = "b"\n')
    urls = GPU, "vllm+https://gpu.example:8443", OTHER, "vllm+https://gpu.example.org"
    assert [read(url).api_key for url in urls] == ["a", "b", None, None]


@pytest.mark.parametrize("scheme", ["mqtt", "ollama+http"])
def test_plain_text_needs_loopback_or_the_hosts_name(save, monkeypatch, scheme):
    def secret(host):
        found = read(f"{scheme}://{host}")
        return found.password or found.api_key

    stored = 'password = "s"\napi-key = "s"\n'
    read = save(stored)
    for host in ("gpu.example", "localhost.example", "127.0.0.1.example", "192.0.2.1"):
        with pytest.raises(ForetypeError, match="plain text"):
            secret(host)
    read = save(stored + '["gpu.example"]\nallow-plain-text = true\n')
    assert secret("gpu.example") == "s"  # a refusal gave it to no host
    assert secret("other.example") is None
    assert read(f"{scheme}s://gpu.example") == read(f"{scheme}://gpu.example")

    monkeypatch.setenv("FORETYPE_API_KEY", "given")
    monkeypatch.setenv("FORETYPE_MQTT_PASSWORD", "given")
    assert {secret(host) for host in ("localhost", "127.0.0.2:1", "[::1]:1")} == {"given"}
    with pytest.raises(ForetypeError, match="plain text"):
        secret("other.example")
    monkeypatch.setenv("FORETYPE_PLAIN_TEXT_HOSTS", "a.example, other.example")
    assert secret("other.example") == "given"


@pytest.mark.skipif(os.name != "posix", reason="Windows has no modes")
def test_a_secret_that_others_can_read_is_refused(save):
    with pytest.raises(ForetypeError, match=r"chmod 600 .*credentials\.toml"):
        save('["gpu.example"]\napi-key = "key"', 0o644)(GPU)
    assert save('ca-file = "a.crt"', 0o644)(GPU).ca_file


@pytest.mark.parametrize(
    "text",
    [
        '[gpu.example]\napi-key = "canary"',
        "api-key = canary",
        'canary = "a"',
        '["https://gpu.example"]',
        "a = " + "[" * 5000,
    ],
)
def test_a_bad_file_is_not_quoted(save, text):
    with pytest.raises(ForetypeError, match=r"credentials\.toml") as raised:
        save(text)(GPU)
    assert "canary" not in str(raised.value)
