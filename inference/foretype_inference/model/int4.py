"""Which weights int4 holds in 4 bits."""

from foretype_inference.model.presets import ROUNDED_SHARE, Config
from foretype_inference.model.shape import Shape


def is_rounded(config: Config) -> bool:
    """Whether the checkpoint is a 4-bit file, whose own choice stands."""
    return bool(config.get(ROUNDED_SHARE, 0) > 0.25)


def narrow_rows(shape: Shape, key: str, rows: int) -> range:
    return range(0 if key in ("embedding", "head") else rows)
