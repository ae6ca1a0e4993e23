"""The one decode loop: prefill what the cache lacks, heal, then draft, verify and slide."""

from collections.abc import Generator, Iterator
from functools import partial
from typing import Any

import numpy as np

from foretype_inference.api import Finished, Request, Started
from foretype_inference.engine.caches import Predictions, shared_length
from foretype_inference.engine.choice import Choice, Row, choose, logprobs
from foretype_inference.engine.drafts import Drafter
from foretype_inference.engine.healing import Healer
from foretype_inference.engine.scheduler import Pace, Steps
from foretype_inference.engine.steering import Steerer
from foretype_inference.kernels.interface import Floats
from foretype_inference.model.interface import Cache, Model
from foretype_inference.prompt.builder import Prompt
from foretype_inference.prompt.pieces import Output, PieceWriter, may_start
from foretype_inference.prompt.tokenizer import Tokenizer

_IDLE_CHUNKS = 8  # idle prefill takes this fraction of a chunk, since a key may come at any time
_SHARED_CHUNKS = 8  # and real prefill this one, while other clients are typing
_ANSWER_LEAD = 4  # prompt tokens kept before the last answer, for drafts to match


class Decoder:
    def __init__(
        self, model: Model[Any], tokenizer: Tokenizer, shift: tuple[int, int] | None, drafts: bool
    ) -> None:
        """With no `shift`, an answer ends where the cache is full."""
        self._model = model
        self._tokenizer = tokenizer
        self._shift = shift
        self._drafts = drafts
        self._healer = Healer(tokenizer, model.vocabulary)
        self._steerer = Steerer(tokenizer, self._healer.index)

    def answer(
        self,
        request: Request,
        prompt: Prompt,
        cache: Cache,
        pace: Pace | None = None,
        known: Predictions | None = None,
    ) -> Steps:
        pace = pace or Pace()
        # The last token may be computed again even when it is cached, if its logits are needed.
        reused = shared_length(cache.tokens, prompt.ids[:-1] if request.max_tokens else prompt.ids)
        last_answer = cache.tokens[max(0, reused - _ANSWER_LEAD) :]
        if (reused := cache.reusable(reused)) < len(prompt.ids):
            typed = shared_length(cache.tokens, prompt.ids + prompt.taken_back)
            reused = min(reused, cache.rewind(cache.reusable(typed)))
        yield Started(len(prompt.ids) + len(prompt.taken_back), reused)
        if request.max_tokens:
            outputs = self._outputs(request, prompt, cache, last_answer, pace, known)
            yield from self._write(request, outputs)
            return
        chunk = max(1, self._model.chunk // _IDLE_CHUNKS)
        for start in range(reused, len(prompt.ids), chunk):
            pace.unread = len(prompt.ids) - start
            yield None
            self._model.forward(prompt.ids[start : start + chunk], cache, 0)
        yield Finished("limit")

    def _write(self, request: Request, outputs: Iterator[Output | None]) -> Steps:
        """Turn tokens into text, until the model or a limit ends it."""
        writer = PieceWriter(self._tokenizer, request)
        for output in outputs:
            yield from writer.add(output) if output else [None]
            if writer.ending:
                break
        yield from writer.finish()

    def _outputs(
        self,
        request: Request,
        prompt: Prompt,
        cache: Cache,
        last_answer: list[int],
        pace: Pace,
        known: Predictions | None,
    ) -> Iterator[Output | None]:
        """What healing adds to the prefix, then the greedy rest."""
        table = self._tokenizer.token_bytes
        tokens = list(prompt.ids)
        capacity = len(cache.tokens) + cache.room
        rows: list[Row] = []
        draft: list[int] = []
        is_blank = True
        read, room = partial(self._rows, cache, pace, known), capacity - len(tokens)
        healed, name_end = None, -1
        if request.names:
            if not (healed := (yield from self._steerer.steer(request.names, prompt, read, room))):
                return
            name_end = len(tokens) + len(healed.tokens)
        elif prompt.retype:
            healed = yield from self._healer.heal(request, prompt, read, room)
        if healed:
            yield healed.output
            tokens += healed.tokens
            rows, is_blank = healed.next_rows, not (healed.output.data or b"").strip()

        def allows(token: int) -> bool:
            if len(tokens) == name_end:
                return bool(self._steerer.ends_name[token])
            return not is_blank or may_start(request, table[token])

        drafter = Drafter(tokens, last_answer)
        while True:
            for row, guess in zip(rows, [*draft, None], strict=False):
                choice = choose(row, allows)
                yield self._output(choice)
                tokens.append(choice.token)
                drafter.add(choice.token)
                is_blank &= not table[choice.token].strip()
                if choice.token != guess:
                    break
            if len(tokens) > capacity:
                if not self._shift:
                    return
                yield from self._read(cache, pace, tokens[:-1], 0)
                cache.slide(*self._shift)
                tokens = [*cache.tokens, tokens[-1]]
                known = None  # the tokens no longer tell all that the model has read
            draft = self._useful(drafter.guess(), request) if self._drafts else []
            del draft[min(self._model.chunk - 1, capacity - len(tokens)) :]
            rows = yield from self._rows(cache, pace, known, tokens + draft, 1 + len(draft), 1)
            known = None  # later rows would push out those that the next key needs

    def _output(self, choice: Choice) -> Output:
        table = self._tokenizer.token_bytes
        ranked = sorted(choice.rivals, key=choice.rivals.__getitem__)  # of two ends, the best stays
        rivals = {table[token]: choice.rivals[token] for token in ranked}
        return Output(table[choice.token] or None, choice.logprob, 1, rivals)

    def _useful(self, draft: list[int], request: Request) -> list[int]:
        """Nothing is gained by reading a token that would end the answer."""
        for index, token in enumerate(draft):
            text = self._tokenizer.token_bytes[token]
            if not text or (request.max_lines == 1 and b"\n" in text):
                return draft[:index]
        return draft

    def _rows(
        self,
        cache: Cache,
        pace: Pace,
        known: Predictions | None,
        tokens: list[int],
        outputs: int,
        needed: int,
    ) -> Generator[None, None, list[Row]]:
        """Rows for the last `outputs` tokens, or only the known ones if the first `needed` are."""
        rows = known.recall(tokens, outputs) if known else []
        if len(rows) < needed:
            rows += list(
                logprobs((yield from self._read(cache, pace, tokens, outputs - len(rows))))
            )
            if known:
                known.keep(tokens, rows)
        return rows

    def _read(
        self, cache: Cache, pace: Pace, tokens: list[int], outputs: int
    ) -> Generator[None, None, Floats]:
        """Make the cache hold `tokens`, and give logits for the last `outputs` of them.

        Whatever else it held goes: a rejected draft, or another spelling.
        """
        silent = len(tokens) - outputs
        start = cache.rewind(shared_length(cache.tokens, tokens[:silent]))
        parts = []
        while start < len(tokens):
            pace.unread = len(tokens) - start
            yield None
            size = max(1, self._model.chunk // (_SHARED_CHUNKS if pace.shared else 1))
            chunk = tokens[start : start + size]
            wanted = min(len(chunk), max(0, start + len(chunk) - silent))
            # Some models have more rows than their tokenizer has tokens.
            parts.append(self._model.forward(chunk, cache, wanted)[:, : self._tokenizer.size])
            start += len(chunk)
        return parts[0] if len(parts) == 1 else np.concatenate(parts or [np.empty(0, np.float32)])
