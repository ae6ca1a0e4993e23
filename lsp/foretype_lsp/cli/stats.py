"""`foretype stats`: what was shown, accepted and saved, by language."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from foretype_inference.api import ForetypeError
from foretype_lsp.cli.tables import table
from foretype_lsp.stats import stats_file, summaries

_HEADINGS = ("LANGUAGE", "SHOWN", "ACCEPTED", "KEYS SAVED", "MEDIAN WAIT", "P95 WAIT")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the counts as JSON")
    parser.add_argument("--reset", action="store_true", help="delete the counts")
    parser.set_defaults(run=run)


def run(args: Namespace) -> int:
    file = stats_file()
    if args.reset:
        try:
            file.unlink(missing_ok=True)
        except OSError as error:
            raise ForetypeError(f"Cannot delete {file}: {error.strerror}.") from error
    found = summaries(file)
    if args.json:
        print(json.dumps({language: asdict(it) for language, it in found.items()}))
    elif not found:
        print("Nothing has been counted yet.")
    else:
        rows = [
            (
                language,
                f"{it.shown:,}",
                f"{it.accepted:,} ({it.accepted / max(it.shown, 1):.0%})",
                f"{it.saved_keys:,}",
                *("" if ms is None else f"{ms} ms" for ms in (it.median_wait_ms, it.p95_wait_ms)),
            )
            for language, it in found.items()
        ]
        print(table([_HEADINGS, *rows]))
    return 0
