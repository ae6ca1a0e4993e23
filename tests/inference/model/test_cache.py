"""Context shifts, on every kernel set.

In one layer, a key depends only on its own token and position. So whatever a cache has been
through, it must give what transformers gives for a fresh pass over the tokens that it records.
"""

import math
import random

import pytest
import torch

from foretype_inference.api import ForetypeError
from foretype_inference.kernels.native.store import NativeStore
from foretype_inference.kernels.torch_kernels import TorchStore
from support.checkpoints import save_checkpoint, tiny_model
from support.kernel_sets import (
    KERNEL_SETS,
    context_on,
    error,
    logits_of,
    model_on,
    random_tokens,
    record_steps,
    reference_logits,
    tolerance,
)
from support.tokenizers import byte_tokenizer

each_set = pytest.mark.parametrize("kernel_set", KERNEL_SETS)
BOS = 256


@pytest.fixture(scope="module")
def stock():
    return tiny_model(num_hidden_layers=1)


@pytest.fixture(scope="module")
def folder(stock, tmp_path_factory):
    """Its tokenizer has a BOS, which the mistral format uses and the prefix format does not."""
    return save_checkpoint(stock, tmp_path_factory.mktemp("one-layer"), byte_tokenizer(["<s>"]))


def assert_fresh(context, stock, kernel_set):
    assert error(context.logits, reference_logits(stock, context.tokens)[-1]) < tolerance(
        kernel_set
    )


@each_set
def test_adding_6_to_12345_leaves_23456(kernel_set, folder, stock):
    context = context_on(kernel_set, folder, context=5, keep=0, discard=1)
    for token in range(1, 7):
        context.add([token])
        assert_fresh(context, stock, kernel_set)
    assert context.tokens == [2, 3, 4, 5, 6]


@each_set
@pytest.mark.parametrize("chunk", [1, 3, 64])
@pytest.mark.parametrize(
    ("format", "keep", "discard", "left"),
    [
        ("mistral", 0, 1, [BOS, 16, 17, 18, 19, 20]),
        ("mistral", 2, 1, [BOS, 1, 2, 18, 19, 20]),
        ("mistral", 1, 4, [BOS, 1, 18, 19, 20]),
        ("prefix", 2, 3, [1, 2, 18, 19, 20]),
    ],
)
def test_one_bos_and_the_kept_tokens_outlast_shifts(
    kernel_set, folder, stock, chunk, format, keep, discard, left
):
    options = {"format": format, "keep": keep, "discard": discard, "chunk": chunk}
    context = context_on(kernel_set, folder, context=6, **options)
    context.add(range(1, 21))
    assert context.tokens == left
    assert_fresh(context, stock, kernel_set)


def test_a_shift_that_cannot_fit_is_refused(folder):
    with pytest.raises(ForetypeError, match="too small to keep 4 after BOS and discard 1"):
        context_on("torch", folder, context=5, keep=4, discard=1, format="mistral")


def test_a_full_cache_takes_no_more_and_loses_nothing(folder):
    model = model_on("torch", folder)
    cache = model.new_cache(3)
    logits_of(model, [1, 2, 3], cache)
    with pytest.raises(ValueError, match="full"):
        logits_of(model, [4], cache)
    assert cache.tokens == [1, 2, 3]
    assert cache.reusable(3) == 3


@each_set
@pytest.mark.parametrize("seed", range(3))
def test_any_series_of_operations(kernel_set, folder, stock, seed):
    rng, model = random.Random(seed), model_on(kernel_set, folder, chunk=7)
    size = (12, 70, 150)[seed]
    cache, spare, tokens = model.new_cache(size), model.new_cache(size), []
    for turn in range(80):
        operation = rng.choice(["slide", "slide", "slide", "slide", "rewind", "copy"])
        count = rng.choice([rng.randint(0, len(tokens)), min(len(tokens), rng.randint(0, 4))])
        if operation == "slide" and len(tokens) > 3:
            keep = rng.choice([0, 1, 3, 3])
            discard = rng.randint(1, len(tokens) - keep)
            cache.slide(keep, discard)
            del tokens[keep : keep + discard]
        elif operation == "rewind":
            assert cache.rewind(count) == count
            del tokens[count:]
        elif operation == "copy":
            del tokens[cache.reusable(count) :]
            spare.copy_from(cache, len(tokens))
            cache, spare = spare, cache
        assert (cache.tokens, cache.room) == (tokens, size - len(tokens))
        if added := random_tokens(rng.randint(0, cache.room), seed=turn):
            tokens += added
            expected = reference_logits(stock, tokens)[-len(added) :]
            assert error(logits_of(model, added, cache), expected) < tolerance(kernel_set)


@pytest.mark.parametrize("left", [19, 20])
def test_kept_tokens_that_are_written_anew_slide_as_the_new_ones(folder, stock, left):
    model = model_on("torch", folder)
    cache = model.new_cache(32)
    for seed in range(2):
        logits_of(model, random_tokens(cache.room, seed), cache)
        cache.slide(20, 5)
        logits = logits_of(model, [1], cache)
        assert error(logits, reference_logits(stock, cache.tokens)[-1:]) < tolerance("torch")
        cache.rewind(left)


@pytest.mark.parametrize(
    ("kernel_set", "weights", "rounding"),
    [("torch", "bfloat16", 2**-8), *((name, "int8", 2**-11) for name in KERNEL_SETS[1:])],
)
def test_a_thousand_shifts_build_up_no_error_in_16_bits(kernel_set, weights, rounding, folder):
    model, tokens = model_on(kernel_set, folder, weights=weights), random_tokens(2024)
    cache, direct = model.new_cache(1024), model.new_cache(2024)
    logits_of(model, tokens[:1024], cache)
    for token in tokens[1024:]:
        cache.slide(4, 1)
        cache.rewind(1023)  # as after a draft; the exact keys must outlast it
        logits = model.forward([token], cache, 1)
    assert cache.tokens == tokens[:4] + tokens[1004:]
    assert error(logits, logits_of(model, cache.tokens)[-1:]) < 0.02

    # The same tokens, computed straight at the positions that they have reached.
    logits_of(model, tokens[:1000] + cache.tokens, direct)
    keys, expected = cache.store.read(0, 0, 1024)[0], direct.store.read(0, 1000, 2024)[0]
    assert keys.itemsize == 2
    assert error(cache.store.floats(keys), direct.store.floats(expected)) < 3 * rounding


@each_set
def test_ten_contexts_take_flat_memory_and_linear_work(kernel_set, folder, monkeypatch):
    context = context_on(kernel_set, folder, context=128, keep=4, chunk=32)
    steps, moved, stores = record_steps(monkeypatch), [], set()

    def counting(write):
        def counted(store, layer, start, keys, values):
            moved.append(keys.shape[1])
            stores.add((id(store.keys), math.prod(store.keys.shape)))
            write(store, layer, start, keys, values)

        return counted

    for kind in TorchStore, NativeStore:
        monkeypatch.setattr(kind, "write", counting(kind.write))
    tokens = random_tokens(1280)
    for start in range(0, len(tokens), 128):
        moved.clear()
        context.add(tokens[start : start + 128])
        assert len(context.tokens) <= 128 and sum(moved) <= 3 * 128
    assert [token for step in steps for token in step] == tokens, "each is computed once"
    assert [size for _, size in stores] == [128 * 2 * 16]


@each_set
def test_shifts_of_a_deep_model_do_not_depend_on_the_chunk(kernel_set, tmp_path):
    save_checkpoint(tiny_model(num_hidden_layers=3), tmp_path)
    first, *others = (context_on(kernel_set, tmp_path, context=40, chunk=n) for n in (1, 7, 64))
    for context in first, *others:
        context.add(random_tokens(150))
    for context in others:
        assert context.tokens == first.tokens
        assert error(context.logits, first.logits) < 1e-4
        assert kernel_set == "torch" or torch.equal(context.logits, first.logits)
