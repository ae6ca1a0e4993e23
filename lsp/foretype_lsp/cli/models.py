"""`foretype models`: list the models at hand, choose one, or clear out what is stale."""

import json
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from foretype_inference.api import ForetypeError
from foretype_inference.model.sizes import size_text
from foretype_lsp.cli.tables import table
from foretype_lsp.settings import Settings, user_file, user_settings

if TYPE_CHECKING:
    from foretype_inference.model.listing import ListedModel
    from foretype_inference.model.packed_file import PackedFile


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the list as JSON")
    parser.set_defaults(run=_list)
    actions = parser.add_subparsers(title="actions", metavar="[ACTION]", prog=parser.prog)
    use = actions.add_parser("use", help="write the model to your settings file")
    use.add_argument("name", metavar="NAME", help="anything that --model takes")
    use.set_defaults(run=_use)
    prune = actions.add_parser("prune", help="remove stale files from Foretype's cache folder")
    prune.set_defaults(run=_prune)


def _list(args: Namespace) -> int:
    from foretype_inference.model.listing import list_models
    from foretype_inference.model.packed_file import packed_files

    settings = user_settings()
    entries, packed = list_models(settings.model_options()), packed_files()
    if args.json:
        models = [asdict(it) | {"summary": _summary(it)} for it in entries]
        lists = {"models": models, "packed": [*map(asdict, packed)]}
        print(json.dumps({"model": settings.model, **lists}, default=str))
        return 0
    problems = [f"{it.name}: {it.problem}" for it in entries if it.problem]
    parts = [
        _model_table([it for it in entries if not it.problem]),
        "\n  ".join(["Cannot be used:", *problems]) if problems else "",
        _packed_table(packed, entries) if packed else "",
        f"Your setting is {settings.model}; `foretype models use NAME` changes it.",
    ]
    _print("\n\n".join(filter(None, parts)))
    return 0


def _model_table(entries: list["ListedModel"]) -> str:
    words = {True: "yes", False: "no", None: ""}
    rows = [("SOURCE", "SIZE", "INFILL", "FITS", "NAME")]
    for it in entries:
        source = it.source if it.path else "to download"
        rows.append((source, size_text(it.size or 0), words[it.infill], words[it.fits], it.name))
    return table(rows)


def _packed_table(packed: list["PackedFile"], entries: list["ListedModel"]) -> str:
    from foretype_inference.model.pruning import why_stale

    names = {it.path: it.name for it in entries if it.path}
    rows = [("PACKED", "SIZE", "USED", "FROM")]
    for it in packed:
        source = names.get(it.source, str(it.source)) if it.source else it.path.name
        if reason := why_stale(it):
            source += f" ({reason}; `foretype models prune` removes it)"
        rows.append((it.weights, size_text(it.size), str(date.fromtimestamp(it.used_at)), source))
    return table(rows)


def _summary(entry: "ListedModel") -> str:
    """One line for an editor's picker."""
    size = size_text(entry.size or 0)
    remarks = (
        f"{size}, {entry.source}" if entry.path else f"{size} to download",
        {True: "sees the code below the cursor", False: "no infill", None: ""}[entry.infill],
        "too large for the free memory" * (entry.fits is False),
    )
    return "; ".join(filter(None, remarks))


def _use(args: Namespace) -> int:
    from foretype_lsp.settings_file import write_setting

    name, remark = _checked(args.name)
    write_setting(user_file(), "model", name)
    _print(f"Set model to {name} in {user_file()}.")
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
    if path := on_this_machine(source):
        if isinstance(source, Path):
            name = str(source.parent.resolve() / source.name)  # a link's name can tell the format
        return name, _check_files(path)
    assert isinstance(source, OnHub)
    if not source.preset:
        from foretype_inference.model.download import check_offered

        try:
            check_offered(source.hub_id, source.quant)
        except HubUnreachableError as error:
            return name, f"The name is unchecked, because {error.cause}."
    return name, "The next start downloads it; `foretype doctor` does so now."


def _check_files(path: Path) -> str:
    """Lack of memory is only a remark: it may pass, and a GPU has its own."""
    from foretype_inference.model.listing import open_sound
    from foretype_inference.model.placement import Processor, parameters_of

    config = open_sound(path).config
    parameters_of(config)  # raises for an architecture that nothing here runs
    try:
        settings = user_settings()
    except ForetypeError:  # a file that is not there yet, or that writing will complain of
        settings = Settings()
    try:
        Processor(settings.model_options()).check_fits(config)
    except ForetypeError as error:
        return str(error)
    return ""


def _prune(args: Namespace) -> int:
    from foretype_inference.model.pruning import prune

    found = []
    for it in prune():
        found.append(it)
        if it.failure:
            print(f"Cannot remove {it.path}: {it.failure}.", file=sys.stderr)
        else:
            _print(f"Removed {it.path} ({size_text(it.size)}): {it.reason}.")
    if not found:
        print("There is nothing to remove.")
    return int(any(it.failure for it in found))


def _print(text: str) -> None:
    print(text.encode(errors="replace").decode())  # a file's name may be any bytes
