import json
import os
import random
from pathlib import Path

import pytest

from foretype_inference.backends import in_process
from foretype_instruments.evaluation.ablation import STEPS
from foretype_lsp.cli.main import main
from support.made_up_secrets import made_up_secrets
from support.scripted import ScriptedBackend


@pytest.fixture
def model(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    backend = ScriptedBackend(["total", " = 1", "\n"])
    monkeypatch.setattr(in_process, "InProcessBackend", lambda options, on_state: backend)
    return backend


def requests(model):
    return [record["request"] for record in model.records if "request" in record]


def evaluate(capsys, arguments):
    assert main(["eval", "project", *arguments.split()]) == 0
    # The scripted model prints a line of its own for each request.
    return capsys.readouterr().out.rpartition("protocol.\n")[2]


def test_figures_plot_details_and_a_second_run_with_no_model_time(tree, model, capsys):
    tree({"a.py": "total = 1\n", "b.py": "other = 22\n", "c.ts": "total = 1\n"})
    flags = "--kind line --answers answers.jsonl --ablate"
    report = json.loads(evaluate(capsys, f"{flags} --json --plot p.svg --details d.jsonl"))
    groups = report["languages"]
    exact = {name: group["figures"]["exact_match"]["value"] for name, group in groups.items()}
    assert exact == {"python": 0.5, "typescript": 1, "all": pytest.approx(2 / 3)}
    assert list(groups["python"]["without"]) == list(STEPS)
    assert "python (2 holes)" in Path("p.svg").read_text()
    rows = [json.loads(line) for line in Path("d.jsonl").read_text().splitlines()]
    assert ("other = 22", "total = 1") in {(row["truth"], row["invoked"]) for row in rows}

    calls = len(requests(model))
    assert report["setup"]["model_calls"] == calls
    assert "50.0% (9.5 to 90.5)" in evaluate(capsys, flags)
    assert len(requests(model)) == calls


def test_the_threshold_moves_along_the_curve(tree, model, capsys):
    tree({"a.py": "if ready:\n    total = 1\n"})
    report = json.loads(evaluate(capsys, "--kind block --json --holes 1"))
    curve = report["languages"]["python"]["curve"]
    assert (curve[0]["shown"]["value"], curve[0]["right_when_shown"]["value"]) == (1, 1)
    assert curve[-1]["shown"]["value"] == 0


def test_the_true_text_reaches_no_prompt(tree, model, capsys):
    own = "from b import helper\ndef canary():\n    return helper('CANARY')\n"
    other = "from a import canary\ndef helper(word): return canary()\n"
    tree({"a.py": own, "copy.py": own, "b.py": other})
    evaluate(capsys, "--kind block --ablate")
    assert any(request["snippets"] for request in requests(model))
    assert "CANARY" not in json.dumps(requests(model))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing", "no file or folder missing"),
        ("project --holes 0", "at least 1"),
        ("project --kind block", "no code for a block hole"),
        ("project --kind line --cross-file", "drop --kind line"),
        ("project --plot plot.txt", "Cannot draw plot.txt"),
        ("project --details nowhere/d.jsonl", "no folder nowhere"),
        ("project --details project", "named twice"),
        ("project --answers project/a.py", "not an earlier output"),
        ("project --details project/a.py", "not an earlier output"),
        ("project --details project/__init__.py", "not an earlier output"),
        ("project --answers project/__init__.py", "not an earlier output"),
        ("project --details project/bad.jsonl", "not an earlier output"),
        ("project --plot project/logo.svg", "not an earlier output"),
        ("project/bad.jsonl", "not a HumanEval infilling file"),
        ("project/bad.jsonl.gz", "Not a gzipped file"),
        ("project/bad.jsonl --kind line", "has its own holes"),
    ],
)
def test_bad_input_gets_one_sentence(tree, model, capsys, arguments, cause):
    files = {"a.py": "a = 1\n", "bad.jsonl": '{"prompt": 1}', "bad.jsonl.gz": "plain"}
    root = tree(files := files | {"__init__.py": "", "logo.svg": "<svg/>"})
    assert main(["eval", *arguments.split()]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert {name: (root / name).read_text() for name in files} == files


@pytest.mark.parametrize("picture", ["p.svg", "p.png", "p.pdf"])
def test_its_own_outputs_are_replaced_and_hold_code_for_the_user_alone(
    tree, model, capsys, picture
):
    secret = made_up_secrets(random.Random(0))[1]
    tree({"a.py": f"total = 1\n{secret.code}other = 2\n"})
    outputs = Path("d.jsonl"), Path("answers.jsonl")
    for _ in range(2):
        evaluate(capsys, f"--kind line --plot {picture} --details d.jsonl --answers answers.jsonl")
        for file in outputs:
            assert os.name != "posix" or file.stat().st_mode & 0o777 == 0o600
            assert not secret.shows_in(file.read_text())
            file.chmod(0o644)
