"""Which card and weights a model gets, and what is said when there is none."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from foretype_inference import nvidia
from foretype_inference.api import ForetypeError, ModelOptions
from foretype_inference.engine.choice import logprobs
from foretype_inference.kernels.gpu.card import CudaCard, open_card
from foretype_inference.kernels.gpu.setup import Setup
from foretype_inference.kernels.interface import Stored
from foretype_inference.model.gpu.load import affordable_chunk
from foretype_inference.model.gpu.placement import fit, tiers_for, weight_bytes
from foretype_inference.model.interface import Speed
from foretype_inference.model.loaded import explaining_lack_of_memory
from foretype_inference.model.presets import PRESETS
from foretype_inference.model.shape import read_shape
from foretype_inference.model.weights import convert_matrices
from support.checkpoints import tiny_model
from support.stand_in_card import StandInCard


def fitted(gigabytes, tier="triton", preset="codellama-7b", has_int4=True, **options):
    card = StandInCard(gigabytes, dtype="bfloat16" if has_int4 else "float16", has_int4=has_int4)
    return fit(card, tier, PRESETS[preset].config, ModelOptions(token_budget=2048, **options))


@pytest.mark.parametrize(
    ("gigabytes", "options", "weights"),
    [
        (24, {}, "bfloat16"),
        (24, {"has_int4": False, "tier": "torch-graphs"}, "float16"),
        (24, {"weights": "int4"}, "int4"),
        (11, {}, "int8"),
        (11, {"tier": "torch-graphs"}, "int4"),
        (11, {"tier": "torch-graphs", "has_int4": False}, "int8"),
        (6.5, {}, "int4"),
        (6, {"preset": "mistral-7b"}, "int4"),
    ],
)
def test_a_model_gets_the_most_exact_weights_that_fit(gigabytes, options, weights):
    found = fitted(gigabytes, **options)
    assert found.setup.weights == weights
    said = [note.endswith(f"free, so its weights are {weights}.") for note in found.notes]
    assert said == [True] * (gigabytes < 24)


@pytest.mark.parametrize(
    ("gigabytes", "options", "cause"),
    [
        (4, {}, r"needs 6\.\d GB of GPU memory with int4 weights, and 4.0 GB is free; close"),
        (11, {"weights": "bfloat16"}, "with bfloat16 weights"),
        (24, {"weights": "int4", "has_int4": False}, "int4 weights need a card from RTX 30 on"),
    ],
)
def test_what_was_asked_for_is_never_swapped(gigabytes, options, cause):
    with pytest.raises(ForetypeError, match=cause):
        fitted(gigabytes, **options)


@pytest.mark.parametrize("weights", ["bfloat16", "int8", "int4"])
def test_the_estimate_is_what_the_weights_take(weights):
    shape = read_shape(tiny_model(hidden_size=512, intermediate_size=1024).config.to_dict())
    kernels = Setup("torch", weights, 8).kernels(StandInCard())
    made = convert_matrices(
        shape, lambda name, size: Stored.of(torch.randn(size).numpy()), kernels, lambda _: None
    )
    taken = sum(it.nbytes for _, m in made for it in (m.values, m.scales) if it is not None)
    assert weight_bytes(shape, weights) == pytest.approx(taken, rel=0.005)


@pytest.mark.parametrize(("family", "first"), [("qwen2", "triton"), ("qwen3", "torch-graphs")])
def test_triton_gets_only_the_layers_that_it_knows(family, first):
    config = tiny_model(family).config.to_dict()
    assert tiers_for(StandInCard(triton=True), config, ModelOptions())[0] == first


def test_a_slow_card_takes_shorter_steps():
    chunks = [affordable_chunk(Speed(1, rate, 1), 512) for rate in (10, 1900, 30_000)]
    assert chunks == [32, 96, 512]


@pytest.mark.parametrize(("major", "first"), [(7, "torch-graphs"), (8, "triton")])
def test_the_largest_card_is_used_as_its_age_allows(monkeypatch, major, first):
    pytest.importorskip("triton")
    cards = [
        SimpleNamespace(name="A", total_memory=size, major=major, minor=5, multi_processor_count=9)
        for size in (4e9, 12e9, 8e9)
    ]
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
    monkeypatch.setattr(torch.cuda, "get_device_properties", cards.__getitem__)
    card = CudaCard()
    assert (card.device.index, card.tiers[0], card.has_int4) == (1, first, major == 8)
    assert card.facts()["card"] == f"A, sm_{major}5, 12.0 GB"


@pytest.mark.parametrize(
    ("driver", "is_built", "said"),
    [
        ("", False, "needs an NVIDIA card and its driver"),
        ("550.1", False, "driver 550.1 is here, but torch .* without CUDA; run `uv pip install"),
        ("450.1", True, r"\(The NVIDIA driver is too old\); .* update its driver or run `uv pip"),
    ],
)
def test_what_is_missing_is_named(monkeypatch, driver, is_built, said):
    def fail():
        raise RuntimeError("The NVIDIA driver is too old. Please update it.\nMore advice.")

    monkeypatch.setattr(nvidia, "driver_version", lambda: driver)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: is_built)
    monkeypatch.setattr(torch.cuda, "init", fail)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(ForetypeError, match=said):
        open_card("cuda")
    with pytest.raises(ForetypeError, match="mps needs a Mac"):
        open_card("mps")


@pytest.mark.skipif(sys.platform != "linux", reason="it builds a Linux library")
def test_the_drivers_own_library_gives_its_version(tmp_path):
    (source := tmp_path / "nvml.c").write_text(
        "#include <string.h>\nint nvmlInit_v2() { return 0; }\nint nvmlShutdown() { return 0; }\n"
        'int nvmlSystemGetDriverVersion(char *to, int n) { return !strncpy(to, "580.65", n); }\n'
    )
    library = tmp_path / "libnvidia-ml.so.1"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    code = "from foretype_inference import nvidia; print(nvidia.driver_version())"
    env = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", code], env=env) == b"580.65\n"


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError("CUDA out of memory."), RuntimeError("CUBLAS_STATUS_ALLOC_FAILED")],
)
def test_a_full_card_is_explained(error):
    with pytest.raises(ForetypeError, match="GPU memory ran out"), explaining_lack_of_memory():
        raise error


@pytest.mark.parametrize("score", [torch.nan, torch.inf])
def test_an_overflow_is_explained(score):
    with pytest.raises(ForetypeError, match="overflowed"):
        logprobs(torch.tensor([[0.0, 1.0], [0.0, score]]).numpy())
