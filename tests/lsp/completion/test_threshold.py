"""The automatic threshold: what counts as right, what is stored, and where it settles."""

import json
import random
import re

import pytest

from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.completion.threshold import AIM, Learned, Offers, threshold_of
from support.lsp_client import ScriptedEditor, until


def cursor_at(marked, path="a.py"):
    return Cursor(marked.replace("▮", ""), marked.index("▮"), path)


@pytest.mark.parametrize(
    ("offered", "steps", "verdicts"),
    [
        ("total", ["total▮", "total\n▮"], [True]),
        ("total", ["t▮", "total + 1▮", "total + 1\n▮"], [True]),
        ("total", ["tp▮", "t▮", "total▮", "total\n▮"], [True]),
        ("total", ["totals▮", "totals\n▮"], [False]),
        ("total", ["sum▮", "sum\n▮"], [False]),
        ("total", ["sum▮"], []),
        ("total", ["tot▮", "tot\n▮"], [False]),
        ("total", ["\n▮"], []),
        ("total + 1", ["total▮", "total\n    ▮"], [False]),
        ("total + 1", ["total+1\n▮"], [True]),
        ("f(a, b)", ["f(a▮)", "f(a)\n▮"], [False]),
        ("f(a, b)", ["f(▮)", "f(a, b▮)", "f(a, b)\n▮"], [True]),
        ("f(a, b)", ["f(c▮)", "f(c)\n▮"], [False]),
        ("[\n    1,\n]", ["[\n\t▮\n]", "[\n\t1,▮\n]", "[\n\t1,\n]\n▮"], [True]),
    ],
)
def test_an_offer_is_judged_once_its_line_is_left(offered, steps, verdicts):
    offers = Offers()
    offers.add(cursor_at("x = ▮\ny = 1\n"), offered)
    cursors = [cursor_at(f"x = {step}\ny = 1\n") for step in steps]
    assert [found for cursor in cursors for found in offers.verdicts(cursor)] == verdicts


@pytest.mark.parametrize("elsewhere", ["z▮\nx = {}\ny = 1\n", "x = {}\ny = 12▮\n", "other▮"])
@pytest.mark.parametrize(("written", "verdicts"), [("total", [True]), ("s", [False]), ("to", [])])
def test_an_edit_elsewhere_settles_it_by_what_was_last_seen(elsewhere, written, verdicts):
    offers = Offers()
    offers.add(cursor_at("x = ▮\ny = 1\n"), "total")
    assert not list(offers.verdicts(cursor_at(f"x = {written}▮\ny = 1\n")))
    assert list(offers.verdicts(cursor_at(elsewhere.format(written)))) == verdicts


@pytest.mark.parametrize(("written", "verdict"), [("a, b", True), ("a", False)])
def test_an_offer_inside_closers_and_in_place_of_an_earlier_one(written, verdict):
    offers = Offers()
    for offered in "other", "a, b":
        offers.add(cursor_at("f(▮)\ny = 1\n"), offered)
    assert not list(offers.verdicts(cursor_at(f"f({written}▮)\ny = 1\n")))
    assert list(offers.verdicts(cursor_at(f"f({written})\n▮\ny = 1\n"))) == [verdict]


@pytest.mark.parametrize("power", [0.5, 1, 2], ids=["modest", "honest", "boastful"])
def test_it_settles_at_the_aim_however_a_model_judges_itself(tmp_path, power):
    learned, chance, shown = Learned(tmp_path / "counts.json"), random.Random(0), []
    while len(shown) < 4000:
        threshold = learned.threshold("model")
        claims = [claim for _ in range(40) if (claim := chance.random()) >= threshold]
        shown += (verdicts := [chance.random() < claim**power for claim in claims])
        learned.count("model", verdicts).result()
    assert sum(shown[1000:]) / len(shown[1000:]) == pytest.approx(AIM, abs=0.015)
    assert learned.threshold("other") == threshold_of("other")


def test_a_long_bad_run_is_soon_made_up(tmp_path):
    learned = Learned(tmp_path / "counts.json")
    learned.count("model", [False] * 100_000).result()
    assert learned.threshold("model") == 0.97
    learned.count("model", [True] * 1000).result()
    assert learned.threshold("model") < threshold_of("model")


def test_editors_add_to_the_same_counts(tmp_path):
    file = tmp_path / "counts.json"
    for learned in Learned(file), Learned(file):
        learned.count("model", [True, True, False]).result()
    assert json.loads(file.read_text()) == {
        "version": 1,
        "models": {"model": {"right": 4, "wrong": 2}},
    }


@pytest.mark.parametrize(
    "damaged",
    [b"", b"\xff", b"[]", b'{"version": 1}', b'{"version": 1, "models": {"m": {"right": -1}}}'],
)
def test_a_damaged_file_is_started_again(tmp_path, damaged):
    (file := tmp_path / "threshold.json").write_bytes(damaged)
    Learned(file).count("m", [True]).result()
    assert json.loads(file.read_text())["models"] == {"m": {"right": 1, "wrong": 0}}


def test_another_file_that_is_named_by_mistake_is_left_alone(tmp_path):
    (file := tmp_path / "package.json").write_text('{"version": 1}')
    Learned(file).count("m", [True]).result()
    assert file.read_text() == '{"version": 1}'


@pytest.mark.parametrize("name", ["counts.json", "counts.json/below"])
def test_it_learns_in_memory_where_the_file_is_a_later_release_s_or_unwritable(
    tmp_path, caplog, name
):
    (tmp_path / "counts.json").write_text(later := '{"version": 2, "counts": []}')
    learned = Learned(tmp_path / name)
    learned.count("model", [False]).result()
    assert learned.threshold("model") > threshold_of("model")
    assert (tmp_path / "counts.json").read_text() == later
    assert "is not saved" in caplog.text


async def test_the_server_falls_silent_where_it_is_always_wrong_and_remembers(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("SCRIPT_LOGPROB", "-0.1")
    monkeypatch.setenv("FORETYPE_COUNTS", str(file := tmp_path / "counts.json"))
    uri = "file:///canary.py"

    async def suggestions(lines, *flags):
        async with ScriptedEditor(tmp_path).serving("--deadline", "0", *flags) as editor:
            await editor.ready()
            editor.open(uri, "")
            shown = []
            for row in range(lines):
                editor.edit(uri, "canary = ", (row, 0))
                shown.append(await editor.suggestion(uri, (row, 9)))
                editor.edit(uri, f"secret{row}", (row, 9))
                await editor.suggestion(uri, (row, 99))
                editor.edit(uri, "\n", (row, 99))
            return shown

    assert all(await suggestions(3, "--threshold", "0.4"))
    assert not file.exists()
    shown = await suggestions(60)
    assert shown[0] and not shown[-1]
    await until(file.exists)
    assert not {"canary", "secret", "answer"} & set(re.findall("[a-z]+", file.read_text()))
    assert await suggestions(1) == [""]
