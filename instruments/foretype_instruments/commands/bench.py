"""`foretype bench`: speed, memory and accuracy on this machine, beside llama.cpp."""

import asyncio
import os
import tempfile
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from foretype_inference.api import DEFAULT_TOKEN_BUDGET, ForetypeError, State, StateListener
from foretype_inference.model.presets import PRESETS
from foretype_lsp.cli.options import add_common_flags, settings_from
from foretype_lsp.settings import Settings
from foretype_lsp.text_files import read_text

_LEAST = {"turns": 1, "tokens": 1, "places": 1, "lines": 1, "keys": 10, "scale": 1, "pace": 0}
_LEAST |= {"requests": 1, "seconds": 1, "copies": 10}


def add_arguments(parser: ArgumentParser) -> None:
    _add_flags(parser)
    parser.set_defaults(run=run, part=None, turns=5)
    parts = parser.add_subparsers(title="other benchmarks", dest="part", metavar="[BENCHMARK]")

    def add_part(name: str, help: str) -> ArgumentParser:
        # With no defaults of its own, a part keeps the flags that came before its name.
        part = parts.add_parser(name, help=help, argument_default=SUPPRESS)
        _add_flags(part)
        return part

    steps = add_part("steps", "only the model's steps and prefill")
    steps.add_argument("--turns", type=int, metavar="N", help="prefills a side (default: 5)")
    server = add_part("server", "time from a key to the reply, apart from the model")
    _add_number(server, "--places", 40, "places to type at")
    edits = add_part("edits", "time from asking for the next edit to the reply")
    _add_number(edits, "--places", 60, "places to edit at")
    index = add_part("index", "time and memory that the repository's index takes")
    index.add_argument(
        "paths", metavar="PATH", nargs="+", type=Path, help="folders of source files"
    )
    _add_number(index, "--copies", 10_000, "files in the repository, copied from those in turn")
    add_part("start", "time and peak memory of a first and a second start")
    team = add_part("team", "a shared worker through MQTT: its cost, fairness and recovery")
    _add_number(team, "--requests", 1000, "requests amid faults; a fifth as many are timed")
    _add_number(team, "--seconds", 60, "how long eight typists type")
    _add_number(team, "--seed", 0, "chooses the places and the faults")
    add_part("editors", "memory and time that a second editor adds")
    others = add_part("alternatives", "time to a second and a third suggestion, beside the first")
    weights = add_part("weights", "perplexity, size and speed of each kind of weights")
    weights.add_argument("file", metavar="FILE", type=Path, help="the text to score")
    weights.add_argument(
        "--tokens", type=int, default=None, metavar="N", help="score only the first N tokens"
    )
    typing = add_part("typing", "time from a key to its suggestion, while files are typed again")
    drafts = add_part("drafts", "time to decode a line, with drafts and without")
    _add_number(others, "--places", 40, "places to ask at")
    for part in (typing, drafts, others):
        part.add_argument("files", metavar="FILE", nargs="+", type=Path, help="source files")
        _add_number(part, "--seed", 0, "chooses the places")
    _add_number(drafts, "--lines", 200, "lines to decode")
    _add_number(typing, "--keys", 1600, "about this many keys in all")
    _add_number(typing, "--pace", 120, "milliseconds between keys; 0 waits only for each reply")
    _add_number(typing, "--scale", 1, "pad each file to N times its size")
    typing.add_argument("--no-peer", action="store_true", default=False, help="skip llama.cpp")
    typing.add_argument("--plot", type=Path, default=None, metavar="FILE", help="draw the times")


def _add_number(parser: ArgumentParser, flag: str, default: int, help: str) -> None:
    help += f" (default: {default})"
    parser.add_argument(flag, type=int, default=default, metavar="N", help=help)


def _add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--shape",
        choices=PRESETS,
        metavar="PRESET",
        help=f"use random weights of this model's shape ({', '.join(PRESETS)})",
    )
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    add_common_flags(parser)


def run(args: Namespace) -> int:
    settings = settings_from(args)
    for flag, least in _LEAST.items():
        if (count := getattr(args, flag, None)) is not None and count < least:
            raise ForetypeError(f"--{flag} must be at least {least}, not {count}.")
    if args.part in ("server", "index", "edits"):
        return _run_without_model(args, settings)
    if args.shape and args.model:
        raise ForetypeError("Give --shape or --model, not both.")
    on_gpu = settings.device not in ("auto", "cpu")
    if on_gpu and args.part:
        raise ForetypeError(f"This benchmark does not run on {settings.device}; use --device cpu.")
    text = read_text(args.file) if args.part == "weights" else ""
    files = {file.resolve(): read_text(file) for file in getattr(args, "files", ())}

    from foretype_instruments.bench import parts
    from foretype_lsp.progress import LoadingBar

    if on_gpu:
        from foretype_inference.kernels.gpu.card import open_card
        from foretype_instruments.bench import gpu

        open_card(settings.device)  # refuses before gigabytes of random weights are written
    with closing(LoadingBar()) as bar, _model(args.shape, settings.model, bar) as model:
        settings = replace(settings, model=model, device=settings.device if on_gpu else "cpu")
        match args.part:
            case None if on_gpu:
                report = gpu.run(settings.model_options(), bar)
            case "steps":
                report = parts.steps(settings, bar, args.turns)
            case "start":
                report = parts.starts(settings, bar)
            case "editors":
                report = parts.editors(settings, bar)
            case "weights":
                report = parts.weights(settings, bar, text, args.tokens)
            case "typing":
                from foretype_instruments.bench.typing.run import typing

                report = typing(settings, bar, files, args)
            case "alternatives":
                from foretype_instruments.bench.alternatives import alternatives

                report = asyncio.run(alternatives(settings, bar, files, args.places, args.seed))
            case "team":
                from foretype_instruments.bench.team.run import team

                report = asyncio.run(team(settings, bar, args.requests, args.seconds, args.seed))
            case "drafts":
                report = parts.drafts(settings, bar, [*files.values()], args.lines, args.seed)
            case _:
                report = parts.whole(settings, bar, args.turns, score=not args.shape)
    if args.shape:
        report.setup["model"] = f"random weights of {args.shape}'s shape"
    print(report.json() if args.json else report.text())
    return 0


def _run_without_model(args: Namespace, settings: Settings) -> int:
    from foretype_instruments.bench.edits import edit_times
    from foretype_instruments.bench.index import index_costs
    from foretype_instruments.bench.server import server_time
    from foretype_lsp.progress import LoadingBar

    with closing(LoadingBar()) as bar:
        budget = settings.token_budget or DEFAULT_TOKEN_BUDGET
        if args.part == "index":
            report = index_costs(args.paths, args.copies, budget, bar)
        else:
            report = (server_time if args.part == "server" else edit_times)(
                budget, bar, args.places
            )
    print(report.json() if args.json else report.text())
    return 0


@contextmanager
def _model(shape: str | None, model: str, report: StateListener) -> Iterator[str]:
    """The model to measure. A random one is deleted afterwards, with all that was made from it."""
    if not shape:
        yield model
        return
    from foretype_instruments.bench.random_checkpoint import write_random_checkpoint

    with (
        tempfile.TemporaryDirectory(prefix="foretype-", ignore_cleanup_errors=True) as folder,
        patch.dict(os.environ, FORETYPE_CACHE=folder),
    ):
        write_random_checkpoint(
            PRESETS[shape].config,
            Path(folder),
            lambda fraction: report(State("loading", "Writing random weights", fraction)),
        )
        yield folder
