"""Installs the package where package.el activates it, with no line in the init file."""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from foretype_lsp.installation import places, plugin, programs
from foretype_lsp.installation.places import InstalledClient


def set_up() -> Iterator[str]:
    folder = plugin_folder()
    yield from plugin.write("emacs", folder)
    yield too_old() or "Start Emacs and type in any file; Tab accepts."
    loader = json.dumps((folder / "foretype-autoloads.el").as_posix(), ensure_ascii=False)
    yield f"With Doom, straight.el or package-quickstart, add to your init file: (load {loader})"


def clients() -> Iterator[InstalledClient]:
    return plugin.clients("emacs", "Emacs", plugin_folder())


def plugin_folder() -> Path:
    """Under `user-emacs-directory`, chosen as Emacs chooses it."""
    home = Path.home()
    if sys.platform == "win32":
        home = Path(os.environ.get("HOME") or os.environ.get("APPDATA") or home)
    xdg = places.xdg_config(home) / "emacs"
    is_classic = (home / ".emacs.d").exists() or (home / ".emacs").exists() or not xdg.exists()
    return (home / ".emacs.d" if is_classic else xdg) / "elpa/foretype"


def too_old() -> str:
    return programs.too_old("emacs", "Emacs", r"GNU Emacs (\d+)\.(\d+)", (28, 1))
