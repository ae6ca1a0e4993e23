"""A model that knows the true text loses nothing to fitting, in real files of every language."""

from collections import Counter
from pathlib import Path

import pytest

from foretype_lsp.syntax.languages import LANGUAGES
from support.true_text import files_by_language, holes, outcome

SOURCES = Path(__file__).parents[3] / ".tools" / "sources"
HOLES = 100


@pytest.fixture(scope="module")
def files():
    if not SOURCES.is_dir():
        pytest.skip("`make tools` has not fetched the real files")
    return files_by_language(SOURCES)


@pytest.mark.parametrize("may_replace", [False, True])
async def test_the_true_text_is_never_altered_and_nearly_always_whole(files, may_replace):
    total = Counter()
    for name in (language.name for language in LANGUAGES):
        tally = Counter()
        for hole in holes(files[name], HOLES, seed=f"{name}{may_replace}"):
            result, shown = await outcome(hole, may_replace)
            assert result != "altered", (hole.path, hole.before[-80:], hole.truth, shown.text)
            tally[result] += 1
        assert tally["whole"] >= 0.9 * HOLES, name  # a sample this small is good to a few points
        total += tally
    assert total["whole"] >= 0.98 * total.total()
