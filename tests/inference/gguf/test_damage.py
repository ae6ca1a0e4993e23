"""A file that is damaged, foreign or beyond us gets one sentence, with no large allocation."""

import random
import struct
import tracemalloc

import gguf
import numpy as np
import pytest

from foretype_inference.api import ForetypeError, ModelOptions
from foretype_inference.model.checkpoint import open_checkpoint
from foretype_inference.model.gguf.header import read_header
from foretype_inference.model.load import load_model
from foretype_inference.model.weights import tensor_sizes
from fuzz.tiny_gguf import write_tiny
from support.gguf_files import write_gguf


@pytest.fixture(scope="module")
def folder(saved):
    return saved(num_hidden_layers=1, hidden_size=32, intermediate_size=32)[1]


@pytest.fixture(scope="module")
def sound(folder, tmp_path_factory):
    return write_gguf(folder, tmp_path_factory.mktemp("sound") / "a.gguf")


def refusal(path):
    """Or "" if all of it can be read."""
    tracemalloc.start()
    try:
        checkpoint = open_checkpoint(path)
        checkpoint.markers()
        checkpoint.tokenizer().encode("x = 1")
        for name, size in tensor_sizes(checkpoint.shape).items():
            checkpoint.tensor(name, size).whole()
    except ForetypeError as error:
        assert str(error).endswith(".") and "\n" not in str(error) and len(str(error)) < 500
        return str(error)
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 30e6
    return ""


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda it: it.add_string("general.architecture", "gemma3"), "architecture 'gemma3'"),
        (lambda it: it.add_tokenizer_pre("tekken"), "pre-tokenizer 'tekken'"),
        (lambda it: it.kv_data[0].pop("tokenizer.ggml.pre"), "pre-tokenizer 'none'"),
        (lambda it: it.add_tokenizer_model("bert"), "tokenizer 'bert'"),
        (lambda it: [it.add_tokenizer_model("llama"), it.add_token_scores([0.0])], "scores"),
        (lambda it: it.add_expert_count(8), "has experts"),
        (lambda it: it.add_rope_scaling_type(gguf.RopeScalingType.YARN), "scaling 'yarn'"),
        (lambda it: it.add_rope_dimension_count(4), "kind of attention"),
        (lambda it: it.add_block_count(2**31), "num_hidden_layers"),
        (lambda it: it.add_embedding_length(2**30), "its config needs"),
        (lambda it: it.add_token_merges(["no such"]), "does not make a tokenizer"),
    ],
)
def test_what_was_not_tested_is_refused_by_name(folder, tmp_path, edit, cause):
    assert cause in refusal(write_gguf(folder, tmp_path / "a.gguf", edit=edit))


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("block_count", "a" * 9000, "num_hidden_layers must be"),
        ("rope.freq_base", "\0" * 9000, "rope_theta must be"),
        ("rope.scaling.factor", 1e-40, "too large or too small"),
        ("attention.layer_norm_rms_epsilon", 1e-44, "too large or too small"),
        ("attention.scale", 3e38, "too large or too small"),
        ("logit_scale", 1e-40, "too large or too small"),
    ],
    ids=lambda it: repr(it)[:24],
)
def test_an_absurd_value_gets_a_short_sentence(tmp_path, key, value, cause):
    path = write_tiny(tmp_path / "a.gguf", "granite", changes={f"granite.{key}": value})
    assert cause in refusal(path)


def test_a_tensor_that_would_be_left_out_is_refused(folder, sound, tmp_path):
    def add_bias(writer):
        writer.add_tensor_info("blk.0.attn_q.bias", (0,), np.dtype("f4"), 0)
        write = writer.write_tensor_data

        def after_the_bias(tensor):
            writer.write_tensor_data = write
            write(np.zeros(0, "f4"))
            write(tensor)

        writer.write_tensor_data = after_the_bias

    assert "'blk.0.attn_q.bias'" in refusal(write_gguf(folder, tmp_path / "a.gguf", edit=add_bias))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is not a GGUF file"),
        (b"<!doctype html>", "is not a GGUF file"),
        (b"GGUF" + struct.pack("<IQQ", 1, 0, 0), "version 1"),
        (b"GGUF" + struct.pack("<IQQ", 3, 2**60, 0), "impossible size"),
        (b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 2**63), "impossible size"),
        (b"GGUF" + struct.pack("<IQQQIIQ", 3, 0, 1, 0, 9, 6, 2**40), "impossible size"),
        (b"GGUF" + struct.pack("<IQQQIIQ", 3, 0, 1, 0, 9, 8, 2**40), "impossible size"),
        (b"GGUF" + struct.pack("<IQQQIIQ", 3, 0, 1, 0, 9, 9, 1), "unknown type 9"),
    ],
)
def test_a_foreign_file_or_an_absurd_header(tmp_path, data, cause):
    (path := tmp_path / "a.gguf").write_bytes(data)
    assert cause in refusal(path)


def test_a_file_cut_short_anywhere(sound, tmp_path):
    data, path = sound.read_bytes(), tmp_path / "a.gguf"
    assert not refusal(sound)
    for length in [*random.Random(0).sample(range(4, len(data)), 60), len(data) - 1]:
        path.write_bytes(data[:length])
        assert "is damaged" in refusal(path)


def test_a_file_that_lacks_its_last_bytes_is_refused_before_any_work(sound, tmp_path):
    (path := tmp_path / "a.gguf").write_bytes(sound.read_bytes()[:-1])
    states = []
    with pytest.raises(ForetypeError, match="it ends within"):
        load_model(ModelOptions(str(path)), states.append)
    assert not any(state.fraction for state in states)


@pytest.mark.parametrize(
    ("name", "remedy"), [("granite4:350m", "say ollama:granite4:350m"), (None, "such as .*a.gguf")]
)
def test_a_near_miss_of_a_name_gets_the_right_one(sound, name, remedy):
    with pytest.raises(ForetypeError, match=remedy):
        load_model(ModelOptions(name or str(sound.parent)), lambda state: None)


@pytest.mark.parametrize("kind", ["gguf", "safetensors"])
def test_seeded_damage_to_a_header(folder, sound, tmp_path, kind):
    if kind == "gguf":
        model = path = tmp_path / "a.gguf"
        data, end = sound.read_bytes(), min(it.start for it in read_header(sound).tensors.values())
        # The vocabulary in the middle is most of the header.
        places = [*range(700), *range(700, end, 9), *range(end - 1000, end)]
    else:
        model, path = tmp_path, tmp_path / "model.safetensors"
        for name in ("config.json", "tokenizer.json"):
            (tmp_path / name).write_bytes((folder / name).read_bytes())
        data = (folder / path.name).read_bytes()
        places = range(8 + int.from_bytes(data[:8], "little"))
    rng, refused = random.Random(0), 0
    for _ in range(400):
        damaged = bytearray(data)
        for at in rng.sample(places, rng.choice((1, 1, 3))):
            damaged[at] = rng.choice((0, 1, 8, 9, 12, 45, 57, 127, 255, rng.randrange(256)))
        path.write_bytes(damaged)
        refused += bool(refusal(model))
    assert refused > 200
