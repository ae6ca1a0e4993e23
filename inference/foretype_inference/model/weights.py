"""Which tensors of a checkpoint make which weights of the forward pass. Names are Llama's."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, takewhile

import numpy as np

from foretype_inference.kernels.interface import Array, Floats, Kernels, Matrix, Norm, Role, Stored
from foretype_inference.model.int4 import narrow_rows
from foretype_inference.model.shape import Shape
from foretype_inference.model.tensor_names import split_name

# Gives the tensor of this name, which must have this size.
Source = Callable[[str, tuple[int, ...]], Stored]


@dataclass(frozen=True)
class Layer:
    attention_norm: Norm
    qkv: Matrix
    qkv_bias: Array | None
    head_norm: Norm | None
    attention_out: Matrix
    attention_out_bias: Array | None
    mlp_norm: Norm
    up: Matrix  # after the gate, if there is one
    up_bias: Array | None
    down: Matrix
    down_bias: Array | None


@dataclass(frozen=True)
class ModelWeights:
    embedding: Matrix
    layers: list[Layer]
    final_norm: Norm
    head: Matrix


@dataclass(frozen=True)
class _Recipe:
    role: Role
    columns: int
    parts: dict[str, int]  # the modules whose rows are stacked, and how many each has


def _recipes(shape: Shape) -> dict[str, _Recipe]:
    hidden, inner, heads = shape.hidden, shape.inner, shape.heads
    counts = {"q": heads.query, "k": heads.key_value, "v": heads.key_value}
    recipes = {"embedding": _Recipe("table", hidden, {"model.embed_tokens": shape.vocabulary})}
    for i in range(shape.layers):
        attention, mlp = f"model.layers.{i}.self_attn", f"model.layers.{i}.mlp"
        qkv = {f"{attention}.{part}_proj": count * heads.size for part, count in counts.items()}
        out = {f"{attention}.o_proj": hidden}
        gate = {f"{mlp}.gate_proj": inner} if shape.traits.is_gated else {}
        up = gate | {f"{mlp}.up_proj": inner}
        recipes[f"{i}.qkv"] = _Recipe("plain", hidden, qkv)
        recipes[f"{i}.attention_out"] = _Recipe("plain", heads.query * heads.size, out)
        recipes[f"{i}.up"] = _Recipe("gated" if gate else "plain", hidden, up)
        recipes[f"{i}.down"] = _Recipe("plain", inner, {f"{mlp}.down_proj": hidden})
    if not shape.tied:
        recipes["head"] = _Recipe("table", hidden, {"lm_head": shape.vocabulary})
    return recipes


def _vectors(shape: Shape) -> dict[str, dict[str, int]]:
    """For each vector, the tensors that are joined to make it, and their sizes."""
    traits, vectors = shape.traits, dict[str, dict[str, int]]()
    kinds = ("weight", "bias")[: 1 + traits.layer_norm]
    norms = ("input_layernorm", "post_attention_layernorm")
    for name in ("norm", *(f"layers.{i}.{it}" for i in range(shape.layers) for it in norms)):
        vectors |= {f"{name}.{kind}": {f"model.{name}.{kind}": shape.hidden} for kind in kinds}
    for i in range(shape.layers if traits.head_norms else 0):
        names = (f"model.layers.{i}.self_attn.{part}_norm.weight" for part in "qk")
        vectors[f"layers.{i}.head_norm.weight"] = dict.fromkeys(names, shape.heads.size)
    for key, recipe in _recipes(shape).items():
        has_bias = traits.qkv_bias if key.endswith("qkv") else traits.other_biases
        if has_bias and recipe.role != "table":
            vectors[key] = {f"{name}.bias": rows for name, rows in recipe.parts.items()}
    return vectors


def tensor_sizes(shape: Shape) -> dict[str, tuple[int, ...]]:
    """Every tensor of a checkpoint."""
    sizes: dict[str, tuple[int, ...]] = {}
    for recipe in _recipes(shape).values():
        sizes |= {f"{name}.weight": (rows, recipe.columns) for name, rows in recipe.parts.items()}
    return sizes | {name: (n,) for it in _vectors(shape).values() for name, n in it.items()}


def matrix_sizes(shape: Shape) -> dict[str, int]:
    """How many weights each matrix of the forward pass has."""
    return {key: it.columns * sum(it.parts.values()) for key, it in _recipes(shape).items()}


def check_ends(shape: Shape, source: Source) -> None:
    """A tensor's last row shows at once that a file is cut short, or of a bad type."""
    for name, size in tensor_sizes(shape).items():
        source(name, size).rows(size[0] - 1, size[0])


def with_gains(shape: Shape, source: Source) -> Source:
    """The tensors of the Llama that computes the same as this checkpoint."""

    def tensor(name: str, size: tuple[int, ...]) -> Stored:
        found, gain = source(name, size), shape.gains.get(split_name(name)[1])
        if gain is None:
            return found
        return replace(found, rows=lambda start, stop: found.rows(start, stop) * np.float32(gain))

    return tensor


def _stacked(parts: list[Stored]) -> Stored:
    starts = [0, *accumulate(part.size[0] for part in parts)]

    def rows(start: int, stop: int) -> Floats:
        runs = [
            part.rows(max(0, start - at), min(part.size[0], stop - at))
            for part, at in zip(parts, starts, strict=False)
            if start - at < part.size[0] and stop > at
        ]
        return runs[0] if len(runs) == 1 else np.concatenate(runs)

    rounded = sum(part.size[0] for part in takewhile(lambda part: part.is_rounded, parts))
    return Stored((starts[-1], *parts[0].size[1:]), rows, range(rounded), bool(rounded))


def convert_matrices(
    shape: Shape,
    source: Source,
    kernels: Kernels,
    progress: Callable[[float], None],
    as_rounded: bool = False,
) -> Iterator[tuple[str, Matrix]]:
    """One matrix at a time. `as_rounded` lets the checkpoint say which weights get 4 bits."""
    recipes, narrow = _recipes(shape), narrow_rows(shape)
    for done, (key, recipe) in enumerate(recipes.items()):
        progress(done / len(recipes))
        parts = [source(f"{name}.weight", (n, recipe.columns)) for name, n in recipe.parts.items()]
        weight = _stacked(parts)
        if not as_rounded:
            weight = replace(weight, narrow=narrow[key], is_rounded=False)
        yield key, kernels.matrix(weight, recipe.role)


def assemble(
    shape: Shape, source: Source, kernels: Kernels, matrices: Mapping[str, Matrix]
) -> ModelWeights:
    vectors = {
        key: kernels.vector(np.concatenate([source(it, (n,)).whole() for it, n in parts.items()]))
        for key, parts in _vectors(shape).items()
    }

    def norm(name: str) -> Norm:
        return Norm(vectors[f"{name}.weight"], shape.epsilon, vectors.get(f"{name}.bias"))

    layers = [
        Layer(
            attention_norm=norm(f"layers.{i}.input_layernorm"),
            qkv=matrices[f"{i}.qkv"],
            qkv_bias=vectors.get(f"{i}.qkv"),
            head_norm=norm(f"layers.{i}.head_norm") if shape.traits.head_norms else None,
            attention_out=matrices[f"{i}.attention_out"],
            attention_out_bias=vectors.get(f"{i}.attention_out"),
            mlp_norm=norm(f"layers.{i}.post_attention_layernorm"),
            up=matrices[f"{i}.up"],
            up_bias=vectors.get(f"{i}.up"),
            down=matrices[f"{i}.down"],
            down_bias=vectors.get(f"{i}.down"),
        )
        for i in range(shape.layers)
    ]
    head = matrices["embedding" if shape.tied else "head"]
    return ModelWeights(matrices["embedding"], layers, norm("norm"), head)
