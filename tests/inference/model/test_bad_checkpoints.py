"""A damaged checkpoint, or too little memory, gets one sentence that names the cause."""

import shutil
import subprocess
import sys

import psutil
import pytest
import torch
from safetensors.torch import load_file, save_file

from foretype_inference.api import ForetypeError
from support.checkpoints import edit_config, save_checkpoint, tiny_checkpoint, tiny_model
from support.kernel_sets import KERNEL_SETS, engine_on

pytestmark = pytest.mark.parametrize("kernel_set", KERNEL_SETS[:2])
DOWN = "model.layers.1.mlp.down_proj.weight"


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return tiny_checkpoint(tmp_path_factory.mktemp("sound"), "qwen2")


@pytest.fixture
def folder(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "model")


def assert_refused(kernel_set, folder, cause, **options):
    with pytest.raises(ForetypeError, match=cause) as refusal:
        engine_on(kernel_set, folder, **options)
    sentence = str(refusal.value)
    assert sentence.endswith(".") and "\n" not in sentence and ". " not in sentence


@pytest.mark.parametrize("length", [0, 5, 100, 100_000, -1])
def test_a_file_cut_short(kernel_set, folder, length):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:length])
    assert_refused(kernel_set, folder, r"model\.safetensors is damaged")


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        (DOWN, None, "has no tensor"),
        ("lm_head.weight", None, "has no tensor"),
        ("model.layers.0.self_attn.k_proj.bias", None, "has no tensor"),
        (DOWN, lambda tensor: tensor.T.contiguous(), r"is \(96, 64\), but its config needs"),
        (DOWN, lambda tensor: tensor.index_fill(1, torch.tensor(7), torch.nan), "finite"),
        ("model.norm.weight", lambda tensor: tensor / 0, "finite"),
        (DOWN, lambda tensor: tensor.to(torch.int8), "I8"),
        (DOWN, lambda tensor: tensor.to(torch.float8_e4m3fn), "F8_E4M3"),
    ],
)
def test_a_bad_tensor(kernel_set, folder, name, damage, cause):
    path = folder / "model.safetensors"
    tensors = {key: tensor.clone() for key, tensor in load_file(path).items()}
    tensor = tensors.pop(name)
    save_file(tensors | ({name: damage(tensor)} if damage else {}), path)
    assert_refused(kernel_set, folder, f"(?=.*{name}).*{cause}")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"hidden_size": "64"}, "hidden_size"),
        ({"num_hidden_layers": 0}, "num_hidden_layers"),
        ({"num_hidden_layers": 10**9}, "the most is 1000"),
        ({"num_hidden_layers": 3}, "no tensor model.layers.2"),
        ({"num_key_value_heads": 3}, "heads"),
        ({"vocab_size": 300}, "its config needs"),
        ({"rms_norm_eps": -1}, "rms_norm_eps"),
        ({"rms_norm_eps": None}, "rms_norm_eps"),
        ({"rope_parameters": {"rope_theta": float("nan")}}, "rope_theta"),
        ({"rope_parameters": {"rope_type": "linear"}}, "factor must be"),
        ({"use_sliding_window": True, "sliding_window": 0}, "sliding_window"),
        ({"quantization_config": {"bits": 4}}, "already quantized"),
    ],
)
def test_a_bad_config(kernel_set, folder, changes, cause):
    assert_refused(kernel_set, edit_config(folder, **changes), cause)


def test_a_missing_or_damaged_shard(kernel_set, tmp_path):
    save_checkpoint(tiny_model(), tmp_path, max_shard_size="100KB")
    shard = sorted(tmp_path.glob("*.safetensors"))[1]
    shard.write_text("version of a large file that was never fetched")
    assert_refused(kernel_set, tmp_path, f"{shard.name} is damaged")
    shard.unlink()
    assert_refused(kernel_set, tmp_path, f"has no {shard.name}")


def test_a_model_or_a_context_too_large_for_memory(kernel_set, folder):
    edit_config(folder, max_position_embeddings=2**31 - 1, num_hidden_layers=100)
    assert_refused(kernel_set, folder, r"needs [\d.,]+ GB of memory", token_budget=2**30)
    edit_config(folder, hidden_size=2**16, num_attention_heads=512, intermediate_size=2**20)
    assert_refused(kernel_set, folder, r"needs [\d.,]+ GB of memory")


def test_a_large_chunk_takes_no_memory_until_it_is_used(kernel_set, folder):
    before = psutil.Process().memory_info().rss
    engine = engine_on(kernel_set, folder, chunk=400_000)
    assert engine.free_caches and psutil.Process().memory_info().rss - before < 100e6


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces an address-space limit")
def test_memory_that_runs_out_at_any_stage_of_loading(kernel_set, tmp_path):
    save_checkpoint(tiny_model(hidden_size=256, intermediate_size=4096), tmp_path)
    script = """
import resource, sys, psutil
if sys.argv[2] == "float32":
    import torch
from foretype_inference.api import ForetypeError, ModelOptions
from foretype_inference.engine.engine import load_engine
options = ModelOptions(sys.argv[1], device="cpu", weights=sys.argv[2], threads=1)
for megabytes in range(4, 1000, 4):
    most = psutil.Process().memory_info().vms + megabytes * 2**20
    resource.setrlimit(resource.RLIMIT_AS, (most, resource.getrlimit(resource.RLIMIT_AS)[1]))
    try:
        load_engine(options, lambda state: None)
        print("Loaded.")
        break
    except ForetypeError as error:
        print(error)
"""
    weights = "float32" if kernel_set == "torch" else "int8"
    command = [sys.executable, "-c", script, tmp_path, weights]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    *refusals, last = done.stdout.splitlines()
    assert refusals and last == "Loaded."
    assert all("memory" in line.lower() and "damaged" not in line for line in refusals), refusals
