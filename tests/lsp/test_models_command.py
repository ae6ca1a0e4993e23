import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest
from filelock import FileLock

from foretype_inference.api import ModelOptions
from foretype_inference.model.load import load_model
from foretype_inference.model.packed_file import packed_path
from foretype_inference.model.presets import PRESETS
from foretype_lsp.cli.main import main
from foretype_lsp.settings import user_settings
from support.checkpoints import END, save_checkpoint, tiny_checkpoint, tiny_model
from support.gguf_files import write_gguf
from support.mock_hub import hub_in_use, locate
from support.ollama_stores import add_to_store
from support.tokenizers import byte_tokenizer

HASH = "0123456789abcdef"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    tokenizer = byte_tokenizer([END, "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"])
    save_checkpoint(tiny_model(vocab_size=260), folder / "coder", tokenizer)
    write_gguf(folder / "coder", folder / "coder.gguf")
    tiny_checkpoint(folder / "plain")
    tiny_checkpoint(folder / "stock", "gpt_neox")
    return folder


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """And a home with nothing in it."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "ollama"))
    monkeypatch.setenv("FORETYPE_CONFIG", str(tmp_path / "config.toml"))
    (tmp_path / "config.toml").write_text("# mine\n")
    with hub_in_use(tmp_path, monkeypatch) as server:
        yield server


@pytest.fixture
def stocked(hub, made, tmp_path):
    """Models of every source. Gives LM Studio's folder of them."""
    gguf = (made / "coder.gguf").read_bytes()
    for name in ("plain", "stock"):
        hub.models[f"a/{name}"] = {it.name: it.read_bytes() for it in (made / name).iterdir()}
    plain = hub.models["a/plain"]
    hub.models["a/cut"] = plain | {"model.safetensors": plain["model.safetensors"][:-9]}
    hub.models["a/bert"] = plain | {"config.json": b'{"architectures": ["BertModel"]}'}
    hub.models["a/coder"] = {"coder-F16.gguf": gguf}
    for name in ("a/plain", "a/stock", "a/cut", "a/bert", "a/coder:F16"):
        locate(name)
    add_to_store(tmp_path / "ollama", "coder", gguf)
    add_to_store(tmp_path / "ollama", "broken")[0].write_text("{")
    (studio := tmp_path / ".lmstudio/models/ann/x").mkdir(parents=True)
    for name, data in {"coder": gguf, "cut": gguf[:-99], "page": b"<", "mmproj-x": gguf}.items():
        (studio / f"{name}.gguf").write_bytes(data)
    hub.requests.clear()
    return studio


def listed(capsys):
    assert main(["models", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    return {entry["name"]: entry for entry in report["models"]}, report["packed"]


def pack(folder):
    load_model(ModelOptions(str(folder), device="cpu", weights="int8"), lambda state: None)
    return packed_path(folder, "int8")


def test_every_source_is_listed_by_a_name_that_finds_it(hub, stocked, made, capsys):
    entries, _ = listed(capsys)
    presets = [entries.pop(name) for name in PRESETS]
    assert (presets[0]["path"], round(presets[0]["size"], -7)) == (None, 270_000_000)
    problems = {
        name: entries.pop(name)["problem"] for name in [*entries] if entries[name]["problem"]
    }
    assert {name: (it["source"], it["infill"], it["fits"]) for name, it in entries.items()} == {
        "a/plain": ("hub", False, True),
        "a/stock": ("hub", False, True),
        "a/coder:F16": ("hub", True, True),
        "ollama:coder:latest": ("ollama", True, True),
        str(stocked / "coder.gguf"): ("lm-studio", True, True),
    }
    assert all(str(locate(name).path) == it["path"] for name, it in entries.items())
    assert entries["a/coder:F16"]["size"] == (made / "coder.gguf").stat().st_size
    causes = {
        "a/cut": "cut short",
        "a/bert": "BertModel",
        "ollama:broken:latest": "is damaged",
        str(stocked / "cut.gguf"): "is damaged",
        str(stocked / "page.gguf"): "not a GGUF file",
    }
    assert problems.keys() == causes.keys()
    assert all(cause in problems[name] for name, cause in causes.items())
    assert hub.requests == []


def test_nothing_fits_with_no_memory_free(stocked, capsys, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=9))
    assert {it["fits"] for it in listed(capsys)[0].values() if not it["problem"]} == {False}
    assert main(["models", "use", "a/plain"]) == 0
    assert "of memory" in capsys.readouterr().err


def test_lm_studios_chosen_folder_is_followed(hub, made, tmp_path, capsys):
    (tmp_path / ".lmstudio").mkdir()
    (tmp_path / ".lmstudio/settings.json").write_text(json.dumps({"downloadsFolder": str(made)}))
    assert {str(made / "coder.gguf"), str(made / "plain")} <= listed(capsys)[0].keys()


def test_the_table_needs_no_heavy_import(stocked, tmp_path):
    pack(locate("a/plain").path)
    code = (
        "import sys; from foretype_lsp.cli.main import main; main(['models']); print(*sys.modules)"
    )
    env = {**os.environ, "HF_HUB_CACHE": str(tmp_path / "hub")}
    *lines, modules = subprocess.check_output([sys.executable, "-c", code], env=env).splitlines()
    assert not {b"torch", b"transformers", b"huggingface_hub.utils"} & set(modules.split())
    rows = [line.decode().split() for line in lines]
    assert ["ollama", "1", "MB", "yes", "yes", "ollama:coder:latest"] in rows
    assert any(row[:1] == ["a/cut:"] for row in rows)
    assert any(row[:1] + row[-1:] == ["int8", "a/plain"] for row in rows)


@pytest.mark.parametrize("name", ["auto", "mistral-7b", "ollama:coder", "a/coder:f16", "a/stock"])
def test_a_known_name_is_written_with_no_network(hub, stocked, tmp_path, name):
    assert main(["models", "use", name]) == 0
    assert (tmp_path / "config.toml").read_text() == f'# mine\nmodel = "{name}"\n'
    assert hub.requests == []


def test_a_path_is_written_in_full_to_a_file_that_is_not_there(stocked, tmp_path, monkeypatch):
    (tmp_path / "config.toml").unlink()
    monkeypatch.chdir(stocked)
    assert main(["models", "use", "../x/coder.gguf"]) == 0
    assert user_settings().model == str(stocked / "coder.gguf")


def test_a_hub_name_is_checked_where_it_can_be_and_nothing_is_fetched(hub, capsys):
    hub.models["a/x"], hub.statuses["a/busy"] = {"x-Q8_0.gguf": b"GGUF"}, 503
    for name, remark in ("a/x:Q8_0", "downloads it"), ("a/busy", "unchecked"):
        assert main(["models", "use", name]) == 0
        assert user_settings().model == name and remark in capsys.readouterr().err
    assert hub.fetched() == []


def test_a_bad_name_changes_nothing(stocked, tmp_path, capsys):
    names = ["smolm", "a/unknown", "a/coder", "a/coder:Q9", "a/cut", "a/bert", "ollama:y", ""]
    for name in (*names, str(stocked), str(stocked / "cut.gguf"), str(stocked / "page.gguf")):
        assert main(["models", "use", name]) == 1
        assert len(capsys.readouterr().err.splitlines()) == 1
    assert (tmp_path / "config.toml").read_text() == "# mine\n"


def test_prune_removes_our_stale_files_and_no_others(hub, made, tmp_path, capsys):
    cache, kinds = tmp_path / "cache", ("fresh", "gone", "changed", "unused")
    packed = {it: pack(shutil.copytree(made / "plain", tmp_path / it)) for it in kinds}
    shutil.rmtree(tmp_path / "gone")
    os.utime(tmp_path / "changed/model.safetensors", (1, 1))
    os.utime(packed["unused"], (1, 1))
    ours = [
        f"weights/{HASH}-int4.bin",
        f"weights/{HASH}-int4.partial",
        f"speeds/{HASH}.{2 * HASH}.partial",
        f"gguf/{HASH}-{HASH}-Q8_0.gguf",
        "gguf/tmpabcd_123/F16.gguf",
    ]
    others = ["gguf/mine.gguf", "weights/mine.bin", "weights/mine.partial", "mine.partial"]
    others += [f"weights/{HASH}-int8.partial", f"speeds/{HASH}.json"]
    for file in map(cache.joinpath, ours + others):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("x")
        for old in (file, file.parent):
            os.utime(old, (1, 1))
    assert [it["is_stale"] for it in listed(capsys)[1]].count(True) == 3

    with FileLock(cache / f"weights/{HASH}-int8.lock"):  # another start is writing that one
        assert main(["models", "prune"]) == 0
        said = capsys.readouterr().out
        assert main(["models", "prune"]) == 0
    removed = [*map(cache.joinpath, ours), *(packed[it] for it in kinds[1:])]
    assert sorted(line.split()[1] for line in said.splitlines()) == sorted(map(str, removed))
    assert "nothing to remove" in capsys.readouterr().out
    left = {it for it in cache.rglob("*") if it.is_file() and it.suffix != ".lock"}
    assert left == {packed["fresh"], *map(cache.joinpath, others)}
