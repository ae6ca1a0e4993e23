"""The figures of a typing replay, as a report and as a picture."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from foretype_instruments.bench.report import Report
from foretype_instruments.bench.typing.replay import Kind, Press, keys_saved
from foretype_instruments.plot import save

_QUICKEST = 0.1  # milliseconds; a logarithmic axis has no place for the peer's free keys


@dataclass(frozen=True)
class Run:
    """One side's replay. Ours comes first wherever there are several."""

    name: str
    presses: list[Press]
    cpu_seconds: float

    @property
    def steady(self) -> list[Press]:
        return [press for press in self.presses if press.kind == "steady"]

    @property
    def in_mid_file(self) -> list[Press]:
        return list(filter(_is_in_mid_file, self.presses))


def p95(times: Sequence[float]) -> float:
    return sorted(times)[math.ceil(len(times) * 0.95) - 1]


def add_figures(report: Report, runs: Sequence[Run], pace_ms: int) -> None:
    def add(key: str, measure: str, unit: str, value: Callable[[Run], float]) -> None:
        report.add(key, measure, unit, {run.name: value(run) for run in runs})

    def add_times(
        key: str,
        measure: str,
        summary: Callable[[list[float]], float],
        counts: Callable[[Press], object],
    ) -> None:
        times = {r.name: [p.milliseconds for p in r.presses if counts(p)] for r in runs}
        if values := {name: summary(own) for name, own in times.items() if own}:
            report.add_race(key, measure, [*values], [*values.values()])

    def add_mean(key: str, measure: str, unit: str, value: Callable[[Press], float]) -> None:
        add(key, measure, unit, lambda run: fmean(map(value, run.steady)))

    for key, summary in (("mean", fmean), ("p50", median), ("p95", p95)):
        add_times(key, f"Key to reply, {key}", summary, lambda press: press.kind == "steady")
    for key, summary in (("mean", fmean), ("p95", p95)):
        add_times(f"{key}_middle", f"In mid-file, {key}", summary, _is_in_mid_file)
    if pace_ms:
        add_times(
            "mean_capped",
            "Mean, with every wait cut off at the next key",
            lambda times: fmean(min(time, pace_ms) for time in times),
            lambda press: press.kind == "steady",
        )
    add_times(
        "mean_suggested",
        "Mean of the keys that get a suggestion",
        fmean,
        lambda press: press.kind == "steady" and press.reply and press.reply.text,
    )
    add_mean("dropped", "Keys with no reply of their own", "%", lambda p: 100 * (not p.reply))
    add_mean("shown", "Keys with a suggestion showing", "%", lambda p: 100 * bool(p.showing))
    add("saved", "Keystrokes saved", "%", _percent_saved)
    for key, summary in (("mean", fmean), ("p50", median)):
        add_times(f"along_{key}", f"Typing along, {key}", summary, lambda press: press.is_along)
    add("along_calls", "Model calls for those keys", "calls", _calls_along)
    add_mean("read", "Prompt tokens for a key", "tokens", lambda p: _tokens(p)[0])
    if all(map(_read_in_mid_file, runs)):
        add("read_middle", "The same in mid-file", "tokens", lambda r: fmean(_read_in_mid_file(r)))
    add_mean("written", "Output tokens for a key", "tokens", lambda p: _tokens(p)[1])
    add_times("cold", "First key at a new place, mean", fmean, _is_first("cold"))
    add_times("return", "First key back in a file, mean", fmean, _is_first("return"))
    add("keys", "Keys pressed", "keys", lambda run: len(run.presses))
    add("cpu", "CPU time, idle work included", "s", lambda run: run.cpu_seconds)


def _is_first(kind: Kind) -> Callable[[Press], bool]:
    return lambda press: press.kind == kind and press.called_model


def _percent_saved(run: Run) -> float:
    saved, keys = keys_saved(run.presses)
    return 100 * saved / keys


def _calls_along(run: Run) -> int:
    along = [press for press in run.presses if press.is_along]
    return sum(press.reply.model_calls if press.reply else 1 for press in along)


def _read_in_mid_file(run: Run) -> list[int]:
    return [_tokens(press)[0] for press in run.in_mid_file]


def _is_in_mid_file(press: Press) -> bool:
    return press.kind == "steady" and press.key.passage.has_suffix


def _tokens(press: Press) -> tuple[int, int]:
    return (press.reply.prompt_tokens, press.reply.output_tokens) if press.reply else (0, 0)


def plot(runs: Sequence[Run], pace_ms: int, file: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    course, spread = figure.subplots(1, 2, sharey=True, width_ratios=(5, 2))
    for run in runs:
        times = [max(press.milliseconds, _QUICKEST) for press in run.steady]
        course.plot(times, ".", markersize=3, alpha=0.6, rasterized=True)
        shares = [(index + 1) / len(times) for index in range(len(times))]
        spread.plot(shares, sorted(times), label=run.name)
    for axes in (course, spread):
        axes.grid(alpha=0.3)
        if pace_ms:
            axes.axhline(pace_ms, color="grey", linestyle="--", label="The next key")
    course.set(yscale="log", xlabel="Key of steady typing", ylabel="From key to reply, ms")
    course.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    spread.set(xlabel="Keys answered within this time", xlim=(0, 1))
    spread.xaxis.set_major_formatter(PercentFormatter(1))
    spread.legend(loc="lower right")
    save(figure, file)
