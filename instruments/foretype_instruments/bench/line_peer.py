"""A model driven as llama.vim and `llama-server --cache-reuse 256` drive it.

Where those two leave a choice, it is the one that is faster for the peer.
"""

import time
from collections import deque
from pathlib import Path

from foretype_inference.engine.caches import shared_length
from foretype_inference.model.interface import Cache
from foretype_inference.prompt.formats import Format, Slot
from foretype_inference.prompt.segments import SegmentEncoder
from foretype_inference.prompt.tokenizer import Tokenizer
from foretype_instruments.bench.sides import Side

CACHE_REUSE = 256  # the shortest run of cached tokens that is shifted down
LINE_TOKENS = 24  # most lines are shorter, and a loop then costs the peer little
_REMEMBERED = 250
_KNOWN_BY = 64  # the characters before an answer, or the tokens that start a window


def infill_layout(family: Format) -> tuple[str | Slot, ...]:
    """llama-server's `/infill` puts the prefix first, between the same three markers."""
    if len(family.markers) == 3 and family.layout[-1] is Slot.PREFIX:
        prefix, suffix, middle = family.markers
        return prefix, Slot.PREFIX, suffix, Slot.SUFFIX, middle
    return family.layout


class LinePeer:
    def __init__(self, side: Side, tokenizer: Tokenizer, family: Format, budget: int) -> None:
        self.step_milliseconds: list[float] = []  # of each step that read one generated token
        self._side = side
        self._tokenizer = tokenizer
        self._family = family
        self._layout = infill_layout(family)
        self._bos = family.bos_ids(tokenizer)
        self._room = budget - len(self._bos) - len(family.markers)
        self._encoder = SegmentEncoder(tokenizer, self._room)
        self._cache: Cache = side.model.new_cache(budget + LINE_TOKENS)
        self._window: list[int] = []
        self._answers: deque[tuple[Path, int, str, str]] = deque(maxlen=_REMEMBERED)

    def recall(self, file: Path, text: str, cursor: int) -> str | None:
        """The rest of an earlier answer that the text has followed."""
        for known_file, offset, before, answer in self._answers.copy():
            is_near = known_file == file and 0 <= cursor - offset <= len(answer)
            if is_near and text.endswith(before + answer[: cursor - offset], 0, cursor):
                return answer[cursor - offset :]
        return None

    def answer(self, file: Path, text: str, cursor: int) -> tuple[str, int, int]:
        """The rest of the line, and how many tokens were read and written for it."""
        prompt = self._prompt(text[:cursor], text[cursor:])
        unread = prompt[self._reuse(prompt) :]
        token, line, written = self._read(unread), b"", 1
        while token < self._tokenizer.size and (piece := self._tokenizer.token_bytes[token]):
            line += piece
            if b"\n" in piece or written == LINE_TOKENS:
                break
            start = time.perf_counter()
            token, written = self._read([token]), written + 1
            self.step_milliseconds.append((time.perf_counter() - start) * 1000)
        answer = line.decode(errors="ignore").partition("\n")[0].rstrip()
        self._answers.appendleft((file, cursor, text[max(0, cursor - _KNOWN_BY) : cursor], answer))
        return answer, len(unread), written

    def _prompt(self, before: str, after: str) -> list[int]:
        suffix = self._encoder.head(after)[0][: self._room // 4] if self._family.infill else []
        self._window = self._whole_lines(before, self._room - len(suffix))
        slots = {Slot.PREFIX: self._window, Slot.SUFFIX: suffix}
        ids = list(self._bos)
        for part in self._layout:
            ids += slots[part] if isinstance(part, Slot) else [self._tokenizer.markers[part]]
        return ids

    def _whole_lines(self, before: str, room: int) -> list[int]:
        """The last lines that fit. A line that has left stays out, or nothing could be shifted."""
        ids, _ = self._encoder.tail(before, bare=False)
        earliest = max(0, len(ids) - room)
        starts = [
            index
            for index in range(earliest, min(earliest + room // 4, len(ids) - 1))
            if index == 0 or b"\n" in self._tokenizer.token_bytes[ids[index]]
        ]
        same = [at for at in starts if ids[at : at + _KNOWN_BY] == self._window[:_KNOWN_BY]]
        return ids[(same or starts or [earliest])[0] :]

    def _reuse(self, prompt: list[int]) -> int:
        """Keep the cache's start, and shift later runs of the prompt down to follow it."""
        cache = self._cache
        kept = source = shared_length(cache.tokens, prompt)
        while source + CACHE_REUSE <= len(cache.tokens) and kept + CACHE_REUSE <= len(prompt):
            if cache.tokens[source : source + CACHE_REUSE] == prompt[kept : kept + CACHE_REUSE]:
                cache.slide(kept, source - kept)
                kept = source = shared_length(cache.tokens, prompt)
            else:
                source += 1
        return cache.rewind(min(kept, len(prompt) - 1))

    def _read(self, tokens: list[int]) -> int:
        model = self._side.model
        for start in range(0, len(tokens), model.chunk):
            is_last = start + model.chunk >= len(tokens)
            logits = model.forward(tokens[start : start + model.chunk], self._cache, int(is_last))
        return self._side.pick(logits)[0]
