"""Real changes to one file, from a data set or a Git repository, as the steps of an editor."""

import json
import lzma
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import takewhile
from pathlib import Path

from foretype_inference.api import ForetypeError
from foretype_lsp.edits.changes import TOKEN
from foretype_lsp.privacy.disk import Disk, lendable
from foretype_lsp.privacy.gate import TextGate
from foretype_lsp.syntax.languages import language_of
from foretype_lsp.text_files import MAX_FILE_BYTES

MOST_HUNKS, LEAST_LINES, MOST_LINES, LARGEST_FILE = 15, 2, 60, 30_000
_GIT_SECONDS = 120
_MOST_COMMITS = 20_000


@dataclass(frozen=True)
class Hunk:
    """Whole lines from `row` of the first text on, and what they become."""

    row: int
    old: tuple[str, ...]
    new: tuple[str, ...]

    def smallest(self) -> tuple[int, int, str]:
        """In whole words: where it starts and ends in the old lines, and the new text."""
        old, new = TOKEN.findall("".join(self.old)), TOKEN.findall("".join(self.new))
        head = len(list(takewhile(lambda it: it[0] == it[1], zip(old, new, strict=False))))
        ends = zip(old[head:][::-1], new[head:][::-1], strict=False)
        tail = len(list(takewhile(lambda it: it[0] == it[1], ends)))
        start, end = (len("".join(old[:at])) for at in (head, len(old) - tail))
        return start, end, "".join(new[head : len(new) - tail])


@dataclass(frozen=True)
class Commit:
    source: str
    name: str  # the commit's hash
    path: str
    before: str = field(repr=False)
    after: str = field(repr=False)

    def hunks(self) -> list[Hunk]:
        old, new = (_lines(it) for it in (self.before, self.after))
        codes = SequenceMatcher(None, old, new, False).get_opcodes()
        return [
            Hunk(a, tuple(old[a:b]), tuple(new[c:d])) for op, a, b, c, d in codes if op != "equal"
        ]

    def steps(self) -> list[Hunk]:
        """A hunk that replaces line for line is a step for each line."""
        steps = []
        for it in self.hunks():
            pairs = enumerate(zip(it.old, it.new, strict=False), it.row)
            lines = [Hunk(row, (old,), (new,)) for row, (old, new) in pairs if old != new]
            steps += lines if len(it.old) == len(it.new) else [it]
        return steps


def commits_in(path: Path, secret_files: tuple[str, ...]) -> Iterator[Commit]:
    """Of a file of JSON lines, or the files of a folder of those, or else a repository."""
    files = sorted(path.glob("*.jsonl*")) if path.is_dir() else [path]
    if path.is_dir() and (not files or (path / ".git").exists()):
        yield from _from_git(path.resolve(), secret_files)
        return
    for file in files:
        yield from _from_file(file)


def _from_file(file: Path) -> Iterator[Commit]:
    try:
        if not file.is_file():
            raise ForetypeError(f"There is no file or folder {file}.")
        with (lzma.open if file.suffix == ".xz" else open)(file, "rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ForetypeError(
                f"{file} is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB."
            )
        for it in map(json.loads, filter(bytes.strip, data.split(b"\n"))):
            texts = (_clean(it[side]) for side in ("before", "after"))
            yield Commit(file.name.partition(".")[0], str(it["commit"]), str(it["path"]), *texts)
    except OSError as error:
        raise ForetypeError(f"Cannot read {file}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, AttributeError, EOFError, lzma.LZMAError) as error:
        raise ForetypeError(
            f"{file} is not JSON lines with commit, path, before and after; "
            "name such a file, or a Git repository."
        ) from error


def _from_git(folder: Path, secret_files: tuple[str, ...]) -> Iterator[Commit]:
    """The newest first. These commands run none of a repository's filters or diff programs."""

    def git(*words: str) -> str:
        program = shutil.which("git")
        if not program or not Path(program).is_absolute():
            raise ForetypeError("Reading a repository's history needs Git on the path.")
        try:
            done = subprocess.run(
                [program, *words], cwd=folder, capture_output=True, timeout=_GIT_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise ForetypeError(f"Git gave no answer in {_GIT_SECONDS} s in {folder}.") from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise ForetypeError(f"Git cannot read the history of {folder}: {said}")
        return done.stdout.decode(errors="replace")

    disk = Disk([folder], TextGate(secret_files))
    for name in git(
        "rev-list", "--no-merges", f"--max-count={_MOST_COMMITS}", "HEAD", "--", "."
    ).split():
        listed = git(
            "diff-tree", "-r", "-z", "--no-commit-id", "--relative", "--diff-filter=M", name
        ).split("\0")
        for record, path in zip(listed[::2], listed[1::2], strict=False):
            mode, _, *blobs, _ = record.split()
            language = language_of(path)
            if (
                mode[:4] != ":100"
                or language.is_data
                or not language.keys
                or not disk.admits(folder / path)
            ):
                continue
            if any(int(git("cat-file", "-s", blob)) > LARGEST_FILE for blob in blobs):
                continue
            texts = (lendable(_clean(git("cat-file", "blob", blob))) for blob in blobs)
            commit = Commit(folder.name, name, path, *texts)
            hunks = commit.hunks()
            if (
                len(hunks) <= MOST_HUNKS
                and LEAST_LINES <= sum(len(it.old + it.new) for it in hunks) <= MOST_LINES
            ):
                yield commit


def _clean(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def _lines(text: str) -> list[str]:
    return [f"{line}\n" for line in text.removesuffix("\n").split("\n")]
