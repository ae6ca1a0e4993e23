"""Holes from the HumanEval infilling files. Their tests are never run."""

import gzip
import io
import json
import random
import zlib
from pathlib import Path

from foretype_inference.api import ForetypeError
from foretype_inference.user_files import read_bytes
from foretype_instruments.evaluation.holes import Hole
from foretype_instruments.evaluation.sources import Split, in_split
from foretype_instruments.evaluation.statements import indent
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.privacy.masks import masked
from foretype_lsp.text_files import MAX_FILE_BYTES

_FIELDS = ("task_id", "entry_point", "prompt", "canonical_solution", "suffix")


def is_humaneval(path: Path) -> bool:
    return path.name.endswith((".jsonl", ".jsonl.gz"))


def read_humaneval(file: Path, *, split: Split, seed: int) -> list[Hole]:
    """The tasks in a seeded order. All tasks of one function fall on one side of the split."""
    try:
        data = read_bytes(file, MAX_FILE_BYTES)
        if file.suffix == ".gz":
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ForetypeError(f"{file} unpacks past the limit of {MAX_FILE_BYTES >> 20} MiB.")
        tasks = [json.loads(row) for row in data.splitlines() if row.strip()]
        holes = [
            _hole(*(task[name] for name in _FIELDS))
            for task in tasks
            if task["canonical_solution"].strip() and in_split(task["entry_point"], split)
        ]
    except OSError as error:
        raise ForetypeError(f"Cannot read {file}: {error.strerror or error}.") from error
    except (
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        EOFError,
        zlib.error,
        RecursionError,
    ) as error:
        raise ForetypeError(
            f"{file} is not a HumanEval infilling file, whose lines are JSON objects "
            f"with the text fields {', '.join(_FIELDS)}."
        ) from error
    random.Random(seed).shuffle(holes)
    return holes


def _hole(name: str, function: str, prefix: str, middle: str, suffix: str) -> Hole:
    text, cut = masked(prefix + middle + suffix), len(prefix) + len(middle)
    prefix, middle, suffix = text[: len(prefix)], text[len(prefix) : cut], text[cut:]
    if prefix.endswith("\n") and middle.endswith("\n"):
        # Whole lines: an editor has a line of its own there, and has indented it.
        depth = indent(middle)
        prefix, middle, suffix = prefix + middle[:depth], middle[depth:-1], f"\n{suffix}"
    one_line = "\n" not in middle and suffix.startswith("\n")
    return Hole(name, "python", Cursor(prefix + suffix, len(prefix), "task.py"), middle, one_line)
