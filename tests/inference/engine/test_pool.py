"""Which cache serves a prompt. The caches have no layers, so they only record their tokens."""

from types import SimpleNamespace

import pytest

from foretype_inference.engine import caches
from foretype_inference.engine.caches import CachePool, shared_length
from foretype_inference.model.cache import SlidingCache


def pool_of(count):
    store = SimpleNamespace(keys=[], copy_from=lambda other, count: None)
    model = SimpleNamespace(new_cache=lambda context: SlidingCache(store, context, None, None))
    return CachePool(model, 1000, count)


def ask(pool, text, path="a.py", user="ann", answer=""):
    """How many tokens were reused. Each character is a token."""
    entry = pool.take(user, path, list(text))
    reused = entry.cache.rewind(shared_length(entry.cache.tokens, list(text)))
    entry.cache.tokens += text[reused:] + answer
    entry.busy = False
    return reused


def held(pool, user="ann"):
    return sorted("".join(it.cache.tokens) for it in pool.free_for(user) if it.user == user)


@pytest.mark.parametrize(
    ("first", "second", "length"),
    [("", "a", 0), ("a", "b", 0), ("a", "a", 1), ("ab", "abc", 2), ("abc", "axc", 1)],
)
def test_the_shared_length(first, second, length):
    assert shared_length(list(first), list(second)) == length


@pytest.mark.parametrize(
    ("path", "lost", "is_kept"),
    [
        ("a.py", 1, False),
        ("a.py", 64, False),
        ("a.py", 65, True),
        ("b.py", 0, False),
        ("b.py", 1, True),
    ],
)
def test_a_prompt_is_overwritten_only_if_little_of_it_is_lost(path, lost, is_kept):
    pool, start = pool_of(2), "s" * 10
    ask(pool, start + "a" * lost, answer="z" * 100)
    assert ask(pool, start + "b", path) == len(start)
    assert held(pool) == [start + "a" * lost + "z" * 100] * is_kept + [start + "b"]


def test_what_a_cancelled_prompt_never_read_is_no_loss():
    pool = pool_of(2)
    entry = pool.take("ann", "a.py", list("a" * 200))
    entry.cache.tokens, entry.busy = list("aa"), False
    ask(pool, "ab")
    assert held(pool) == ["ab"]


@pytest.mark.parametrize(("shared", "left"), [(64, "b"), (65, "s")])
def test_the_cache_used_longest_ago_goes_unless_it_has_much_to_lend(shared, left):
    pool, texts = pool_of(2), {"s": "s" * 200, "b": "b" * 200}
    ask(pool, texts["s"])
    ask(pool, texts["b"], "b.py")
    assert ask(pool, new := "s" * shared + "x", "c.py") == shared
    assert held(pool) == [texts[left], new]


def test_a_file_in_use_outlasts_one_that_was_opened_later():
    pool = pool_of(2)
    for name in "abac":
        ask(pool, name, f"{name}.py")
    assert held(pool) == ["a", "c"]


def test_moving_about_in_one_file_takes_only_two_caches():
    pool = pool_of(4)
    ask(pool, "a", "other.py")
    for place in "bcde":
        ask(pool, place * 100)
    assert held(pool) == ["a", "d" * 100, "e" * 100]


def test_unused_caches_serve_on_a_machine_that_has_just_started(monkeypatch):
    monkeypatch.setattr(caches, "time", SimpleNamespace(monotonic=lambda: 5))
    pool = pool_of(2)
    for name in "ab":
        ask(pool, name, f"{name}.py")
    assert held(pool) == ["a", "b"]


def test_a_busy_cache_serves_nobody_else():
    pool = pool_of(3)
    taken = [pool.take(user, "a.py", [1]) for user in ("ann", "ann", "bo")]
    assert len(set(taken)) == 3
    assert (pool.free, pool.free_for("ann"), pool.free_for("cy")) == (0, [], [])
    taken[0].busy = False
    assert (pool.free, pool.free_for("ann")) == (1, taken[:1])


def test_a_cache_that_changes_hands_keeps_no_tokens_and_no_logits():
    pool = pool_of(1)
    ask(pool, "ab")
    [entry] = pool.free_for("bo")
    entry.predictions.keep(["a"], ["row"])
    assert entry.reusable("bo", list("ab")) == 0
    assert pool.take("bo", "a.py", list("ab")) is entry
    assert (entry.cache.tokens, entry.predictions.recall(["a"], 1)) == ([], [])


@pytest.mark.parametrize(
    ("others", "seconds", "gains"), [(1, 599, 0), (1, 601, 1), (2, 0, 0), (3, 0, 1)]
)
def test_a_second_cache_comes_only_from_the_richer_or_the_absent(
    monkeypatch, others, seconds, gains
):
    pool, now = pool_of(others + 1), 5000
    monkeypatch.setattr(caches, "time", SimpleNamespace(monotonic=lambda: now))
    ask(pool, "a")
    for name in "xyz"[:others]:
        ask(pool, name, f"{name}.py", "bo")
    now += seconds
    ask(pool, "b", "b.py")
    assert held(pool) == ["a"] * gains + ["b"]
