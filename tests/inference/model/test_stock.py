"""Architectures that run through transformers' own class."""

import json

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from foretype_inference.api import ForetypeError, ModelOptions, Piece, Request, Started
from foretype_inference.context import Context
from foretype_inference.engine.engine import load_engine
from support.checkpoints import END, save_checkpoint, tiny_model
from support.tokenizers import byte_tokenizer

FAMILIES = {
    "falcon": {},
    "starcoder2": {"sliding_window": 8, "use_bias": False},
    "gemma": {"head_dim": 16},
    "gpt2": {"max_position_embeddings": 128},
    "mamba": {"state_size": 4},
    "llama": {"attention_bias": True},
}
IDS = torch.randint(256, (40,), generator=torch.Generator().manual_seed(0)).tolist()


def answer(engine, request):
    events = list(engine.answer(request))
    started = next(event for event in events if isinstance(event, Started))
    return "".join(event.text for event in events if isinstance(event, Piece)), started


@pytest.mark.parametrize("family", FAMILIES)
def test_chunks_and_shifts_give_the_logits_of_a_fresh_pass(family, tmp_path):
    model = tiny_model(family, **FAMILIES[family])
    context = Context(save_checkpoint(model, tmp_path), context=24, keep=2, discard=5, chunk=7)
    for start in range(0, len(IDS), 10):
        context.add(IDS[start : start + 10])
        expected = model(torch.tensor([context.tokens])).logits[0, -1]
        torch.testing.assert_close(context.logits.cpu(), expected, atol=2e-4, rtol=2e-4)
    assert context.tokens == IDS[:2] + IDS[22:]


@pytest.mark.parametrize(
    ("family", "markers", "name"),
    [
        ("starcoder2", "<fim_prefix> <fim_suffix> <fim_middle> <file_sep>", "starcoder"),
        (
            "gemma",
            "<|fim_prefix|> <|fim_suffix|> <|fim_middle|> <|file_separator|> <bos>",
            "codegemma",
        ),
    ],
)
def test_an_infill_family_is_recognised_and_reuses_its_cache(family, markers, name, tmp_path):
    tokenizer = byte_tokenizer([END, *markers.split()])
    bos = tokenizer.token_to_id("<bos>")
    model = tiny_model(family, vocab_size=262, bos_token_id=bos, **FAMILIES[family])
    model.get_output_embeddings().weight[100:] *= 0.01  # so that it writes ASCII and never ends
    options = ModelOptions(str(save_checkpoint(model, tmp_path, tokenizer)), device="cpu")
    warm, fresh = (load_engine(options, lambda state: None) for _ in range(2))
    assert (warm.info.format, warm.info.kernels) == (name, "transformers")

    prefix = "total = 0\n" * 10
    answer(warm, Request("a.py", prefix + "x = 1", "\n" + "print(x)\n" * 10, 8))
    request = Request("a.py", prefix + "y = 2", "\nprint(y)\n", 8)
    text, started = answer(warm, request)
    assert text == answer(fresh, request)[0] != ""
    assert started.reused_tokens >= len(prefix)
    assert started.prompt_tokens == len(request.prefix + request.suffix) + 3 + (bos is not None)


def test_real_gpt2_writes_what_transformers_writes(gpt2):
    engine = load_engine(ModelOptions(str(gpt2), device="cpu"), lambda state: None)
    prefix = "one, two, three, four, five, six"
    text, _ = answer(engine, Request("", prefix, "", 6))

    tokenizer = transformers.AutoTokenizer.from_pretrained(gpt2)
    model = transformers.AutoModelForCausalLM.from_pretrained(gpt2)
    ids = model.generate(**tokenizer(prefix, return_tensors="pt"), max_new_tokens=6)
    assert prefix + text == tokenizer.decode(ids[0])
    assert engine.info.token_budget < 1024  # its positions end there, and the answer needs some


@pytest.mark.parametrize(
    ("tensor", "cause"),
    [
        (None, "no tensor transformer.ln_f.weight"),
        (torch.ones(3), r"ln_f.weight is \(3,\), but its config needs \(64,\)"),
        (torch.full([64], torch.nan), "ln_f.weight holds numbers that are not finite"),
    ],
)
def test_a_bad_tensor_is_refused_and_not_made_up(tmp_path, tensor, cause):
    save_checkpoint(tiny_model("falcon"), tmp_path)
    tensors = load_file(tmp_path / "model.safetensors") | {"transformer.ln_f.weight": tensor}
    tensors = {name: value for name, value in tensors.items() if value is not None}
    save_file(tensors, tmp_path / "other.safetensors", {"format": "pt"})
    (tmp_path / "other.safetensors").replace(tmp_path / "model.safetensors")
    with pytest.raises(ForetypeError, match=cause):
        Context(tmp_path)


def test_a_config_may_have_a_byte_order_mark_but_needs_a_type(tmp_path):
    config = save_checkpoint(tiny_model("falcon"), tmp_path) / "config.json"
    text = config.read_text()
    config.write_text(text, encoding="utf-8-sig")
    assert Context(tmp_path).tokens == []
    config.write_text(text.replace("model_type", "kind"))
    with pytest.raises(ForetypeError, match="has no model_type"):
        Context(tmp_path)


def test_lack_of_memory_is_not_called_damage(tmp_path, monkeypatch):
    save_checkpoint(tiny_model("falcon"), tmp_path)
    factory = transformers.AutoModelForCausalLM
    monkeypatch.setattr(factory, "from_pretrained", lambda *_, **__: torch.empty(2**55))
    with pytest.raises(ForetypeError, match="Memory ran out"):
        Context(tmp_path)


def test_mpt_is_kept_within_its_own_length(tmp_path):
    model = tiny_model("mpt", max_seq_len=32)
    context = Context(save_checkpoint(model, tmp_path))
    context.add(IDS)
    assert len(context.tokens) <= 32 and context.tokens[-1] == IDS[-1]


def test_a_checkpoints_own_code_never_runs(tmp_path):
    save_checkpoint(tiny_model("falcon"), tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": own}))
    with pytest.raises(ForetypeError, match="never runs a checkpoint's own code"):
        Context(tmp_path)
    assert not (tmp_path / "ran").exists()
