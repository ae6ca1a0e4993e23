"""Finding a GGUF file: by its path, on the hub and in Ollama's store."""

import random
from types import SimpleNamespace

import psutil
import pytest

from foretype_inference.api import ForetypeError
from foretype_inference.model import ollama_store
from foretype_inference.model.gguf_names import by_quant, choose
from foretype_inference.model.hub import locate_tokenizer
from support.mock_hub import MODEL, hub_in_use, locate
from support.ollama_stores import OWN_HOST, add_to_store

SPLIT = [f"Q8_0/x-Q8_0-0000{n}-of-00003.gguf" for n in (1, 2, 3)]
OFFERED = ["README.md", "mmproj-x-f16.gguf", "mmproj-x-Q8_0.gguf", "x.q4_k_m.gguf", *SPLIT]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with hub_in_use(tmp_path, monkeypatch) as server:
        server.models["a/x"] = {name: b"GGUF" + name.encode() for name in OFFERED}
        yield server


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "store"))
    return tmp_path / "store"


def refusal(model):
    with pytest.raises(ForetypeError) as raised:
        locate(model)
    assert "\n" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize("name", ["x.gguf", "models/x.GGUF", "blobs/sha256-0", "a b:c"])
def test_any_file_is_used_where_it_is(hub, tmp_path, monkeypatch, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    located = locate(name, check_fits=pytest.fail)
    assert (located.name, located.path, hub.requests) == (name, tmp_path / name, [])


def test_any_part_means_the_first_and_a_missing_one_is_named(tmp_path):
    parts = [tmp_path / name.removeprefix("Q8_0/") for name in SPLIT]
    for part in parts:
        part.touch()
    assert {locate(str(part)).path for part in parts} == {parts[0]}
    parts[2].unlink()
    assert parts[2].name in refusal(str(parts[1]))


def test_a_file_cannot_pose_as_a_quantization_or_an_ollama_model(hub, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").mkdir()
    for name in ("a/x:Q8_0", "ollama:x"):
        (tmp_path / name).touch()
    blob = add_to_store(store, "x")[1]
    assert locate("ollama:x").path == blob
    assert locate("a/x:Q8_0").path.match(SPLIT[0])


@pytest.mark.parametrize(("quant", "wanted"), [("Q4_K_M", ["x.q4_k_m.gguf"]), ("q8_0", SPLIT)])
def test_a_quantization_is_fetched_whole_and_alone_and_once(hub, quant, wanted):
    located = locate(f"a/x:{quant}")
    assert hub.fetched() == wanted
    assert (located.name, located.path.read_bytes()) == (
        f"a/x:{quant}",
        b"GGUF" + wanted[0].encode(),
    )
    hub.requests.clear()
    assert (locate(f"a/x:{quant}"), hub.requests) == (located, [])


@pytest.mark.parametrize("model", ["a/x:Q8_0", "ollama:x", __file__], ids=["hub", "ollama", "file"])
def test_a_model_servers_client_asks_for_the_original(hub, model):
    with pytest.raises(ForetypeError, match="that it was made from"):
        locate_tokenizer(model, print)
    assert hub.requests == []


def test_a_missing_part_is_fetched_alone(hub):
    first = locate("a/x:Q8_0").path
    (first.parents[1] / SPLIT[1]).resolve().unlink()
    assert locate("a/x:Q8_0").path == first
    assert hub.fetched() == [*SPLIT, SPLIT[1]]


def test_a_later_commit_hides_no_earlier_download(hub):
    hub.models["a/x"] |= MODEL
    before = locate("a/x"), locate("a/x:Q4_K_M")
    hub.commit = "b" * 40
    locate("a/x:Q8_0")
    hub.requests.clear()
    assert ((locate("a/x"), locate("a/x:Q4_K_M")), hub.requests) == (before, [])


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("a/x", "only GGUF files; name one as a/x:QUANT, where QUANT is Q4_K_M or Q8_0."),
        ("a/x:F16", "comes as Q4_K_M or Q8_0, not as F16."),
        ("a/x:Q4_K", "not as Q4_K."),
        ("a/plain:Q8_0", "has no GGUF files"),
        ("a/escaping:Q8_0", "has no GGUF files"),
        ("a/holed:Q8_0", f"has no {SPLIT[1]}"),
    ],
)
def test_a_wrong_choice_is_told_what_there_is(hub, model, cause):
    hub.models |= {
        "a/plain": MODEL,
        "a/escaping": {"../../x-Q8_0.gguf": b"GGUF"},
        "a/holed": dict.fromkeys(SPLIT[::2], b"GGUF"),
    }
    assert cause in refusal(model)
    assert hub.fetched() == []


@pytest.mark.parametrize(("size", "cause"), [(10**18, "its disk has"), (10**6, "2 MB of memory")])
def test_too_large_a_file_is_refused_before_any_part(hub, monkeypatch, size, cause):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1.5e6))
    hub.claimed_sizes = dict.fromkeys(SPLIT[1:], size)
    assert cause in refusal("a/x:Q8_0")
    assert hub.fetched() == []


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["qwen2.5-coder-0.5b-q8_0", "qwen2.5-coder-0.5b-fp16"], ["Q8_0", "FP16"]),
        (["x-bf16.IQ4_XS", "x_q4_k_m_imat", "x-UD-Q4_K_XL"], ["IQ4_XS", "Q4_K_M", "Q4_K_XL"]),
        (
            ["x-Q4_0", "x-Q4_0_4_4", "x.i1-Q6_K", "imatrix", "x.imatrix"],
            ["Q4_0", "Q4_0_4_4", "Q6_K"],
        ),
        (["x-1b-Q8_0", "x-3b-Q8_0", "model"], ["x-1b-Q8_0", "x-3b-Q8_0", "model"]),
        (["x-q5_0", "x-q5_0-00001-of-00002", "x-q5_0-00002-of-00002"], ["Q5_0"]),
    ],
)
def test_each_name_that_is_offered_chooses_its_file(names, labels):
    names = [f"{name}.gguf" for name in names]
    assert by_quant(names) == dict(zip(labels, names, strict=False))
    for label, name in zip(labels, names, strict=False):
        assert choose(names, label) == choose(names, name) == name


def test_a_quantization_that_two_files_share_is_not_guessed():
    assert choose(["x-1b-Q8_0.gguf", "x-3b-Q8_0.gguf"], "Q8_0") is None


def test_ollamas_names_mean_what_they_mean_to_ollama(store):
    places = {
        ("x", "X:latest", "library/x", f"{OWN_HOST}/library/x:latest"): {},
        ("x:1.5b-q8_0",): {"tag": "1.5b-q8_0"},
        ("ann/x",): {"place": f"{OWN_HOST}/ann"},
        ("hf.co/Ann/x:Q8_0", "hf.co/ann/x:q8_0"): {"place": "hf.co/Ann", "tag": "Q8_0"},
        ("mirror.test:5000/library/x",): {"place": "mirror.test:5000/library"},
    }
    blobs = [add_to_store(store, "x", names[0].encode(), **it)[1] for names, it in places.items()]
    for names, blob in zip(places, blobs, strict=True):
        for name in names:
            located = locate(f"ollama:{name}")
            assert (located.name, located.path) == (f"ollama:{name}", blob)


def test_the_users_store_comes_before_the_systems(tmp_path, monkeypatch):
    monkeypatch.delenv("OLLAMA_MODELS", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr(ollama_store, "_SYSTEM_STORES", [tmp_path / "system"])
    blob = add_to_store(tmp_path / "system", "x")[1]
    assert locate("ollama:x").path == blob
    blob = add_to_store(tmp_path / ".ollama/models", "x")[1]
    assert locate("ollama:x").path == blob


@pytest.mark.parametrize("name", ["y", "x:7b", "", "../library/x", "*", "x\0"])
def test_an_unknown_ollama_name_is_told_what_there_is(store, name):
    assert "set OLLAMA_MODELS" in refusal(f"ollama:{name}")
    add_to_store(store, "x")
    assert refusal(f"ollama:{name}") == f"Ollama has no model {name!r}; it has x:latest."


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"{", b"", "is damaged"),
        (b"layers", b"other", "is damaged"),
        (b'"layers": [', b'"layers": [1, ', "is damaged"),
        pytest.param(b"[", b"[" * 99_999, "is damaged", id="deep"),
        pytest.param(b"[", b"[" + b" " * 2**20, "larger than the limit", id="huge"),
        (b"image.model", b"image.tensor", "names no GGUF files"),
        (b"image.template", b"image.adapter", "adapter"),
        (b"sha256:", b"../../", "outside the store"),
        (b"sha256:", b"sha256:../", "outside the store"),
    ],
)
def test_a_bad_manifest_gets_one_sentence(store, old, new, cause):
    manifest, _ = add_to_store(store, "x")
    manifest.write_bytes(manifest.read_bytes().replace(old, new))
    assert cause in refusal("ollama:x")


def test_a_damaged_manifest_gives_the_right_blob_or_a_sentence(store):
    (manifest, blob), rng = add_to_store(store, "x"), random.Random(0)
    whole = manifest.read_bytes()
    for _ in range(200):
        at = rng.randrange(len(whole))
        manifest.write_bytes(whole[:at] + rng.randbytes(1) + whole[at + rng.choice([1, 9, 999]) :])
        try:
            assert locate("ollama:x").path == blob
        except ForetypeError as error:
            assert str(manifest) in str(error)
    manifest.write_bytes(whole)
    blob.unlink()
    assert "is missing" in refusal("ollama:x")
