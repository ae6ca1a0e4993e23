"""Installs the plugin as a Neovim package, which loads with no line in init.lua."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from foretype_lsp.installation import places, programs
from foretype_lsp.installation.own_folder import differs, is_ours, write_folder
from foretype_lsp.installation.places import InstalledClient

OLDEST = (0, 12)
_INSTALLATION = "lua/foretype/installation.lua"
_START = b"""\
-- Written by `foretype setup nvim`. A call to setup() in init.lua comes first, and wins.
if not require('foretype').is_set_up then
  require('foretype').setup()
end
"""
# lazy.nvim takes the packages off 'packpath', and still runs what is in site/plugin.
_LOADER = b"""\
-- Written by `foretype setup nvim`. Loads the plugin if a plugin manager has turned packages off.
local folder = vim.fn.stdpath('data') .. '/site/pack/foretype/start/foretype'
local is_found = #vim.api.nvim_get_runtime_file('lua/foretype/init.lua', false) > 0
if not is_found and vim.uv.fs_stat(folder) then
  vim.opt.runtimepath:append(folder)
  dofile(folder .. '/plugin/foretype.lua')
  vim.schedule(function() -- after the rest of init.lua
    dofile(folder .. '/plugin/foretype_setup.lua')
  end)
end
"""


def set_up() -> Iterator[str]:
    words = ", ".join(map(_lua_string, (places.python(), *places.ARGUMENTS, "serve")))
    installation = os.fsencode(f"return {{ cmd = {{ {words} }} }}\n")
    yield from write_folder(plugin_folder(), {**_plugin(), _INSTALLATION: installation})
    yield from write_folder(_site() / "plugin/foretype", {"load.lua": _LOADER})
    places.check_visible(plugin_folder())
    yield f"It starts {places.python()}"
    yield too_old() or "Start Neovim and type in any file; Tab accepts. See `:help foretype`."


def clients() -> Iterator[InstalledClient]:
    folder = plugin_folder()
    if is_ours(folder):
        file = folder / _INSTALLATION
        quoted = file.is_file() and re.search(r"'(.*?)'", os.fsdecode(file.read_bytes()))
        python = re.sub(r"\\(\d{3})", lambda code: chr(int(code[1])), quoted[1]) if quoted else None
        remedy = "Run `foretype setup nvim`."
        yield InstalledClient("Neovim", folder, python, remedy, differs(folder, _plugin()))


def plugin_folder() -> Path:
    return _site() / "pack/foretype/start/foretype"


def _site() -> Path:
    """Under Neovim's `stdpath('data')`, which on macOS is the same as on Linux."""
    name = os.environ.get("NVIM_APPNAME") or "nvim"
    base = Path.home() / ".local/share"
    if sys.platform == "win32":
        name += "-data"
        base = Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData/Local")
    data = Path(os.environ.get("XDG_DATA_HOME") or base).expanduser()
    return data / name / "site"


def too_old() -> str:
    return programs.too_old("nvim", "Neovim", r"NVIM v(\d+)\.(\d+)", OLDEST)


def _plugin() -> dict[str, bytes]:
    return {**places.client_sources("nvim"), "plugin/foretype_setup.lua": _START}


def _lua_string(text: str) -> str:
    return "'" + re.sub(r"[\x00-\x1f'\\]", lambda match: f"\\{ord(match[0]):03}", text) + "'"
