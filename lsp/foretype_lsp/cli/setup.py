"""`foretype setup`: install an editor's client, pointing at this installation."""

from argparse import ArgumentParser, Namespace

from foretype_inference.api import ForetypeError


def add_arguments(parser: ArgumentParser) -> None:
    editors = parser.add_subparsers(title="editors", dest="editor", metavar="EDITOR", required=True)
    vscode = editors.add_parser("vscode", help="install the extension in VS Code or a relative")
    vscode.add_argument(
        "--command",
        metavar="PROGRAM",
        help="the editor's command, as a name or a path (default: the first found of code, "
        "code-insiders, codium, cursor and code-server)",
    )
    editors.add_parser("nvim", help="install the plugin in Neovim")
    editors.add_parser("vim", help="install the plugin in Vim 9")
    editors.add_parser("emacs", help="install the package in Emacs")
    editors.add_parser("helix", help="add the server to Helix's languages.toml")
    editors.add_parser("jetbrains", help="write a template for the LSP4IJ plugin")
    parser.set_defaults(run=run)


def run(args: Namespace) -> int:
    from foretype_lsp.installation import emacs, helix, jetbrains, nvim, vim, vscode

    match args.editor:
        case "vscode":
            steps = vscode.set_up(args.command)
        case "nvim":
            steps = nvim.set_up()
        case "vim":
            steps = vim.set_up()
        case "emacs":
            steps = emacs.set_up()
        case "helix":
            steps = helix.set_up()
        case _:
            steps = jetbrains.set_up()
    try:
        for sentence in steps:
            print(sentence, flush=True)
    except OSError as error:
        where = f" at {error.filename}" if error.filename else ""
        raise ForetypeError(f"Setting up stopped{where}: {error.strerror}.") from error
    return 0
