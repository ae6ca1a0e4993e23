"""An evaluation's figures, as JSON or as Markdown tables."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from foretype_instruments.evaluation.scores import Estimate, mean, ratio, share
from foretype_instruments.evaluation.trials import Trial

Figures = dict[str, Estimate | None]

MEASURES = {
    "exact_match": "Invoked: exact match",
    "edit_similarity": "Invoked: edit similarity",
    "more_lines": "Invoked: runs to more lines",
    "syntax_error": "Invoked: ends the statement and adds a syntax error",
    "any_syntax_error": "Invoked: adds a syntax error, ended or not",
    "shown": "Automatic: shown",
    "right_when_shown": "Automatic: right when shown",
    "characters_saved": "Automatic: characters saved",
    "leaves_open": "Automatic: leaves something open",
    "whole_offered": "Automatic: something whole is offered",
}
_AMOUNTS = ("edit_similarity", "characters_saved")  # the other marks are yes or no
_ABLATED = {
    "exact_match": "Exact match",
    "edit_similarity": "Edit similarity",
    "shown": "Shown",
    "right_when_shown": "Right when shown",
    "characters_saved": "Characters saved",
    "more_lines": "More lines",
    "syntax_error": "Syntax error",
}


@dataclass(frozen=True)
class Point:
    threshold: float
    shown: Estimate | None
    right_when_shown: Estimate | None


@dataclass(frozen=True)
class Group:
    """The holes of one language."""

    holes: int
    figures: Figures
    curve: list[Point]
    without: dict[str, Figures]  # by the step that was switched off


@dataclass(frozen=True)
class Evaluation:
    setup: Mapping[str, object]
    languages: dict[str, Group]

    def json(self) -> str:
        return json.dumps(asdict(self))

    def text(self) -> str:
        groups = self.languages.values()
        rows = [["Measure (95% interval)", *self.languages]]
        rows.append(["Holes", *(str(group.holes) for group in groups)])
        for key, label in MEASURES.items():
            if any(group.figures[key] for group in groups):
                rows.append([label, *(cell(group.figures[key], group.holes) for group in groups)])
        setup = "; ".join(f"{key}: {_words(value)}" for key, value in self.setup.items())
        ablations = [_ablation(name, g) for name, g in self.languages.items() if g.without]
        return "\n\n".join([setup, table(rows), *ablations])


def summarize(
    setup: Mapping[str, object], trials: Sequence[Trial], ablated: Mapping[str, Sequence[Trial]]
) -> Evaluation:
    """`ablated` has the same holes as `trials`, in the same order, for each step."""
    languages = sorted({trial.hole.language for trial in trials})
    members = {language: [language] for language in languages}
    if len(languages) > 1:
        members["all"] = languages
    groups = {}
    for name, chosen in members.items():
        whole, *parts = (
            [trial for trial in run if trial.hole.language in chosen]
            for run in (trials, *ablated.values())
        )
        without = {
            step: _figures(part) | {"exact_match_change": _change(whole, part)}
            for step, part in zip(ablated, parts, strict=True)
        }
        groups[name] = Group(len(whole), _figures(whole), _curve(whole), without)
    return Evaluation(setup, groups)


def is_details(start: bytes) -> bool:
    return bool(re.match(rb'\{"hole": "[^\n]*?", "language": "[^"]*", "without": \[', start))


def details(trial: Trial, without: frozenset[str]) -> str:
    """One hole as a line of JSON."""
    cursor = trial.hole.cursor
    return json.dumps(
        {
            "hole": trial.hole.name,
            "language": trial.hole.language,
            "without": sorted(without),
            "before": cursor.text[: cursor.offset].rpartition("\n")[2],
            "truth": trial.hole.truth,
            "after": "\n".join(cursor.text[cursor.offset :].split("\n", 3)[:3]),
            "invoked": trial.invoked.text,
            "invoked_reason": trial.invoked.reason,
            "automatic": trial.automatic.text,
            "automatic_reason": trial.automatic.reason,
            **asdict(trial.marks),
        }
    )


def _figures(trials: Sequence[Trial]) -> Figures:
    columns = {key: [getattr(trial.marks, key) for trial in trials] for key in MEASURES}
    lengths = [len(trial.hole.truth) for trial in trials]
    return {key: share(marks) for key, marks in columns.items() if key not in _AMOUNTS} | {
        "edit_similarity": mean(columns["edit_similarity"]),
        "characters_saved": ratio(columns["characters_saved"], lengths),
    }


def _change(before: Sequence[Trial], after: Sequence[Trial]) -> Estimate:
    # Hole by hole, which gives a far narrower interval than two separate shares do.
    pairs = zip(before, after, strict=True)
    return mean([new.marks.exact_match - old.marks.exact_match for old, new in pairs], least=-1)


def _curve(trials: Sequence[Trial]) -> list[Point]:
    columns = {level: [trial.curve[level] for trial in trials] for level in trials[0].curve}
    return [
        Point(level, share(mark is not None for mark in marks), share(marks))
        for level, marks in columns.items()
    ]


def _ablation(language: str, group: Group) -> str:
    rows = [[f"Switched off ({language})", *_ABLATED.values(), "Change in exact match"]]
    for step, figures in {"nothing": group.figures, **group.without}.items():
        cells = [f"{found.value:.1%}" if (found := figures[key]) else "" for key in _ABLATED]
        rows.append([step, *cells, cell(figures.get("exact_match_change"), group.holes, "+")])
    return table(rows)


def cell(estimate: Estimate | None, holes: int, sign: str = "") -> str:
    if not estimate:
        return ""
    value, low, high = (
        f"{100 * number:{sign}.1f}" for number in (estimate.value, estimate.low, estimate.high)
    )
    return f"{value}% ({low} to {high})" + (f" of {estimate.count}" * (estimate.count != holes))


def _words(value: object) -> str:
    return (", ".join(value) or "nothing") if isinstance(value, list) else str(value)


def table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled)
