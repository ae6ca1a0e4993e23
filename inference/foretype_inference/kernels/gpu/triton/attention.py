"""Attention over the filled part of the cache, within the window.

A program takes all the queries that share a key head, so each key is read once. With few tokens
that is too few programs for the card, so the keys are split too and a second kernel merges.
"""

import math
from dataclasses import dataclass

import torch
import triton
import triton.language as tl
from torch import Tensor

from foretype_inference.kernels.gpu import inputs
from foretype_inference.kernels.gpu.triton.launch import Launcher, take_turn
from foretype_inference.kernels.gpu.triton.rotation import cache_of
from foretype_inference.kernels.interface import Heads

_START, _COUNT = tl.constexpr(inputs.START), tl.constexpr(inputs.COUNT)
_UNSEEN = tl.constexpr(-1e30)  # finite, so that a split with no key to see gives no NaN
_NO_WINDOW = 2**30
_MOST_SPLITS = 32


@dataclass(frozen=True)
class Tiling:
    queries: int
    keys: int
    splits: int
    stages: int
    warps: int = 4


def plan_for(tokens: int, heads: Heads, processors: int) -> Tiling:
    shared = tokens * heads.query // heads.key_value
    queries = 16 if shared <= 16 else 64
    programs = triton.cdiv(shared, queries) * heads.key_value
    splits = min(_MOST_SPLITS, triton.next_power_of_2(processors // programs + 1))
    keys = 16 if heads.size > 128 else 64 if queries == 16 else 32  # more would spill registers
    return Tiling(queries, keys, splits, 2)


@triton.jit(do_not_specialize=["layer", "window"])
def _attend(
    queries: tl.tensor,
    header: tl.tensor,
    out: tl.tensor,
    log_sums: tl.tensor,
    layer: int,
    window: int,
    scale: float,
    GROUP: tl.constexpr,
    SIZE: tl.constexpr,
    WIDTH: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
    OVERLAP: tl.constexpr,
) -> None:
    block, head, split = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    key_heads, splits = tl.num_programs(1), tl.num_programs(2)
    start, count = tl.load(header + _START).to(tl.int32), tl.load(header + _COUNT).to(tl.int32)
    keys, values = cache_of(header, layer * key_heads + head, queries, SIZE)
    take_turn(OVERLAP)
    earliest = block * QUERIES // GROUP
    if earliest >= count:
        return

    query = block * QUERIES + tl.arange(0, QUERIES)
    token, column = query // GROUP, tl.arange(0, WIDTH)[None, :]
    row = (token * key_heads + head) * GROUP + query % GROUP
    real = (token < count)[:, None] & (column < SIZE)
    q = tl.load(queries + row[:, None] * SIZE + column, real, 0)

    low = tl.maximum(0, start + earliest + 1 - window)
    high = start + tl.minimum(count, tl.cdiv((block + 1) * QUERIES, GROUP))
    share = tl.cdiv(tl.cdiv(high - low, KEYS), splits) * KEYS
    low += split * share
    high = tl.minimum(high, low + share)

    best = tl.full((QUERIES,), _UNSEEN, tl.float32)
    total = tl.zeros((QUERIES,), tl.float32)
    mixed = tl.zeros((QUERIES, WIDTH), tl.float32)
    for first in range(low, high, KEYS):
        slot = first + tl.arange(0, KEYS)
        filled = (slot < high)[:, None] & (column < SIZE)
        k = tl.load(keys + slot[:, None] * SIZE + column, filled, 0)
        v = tl.load(values + slot[:, None] * SIZE + column, filled, 0)
        distance = (start + token)[:, None] - slot[None, :]
        seen = (distance >= 0) & (distance < window)
        scores = tl.where(seen, tl.dot(q, tl.trans(k)) * scale, -float("inf"))
        new_best = tl.maximum(best, tl.max(scores, 1))
        weights, fade = tl.exp2(scores - new_best[:, None]), tl.exp2(best - new_best)
        total = total * fade + tl.sum(weights, 1)
        mixed = tl.dot(weights.to(v.dtype), v, mixed * fade[:, None])
        best = new_best

    total = tl.maximum(total, 1)  # the best key alone weighs 1
    row = row * splits + split
    tl.store(out + row[:, None] * SIZE + column, mixed / total[:, None], real)
    if log_sums is not None:
        tl.store(log_sums + row, best + tl.log2(total), token < count)


@triton.jit
def _merge(
    parts: tl.tensor,
    log_sums: tl.tensor,
    out: tl.tensor,
    SPLITS: tl.constexpr,
    SIZE: tl.constexpr,
    WIDTH: tl.constexpr,
    OVERLAP: tl.constexpr,
) -> None:
    take_turn(OVERLAP)
    row, column = tl.program_id(0), tl.arange(0, WIDTH)
    part = row * SPLITS + tl.arange(0, SPLITS)
    logs = tl.load(log_sums + part)
    mixed = tl.load(parts + part[:, None] * SIZE + column[None, :], column[None, :] < SIZE)
    weights = tl.exp2(logs - tl.max(logs))
    merged = tl.sum(mixed * weights[:, None], 0) / tl.sum(weights)
    tl.store(out + row * SIZE + column, merged, column < SIZE)


def attend(
    launch: Launcher, queries: Tensor, heads: Heads, layer: int, window: int | None, header: Tensor
) -> Tensor:
    plan = plan_for(len(queries), heads, launch.processors)
    group, rows = heads.query // heads.key_value, len(queries) * heads.query
    sizes = {"SIZE": heads.size, "WIDTH": max(16, triton.next_power_of_2(heads.size))}
    parts = out = torch.empty_like(queries)
    log_sums = None
    if plan.splits > 1:
        parts = queries.new_empty((rows, plan.splits, heads.size), dtype=torch.float32)
        log_sums = parts.new_empty((rows, plan.splits))
    scale = math.log2(math.e) / math.sqrt(heads.size)
    launch(
        _attend,
        (triton.cdiv(len(queries) * group, plan.queries), heads.key_value, plan.splits),
        *(queries, header, parts, log_sums, layer, window or _NO_WINDOW, scale),
        GROUP=group,
        QUERIES=plan.queries,
        KEYS=plan.keys,
        num_stages=plan.stages,
        num_warps=plan.warps,
        **sizes,
    )
    if plan.splits > 1:
        warps = max(1, plan.splits // 8)
        launch(_merge, (rows,), parts, log_sums, out, SPLITS=plan.splits, num_warps=warps, **sizes)
    return out
