"""Finds and asks other programs. None is taken from the current folder, which anyone may fill."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from foretype_inference.api import ForetypeError

_ANSWER_SECONDS = 30


def find(name: str, folders: Iterable[str] | None = None) -> Path | None:
    """A path as it is, or a name on PATH. `shutil.which` would try Windows' current folder too."""
    if Path(name).name != name:
        files = [Path(name).absolute()]
    else:
        searched = map(Path, os.get_exec_path() if folders is None else folders)
        files = [folder / name for folder in searched if folder.is_absolute()]
    endings = [""]
    if sys.platform == "win32":
        known = (os.environ.get("PATHEXT") or ".com;.exe;.bat;.cmd").lower().split(";")
        endings = [""] if name.lower().endswith(tuple(filter(None, known))) else known
    found = (Path(f"{file}{ending}") for file in files for ending in endings)
    return next((it for it in found if os.access(it, os.X_OK) and it.is_file()), None)


def ask(program: Path, *arguments: str) -> str:
    """What it prints, when run far from any project's settings."""
    try:
        done = subprocess.run(
            [program, *arguments],
            cwd=program.anchor,
            env={**os.environ, "LANGUAGE": "en"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_ANSWER_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise ForetypeError(f"{program} gave no answer in {_ANSWER_SECONDS} s.") from None
    return done.stdout.decode(errors="replace")


def version_text(name: str) -> str:
    return ask(program, "--version") if (program := find(name)) else ""


def too_old(name: str, title: str, pattern: str, oldest: tuple[int, ...]) -> str:
    """A sentence if the editor on PATH cannot run the plugin."""
    if match := re.match(pattern, version_text(name), re.DOTALL):
        version = tuple(int(number or 0) for number in match.groups())
        if version < oldest:
            has, needs = (".".join(map(str, numbers)) for numbers in (version, oldest))
            return f"{find(name)} is {title} {has}, and the plugin needs {needs} or later."
    return ""
