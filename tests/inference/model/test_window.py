"""Mistral's sliding window against transformers, on every kernel set."""

import math
import random
from functools import cache

import pytest

from support.checkpoints import save_checkpoint, tiny_model
from support.kernel_sets import (
    KERNEL_SETS,
    context_on,
    error,
    logits_of,
    model_on,
    random_tokens,
    reference_logits,
    tolerance,
)

pytestmark = pytest.mark.parametrize("kernel_set", KERNEL_SETS)
WINDOW = 12
TOKENS = random_tokens(8 * WINDOW)


@cache
def mistral(window=WINDOW):
    return tiny_model("mistral", sliding_window=window)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_checkpoint(mistral(), tmp_path_factory.mktemp("mistral"))


@pytest.mark.parametrize("chunk", [1, 5, WINDOW - 1, WINDOW, WINDOW + 1, 30, len(TOKENS)])
def test_any_chunk_agrees_far_beyond_the_window(kernel_set, folder, chunk):
    logits = logits_of(model_on(kernel_set, folder, chunk=chunk), TOKENS)
    assert error(logits, reference_logits(mistral(), TOKENS)) < tolerance(kernel_set)
    for wrong in WINDOW - 1, WINDOW + 1:  # the tolerance would notice a window off by one
        assert error(logits, reference_logits(mistral(wrong), TOKENS)) > 2 * tolerance(kernel_set)


def test_the_public_api_reads_past_the_context_exactly(kernel_set, folder):
    context = context_on(kernel_set, folder, context=WINDOW + 4, chunk=5, format="prefix")
    context.add(TOKENS)
    assert error(context.logits, reference_logits(mistral(), TOKENS)[-1]) < tolerance(kernel_set)


@pytest.mark.parametrize("chunk", [1, 8, 30])
def test_rewinds_and_copies_agree_or_say_that_they_kept_nothing(kernel_set, folder, chunk):
    rng, model = random.Random(chunk), model_on(kernel_set, folder, chunk=chunk)
    cache, spare = model.new_cache(WINDOW), model.new_cache(WINDOW)
    late_rewinds = 0
    for turn in range(40):
        added = random_tokens(rng.randint(1, 40), seed=turn)
        tokens = cache.tokens + added
        expected = reference_logits(mistral(), tokens)[-len(added) :]
        assert error(logits_of(model, added, cache), expected) < tolerance(kernel_set)
        wanted = max(0, len(tokens) - rng.choice([1, 1, 1, 2, 4, 9, 35]))
        kept = cache.reusable(wanted)
        if rng.random() < 0.3:
            spare.copy_from(cache, kept)
            cache, spare = spare, cache
        else:
            assert cache.rewind(wanted) == kept
        assert kept in (0, wanted) and cache.tokens == tokens[:kept]
        assert kept == wanted or wanted < len(tokens) - 1, "the last token can always be taken back"
        late_rewinds += kept > 3 * WINDOW
    assert late_rewinds > 3


def test_a_rewind_goes_back_as_far_as_a_whole_window_is_stored(kernel_set, folder):
    model = model_on(kernel_set, folder, chunk=8)
    for back, is_kept in (0, True), (1, False):
        cache = model.new_cache(WINDOW)
        logits_of(model, TOKENS[:40], cache)
        count = 40 - cache.slot + WINDOW - 1 - back
        assert cache.reusable(count) == cache.rewind(count) == count * is_kept


def test_half_of_the_slack_is_always_left_for_rewinds(kernel_set, folder):
    model = model_on(kernel_set, folder, chunk=8)
    cache = model.new_cache(WINDOW)
    for length, token in enumerate(TOKENS[:40], 1):
        model.forward([token], cache, 1)
        assert cache.reusable(count := max(0, length - 4)) == count


@pytest.fixture(scope="module")
def true_size(tmp_path_factory):
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 1}
    stock = tiny_model("mistral", sliding_window=4096, head_dim=16, **sizes)
    tokens = random_tokens(10_000)
    expected = reference_logits(stock, tokens)
    return save_checkpoint(stock, tmp_path_factory.mktemp("true-size")), tokens, expected


def test_a_true_size_window(kernel_set, true_size):
    folder, tokens, expected = true_size
    model = model_on(kernel_set, folder, chunk=128)
    cache = model.new_cache(len(tokens))
    logits = logits_of(model, tokens, cache)
    assert error(logits, expected) < tolerance(kernel_set)
    assert (
        math.prod(cache.store.keys.shape)
        == math.prod(cache.store.values.shape)
        == (4096 + 128) * 16
    )

    # One key in 4,096 hides in any tolerance, so find the last row that one token changes at all.
    other = [*tokens[:300], tokens[300] ^ 1, *tokens[301:4480]]
    changed = (logits_of(model, other) != logits[: len(other)]).any(dim=1).nonzero()
    assert (changed.min(), changed.max()) == (300, 300 + 4095)
