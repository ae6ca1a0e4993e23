"""A checkpoint with a byte-level tokenizer, as a file that llama.cpp and Ollama can serve."""

import json

import gguf

from foretype_inference.bench.gguf_export import new_writer, write_weights
from foretype_inference.model.checkpoint import open_checkpoint
from foretype_inference.model.shape import read_shape


def write_gguf(folder, path):
    config = json.loads((folder / "config.json").read_text())
    tokenizer = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    added = {token["id"]: token["content"] for token in tokenizer["added_tokens"]}
    spellings = {token: text for text, token in tokenizer["model"]["vocab"].items()} | added
    ids = range(len(spellings))
    merges = [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]

    shape = read_shape(config)
    writer = new_writer(shape, path)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([spellings[token] for token in ids])
    kinds = {True: gguf.TokenType.CONTROL, False: gguf.TokenType.NORMAL}
    writer.add_token_types([kinds[token in added] for token in ids])
    writer.add_token_merges(merges or ["never merged"])  # llama.cpp wants at least one
    writer.add_bos_token_id(config["eos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    write_weights(writer, open_checkpoint(folder), shape)
    return path
