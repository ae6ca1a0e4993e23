"""The rows of the CPU benchmarks that need no server."""

from collections.abc import Sequence

from foretype_inference.api import Weights
from foretype_instruments.bench.accuracy import Accuracy, accuracy
from foretype_instruments.bench.report import Report, processor
from foretype_instruments.bench.sides import PEER_KINDS, Contest, Side
from foretype_instruments.bench.steps import DRAFT, StepTimer

_WEIGHTS: tuple[Weights, ...] = ("float32", "int8", "int4")
_SCORED_TOKENS = 4096


class Race:
    """Our engine beside the peer's nearest kind of weights, on the tokens of one text."""

    def __init__(self, contest: Contest, text: str) -> None:
        peer = contest.peer(PEER_KINDS.get(contest.loaded.weights, "F16"))
        self.contest = contest
        self.sides = [contest.ours, peer] if peer else [contest.ours]
        self.names = [side.name for side in self.sides]
        self.report = _new_report(contest)
        self._ids = contest.tokenizer.encode(text)
        self._timer = StepTimer(contest, self.sides, [*contest.bos, *self._ids])

    def time_steps(self, turns: int) -> None:
        timer, add = self._timer, self.report.add_race
        prefill = timer.prefill(turns)
        add("token", f"One token at depth {timer.depth:,}", self.names, timer.step(1))
        add("draft", f"{DRAFT} tokens in one step at that depth", self.names, timer.step(DRAFT))
        add("prefill", f"Prefill of {timer.depth:,} tokens", self.names, prefill)

    def peer_answer(self, text: str, prompt_tokens: int, output_tokens: int) -> float:
        """The peer's milliseconds for a prompt of the text's last tokens, and an answer."""
        ids = self.contest.tokenizer.encode(text)
        prompt = [*self.contest.bos, *ids[len(self.contest.bos) - prompt_tokens :]]
        return self._timer.runners[1].answer(prompt, output_tokens)

    def score(self) -> None:
        exact = self.contest.with_weights("float32")
        if exact and exact is not self.contest.ours:
            ids = self._ids[:_SCORED_TOKENS]
            _add_accuracy(self.report, self.contest, [exact, *self.sides], ids)


def compare_weights(contest: Contest, text: str, tokens: int | None) -> Report:
    """Every kind of weights, ours and the peer's, on the first `tokens` of a text."""
    ids = contest.tokenizer.encode(text)[:tokens]
    kinds = [*PEER_KINDS.values()][: 1 if contest.is_gguf else None]
    wanted = [*map(contest.with_weights, _WEIGHTS), *map(contest.peer, kinds)]
    sides = [side for side in wanted if side]
    timer = StepTimer(contest, sides, [*contest.bos, *ids])
    report = _new_report(contest)
    _add_accuracy(report, contest, sides, ids)
    report.add("file", "File size", "MB", {side.name: side.file_bytes / 1e6 for side in sides})
    timer.prefill(1)
    times = {side.name: time for side, time in zip(sides, timer.step(1), strict=True)}
    report.add("token", f"One token at depth {timer.depth:,}", "ms", times)
    return report


def _new_report(contest: Contest) -> Report:
    loaded = contest.loaded
    setup: dict[str, object] = {
        "model": loaded.located.name,
        "kernels": loaded.kernels,
        "threads": loaded.threads,
        "processor": processor(),
        "peer": contest.peer_version,
    }
    return Report(setup, notes=contest.notes)


def _add_accuracy(report: Report, contest: Contest, sides: Sequence[Side], ids: list[int]) -> None:
    """The first side is the one that the others are held against."""
    scores = {side.name: accuracy(contest, side, ids) for side in sides}
    base = sides[0].name
    exact = scores[base]
    others: dict[str, Accuracy] = {name: score for name, score in scores.items() if name != base}
    measure = f"Perplexity of {exact.tokens:,} tokens"
    report.add("perplexity", measure, "", {n: score.perplexity for n, score in scores.items()})
    report.add("excess", f"Above {base}", "%", {n: s.excess(exact) for n, s in others.items()})
    agreement = {name: score.agreement(exact) for name, score in others.items()}
    report.add("agreement", f"Same top token as {base}", "%", agreement)
