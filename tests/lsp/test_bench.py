"""`foretype bench` as it runs without the optional peer."""

import json
import sys
import tempfile
from dataclasses import replace

import pytest

from foretype_inference.folders import cache_folder
from foretype_inference.model.presets import PRESETS
from foretype_lsp.cli.main import main
from support.checkpoints import tiny_checkpoint

OURS = "Foretype int8"


@pytest.fixture(autouse=True)
def no_peer(monkeypatch):
    monkeypatch.setitem(sys.modules, "llama_cpp", None)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(tiny_checkpoint(tmp_path_factory.mktemp("model")))


@pytest.fixture
def bench(capsys):
    def run(*arguments):
        assert main(["bench", "--json", "--device", "cpu", *arguments]) == 0
        report = json.loads(capsys.readouterr().out)
        return report, {row["key"]: row["values"] for row in report["rows"]}

    return run


def test_without_the_peer_it_gives_our_column_and_says_how_to_get_the_other(bench, model):
    report, rows = bench("--model", model, "--token-budget", "64")
    assert report["rows"][0]["measure"] == "One token at depth 64"
    for key in ("token", "draft", "prefill", "request", "memory_loaded", "agreement"):
        assert list(rows[key]) == [OURS]
    assert rows["memory_loaded"][OURS] > 75  # the server alone is about 50
    assert rows["agreement"][OURS] > 90
    assert "`peer` extra" in report["notes"][0]


def test_weights_scores_as_the_perplexity_command_does(bench, model, tmp_path, capsys):
    text = "def add(a, b):\n    return a + b\n" * 3
    (tmp_path / "part").write_text(text)
    (tmp_path / "whole").write_bytes(f"\ufeff{text}more".replace("\n", "\r\n").encode())
    flags = ["--model", model, "--context", "40"]
    _, rows = bench("weights", str(tmp_path / "whole"), "--tokens", str(len(text)), *flags)
    for weights in ("float32", "int8", "int4"):
        main(["perplexity", str(tmp_path / "part"), "--json", "--weights", weights, *flags])
        expected = json.loads(capsys.readouterr().out)["perplexity"]
        assert rows["perplexity"][f"Foretype {weights}"] == pytest.approx(expected)
    assert rows["file"]["Foretype float32"] > rows["file"][OURS] > rows["file"]["Foretype int4"]


def test_start_watches_the_worker_through_two_starts(bench, model):
    report, rows = bench("start", "--model", model, "--weights", "int4")
    assert report["setup"]["weights"] == "int4"
    assert list(rows["peak_memory"]) == ["First start", "Second start"]
    assert min(rows["peak_memory"].values()) > 75


def test_a_second_editor_adds_a_server_and_no_model(bench, model):
    _, rows = bench("editors", "--model", model, "--token-budget", "64", "--threads", "1")
    assert rows["memory"]["One editor"] > 75  # more than a server alone
    assert 10 < rows["added"]["Two editors"] < rows["memory"]["One editor"] * 2 / 3


def test_a_random_model_leaves_nothing_behind(bench, tmp_path, monkeypatch):
    preset = PRESETS["smollm2-135m"]
    small = replace(preset, config=preset.config | {"num_hidden_layers": 1, "vocab_size": 256})
    monkeypatch.setitem(PRESETS, "smollm2-135m", small)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("FORETYPE_CACHE", str(tmp_path / "cache"))
    report, rows = bench("--shape", "smollm2-135m", "steps", "--turns", "1")
    assert "random weights" in report["setup"]["model"]
    assert list(rows) == ["token", "draft", "prefill"]
    assert cache_folder() == tmp_path / "cache"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["weights", "missing.txt"], "Cannot read missing.txt"),
        (["weights", __file__, "--tokens", "3"], "over 8 tokens"),
        (["weights", __file__, "--tokens", "0"], "--tokens must be at least 1"),
        (["steps", "--turns", "-1"], "--turns must be at least 1"),
        (["--shape", "mistral-7b"], "not both"),
        (["start", "--device", "cuda"], "does not run on cuda"),
        (["--model", "./nowhere"], "nowhere"),
    ],
)
def test_bad_input_gets_one_sentence(arguments, cause, model, capsys):
    assert main(["bench", "--model", model, *arguments]) == 1
    out, err = capsys.readouterr()
    assert out == ""
    assert cause in err
    assert err.count("\n") == 1


def test_alternatives_are_timed_beside_the_first(bench, smollm2):
    flags = ("--model", str(smollm2), "--token-budget=64", "--threads=1", "--places=2")
    _, rows = bench("alternatives", __file__, *flags)
    assert rows["found"]["Second"] > 0
    times = rows["median"]
    assert rows["median_ratio"]["Second"] == times["Second"] / times["First, warm"]
