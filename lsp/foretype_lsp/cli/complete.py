"""`foretype complete`: one suggestion for a place in a file."""

import asyncio
import json
import re
import sys
import time
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from foretype_inference.api import ForetypeError
from foretype_lsp.cli.backends import for_command
from foretype_lsp.cli.options import add_common_flags, settings_from
from foretype_lsp.completion.completer import Completer
from foretype_lsp.completion.context.project import Project
from foretype_lsp.completion.cursor import Cursor, display_path
from foretype_lsp.index.database import indexed_folder, indexes_folder
from foretype_lsp.privacy.ignore import repository_of
from foretype_lsp.settings import Settings
from foretype_lsp.text_files import read_text

INDEXING_SECONDS = 3.0  # the next run, or an editor, goes on from there
# Anchored at the end, so that the colon of a Windows drive stays in the path.
PLACE = re.compile(r"(.*?)(?::(-?\d{1,18}))?(?::(-?\d{1,18}))?", re.DOTALL)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "place",
        metavar="FILE[:LINE[:COL]]",
        help="counted from 1; the end of the line or of the file where left out",
    )
    parser.add_argument("--json", action="store_true", help="print token counts and timings too")
    add_common_flags(parser)
    parser.set_defaults(run=run)


def run(args: Namespace) -> int:
    settings = settings_from(args)
    cursor = cursor_at(args.place)
    return asyncio.run(_complete(settings, cursor, args.json))


def cursor_at(place: str) -> Cursor:
    match = PLACE.fullmatch(place)
    assert match, "the pattern matches any text"
    file = Path(match[1])
    line, column = (int(number) if number else None for number in match.groups()[1:])
    text = read_text(file)
    offset = len(text)
    if line is not None:
        lines = text.split("\n")
        if not 1 <= line <= len(lines):
            raise ForetypeError(f"{file} has no line {line}; its lines are 1 to {len(lines)}.")
        if column is not None and column < 1:
            raise ForetypeError(f"There is no column {column}; columns count from 1.")
        before = lines[line - 1][: None if column is None else column - 1]
        offset = sum(len(above) + 1 for above in lines[: line - 1]) + len(before)
    real = file.resolve()
    path = display_path(real, [_root_of(real)])
    # A link and its target are both judged by name.
    return Cursor(text, offset, path, real, invoked=True, document=file.absolute())


def _root_of(file: Path) -> Path:
    """The folder that context may come from."""
    here = Path.cwd()
    return repository_of(file.parent) or (here if here in file.parents else file.parent)


async def _complete(settings: Settings, cursor: Cursor, as_json: bool) -> int:
    from foretype_lsp.index.keeper import build
    from foretype_lsp.progress import LoadingBar

    assert cursor.file
    root, indexes = _root_of(cursor.file.resolve()), indexes_folder() if settings.index else None
    if indexes and (folder := indexed_folder(root, cursor.file)):
        build([folder], settings.secret_files, indexes, INDEXING_SECONDS)
    project = Project([root], settings.secret_files, indexes)
    start = time.perf_counter()
    backend = for_command(settings, bar := LoadingBar(), join=True)
    try:
        info = await backend.ready()
        bar.close()
        load_ms = (time.perf_counter() - start) * 1000
        # A worker that was joined tells of its own start, which the editor has shown.
        for note in () if info.worker_pid else info.notes:
            print(note, file=sys.stderr)
        suggestion = await Completer(backend, settings, project).complete(cursor)
    finally:
        bar.close()
        await backend.close()
    if as_json:
        print(json.dumps({**asdict(suggestion), "load_ms": round(load_ms, 1), **asdict(info)}))
    elif suggestion.text:
        print(suggestion.text)
    else:
        print(suggestion.reason, file=sys.stderr)
    return 0
