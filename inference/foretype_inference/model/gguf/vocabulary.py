"""A GGUF file's vocabulary as a tokenizer that gives the ids of the model's own."""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import tokenizers
from tokenizers import AddedToken, Regex, models, normalizers
from tokenizers import pre_tokenizers as splits

from foretype_inference.api import ForetypeError
from foretype_inference.prompt.tokenizer import Tokenizer
from foretype_inference.prompt.vocabulary import CODELLAMA, SPACE

_NORMAL, _UNKNOWN, _CONTROL, _ADDED, _UNUSED = range(1, 6)
_LONGEST_PIECE = 256  # characters; finding a piece's merges is quadratic in them


def _isolating(pattern: str) -> Any:
    return splits.Split(Regex(pattern), "isolated")


def _bytes(by_words: bool) -> Any:
    return splits.ByteLevel(add_prefix_space=False, use_regex=by_words)


def _by_classes(digits: str, punctuation: str = r"[^\s\p{L}\p{N}]+[\r\n]*") -> list[Any]:
    words = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+"
    spaces = r"\s*[\r\n]+|\s+(?!\S)|\s+"
    return [_isolating(rf"{words}|\p{{N}}{digits}| ?{punctuation}|{spaces}"), _bytes(False)]


# A file gives only the name of the way to split text, and a wrong way would change ids silently.
_WAYS: dict[str, Callable[[], list[Any]]] = {
    "gpt-2 mellum": lambda: [_bytes(True)],
    "starcoder refact smollm": lambda: [splits.Digits(True), _bytes(True)],
    "dbrx llama-bpe": lambda: _by_classes("{1,3}"),
    "qwen2": lambda: _by_classes(""),
    "seed-coder": lambda: _by_classes("", r"[^\s\p{L}\p{N}\r\n]+"),
    "deepseek-coder": lambda: [
        *map(_isolating, (r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[\u0800-\u9fa5\uac00-\ud7ff]+")),
        splits.Digits(True),
        _bytes(False),
    ],
    "falcon": lambda: [
        splits.Punctuation("contiguous"),
        _bytes(True),
        splits.Digits(False),
        _isolating("[0-9][0-9][0-9]"),
    ],
}
PRE_TOKENIZERS = {name: way for names, way in _WAYS.items() for name in names.split()}


# Older files name no way. These are the checksums of merges whose way is known.
_BY_MERGES = {0xF1DCFAFD: "starcoder", 0xC7F424A7: "deepseek-coder", 0xABFD3200: "qwen2"}


def _way_of(values: dict[str, Any]) -> str:
    way, merges = (values.get(f"tokenizer.ggml.{key}", "none") for key in ("pre", "merges"))
    if str(way) in ("none", "default") and isinstance(merges, list):
        return _BY_MERGES.get(zlib.crc32("\n".join(merges).encode()), way)
    return str(way)


def check_vocabulary(values: dict[str, Any], name: object) -> None:
    model, scores = (values.get(f"tokenizer.ggml.{key}") for key in ("model", "scores"))
    if (model := str(model)) not in ("llama", "gpt2"):
        raise ForetypeError(
            f"{name} has the tokenizer {model[:40]!r}, which Foretype does not know."
        )
    if model == "gpt2" and (way := _way_of(values)) not in PRE_TOKENIZERS:
        raise ForetypeError(
            f"{name} has the pre-tokenizer {way[:40]!r}, and Foretype has been tested only with "
            f"{', '.join(PRE_TOKENIZERS)}; get a newer GGUF file or the original checkpoint."
        )
    if model == "llama" and isinstance(scores, np.ndarray) and len(np.unique(scores)) < 4:
        raise ForetypeError(
            f"{name} was converted without its tokenizer's scores, so its token ids would be "
            "wrong; get another GGUF file or the original checkpoint."
        )


def tokenizer_of(values: dict[str, Any]) -> Tokenizer:
    """May raise anything if the values are damaged, as the tokenizers library does."""
    own = {key.removeprefix("tokenizer.ggml."): value for key, value in values.items()}
    own["pre"] = _way_of(values)
    pieces: list[str] = own["tokens"]
    kinds = own["token_type"].tolist() if "token_type" in own else [_NORMAL] * len(pieces)
    ids = dict(zip(reversed(pieces), reversed(range(len(pieces))), strict=True))
    roles = {"bos": "bos", "eos": "eos", "unk": "unknown"}
    named = {f"{role}_token": own.get(f"{key}_token_id", -1) for role, key in roles.items()}
    settings: dict[str, Any] = {
        key: pieces[it] for key, it in named.items() if it in range(len(pieces))
    }
    if is_sentencepiece := own["model"] == "llama":
        scores = own["scores"].tolist()
        markers = CODELLAMA if "▁<EOT>" in ids else ()  # files list them as text
        texts = (it for it, token in ids.items() if kinds[token] == _NORMAL and it not in markers)
        merges = _merges_by_score({it: scores[ids[it]] for it in texts})
        model = models.BPE(ids, merges, unk_token=settings.get("unk_token"), byte_fallback=True)
        steps = [normalizers.Prepend(SPACE)] * bool(own.get("add_space_prefix", True))
        stock = tokenizers.Tokenizer(model)
        stock.normalizer = normalizers.Sequence([*steps, normalizers.Replace(" ", SPACE)])
    else:
        merges = [tuple(pair.split(" ")) for pair in own["merges"]]
        stock = tokenizers.Tokenizer(
            models.BPE(ids, merges, ignore_merges=own["pre"] == "llama-bpe")
        )
        stock.pre_tokenizer = splits.Sequence(PRE_TOKENIZERS[own["pre"]]())
        if own["pre"] in ("qwen2", "seed-coder"):
            stock.normalizer = normalizers.NFC()
    stock.add_tokens(
        [
            AddedToken(piece, special=kind != _ADDED, normalized=False)
            for token, (piece, kind) in enumerate(zip(pieces, kinds, strict=True))
            if _UNKNOWN <= kind <= _UNUSED and ids[piece] == token
        ]
    )
    adds_bos = own.get("add_bos_token", is_sentencepiece or own["pre"] == "llama-bpe")
    return Tokenizer(stock, settings | {"add_bos_token": bool(adds_bos)}, {})


def _merges_by_score(scores: dict[str, float]) -> list[Any]:
    """SentencePiece joins first the neighbours that make the piece of the highest score.

    Of equal scores, as runs of spaces have, it takes the leftmost, and so lengthens a run first.
    """
    ranked = sorted(scores, key=lambda piece: (-scores[piece], -len(piece)))
    return [
        (piece[:at], piece[at:])
        for piece in ranked
        for at in range(min(len(piece), _LONGEST_PIECE) - 1, 0, -1)
        if piece[:at] in scores and piece[at:] in scores
    ]
