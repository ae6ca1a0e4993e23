"""Times the model's steps. Sides take turns, so that a machine's drift falls on all alike."""

import time
from collections.abc import Callable, Sequence
from statistics import median

from foretype_inference.api import ForetypeError
from foretype_inference.engine.reading import check_tokens
from foretype_instruments.bench.sides import Contest, Side

DRAFT = 8  # tokens in the step that verifies a draft
_STEP_TURNS = 5
_STEPS_A_TURN = 8
_SETTLE_SECONDS = 0.05  # for the last side's threads to stop spinning


class Runner:
    """One side with a cache. Each time is in milliseconds, and includes choosing tokens."""

    def __init__(self, side: Side, context: int) -> None:
        self.side = side
        self._cache = side.model.new_cache(context)

    def answer(self, prompt: Sequence[int], outputs: int = 1) -> float:
        """Read a prompt into an empty cache, and generate `outputs` tokens."""
        self._take_turn()
        self._cache.rewind(0)
        start = time.perf_counter()
        chosen = self._read(prompt, 1)
        for _ in range(min(outputs - 1, self._cache.room)):
            chosen = self._read(chosen, 1)
        return (time.perf_counter() - start) * 1000

    def steps(self, tokens: Sequence[int]) -> list[float]:
        """Add the same tokens again and again at the cache's depth, with logits for each."""
        self._take_turn()
        depth, times = len(self._cache.tokens), []
        for _ in range(1 + _STEPS_A_TURN):
            start = time.perf_counter()
            self._read(tokens, len(tokens))
            times.append((time.perf_counter() - start) * 1000)
            self._cache.rewind(depth)
        return times[1:]  # the first woke the threads

    def _read(self, tokens: Sequence[int], outputs: int) -> list[int]:
        model, chosen = self.side.model, []
        for start in range(0, len(tokens), model.chunk):
            chunk = tokens[start : start + model.chunk]
            wanted = min(len(chunk), start + len(chunk) - (len(tokens) - outputs))
            logits = model.forward(chunk, self._cache, max(wanted, 0))
            if wanted > 0:
                chosen += self.side.pick(logits)
        return chosen

    def _take_turn(self) -> None:
        time.sleep(_SETTLE_SECONDS)


class StepTimer:
    """Medians for each side, at the depth of the token budget. `prefill` comes first."""

    def __init__(self, contest: Contest, sides: Sequence[Side], ids: Sequence[int]) -> None:
        limits = contest.loaded.limits
        self.depth = min(limits.token_budget, limits.context - DRAFT, len(ids) - DRAFT)
        if self.depth < 1:
            raise ForetypeError(f"Timing needs a text and a context of over {DRAFT} tokens.")
        check_tokens(contest.ours.model, ids)
        self.runners = [Runner(side, limits.context) for side in sides]
        self._contest = contest
        self._ids = ids
        for runner in self.runners:
            runner.answer(ids[:DRAFT])  # pages the weights in

    def prefill(self, turns: int) -> list[float]:
        prompt = self._ids[: self.depth]
        return self._in_turn("Timing prefill", turns, lambda runner: [runner.answer(prompt)])

    def step(self, count: int) -> list[float]:
        tokens = self._ids[self.depth : self.depth + count]
        return self._in_turn("Timing steps", _STEP_TURNS, lambda runner: runner.steps(tokens))

    def _in_turn(
        self, stage: str, turns: int, measure: Callable[[Runner], list[float]]
    ) -> list[float]:
        times: list[list[float]] = [[] for _ in self.runners]
        for turn in range(turns):
            self._contest.announce(stage, turn / turns)
            for runner, own in zip(self.runners, times, strict=True):
                own += measure(runner)
        return [median(own) for own in times]
