import json

import pytest

from foretype_inference.api import ForetypeError, Request, Snippet
from foretype_inference.json_files import read_json
from foretype_inference.prompt.builder import PromptBuilder
from foretype_inference.prompt.formats import FORMATS, choose_format
from foretype_inference.prompt.tokenizer import Tokenizer
from support.tokenizers import byte_tokenizer, load_json, real_tokenizer

LLAMA, MISTRAL, QWEN2 = ({"model_type": name} for name in ("llama", "mistral", "qwen2"))


def choose(folder, tokenizer, name, config, requested=None):
    (folder / "config.json").write_text(json.dumps(config))
    return choose_format(
        requested, name, read_json(folder / "config.json", optional=True), tokenizer
    ).name


@pytest.mark.parametrize(
    ("family", "name", "config", "expected"),
    [
        ("codellama", "codellama/CodeLlama-7b-hf", LLAMA, "codellama"),
        ("codellama", "/home/python/34b/model", LLAMA, "codellama"),
        ("codellama", "codellama/CodeLlama-7b-Python-hf", LLAMA, "prefix"),
        ("codellama", "codellama/CodeLlama-34b-hf", LLAMA, "prefix"),
        ("codellama", "model", LLAMA | {"hidden_size": 8192}, "prefix"),
        ("codellama", "model", LLAMA | {"vocab_size": 32000}, "prefix"),
        ("llama", "my-codellama", LLAMA, "prefix"),
        ("mistral", "model", MISTRAL, "mistral"),
        ("codestral", "mistralai/Mistral-7B-v0.3", MISTRAL, "mistral"),
        ("codestral", "model", MISTRAL, "mistral"),
        ("codestral", "mistralai/Codestral-22B-v0.1", MISTRAL, "codestral"),
        ("codestral", "model", MISTRAL | {"hidden_size": 6144}, "codestral"),
        ("codestral", "model", MISTRAL | {"_name_or_path": "a/Codestral-22B"}, "codestral"),
        ("qwen", "Qwen/Qwen2.5-Coder-0.5B", QWEN2, "qwen"),
        ("qwen", "model", QWEN2, "qwen"),
        ("qwen", "Qwen/Qwen2.5-0.5B", QWEN2, "prefix"),
        ("qwen", "/code/models--Qwen--Qwen2.5-7B/snapshots/0a1b", QWEN2, "prefix"),
        ("qwen", "/code/model", {"model_type": "qwen3"}, "prefix"),
        ("qwen", "Qwen/Qwen3-Coder-30B-A3B", {"model_type": "qwen3_moe"}, "qwen"),
        ("deepseek", "model", LLAMA, "deepseek"),
        ("falcon", "tiiuae/falcon-7b", {"model_type": "falcon"}, "prefix"),
    ],
)
def test_recognition(test_data, tmp_path, family, name, config, expected):
    assert choose(tmp_path, real_tokenizer(test_data, family), name, config) == expected


@pytest.mark.parametrize(
    ("expected", "architecture", "others"),
    [
        ("codellama", "llama", ["<s>"]),
        ("qwen", "qwen2", []),
        ("granite", "granitemoehybrid", []),
        ("starcoder", "starcoder2", []),
        ("codegemma", "gemma", ["<bos>", "<|file_separator|>"]),
        ("seed-coder", "llama", []),
    ],
)
def test_markers_are_found_by_spelling(tmp_path, expected, architecture, others):
    tokenizer = load_json(byte_tokenizer([*others, *FORMATS[expected].markers]).to_str())
    assert choose(tmp_path, tokenizer, "model", {"model_type": architecture}) == expected


def test_mellum_is_told_from_starcoder_by_its_name_and_gets_the_suffix_first():
    tokenizer = load_json(byte_tokenizer(["<filename>", *FORMATS["mellum"].markers]).to_str())
    family = choose_format(None, "JetBrains/Mellum-4b-base", LLAMA, tokenizer)
    request = Request("b.py", "P", "S", snippets=(Snippet("a.py", "A\n"),), heal=False)
    spelt = {token: marker.encode() for marker, token in tokenizer.markers.items()}
    ids = PromptBuilder(tokenizer, family, 100).build(request).ids
    assert b"".join(spelt.get(it, tokenizer.token_bytes[it]) for it in ids) == (
        b"<filename>a.py\nA\n<filename>b.py\n<fim_suffix>S<fim_prefix>P<fim_middle>"
    )


def test_granite_is_recognised_in_a_folder_of_any_name(granite):
    assert (
        choose_format(
            None, "model", read_json(granite / "config.json"), Tokenizer.load(granite)
        ).name
        == "granite"
    )


def test_a_request_overrides_recognition(test_data, tmp_path):
    tokenizer = real_tokenizer(test_data, "codestral")
    assert choose(tmp_path, tokenizer, "Mistral-7B-v0.3", MISTRAL, "codestral") == "codestral"


@pytest.mark.parametrize(
    ("requested", "message"),
    [
        ("qwerty", "Unknown format 'qwerty'.*codellama"),
        ("starcoder", "needs <fim_prefix>.*which tiny does not have"),
        ("mistral", "needs a BOS token"),
    ],
)
def test_an_impossible_format_is_refused(tmp_path, requested, message):
    with pytest.raises(ForetypeError, match=message):
        choose(tmp_path, load_json(byte_tokenizer().to_str()), "tiny", LLAMA, requested)


def test_granites_prompt_has_the_suffix_first_and_names_a_new_file():
    format = FORMATS["granite"]
    tokenizer = load_json(byte_tokenizer(format.markers).to_str())
    names = {token: marker.encode() for marker, token in tokenizer.markers.items()}

    def prompt(prefix):
        request = Request("a.py", prefix, "\nb\n", heal=False)
        ids = PromptBuilder(tokenizer, format, 400).build(request).ids
        return b"".join(names.get(it) or tokenizer.token_bytes[it] for it in ids).decode()

    start = "<|fim_prefix|><|fim_suffix|>b\n<|fim_middle|>"
    assert prompt("a") == f"{start}# Path: a.py\na"
    assert prompt("a" * 200) == start + "a" * 200
