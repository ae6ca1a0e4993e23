"""Counts the work done for one editor, and what became of it. No count holds text."""

import asyncio
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from foretype_lsp import stats
from foretype_lsp.completion.closers import splits_word
from foretype_lsp.completion.completer import Suggestion
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.history import shared_length
from foretype_lsp.syntax.languages import language_of

USAGE = "foretype/usage"
SAVE_SECONDS = 5.0
_AUTO_PAIRS = ("()", "[]", "{}", '""', "''", "``")


@dataclass
class Usage:
    """Since the server started. The editor can ask for it."""

    answered: int = 0
    shown: int = 0
    remembered: int = 0
    model_calls: int = 0
    computed_tokens: int = 0  # of prompts: those that a request had to wait for
    output_tokens: int = 0
    microseconds: int = 0  # from a parsed request to its suggestion

    def count(self, suggestion: Suggestion, seconds: float) -> None:
        self.microseconds += round(seconds * 1e6)
        self.answered += 1
        self.shown += bool(suggestion.text)
        self.remembered += suggestion.remembered
        self.model_calls += bool(suggestion.prompt_tokens)
        self.computed_tokens += suggestion.prompt_tokens - suggestion.reused_tokens
        self.output_tokens += suggestion.output_tokens


@dataclass
class _Showing:
    uri: str
    document: Hashable  # a cell's notebook, or else the same
    language: str
    offset: int
    tail: int  # characters after it
    texts: list[str] = field(repr=False)  # the suggestion and its alternatives
    written: int = 0  # of one of them
    is_accepted: bool = False


class Acceptance:
    """For `foretype stats`. Not every editor reports an accept, so the edits tell: text of the
    suggestion that arrives in one piece was not typed."""

    def __init__(self) -> None:
        self._file = stats.stats_file()
        self._counts: stats.Counts = Counter()
        self._showing: _Showing | None = None

    def shown(self, uri: str, cursor: Cursor, suggestion: Suggestion, seconds: float) -> None:
        offset, text = cursor.offset + len(cursor.selected), suggestion.text[len(cursor.selected) :]
        if (it := self._showing) and it.document == cursor.name:
            if offset == it.offset and not it.written:
                it.texts = [*dict.fromkeys([text, *it.texts])][:8]
                return
            if suggestion.remembered and 0 < offset - it.offset <= it.written:
                return  # the rest of one that is counted
        language = language_of(cursor.path, cursor.language).name
        tail = len(cursor.text) - cursor.offset - suggestion.replaced
        self._showing = _Showing(uri, cursor.name, language, offset, tail, [text])
        self._counts.update([(language, stats.SHOWN), (language, stats.wait_name(seconds))])

    def edited(self, document: Hashable, read: Callable[[str], Cursor]) -> None:
        if not (it := self._showing) or it.document != document:
            return
        whole = read(it.uri).text
        end = min(len(whole) - it.tail, it.offset + max(map(len, it.texts)))
        there = whole[it.offset : max(end, 0)]
        text = max(it.texts, key=lambda text: shared_length(there, text))
        common = there[: shared_length(there, text)]
        piece, it.written = common[it.written :], max(it.written, len(common))
        # Another server's item may start alike. Editors change the indentation of later lines.
        is_ours = "\n" in piece or not there[len(common) :].strip(")]}\"'`")
        is_typed = len(piece.strip()) <= 1 or piece.strip() in _AUTO_PAIRS
        if is_ours and not is_typed and not splits_word(text, len(common)):
            self._counts[it.language, stats.SAVED] += len(piece) - 1  # less the key that took it
            self._counts[it.language, stats.ACCEPTED] += not it.is_accepted
            it.is_accepted = True
        elif there and not common:
            self._showing = None

    async def keep_saving(self) -> None:
        while True:
            await asyncio.sleep(SAVE_SECONDS)
            await self.save()

    async def save(self) -> None:
        if counts := self._counts:
            self._counts = Counter()
            await asyncio.to_thread(stats.add, self._file, counts)
