"""The file of quantized weights: used when sound, and rebuilt when not."""

import errno
import json
import os
import random
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from foretype_inference.kernels.native.kernels import NativeKernels
from foretype_inference.model.packed_file import packed_files, packed_path
from support.checkpoints import edit_config, save_checkpoint, tiny_model
from support.kernel_sets import NATIVE_SETS, engine_on, logits_of, model_on, random_tokens

pytestmark = pytest.mark.parametrize("kernel_set", NATIVE_SETS[:1])
MATRICES = 10  # two tables, and four in each of two layers


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FORETYPE_CACHE", str(tmp_path / "cache"))
    return save_checkpoint(tiny_model(), tmp_path / "model")


@pytest.fixture
def packed(monkeypatch):
    """A list that grows with each matrix that is quantized."""
    roles, matrix = [], NativeKernels.matrix

    def counting(self, weight, role):
        roles.append(role)
        return matrix(self, weight, role)

    monkeypatch.setattr(NativeKernels, "matrix", counting)
    return roles


def logits(kernel_set, folder, **options):
    return logits_of(model_on(kernel_set, folder, **options), random_tokens(9))


def test_a_second_start_converts_nothing(kernel_set, folder, packed):
    first = [logits(kernel_set, folder, weights=weights) for weights in ("int8", "int4")]
    assert torch.equal(logits(kernel_set, folder, weights="int8"), first[0])
    assert torch.equal(logits(kernel_set, folder, weights="int4"), first[1])
    assert len(packed) == 2 * MATRICES
    assert packed_path(folder, "int4").stat().st_size < packed_path(folder, "int8").stat().st_size


def test_new_weights_with_the_old_size_and_date_are_noticed(kernel_set, folder, tmp_path):
    old, weights = logits(kernel_set, folder), folder / "model.safetensors"
    newer, stat = save_checkpoint(tiny_model(seed=1), tmp_path / "newer"), weights.stat()
    expected = logits(kernel_set, newer)
    weights.write_bytes((newer / weights.name).read_bytes())
    os.utime(weights, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert torch.equal(logits(kernel_set, folder), expected) and not torch.equal(old, expected)


def test_a_new_config_is_noticed(kernel_set, folder, packed):
    logits(kernel_set, folder)
    logits(kernel_set, edit_config(folder, tie_word_embeddings=True))
    assert len(packed) == 2 * MATRICES - 1


def test_any_damage_is_repaired(kernel_set, folder):
    expected, path, rng = logits(kernel_set, folder), packed_path(folder, "int8"), random.Random(0)
    sound = path.read_bytes()
    places = [*rng.sample(range(len(sound)), 10), *(len(sound) - n for n in (1, 5, 12, 13, 200))]
    flipped = [sound[:at] + bytes([sound[at] ^ 16]) + sound[at + 1 :] for at in places]
    cut = [sound[:length] for length in (0, 5, 12, len(sound) // 2, len(sound) - 1)]
    for damaged in *flipped, *cut, sound[64:], sound[-3000:], sound + b"\0", bytes(len(sound)):
        path.unlink()
        path.write_bytes(damaged)
        assert torch.equal(logits(kernel_set, folder), expected)
        assert path.read_bytes() == sound


def test_a_wrong_index_with_right_checksums_never_reaches_c(kernel_set, folder):
    expected, path = logits(kernel_set, folder), packed_path(folder, "int8")
    sound = path.read_bytes()
    start = len(sound) - 12 - int.from_bytes(sound[-12:-4], "little")
    index = json.loads(sound[start:-12])
    matrices = index["matrices"]
    values, scales = matrices["head"]["arrays"]

    def array(start, stop):
        return start, stop, zlib.crc32(sound[start:stop])

    heads = (
        *({"size": it} for it in ([2**30, 64], [257, 32], [257], None)),
        *({"narrow": it} for it in ([0, 1], [-1, -1], [99, 99], [1, 0], [0.0, 0.0], [0])),
        *({"arrays": it} for it in ([], [values], [values, scales, scales], [values, 1])),
        {"arrays": [array(values[0], values[1] - 64), scales]},
        {"arrays": [array(values[0] + 1, values[1] + 1), scales]},
        matrices["0.down"],
    )
    changes = (
        *({"matrices": matrices | {"head": matrices["head"] | it}} for it in heads),
        *({"matrices": it} for it in (1, [], {"head": matrices["head"]})),
        *({"files": it} for it in (1, [1], ["\0"], ["\ud800"])),
        {"source": 1},
    )
    texts = [json.dumps(index | it).encode() for it in changes]
    for text in *texts, b"[]", b"{", b"\xff", b"[" * 100_000:
        path.unlink()
        path.write_bytes(sound[:start] + text + struct.pack("<QI", len(text), zlib.crc32(text)))
        assert len(packed_files()) == 1
        assert torch.equal(logits(kernel_set, folder), expected)
        assert path.read_bytes() == sound


def test_a_rebuild_leaves_a_running_model_alone(kernel_set, folder):
    running = model_on(kernel_set, folder)
    expected = logits_of(running, random_tokens(9))
    save_checkpoint(tiny_model(seed=1), folder)
    assert not torch.equal(logits(kernel_set, folder), expected)
    assert torch.equal(logits_of(running, random_tokens(9)), expected)


def test_a_process_that_dies_halfway_leaves_nothing_in_the_way(kernel_set, folder, packed):
    dying = (
        "import os, sys\n"
        "from foretype_inference.api import ModelOptions\n"
        "from foretype_inference.model.load import load_model\n"
        "options = ModelOptions(sys.argv[1], device='cpu', weights='int8')\n"
        "load_model(options, lambda state: (state.fraction or 0) > 0.5 and os._exit(9))"
    )
    path = packed_path(folder, "int8")
    assert subprocess.run([sys.executable, "-c", dying, folder]).returncode == 9
    assert path.with_suffix(".partial").exists() and not path.exists()
    logits(kernel_set, folder)
    assert len(packed) == MATRICES and not path.with_suffix(".partial").exists()


def test_starts_at_the_same_time_convert_once(kernel_set, folder, packed, monkeypatch):
    monkeypatch.setenv("FORETYPE_KERNELS", kernel_set)
    with ThreadPoolExecutor() as threads:
        first, *others = threads.map(lambda _: logits(kernel_set, folder), range(3))
    assert len(packed) == MATRICES and all(torch.equal(first, other) for other in others)


def test_with_a_full_disk_it_runs_from_memory_and_says_so(kernel_set, folder, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        (note,) = engine_on(kernel_set, folder).info.notes
        from_memory = logits(kernel_set, folder)
    assert "(No space left on device); set FORETYPE_CACHE" in note
    assert not any(path.stat().st_size for path in packed_path(folder, "int8").parent.iterdir())
    assert torch.equal(from_memory, logits(kernel_set, folder))


def test_a_cache_folder_that_is_a_file_stops_nothing(kernel_set, folder, tmp_path):
    (tmp_path / "cache").touch()
    assert "cannot be written" in engine_on(kernel_set, folder).info.notes[0]


def test_a_file_is_stale_once_its_checkpoint_changes_or_goes(kernel_set, folder):
    logits(kernel_set, folder)
    assert [(it.source, it.weights, it.is_stale) for it in packed_files()] == [
        (folder, "int8", False)
    ]
    edit_config(folder, tie_word_embeddings=True)
    assert packed_files()[0].is_stale
    logits(kernel_set, folder)
    (folder / "model.safetensors").unlink()
    assert packed_files()[0].is_stale
