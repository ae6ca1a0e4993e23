"""The `foretype` command. Only the file of the chosen command is imported."""

import importlib
import io
import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Sequence

from foretype_inference.api import ForetypeError
from foretype_lsp import __version__

_PRODUCT, _INSTRUMENTS = "foretype_lsp.cli", "foretype_instruments.commands"
# The package that has a file of the command's name, and its line of help.
COMMANDS = {
    "setup": (_PRODUCT, "install the client for an editor"),
    "doctor": (_PRODUCT, "check the model, the settings and the editors"),
    "models": (_PRODUCT, "list the models at hand, or choose one"),
    "stats": (_PRODUCT, "count what was shown, accepted and saved"),
    "serve": (_PRODUCT, "run the language server on stdio"),
    "worker": (_PRODUCT, "serve a model to a team through an MQTT broker"),
    "complete": (_PRODUCT, "print one suggestion for a place in a file"),
    "perplexity": (_INSTRUMENTS, "score how well the model predicts a file"),
    "eval": (_INSTRUMENTS, "measure accuracy on holes cut in source files"),
    "bench": (_INSTRUMENTS, "measure speed and memory, beside llama.cpp"),
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(
        prog="foretype", description="Code completion from a model on your own machine."
    )
    parser.add_argument("--version", action="version", version=f"foretype {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    argv = sys.argv[1:] if argv is None else argv
    for name, (package, help) in COMMANDS.items():
        command = commands.add_parser(name, help=help)
        if name in argv[:1]:
            importlib.import_module(f"{package}.{name}").add_arguments(command)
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
