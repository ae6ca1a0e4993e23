"""Checkpoints and tokenizers as files that llama.cpp and Ollama can serve."""

import json
import shutil
import subprocess
from dataclasses import replace

import gguf
import pytest

from foretype_inference.model.checkpoint import open_checkpoint
from foretype_instruments.bench.gguf_export import new_writer, write_weights


def write_gguf(folder, path, pre="smollm", edit=None):
    """`edit` may add to the metadata, or overwrite it."""
    checkpoint = open_checkpoint(folder)
    writer = new_writer(checkpoint.shape, path)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    described = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    add_vocabulary(writer, described, pre)
    writer.add_bos_token_id(checkpoint.config["eos_token_id"])
    writer.add_eos_token_id(checkpoint.config["eos_token_id"])
    writer.add_add_bos_token(False)
    if edit:
        edit(writer)
    is_scaled = writer.arch == "granite"  # such a file has its multipliers apart
    write_weights(
        writer, checkpoint, replace(checkpoint.shape, gains={}) if is_scaled else checkpoint.shape
    )
    return path


def add_vocabulary(writer, described, pre):
    """From a tokenizer.json. With no `pre`, as SentencePiece's, which has scores and no merges."""
    added = {token["id"]: token for token in described["added_tokens"]}
    spellings = {token: text for text, token in described["model"]["vocab"].items()}
    spellings |= {token: it["content"] for token, it in added.items()}
    pieces = [spellings[token] for token in range(len(spellings))]
    merges = [m if isinstance(m, str) else " ".join(m) for m in described["model"]["merges"]]

    def kind(token):
        if token in added:
            return gguf.TokenType["CONTROL" if added[token]["special"] else "USER_DEFINED"]
        is_byte = not pre and pieces[token].startswith("<0x")
        return gguf.TokenType["BYTE" if is_byte else "NORMAL"]

    writer.add_tokenizer_model("gpt2" if pre else "llama")
    writer.add_token_list(pieces)
    writer.add_token_types([kind(token) for token in range(len(pieces))])
    if pre:
        writer.add_tokenizer_pre(pre)
        writer.add_token_merges(merges or ["never merged"])  # llama.cpp wants at least one
    else:  # as in Meta's own file, where runs of spaces come last
        writer.add_token_scores(
            [-1e9 if not it.strip("▁") else -float(n) for n, it in enumerate(pieces)]
        )


def write_vocabulary(path, described, pre):
    writer = gguf.GGUFWriter(path, "llama")
    add_vocabulary(writer, described, pre)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def llama_tool(name, *arguments, **options):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed; `make tools` installs it")
    command = [name, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, check=True, timeout=120, **options).stdout
