"""Installs the plugin as a Vim package, which loads with no line in the vimrc."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from foretype_lsp.installation import places, plugin, programs
from foretype_lsp.installation.places import InstalledClient

_VERSION = r"VIM - Vi IMproved (\d+)\.(\d+)(?:.*?Included patches: \d+-(\d+))?"


def set_up() -> Iterator[str]:
    yield from plugin.write("vim", plugin_folder())
    yield too_old() or "Start Vim and type in any file; Tab accepts."


def clients() -> Iterator[InstalledClient]:
    return plugin.clients("vim", "Vim", plugin_folder())


def plugin_folder() -> Path:
    """Under the first folder of Vim's 'packpath'."""
    home = Path(os.environ.get("HOME") or Path.home())
    own, xdg = home / ".vim", places.xdg_config(home) / "vim"
    if sys.platform == "win32":
        own = home / "vimfiles"
    elif (xdg / "vimrc").exists() and not ((home / ".vimrc").exists() or (own / "vimrc").exists()):
        own = xdg
    return own / "pack/foretype/start/foretype"


def too_old() -> str:
    if "-textprop" in programs.version_text("vim"):
        return f"{programs.find('vim')} is a small build of Vim, and the plugin needs +textprop."
    return programs.too_old("vim", "Vim", _VERSION, (9, 0, 1378))
