"""Files that are hard on a parser get an answer, under a cap on memory and processor time.

They run in a process of their own, since a grammar that fails takes its process with it.
"""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from foretype_lsp.completion import place
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.syntax.languages import LANGUAGES
from support.cases import Model, check, complete
from support.limits import CAPPED

DEPTH = 300  # grammars keep their state in 1,024 bytes, a few for each level
AROUND = {
    "brackets": "(\n" * 100_000,
    "blank lines": "\n" * 200_000 + "a\n",
    "spaces": (" " * 1000 + "\n") * 200 + " " * 50_000 + "\na\n",
    "one line": "a + " * 1_000_000,
    "indentation": "".join(" " * level + "a:\n" for level in range(DEPTH)),
    "list items": "- " * DEPTH,
    "keys": "a: " * DEPTH,
    "tags": "<some-tag>" * DEPTH + "\n",
    "heredocs": "a <<END " * DEPTH + "\n",
    "interpolations": '$"${"#{f"{' * (DEPTH // 2) + "\n",
    "quotes": "\" ' ` /*\n" * 100_000,
}


async def answer_all(shape):
    for language in LANGUAGES:
        marked = AROUND[shape] + "▮\n" + AROUND[shape]
        shown = await complete(marked, Model(["b", "\n"]), path="a", language=language.name)
        assert shown.text or shown.reason


@pytest.mark.skipif(sys.platform == "win32", reason="the caps need a POSIX shell")
@pytest.mark.parametrize("shape", AROUND)
def test_every_language_survives(shape):
    command = [*CAPPED, sys.executable, __file__, shape]
    done = subprocess.run(command, env={"PYTHONPATH": Path(__file__).parents[2]}, timeout=120)
    assert done.returncode == 0


@pytest.mark.parametrize(
    "above", ["a = 1 + " * 300, "a = [\n" + " " * 120 + "1]\n"], ids=["long line", "deep"]
)
async def test_past_a_limit_there_is_no_grammar_and_still_a_suggestion(above):
    await check("a = 1\nb = ▮", "c d\n", "")
    await check(above + "b = ▮", "c d\n", "c d")


async def test_a_grammar_that_runs_out_of_time_is_left(monkeypatch):
    text = "a = [" + "1, " * 600 + "]\nb = "
    assert place.Place.of(Cursor(text, len(text), "a.py")).blank.tree
    monkeypatch.setattr(place, "PARSE_SECONDS", 1e-9)
    assert not place.Place.of(Cursor(text, len(text), "a.py")).blank.tree
    await check(text + "▮", "c d\n", "c d")


if __name__ == "__main__":
    asyncio.run(answer_all(sys.argv[1]))
