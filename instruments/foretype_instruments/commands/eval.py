"""`foretype eval`: how often suggestions are right, on holes cut in real code."""

import asyncio
import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from foretype_inference.api import ForetypeError
from foretype_instruments.evaluation.ablation import STEPS
from foretype_lsp.cli.backends import for_command
from foretype_lsp.cli.options import add_common_flags, settings_from


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        metavar="PATH",
        type=Path,
        nargs="+",
        help="a folder, a source file, or a HumanEval infilling file (.jsonl or .jsonl.gz); "
        "for --kind edit, a Git repository or files of commits",
    )
    add(
        "--holes",
        type=int,
        metavar="N",
        help="the most holes (default: 200), or changed files (2000)",
    )
    add(
        "--kind",
        choices=("rest", "line", "block", "function", "edit"),
        default="rest",
        help="cut the rest of a line, a whole line, a body, or a function under a comment; "
        "or replay commits, for the next edit (default: rest)",
    )
    add("--cross-file", action="store_true", help="only holes that use a name from another file")
    add("--alone", action="store_true", help="with no other file open (default: three are)")
    add(
        "--split",
        choices=("tune", "report", "all"),
        default="all",
        help="use one fixed half of the files (default: all)",
    )
    add("--seed", type=int, default=0, metavar="N", help="chooses the holes (default: 0)")
    add(
        "--without",
        action="append",
        default=[],
        choices=list(STEPS),
        metavar="STEP",
        help=f"switch a step off; may be repeated ({', '.join(STEPS)})",
    )
    add("--ablate", action="store_true", help="also switch each step off alone")
    add("--json", action="store_true", help="print the figures as JSON")
    add("--plot", type=Path, metavar="FILE", help="draw precision against coverage")
    add("--details", type=Path, metavar="FILE", help="write each hole as a line of JSON")
    add("--answers", type=Path, metavar="FILE", help="keep the model's answers for later runs")
    add_common_flags(parser)
    parser.set_defaults(run=run)


def run(args: Namespace) -> int:
    settings = settings_from(args)
    if args.holes is None:
        args.holes = 2000 if args.kind == "edit" else 200
    _check(args)
    if args.kind == "edit":
        from foretype_instruments.evaluation.edit_replay import evaluate

        print(
            evaluate(args.paths, args.holes, args.split, settings.secret_files, as_json=args.json)
        )
        return 0

    from foretype_instruments.evaluation.experiment import Experiment
    from foretype_instruments.evaluation.recording import Answers, RecordingBackend
    from foretype_lsp.progress import LoadingBar

    experiment = Experiment(
        args.paths,
        holes=args.holes,
        kind=args.kind,
        cross_file=args.cross_file,
        split=args.split,
        seed=args.seed,
        without=frozenset(args.without),
        ablate=args.ablate,
        alone=args.alone,
    )
    holes, answers = experiment.choose_holes(settings), Answers(args.answers)
    if len(holes) < args.holes:
        print(
            f"These paths have room for only {len(holes)} of {args.holes} holes.", file=sys.stderr
        )
    with closing(LoadingBar()) as bar:
        backend = RecordingBackend(for_command(settings, bar), answers)
        report = asyncio.run(experiment.run(holes, backend, settings, args.details))
    print(report.json() if args.json else report.text())
    if args.plot:
        from foretype_instruments.plot import plot

        plot(report, args.plot)
    return 0


def _check(args: Namespace) -> None:
    """Fail now, and not after a long run."""
    if args.holes < 1:
        raise ForetypeError(f"--holes must be at least 1, not {args.holes}.")
    if args.cross_file and args.kind != "rest":
        raise ForetypeError(f"--cross-file cuts the rest of a line, so drop --kind {args.kind}.")
    for flag in ("without", "ablate", "alone", "plot", "details", "answers"):
        if args.kind == "edit" and getattr(args, flag):
            raise ForetypeError(f"--kind edit cuts no holes and asks no model, so drop --{flag}.")
    outputs = [file for file in (args.plot, args.details, args.answers) if file]
    named = [path.resolve() for path in (*args.paths, *outputs)]
    for file in outputs:
        if named.count(file.resolve()) > 1:
            raise ForetypeError(f"{file} is named twice, and writing it would lose its contents.")
    if args.details:
        from foretype_instruments.evaluation.report import is_details
        from foretype_instruments.outputs import check_output

        check_output(args.details, is_details)
    if args.plot:
        from foretype_instruments.plot import check_format

        check_format(args.plot)
