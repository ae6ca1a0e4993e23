"""The suffix reaches the model through the real server, in each marker order."""

import asyncio

import pytest

from foretype_instruments.client import SERVE, EditorClient
from support.infill import ANSWERS, LAYOUTS, PREFIX, suffix_for, trained_checkpoint
from support.lsp_client import PATIENCE_SECONDS


@pytest.mark.parametrize("format", LAYOUTS)
async def test_the_answer_comes_from_the_suffix(tmp_path, format):
    flags = "--model", str(trained_checkpoint(tmp_path, format)), "--format", format
    editor, suggestions = EditorClient(), []
    async with asyncio.timeout(PATIENCE_SECONDS), editor.running([*SERVE, *flags]):
        await editor.ready()
        # The text before the cursor never changes, so only the suffix can change the answer.
        for answer in ANSWERS:
            uri = "file:///project/a.py"  # one file, or the others would be its context
            editor.open(uri, PREFIX + suffix_for(answer))
            suggestions.append(await editor.suggestion(uri, (1, len("x = ")), invoked=True))
    assert tuple(suggestions) == ANSWERS
