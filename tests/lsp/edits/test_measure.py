"""`foretype eval --kind edit` and `foretype bench edits`."""

import json
import subprocess

import pytest

from foretype_instruments.evaluation.commits import Commit
from foretype_instruments.evaluation.edit_replay import moments
from foretype_lsp.cli.main import main

BEFORE = "total = 0\nf(total)\ng(total)\nkept = 1\n"


def evaluate(capsys, *arguments):
    assert main(["eval", "--kind", "edit", "--json", *map(str, arguments)]) == 0
    return json.loads(capsys.readouterr().out)


def test_an_offer_is_right_only_on_a_later_line_with_the_commits_words():
    after = "amount = 0\nf(amount)\ng(total)\nkept = 2\n"
    first, *_, last = moments(Commit("", "", "a.py", BEFORE, after))
    assert last.cursor.text == after
    at, other = (first.cursor.text.index(f"{it}(total") + 2 for it in "fg")
    assert first.is_right(at, at + 5, "amount")
    assert not first.is_right(at, at + 5, "amounts")
    assert not first.is_right(at - 2, at + 5, "total(f")
    assert not first.is_right(other - 2, other - 2, "amount\n")
    assert not first.is_right(at - 2, at + 5, "amount")
    assert not first.is_right(other, other + 5, "amount")


def test_a_repositorys_history(tmp_path, capsys):
    def commit(text):
        for name in ("a.py", ".env.py"):
            (tmp_path / name).write_text(text, newline="\r\n")
        who = "-c", "user.name=a", "-c", "user.email=a@example.org"
        for words in (["init"], ["add", "."], [*who, "commit", "-m", "a"]):
            subprocess.run(["git", *words], cwd=tmp_path, check=True, capture_output=True)

    commit(BEFORE)
    commit(BEFORE.replace("total", "amount"))
    report = evaluate(capsys, tmp_path)
    [figures] = report["sources"].values()
    assert (report["setup"]["changed_files"], report["setup"]["steps"]) == (1, 3)
    assert [it["value"] for it in figures.values()] == [1, 1, 0]


def test_real_commits(test_data, capsys):
    report = evaluate(capsys, test_data / "eval/commits", "--split", "tune", "--holes", 300)
    figures = report["sources"]["all"]
    assert figures["right_when_offered"]["value"] > 0.75
    assert figures["foreseen"]["value"] > 0.16 > 0.04 > figures["after_last_step"]["value"]


@pytest.mark.parametrize(
    ("name", "flags", "cause"),
    [
        ("", [], "Git cannot read"),
        ("a.txt", [], "not JSON lines"),
        ("", ["--ablate"], "drop --ablate"),
    ],
)
def test_bad_input(tmp_path, capsys, name, flags, cause):
    (tmp_path / "a.txt").write_text("[1]\n")
    assert main(["eval", "--kind", "edit", str(tmp_path / name), *flags]) == 1
    assert cause in capsys.readouterr().err


def test_the_benchmark_times_requests_that_get_offers(capsys):
    assert main(["bench", "edits", "--places", "3", "--json"]) == 0
    rows = {row["key"]: row["values"] for row in json.loads(capsys.readouterr().out)["rows"]}
    assert min(rows["edit_p95"].values()) > 0
    assert max(rows["offered"].values()) > 0
