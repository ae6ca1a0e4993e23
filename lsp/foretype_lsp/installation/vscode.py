"""Installs the extension in VS Code and its relatives, and finds it there."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from foretype_inference.api import ForetypeError
from foretype_lsp.installation import places, programs, vsix
from foretype_lsp.installation.own_folder import write_folder
from foretype_lsp.installation.places import InstalledClient

_INSTALL_SECONDS = 300
EXTENSION = "foretype.foretype"
# Each editor's command, its name, and its folders in the home folder: local, then remote.
EDITORS = {
    "code": ("Visual Studio Code", ".vscode", ".vscode-server"),
    "code-insiders": (
        "Visual Studio Code - Insiders",
        ".vscode-insiders",
        ".vscode-server-insiders",
    ),
    "codium": ("VSCodium", ".vscode-oss", ".vscodium-server"),
    "cursor": ("Cursor", ".cursor", ".cursor-server"),
    "code-server": ("code-server",),
}


def set_up(command: str | None) -> Iterator[str]:
    """Install in the editor that has this command, or else in the first one found."""
    names = [command] if command else EDITORS
    found = {name: program for name in names if (program := _program(name))}
    if command and not found:
        raise ForetypeError(f"There is no command {command!r}; give its name on PATH, or its path.")
    folder = places.data_folder() / "vscode"
    yield from write_folder(folder, {vsix.NAME: vsix.pointing_here()})
    folder = places.real(folder)
    if not found:
        yield f"It is not installed yet, as none of {', '.join(EDITORS)} is on PATH."
        yield f'In the editor, run "Extensions: Install from VSIX..." on {folder / vsix.NAME}'
        return
    first, *others = found
    _install(found[first], folder)
    yield f"Installed {EXTENSION} with {found[first]}; it starts {places.python()}"
    yield "Reload the windows that are open, then type in any file."
    for other in others:
        yield f"For {other} too, run: foretype setup vscode --command {other}"


def _program(name: str) -> Path | None:
    found = programs.find(str(Path(name).expanduser()) if name.startswith("~/") else name)
    if not found and sys.platform == "darwin" and name in EDITORS:  # PATH lacks it by default
        tools = f"/Applications/{EDITORS[name][0]}.app/Contents/Resources/app/bin"
        found = programs.find(name, [tools]) or programs.find("code", [tools])
    return found


def _install(program: Path, folder: Path) -> None:
    # A bare name, because the command may be a script that splits or interprets a path.
    done = subprocess.run(
        [program, "--install-extension", vsix.NAME, "--force"],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=_INSTALL_SECONDS,
    )
    if done.returncode:
        lines = (done.stderr or done.stdout).splitlines()
        said = " ".join(line for line in lines if line and not line[0].isspace())  # no stack
        cause = said or f"exit status {done.returncode}"
        raise ForetypeError(f"{program.name} could not install {folder / vsix.NAME}: {cause}")


def clients() -> Iterator[InstalledClient]:
    for command, (name, *homes) in EDITORS.items():
        roots = [Path.home() / home for home in homes] or _code_server_folders()
        for extensions in (root / "extensions" for root in roots):
            # The folder of a removed extension lingers, so the editor's own list decides.
            for folder in sorted(extensions.glob(f"{EXTENSION}-[0-9]*")):
                listing = extensions / "extensions.json"
                if listing.is_file() and f'{folder.name}"'.encode() in listing.read_bytes():
                    yield _client(name, folder, command)


def _client(editor: str, folder: Path, command: str) -> InstalledClient:
    starts = _read(folder / vsix.INSTALLATION).get("command")
    python = str(starts[0]) if starts and isinstance(starts, list) else None
    ours = _read(places.client_folder("vscode") / "package.json").get("version")
    outdated = _read(folder / "package.json").get("version") != ours
    remedy = f"Run `foretype setup vscode --command {command}`."
    return InstalledClient(editor, folder, python, remedy, outdated)


def _code_server_folders() -> list[Path]:
    if sys.platform == "win32":
        return [user_data_path("code-server", appauthor=False) / "Data"]
    shares = {Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")}
    if program := _program("code-server"):  # conda's keeps extensions in its own environment
        shares.add(program.parent.parent / "share")
    return [share / "code-server" for share in sorted(shares)]


def _read(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
