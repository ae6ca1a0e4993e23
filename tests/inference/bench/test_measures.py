import math

import pytest
import torch
import transformers

from foretype_inference.api import ModelOptions
from foretype_inference.model.presets import PRESETS
from foretype_instruments.bench.accuracy import accuracy
from foretype_instruments.bench.random_checkpoint import write_random_checkpoint
from foretype_instruments.bench.report import Report
from foretype_instruments.bench.sides import Contest
from foretype_instruments.bench.steps import Runner
from support.checkpoints import save_checkpoint, tiny_model

IDS = torch.randint(256, (40,), generator=torch.Generator().manual_seed(0)).tolist()


def contest_of(folder, **options):
    return Contest(ModelOptions(str(folder), device="cpu", **options), lambda state: None)


@pytest.mark.parametrize("preset", ["qwen2.5-coder-0.5b", "codellama-7b"])
def test_a_random_checkpoint_has_the_tensors_that_transformers_expects(preset, tmp_path):
    small = {"num_hidden_layers": 2, "hidden_size": 448, "intermediate_size": 64, "vocab_size": 300}
    write_random_checkpoint(PRESETS[preset].config | small, tmp_path, lambda fraction: None)
    _, faults = transformers.AutoModelForCausalLM.from_pretrained(
        tmp_path, output_loading_info=True
    )
    assert not any(faults.values())
    contest = contest_of(tmp_path)
    assert math.isfinite(accuracy(contest, contest.ours, IDS).perplexity)


def test_accuracy_is_what_transformers_gives(tmp_path):
    model = tiny_model()
    contest = contest_of(save_checkpoint(model, tmp_path), weights="float32", chunk=7)
    exact = accuracy(contest, contest.ours, IDS)
    expected = model(torch.tensor([IDS]), labels=torch.tensor([IDS]))
    assert exact.perplexity == pytest.approx(expected.loss.exp().item(), rel=1e-4)
    assert exact.top_tokens == expected.logits[0, :-1].argmax(dim=1).tolist()
    assert 0 < accuracy(contest, contest.with_weights("int4"), IDS).agreement(exact) < 100


def test_what_is_timed_is_the_work_that_a_row_names(tmp_path, monkeypatch):
    side = contest_of(save_checkpoint(tiny_model(), tmp_path), chunk=6).ours
    forward, calls = side.model.forward, []

    def watched(tokens, cache, outputs):
        calls.append((len(cache.tokens), len(tokens), outputs))
        return forward(tokens, cache, outputs)

    monkeypatch.setattr(side.model, "forward", watched)
    runner = Runner(side, 64)
    for _ in range(2):  # the second must be as cold as the first
        runner.answer(IDS[:14], outputs=3)
    assert calls == 2 * [(0, 6, 0), (6, 6, 0), (12, 2, 1), (14, 1, 1), (15, 1, 1)]
    calls.clear()
    runner.steps(IDS[:8])
    assert set(calls) == {(16, 6, 6), (22, 2, 2)}


def test_the_table_gives_a_speed_up_only_beside_a_peer():
    report = Report({"threads": 2, "peer": None})
    report.add("memory", "Memory", "MB", {"ours": 1234.5678})
    assert "Speed-up" not in report.text()
    report.add_race("token", "A token", ["ours", "peer"], [4.0, 10.0])
    assert report.text().splitlines() == [
        "threads: 2",
        "",
        "| Measure | ours     | peer    | Speed-up |",
        "| ------- | -------- | ------- | -------- |",
        "| Memory  | 1,235 MB |         |          |",
        "| A token | 4.0 ms   | 10.0 ms | 2.50x    |",
    ]
