"""What each file format calls the tensors that we know by Llama's names."""

import re

from foretype_inference.model.shape import Shape

_NAME = re.compile(r"((?:model\.)?(?:layers\.\d+\.)?)(.*)(\.\w+)")
_IN_GGUF = {
    "embed_tokens": "token_embd",
    "norm": "output_norm",
    "lm_head": "output",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.o_proj": "attn_output",
    **{f"self_attn.{part}_proj": f"attn_{part}" for part in "qkv"},
    **{f"self_attn.{part}_norm": f"attn_{part}_norm" for part in "qk"},
    **{f"mlp.{part}_proj": f"ffn_{part}" for part in ("gate", "up", "down")},
}


def split_name(name: str) -> tuple[str, ...]:
    """Its layer, its module, and whether it is a weight or a bias."""
    match = _NAME.fullmatch(name)
    assert match, "every tensor is a module's weight or bias"
    return match.groups()


def stored_place(shape: Shape, name: str) -> tuple[str, int, int]:
    """The safetensors tensor that holds it, which of its equal parts that is, and of how many."""
    layer, module, kind = split_name(name)
    stored = shape.stored_as.get(module, module)
    stacked = [it for it, place in shape.stored_as.items() if place == stored] or [module]
    return layer + stored + kind, stacked.index(module), len(stacked)


def gguf_name(name: str) -> str:
    layer, module, kind = split_name(name)
    return layer.removeprefix("model.").replace("layers", "blk") + _IN_GGUF[module] + kind
