"""Which editors meet at one socket, and who else can reach it."""

import os
import stat
import sys
import tempfile
from dataclasses import replace

import pytest

from foretype_inference.api import ModelOptions
from foretype_inference.backends import address
from foretype_inference.backends.address import address_of
from support.ollama_stores import add_to_store

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="workers are private on Windows")

OPTIONS = ModelOptions("smollm2-135m")


def socket_of(model):
    return address_of(ModelOptions(model)).socket


@pytest.mark.parametrize("change", [{"model": "gpt2"}, {"threads": 1}, {"drafts": False}])
def test_other_settings_meet_elsewhere(change):
    assert address_of(OPTIONS).socket == address_of(replace(OPTIONS)).socket
    assert address_of(OPTIONS).socket != address_of(replace(OPTIONS, **change)).socket


@pytest.mark.parametrize(
    ("variable", "matters"),
    [
        ("FORETYPE_KERNELS", True),
        ("FORETYPE_CACHE", True),
        ("CUDA_VISIBLE_DEVICES", True),
        ("HF_HOME", True),
        ("OLLAMA_MODELS", True),
        ("TERM", False),
        ("VSCODE_PID", False),
    ],
)
def test_only_variables_that_change_the_model_count(monkeypatch, variable, matters):
    before = address_of(OPTIONS).socket
    monkeypatch.setenv(variable, "other")
    assert (address_of(OPTIONS).socket != before) == matters


def test_relative_paths_mean_what_they_meant_to_the_editor(tmp_path, monkeypatch):
    for name in ("a/model", "b/model", "a/smollm2-135m"):
        (tmp_path / name).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "a")
    first, preset = socket_of("model"), socket_of("smollm2-135m")
    monkeypatch.chdir(tmp_path / "b")
    assert socket_of("model") != first
    assert socket_of("../a/model") == socket_of(f"{tmp_path}/a/model/") == first
    assert socket_of("smollm2-135m") == preset
    monkeypatch.setenv("FORETYPE_CACHE", "cache")
    assert address_of(OPTIONS).environment["FORETYPE_CACHE"] == str(tmp_path / "b/cache")


@pytest.mark.parametrize("changed", ["code/a.py", "code/native/a.so", "model/model.safetensors"])
def test_new_code_or_weights_get_a_new_worker(tmp_path, monkeypatch, changed):
    monkeypatch.setattr(address, "_PACKAGE", tmp_path / "code")
    for name in ("code/native", "model"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / changed).write_text("old")
    before = socket_of(str(tmp_path / "model"))
    (tmp_path / "code/a.pyc").touch()
    assert socket_of(str(tmp_path / "model")) == before
    (tmp_path / changed).write_text("newer")
    assert socket_of(str(tmp_path / "model")) != before


def test_a_gguf_file_is_known_by_its_place_and_the_stamps_of_its_parts(tmp_path, monkeypatch):
    first, second = (tmp_path / f"x-0000{n}-of-00002.gguf" for n in (1, 2))
    first.touch()
    second.touch()
    monkeypatch.chdir(tmp_path)
    before = address_of(ModelOptions(first.name))
    assert (before.options.model, before.socket) == (str(first), socket_of(str(first)))
    second.write_text("newer")
    assert socket_of(first.name) != before.socket


def test_an_ollama_model_is_known_by_its_store_and_its_blob(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OLLAMA_MODELS", "store")
    absent = address_of(ModelOptions("ollama:x"))
    assert absent.environment["OLLAMA_MODELS"] == str(tmp_path / "store")
    add_to_store(tmp_path / "store", "x", b"GGUF old")
    before = socket_of("ollama:x")
    add_to_store(tmp_path / "store", "x", b"GGUF new")
    assert len({absent.socket, before, socket_of("ollama:x")}) == 3


def test_a_new_release_gets_a_new_worker(monkeypatch):
    before = address_of(OPTIONS).socket
    monkeypatch.setattr(address.metadata, "version", lambda name: "99")
    assert address_of(OPTIONS).socket != before


async def test_without_a_runtime_folder_a_private_temporary_one_serves(runtime, monkeypatch):
    monkeypatch.delenv("XDG_RUNTIME_DIR")
    monkeypatch.setattr(tempfile, "tempdir", str(runtime))
    runtime.chmod(0o1777)
    folder = address_of(OPTIONS).socket.parent
    assert folder.parent == runtime
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


@pytest.mark.parametrize("fault", ["open", "open parent", "link", "file", "foreign"])
async def test_a_folder_that_others_could_use_is_refused(runtime, monkeypatch, fault):
    folder = address_of(OPTIONS).socket.parent
    match fault:
        case "open":
            folder.chmod(0o750)
        case "open parent":
            runtime.chmod(0o777)
        case "link":
            folder.symlink_to(folder.rename(runtime / "elsewhere"))
        case "file":
            folder.rmdir()
            folder.touch(0o700)
        case "foreign":
            other = os.getuid() + 1
            folder.rename(runtime / f"foretype-{other}")
            monkeypatch.setattr(os, "getuid", lambda: other)
    with pytest.raises(OSError, match=runtime.name):
        address_of(OPTIONS)
