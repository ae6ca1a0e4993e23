"""Whether Git ignores a file: the verdict of `git check-ignore --no-index`."""

import codecs
import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from foretype_inference.api import ForetypeError
from foretype_inference.user_files import read_bytes
from foretype_lsp.privacy.globs import glob

MAX_IGNORE_BYTES = 4 * 2**20
MAX_PATTERN_LENGTH = 1000
MATCH_SECONDS = 2.0  # of processor time, for one file of rules and one path
_GIT_SECONDS = 3
_CONFIG_SECONDS = 5  # for which Git's answer is reused
_WILD = re.compile(rb"\\.|\[.*\]|[*?\[\\]", re.DOTALL)


@dataclass(frozen=True, slots=True)
class _Rule:
    pattern: bytes
    clue: bytes  # in lower case; a path without it cannot match, which spares compiling the rule
    ignores: bool
    folders_only: bool


@dataclass(frozen=True)
class _Config:
    global_file: Path
    any_case: bool


Stamps = dict[Path, tuple[int, int] | None]
_Layer = tuple[Path, bytes, bool]  # a folder, the rules that start there, and whether case is free


class Ignores:
    """Reads each folder's rules once, so make it anew for each job."""

    def __init__(self, roots: list[Path], stamps: Stamps | None = None) -> None:
        """It notes in `stamps` each file of rules that it looks for."""
        self._roots = roots
        self._stamps = {} if stamps is None else stamps
        self._folders: dict[Path, list[_Layer] | None] = {}

    def has(self, file: Path) -> bool:
        """Raises ForetypeError or OSError if the rules cannot be known."""
        layers = self._layers(file.parent)
        return layers is None or _ignored(layers, file, is_folder=False)

    def has_folder(self, folder: Path) -> bool:
        return self._layers(folder) is None

    def _layers(self, folder: Path) -> list[_Layer] | None:
        """The rules in force in a folder, the strongest first; None if it is ignored."""
        if folder not in self._folders:
            self._folders[folder] = self._read_layers(folder)
        return self._folders[folder]

    def _read_layers(self, folder: Path) -> list[_Layer] | None:
        is_repository = (folder / ".git").exists()
        is_inside = any(root in folder.parents for root in self._roots)
        layers: list[_Layer] | None = []
        if (is_inside and folder not in self._roots) or repository_of(folder) not in (None, folder):
            layers = self._layers(folder.parent)
        if layers is None or folder.name == ".git" or _ignored(layers, folder, is_folder=True):
            return None
        if is_repository or not layers:
            config = _config(folder, int(time.monotonic() / _CONFIG_SECONDS))
            files = _git_folder(folder) / "info" / "exclude", config.global_file
            layers = [(folder, self._rules_in(file), config.any_case) for file in files]
        own = folder / ".gitignore"
        return [(folder, b"" if own.is_symlink() else self._rules_in(own), layers[0][2]), *layers]

    def _rules_in(self, file: Path) -> bytes:
        self._stamps.setdefault(file, stamp_of(file))
        return _content(file)


def have_changed(stamps: Stamps) -> bool:
    return any(stamp_of(file) != stamp for file, stamp in stamps.copy().items())


def stamp_of(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size


def repository_of(folder: Path) -> Path | None:
    return next((above for above in (folder, *folder.parents) if (above / ".git").exists()), None)


def _git_folder(folder: Path) -> Path:
    git = folder / ".git"
    if pointer := _content(git):  # a submodule or a worktree, which says where its folder is
        git = folder / os.fsdecode(pointer.removeprefix(b"gitdir:").strip())
        git /= os.fsdecode(_content(git / "commondir").strip())
    return git


def _content(file: Path) -> bytes:
    return read_bytes(file, MAX_IGNORE_BYTES) if file.is_file() else b""


@lru_cache(maxsize=64)
def _config(folder: Path, period: int) -> _Config:
    """Git reads its own settings, with their includes. `git config` runs no program of theirs."""
    said = b""
    # Windows looks in the current folder first, which a repository fills.
    if (git := shutil.which("git")) and Path(git).is_absolute():
        try:
            said = subprocess.run(
                [git, "config", "--null", "--get-regexp", r"^core\.(excludesfile|ignorecase)$"],
                # Git gives no answer at all beside a `.git` file that points nowhere.
                cwd=folder if (_git_folder(folder) / "HEAD").exists() else folder.anchor,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_GIT_SECONDS,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            ).stdout
        except subprocess.TimeoutExpired:
            raise ForetypeError(f"Git gave no answer in {_GIT_SECONDS} s in {folder}.") from None
    values = dict(os.fsdecode(entry).partition("\n")[::2] for entry in said.split(b"\0"))
    usual = f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/git/ignore"
    named = os.path.expanduser(values.get("core.excludesfile", usual))  # noqa: PTH111
    any_case = values.get("core.ignorecase", "no").lower() not in ("false", "no", "off", "0")
    return _Config(folder / named, any_case)


def _ignored(layers: list[_Layer], path: Path, *, is_folder: bool) -> bool:
    for folder, content, any_case in layers:
        if content:
            name = os.fsencode(path.relative_to(folder).as_posix())
            if (verdict := _verdict(content, name, is_folder, any_case)) is not None:
                if isinstance(verdict, str):
                    raise ForetypeError(f"The ignore rules for {folder} {verdict}.")
                return verdict
    return False


@lru_cache(maxsize=256)
def _verdict(content: bytes, path: bytes, is_folder: bool, any_case: bool) -> bool | str | None:
    """That of the last rule that matches; or the limit that the rules are past."""
    rules, lowered = _rules(content), path.lower()
    if rules is None:
        return f"have a line longer than the limit of {MAX_PATTERN_LENGTH:,} bytes"
    end = time.thread_time() + MATCH_SECONDS
    for rule in rules:
        if rule.clue in lowered and (is_folder or not rule.folders_only):
            matcher = glob(rule.pattern, any_case=any_case)
            if matcher and matcher.fullmatch(path + b"/"):
                return rule.ignores
            if time.thread_time() > end:
                return f"take longer to match than the limit of {MATCH_SECONDS:g} s"
    return None


@lru_cache(maxsize=16)
def _rules(content: bytes) -> list[_Rule] | None:
    """The last first."""
    rules = []
    for line in dict.fromkeys(reversed(content.removeprefix(codecs.BOM_UTF8).split(b"\n"))):
        if line.startswith(b"#"):
            continue
        if len(line) > MAX_PATTERN_LENGTH:
            return None
        line = _without_end_spaces(line.removesuffix(b"\r"))
        if pattern := line.removeprefix(b"!").removesuffix(b"/"):
            clue = max(_WILD.sub(b"/", pattern).split(b"/"), key=len).lower()
            placed = pattern.removeprefix(b"/") if b"/" in pattern else b"**/" + pattern
            rules.append(_Rule(placed, clue, not line.startswith(b"!"), line.endswith(b"/")))
    return rules


def _without_end_spaces(line: bytes) -> bytes:
    trimmed = line.rstrip(b" ")
    is_escaped = (len(trimmed) - len(trimmed.rstrip(b"\\"))) % 2
    return line[: len(trimmed) + is_escaped]
