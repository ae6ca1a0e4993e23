"""Each GPU kernel set against transformers in float32, on a stand-in card and on a real one."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch

from foretype_inference.kernels.gpu import inputs, matrices
from foretype_inference.kernels.gpu.card import open_card
from foretype_inference.kernels.gpu.setup import Setup
from foretype_inference.kernels.interface import Stored
from foretype_inference.kernels.torch_kernels import TorchKernels
from foretype_inference.model.checkpoint import open_checkpoint
from foretype_inference.model.loaded import load_transformer
from support.checkpoints import save_checkpoint, tiny_model
from support.kernel_sets import error, reference_logits
from support.stand_in_card import StandInCard

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the interpreter, on padding

MODELS = {
    "llama": {"num_attention_heads": 2, "head_dim": 128, "hidden_size": 512},
    "mistral": {"sliding_window": 20, "hidden_size": 128, "intermediate_size": 256},
    # No size is a power of two or fills a tile, and one layer of the two has a window.
    "qwen2": {
        "hidden_size": 120,
        "num_attention_heads": 6,
        "intermediate_size": 77,
        "tie_word_embeddings": True,
        "use_sliding_window": True,
        "sliding_window": 70,
        "max_window_layers": 1,
    },
    "qwen3": {"head_dim": 24},
    "starcoder2": {"sliding_window": 20},
    "granitemoehybrid": {
        "layer_types": ["attention"] * 2,
        "num_local_experts": 0,
        "position_embedding_type": "rope",
        "shared_intermediate_size": 96,
        "tie_word_embeddings": True,
        "embedding_multiplier": 12,
        "attention_multiplier": 1 / 16,
        "residual_multiplier": 0.263,
        "logits_scaling": 4,
    },
}
# The most relative error in any token's logits. float16 is exact enough to show one wrong key.
TOLERANCES = {torch.float32: 1e-4, torch.float16: 0.01, torch.bfloat16: 0.05}
CHUNK, CONTEXT = 66, 200
IDS = random.Random(0).choices(range(256), k=CONTEXT)

# The interpreter is slow, and has no bfloat16.
ON_THE_STAND_IN = [
    "llama triton float16",
    "qwen2 triton int8",
    "mistral triton int4",
    *(f"{name} torch-graphs float16" for name in MODELS),
    *(f"mistral torch-graphs {weights}" for weights in ("bfloat16", "int8", "int4")),
    *(f"{name} torch float32" for name in MODELS),
]
ON_A_CARD = [
    pytest.param(f"{name} {tier} {weights} card", marks=pytest.mark.gpu)
    for name in MODELS
    for tier in ("triton", "torch-graphs", "torch")
    for weights in ("float16", "bfloat16", "int8", "int4")
    if tier != "triton" or name not in ("qwen3", "starcoder2")
]


class Pair:
    def __init__(self, folder, family, tier, weights, is_real=False):
        if tier == "triton":
            pytest.importorskip("triton")
            if not is_real and torch.cuda.is_available():
                pytest.skip("the card runs the Triton kernels")
        self.card = open_card("cuda") if is_real else StandInCard(triton=tier == "triton")
        if not is_real:
            self.card.keeps_shapes = family == "mistral"  # as Apple's GPU does
        self.reference = tiny_model(family, **MODELS[family])
        if "int" in weights:
            self.round_reference()
        self.folder = save_checkpoint(self.reference, folder)
        self.model = self.load(Setup(tier, weights, CHUNK).kernels(self.card))
        is_quantized = "int" in weights
        self.tolerance = TOLERANCES[self.card.dtype if is_quantized else getattr(torch, weights)]
        self.tolerance += 0.01 * is_quantized

    def round_reference(self):
        """To levels that 4 bits hold, so that the test sees the kernels and not the rounding."""
        for weight in (it for it in self.reference.parameters() if it.ndim == 2):
            step = weight.std() / 4
            levels = (weight / step).floor().clamp(-8, 7) + 0.5
            levels[:, :: matrices.GROUP], levels[:, 1 :: matrices.GROUP] = -7.5, 7.5
            weight.copy_(levels * step)

    def load(self, kernels):
        return load_transformer(open_checkpoint(self.folder), kernels, lambda state: None)[0]

    def add(self, tokens, cache, outputs):
        logits = self.model.forward(tokens, cache, outputs)
        assert len(logits) == outputs
        if outputs:
            expected = reference_logits(self.reference, cache.tokens)[-outputs:]
            assert error(logits, expected) < self.tolerance


@pytest.fixture(scope="module", params=ON_THE_STAND_IN + ON_A_CARD)
def pair(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        if "triton" in request.param and "card" not in request.param:
            patch.setattr(inputs, "_SIZES", (1, 4, 17))  # each size is interpreted once more
        yield Pair(tmp_path_factory.mktemp("model"), *request.param.split())


def test_chunks_of_every_kind_on_past_the_window(pair):
    cache = pair.model.new_cache(CONTEXT)
    for count, outputs in (1, 1), (2, 0), (3, 3), (17, 17), (65, 2), (1, 1):
        pair.add(IDS[len(cache.tokens) :][:count], cache, outputs)


def test_several_caches_rewind_copy_and_fill_up(pair):
    first, second, small = (pair.model.new_cache(context) for context in (CONTEXT, CONTEXT, 15))
    pair.add(IDS[:12], small, 0)
    pair.add(IDS[20:27], first, 0)
    second.copy_from(first, 6)
    first.rewind(4)
    for cache in (first, second, small):  # the small one's padding is past its end
        pair.add(IDS[30:33], cache, 2)


def test_a_slide_agrees_with_the_cpu(pair):
    """A slid cache has no equal in transformers, so the CPU's float32 pass is the reference."""
    logits = []
    for model in pair.model, pair.load(TorchKernels(torch.device("cpu"), torch.float32, CHUNK)):
        model.forward(IDS[:8], cache := model.new_cache(12), 0)
        cache.slide(2, 3)
        logits.append(model.forward(IDS[8:10], cache, 2))
    assert error(*logits) < pair.tolerance


def test_no_step_records_a_graph_and_bad_steps_never_reach_the_card(pair, monkeypatch):
    cache = pair.model.new_cache(CONTEXT)
    monkeypatch.setattr(pair.card, "recorder", None)
    with pytest.raises(IndexError):
        pair.model.forward([257], cache, 1)
    with pytest.raises(ValueError, match="does not fit"):
        pair.model.forward(IDS[: CHUNK + 1], cache, 1)
    pair.add(IDS[:2], cache, 1)


def test_weights_that_came_in_4_bits_lose_nothing_more():
    levels = torch.randint(16, (64, 8, 32)).clamp(torch.randint(4, (64, 8, 1)), torch.tensor(15))
    weight = (levels * torch.rand(64, 8, 1) - torch.randn(64, 8, 1)).flatten(1)
    stored = replace(Stored.of(weight.numpy()), is_rounded=True)
    matrix = matrices.as_int4(stored, torch.device("cpu"), torch.float32)
    assert error(matrices.linear(torch.eye(256), matrix).T, weight) < 1e-4


def test_an_overflow_does_not_outlast_its_request(tmp_path):
    reference = tiny_model()
    reference.model.embed_tokens.weight[7] = 1e6
    kernels = Setup("torch-graphs", "float16", 8).kernels(StandInCard())
    checkpoint = open_checkpoint(save_checkpoint(reference, tmp_path))
    model, _ = load_transformer(checkpoint, kernels, lambda _: None)
    cache = model.new_cache(16)
    assert np.isnan(model.forward([1, 2, 3, 7], cache, 1)).all()
    cache.rewind(0)
    assert error(model.forward([1, 2], cache, 2), reference_logits(reference, [1, 2])) < 0.01


@pytest.mark.parametrize(("quantize", "most"), [(matrices.as_int8, 0.01), (matrices.as_int4, 0.08)])
def test_quantizing_loses_no_more_than_its_bits_explain(quantize, most):
    torch.manual_seed(0)
    weight, x = torch.randn(4112, 256) * torch.logspace(-3, 1, 4112)[:, None], torch.randn(64, 256)
    weight[0] = 0
    product = matrices.linear(
        x, quantize(Stored.of(weight.numpy()), torch.device("cpu"), torch.float32)
    )
    errors = (product - x @ weight.T).norm(dim=0) / (x @ weight.T).norm(dim=0)
    assert errors[1:].mean() < most and errors[1:].max() < 2 * most
    assert product[:, 0].abs().max() < 1e-5
