"""Which tensors of a checkpoint make which weights of the forward pass."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from foretype_inference.kernels.interface import Kernels, Matrix, Norm, Role
from foretype_inference.model.shape import Shape

# Gives the tensor of this name, which must have this size.
Source = Callable[[str, tuple[int, ...]], Tensor]
_NAME = re.compile(r"((?:model\.)?(?:layers\.\d+\.)?)(.*)(\.\w+)")  # the middle is the module


@dataclass(frozen=True)
class Layer:
    attention_norm: Norm
    qkv: Matrix
    qkv_bias: Tensor | None
    attention_out: Matrix
    mlp_norm: Norm
    gate_up: Matrix
    down: Matrix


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


def stored_place(shape: Shape, name: str) -> tuple[str, int, int]:
    """The tensor that holds Llama's `name`, which of its equal parts that is, and of how many."""
    layer, module, kind = _split(name)
    stored = shape.stored_as.get(module, module)
    stacked = [it for it, place in shape.stored_as.items() if place == stored] or [module]
    return layer + stored + kind, stacked.index(module), len(stacked)


def as_llama(shape: Shape, source: Source) -> Source:
    """The tensors of the Llama that computes the same as this checkpoint."""

    def tensor(name: str, size: tuple[int, ...]) -> Tensor:
        stored, index, count = stored_place(shape, name)
        found = source(stored, (size[0] * count, *size[1:])).chunk(count)[index]
        gain = shape.gains.get(_split(name)[1])
        return found if gain is None else found.to(torch.float32, copy=True).mul_(gain)

    return tensor


def _split(name: str) -> tuple[str, ...]:
    match = _NAME.fullmatch(name)
    assert match, "every tensor is a module's weight or bias"
    return match.groups()


def _qkv_parts(shape: Shape, layer: int) -> dict[str, int]:
    counts = {"q": shape.heads.query, "k": shape.heads.key_value, "v": shape.heads.key_value}
    module = f"model.layers.{layer}.self_attn"
    return {f"{module}.{part}_proj": count * shape.heads.size for part, count in counts.items()}


def _recipes(shape: Shape) -> dict[str, _Recipe]:
    hidden, inner, mixed = shape.hidden, shape.inner, shape.heads.query * shape.heads.size
    recipes = {"embedding": _Recipe("table", hidden, {"model.embed_tokens": shape.vocabulary})}
    for i in range(shape.layers):
        attention, mlp = f"model.layers.{i}.self_attn", f"model.layers.{i}.mlp"
        gate_up = {f"{mlp}.gate_proj": inner, f"{mlp}.up_proj": inner}
        recipes[f"{i}.qkv"] = _Recipe("plain", hidden, _qkv_parts(shape, i))
        recipes[f"{i}.attention_out"] = _Recipe("plain", mixed, {f"{attention}.o_proj": hidden})
        recipes[f"{i}.gate_up"] = _Recipe("gated", hidden, gate_up)
        recipes[f"{i}.down"] = _Recipe("plain", inner, {f"{mlp}.down_proj": hidden})
    if not shape.tied:
        recipes["head"] = _Recipe("table", hidden, {"lm_head": shape.vocabulary})
    return recipes


def convert_matrices(
    shape: Shape, source: Source, kernels: Kernels, progress: Callable[[float], None]
) -> Iterator[tuple[str, Matrix]]:
    """Read and convert one matrix at a time, so that the checkpoint is never in memory whole."""
    recipes = _recipes(shape)
    for done, (key, recipe) in enumerate(recipes.items()):
        progress(done / len(recipes))
        parts = [source(f"{name}.weight", (n, recipe.columns)) for name, n in recipe.parts.items()]
        yield key, kernels.matrix(torch.cat(parts) if len(parts) > 1 else parts[0], recipe.role)


def assemble(
    shape: Shape, source: Source, kernels: Kernels, matrices: Mapping[str, Matrix]
) -> ModelWeights:
    def norm(name: str) -> Norm:
        weight = source(f"model.{name}.weight", (shape.hidden,))
        return Norm(kernels.vector(weight), shape.epsilon)

    def qkv_bias(layer: int) -> Tensor:
        parts = [source(f"{name}.bias", (rows,)) for name, rows in _qkv_parts(shape, layer).items()]
        return kernels.vector(torch.cat(parts))

    layers = [
        Layer(
            attention_norm=norm(f"layers.{i}.input_layernorm"),
            qkv=matrices[f"{i}.qkv"],
            qkv_bias=qkv_bias(i) if shape.qkv_bias else None,
            attention_out=matrices[f"{i}.attention_out"],
            mlp_norm=norm(f"layers.{i}.post_attention_layernorm"),
            gate_up=matrices[f"{i}.gate_up"],
            down=matrices[f"{i}.down"],
        )
        for i in range(shape.layers)
    ]
    head = matrices["embedding" if shape.tied else "head"]
    return ModelWeights(matrices["embedding"], layers, norm("norm"), head)
