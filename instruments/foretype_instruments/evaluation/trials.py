"""Puts a hole to the shipped Completer, as an editor would."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from foretype_inference.api import Backend
from foretype_instruments.evaluation.ablation import steps_without
from foretype_instruments.evaluation.holes import Hole
from foretype_instruments.evaluation.scores import Marks, is_right, mark
from foretype_lsp.completion.completer import Completer, Suggestion
from foretype_lsp.completion.context.project import Project
from foretype_lsp.index.database import indexed_folder
from foretype_lsp.index.keeper import build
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
    backend: Backend,
    settings: Settings,
    hole: Hole,
    runs: Sequence[frozenset[str]],
    indexes: Path | None = None,
) -> list[Trial]:
    """A trial for each set of steps to switch off. Only the first has a curve."""
    with closing(project_of(hole, settings, indexes)) as project:

        async def suggest(
            without: frozenset[str],
            threshold: float | Literal["auto"] = settings.threshold,
            *,
            invoked: bool = False,
        ) -> Suggestion:
            # A new Completer remembers no earlier suggestion.
            in_force = replace(settings, deadline=0, threshold=threshold)
            completer = Completer(backend, in_force, project, steps_without(without))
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


@contextmanager
def indexed(holes: Sequence[Hole], settings: Settings) -> Iterator[Path | None]:
    """A folder with the indexes of the holes' workspaces, which leaves nothing in the cache."""
    with tempfile.TemporaryDirectory(prefix="foretype-", ignore_cleanup_errors=True) as folder:
        places = {indexed_folder(it.root, it.cursor.file) for it in holes if it.root}
        build(
            filter(None, places if settings.index else ()),
            settings.secret_files,
            Path(folder),
            math.inf,
        )
        yield Path(folder) if settings.index else None


def project_of(hole: Hole, settings: Settings, indexes: Path | None) -> Project:
    project = Project([hole.root] if hole.root else [], settings.secret_files, indexes)
    for source in hole.copies:
        project.opened(source.file, source.path, "")
    for source in hole.neighbours:
        project.opened(source.file, source.path, source.text)
    # Open in its cut form, which hides the whole one on disk and in the index.
    project.opened(hole.cursor.file, hole.cursor.path, hole.cursor.text)
    return project
