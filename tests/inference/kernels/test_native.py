"""Each native operation against torch, at sizes that fill no vector, block, panel or page."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from foretype_inference.kernels.interface import Heads, Norm, Step, Stored
from foretype_inference.model.rotary import Rotary
from support.checkpoints import save_checkpoint, tiny_model
from support.kernel_sets import NATIVE_SETS, error, logits_of, make_kernels, model_on, random_tokens

pytestmark = pytest.mark.parametrize("kernel_set", NATIVE_SETS)
each_width = pytest.mark.parametrize("bits", [8, 4])
TORCH = make_kernels("torch")
SIZES = [(1, 3, 1), (2, 17, 31), (3, 32, 32), (5, 33, 33), (7, 95, 100), (13, 70, 257), (9, 50, 96)]


@pytest.fixture(autouse=True)
def seeded_on_one_thread():
    torch.manual_seed(0)
    torch.set_num_threads(1)  # as beside the native kernels, whose cores it would spin on


def step_of(kernels, count, outputs=0):
    store = kernels.new_store(1, Heads(1, 1, 2), count)
    return Step([0] * count, 0, outputs, np.empty(0), np.empty(0), store)


def run(kernels, step, operation):
    """Run one operation. Gives the buffer that it wrote, and the step's logits."""
    table, written = matrix_of(kernels, torch.ones(1, 1), "table"), []

    def forward(step):
        kernels.embed(table, step)
        written.append(operation())

    logits = kernels.compile(forward)(step)
    return torch.tensor(written[0][: len(step.tokens)]), torch.tensor(logits)


def padded(x):
    return F.pad(x, (0, -x.shape[1] % 32)).numpy()


def matrix_of(kernels, weight, role, **fields):
    stored = replace(Stored.of(weight.numpy()), narrow=range(len(weight)))
    return kernels.matrix(replace(stored, **fields), role)


def dequantized(kernel_set, bits, weight, **fields):
    kernels = make_kernels(kernel_set, len(weight), bits)
    matrix, written = matrix_of(kernels, weight, "plain", **fields), []
    step = step_of(kernels, len(weight))
    step.tokens[:] = range(len(weight))
    kernels.compile(lambda step: written.append(kernels.embed(matrix, step)))(step)
    assert not written[0][:, weight.shape[1] :].any()
    return torch.tensor(written[0][:, : weight.shape[1]])


def roundless(tokens, columns):
    """Activations whose Hadamard transform is whole numbers, which every set scales by one.

    The largest is 127 beside a zero, and the rest are small enough for AVX2's 16-bit sums.
    """
    x = torch.zeros(tokens, columns)
    for start in range(0, columns, 32):
        hadamard = torch.ones(1, 1)
        while 2 * len(hadamard) <= min(32, columns - start):
            hadamard = torch.kron(torch.tensor([[1.0, 1], [1, -1]]), hadamard)
        whole = torch.randint(-21, 22, (tokens, len(hadamard))).float()
        whole[:, -2:] = 0
        whole[:, -1] = -127
        x[:, start : start + len(hadamard)] = whole @ hadamard * (torch.rand(tokens, 1) + 0.1) / 400
    return x


@pytest.mark.parametrize(("bits", "most"), [(8, 0.006), (4, 0.085)])
def test_weights_round_little_even_beside_outliers(kernel_set, bits, most):
    weight = torch.randn(1100, 96) * torch.logspace(-3, 1, 1100)[:, None]
    for outlier in (1, 50):
        weight[:, 5] *= outlier
        rounded = dequantized(kernel_set, bits, weight)
        assert ((rounded - weight).norm(dim=1) / weight.norm(dim=1)).mean() < most
        assert error(rounded, weight) < 1.6 * most
    assert not dequantized(kernel_set, bits, torch.zeros(3, 40)).any()


@each_width
@pytest.mark.parametrize("operation", ["project", "add_product", "gate", "gelu", "logits"])
def test_products(kernel_set, bits, operation):
    def compute(kernels, x, weight, pad):
        norm, bias = Norm(kernels.vector(gains.numpy()), 0.01), kernels.vector(biases.numpy())
        matrix = matrix_of(kernels, weight, "gated" if operation == "gate" else "plain")
        normed, x, total = pad(x / gains), pad(x), pad(residual.clone())
        step = step_of(kernels, tokens, outputs=(tokens + 1) // 2)
        call = {
            "project": lambda: kernels.project(normed, norm, matrix, bias),
            "add_product": lambda: kernels.add_product(total, x, matrix, bias),
            "gelu": lambda: kernels.gelu(normed, norm, matrix, bias),
            "gate": lambda: kernels.gate(normed, norm, matrix),
            "logits": lambda: kernels.logits(normed, norm, matrix, step),
        }[operation]
        return call() if kernels is TORCH else run(kernels, step, call)[operation == "logits"]

    for tokens, rows, columns in SIZES:
        weight = torch.randn(2 * rows if operation == "gate" else rows, columns) / columns**0.5
        gains, biases = torch.rand(columns) + 0.5, torch.randn(rows)
        residual, rounded = torch.randn(tokens, rows), dequantized(kernel_set, bits, weight)
        # A part of a block has its largest value many times over, which AVX2 must scale down.
        least = 0.03 if kernel_set == "avx2" and columns % 32 else 2e-5
        for x, most in (roundless(tokens, columns), least), (torch.randn(tokens, columns), 0.03):
            actual = compute(make_kernels(kernel_set, bits=bits, threads=2), x, weight, padded)
            assert error(actual[:, :rows], compute(TORCH, x, rounded, lambda x: x)) < most
            assert not actual[:, rows:].any(), "the next operation reads the padding"


@pytest.mark.parametrize("narrow", [range(100), range(64), range(20, 100)])
def test_weights_that_came_in_4_bits_lose_nothing_more(kernel_set, narrow):
    levels = (torch.rand(100, 3, 32) * torch.randint(1, 17, (100, 3, 1))).floor()
    weight = (levels * torch.rand(100, 3, 1) - torch.randn(100, 3, 1)).flatten(1)
    fields = {"narrow": narrow, "is_rounded": True}
    rounded = dequantized(kernel_set, 4, weight, **fields)
    assert error(rounded[32:64], weight[32:64]) < 0.001 and error(rounded, weight) < 0.02
    # Equal sizes make every sum as large as it can be.
    x = torch.cat([torch.randn(5, 96), torch.ones(1, 96), -torch.ones(1, 96)])
    kernels, total = make_kernels(kernel_set, bits=4), padded(torch.zeros(7, 100))
    matrix = matrix_of(kernels, weight, "plain", **fields)
    actual, _ = run(
        kernels, step_of(kernels, 7), lambda: kernels.add_product(total, x.numpy(), matrix)
    )
    assert error(actual[:, :100], x @ rounded.T) < 0.03


@each_width
def test_no_sum_overflows_when_every_product_is_as_large_as_can_be(kernel_set, bits):
    # Rows and activations are transformed alike, so each of these becomes 32 equal sizes.
    x = torch.cat([torch.eye(32), -torch.eye(32)])
    kernels = make_kernels(kernel_set, len(x), bits)
    matrix, total = matrix_of(kernels, x, "plain"), padded(torch.zeros(len(x), len(x)))
    actual, _ = run(
        kernels, step_of(kernels, len(x)), lambda: kernels.add_product(total, x.numpy(), matrix)
    )
    assert error(actual, x @ dequantized(kernel_set, bits, x).T) < 0.02


@pytest.mark.parametrize(
    "heads", [Heads(1, 1, 2), Heads(9, 3, 22), Heads(7, 1, 80), Heads(2, 2, 256)]
)
@pytest.mark.parametrize("window", [None, 1, 5, 64, 257])
def test_attention(kernel_set, heads, window):
    rotary = Rotary([0.9**pair for pair in range(heads.size // 2)])
    for start, count in (0, 1), (0, 67), (63, 2), (255, 1), (250, 31), (509, 70), (768, 3):
        kernels = make_kernels(kernel_set, count, threads=2)
        ours, theirs = (k.new_store(2, heads, start + count) for k in (kernels, TORCH))
        past = torch.randn(2, heads.key_value, start + count, heads.size).half()
        for store in ours, theirs:
            store.write(
                1, 0, *(past if store is theirs else past.numpy())
            )  # beyond `start` too, as a rewind leaves it
        qkv = torch.randn(count, (heads.query + 2 * heads.key_value) * heads.size)
        step, reference = (
            Step([0] * count, start, 0, *rotary.at(start, count), s) for s in (ours, theirs)
        )
        expected, given = TORCH.attend(qkv, heads, 1, window, reference), padded(qkv)
        actual, _ = run(kernels, step, lambda: kernels.attend(given, heads, 1, window, step))  # noqa: B023
        torch.testing.assert_close(actual.numpy(), padded(expected), atol=3e-3, rtol=0)
        for stored, exact in zip(
            *(s.read(1, 0, start + count) for s in (ours, theirs)), strict=True
        ):
            torch.testing.assert_close(torch.tensor(stored).float(), exact, atol=1e-6, rtol=2**-10)
        assert not ours.keys[0].any() and not ours.values[0].any()


def test_huge_and_zero_activations_give_finite_results(kernel_set):
    kernels, heads = make_kernels(kernel_set), Heads(2, 1, 16)
    x = padded(torch.randn(4, 64) * torch.tensor([[0], [1e-35], [1e3], [1e6]]))
    norm = Norm(kernels.vector(np.full(64, 1e3, np.float32)), 1e-6)
    matrix = matrix_of(kernels, torch.randn(64, 64), "gated")
    step = Step([0] * 4, 0, 0, *Rotary([1.0] * 8).at(0, 4), kernels.new_store(1, heads, 4))
    assert run(kernels, step, lambda: kernels.gate(x, norm, matrix))[0].isfinite().all()
    assert run(kernels, step, lambda: kernels.attend(x, heads, 0, None, step))[0].isfinite().all()


@pytest.fixture(scope="module")
def awkward_model(tmp_path_factory):
    sizes = {"hidden_size": 66, "intermediate_size": 77, "num_attention_heads": 3}
    windows = {"use_sliding_window": True, "sliding_window": 70, "max_window_layers": 1}
    model = tiny_model("qwen2", num_key_value_heads=1, **sizes, **windows)
    return save_checkpoint(model, tmp_path_factory.mktemp("awkward"))


@each_width
def test_chunks_and_threads_change_no_bit(kernel_set, bits, awkward_model):
    tokens = random_tokens(530)
    first, *others = (
        logits_of(
            model_on(kernel_set, awkward_model, weights=f"int{bits}", chunk=chunk, threads=threads),
            tokens,
        )
        for chunk, threads in ((1, 1), (7, 3), (100, 2), (100, 1), (530, 5))
    )
    assert all(torch.equal(first, other) for other in others)


def test_nothing_out_of_range_reaches_c(kernel_set, awkward_model):
    model = model_on(kernel_set, awkward_model, chunk=4)
    cache = model.new_cache(6)
    for tokens, outputs in ([257], 1), ([-1], 1), ([], 0), ([1] * 5, 1), ([1], 2), ([1], -1):
        with pytest.raises((IndexError, ValueError)):
            model.forward(tokens, cache, outputs)
    model.forward([1] * 4, cache, 0)
    with pytest.raises(ValueError, match="full"):
        model.forward([1] * 3, cache, 0)
    assert cache.tokens == [1] * 4
