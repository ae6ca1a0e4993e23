"""Replays commits step by step, and asks for the next edit after each."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path

from foretype_inference.api import ForetypeError
from foretype_instruments.evaluation.commits import Commit, Hunk, commits_in
from foretype_instruments.evaluation.report import cell, table
from foretype_instruments.evaluation.scores import Estimate, share
from foretype_instruments.evaluation.sources import Split, in_split
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.edits.propose import propose
from foretype_lsp.history import History

MEASURES = {
    "right_when_offered": "Right when offered",
    "foreseen": "Later steps foreseen",
    "after_last_step": "Speaks after the last step",
}
_WORD = re.compile(r"\w+|[^\w\s]")


@dataclass(frozen=True)
class Moment:
    """Just after a step."""

    cursor: Cursor
    history: History  # which the next step changes
    later: list[Hunk]
    shift: int  # of the later steps' rows

    def is_right(self, start: int, end: int, new: str) -> bool:
        """Whether the commit goes on to change each line of the offer, with the same words."""
        text = self.cursor.text
        first, last = (text.count("\n", 0, at) - self.shift for at in (start, max(start, end - 1)))
        is_lines = start == end and new.endswith("\n") and text[start - 1 : start] in ("", "\n")
        rows = [
            range(it.row, it.row + len(it.old) + (is_lines and len(it.new) > len(it.old)))
            for it in self.later
        ]
        steps = [
            it
            for it, span in zip(self.later, rows, strict=True)
            if first < span.stop and last >= span.start
        ]
        if start < self.cursor.offset or not steps:
            return False
        if not all(any(row in span for span in rows) for row in range(first, last + 1)):
            return False
        removed, added = _difference(text[start:end], new)
        gone, come = _difference(
            *(
                "".join(line for it in steps for line in getattr(it, side))
                for side in ("old", "new")
            )
        )
        if not (removed or added):  # it only moves words
            return any(new.strip() in "".join(it.new) for it in steps)
        return removed <= gone and added <= come


@dataclass(frozen=True)
class EditMark:
    source: str
    is_last: bool
    right: bool | None  # None if nothing was offered


def moments(commit: Commit) -> Iterator[Moment]:
    history, steps, shift = History(), commit.steps(), 0
    text = commit.before.removesuffix("\n") + "\n"
    for number, step in enumerate(steps):
        line = len(text) - len(text.split("\n", step.row + shift)[-1])
        start, end, new = step.smallest()
        history.record("", text, line + start, line + end, new)
        text = text[: line + start] + new + text[line + end :]
        shift += len(step.new) - len(step.old)
        cursor = Cursor(text, line + start + len(new), commit.path)
        yield Moment(cursor, history, steps[number + 1 :], shift)


def marks_of(commit: Commit) -> Iterator[EditMark]:
    for moment in moments(commit):
        offer = propose(moment.cursor, moment.history.edits(""))
        right = moment.is_right(offer.start, offer.end, offer.text) if offer else None
        yield EditMark(commit.source, not moment.later, right)


def figures(marks: Iterable[EditMark]) -> dict[str, Estimate | None]:
    every = list(marks)
    return {
        "right_when_offered": share(it.right for it in every),
        "foreseen": share(bool(it.right) for it in every if not it.is_last),
        "after_last_step": share(it.right is not None for it in every if it.is_last),
    }


def evaluate(
    paths: Sequence[Path], most: int, split: Split, secret_files: tuple[str, ...], *, as_json: bool
) -> str:
    """The report, for at most that many changed files of each path."""
    chosen = [
        commit
        for path in paths
        for commit in islice(
            (it for it in commits_in(path, secret_files) if in_split(it.name, split)),
            min(most, sys.maxsize),
        )
    ]
    if not (marks := [mark for commit in chosen for mark in marks_of(commit)]):
        raise ForetypeError(
            f"There is no small change to a source file in {', '.join(map(str, paths))}."
        )
    setup = {"kind": "edit", "split": split, "changed_files": len(chosen), "steps": len(marks)}
    names = list(dict.fromkeys(it.source for it in marks))
    groups = {name: figures(it for it in marks if it.source == name) for name in names}
    groups |= {"all": figures(marks)} if len(names) > 1 else {}
    if as_json:
        plain = {
            name: {key: it and asdict(it) for key, it in group.items()}
            for name, group in groups.items()
        }
        return json.dumps({"setup": setup, "sources": plain})
    rows = [
        [label, *(cell(it[key], 0) for it in groups.values())] for key, label in MEASURES.items()
    ]
    heading = "; ".join(f"{key}: {value}" for key, value in setup.items())
    return f"{heading}\n\n{table([['Measure (95% interval)', *groups], *rows])}"


def _difference(old: str, new: str) -> tuple[set[str], set[str]]:
    """The words that the first has more often, and those that the second has."""
    was, now = Counter(_WORD.findall(old)), Counter(_WORD.findall(new))
    return set(was - now), set(now - was)
