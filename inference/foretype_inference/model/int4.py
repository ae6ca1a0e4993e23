"""Which weights int4 holds in 4 bits. The most sensitive stay int8, up to the size of Q4_K_M.

The order of sensitivity was measured on Granite, with other text than the benchmark's.
"""

from foretype_inference.model.presets import ROUNDED_SHARE, Config
from foretype_inference.model.shape import Shape

_LAST_TOKENS = 2304  # SentencePiece has its single characters there, and others their markers


def is_rounded(config: Config) -> bool:
    """Whether the checkpoint is a 4-bit file, whose own choice stands."""
    return bool(config.get(ROUNDED_SHARE, 0) > 0.25)


def spare_weights(shape: Shape) -> float:
    """How many can have 8.5 bits in place of 4.5, for the size of llama.cpp's Q4_K_M."""

    def extra_bits(columns: int, share: float) -> float:
        """It gives that share more bits, and all of them more if a row does not fill its blocks."""
        return 1 + 3 * share if columns % 256 else 2.0625 * share

    hidden, heads, layers = shape.hidden, shape.heads, shape.layers
    head, down = shape.vocabulary * hidden, layers * hidden * shape.inner
    values = layers * hidden * heads.key_value * heads.size
    bits = head * extra_bits(hidden, 1) + down * extra_bits(shape.inner, 0.5)
    bits += values * extra_bits(hidden, 0.5)
    return (bits + (shape.parameters - head - down - values) * extra_bits(hidden, 0)) / 4


def narrow_rows(shape: Shape) -> dict[str, range]:
    """By matrix. The order comes from what each costs Granite, in divergence for a megabyte."""
    hidden, inner, heads, layers = shape.hidden, shape.inner, shape.heads, range(shape.layers)
    queries, keys = heads.query * heads.size, heads.key_value * heads.size
    # A vocabulary starts with its most frequent tokens.
    rare = range(shape.vocabulary // 8, shape.vocabulary - min(_LAST_TOKENS, shape.vocabulary // 8))
    narrow = dict.fromkeys(("embedding", "head")[: 2 - shape.tied], rare)
    left = spare_weights(shape) - len(narrow) * (shape.vocabulary - len(rare)) * hidden
    up = inner * (1 + shape.traits.is_gated)
    rows = {"qkv": queries + 2 * keys, "attention_out": hidden, "up": up, "down": hidden}
    narrow |= {f"{i}.{part}": range(count) for i in layers for part, count in rows.items()}
    first = layers[: -(-shape.layers // 7)]  # the huge activations of the first token start here
    for part, widened, columns, where in (
        ("down", hidden, inner, first),
        ("qkv", keys, hidden, layers),  # the values, which are the last rows
        ("qkv", keys, hidden, layers),
        ("qkv", queries, hidden, layers),
        ("down", hidden, inner, layers[::-1]),
        ("attention_out", hidden, queries, layers),
        ("up", up, hidden, layers),
    ):
        for key in (f"{i}.{part}" for i in where):
            if narrow[key] and widened * columns <= left:
                narrow[key], left = narrow[key][:-widened], left - widened * columns
    return narrow
