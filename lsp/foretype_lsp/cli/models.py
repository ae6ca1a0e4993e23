"""`foretype models`: list the models at hand, choose one, or clear out what is stale."""

import os
import sys
from argparse import ArgumentParser, Namespace, _SubParsersAction
from pathlib import Path

from foretype_lsp.settings import user_file


def add_parser(commands: "_SubParsersAction[ArgumentParser]") -> None:
    parser = commands.add_parser("models", help="list the models at hand, or choose one")
    actions = parser.add_subparsers(title="actions", metavar="ACTION")
    use = actions.add_parser("use", help="write the model to your settings file")
    use.add_argument("name", metavar="NAME", help="anything that --model takes")
    use.set_defaults(run=_use)


def _use(args: Namespace) -> int:
    from foretype_lsp.settings_file import write_setting

    name, remark = _checked(args.name)
    write_setting(user_file(), "model", name)
    print(f"Set model to {name} in {user_file()}.")
    if remark:
        print(remark, file=sys.stderr)
    return 0


def _checked(name: str) -> tuple[str, str]:
    """The name as it holds in any working folder, and anything that the user should know."""
    from foretype_inference.model.hub import on_this_machine
    from foretype_inference.model.hub_failures import HubUnreachableError
    from foretype_inference.model.names import OnHub, identify

    if name == "auto":
        return name, ""
    source = identify(name)
    if on_this_machine(source):
        # Not resolved, since a link's name can tell the format.
        return (os.path.normpath(source) if isinstance(source, Path) else name), ""
    assert isinstance(source, OnHub)
    if not source.preset:
        from foretype_inference.model.download import check_offered

        try:
            check_offered(source.hub_id, source.quant)
        except HubUnreachableError as error:
            return name, f"The name is unchecked, because {error.cause}."
    return name, "The next start downloads it; `foretype doctor` does so now."
