"""What the names of GGUF files tell: the parts of a split model, and its quantization."""

import re
from collections import Counter
from collections.abc import Iterable

_PART = re.compile(r"(.*)-(\d{5})-of-((?!0{5})\d{5})(\.gguf)", re.IGNORECASE)
_QUANT = re.compile(
    r"(?<![a-z\d])(?:[it]?q\d(?:_[a-z\d]{1,3}(?![a-z\d]))*|(?:bf|fp?|mxfp)\d+)(?![a-z\d])",
    re.IGNORECASE,
)
# Kept in the same format and beside a model: its vision half, and the quantizer's statistics.
_NOT_A_MODEL = re.compile(r"mmproj[^/\\]*$|(?:^|[/\\.])imatrix[^/\\.]*\.gguf$", re.IGNORECASE)


def is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf")


def parts_of(name: str) -> list[str]:
    """Every file of the model that this file belongs to, in order."""
    if not (part := _PART.fullmatch(name)):
        return [name]
    return [f"{part[1]}-{n:05}-of-{part[3]}{part[4]}" for n in range(1, int(part[3]) + 1)]


def first_parts(names: Iterable[str]) -> list[str]:
    """One file for each model among these files."""
    return sorted({parts_of(it)[0] for it in names if is_gguf(it) and not _NOT_A_MODEL.search(it)})


def by_quant(names: Iterable[str]) -> dict[str, str]:
    """Each model's first file, by its quantization or, where that is not enough, by its name."""
    # Some publishers offer one model both whole and split. The whole one sorts last, and wins.
    firsts = {_stem(name): name for name in first_parts(names)}
    quants = {stem: (_QUANT.findall(stem) or [""])[-1].upper() for stem in firsts}
    counts = Counter(quants.values())
    return {it if it and counts[it] == 1 else stem: firsts[stem] for stem, it in quants.items()}


def choose(names: Iterable[str], quant: str) -> str | None:
    """The first file of the one model that `quant` means. The end of its name will do too."""
    offered, wanted = by_quant(names), quant.lower().removesuffix(".gguf")
    ending = re.compile(rf"(?:^|[-./]){re.escape(wanted)}$", re.IGNORECASE)
    found = [name for label, name in offered.items() if label.lower() == wanted]
    found = found or [name for name in offered.values() if ending.search(_stem(name))]
    return found[0] if len(found) == 1 else None


def _stem(name: str) -> str:
    return part[1] if (part := _PART.fullmatch(name)) else name[: -len(".gguf")]
