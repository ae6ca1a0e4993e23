"""One evaluation, from paths to figures."""

import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import TextIO

from tqdm import tqdm

from foretype_inference.api import ForetypeError
from foretype_instruments.evaluation.ablation import STEPS
from foretype_instruments.evaluation.holes import Hole, Kind, cut_holes
from foretype_instruments.evaluation.humaneval import is_humaneval, read_humaneval
from foretype_instruments.evaluation.recording import RecordingBackend
from foretype_instruments.evaluation.report import Evaluation, details, summarize
from foretype_instruments.evaluation.sources import Split, find_sources
from foretype_instruments.evaluation.trials import Trial, indexed, try_hole
from foretype_instruments.outputs import private
from foretype_lsp.settings import Settings


@dataclass(frozen=True)
class Experiment:
    paths: Sequence[Path]
    holes: int
    kind: Kind = "rest"
    cross_file: bool = False
    split: Split = "all"
    seed: int = 0
    without: frozenset[str] = frozenset()
    ablate: bool = False
    alone: bool = False  # no other file is open

    def choose_holes(self, settings: Settings) -> list[Hole]:
        """HumanEval files and the source files, taken together, give holes in turn."""
        task_files = list(filter(is_humaneval, self.paths))
        if task_files and (self.cross_file or self.kind != "rest"):
            raise ForetypeError(
                f"{task_files[0]} has its own holes, so --kind and --cross-file do not apply."
            )
        supplies: list[Iterable[Hole]] = [
            read_humaneval(file, split=self.split, seed=self.seed) for file in task_files
        ]
        sources = find_sources(
            [path for path in self.paths if path not in task_files], settings.secret_files
        )
        supplies.append(
            cut_holes(
                sources, self.kind, cross_file=self.cross_file, split=self.split, seed=self.seed
            )
        )
        in_turn = filter(None, chain.from_iterable(zip_longest(*supplies)))
        if holes := list(islice(in_turn, min(self.holes, sys.maxsize))):
            return [replace(hole, neighbours=()) for hole in holes] if self.alone else holes
        half = "" if self.split == "all" else f"the {self.split} half of "
        raise ForetypeError(
            f"There is no code for a {self._kind_name} hole in "
            f"{half}{', '.join(map(str, self.paths))}, "
            "where secret, ignored and generated files do not count."
        )

    async def run(
        self,
        holes: Sequence[Hole],
        backend: RecordingBackend,
        settings: Settings,
        details_file: Path | None = None,
    ) -> Evaluation:
        """Closes the backend."""
        trials: list[Trial] = []
        steps = [step for step in STEPS if self.ablate and step not in self.without]
        ablated: dict[str, list[Trial]] = {step: [] for step in steps}
        runs = {self.without: trials} | {self.without | {it}: run for it, run in ablated.items()}
        try:
            info = await backend.ready()
            for note in info.notes:
                print(note, file=sys.stderr)
            with (
                _opened(details_file) as file,
                indexed(holes, settings) as indexes,
                tqdm(holes, unit="hole", leave=False) as progress,
            ):
                # A hole's runs follow each other, while the model still has its prompt cached.
                for hole in progress:
                    tried = await try_hole(backend, settings, hole, list(runs), indexes)
                    for (without, run), trial in zip(runs.items(), tried, strict=True):
                        run.append(trial)
                        print(details(trial, without), file=file, flush=True)
        finally:
            await backend.close()
        setup = {
            "model": info.model,
            "weights": info.weights,
            "token_budget": info.token_budget,
            "threshold": settings.threshold,
            "kind": "HumanEval" if all(map(is_humaneval, self.paths)) else self._kind_name,
            "split": self.split,
            "seed": self.seed,
            "without": sorted(self.without),
            "model_calls": backend.model_calls,
        }
        return summarize(setup, trials, ablated)

    @property
    def _kind_name(self) -> str:
        return "cross-file" if self.cross_file else self.kind


def _opened(file: Path | None) -> TextIO:
    try:
        return open(file or os.devnull, "w", encoding="utf-8", opener=private)
    except OSError as error:
        raise ForetypeError(f"Cannot write {file}: {error.strerror}.") from error
