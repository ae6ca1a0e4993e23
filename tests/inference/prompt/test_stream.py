import random

import pytest

from foretype_inference.prompt.pieces import TextStream
from foretype_inference.prompt.tokenizer import PrefixIndex
from support.tokenizers import real_tokenizer


def stream_text(tokenizer, text):
    stream, table = TextStream(tokenizer), tokenizer.token_bytes
    return stream, [stream.add(table[token]) for token in tokenizer.encode(text, bare=True)]


@pytest.mark.parametrize("family", ["codellama", "codestral", "deepseek", "qwen"])
def test_code_that_only_looks_like_a_marker_is_shown(test_data, family):
    text = "    Müller = 🦙(a[PREFIX], '語 <s> <filename>') <| Vec<Map<E>> <"
    stream, pieces = stream_text(real_tokenizer(test_data, family), text)
    assert "".join(pieces) + stream.flush() == text
    assert not stream.ended


@pytest.mark.parametrize(
    ("family", "marker"),
    [
        ("qwen", "<|endoftext|>"),
        ("qwen", "<|file_sep|>"),
        ("codellama", "<EOT>"),
        ("codellama", "<MID>"),
        ("mistral", "</s>"),
        ("mistral", "<|endoftext|>"),
        ("deepseek", "<\uff5cfim▁end\uff5c>"),
    ],
)
def test_a_marker_spelled_in_pieces_ends_the_text(test_data, family, marker):
    stream, pieces = stream_text(real_tokenizer(test_data, family), f"a < b<{marker} more")
    assert "".join(pieces) + stream.flush() == "a < b<"
    assert stream.ended


def test_text_is_held_only_while_it_could_be_a_marker(test_data):
    _, pieces = stream_text(real_tokenizer(test_data, "codellama"), "a < b")
    assert pieces == ["a", " ", "< b"]


def test_half_a_character_is_never_shown(test_data):
    stream = TextStream(real_tokenizer(test_data, "llama"))
    assert [stream.add(bytes([byte])) for byte in "🦙".encode()[:3]] == ["", "", ""]
    assert stream.flush() == ""


@pytest.mark.parametrize("family", ["codellama", "deepseek"])
def test_any_allowed_choices_retype_the_pending_bytes(test_data, family):
    tokenizer = real_tokenizer(test_data, family)
    healer, rng = PrefixIndex(tokenizer), random.Random(0)
    for retype in map(str.encode, ("\n    ret", " sé", "語.") * 20):
        written = b""
        while pending := retype[len(written) :]:
            written += tokenizer.token_bytes[rng.choice(healer.allowed(pending))]
        assert written.startswith(retype)
