"""The `foretype` command. Each command's file keeps its heavy imports inside its `run`."""

import io
import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Sequence

from foretype_inference.api import ForetypeError
from foretype_lsp import __version__
from foretype_lsp.cli import (
    bench,
    complete,
    doctor,
    eval,
    models,
    perplexity,
    serve,
    setup,
    stats,
    worker,
)

COMMANDS = (setup, doctor, models, stats, serve, worker, complete, perplexity, eval, bench)


def main(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(
        prog="foretype", description="Code completion from a model on your own machine."
    )
    parser.add_argument("--version", action="version", version=f"foretype {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        command.add_parser(commands)
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a pipe on Windows cannot hold every suggestion
    try:
        status: int = args.run(args)
    except ForetypeError as error:
        print(f"foretype: {error}", file=sys.stderr)
        return 1
    except subprocess.TimeoutExpired as error:
        print(f"foretype: {error.cmd[0]} did not end in {error.timeout:g} s.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return status
