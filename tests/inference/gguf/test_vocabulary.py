"""A tokenizer made from a GGUF file gives the ids of the model's own, and of llama.cpp."""

import json

import pytest

from foretype_inference.model.gguf.header import read_header
from foretype_inference.model.gguf.vocabulary import PRE_TOKENIZERS, tokenizer_of
from foretype_inference.prompt.formats import choose_format
from foretype_inference.prompt.tokenizer import Tokenizer
from support.gguf_files import llama_tool, write_vocabulary
from support.tokenizers import code_sample, real_tokenizer, tokenizer_json, vectors


def through_gguf(folder, text, pre):
    path = write_vocabulary(folder / "a.gguf", json.loads(text), pre)
    return tokenizer_of(read_header(path).values)


@pytest.mark.parametrize(
    ("family", "pre", "name", "format"),
    [
        ("llama", None, "llama-spm", "prefix"),
        ("codellama", None, "llama-spm", "codellama"),
        ("mistral", None, "mistral-7b-v0.1", "prefix"),
        ("qwen", "qwen2", "qwen2", "qwen"),
        ("deepseek", "deepseek-coder", "deepseek-coder", "deepseek"),
        ("falcon", "falcon", "falcon", "prefix"),
    ],
)
def test_the_reference_ids(test_data, tmp_path, family, pre, name, format):
    ours = through_gguf(tmp_path, tokenizer_json(test_data, family), pre)
    for row in vectors(test_data, name):
        assert ours.encode(row["text"]) == row["ids"], row["text"]
    assert_same(ours, real_tokenizer(test_data, family))
    assert choose_format(None, "model", {}, ours).name == format


@pytest.mark.parametrize(("family", "name"), [("qwen", "qwen2"), ("deepseek", "deepseek-coder")])
def test_an_old_file_is_known_by_its_merges(test_data, tmp_path, family, name):
    ours = through_gguf(tmp_path, tokenizer_json(test_data, family), "default")
    assert all(ours.encode(row["text"]) == row["ids"] for row in vectors(test_data, name))


@pytest.mark.parametrize(
    ("model", "pre"), [("granite", "dbrx"), ("smollm2", "smollm"), ("gpt2", "gpt-2")]
)
def test_the_real_models(request, tmp_path, granite, model, pre):
    folder = request.getfixturevalue(model)
    text = (folder / "tokenizer.json").read_text(encoding="utf-8")
    assert_same(through_gguf(tmp_path, text, pre), Tokenizer.load(folder))


def assert_same(ours, original):
    text = code_sample()[-30_000:] + " ".join(original.markers)
    for bare in (False, True):
        assert ours.encode(text, bare) == original.encode(text, bare)
    assert ours.token_bytes == original.token_bytes


@pytest.mark.parametrize("pre", ["mellum", "starcoder", "refact", "llama-bpe", "seed-coder"])
def test_the_other_pre_tokenizers_split_as_llama_cpp_does(test_data, gpt2, tmp_path, pre):
    """With a borrowed vocabulary, which has merges of digits and across punctuation."""
    ours = through_gguf(tmp_path, (gpt2 / "tokenizer.json").read_text(encoding="utf-8"), pre)
    text = "\n".join(row["text"] for row in vectors(test_data, "qwen2")) + code_sample()[-5000:]
    flags = "--ids", "--no-bos", "--no-escape", "--stdin", "--log-disable"
    theirs = llama_tool("llama-tokenize", "-m", tmp_path / "a.gguf", *flags, input=text.encode())
    assert pre in PRE_TOKENIZERS
    assert ours.encode(text) == json.loads(theirs)
