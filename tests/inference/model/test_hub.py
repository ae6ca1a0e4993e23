import json
import os
import subprocess
import sys
import threading

import pytest
from huggingface_hub import constants

from foretype_inference.api import ForetypeError
from foretype_inference.hosts import Host
from foretype_inference.model import refusals
from foretype_inference.model.presets import CPU_DEFAULT, FALLBACKS, GPU_DEFAULT, PRESETS
from foretype_lsp.progress import LoadingBar
from support.mock_hub import MODEL, SMALL, WEIGHTS, hub_in_use, locate
from support.ollama_stores import add_to_store

DEFAULT_ID, FALLBACK_ID = PRESETS[CPU_DEFAULT].hub_id, PRESETS[FALLBACKS[0]].hub_id


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with hub_in_use(tmp_path, monkeypatch) as server:
        yield server


def unplug(hub):
    hub.shutdown()
    hub.server_close()


@pytest.mark.parametrize(("is_loopback", "sent"), [(True, {"Bearer made-up"}), (False, set())])
def test_the_token_does_not_cross_a_network_in_plain_text(hub, monkeypatch, is_loopback, sent):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", False)
    monkeypatch.setattr(Host, "_is_loopback", is_loopback)
    monkeypatch.setenv("HF_TOKEN", "made-up")
    hub.models["owner/name"] = MODEL
    locate("owner/name")
    assert hub.tokens - {None} == sent


def test_fetches_only_what_the_engine_reads_and_config_first(hub):
    shards = {"a": "model-1.safetensors", "b": "model-2.safetensors", "c": "model-2.safetensors"}
    needed = {
        **SMALL,
        "tokenizer_config.json": b"{ }",
        "model.safetensors.index.json": json.dumps({"weight_map": shards}).encode(),
        "model-1.safetensors": WEIGHTS + b"1",
        "model-2.safetensors": WEIGHTS + b"2",
    }
    extras = ["consolidated.safetensors", "onnx/model.safetensors", "pytorch_model.bin", "code.py"]
    hub.models["a/b"] = needed | dict.fromkeys(extras, b"x")
    located = locate("a/b")
    assert {file.name: file.read_bytes() for file in located.path.iterdir()} == needed
    assert hub.fetched()[0] == "config.json"
    assert (located.name, located.format) == ("a/b", None)


def test_reports_the_size_before_the_weights_and_then_progress(hub):
    hub.models["a/b"] = {**SMALL, "model.safetensors": WEIGHTS + bytes(25_000_000)}
    seen = []
    locate("a/b", report=lambda state: seen.append((state, hub.fetched())))
    steps = [(state, fetched) for state, fetched in seen if state.fraction is not None]
    assert "25 MB" in steps[0][0].message
    assert steps[0][1] == ["config.json"]
    fractions = [state.fraction for state, _ in steps]
    assert fractions == sorted(set(fractions))
    assert (fractions[0], fractions[-1]) == (0, 1)
    assert len(fractions) > 2


@pytest.mark.parametrize("terminal", [False, True])
def test_a_command_shows_the_size_before_the_download_starts(hub, capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    hub.models["a/b"] = {**SMALL, "model.safetensors": WEIGHTS + bytes(2_000_000)}
    bar, early = LoadingBar(), []

    def report(state):
        bar(state)
        if hub.fetched() == ["config.json"]:
            early.append(capsys.readouterr().err)

    locate("a/b", report=report)
    bar.close()
    assert "Downloading a/b (2 MB)" in "".join(early)


def test_gpt2_needs_no_owner(hub):
    hub.models["openai-community/gpt2"] = MODEL
    assert (locate("gpt2").path / "model.safetensors").read_bytes() == WEIGHTS


def test_a_downloaded_model_needs_no_network_and_a_partial_one_is_finished(hub):
    hub.models["a/b"] = MODEL
    first = locate("a/b")
    hub.requests.clear()
    checked = []
    assert locate("a/b", check_fits=checked.append) == first
    assert (hub.requests, checked) == ([], [{"hidden_size": 8}])
    (first.path / "model.safetensors").unlink()
    assert (locate("a/b").path / "model.safetensors").read_bytes() == WEIGHTS


def test_a_model_too_big_for_memory_is_refused_before_its_weights(hub):
    def refuse(config):
        raise ForetypeError("Too big.")

    hub.models[DEFAULT_ID] = MODEL
    with pytest.raises(ForetypeError, match="Too big"):
        locate("auto", check_fits=refuse)
    assert hub.fetched() == ["config.json"]


def test_a_model_too_big_for_the_disk_is_refused_before_its_weights(hub):
    hub.models["a/b"] = MODEL
    hub.claimed_sizes["model.safetensors"] = 10**18
    with pytest.raises(ForetypeError, match=r"needs 1,000,000,000.0 GB but its disk has"):
        locate("a/b")
    assert hub.fetched() == ["config.json"]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("a/unknown", "no model of that name"),
        ("a/gated", "is gated"),
        ("a/pickled", "only safetensors"),
        ("a/damaged", "config.json is damaged"),
        ("a/escaping", "index.json is damaged"),
        ("a/busy", "HTTP 503"),
        (CPU_DEFAULT, "HTTP 403"),
        ("smolm2", "or a preset .smollm2-135m"),
        ("./no/such/folder", "not a folder"),
        ("~nobody-here/model", "not a folder"),
        ("", "not a folder"),
        ("a/b/c", "not a folder"),
        ("a--b/c", "not a folder"),
        ("a/b:", "not a folder"),
        pytest.param("x" * 999, "not a folder", id="overlong"),
        ("models/absent.gguf", "There is no file models/absent.gguf"),
    ],
)
def test_a_refusal_is_one_sentence_and_a_named_model_never_falls_back(hub, model, cause):
    index = json.dumps({"weight_map": {"a": "../model.safetensors"}}).encode()
    hub.models = {
        FALLBACK_ID: MODEL,
        "a/gated": MODEL,
        "a/pickled": {**SMALL, "pytorch_model.bin": b"x"},
        "a/damaged": {**MODEL, "config.json": b'{"a": [1'},
        "a/escaping": {**SMALL, "model.safetensors.index.json": index},
    }
    hub.gated.add("a/gated")
    hub.statuses = {"a/busy": 503, DEFAULT_ID: 403}
    with pytest.raises(ForetypeError, match=cause) as raised:
        locate(model)
    assert "\n" not in str(raised.value)


def test_offline_says_so(hub):
    unplug(hub)
    with pytest.raises(ForetypeError, match="not downloaded yet, and the hub cannot be reached"):
        locate("auto")


@pytest.mark.parametrize(("gpu", "name"), [(False, CPU_DEFAULT), (True, GPU_DEFAULT)])
def test_auto_follows_the_device(hub, gpu, name):
    hub.models[PRESETS[name].hub_id] = MODEL
    located = locate("auto", gpu)
    assert (located.name, located.format, located.notes) == (name, "qwen", ())
    assert locate(PRESETS[name].hub_id) == located


def test_a_refused_default_falls_back_until_the_user_fetches_it(hub):
    hub.models = {FALLBACK_ID: MODEL, DEFAULT_ID: MODEL}
    hub.statuses[DEFAULT_ID] = 403
    first = locate("auto")
    assert (first.name, first.format) == ("granite-350m", "granite")
    assert "refused" in first.notes[0]
    hub.statuses.clear()
    hub.requests.clear()
    assert locate("auto") == first
    assert hub.requests == []
    assert locate(CPU_DEFAULT) == locate("auto")


@pytest.fixture
def refused_long_ago(hub, tmp_path):
    hub.models = {FALLBACK_ID: MODEL, DEFAULT_ID: MODEL}
    hub.statuses[DEFAULT_ID] = 401
    locate("auto")
    os.utime(tmp_path / "cache/refused" / CPU_DEFAULT, (0, 0))
    hub.requests.clear()


def retries():
    return [thread for thread in threading.enumerate() if thread.name == "refused default"]


@pytest.mark.parametrize("relents", [True, False])
def test_an_old_refusal_is_tried_again_after_the_start(hub, refused_long_ago, relents):
    assert locate("auto").name == FALLBACKS[0]
    [retry] = retries()
    retry.cancel()
    retry.join()
    assert hub.requests == [] and retry.daemon
    if relents:
        hub.statuses.clear()
    retry.function(*retry.args)
    assert hub.requests
    hub.requests.clear()
    assert locate("auto").name == (CPU_DEFAULT if relents else FALLBACKS[0])
    assert hub.requests == retries() == []


def test_a_default_that_would_not_fit_is_not_fetched_behind_a_start(hub, refused_long_ago):
    def check_fits(config):
        if config.get("model_type") == "qwen2":
            raise ForetypeError("Too large.")

    assert locate("auto", check_fits=check_fits).name == FALLBACKS[0]
    assert refusals.is_due(CPU_DEFAULT) and retries() == []


def test_a_refusal_of_every_default_is_forgotten_with_its_cause(hub):
    hub.models = {preset.hub_id: MODEL for preset in PRESETS.values()}
    hub.statuses = dict.fromkeys(hub.models, 403)
    with pytest.raises(ForetypeError, match="403"):
        locate("auto")
    hub.statuses.clear()
    assert locate("auto").name == CPU_DEFAULT


def test_an_outage_uses_a_downloaded_fallback_and_is_not_remembered(hub):
    hub.models = {FALLBACK_ID: MODEL, DEFAULT_ID: MODEL}
    locate(FALLBACKS[0])
    hub.statuses[DEFAULT_ID] = 503
    assert "HTTP 503" in locate("auto").notes[0]
    hub.statuses.clear()
    assert locate("auto").name == CPU_DEFAULT


def test_the_last_fallback_serves_where_granite_cannot_be_had(hub):
    hub.models = {PRESETS["smollm2-135m"].hub_id: MODEL}
    hub.statuses = {DEFAULT_ID: 403, FALLBACK_ID: 503}
    with pytest.raises(ForetypeError, match="503"):
        locate("auto")
    locate("smollm2-135m")
    assert locate("auto").name == "smollm2-135m"
    hub.statuses[FALLBACK_ID] = 403
    assert locate("auto").name == "smollm2-135m"


def test_a_fallback_that_does_not_fit_gives_way_to_a_smaller_one(hub):
    large = MODEL | {"config.json": b'{"large": true}'}
    hub.models = {FALLBACK_ID: large, PRESETS["smollm2-135m"].hub_id: MODEL}
    hub.statuses = {DEFAULT_ID: 403}

    def check_fits(config):
        if "large" in config:
            raise ForetypeError("Too large.")

    assert locate("auto", check_fits=check_fits).name == "smollm2-135m"
    hub.requests.clear()
    assert locate("auto", check_fits=check_fits).name == "smollm2-135m"
    assert hub.requests == []


def test_a_folder_is_used_where_it_is_and_names_what_it_lacks(hub, tmp_path):
    for name, contents in MODEL.items():
        with pytest.raises(ForetypeError, match=f"has no {name}"):
            locate(str(tmp_path))
        (tmp_path / name).write_bytes(contents)
    assert locate(str(tmp_path)).path == tmp_path
    assert hub.requests == []


def test_the_real_models_have_their_presets_shapes(smollm2, granite):
    for name, folder in ("smollm2-135m", smollm2), ("granite-350m", granite):
        config = json.loads((folder / "config.json").read_bytes())
        assert PRESETS[name].config.items() <= config.items()


def test_a_model_that_is_here_is_found_with_no_heavy_import(hub, tmp_path):
    hub.models = {DEFAULT_ID: MODEL, "a/b": MODEL, "a/c": {"c-Q8_0.gguf": b"GGUF"}}
    names = ["auto", "a/b", "a/c:Q8_0"]
    names += [*(str(locate(name).path) for name in names), "ollama:c"]
    add_to_store(tmp_path / "ollama", "c")
    hub.requests.clear()
    code = (
        "import sys; from foretype_inference.model.hub import locate, locate_tokenizer\n"
        "for name in sys.argv[1:]: locate(name, False, print, len)\n"
        "locate_tokenizer('a/b', print); print(*sys.modules)"
    )
    places = {"HF_HUB_CACHE": str(tmp_path / "hub"), "OLLAMA_MODELS": str(tmp_path / "ollama")}
    env = {**os.environ, **places, "HF_ENDPOINT": hub.url}
    modules = subprocess.check_output([sys.executable, "-c", code, *names], env=env, text=True)
    heavy = {"httpx", "httpx2", "huggingface_hub.utils", "numpy", "torch", "tqdm", "transformers"}
    assert not heavy & set(modules.split())
    assert hub.requests == []
