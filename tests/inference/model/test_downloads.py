"""Downloads that break off, are answered by somebody else, or fail."""

import hashlib
import random
import socket
import ssl
import sys
import threading

import pytest
from filelock import FileLock
from huggingface_hub import close_session, constants, hf_hub_download

from foretype_inference.api import ForetypeError
from foretype_inference.model import transfer
from foretype_inference.model.hub import locate_tokenizer
from foretype_inference.model.hub_failures import HubUnreachableError, plain_errors
from support.mock_hub import MODEL, PAGE, SMALL, WEIGHTS, MockHub, hub_in_use, locate

NAME, STEP = "model.safetensors", 2**17
LARGE = WEIGHTS + random.Random(0).randbytes(8 * STEP)
ETAG = hashlib.sha256(LARGE).hexdigest()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with hub_in_use(tmp_path, monkeypatch) as server:
        server.models["a/b"] = {**SMALL, NAME: LARGE}
        yield server


@pytest.fixture
def part(hub, tmp_path):
    """What a download leaves when the network goes down."""
    hub.cuts[NAME] = [STEP, 0, 0, 0]
    with pytest.raises(ForetypeError, match="connection to the hub broke"):
        locate("a/b")
    hub.starts.clear()
    [part] = tmp_path.rglob("*.incomplete")
    return part


def assert_whole(tmp_path):
    assert (locate("a/b").path / NAME).read_bytes() == LARGE
    assert not [*tmp_path.rglob("*.incomplete"), *tmp_path.rglob("*.partial")]


def test_a_download_goes_on_by_itself_while_it_gains(hub, tmp_path):
    hub.cuts[NAME] = [STEP] * 5
    assert_whole(tmp_path)
    assert [start for name, start in hub.starts if name == NAME] == [n * STEP for n in range(6)]


def test_the_next_start_resumes_and_clears_what_the_hubs_client_left(hub, part, tmp_path):
    part.with_suffix(".0badf00d.incomplete").write_bytes(LARGE[:99])
    assert_whole(tmp_path)
    assert hub.starts == [(NAME, STEP)]


def test_a_download_that_the_user_stops_is_resumed(hub, tmp_path):
    def stop(state):
        if (state.fraction or 0) > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        locate("a/b", report=stop)
    assert_whole(tmp_path)
    assert hub.starts[-1][1] > len(LARGE) / 2


@pytest.mark.parametrize("fault", ["no ranges", "wrong bytes", "too long"])
def test_a_part_that_cannot_be_used_is_started_again(hub, part, tmp_path, fault):
    if fault == "no ranges":
        hub.serves_ranges = False
    else:
        part.write_bytes(bytes(STEP if fault == "wrong bytes" else 9 * STEP))
    assert_whole(tmp_path)


def test_a_page_in_place_of_the_rest_costs_nothing(hub, part):
    hub.swapped[NAME] = PAGE
    with pytest.raises(ForetypeError, match="web page"):
        locate("a/b")
    assert part.read_bytes() == LARGE[:STEP]


def test_a_file_that_arrives_changed_is_not_kept(hub, tmp_path):
    hub.swapped[NAME] = LARGE[:-4] + bytes(4)
    with pytest.raises(ForetypeError, match="arrived damaged"):
        locate("a/b")
    hub.swapped.clear()
    assert_whole(tmp_path)


def test_another_programs_download_is_awaited_but_not_for_ever(hub, part, tmp_path, monkeypatch):
    lock = FileLock(tmp_path / f"hub/.locks/models--a--b/{ETAG}.lock", thread_local=False)
    lock.acquire()
    with monkeypatch.context() as patch, pytest.raises(ForetypeError, match="has stalled"):
        patch.setattr(transfer, "_STALLED_SECONDS", 0.05)
        locate("a/b")
    threading.Timer(0.1, lock.release).start()
    assert_whole(tmp_path)


def test_the_cache_is_shared_with_the_hubs_client_both_ways(hub):
    theirs = hf_hub_download("a/b", NAME)
    folder = locate("a/b").path
    assert (folder / NAME).samefile(theirs) and hub.fetched().count(NAME) == 1
    found = hf_hub_download("a/b", "config.json", local_files_only=True)
    assert (folder / "config.json").samefile(found)


def test_the_token_does_not_follow_a_redirect_to_another_server(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", False)
    monkeypatch.setenv("HF_TOKEN", "made-up")
    with MockHub().running() as hub.storage:
        hub.storage.models, hub.storage.cuts[NAME] = hub.models, [STEP]
        assert_whole(tmp_path)
    assert (hub.tokens, hub.storage.tokens) == ({"Bearer made-up"}, {None})
    assert hub.storage.starts[-1] == (NAME, STEP)


@pytest.mark.parametrize("name", [*MODEL, "tokenizer_config.json"])
@pytest.mark.parametrize("fault", ["served", "served with its own size", "cached"])
def test_a_web_page_is_never_taken_for_a_file(hub, name, fault):
    right = hub.models["a/b"] = MODEL | {"tokenizer_config.json": b"{ }"}
    if fault == "cached":
        (locate("a/b").path / name).write_bytes(PAGE)
    else:
        if fault == "served":
            hub.swapped[name] = PAGE
        else:
            hub.models["a/b"] = right | {name: PAGE}
        with pytest.raises(HubUnreachableError, match=f"web page .* in place of {name}"):
            locate("a/b")
        hub.swapped, hub.models["a/b"] = {}, right
    assert {file.name: file.read_bytes() for file in locate("a/b").path.iterdir()} == right


def test_a_cached_page_is_replaced_in_a_gguf_file_and_a_servers_tokenizer(hub):
    hub.models["a/b"]["b-Q8_0.gguf"] = b"GGUF"
    for find, right in [
        (lambda: locate("a/b:Q8_0").path, b"GGUF"),
        (lambda: locate_tokenizer("a/b", print).path / "tokenizer.json", b"{}"),
    ]:
        find().write_bytes(PAGE)
        assert find().read_bytes() == right
    assert NAME not in hub.fetched()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("offline", "HF_HUB_OFFLINE"),
        ("socks", "needs the package socksio"),
        ("proxy", r"your proxy refused the connection \(501"),
        ("portal", "web page"),
        ("disk", "Cannot save a/b in the Hugging Face cache: Not a directory"),
    ],
)
def test_a_failure_names_its_cause(hub, tmp_path, monkeypatch, request, fault, cause):
    close_session()  # which read the proxy's variables
    request.addfinalizer(close_session)
    monkeypatch.setenv("no_proxy", "")
    proxy = f"ann:made-up@127.0.0.1:{hub.server_port}"
    match fault:
        case "offline":
            monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        case "socks":
            monkeypatch.setitem(sys.modules, "socksio", None)
            monkeypatch.setenv("all_proxy", f"socks5://{proxy}")
        case "proxy":
            monkeypatch.setattr(constants, "ENDPOINT", hub.url.replace("http", "https"))
            monkeypatch.setenv("https_proxy", f"http://{proxy}")
        case "portal":
            hub.portal = True
        case "disk":
            (tmp_path / "hub").touch()
    with pytest.raises(ForetypeError, match=cause) as raised:
        locate("a/b")
    assert not any(part in str(raised.value) for part in ("\n", "made-up", "cannot be reached"))


@pytest.mark.parametrize(
    ("origin", "cause"),
    [
        (ssl.SSLCertVerificationError(1, "self-signed"), "certificate is not trusted"),
        (socket.gaierror(-2, "unknown"), "cannot be looked up"),
        (None, r"RuntimeError: No route by http://proxy/a\)\.$"),
    ],
)
def test_a_rarer_failure_is_told_in_one_line_with_no_secret(origin, cause):
    with pytest.raises(HubUnreachableError, match=cause), plain_errors("a/b"):
        raise RuntimeError("No route by http://ann:made-up@proxy/a?key=1\nMore") from origin
