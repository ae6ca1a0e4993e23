"""A tiny Llama that ends each line with `ok1`, and is sure of it.

A random model would never pass the threshold, and would write until its limit.
"""

import json

import numpy as np
from safetensors.numpy import save_file

from support.tokenizers import byte_tokenizer

MARKERS = ["<|endoftext|>", "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"]
WIDTH, VOCABULARY = 64, 256 + len(MARKERS)
# After each character: the likely next one, and a runner-up for alternatives.
FOLLOWERS = {"": "ox", "o": "kn", "k": "12", "1": "\n0", "\n": (MARKERS[0], "o")}


def write_model(folder):
    folder.mkdir()
    tokenizer, rng = byte_tokenizer(MARKERS), np.random.default_rng(0)
    embedding, head = np.zeros((2, VOCABULARY, WIDTH))
    embedding[:, 0] = 1
    for column, (last, followers) in enumerate(FOLLOWERS.items()):
        embedding[tokenizer.encode(last).ids] = np.eye(WIDTH)[column]
        for follower, weight in zip(followers, (2.0, 1.65), strict=True):
            head[tokenizer.encode(follower).ids, column] = weight
    weights = {"model.embed_tokens": embedding, "lm_head": head, "model.norm": np.ones(WIDTH)}
    for name in ("input_layernorm", "post_attention_layernorm"):
        weights[f"model.layers.0.{name}"] = np.ones(WIDTH)
    for part, names in {"self_attn": "qkvo", "mlp": ("gate", "up", "down")}.items():
        for name in names:  # too faint to change the answer
            weights[f"model.layers.0.{part}.{name}_proj"] = rng.normal(0, 0.002, (WIDTH, WIDTH))
    tensors = {f"{name}.weight": it.astype(np.float32) for name, it in weights.items()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {
        "model_type": "llama",
        "architectures": ["LlamaForCausalLM"],
        "vocab_size": VOCABULARY,
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "hidden_act": "silu",
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
        "max_position_embeddings": 4096,
        "rms_norm_eps": 1e-6,
        "rope_theta": 10000.0,
        "tie_word_embeddings": False,
        "bos_token_id": None,
        "eos_token_id": 256,
    }
    (folder / "config.json").write_text(json.dumps(config))
    return folder
