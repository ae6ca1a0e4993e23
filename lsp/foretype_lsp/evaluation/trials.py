"""Puts a hole to the shipped Completer, as an editor would."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, replace
from typing import Literal

from foretype_inference.api import Backend
from foretype_lsp.completion.completer import Completer, Suggestion
from foretype_lsp.completion.context.project import Project
from foretype_lsp.evaluation.holes import Hole
from foretype_lsp.evaluation.scores import Marks, is_right, mark
from foretype_lsp.settings import Settings

THRESHOLDS = (0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True)
class Trial:
    """One hole's suggestions with one set of steps."""

    hole: Hole
    invoked: Suggestion
    automatic: Suggestion
    marks: Marks
    curve: dict[float, bool | None]  # by threshold: whether it was right, or None if not shown


async def try_hole(
    backend: Backend, settings: Settings, hole: Hole, runs: Sequence[frozenset[str]]
) -> list[Trial]:
    """A trial for each set of steps to switch off. Only the first has a curve."""
    async with _project(hole, settings) as project:

        async def suggest(
            without: frozenset[str],
            threshold: float | Literal["auto"] = settings.threshold,
            *,
            invoked: bool = False,
        ) -> Suggestion:
            # A new Completer remembers no earlier suggestion.
            in_force = replace(settings, deadline=0, threshold=threshold)
            completer = Completer(backend, in_force, project, without)
            return await completer.complete(replace(hole.cursor, invoked=invoked))

        trials: list[Trial] = []
        for without in runs:
            # The longest answer comes first, so that a recording of it serves all the others.
            invoked = await suggest(without, invoked=True)
            automatic = await suggest(without)
            levels = () if trials else THRESHOLDS
            curve = {it: is_right(hole, (await suggest(without, it)).text) for it in levels}
            marks = mark(hole, invoked.text, automatic.text)
            trials.append(Trial(hole, invoked, automatic, marks, curve))
    return trials


@asynccontextmanager
async def _project(hole: Hole, settings: Settings) -> AsyncIterator[Project]:
    with closing(Project([hole.root] if hole.root else [], settings.secret_files)) as project:
        for source in hole.neighbours:
            project.opened(source.file, source.path, source.text)
        # Open in its cut form, which hides the whole one on disk.
        project.opened(hole.cursor.file, hole.cursor.path, hole.cursor.text)
        await project.settle(hole.cursor)
        yield project
