"""`foretype serve`: the language server on stdio."""

from argparse import ArgumentParser, Namespace

from foretype_lsp.cli.backends import for_editor
from foretype_lsp.cli.options import add_common_flags, settings_from


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--stdio", action="store_true", help="accepted because editors pass it; changes nothing"
    )
    add_common_flags(parser)
    parser.set_defaults(run=run)


def run(args: Namespace) -> int:
    from foretype_lsp.server.handlers import serve

    return serve(lambda: settings_from(args), for_editor)
