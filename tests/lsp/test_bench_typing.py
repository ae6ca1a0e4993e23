"""`foretype bench typing` and `drafts`, with the real server and a tiny model."""

import json
import sys

import pytest

from foretype_instruments.bench.sides import Contest, Side
from foretype_lsp.cli.main import main
from support.checkpoints import tiny_checkpoint

OURS = "Foretype int8"
TEXT = "".join(f"value_{number} = call({number})\n" for number in range(60))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(tiny_checkpoint(tmp_path_factory.mktemp("model")))


@pytest.fixture
def bench(model, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "llama_cpp", None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.py").write_bytes(f"\ufeff{TEXT}".replace("\n", "\r\n").encode())
    (tmp_path / "empty.py").touch()
    flags = ["--json", "--model", model, "--threads", "1", "--token-budget", "64"]

    def run(*arguments):
        status = main(["bench", *flags, *arguments])
        out, err = capsys.readouterr()
        if status:
            return err
        report = json.loads(out)
        return report, {row["key"]: row["values"] for row in report["rows"]}

    return run


def test_without_the_peer_it_gives_our_column_and_a_plot(bench, tmp_path):
    report, rows = bench("typing", "a.py", "--keys", "40", "--pace", "0", "--plot", "a.svg")
    assert "`peer` extra" in report["notes"][0]
    assert {name for values in rows.values() for name in values} == {OURS}
    assert 0 < rows["p50"][OURS] <= rows["p95"][OURS]
    assert rows["keys"][OURS] >= 40
    assert rows["dropped"][OURS] == 0
    assert 0 < rows["read"][OURS] < 64
    assert 0 < rows["read_middle"][OURS] < 64
    assert rows["memory"][OURS] > 75
    assert "<svg" in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_a_peer_gets_the_same_keys(bench, monkeypatch):
    def stand_in(contest, kind):
        return Side(kind, contest.ours.model, contest.ours.pick, 0)

    monkeypatch.setattr(Contest, "peer", stand_in)
    report, rows = bench("typing", "a.py", "--keys", "20", "--pace", "5")
    assert rows["keys"][OURS] == rows["keys"]["Q8_0"]
    assert report["rows"][0]["speedup"] == rows["mean"]["Q8_0"] / rows["mean"][OURS]
    assert rows["p95_steps"][OURS] == rows["p95"][OURS] / rows["peer_step"]["Q8_0"]
    assert rows["dropped"]["Q8_0"] == 0, "no key of the peer's waits behind another"
    assert set(rows["mean_middle"]) == set(rows["p95_steps_middle"]) == {OURS, "Q8_0"}


def test_drafts_give_the_same_lines_in_fewer_steps(bench):
    _, rows = bench("drafts", "a.py", "--lines", "12")
    assert rows["steps"]["With drafts"] < rows["steps"]["Without"]
    assert rows["same"]["With drafts"] == 100


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["typing", "missing.py"], "Cannot read missing.py"),
        (["typing", "a.py"], "a.py is too short"),
        (["typing", "empty.py", "--keys", "10"], "empty.py is too short"),
        (["typing", "a.py", "--pace", "-1"], "--pace must be at least 0"),
        (["typing", "a.py", "--keys", "20", "--plot", "a.txt"], "Cannot draw a.txt"),
        (["typing", "a.py", "--keys", "20", "--plot", "no/a.png"], "no folder no"),
        (["drafts", "empty.py"], "no lines"),
    ],
)
def test_bad_input_gets_one_sentence(arguments, cause, bench):
    error = bench(*arguments)
    assert cause in error
    assert error.count("\n") == 1
