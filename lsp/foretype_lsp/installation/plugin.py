"""A plugin that its editor loads from a folder, and that reads our command from a JSON file."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from foretype_lsp.installation import places
from foretype_lsp.installation.own_folder import differs, is_ours, write_folder
from foretype_lsp.installation.places import InstalledClient

_INSTALLATION = "installation.json"


def write(editor: str, folder: Path) -> Iterator[str]:
    command = json.dumps({"command": [places.python(), *places.ARGUMENTS, "serve"]}).encode()
    yield from write_folder(folder, {**places.client_sources(editor), _INSTALLATION: command})
    places.check_visible(folder)
    yield f"It starts {places.python()}"


def clients(editor: str, title: str, folder: Path) -> Iterator[InstalledClient]:
    if is_ours(folder):
        python = None
        with suppress(OSError, ValueError, LookupError, TypeError):
            python = str(json.loads((folder / _INSTALLATION).read_bytes())["command"][0])
        outdated = differs(folder, places.client_sources(editor))
        yield InstalledClient(title, folder, python, f"Run `foretype setup {editor}`.", outdated)
