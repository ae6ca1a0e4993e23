"""What a vocabulary's entries stand for: bytes of text, or a control marker."""

import codecs
import re
from collections.abc import Callable, Iterable

import tokenizers

SPACE = "▁"  # how SentencePiece writes a space
BEGIN_OF_TEXT = ("<s>", "<bos>", "<|begin_of_text|>", "<\uff5cbegin▁of▁sentence\uff5c>")
END_OF_TEXT = (
    "<|endoftext|>",
    "<|end_of_text|>",
    "</s>",
    "<eos>",
    "<\uff5cend▁of▁sentence\uff5c>",
)

# Markers that some files list as ordinary entries, and not among their added tokens.
_UNLISTED = (
    *(f"<|{name}|>" for name in ("fim_prefix", "fim_suffix", "fim_middle", "file_separator")),
    "<|endoftext|>",
)
CODELLAMA = (
    *(f"▁<{name}" for name in ("PRE>", "SUF>", "MID>", "SU", "SUF", "PRE", "M", "MID", "E", "EOT")),
    *(SPACE + "<EOT>" * count for count in range(1, 7)),
)
_BYTE_FALLBACK = re.compile(r"<0x([0-9A-F]{2})>")

# Byte-level BPE writes a printable byte as itself, and the others as U+0100 onward.
_UNPRINTABLE = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_TO_BYTES = {byte: byte for byte in range(256)}
_TO_BYTES |= {0x100 + rank: byte for rank, byte in enumerate(_UNPRINTABLE)}


def marker_like(pieces: Iterable[str]) -> set[str]:
    """Spelt as in `Tokenizer.markers`."""
    return {it.removeprefix(SPACE) for it in pieces if it.endswith((">", "]"))}


def is_whitespace(token: tokenizers.AddedToken) -> bool:
    """Whether an added token is a run of indentation, as in GPT-NeoX and Gemma, and so text."""
    return not token.special and not token.content.replace(SPACE, " ").strip()


def control_spellings(stock: tokenizers.Tokenizer, named: list[str]) -> dict[int, str]:
    """Every control token by id. The `special` flag is no guide: Qwen's markers lack it."""
    controls = {
        token: added.content
        for token, added in stock.get_added_tokens_decoder().items()
        if not is_whitespace(added)
    }
    codellama = CODELLAMA if stock.token_to_id("▁<EOT>") is not None else ()
    for spelling in (*named, *_UNLISTED, *codellama):
        if (token := stock.token_to_id(spelling)) is not None:
            controls[token] = spelling
    return controls


def token_bytes(
    stock: tokenizers.Tokenizer, controls: dict[int, str], byte_level: bool
) -> list[bytes]:
    """The text of each id; empty for a control token and for a gap in the numbering."""
    decode: Callable[[str], bytes] = _byte_level_bytes if byte_level else _sentencepiece_bytes
    added = stock.get_added_tokens_decoder()
    size = max(stock.get_vocab_size(with_added_tokens=False), max(added, default=-1) + 1)
    table = [decode(stock.id_to_token(token) or "") for token in range(size)]
    for token in added:
        table[token] = _sentencepiece_bytes(added[token].content)
    for token in controls:
        table[token] = b""
    return table


def _byte_level_bytes(piece: str) -> bytes:
    return codecs.charmap_encode(piece, "ignore", _TO_BYTES)[0]


def _sentencepiece_bytes(piece: str) -> bytes:
    if byte := _BYTE_FALLBACK.fullmatch(piece):
        return bytes.fromhex(byte[1])
    return piece.replace(SPACE, " ").encode()
